package engine

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tyke-kv/tyke/store"
)

const (
	reclaimKeys = 256  // in a batch
	reclaimRows = 1024 // in a batch
	maxCatchUp  = 16   // how many times larger a batch gets to outpace writers

	minRest = time.Second
	maxRest = time.Minute // other processes, and a clock that jumps, give no signal
)

// The reclaimer frees expired keys and the rows of deleted ones, in batches
// between which other callers get their turn. The due index tells it where.
type reclaimer struct {
	engine    *Engine
	scheduled chan struct{} // signalled when a commit adds work
	written   atomic.Int64  // rows, which may become work, since the last batch
}

func (r *reclaimer) run() {
	ctx := r.engine.life
	for sleep(ctx, minRest, nil) {
		// After an error the work is still in the index, to be tried again.
		rest, _ := r.catchUp(ctx)
		sleep(ctx, rest-minRest, r.scheduled)
	}
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// sleep waits for the time or a signal, and reports whether ctx is still live.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// catchUp does all the work that is due, and returns how long to rest. When a
// batch meets a damaged row, it goes key by key to find that one, and passes it.
func (r *reclaimer) catchUp(ctx context.Context) (time.Duration, error) {
	r.written.Store(0)
	from, singly := duePrefix, false
	for {
		scale := int(min(1+r.written.Swap(0)/reclaimKeys, maxCatchUp))
		page := store.Span{Start: from, End: after(duePrefix), Limit: scale * reclaimKeys}
		if singly {
			page.Limit = 1
		}
		index, now, err := r.engine.peek(ctx, page)
		if err != nil {
			return 0, err
		}
		rest := maxRest
		var names []string
		for _, row := range index {
			due, name, ok := parseDueKey(row.Key)
			if !ok {
				err = corrupt(row.Key)
				break
			}
			if due > now {
				rest = time.Duration(min(due-now, maxRest.Milliseconds())) * time.Millisecond
				break
			}
			names = append(names, name)
		}
		if len(names) == 0 && err == nil {
			return rest, nil
		}
		var progress bool
		if len(names) > 0 {
			err = r.engine.maintain(ctx, names, func(t *txn) {
				progress = t.reclaim(scale * reclaimRows)
				progress = t.dropStrays(index[:len(names)]) || progress
			})
		}
		switch damaged := errors.Is(err, store.ErrCorrupt); {
		case damaged && singly:
			from, singly = index[0].Key+"\x00", false
		case damaged:
			singly = true
		case err != nil || !progress:
			return 0, err
		}
	}
}

// reclaim rewrites the entries that are still due, which drops the expired ones,
// and deletes at most budget rows of their garbage. It reports whether any were.
func (t *txn) reclaim(budget int) (progress bool) {
	var littered []*entry
	for _, e := range t.entries {
		if e.storedDue != 0 && e.storedDue <= t.millis() {
			e.modify()
			progress = true
		}
		if e.garbage {
			littered = append(littered, e)
		}
	}
	t.spans = t.spans[:0]
	for _, e := range littered {
		t.ask(store.Span{Start: pagesOf(e.name, 0), End: pagesOf(e.name, e.generation), Limit: budget / len(littered), KeysOnly: true})
	}
	if len(littered) > 0 && t.read() {
		for i, e := range littered {
			for _, row := range t.spans[i].Rows {
				t.erase(row.Key)
			}
			e.garbage = len(t.spans[i].Rows) == t.spans[i].Limit
		}
	}
	return progress
}

// dropStrays erases those rows of the due index that no head refers to, as after
// the deletion of a damaged one. It reports whether there were any.
func (t *txn) dropStrays(index []store.Row) (found bool) {
	for _, row := range index {
		due, name, _ := parseDueKey(row.Key)
		if e := t.named(name); due == 0 || due != e.storedDue && due != e.due() {
			t.erase(row.Key)
			found = true
		}
	}
	return found
}
