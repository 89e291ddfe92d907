package locks

import (
	"context"
	"errors"
	"time"

	"github.com/tyke-kv/tyke"
)

// streak is how long a lock may pass among the claims of one DB before the server
// is asked whether another waits.
const streak = time.Millisecond

// leave removes the holder's entry. If only this DB has waiters, it grants the lock
// to the first of them instead.
func (c *claim) leave(ctx context.Context) (found bool, err error) {
	next := queues.successor(c)
	if next == nil {
		return c.withdraw(ctx)
	}
	defer close(next.called)
	if c.bequeath(next) || c.handOver(ctx, next) {
		return true, nil
	}
	found, err = c.withdraw(ctx)
	return found || next.lostReplies > 0, err
}

// bequeath gives next the entry of c as it is, without I/O, if that is safe: the
// server has just confirmed it, and no check by c can still be on its way.
func (c *claim) bequeath(next *claim) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.checked || next.limit != exclusive || time.Since(c.renewed) > streak || !errors.Is(context.Cause(c.ctx), ErrReleased) {
		return false
	}
	next.name, next.renewed, next.granted = c.name, c.renewed, true
	return true
}

// handOver replaces the entry of c with that of next, in one step, if there is no other.
func (c *claim) handOver(ctx context.Context, next *claim) bool {
	e := c.entries
	handed, _ := next.attempt(ctx, tyke.Atomic(next.occupy(tyke.Atomic(e.MustContain(c.name), tyke.MustCount(e.Len(), 1, 1))), e.Remove(c.name)))
	return handed
}
