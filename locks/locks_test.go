package locks_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/locks"
)

const shortLease = time.Second

var (
	app   = tyke.NewSchema("{app}")
	mutex = tyke.Key[locks.Mutex](app, "mutex")
	brief = tyke.Key[locks.RWMutex](app, "brief", locks.LeaseTime(shortLease))
	rw    = tyke.Key[locks.RWMutex](app, "rw")
	three = tyke.Key[locks.Semaphore](app, "three", locks.Permits(3))
	fence = tyke.Key[locks.Fence](tyke.NewSchema("elsewhere"), "fence") // on another Cluster slot
	owner = tyke.Key[tyke.Value[int64]](app, "owner")

	// stored shows what a lock's key holds.
	stored = tyke.Key1[string, tyke.SortedSet[string]](tyke.NewSchema(""), "<key...>")
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantErr(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func errOf(_ locks.Lease, err error) error { return err }

// awaitEntries waits until a lock has so many holders and waiters.
func awaitEntries(t *testing.T, db *tyke.DB, lock tyke.Shape, n int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	if err := tyke.Await(ctx, db, func(ctx context.Context) (bool, time.Duration, error) {
		got, err := stored(lock.Key()).Len().Do(ctx, db)
		return got == n, 10 * time.Millisecond, err
	}); err != nil {
		t.Fatalf("the lock never had %d entries: %v", n, err)
	}
}

// race runs f in eight goroutines, over two DBs, ten times each.
func race(t *testing.T, data *testbackend.Data, f func(db *tyke.DB, racer int) error) {
	dbs := []*tyke.DB{data.Open(t), data.Open(t)}
	var racers sync.WaitGroup
	for racer := range 8 {
		racers.Go(func() {
			for range 10 {
				if err := f(dbs[racer%2], racer/2); err != nil {
					t.Error(err)
				}
			}
		})
	}
	racers.Wait()
}

func TestMutexExcludesAndTokensRise(t *testing.T) {
	testbackend.Each(t, func(t *testing.T, data *testbackend.Data) {
		var inside, last atomic.Int64
		race(t, data, func(db *tyke.DB, _ int) error {
			return mutex.With(t.Context(), db, func(ctx context.Context, l locks.Lease) error {
				defer inside.Add(-1)
				token := must(l.Token(ctx, fence))
				if n, before := inside.Add(1), last.Swap(token); n != 1 || before >= token {
					return fmt.Errorf("%d holders; token %d after %d", n, token, before)
				}
				time.Sleep(100 * time.Microsecond)
				return nil
			})
		})
		if must(stored(mutex.Key()).Exists().Do(t.Context(), data.Open(t))) {
			t.Error("an unused lock left its key")
		}
	})
}

func TestTokensOutlastTheClockAndTheData(t *testing.T) {
	for _, options := range [][]tyke.Option{nil, {tyke.EnforceSlots()}} {
		var offset atomic.Int64
		ctx, clock := t.Context(), tyke.Clock(func() time.Time { return time.Now().Add(time.Duration(offset.Load())) })
		db := must(tyke.Open(ctx, "mem:", append(options, clock)...))
		defer db.Close()
		var last int64
		rises := func(when string) {
			lease := must(mutex.Acquire(ctx, db))
			defer lease.Release(ctx)
			token := must(lease.Token(ctx, fence))
			if token <= last {
				t.Errorf("%s, the token %d came after %d", when, token, last)
			}
			last = token
		}
		rises("at first")
		offset.Store(int64(-24 * time.Hour))
		rises("with the clock set back")
		offset.Store(int64(time.Second))
		must(stored(fence.Key()).Delete().Do(ctx, db))
		rises("with the fence lost")

		lease := must(mutex.Acquire(ctx, db))
		must(stored(mutex.Key()).Delete().Do(ctx, db))
		_, err := lease.Token(ctx, fence)
		wantErr(t, "a token without the lock", err, locks.ErrLost)
		wantErr(t, "Release", lease.Release(ctx), locks.ErrLost)
	}
}

func TestReadersAndPermits(t *testing.T) {
	testbackend.Each(t, func(t *testing.T, data *testbackend.Data) {
		var load, holders atomic.Int64
		weigh := func(scale *atomic.Int64, weight, most int64) func(context.Context, locks.Lease) error {
			return func(context.Context, locks.Lease) error {
				defer scale.Add(-weight)
				if n := scale.Add(weight); n > most {
					return fmt.Errorf("the holders weigh %d, above %d", n, most)
				}
				time.Sleep(time.Millisecond)
				return nil
			}
		}
		race(t, data, func(db *tyke.DB, racer int) error {
			if racer == 0 {
				return rw.With(t.Context(), db, weigh(&load, 100, 100))
			}
			return rw.WithRead(t.Context(), db, weigh(&load, 1, 100))
		})
		race(t, data, func(db *tyke.DB, _ int) error { return three.With(t.Context(), db, weigh(&holders, 1, 3)) })

		ctx, db := t.Context(), data.Open(t)
		for range 3 {
			defer must(three.Try(ctx, db)).Release(ctx)
			defer must(rw.TryRead(ctx, db)).Release(ctx)
		}
		wantErr(t, "a fourth permit", errOf(three.Try(ctx, db)), locks.ErrHeld)
		wantErr(t, "a writer among readers", errOf(rw.Try(ctx, db)), locks.ErrHeld)
	})
}

func TestWaitersAreServedInOrder(t *testing.T) {
	testbackend.Each(t, func(t *testing.T, data *testbackend.Data) {
		ctx, db := t.Context(), data.Open(t)
		reader := must(rw.AcquireRead(ctx, db))
		var order []int
		var waiters sync.WaitGroup
		for i := range 3 {
			own := data.Open(t)
			if data.Backend.Exclusive && i > 0 {
				break // it has one DB, and so one place in the line
			}
			waiters.Go(func() {
				wantErr(t, "With", rw.With(ctx, own, func(context.Context, locks.Lease) error { order = append(order, i); return nil }), nil)
			})
			awaitEntries(t, db, rw, i+2)
		}
		wantErr(t, "a reader behind a waiting writer", errOf(rw.TryRead(ctx, db)), locks.ErrHeld)
		wantErr(t, "Release", reader.Release(ctx), nil)
		if waiters.Wait(); len(order) == 0 || !slices.IsSorted(order) {
			t.Errorf("the writers came in the order %v", order)
		}
	})
}

func TestReleaseAndCancellation(t *testing.T) {
	testbackend.Each(t, func(t *testing.T, data *testbackend.Data) {
		db := data.Open(t)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		lease := must(mutex.Acquire(ctx, db))

		for _, waiter := range []*tyke.DB{db, data.Open(t)} {
			short, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
			wantErr(t, "a waiter's timeout", errOf(mutex.Acquire(short, waiter)), context.DeadlineExceeded)
			cancel()
			wantErr(t, "Try", errOf(mutex.Try(ctx, waiter)), locks.ErrHeld)
		}
		if n := must(stored(mutex.Key()).Len().Do(ctx, db)); n != 1 {
			t.Errorf("%d entries; waiters that gave up must leave none", n)
		}

		cancel()
		wantErr(t, "the lease after its Acquire's context", lease.Context().Err(), nil)
		wantErr(t, "Release with an ended context", lease.Release(ctx), nil)
		wantErr(t, "the cause", context.Cause(lease.Context()), locks.ErrReleased)

		ctx = t.Context()
		next := must(mutex.Try(ctx, db))
		wantErr(t, "a second Release", lease.Release(ctx), locks.ErrReleased)
		wantErr(t, "the old lease's check", lease.MustHold().Do(ctx, db), locks.ErrReleased)
		wantErr(t, "the new lease's check", next.MustHold().Do(ctx, db), nil)
		wantErr(t, "Release", next.Release(ctx), nil)

		func() {
			defer func() { wantErr(t, "the panic", recover().(error), errors.ErrUnsupported) }()
			_ = mutex.With(ctx, db, func(context.Context, locks.Lease) error { panic(errors.ErrUnsupported) })
		}()
		wantErr(t, "the lock after a panic", must(mutex.Try(ctx, db)).Release(ctx), nil)
	})
}

func TestLeaseRenewsUntilItIsLost(t *testing.T) {
	testbackend.Each(t, func(t *testing.T, data *testbackend.Data) {
		t.Parallel()
		db := data.Open(t)
		err := brief.With(t.Context(), db, func(ctx context.Context, l locks.Lease) error {
			time.Sleep(shortLease * 3 / 2)
			wantErr(t, "a check after the first term", l.MustHold().Do(ctx, db), nil)

			must(stored(brief.Key()).Delete().Do(ctx, db))
			wantErr(t, "a guarded write", tyke.Atomic(l.MustHold(), owner.Set(1)).Do(t.Context(), db), locks.ErrLost)
			<-ctx.Done()
			wantErr(t, "the cause", context.Cause(ctx), locks.ErrLost)
			return nil
		})
		wantErr(t, "With", err, locks.ErrLost)
		if must(owner.Exists().Do(t.Context(), db)) {
			t.Error("the guarded write was applied")
		}
	})
}

// A reader that died frees its own place, though another keeps the key alive.
func TestDeadEntriesRunOut(t *testing.T) {
	testbackend.Each(t, func(t *testing.T, data *testbackend.Data) {
		ctx, db := t.Context(), data.Open(t)
		defer must(three.Try(ctx, db)).Release(ctx)
		defer must(three.Try(ctx, db)).Release(ctx)
		start := time.Now()
		must(stored(three.Key()).AddFromNow("dead", 200*time.Millisecond).Do(ctx, db))
		defer must(three.Acquire(ctx, db)).Release(ctx)
		if waited := time.Since(start); waited < 200*time.Millisecond {
			t.Errorf("its permit was taken after %v", waited)
		}
	})
}

// The stored form is described in docs/locks.md.
func TestStoredFormat(t *testing.T) {
	now := time.UnixMicro(1e15)
	db := must(tyke.Open(t.Context(), "mem:", tyke.Clock(func() time.Time { return now })))
	defer db.Close()
	ctx, cancel := context.WithCancel(t.Context())
	held := must(mutex.Acquire(ctx, db))
	defer held.Release(ctx)
	defer must(rw.AcquireRead(ctx, db)).Release(ctx)
	var waiter sync.WaitGroup
	defer waiter.Wait()
	defer cancel()
	waiter.Go(func() { _, _ = rw.Acquire(ctx, db) })
	awaitEntries(t, db, rw, 2)

	token := must(held.Token(ctx, fence))
	if got := must(stored(fence.Key()).Get().Do(ctx, db)); !slices.Equal(got, []tyke.Scored[string]{{Member: "token", Score: float64(token)}}) {
		t.Errorf("after the token %d, the fence holds %v", token, got)
	}

	var got []string
	for _, lock := range []tyke.Shape{mutex, rw} {
		for _, e := range must(stored(lock.Key()).Get().Do(ctx, db)) {
			ttl := must(stored(lock.Key()).TTL().Do(ctx, db))
			ends := time.UnixMicro(int64(e.Score)).Sub(now)
			got = append(got, fmt.Sprintf("%s %d %v %v", lock.Key(), len(e.Member), ends.Round(time.Second), ttl.Round(time.Second)))
		}
	}
	want := []string{"{app}:mutex 26 200000h0m10s 10s", "{app}:rw 26 10s 10s", "{app}:rw 43 400000h0m10s 10s"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDeclarationsPanic(t *testing.T) {
	type order struct {
		tyke.Composite
		Lock locks.Mutex
	}
	for cause, declare := range map[string]func(*tyke.Schema){
		"locks.Permits":   func(s *tyke.Schema) { tyke.Key[locks.Semaphore](s, "k") },
		"locks.LeaseTime": func(s *tyke.Schema) { tyke.Key[locks.Mutex](s, "k", locks.LeaseTime(0)) },
		"no TTL":          func(s *tyke.Schema) { tyke.Key[locks.Mutex](s, "k", tyke.SlidingTTL(time.Second)) },
		"a composite":     func(s *tyke.Schema) { tyke.Key[order](s, "k") },
		"no use":          func(s *tyke.Schema) { tyke.Key[locks.Mutex](s, "k", locks.Permits(2)) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, cause) {
					t.Errorf("got %q, want a panic about %q", got, cause)
				}
			}()
			declare(tyke.NewSchema(""))
		}()
	}
}
