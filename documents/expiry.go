package documents

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/partition"
)

// A document's key expires by itself, and whether it exists is the one truth. Its
// entries stay until they are reclaimed, and queries pass over them. The set of
// deadlines only says where to look.

const (
	// skew covers the difference between a key's deadline, in milliseconds, and
	// its score among the deadlines.
	skew = 10 * time.Millisecond

	reclaimBatch = 256
	tidyEvery    = 16 // deadlines that are set, on average
)

// Expire makes a document expire after d, which must be positive, and reports
// whether it exists. From that moment no query gives or counts it, and its id and
// unique keys are free. Expire may follow the document's Insert in one step.
func (c Collection[ID, T]) Expire(id ID, d time.Duration) tyke.Command[bool] {
	return c.retime(id, func(text string) tyke.Op { return c.scope.expiring(text, d) })
}

// ExpireAt is Expire with a deadline on the server's clock.
func (c Collection[ID, T]) ExpireAt(id ID, t time.Time) tyke.Command[bool] {
	return c.retime(id, func(text string) tyke.Op {
		return tyke.Atomic(c.record(text).ExpireAt(t), c.scope.deadlinesOf(text).Add(text, float64(t.UnixMicro())))
	})
}

// Persist removes a document's deadline, and reports whether it had one.
func (c Collection[ID, T]) Persist(id ID) tyke.Command[bool] {
	return tyke.Collect(func(had *bool) []tyke.Op {
		return []tyke.Op{c.retime(id, func(text string) tyke.Op {
			return tyke.Atomic(c.record(text).Persist().Into(had), c.scope.deadlinesOf(text).Remove(text))
		})}
	})
}

// TTL returns the time until a document expires, [tyke.Forever] if it has no
// deadline, and [tyke.ErrNotFound] if it is missing.
func (c Collection[ID, T]) TTL(id ID) tyke.Query[time.Duration] {
	text, err := c.text(id)
	return unless(c.record(text).TTL(), err)
}

// Reclaim removes the index entries of expired documents, and returns for how many.
// Writes that set deadlines, and queries that meet many such entries, do the same
// in passing, so it is needed only to free the memory of an idle collection.
func (c Collection[ID, T]) Reclaim(ctx context.Context, db *tyke.DB) (int, error) {
	if c.scope.err != nil {
		return 0, c.scope.err
	}
	return c.scope.reclaimAll(ctx, db)
}

func (c Collection[ID, T]) retime(id ID, write func(text string) tyke.Op) tyke.Command[bool] {
	text, err := c.text(id)
	exists := unless(c.record(text).Exists(), err)
	return tyke.Compute(func(ctx context.Context, r tyke.Reader) (bool, tyke.Op, error) {
		if found, err := exists.Do(ctx, r); err != nil || !found {
			return false, nil, err
		}
		c.scope.tidy(ctx, r, []string{text})
		return true, write(text), nil
	})
}

func (s scope) deadlinesOf(id string) tyke.SortedSet[string] { return s.deadlines.at(s.siteOf(id)) }

func (s scope) expiring(id string, d time.Duration) tyke.Op {
	return tyke.Atomic(s.record(id).Expire(d), s.deadlinesOf(id).AddFromNow(id, d))
}

// due selects the deadlines that will have passed after d.
func due(d time.Duration) tyke.Range { return tyke.Between(tyke.Bound{}, tyke.FromNow(d)) }

// tidy now and then reclaims more documents than have been given deadlines. It is
// no part of the caller's step, and its failure is not the caller's.
func (s scope) tidy(ctx context.Context, r tyke.Reader, ids []string) {
	if len(ids) > 0 && rand.N(tidyEvery) < len(ids) {
		_, _ = s.reclaim(ctx, r, s.siteOf(ids[rand.N(len(ids))]), max(4*tidyEvery, 2*len(ids)))
	}
}

// reclaim removes the entries of up to limit expired documents, in steps of its own.
func (s scope) reclaim(ctx context.Context, r tyke.Reader, site string, limit int) (n int, err error) {
	var ids []string
	if err = partition.Aside(ctx, r, s.deadlines.at(site).Range(due(0).Limit(limit)).Into(&ids)); err == nil && len(ids) > 0 {
		err = partition.Aside(ctx, r, s.remove(ids, true).Into(&n))
	}
	return n, err
}

func (s scope) reclaimAll(ctx context.Context, r tyke.Reader) (total int, err error) {
	for _, site := range s.sites() {
		for n := reclaimBatch; n > reclaimBatch/2 && err == nil; total += n {
			n, err = s.reclaim(ctx, r, site, reclaimBatch)
		}
	}
	return total, err
}
