package objects

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/partition"
)

// The server expires an object, but not its entry. So a shelf's Due gives each
// object a time before which it cannot expire. Writes to its fields need not touch
// that, since they never bring the deadline closer than a sliding TTL from now.
// Once the time has come, a sweep looks at the object, and either removes the
// entry or gives it a later time.
//
// Programs may differ in their sliding TTLs, and each announces its own before it
// uses the table. The shortest is the horizon of every shelf: no time is set further
// ahead. When it shrinks, all objects are looked at again.

const (
	rounding   = time.Millisecond // a deadline counts from the clock's last whole millisecond
	sweepSize  = 256
	tidyOneInN = 16
)

// A horizon is in microseconds, and may be infinite. That of a shelf is 0 until it
// has had a time in the future.
type horizon float64

func (s shelf) horizon() tyke.Query[horizon] {
	return tyke.Transform(s.Horizon.Score("").Or(0), func(score float64) (horizon, error) { return horizon(score), nil })
}

// horizon returns the sliding TTL, or infinity if there is none.
func (c *config) horizon() horizon {
	return cmp.Or(horizon(c.sliding.Microseconds()), horizon(math.Inf(1)))
}

func (h horizon) duration() time.Duration {
	if h >= horizon(tyke.Forever.Microseconds()) {
		return tyke.Forever
	}
	return time.Duration(h) * time.Microsecond
}

// or returns a shelf's horizon or, if it has none, another and the write that sets it.
func (h horizon) or(s shelf, other horizon) (horizon, tyke.Op) {
	if h > 0 {
		return h, nil
	}
	return other, s.Horizon.Add("", float64(other))
}

// stillOf checks that a shelf has the horizon.
func (h horizon) stillOf(s shelf) tyke.Op {
	if h > 0 {
		return s.Horizon.MustScore("", float64(h))
	}
	return s.Horizon.MustNotContain("")
}

func dueBy(t tyke.Bound) tyke.Range { return tyke.Between(tyke.Bound{}, t) }

// tidy sometimes sweeps a shelf, so that it stays small even if nobody lists it.
func (c catalog) tidy(s shelf) tyke.Op {
	if !c.expires || rand.N(tidyOneInN) > 0 {
		return nil
	}
	return tyke.View(func(ctx context.Context, r tyke.Reader) (bool, error) {
		return c.sweep(ctx, r, s, tyke.FromNow(0), c.horizon())
	})
}

// A status is what reclaim first reads of a shelf.
type status struct {
	now     time.Time
	size    size
	ready   int // entries that are due
	horizon horizon
}

// reclaim removes the entries of all objects that had expired when it began.
func (c catalog) reclaim(ctx context.Context, r tyke.Reader) error {
	shelves := c.shelves()
	statuses, reads := make([]status, len(shelves)), make([]tyke.Op, len(shelves), len(shelves)+1)
	for i, s := range shelves {
		st := &statuses[i]
		reads[i] = tyke.Atomic(tyke.Now(s).Into(&st.now), s.size().Into(&st.size), s.horizon().Into(&st.horizon),
			s.Due.Count(dueBy(tyke.FromNow(0))).Into(&st.ready))
	}
	var announced []int64
	err := partition.Aside(ctx, r, tyke.Pipeline(append(reads, c.slidingTTLs.Get().Into(&announced))...))
	shortest := horizon(math.Inf(1))
	for _, ttl := range announced {
		shortest = min(shortest, horizon(ttl))
	}
	for i, s := range shelves {
		st := statuses[i]
		retime := c.retime(s, st, shortest)
		if retime != nil && err == nil {
			err = partition.Aside(ctx, r, retime)
		}
		for more := retime != nil || st.ready > 0; more && err == nil; {
			more, err = c.sweep(ctx, r, s, tyke.Score(float64(st.now.UnixMicro())), shortest)
		}
	}
	return err
}

// retime returns the write, if one is needed, that gives a shelf its horizon, and
// makes the entries due whose times cannot be relied on.
func (c catalog) retime(s shelf, st status, h horizon) tyke.Op {
	switch {
	case st.horizon > h:
		return tyke.Atomic(s.Due.Store(tyke.Union(s.IDs.Times(1))), s.Horizon.Add("", float64(h)))
	case c.expires && st.size.listed > st.size.timed: // they were created while the table could not expire
		return s.Due.Store(tyke.Union(s.Due.Times(1), s.IDs.Times(1)))
	case 0 < st.horizon && st.horizon < h:
		return s.Horizon.Add("", float64(h), tyke.OnlyHigher())
	}
	return nil
}

// sweep settles some of the entries that are due, and reports whether there may
// be more. It is no transaction, since writes that renew a sliding TTL would keep
// failing one. All that can make its findings wrong also changes an entry's time,
// the horizon, or whether the object exists. A shelf without a horizon gets fallback.
func (c catalog) sweep(ctx context.Context, r tyke.Reader, s shelf, by tyke.Bound, fallback horizon) (more bool, err error) {
	var due []tyke.Scored[string]
	var stored horizon
	err = partition.Aside(ctx, r, tyke.Atomic(s.Due.RangeScored(dueBy(by).Limit(sweepSize)).Into(&due), s.horizon().Into(&stored)))
	if err != nil || len(due) == 0 {
		return false, err
	}
	var now time.Time
	marks, exists, left := make([]tyke.Value[bool], len(due)), make([]bool, len(due)), make([]time.Duration, len(due))
	reads := []tyke.Op{tyke.Now(s).Into(&now)}
	for i, d := range due {
		if marks[i], err = c.mark(d.Member); err != nil {
			return false, err
		}
		reads = append(reads, marks[i].Exists().Into(&exists[i]), marks[i].TTL().Or(0).Into(&left[i]))
	}
	if err := partition.Aside(ctx, r, tyke.Atomic(reads...)); err != nil {
		return false, err
	}
	h, settle := stored.or(s, fallback)
	ops := []tyke.Op{stored.stillOf(s)}
	var gone []string
	var later []tyke.Scored[string]
	for i, d := range due {
		if ops = append(ops, s.Due.MustScore(d.Member, d.Score)); exists[i] {
			later = append(later, tyke.Scored[string]{Member: d.Member, Score: nextLook(now, min(left[i], h.duration()))})
		} else {
			gone, ops = append(gone, d.Member), append(ops, marks[i].MustNotExist()) // a program without expiry inserts no time
		}
	}
	if len(later) > 0 {
		ops = append(ops, settle, s.Due.AddMany(later))
	}
	if len(gone) > 0 {
		ops = append(ops, s.remove(gone...))
	}
	if err = partition.Aside(ctx, r, tyke.Atomic(ops...)); errors.Is(err, tyke.ErrCheckFailed) {
		return true, nil
	}
	return len(due) == sweepSize, err
}

// nextLook returns the score for an object that lasts at least that long. It is after now.
func nextLook(now time.Time, left time.Duration) float64 {
	if left == tyke.Forever {
		return math.Inf(1)
	}
	return float64(max(now.Truncate(rounding).Add(left).UnixMicro(), now.UnixMicro()+1))
}
