package locks

import (
	"context"
	"slices"
	"sync"

	"github.com/tyke-kv/tyke"
)

// queues lines up the claims that one DB has on one lock. Only the claim whose turn
// it is watches the server, so a release wakes one waiter per process. A sole holder
// keeps the turn until it ends, and can hand the lock to the next in one step.
var queues = localQueues{lines: map[lockID]*line{}}

type localQueues struct {
	mu    sync.Mutex
	lines map[lockID]*line // has an entry while some claim has the turn
}

// A line is the claims behind the one that has the turn.
type line struct{ waiting []*claim }

type lockID struct {
	db      *tyke.DB
	entries tyke.SortedSet[name]
}

func (c *claim) id() lockID { return lockID{c.db, c.entries} }

// first reports whether no claim is before c. If c is exclusive, it then has the turn.
func (q *localQueues) first(c *claim) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	free := q.lines[c.id()] == nil
	if free && c.limit == exclusive {
		q.open(c)
	}
	return free
}

func (q *localQueues) open(c *claim) {
	c.leads = new(line)
	q.lines[c.id()] = c.leads
}

// await waits for the turn or an invitation, and reports false if ctx or the DB ends
// first. A claim that has waited before goes back to the front.
func (q *localQueues) await(ctx context.Context, c *claim) bool {
	q.mu.Lock()
	l := q.lines[c.id()]
	if l == nil {
		q.open(c)
	}
	if c.leads != nil {
		q.mu.Unlock()
		return true
	}
	at := len(l.waiting)
	if c.called != nil {
		at = 0
	}
	c.called, l.waiting = make(chan struct{}), slices.Insert(l.waiting, at, c)
	q.mu.Unlock()
	select {
	case <-c.called:
		return true
	case <-ctx.Done():
	case <-c.db.Closed():
	}
	q.mu.Lock()
	i := slices.Index(l.waiting, c)
	if i >= 0 {
		l.waiting = slices.Delete(l.waiting, i, i+1)
	}
	q.mu.Unlock()
	if i < 0 { // the lock is being handed to it
		<-c.called
	}
	return i < 0
}

// invite calls up to n claims that are next behind c and can share the lock with it.
// They ask for it together, without the turn.
func (q *localQueues) invite(c *claim, n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for l := c.leads; n > 0 && len(l.waiting) > 0 && l.waiting[0].limit == c.limit; n-- {
		close(l.pop().called)
	}
}

func (l *line) pop() (next *claim) {
	next, l.waiting[0] = l.waiting[0], nil
	l.waiting = l.waiting[1:]
	return next
}

// successor takes the turn from c, if it has it, and gives it to the next claim, if
// there is one. The caller must then close that claim's channel.
func (q *localQueues) successor(c *claim) *claim {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := c.leads
	if l == nil {
		return nil
	}
	if c.leads = nil; len(l.waiting) == 0 {
		delete(q.lines, c.id())
		return nil
	}
	next := l.pop()
	next.leads = l
	return next
}

// pass gives up c's turn.
func (q *localQueues) pass(c *claim) {
	if next := q.successor(c); next != nil {
		close(next.called)
	}
}
