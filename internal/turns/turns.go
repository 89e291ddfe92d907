// Package turns queues the goroutines of one process that want the same keys.
//
// A turn is advisory. It saves rivals from failing one another's commits, but
// nothing relies on it for correctness, so a waiter gives up on a stuck holder.
package turns

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"time"
)

// An ID names a key or one of its elements.
type ID struct{ Key, Element string }

func compare(a, b ID) int {
	return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Element, b.Element))
}

// A Table holds the turns in use. Each holder can leave the next a note of type
// N. The zero Table is empty.
type Table[N any] struct{ shards [32]shard[N] }

type shard[N any] struct {
	mu    sync.Mutex
	turns map[ID]*turn[N]
}

type turn[N any] struct {
	id       ID
	shard    *shard[N]
	waiters  []waiter
	patience time.Duration // how long waiters bear with this holder
	grants   int

	// Only the holder touches these.
	note   *N
	streak int
	rested time.Time
}

type waiter struct {
	granted  chan struct{}
	patience time.Duration
}

var seed = maphash.MakeSeed()

// A Hand is the set of turns that one goroutine holds. The zero Hand is empty.
type Hand[N any] struct{ held []*turn[N] }

func (h *Hand[N]) find(id ID) (int, bool) {
	return slices.BinarySearchFunc(h.held, id, func(t *turn[N], id ID) int { return compare(t.id, id) })
}

// Take queues for each of ids, and reports whether it had to wait. Others will
// wait up to patience for this hand. If a turn is missing, the hand first drops
// what it holds, so that all queue in one order. Take sorts ids.
//
// The ID without an Element stands for the whole key. A hand that wants only
// elements lets that turn's holder and waiters go first.
func (h *Hand[N]) Take(ctx context.Context, table *Table[N], ids []ID, patience time.Duration) (waited bool) {
	slices.SortFunc(ids, compare)
	ids = slices.Compact(ids)
	if slices.ContainsFunc(ids, func(id ID) bool { _, held := h.find(id); return !held }) {
		h.Release()
		for i, id := range ids {
			shard := &table.shards[maphash.String(seed, id.Key)%32]
			if id.Element != "" && (i == 0 || ids[i-1].Key != id.Key) {
				waited = shard.giveWay(ctx, ID{Key: id.Key}, patience) || waited
			}
			t, queued := shard.take(ctx, id, patience)
			if waited = waited || queued; t != nil {
				h.held = append(h.held, t)
			}
		}
		return waited
	}
	for _, t := range h.held {
		t.shard.mu.Lock()
		t.patience = patience
		t.shard.mu.Unlock()
	}
	return false
}

// take returns nil if ctx ends or the holder outstays its patience.
func (s *shard[N]) take(ctx context.Context, id ID, patience time.Duration) (t *turn[N], queued bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t = s.turns[id]; t == nil {
		if s.turns == nil {
			s.turns = map[ID]*turn[N]{}
		}
		t = &turn[N]{id: id, shard: s, patience: patience}
		s.turns[id] = t
		return t, false
	}
	w := waiter{make(chan struct{}), patience}
	t.waiters = append(t.waiters, w)
	for {
		grants, borne := t.grants, t.patience
		s.mu.Unlock()
		timer := time.NewTimer(borne)
		select {
		case <-w.granted:
		case <-timer.C:
		case <-ctx.Done():
		}
		timer.Stop()
		s.mu.Lock()
		select {
		case <-w.granted:
			return t, true
		default:
		}
		if ctx.Err() != nil || t.grants == grants && t.patience <= borne {
			t.waiters = slices.DeleteFunc(t.waiters, func(other waiter) bool { return other == w })
			return nil, true
		}
	}
}

// giveWay queues for a turn if it is in use, and passes it on at once.
func (s *shard[N]) giveWay(ctx context.Context, id ID, patience time.Duration) (queued bool) {
	s.mu.Lock()
	t := s.turns[id]
	s.mu.Unlock()
	if t != nil {
		if t, queued = s.take(ctx, id, patience); t != nil {
			t.release()
		}
	}
	return queued
}

func (t *turn[N]) release() {
	t.shard.mu.Lock()
	defer t.shard.mu.Unlock()
	if len(t.waiters) == 0 {
		delete(t.shard.turns, t.id)
		return
	}
	next := t.waiters[0]
	t.waiters, t.patience = t.waiters[1:], next.patience
	t.grants++
	close(next.granted)
}

// Release passes each turn to its next waiter.
func (h *Hand[N]) Release() {
	for _, t := range h.held {
		t.release()
	}
	clear(h.held)
	h.held = h.held[:0]
}

// Note returns what an earlier holder left on a held turn, or nil.
func (h *Hand[N]) Note(id ID) *N {
	if i, held := h.find(id); held {
		return h.held[i].note
	}
	return nil
}

// Annotate replaces the note of each held turn. It calls note only for those
// that somebody waits for.
func (h *Hand[N]) Annotate(note func(ID) *N) {
	for _, t := range h.held {
		t.shard.mu.Lock()
		wanted := len(t.waiters) > 0
		t.shard.mu.Unlock()
		if t.note = nil; wanted && note != nil {
			t.note = note(t.id)
		}
	}
}

// Rest returns how long the holder should pause. A turn that passes from hand
// to hand without a break would shut out other processes, so it idles for a
// twentieth of the time.
func (h *Hand[N]) Rest() (pause time.Duration) {
	for _, t := range h.held {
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
