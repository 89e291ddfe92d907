// Package locks has distributed locks for every Tyke backend: [Mutex], [RWMutex]
// and [Semaphore]. Each is a shape, declared like any key.
//
// A lock is held as a [Lease], which renews itself and ends by the server's clock
// if its holder dies. Waiters are woken, and served in order of arrival. An unused
// lock leaves no key behind. Locks are not reentrant.
//
// Taking a free lock and releasing it cost one round trip each.
package locks

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tyke-kv/tyke"
)

// A call that is cancelled returns its context's error, and one that cannot reach
// the server [tyke.ErrUnavailable]. These are the other outcomes.
var (
	// ErrHeld means that a try found the lock taken, or others waiting for it.
	ErrHeld = errors.New("lock is held")
	// ErrLost means that a lease ran out or vanished, so another may hold the lock.
	ErrLost = errors.New("lock was lost")
	// ErrReleased means that a lease has been released.
	ErrReleased = errors.New("lock was released")
)

const (
	defaultLeaseTime = 10 * time.Second
	minLeaseTime     = 100 * time.Millisecond
	maxLeaseTime     = 24 * time.Hour
)

type (
	leaseTime time.Duration
	permits   int
)

// LeaseTime sets how long a lease lasts without renewal, and so how long a dead
// holder blocks others: from 100 ms to a day, and 10 s by default.
func LeaseTime(d time.Duration) tyke.KeyOption {
	if d == 0 {
		d = -1 // zero stands for the default
	}
	return tyke.With(leaseTime(d))
}

// Permits sets how many can hold a [Semaphore] at once. Its declaration needs it.
func Permits(n int) tyke.KeyOption { return tyke.With(permits(n)) }

func (d *leaseTime) Declare() error {
	if *d == 0 {
		*d = leaseTime(defaultLeaseTime)
	}
	if d := time.Duration(*d); d < minLeaseTime || d > maxLeaseTime {
		return fmt.Errorf("locks.LeaseTime must be from %v to %v", minLeaseTime, maxLeaseTime)
	}
	return nil
}

func (n *permits) Declare() error {
	if *n <= 0 {
		return errors.New("a Semaphore needs locks.Permits, above 0")
	}
	return nil
}

// A Mutex has one holder at a time.
type Mutex struct{ gate }

// With runs f under the lock, and releases it even if f panics or ctx has ended.
// f's context ends with ctx or with the lease. If the lease was lost, the error
// has [ErrLost] as well as f's own.
func (m Mutex) With(ctx context.Context, db *tyke.DB, f func(context.Context, Lease) error) error {
	return m.claim(db, exclusive).with(ctx, f)
}

// Acquire waits for the lock. ctx bounds only the waiting: the lease lasts until
// it is released or lost.
func (m Mutex) Acquire(ctx context.Context, db *tyke.DB) (Lease, error) {
	return m.claim(db, exclusive).hold(ctx, true)
}

// Try is Acquire, but fails with [ErrHeld] rather than wait.
func (m Mutex) Try(ctx context.Context, db *tyke.DB) (Lease, error) {
	return m.claim(db, exclusive).hold(ctx, false)
}

// An RWMutex is a [Mutex] that readers can share. A waiting writer holds back the
// readers that come after it.
type RWMutex struct{ Mutex }

// WithRead runs f under a shared lease, as [Mutex.With] does under a sole one.
func (m RWMutex) WithRead(ctx context.Context, db *tyke.DB, f func(context.Context, Lease) error) error {
	return m.claim(db, unlimited).with(ctx, f)
}

// AcquireRead waits for a shared lease, as [Mutex.Acquire] does for a sole one.
func (m RWMutex) AcquireRead(ctx context.Context, db *tyke.DB) (Lease, error) {
	return m.claim(db, unlimited).hold(ctx, true)
}

// TryRead is AcquireRead, but fails with [ErrHeld] rather than wait.
func (m RWMutex) TryRead(ctx context.Context, db *tyke.DB) (Lease, error) {
	return m.claim(db, unlimited).hold(ctx, false)
}

// A Semaphore has as many holders at a time as it has [Permits].
type Semaphore struct {
	gate
	permits tyke.Setting[permits]
}

// With runs f under one permit, as [Mutex.With] does.
func (s Semaphore) With(ctx context.Context, db *tyke.DB, f func(context.Context, Lease) error) error {
	return s.claim(db, int(s.permits.Get())).with(ctx, f)
}

// Acquire waits for one permit, as [Mutex.Acquire] does.
func (s Semaphore) Acquire(ctx context.Context, db *tyke.DB) (Lease, error) {
	return s.claim(db, int(s.permits.Get())).hold(ctx, true)
}

// Try is Acquire, but fails with [ErrHeld] rather than wait.
func (s Semaphore) Try(ctx context.Context, db *tyke.DB) (Lease, error) {
	return s.claim(db, int(s.permits.Get())).hold(ctx, false)
}
