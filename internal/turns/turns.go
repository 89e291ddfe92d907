// Package turns queues the goroutines of one process that want the same keys.
//
// A turn is advisory. It saves rivals from failing one another's commits, but
// nothing relies on it for correctness, so a waiter gives up on a stuck holder.
package turns

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// maxPassed is how often a waiter lets later ones go first, because one of the
// turns that it needs is still held.
const maxPassed = 16

// An ID names a key or one of its elements.
type ID struct{ Key, Element string }

func compare(a, b ID) int {
	if a.Key == b.Key {
		return cmp.Compare(a.Element, b.Element)
	}
	return cmp.Compare(a.Key, b.Key)
}

// A Table holds the turns in use. Each holder can leave the next a note of type
// N. The zero Table is empty.
type Table[N any] struct {
	mu    sync.Mutex
	turns map[ID]*turn[N]
	spare []*turn[N]
}

type turn[N any] struct {
	id      ID
	holder  *Hand[N]
	waiters []*Hand[N] // in order of arrival
	grants  int

	// Only the holder touches these.
	note   *N
	streak int
	rested time.Time
}

// A Hand is the set of turns that one goroutine holds. It gets them all at once,
// so it holds none while it waits. The zero Hand is empty.
type Hand[N any] struct {
	table    *Table[N]
	turns    []*turn[N] // sorted
	patience time.Duration
	granted  chan struct{}
	passed   int
	blocker  int // which of turns stopped the latest grant
}

func (h *Hand[N]) find(id ID) (int, bool) {
	return slices.BinarySearchFunc(h.turns, id, func(t *turn[N], id ID) int { return compare(t.id, id) })
}

// Take queues for ids, and reports whether it had to wait. If ctx ends or a holder
// is stuck, it returns without them. Others will wait up to patience for this
// hand. If it lacks one of ids, it first drops what it holds. Take sorts ids.
//
// The ID without an Element stands for the whole key. A hand that wants only
// elements lets that turn's holder and waiters go first.
func (h *Hand[N]) Take(ctx context.Context, table *Table[N], ids []ID, patience time.Duration) (waited bool) {
	if h.table != table {
		h.Release() // under the lock of its own table
	}
	table.mu.Lock()
	defer table.mu.Unlock()
	h.patience = patience
	if !slices.ContainsFunc(ids, func(id ID) bool { _, held := h.find(id); return !held }) {
		return false
	}
	h.leave()
	h.table = table
	slices.SortFunc(ids, compare)
	ids = slices.Compact(ids)
	for i, id := range ids {
		if whole := (ID{Key: id.Key}); id != whole && (i == 0 || ids[i-1].Key != id.Key) && table.turns[whole] != nil {
			waited = h.queue(ctx, whole) || waited
			h.leave()
		}
	}
	return h.queue(ctx, ids...) || waited
}

func (h *Hand[N]) queue(ctx context.Context, ids ...ID) (waited bool) {
	h.passed, h.blocker, h.granted = 0, 0, nil
	for _, id := range ids {
		t := h.table.turn(id)
		t.waiters, h.turns = append(t.waiters, h), append(h.turns, t)
	}
	if h.grant() {
		return false
	}
	h.granted = make(chan struct{})
	for h.wait(ctx) {
	}
	return true
}

func (table *Table[N]) turn(id ID) *turn[N] {
	t := table.turns[id]
	if t != nil {
		return t
	}
	if n := len(table.spare) - 1; n >= 0 {
		t, table.spare = table.spare[n], table.spare[:n]
	} else {
		t = new(turn[N])
	}
	if table.turns == nil {
		table.turns = map[ID]*turn[N]{}
	}
	t.id, table.turns[id] = id, t
	return t
}

// grant gives a waiting hand its turns, if all are free and owed to nobody else.
// It looks first where it was stopped before, because a large hand is offered each
// of its turns.
func (h *Hand[N]) grant() bool {
	for range h.turns {
		t := h.turns[h.blocker]
		if first := t.waiters[0]; t.holder != nil || first != h && first.passed >= maxPassed {
			return false
		}
		h.blocker = (h.blocker + 1) % len(h.turns)
	}
	for _, t := range h.turns {
		if first := t.waiters[0]; first != h {
			first.passed++
		}
		t.holder = h
		t.grants++
		t.dequeue(h)
	}
	if h.granted != nil {
		close(h.granted)
	}
	return true
}

func (t *turn[N]) dequeue(h *Hand[N]) {
	switch i := slices.Index(t.waiters, h); {
	case i == 0 && len(t.waiters) > 1:
		t.waiters = t.waiters[1:]
	case i >= 0:
		t.waiters = slices.Delete(t.waiters, i, i+1)
	}
}

// wait sleeps for as long as the holders deserve, and reports whether to go on.
func (h *Hand[N]) wait(ctx context.Context) bool {
	grants, patience := h.progress()
	h.table.mu.Unlock()
	timer := time.NewTimer(patience)
	select {
	case <-h.granted:
	case <-timer.C:
	case <-ctx.Done():
	}
	timer.Stop()
	h.table.mu.Lock()
	if h.turns[0].holder == h {
		return false
	}
	if g, p := h.progress(); ctx.Err() == nil && (g > grants || p > patience) {
		return true
	}
	h.leave()
	return false
}

// progress returns how often the hand's turns have been granted, and how long the
// hands before it may take.
func (h *Hand[N]) progress() (grants int, patience time.Duration) {
	for _, t := range h.turns {
		grants += t.grants
		if before := cmp.Or(t.holder, t.waiters[0]); before != h {
			patience = max(patience, before.patience)
		}
	}
	return grants, cmp.Or(patience, h.patience)
}

// Release passes the hand's turns on.
func (h *Hand[N]) Release() {
	if len(h.turns) > 0 {
		h.table.mu.Lock()
		defer h.table.mu.Unlock()
		h.leave()
	}
}

// leave gives up the turns that the hand holds or waits for.
func (h *Hand[N]) leave() {
	for _, t := range h.turns {
		if t.holder == h {
			t.holder = nil
		} else {
			t.dequeue(h)
		}
	}
	for _, t := range h.turns {
		h.table.offer(t)
	}
	clear(h.turns)
	h.turns = h.turns[:0]
}

// offer grants a free turn to the first waiter that can go on, or forgets it if
// nobody wants it.
func (table *Table[N]) offer(t *turn[N]) {
	switch {
	case t.holder != nil:
	case len(t.waiters) > 0:
		for _, w := range t.waiters {
			if w.grant() || t.waiters[0].passed >= maxPassed {
				return
			}
		}
	default:
		delete(table.turns, t.id)
		if len(table.spare) < 1024 {
			*t = turn[N]{waiters: t.waiters}
			table.spare = append(table.spare, t)
		}
	}
}

// Note returns what an earlier holder left on a held turn, or nil.
func (h *Hand[N]) Note(id ID) *N {
	if i, held := h.find(id); held {
		return h.turns[i].note
	}
	return nil
}

// Annotate replaces the note of each held turn. It calls note only for those
// that somebody waits for.
func (h *Hand[N]) Annotate(note func(ID) *N) {
	for _, t := range h.turns {
		h.table.mu.Lock()
		wanted := len(t.waiters) > 0
		h.table.mu.Unlock()
		if t.note = nil; wanted && note != nil {
			t.note = note(t.id)
		}
	}
}

// Rest returns how long the holder should pause. A turn that passes from hand
// to hand without a break would shut out other processes, so it idles for a
// twentieth of the time.
func (h *Hand[N]) Rest() (pause time.Duration) {
	for _, t := range h.turns {
		if t.streak++; t.streak == 1 {
			t.rested = time.Now()
		} else if t.streak >= 64 {
			if busy := time.Since(t.rested); busy >= 25*time.Millisecond {
				pause, t.streak = max(pause, busy/20), 0
			}
		}
	}
	return pause
}
