package objects

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/partition"
)

// The server expires an object, but not its entry. So a shelf's Due gives each
// object a time before which it cannot expire. Writes to its fields need not touch
// that, since they never bring the deadline closer than a sliding TTL from now.
// Once the time has come, a sweep looks at the object, and either removes the
// entry or gives it a later time. A program with a shorter sliding TTL than the
// shelf's horizon cannot rely on those times, and has them all looked at again.
// In case it never lists the table, it also announces itself among the table's writers,
// and then a program with a longer one does that.

const (
	rounding   = time.Millisecond // a deadline counts from the clock's last whole millisecond
	sweepSize  = 256
	tidyOneInN = 16
	heeded     = "heeded" // a member of a shelf's Horizon
)

func dueBy(t tyke.Bound) tyke.Range { return tyke.Between(tyke.Bound{}, t) }

// tidy sometimes sweeps a shelf, so that it stays small even if nobody lists it.
func (c catalog) tidy(s shelf) tyke.Op {
	if !c.expires || rand.N(tidyOneInN) > 0 {
		return nil
	}
	return tyke.View(func(ctx context.Context, r tyke.Reader) (bool, error) { return c.sweep(ctx, r, s, tyke.FromNow(0)) })
}

// reclaim removes the entries of all objects that had expired when it began.
func (c catalog) reclaim(ctx context.Context, r tyke.Reader) error {
	type status struct {
		now     time.Time
		size    size
		ready   int
		horizon float64
		heeded  float64
	}
	shelves := c.shelves()
	statuses, reads := make([]status, len(shelves)), make([]tyke.Op, len(shelves))
	for i, s := range shelves {
		st := &statuses[i]
		reads[i] = tyke.Atomic(tyke.Now(s).Into(&st.now), s.size().Into(&st.size), s.Horizon.Score("").Or(0).Into(&st.horizon),
			s.Horizon.Score(heeded).Or(0).Into(&st.heeded), s.Due.Count(dueBy(tyke.FromNow(0))).Into(&st.ready))
	}
	var writers []tyke.Scored[int64]
	if c.expires {
		reads = append(reads, c.writers.RangeScored(tyke.Range{}).Into(&writers))
	}
	err := partition.Aside(ctx, r, tyke.Pipeline(reads...))
	var shorter float64 // when the latest writer with a shorter sliding TTL began
	for _, w := range writers {
		if float64(w.Member) < c.horizon() {
			shorter = max(shorter, w.Score)
		}
	}
	for i, s := range shelves {
		st := statuses[i]
		var retime tyke.Op // makes entries due at once
		if st.horizon > c.horizon() || shorter > st.heeded && st.size.listed > 0 {
			retime = tyke.Atomic(s.Due.Store(tyke.Union(s.IDs.Times(1))), s.Horizon.Remove(""), s.Horizon.Add(heeded, shorter, tyke.OnlyHigher()))
		} else if c.expires && st.size.listed > st.size.timed { // they were created while the table could not expire
			retime = s.Due.Store(tyke.Union(s.Due.Times(1), s.IDs.Times(1)))
		}
		if retime != nil && err == nil {
			err = partition.Aside(ctx, r, retime)
		}
		for more := retime != nil || st.ready > 0; more && err == nil; {
			more, err = c.sweep(ctx, r, s, tyke.Score(float64(st.now.UnixMicro())))
		}
	}
	return err
}

// sweep settles some of the entries that are due, and reports whether there may
// be more. It is no transaction, since writes that renew a sliding TTL would keep
// failing one. All that can make its findings wrong also changes an entry's time.
func (c catalog) sweep(ctx context.Context, r tyke.Reader, s shelf, by tyke.Bound) (more bool, err error) {
	var due []tyke.Scored[string]
	if err := partition.Aside(ctx, r, s.Due.RangeScored(dueBy(by).Limit(sweepSize)).Into(&due)); err != nil || len(due) == 0 {
		return false, err
	}
	var now time.Time
	exists, left := make([]bool, len(due)), make([]time.Duration, len(due))
	reads := []tyke.Op{tyke.Now(s).Into(&now)}
	for i, d := range due {
		mark, err := c.mark(d.Member)
		if err != nil {
			return false, err
		}
		reads = append(reads, mark.Exists().Into(&exists[i]), mark.TTL().Or(0).Into(&left[i]))
	}
	if err := partition.Aside(ctx, r, tyke.Atomic(reads...)); err != nil {
		return false, err
	}
	var checks, writes []tyke.Op
	if slices.Contains(exists, true) {
		writes = append(writes, c.stretch(s))
	}
	for i, d := range due {
		checks = append(checks, s.Due.MustScore(d.Member, d.Score))
		if exists[i] {
			writes = append(writes, s.Due.Add(d.Member, c.nextLook(now, left[i])))
		} else {
			writes = append(writes, entry{s, c.config, d.Member}.remove())
		}
	}
	if err = partition.Aside(ctx, r, tyke.Atomic(append(checks, writes...)...)); errors.Is(err, tyke.ErrCheckFailed) {
		return true, nil
	}
	return len(due) == sweepSize, err
}

// horizon returns the sliding TTL in microseconds, or infinity if there is none.
func (c *config) horizon() float64 {
	if c.sliding == 0 {
		return math.Inf(1)
	}
	return float64(c.sliding.Microseconds())
}

// stretch goes with each write of a future time to Due.
func (c *config) stretch(s shelf) tyke.Op { return s.Horizon.Add("", c.horizon(), tyke.OnlyHigher()) }

// nextLook returns the score for an object with that time left. It is after now.
func (c *config) nextLook(now time.Time, left time.Duration) float64 {
	if c.sliding > 0 {
		left = min(left, c.sliding)
	}
	if left == tyke.Forever {
		return math.Inf(1)
	}
	return float64(max(now.Truncate(rounding).Add(left).UnixMicro(), now.UnixMicro()+1))
}
