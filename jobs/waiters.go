package jobs

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tyke-kv/tyke"
)

// Any job's end wakes whoever watches its queue. So of the goroutines that await
// jobs of one queue through one DB, only one watches, and it looks for all.
type waitGroup struct {
	watching chan struct{} // full while one of them does
	waiters  map[*waiter]struct{}
}

type waiter struct {
	id      ID
	outcome chan raw  // the ended job's record, or "" if there is no such job
	seen    time.Time // when the job was last known to exist; for the watcher alone
}

// waitGroups holds those of one declaration.
type waitGroups struct {
	mu     *sync.Mutex
	groups map[waitKey]*waitGroup
}

type waitKey struct {
	db    *tyke.DB
	queue string
}

func (g *waitGroups) Declare() error {
	g.mu, g.groups = new(sync.Mutex), map[waitKey]*waitGroup{}
	return nil
}

func (g waitGroups) join(key waitKey, w *waiter) *waitGroup {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.groups[key] == nil {
		g.groups[key] = &waitGroup{make(chan struct{}, 1), map[*waiter]struct{}{}}
	}
	g.groups[key].waiters[w] = struct{}{}
	return g.groups[key]
}

func (g waitGroups) leave(key waitKey, w *waiter) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if delete(g.groups[key].waiters, w); len(g.groups[key].waiters) == 0 {
		delete(g.groups, key)
	}
}

func (g waitGroups) members(key waitKey) []*waiter {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Keys(g.groups[key].waiters))
}

// awaitEnd returns a job's record once it has ended. A fresh job was enqueued just now.
func (q *Admin) awaitEnd(ctx context.Context, db *tyke.DB, id ID, fresh bool) (record, error) {
	groups, key := q.waitGroups.Get(), waitKey{db, q.Key()}
	w := &waiter{id: id, outcome: make(chan raw, 1)}
	if fresh {
		w.seen = time.Now()
	}
	group := groups.join(key, w)
	defer groups.leave(key, w)

	watch := func() error {
		defer func() { <-group.watching }()
		return tyke.Await(ctx, db, func(ctx context.Context) (bool, time.Duration, error) {
			if fresh { // the look that follows the watch is soon enough
				fresh = false
				return len(w.outcome) > 0, 0, nil
			}
			err := q.lookFor(ctx, db, groups.members(key))
			return len(w.outcome) > 0, 0, err
		}, q.ended)
	}
	var err error
	select {
	case group.watching <- struct{}{}:
		err = watch()
	default: // the job may have ended before the watcher knew of w
		err = q.lookFor(ctx, db, []*waiter{{id: id, outcome: w.outcome}})
	}
	for err == nil && len(w.outcome) == 0 {
		select {
		case text := <-w.outcome:
			return endedRecord(text)
		case group.watching <- struct{}{}:
			err = watch()
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return record{}, err
	}
	return endedRecord(<-w.outcome)
}

func endedRecord(text raw) (record, error) {
	if text == "" {
		return record{}, tyke.ErrNotFound
	}
	return decode(text), nil
}

// lookFor tells the waiters whose jobs have ended or are gone. The second takes a
// read for each, so it is not asked every time.
func (q *Admin) lookFor(ctx context.Context, db *tyke.DB, waiters []*waiter) error {
	var ended map[ID]raw
	ids, live, reads, now := make([]ID, len(waiters)), make([]bool, len(waiters)), []tyke.Op(nil), time.Now()
	for i, w := range waiters {
		if ids[i], live[i] = w.id, true; now.Sub(w.seen) > time.Second/2 {
			reads, w.seen = append(reads, q.live.At(w.id).Exists().Into(&live[i])), now
		}
	}
	err := tyke.Atomic(append(reads, q.ended.GetMany(ids...).Into(&ended))...).Do(ctx, db)
	if transient(err) {
		return nil
	}
	for i, w := range waiters {
		if text, ok := ended[w.id]; err == nil && (ok || !live[i]) {
			select {
			case w.outcome <- text:
			default: // it was told before
			}
		}
	}
	return err
}
