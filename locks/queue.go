package locks

import (
	"context"
	"slices"
	"sync"

	"github.com/tyke-kv/tyke"
)

// queues lines up the claims that one DB has on one lock. Only the claim whose turn
// it is talks to the server, so a release wakes one waiter per process. A sole
// holder keeps the turn until it ends, and can hand the lock to the next in one step.
var queues = localQueues{waiting: map[lockID][]*claim{}}

type localQueues struct {
	mu      sync.Mutex
	waiting map[lockID][]*claim // has an entry while some claim has the turn
}

type lockID struct {
	db      *tyke.DB
	entries tyke.SortedSet[name]
}

func (c *claim) id() lockID { return lockID{c.db, c.entries} }

// tryJoin takes the turn if it is free.
func (q *localQueues) tryJoin(c *claim) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.take(c)
}

func (q *localQueues) take(c *claim) bool {
	if _, taken := q.waiting[c.id()]; !taken {
		q.waiting[c.id()], c.hasTurn = nil, true
	}
	return c.hasTurn
}

// await waits for the turn, and reports false if ctx or the DB ends first.
func (q *localQueues) await(ctx context.Context, c *claim) bool {
	q.mu.Lock()
	if q.take(c) {
		q.mu.Unlock()
		return true
	}
	c.turn = make(chan struct{})
	q.waiting[c.id()] = append(q.waiting[c.id()], c)
	q.mu.Unlock()
	select {
	case <-c.turn:
		return true
	case <-ctx.Done():
	case <-c.db.Closed():
	}
	q.mu.Lock()
	i := slices.Index(q.waiting[c.id()], c)
	if i >= 0 {
		q.waiting[c.id()] = slices.Delete(q.waiting[c.id()], i, i+1)
	}
	q.mu.Unlock()
	if i < 0 { // the lock is being handed to it
		<-c.turn
	}
	return i < 0
}

// successor takes the turn from c, if it has it, and gives it to the next claim, if
// there is one. The caller must then close that claim's turn.
func (q *localQueues) successor(c *claim) *claim {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !c.hasTurn {
		return nil
	}
	c.hasTurn = false
	line := q.waiting[c.id()]
	if len(line) == 0 {
		delete(q.waiting, c.id())
		return nil
	}
	q.waiting[c.id()], line[0].hasTurn = line[1:], true
	return line[0]
}

// pass gives up c's turn.
func (q *localQueues) pass(c *claim) {
	if next := q.successor(c); next != nil {
		close(next.turn)
	}
}
