package locks

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tyke-kv/tyke"
)

// A Lease is one hold on a lock. It renews itself until it is released or lost. It
// is safe for concurrent use. The zero Lease, which comes with an error, has ended.
type Lease struct{ claim *claim }

// leaseState is what a claim needs once it is granted.
type leaseState struct {
	checked  bool // a step may hold a check of the entry; under mu
	ctx      context.Context
	released atomic.Bool

	mu                  sync.Mutex
	renewed             time.Time // by this process's clock, when the latest grant or renewal was sent
	cancel, cancelInner context.CancelCauseFunc
	timer               *time.Timer
}

// Context ends when the lease does, with [ErrLost] or [ErrReleased] as its cause. If
// the lease cannot be renewed, that is before anyone else can acquire the lock.
func (l Lease) Context() context.Context {
	if l.claim == nil {
		return ended
	}
	return l.claim.ctx
}

var ended = func() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	cancel(ErrReleased)
	return ctx
}()

// MustHold stops its atomic step with [ErrLost] or [ErrReleased] once the lease has
// ended. The server judges it, so it holds even for a holder that was paused. On a
// Cluster, the step's keys must share the lock's slot.
func (l Lease) MustHold() tyke.Action {
	return tyke.Transact(func(context.Context, tyke.Reader) (tyke.Op, error) {
		c := l.claim
		if c == nil {
			return nil, ErrReleased
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if cause := context.Cause(c.ctx); cause != nil {
			return nil, cause
		}
		c.checked = true
		return c.entries.MustContain(c.name).Else(c.blame(ErrLost)), nil
	})
}

// Release gives the lock up, even if ctx has ended; it then waits two seconds at most.
// It returns [ErrLost] if the lease had been lost, and [ErrReleased] if it had been
// released. If the server cannot be reached, the lease runs out by itself.
func (l Lease) Release(ctx context.Context) error {
	c := l.claim
	if c == nil || c.released.Swap(true) {
		return ErrReleased
	}
	if time.Now().After(c.trustedUntil()) { // this process was paused
		c.end(c.blame(ErrLost))
	}
	c.end(ErrReleased)
	found, err := c.leave(ctx)
	switch cause := context.Cause(c.ctx); {
	case errors.Is(cause, ErrLost):
		return cause
	case err == nil && !found:
		return c.blame(ErrLost)
	}
	return err
}

func (c *claim) hold(ctx context.Context, wait bool) (Lease, error) {
	if err := c.acquire(ctx, wait); err != nil {
		return Lease{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ctx, c.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	c.timer = time.AfterFunc(time.Until(c.renewed.Add(c.term/3)), c.renew)
	return Lease{c}, nil
}

func (c *claim) with(ctx context.Context, f func(context.Context, Lease) error) (err error) {
	lease, err := c.hold(ctx, true)
	if err != nil {
		return err
	}
	defer func() {
		if failure := lease.Release(ctx); failure != nil && !errors.Is(failure, ErrReleased) {
			err = errors.Join(err, failure)
		}
	}()
	return f(c.within(ctx), lease)
}

// within returns a context that ends with ctx or, without delay, with the lease.
func (c *claim) within(ctx context.Context) context.Context {
	if ctx.Done() == nil {
		return c.ctx
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx, c.cancelInner = context.WithCancelCause(ctx); c.ctx.Err() != nil {
		c.cancelInner(context.Cause(c.ctx))
	}
	return ctx
}

// end stops the lease in this process. The first cause stands.
func (c *claim) end(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cancelInner != nil {
		c.cancelInner(cause)
	}
	c.cancel(cause)
	c.timer.Stop()
}

// trustedUntil is a tenth of a lease earlier than the server's deadline, for the
// drift of clocks and the delay of timers.
func (c *claim) trustedUntil() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.renewed.Add(c.term - c.term/10)
}

// renew extends the lease, or ends it.
func (c *claim) renew() {
	ctx, cancel := context.WithDeadline(c.ctx, c.trustedUntil())
	defer cancel()
	renewal := tyke.Atomic(c.entries.MustContain(c.name), tyke.Overdraw(c.enter(c.name, c.band())))
	for {
		sent := time.Now()
		err := renewal.Do(ctx, c.db)
		switch {
		case c.ctx.Err() != nil:
			return
		case err == nil:
			c.extended(sent)
			return
		case errors.Is(err, tyke.ErrCheckFailed):
			c.lose(ErrLost)
			return
		case ctx.Err() != nil, errors.Is(err, tyke.ErrClosed):
			c.lose(fmt.Errorf("%w: it could not be renewed: %s", ErrLost, err.Error()))
			return
		}
		select {
		case <-time.After(c.term / 20):
		case <-ctx.Done():
		}
	}
}

func (c *claim) extended(sent time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.renewed = sent; c.ctx.Err() == nil {
		c.timer.Reset(time.Until(sent.Add(c.term / 3)))
	}
}

func (c *claim) lose(cause error) {
	c.end(c.blame(cause))
	queues.pass(c)
}
