package jobs_test

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/jobs"
)

func TestEachJobRunsOnce(t *testing.T) {
	everywhere(t, func(f *fixture) {
		var runs [400]atomic.Int32
		for range 3 {
			f.workOn(queue, f.data.Open(f.T), func(_ context.Context, arg string) (string, error) {
				i, err := strconv.Atoi(arg)
				runs[i].Add(1)
				return "", err
			}, jobs.Concurrency(16))
		}
		f.fill(0, len(runs))
		f.eventually("all are done", func() bool { return f.counts() == jobs.Counts{Done: len(runs)} })
		for i := range runs {
			equal(f, runs[i].Load(), 1)
		}
	})
}

// fill enqueues the numbers from first up to end.
func (f *fixture) fill(first, end int) {
	f.Helper()
	for first < end {
		var ops []tyke.Op
		for ; first < end && len(ops) < 500; first++ {
			ops = append(ops, task.Enqueue(strconv.Itoa(first)))
		}
		f.do(ops...)
	}
}

func TestWorkerTakesNoMoreThanItCanRun(t *testing.T) {
	everywhere(t, func(f *fixture) {
		f.fill(0, 10)
		g := newGate()
		f.work(g.run, jobs.Concurrency(3))
		for range 3 {
			receive(f, g.started)
		}
		equal(f, f.counts(), jobs.Counts{Ready: 7, Running: 3})
		g.open <- struct{}{}
		equal(f, receive(f, g.started), "3")
		f.eventually("one is done", func() bool { return f.counts() == jobs.Counts{Ready: 6, Running: 3, Done: 1} })
	})
}

func TestFailedAttempts(t *testing.T) {
	everywhere(t, func(f *fixture) {
		f.work(func(ctx context.Context, arg string) (string, error) {
			switch job, _ := jobs.Current(ctx); {
			case arg == "flaky" && job.Failures == 2:
				return job.Error, nil
			case arg == "permanent":
				return "", fmt.Errorf("wrapped: %w", jobs.Permanent(errBoom))
			case arg == "panic":
				panic("at the disco")
			case arg == "exit":
				runtime.Goexit()
			case arg == "slow":
				<-ctx.Done()
				return "", ctx.Err()
			case arg == "large":
				return strings.Repeat("x", 1<<20+1), nil
			}
			return "", errBoom
		})
		equal(f, f.await(f.enqueue("flaky")), "boom")
		for arg, want := range map[string]struct {
			failures int
			text     string
		}{
			"error": {3, "boom"}, "permanent": {1, "wrapped: boom"}, "panic": {3, "panic: at the disco"},
			"exit": {3, "ended its goroutine"}, "slow": {3, "deadline exceeded"}, "large": {1, "the limit is"},
		} {
			timeout := time.Hour
			if arg == "slow" {
				timeout = 10 * time.Millisecond
			}
			ticket := f.enqueue(arg, jobs.Attempts(3), jobs.Timeout(timeout))
			text := f.awaitError(ticket, jobs.ErrDead)
			if job := f.job(ticket); job.State != jobs.Dead || job.Failures != want.failures || job.Args != arg || !strings.Contains(text, want.text) {
				f.Errorf("%s: got %+v and %v; want %+v", arg, job, text, want)
			}
		}
	})
}

func TestBackoffAndSnooze(t *testing.T) {
	f, clock := atTime(t, time.Now())
	ticket := f.enqueue("", jobs.Attempts(100), jobs.Backoff(time.Minute, time.Hour))
	for n := range 70 {
		f.drain(boom)
		most := time.Duration(min(math.Ldexp(1, n), 60)) * time.Minute
		if pause := f.job(ticket).Due.Sub(clock.now()); pause < most/2 || pause > most+time.Second {
			t.Fatalf("pause %d is %v; want up to %v", n, pause, most)
		}
		clock.advance(most + time.Second)
	}
	f.drain(func(context.Context, string) (string, error) { return "", jobs.Snooze(24 * time.Hour) })
	job := f.job(ticket)
	equal(f, job.Failures, 70)
	equal(f, job.Due.Sub(clock.now()).Round(time.Second), 24*time.Hour)
}

func TestOnSuccess(t *testing.T) {
	everywhere(t, func(f *fixture) {
		var late atomic.Pointer[context.Context]
		f.work(withEffect(func(ctx context.Context, arg string) (string, error) {
			late.Store(&ctx)
			switch job, _ := jobs.Current(ctx); {
			case arg == "flaky" && job.Failures == 0:
				return "", errBoom
			case arg == "refused":
				return "", jobs.OnSuccess(ctx, effects.At("missing").MustExist())
			}
			return "", jobs.OnSuccess(ctx, tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
				if arg == "panic" {
					panic(arg)
				}
				n, err := effects.At("total").Get().Do(ctx, r)
				return effects.At("total").Set(n + 1), err
			}))
		}))
		for _, ticket := range []jobs.Ticket[string]{f.enqueue("plain"), f.enqueue("flaky")} {
			f.await(ticket)
		}
		f.awaitError(f.enqueue("refused", jobs.Attempts(2)), jobs.ErrDead)
		f.awaitError(f.enqueue("panic", jobs.Attempts(2)), jobs.ErrDead)
		equal(f, fmt.Sprint(get(f, effects.Get())), "map[flaky:1 plain:1 total:2]")
		f.is(jobs.OnSuccess(*late.Load(), effects.Delete()), tyke.ErrInvalid)
	})
}

func TestWritesOnAnotherSlotAreNotRetried(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testbackend.MemorySlots.New(t))
	far := tyke.Key[tyke.Number[int]](tyke.NewSchema(""), "far")
	ticket := f.enqueue("")
	f.drain(func(ctx context.Context, _ string) (string, error) { return "", jobs.OnSuccess(ctx, far.Incr(1)) })
	equal(f, strings.Contains(f.awaitError(ticket, jobs.ErrDead), tyke.ErrCrossSlot.Error()), true)
	equal(f, f.job(ticket).Failures, 1)
}

func TestUnknownKindWaitsForANewerWorker(t *testing.T) {
	f, clock := atTime(t, time.Now())
	ticket, old := f.enqueue("a", jobs.Attempts(1)), declare()
	for range 30 {
		f.ok(old.Drain(f.ctx, f.db, echo, quiet))
		equal(f, f.counts(), jobs.Counts{Scheduled: 1})
		clock.advance(2 * time.Minute)
	}
	f.drain(echo)
	equal(f, f.await(ticket), "a")

	// A kind that is gone for good.
	ticket = f.enqueue("b")
	for f.counts().Dead == 0 {
		f.ok(old.Drain(f.ctx, f.db, echo, quiet))
		clock.advance(2 * time.Minute)
	}
	equal(f, f.job(ticket).Args, "b")
}

func TestUndecodableJobsDieAlone(t *testing.T) {
	everywhere(t, func(f *fixture) {
		q := declare()
		jobs.DefineAction(q, "task", func(handler, context.Context, int) error { return nil })
		retyped, damaged, missing := f.enqueue("seven"), f.enqueue("1"), f.enqueue("2")
		f.enqueue("3")
		f.do(records.At(damaged.ID).Set("{oops"), records.Remove(missing.ID))
		f.ok(q.Drain(f.ctx, f.db, echo, quiet))
		equal(f, f.counts(), jobs.Counts{Done: 1, Dead: 3})
		equal(f, f.job(damaged).Args, "{oops")
		equal(f, strings.HasPrefix(f.job(retyped).Error, "decoding the arguments"), true)
		f.do(queue.Retry(retyped.ID))
		equal(f, f.order(), "seven")
	})
}

func TestLeaseOutlastsItself(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testbackend.Redis.New(t))
	g, ticket := newGate(), f.enqueue("a")
	f.work(g.run, jobs.LeaseTime(3*time.Second))
	receive(f, g.started)
	f.work(g.run, jobs.LeaseTime(3*time.Second))
	time.Sleep(4 * time.Second)
	close(g.open)
	f.await(ticket)
	equal(f, len(g.started), 0)
}

func TestShutdown(t *testing.T) {
	everywhere(t, func(f *fixture) {
		// Within the grace, a job runs to its end and no other starts.
		g := newGate()
		f.fill(0, 4)
		ctx, cancel := context.WithCancel(f.ctx)
		stopped := make(chan error)
		go func() { stopped <- queue.Work(ctx, f.db, g.run, jobs.Concurrency(1), jobs.Grace(patience)) }()
		receive(f, g.started)
		cancel()
		time.Sleep(20 * time.Millisecond)
		g.open <- struct{}{}
		f.ok(receive(f, stopped))
		equal(f, f.counts(), jobs.Counts{Ready: 3, Done: 1})

		// After it, jobs go back to the front, whether their handlers return or not.
		defer close(g.open)
		stop := f.work(func(ctx context.Context, arg string) (string, error) {
			if arg == "2" {
				ctx = context.Background()
			}
			return g.run(ctx, arg)
		}, jobs.Concurrency(2), jobs.Grace(10*time.Millisecond))
		receive(f, g.started)
		receive(f, g.started)
		f.ok(stop())
		f.is(receive(f, g.causes), jobs.ErrShutdown)
		equal(f, len(get(f, queue.Workers())), 0)
		for _, job := range f.list(jobs.Ready) {
			equal(f, job.Failures+job.Crashes, 0)
		}
		equal(f, f.order(), "123")
	})
}

func TestWorkEndsWithItsDB(t *testing.T) {
	f, _ := atTime(t, time.Now())
	g, stopped := newGate(), make(chan error)
	f.enqueue("a")
	go func() { stopped <- queue.Work(f.ctx, f.db, g.run, jobs.Grace(0)) }()
	receive(f, g.started)
	f.ok(f.db.Close())
	f.is(receive(f, stopped), tyke.ErrClosed)
	f.is(queue.Work(f.ctx, f.db, echo), tyke.ErrClosed)
}

// inBubble runs a test in memory, on a clock that moves only while all goroutines wait.
func inBubble(t *testing.T, test func(f *fixture)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		db, err := tyke.Open(t.Context(), "mem:")
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		f := &fixture{T: t, ctx: ctx, db: db}
		f.ok(err)
		t.Cleanup(func() { f.ok(db.Close()) })
		test(f)
	})
}

func TestBacklogTakesTwoStepsPerBatch(t *testing.T) {
	inBubble(t, func(f *fixture) {
		const batches, besides = 50, 40 // about 25 start and end the worker; a third step per batch would add 50
		f.fill(0, 20*batches)
		before := f.db.Stats().Operations
		f.drain(echo, jobs.Concurrency(20))
		if steps := f.db.Stats().Operations - before; steps > 2*batches+besides {
			f.Errorf("%d batches took %d steps", batches, steps)
		}
		equal(f, f.counts(), jobs.Counts{Done: 20 * batches})
	})
}

func TestBatchMeetsACancellationOrAPause(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.fill(0, 20)
		f.drain(func(ctx context.Context, arg string) (string, error) {
			switch job, _ := jobs.Current(ctx); arg {
			case "2":
				return "", tyke.Atomic(queue.Cancel(job.ID)).Do(f.ctx, f.db)
			case "12":
				return "", queue.Pause().Do(f.ctx, f.db)
			}
			return "", nil
		}, jobs.Concurrency(5))
		equal(f, f.counts(), jobs.Counts{Ready: 5, Done: 14, Canceled: 1})
	})
}

func TestHandlerThatIgnoresItsTimeoutLosesTheJob(t *testing.T) {
	inBubble(t, func(f *fixture) {
		g, ticket := newGate(), f.enqueue("stuck", jobs.Timeout(time.Minute), jobs.Attempts(1))
		f.work(withEffect(func(_ context.Context, arg string) (string, error) { return g.run(f.ctx, arg) }), jobs.Concurrency(1))
		equal(f, strings.Contains(f.awaitError(ticket, jobs.ErrDead), "past its timeout"), true)

		// It keeps its slot, and what it returns at last counts for nothing.
		next := f.enqueue("next")
		time.Sleep(time.Minute)
		equal(f, f.counts(), jobs.Counts{Ready: 1, Dead: 1})
		close(g.open)
		f.await(next)
		equal(f, fmt.Sprint(get(f, effects.Get())), "map[next:1]")
	})
}

func TestSnoozeHoldsAtShutdown(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.enqueue("")
		stop := f.work(func(ctx context.Context, _ string) (string, error) {
			<-ctx.Done()
			return "", jobs.Snooze(time.Hour)
		})
		synctest.Wait()
		f.ok(stop())
		equal(f, f.counts(), jobs.Counts{Scheduled: 1})
	})
}

func TestSuspectsRunAlone(t *testing.T) {
	inBubble(t, func(f *fixture) {
		for _, arg := range []string{"a", "suspect", "b", "suspect", "c", "d", "e"} {
			if ticket := f.enqueue(arg); arg == "suspect" {
				f.do(records.At(ticket.ID).Set(`live task {"crashes":4}` + "\n" + arg))
			}
		}
		f.drain(func(ctx context.Context, arg string) (string, error) {
			for range 2 {
				if c, err := queue.Counts().Do(ctx, f.db); err != nil || arg == "suspect" && c.Running != 1 {
					f.Errorf("%s ran with %+v (%v)", arg, c, err)
				}
				time.Sleep(time.Second)
			}
			return "", nil
		}, jobs.Concurrency(4))
		equal(f, f.counts(), jobs.Counts{Done: 7})
	})
}
