package locks_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/internal/testserver"
	"github.com/tyke-kv/tyke/locks"
)

// proxied returns a DB behind a proxy, and one that reaches the same data directly.
func proxied(t *testing.T) (proxy *testserver.Proxy, far, near *tyke.DB) {
	data := testbackend.Redis.New(t)
	proxy = testserver.NewProxy(t, testserver.SharedRedis(t).Addr)
	far = must(tyke.Open(t.Context(), proxy.URL(data.URL), tyke.Prefix(data.Prefix)))
	t.Cleanup(func() { far.Close() })
	return proxy, far, data.Open(t)
}

func TestLostReplies(t *testing.T) {
	ctx := t.Context()
	proxy, far, near := proxied(t)
	wantErr(t, "warming up", must(mutex.Try(ctx, far)).Release(ctx), nil)
	for _, cut := range []testserver.Cut{testserver.BeforeRequest, testserver.BeforeReply} {
		for _, acquire := range []func(context.Context, *tyke.DB) (locks.Lease, error){mutex.Try, mutex.Acquire} {
			start := time.Now()
			wasCut := proxy.CutNext(cut, "ZADD")
			lease := must(acquire(ctx, far))
			<-wasCut
			if time.Since(start) > 9*time.Second {
				t.Error("it waited for its own lease to run out")
			}
			wantErr(t, "a rival", errOf(mutex.Try(ctx, near)), locks.ErrHeld)
			wasCut = proxy.CutNext(cut, "ZREM")
			wantErr(t, "Release", lease.Release(ctx), nil)
			<-wasCut
			wantErr(t, "the rival afterwards", must(mutex.Try(ctx, near)).Release(ctx), nil)
		}
	}
}

func TestHolderIsCancelledBeforeAnotherAcquires(t *testing.T) {
	ctx := t.Context()
	proxy, far, near := proxied(t)
	first := must(brief.Acquire(ctx, far))
	resume := proxy.Stall()
	second := must(brief.Acquire(ctx, near))
	wantErr(t, "the first holder's context", context.Cause(first.Context()), locks.ErrLost)
	resume()
	wantErr(t, "the first holder's Release", first.Release(ctx), locks.ErrLost)
	wantErr(t, "the second holder's Release", second.Release(ctx), nil)
}

func TestUnreachableIsNotHeld(t *testing.T) {
	proxy, far, _ := proxied(t)
	proxy.Close()
	if _, err := mutex.Acquire(t.Context(), far); !errors.Is(err, tyke.ErrUnavailable) || errors.Is(err, locks.ErrHeld) {
		t.Errorf("got %v, want ErrUnavailable", err)
	}
}

func TestWaitersDoNotSpin(t *testing.T) {
	if testserver.IsKvrocks() {
		t.Skip("Kvrocks has no client tracking, so waiters poll")
	}
	ctx := t.Context()
	proxy, far, near := proxied(t)
	lease := must(mutex.Acquire(ctx, near))
	done := make(chan error)
	for range 20 {
		go func() { done <- mutex.With(ctx, far, func(context.Context, locks.Lease) error { return nil }) }()
	}
	awaitEntries(t, near, mutex, 2)
	before := proxy.RoundTrips()
	time.Sleep(time.Second)
	if n := proxy.RoundTrips() - before; n > 30 {
		t.Errorf("20 waiters made %d round trips in a second", n)
	}
	wantErr(t, "Release", lease.Release(ctx), nil)
	for range 20 {
		wantErr(t, "With", <-done, nil)
	}
}

// Waiters that can share a lock come in together, and not a round trip after each other.
func TestSharersAreAdmittedTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const readers, roundTrip = 200, time.Millisecond
		ctx := t.Context()
		db := must(tyke.Open(ctx, "mem:", tyke.Trace(lateReplies(roundTrip))))
		defer db.Close()
		writer := must(rw.Acquire(ctx, db))
		var all sync.WaitGroup
		for range readers {
			all.Go(func() { wantErr(t, "Release", must(rw.AcquireRead(ctx, db)).Release(ctx), nil) })
		}
		time.Sleep(10 * roundTrip)
		start := time.Now()
		wantErr(t, "Release", writer.Release(ctx), nil)
		if all.Wait(); time.Since(start) > 10*roundTrip {
			t.Errorf("%d readers took %d round trips", readers, time.Since(start)/roundTrip)
		}
	})
}

// lossy loses the reply to the first step, once meanwhile has run.
type lossy struct {
	driver.Driver
	lost      atomic.Bool
	meanwhile func()
}

func (d *lossy) Do(ctx context.Context, steps []*driver.Step) error {
	if err := d.Driver.Do(ctx, steps); err != nil || d.lost.Swap(true) {
		return err
	}
	d.meanwhile()
	return driver.ErrOutcomeUnknown
}

func TestAReaderWhoseReplyIsLostDoesNotQueueBehindAWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, start, d := t.Context(), time.Now(), new(lossy)
		db := must(tyke.Open(driver.Intercept(ctx, func(inner driver.Driver) driver.Driver { d.Driver = inner; return d }), "mem:"))
		defer db.Close()
		var writer sync.WaitGroup
		d.meanwhile = func() {
			writer.Go(func() { wantErr(t, "the writer's Release", must(rw.Acquire(ctx, db)).Release(ctx), nil) })
			synctest.Wait()
		}
		wantErr(t, "the reader's Release", must(rw.AcquireRead(ctx, db)).Release(ctx), nil)
		if writer.Wait(); time.Since(start) > 5*time.Second {
			t.Errorf("each waited for the other, for %v", time.Since(start))
		}
	})
}

// During a deploy, two programs may declare one lock with different lease times.
func TestShorterLeaseDoesNotCutALongerOne(t *testing.T) {
	testbackend.Each(t, func(t *testing.T, data *testbackend.Data) {
		ctx, db := t.Context(), data.Open(t)
		hasty := tyke.Key[locks.RWMutex](tyke.NewSchema("{app}"), "rw", locks.LeaseTime(shortLease))
		defer must(rw.TryRead(ctx, db)).Release(ctx)
		defer must(hasty.TryRead(ctx, db)).Release(ctx)
		if ttl := must(stored(rw.Key()).TTL().Do(ctx, db)); ttl <= shortLease || ttl == tyke.Forever {
			t.Errorf("the key has %v left", ttl)
		}
	})
}

// lateReplies is a tracer that holds each reply back, as a slow link does.
type lateReplies time.Duration

func (d lateReplies) Trace(context.Context, tyke.Event) { time.Sleep(time.Duration(d)) }

func TestSlowRepliesDoNotPostponeRenewals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		db := must(tyke.Open(ctx, "mem:", tyke.Trace(lateReplies(shortLease/4))))
		defer db.Close()
		lease := must(brief.Acquire(ctx, db))
		time.Sleep(3 * shortLease)
		if renewals := db.Stats().Operations - 1; renewals != 9 {
			t.Errorf("%d renewals in three leases; want 9", renewals)
		}
		wantErr(t, "Release", lease.Release(ctx), nil)
	})
}

func TestCloseEndsWaiters(t *testing.T) {
	db := must(tyke.Open(t.Context(), "mem:"))
	slow := tyke.Key[locks.Mutex](tyke.NewSchema(""), "slow", locks.LeaseTime(time.Hour))
	defer must(slow.Acquire(t.Context(), db)).Release(t.Context())
	time.AfterFunc(20*time.Millisecond, func() { db.Close() })
	wantErr(t, "a waiter", errOf(slow.Acquire(t.Context(), db)), tyke.ErrClosed)
}

// A hot lock passes among one DB's waiters without a step for each grant, unless
// a holder has used its check.
func TestHandovers(t *testing.T) {
	const holders = 100
	for check, want := range map[bool]int{false: 2, true: 2*holders + 1} {
		synctest.Test(t, func(t *testing.T) {
			ctx := t.Context()
			db := must(tyke.Open(ctx, "mem:"))
			defer db.Close()
			first := must(mutex.Acquire(ctx, db))
			var waiters sync.WaitGroup
			for range holders {
				waiters.Go(func() {
					wantErr(t, "With", mutex.With(ctx, db, func(ctx context.Context, l locks.Lease) error {
						if check {
							return l.MustHold().Do(ctx, db)
						}
						return nil
					}), nil)
				})
			}
			synctest.Wait()
			wantErr(t, "Release", first.Release(ctx), nil)
			waiters.Wait()
			if steps := int(db.Stats().Operations); steps != want {
				t.Errorf("with checks %v, %d steps; want %d", check, steps, want)
			}
		})
	}
}

func TestHotLockDoesNotStarveAnotherProcess(t *testing.T) {
	testbackend.Each(t, func(t *testing.T, data *testbackend.Data) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var inside, grants atomic.Int64
		hold := func(context.Context, locks.Lease) error {
			defer inside.Add(-1)
			if n := inside.Add(1); n != 1 {
				t.Errorf("%d holders", n)
			}
			grants.Add(1)
			return nil
		}
		hot, other := data.Open(t), data.Open(t)
		var hogs sync.WaitGroup
		for range 8 {
			hogs.Go(func() {
				for mutex.With(ctx, hot, hold) == nil {
				}
			})
		}
		for range 5 {
			for before := grants.Load(); grants.Load() < before+20 && ctx.Err() == nil; {
				time.Sleep(time.Millisecond)
			}
			wantErr(t, "the other's With", mutex.With(ctx, other, hold), nil)
		}
		cancel()
		hogs.Wait()
	})
}

func TestLeaseOutlastsAFullServer(t *testing.T) {
	if testserver.IsKvrocks() {
		t.Skip("Kvrocks has no maxmemory")
	}
	ctx, server := t.Context(), testserver.NewRedis(t, testserver.RedisOptions{})
	db := must(tyke.Open(ctx, server.URL()))
	defer db.Close()
	lease := must(brief.Acquire(ctx, db))
	must(server.Do("CONFIG", "SET", "maxmemory", "1"))
	wantErr(t, "another lock", errOf(mutex.Try(ctx, db)), tyke.ErrFull)
	time.Sleep(shortLease * 3 / 2)
	wantErr(t, "Release", lease.Release(ctx), nil)
}
