package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/jobs"
	"github.com/tyke-kv/tyke/objects"
)

func TestEnqueueCommitsWithItsStep(t *testing.T) {
	everywhere(t, func(f *fixture) {
		step := tyke.Atomic(effects.At("user").MustNotExist(), effects.At("user").Set(1), task.Enqueue("a"))
		f.do(step)
		f.is(step.Do(f.ctx, f.db), tyke.ErrCheckFailed)
		equal(f, f.counts(), jobs.Counts{Ready: 1})
	})
}

func TestOrder(t *testing.T) {
	everywhere(t, func(f *fixture) {
		f.enqueue("z", jobs.Priority(-100))
		f.enqueue("1")
		again := task.Enqueue("2")
		f.do(again, again, task.Enqueue("3"), task.Enqueue("4"), task.Enqueue("b", jobs.Priority(1)), task.Enqueue("5"))
		f.ok(tyke.Pipeline(task.Enqueue("6"), task.Enqueue("7")).Do(f.ctx, f.db))
		f.enqueue("a", jobs.Priority(100))
		f.enqueue("c", jobs.Priority(1))
		f.enqueue("y", jobs.Priority(-1), jobs.At(time.Unix(1, 0)))
		f.enqueue("never", jobs.After(time.Hour))
		equal(f, f.order(), "abc12234567yz")
	})
}

func TestDelay(t *testing.T) {
	everywhere(t, func(f *fixture) {
		f.work(func(context.Context, string) (string, error) {
			now, err := tyke.Now(queue).Do(f.ctx, f.db)
			return now.Format(time.RFC3339Nano), err
		})
		due := get(f, tyke.Now(queue)).Add(100 * time.Millisecond)
		for _, ticket := range []jobs.Ticket[string]{f.enqueue("", jobs.After(100*time.Millisecond)), f.enqueue("", jobs.At(due))} {
			if ran, err := time.Parse(time.RFC3339Nano, f.await(ticket)); err != nil || ran.Before(due) {
				f.Errorf("ran at %v (%v), before %v", ran, err, due)
			}
		}
	})
}

func TestDelayedJobsKeepTheirPriority(t *testing.T) {
	f, clock := atTime(t, time.Now())
	f.enqueue("c", jobs.After(2*time.Hour))
	first := f.enqueue("b", jobs.At(clock.now().Add(time.Hour)))
	f.enqueue("a", jobs.After(3*time.Hour), jobs.Priority(1))
	f.enqueue("x", jobs.After(math.MaxInt64))
	f.enqueue("y", jobs.At(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)))
	equal(f, f.job(first).Due, clock.now().Add(time.Hour))
	equal(f, f.order(), "")
	clock.advance(4 * time.Hour)
	equal(f, f.order(), "abc")
}

func TestUnique(t *testing.T) {
	const key = "any \xff bytes"
	everywhere(t, func(f *fixture) {
		var wg sync.WaitGroup
		for _, db := range slices.Repeat([]*tyke.DB{f.db, f.data.Open(f.T)}, 4) {
			wg.Go(func() {
				if _, err := task.Enqueue("a", jobs.Unique(key)).Do(f.ctx, db); err != nil {
					f.Error(err)
				}
			})
		}
		wg.Wait()
		equal(f, f.counts(), jobs.Counts{Ready: 1})
		held := f.enqueue("b", jobs.Unique(key))
		equal(f, held.Duplicate, true)
		equal(f, f.job(held).Args, "a")

		for name, end := range map[string]func(){
			"done":     func() { f.drain(echo) },
			"dead":     func() { f.drain(func(context.Context, string) (string, error) { return "", jobs.Permanent(errBoom) }) },
			"canceled": func() { f.do(queue.Cancel(held.ID)) },
			"deleted":  func() { f.do(queue.Remove(held.ID)) },
		} {
			end()
			var twin jobs.Ticket[string]
			f.do(task.Enqueue("a", jobs.Unique(key)).Into(&held), task.Enqueue("b", jobs.Unique(key)).Into(&twin))
			if held.Duplicate || !twin.Duplicate || twin.ID != held.ID {
				f.Fatalf("after a %s job, two in one step gave %+v and %+v", name, held, twin)
			}
		}
		other := jobs.Define(declare(), "other", handler.run)
		equal(f, run(f, other.Enqueue("a", jobs.Unique(key))).Duplicate, false)
	})
}

func TestDuplicateOfARunningJobRunsAfterIt(t *testing.T) {
	everywhere(t, func(f *fixture) {
		g, key := newGate(), jobs.Unique("7")
		first := f.enqueue("first", key)
		f.work(g.run)
		receive(f, g.started)

		dropped := f.enqueue("dropped", key)
		f.do(queue.Cancel(dropped.ID))
		second := f.enqueue("second", key)
		equal(f, dropped.Duplicate || second.Duplicate, false)
		equal(f, f.enqueue("third", key), jobs.Ticket[string]{ID: second.ID, Duplicate: true})
		equal(f, f.job(second).Due, time.Time{})
		f.enqueue("bystander", jobs.After(time.Millisecond))
		equal(f, receive(f, g.started), "bystander")
		equal(f, f.counts(), jobs.Counts{Scheduled: 1, Running: 2, Canceled: 1})

		f.do(queue.Remove(first.ID))
		equal(f, receive(f, g.started), "second")
		later := f.enqueue("later", key, jobs.After(time.Hour))
		close(g.open)
		f.await(second)
		equal(f, time.Until(f.job(later).Due).Round(time.Hour), time.Hour)
		equal(f, f.enqueue("", key).ID, later.ID)
	})
}

func TestUniqueJobsMissNoChange(t *testing.T) {
	everywhere(t, func(f *fixture) {
		const changes = 40
		var inside [3]atomic.Int32
		f.work(func(ctx context.Context, key string) (string, error) {
			defer inside[len(key)].Add(-1)
			if inside[len(key)].Add(1) > 1 {
				f.Errorf("two jobs with the key %q ran at once", key)
			}
			seen, err := effects.At(key).Get().Do(ctx, f.db)
			time.Sleep(time.Millisecond)
			return "", errors.Join(err, effects.At("seen "+key).Set(seen).Do(ctx, f.db))
		})
		keys := []string{"a", "bb"}
		for range changes {
			f.do(tyke.ForEach(keys, func(key string) tyke.Op {
				return tyke.Atomic(effects.At(key).Incr(1), task.Enqueue(key, jobs.Unique(key)))
			}))
		}
		f.eventually("all are done", func() bool { c := f.counts(); return c.Scheduled+c.Ready+c.Running == 0 })
		for _, key := range keys {
			equal(f, get(f, effects.At("seen "+key).Get()), changes)
		}
	})
}

func TestUniqueJobEnqueuesItsSuccessor(t *testing.T) {
	everywhere(t, func(f *fixture) {
		f.enqueue("", jobs.Unique("chain"))
		f.drain(func(ctx context.Context, arg string) (string, error) {
			if len(arg) == 2 {
				return "", nil
			}
			return "", jobs.OnSuccess(ctx, task.Enqueue(arg+"x", jobs.Unique("chain")))
		})
		equal(f, f.counts(), jobs.Counts{Done: 3})
	})
}

func TestCall(t *testing.T) {
	everywhere(t, func(f *fixture) {
		_, err := task.Call(f.ctx, f.db, "a", jobs.NeedWorker())
		f.is(err, jobs.ErrNoWorker)
		equal(f, f.counts(), jobs.Counts{})

		stop := f.workOn(queue, f.data.Open(f.T), func(_ context.Context, arg string) (string, error) {
			if arg == "bad" {
				return "", errBoom
			}
			return arg, nil
		})
		f.eventually("the worker is alive", func() bool { return len(get(f, queue.Workers())) == 1 })
		var callers sync.WaitGroup
		for i := range 50 {
			callers.Go(func() {
				arg := "\xff\n\x00" + strconv.Itoa(i)
				if got, err := task.Call(f.ctx, f.db, arg, jobs.NeedWorker()); got != arg || err != nil {
					f.Errorf("got %q, %v; want %q", got, err, arg)
				}
			})
		}
		callers.Wait()
		_, err = task.Call(f.ctx, f.db, "bad")
		f.is(err, jobs.ErrDead)
		equal(f, strings.HasSuffix(err.Error(), ": boom"), true)
		equal(f, f.list(jobs.Dead)[0].Failures, 1)
		equal(f, time.Until(f.list(jobs.Dead)[0].Expires) < time.Hour, true)

		f.ok(stop())
		_, err = task.Call(f.ctx, f.db, "a", jobs.NeedWorker())
		f.is(err, jobs.ErrNoWorker)
	})
}

func TestCallTakesItsJobAlong(t *testing.T) {
	everywhere(t, func(f *fixture) {
		giveUp := func(when jobs.Counts, options ...jobs.Option) {
			ctx, cancel := context.WithCancel(f.ctx)
			defer cancel()
			outcome := make(chan error)
			go func() {
				_, err := task.Call(ctx, f.db, "", options...)
				outcome <- err
			}()
			f.eventually("the job is there", func() bool { return f.counts() == when })
			cancel()
			f.is(receive(f, outcome), context.Canceled)
		}
		giveUp(jobs.Counts{Ready: 1})
		g := newGate()
		f.work(g.run)
		giveUp(jobs.Counts{Running: 1, Canceled: 1})
		f.eventually("it is canceled", func() bool { return f.counts() == jobs.Counts{Canceled: 2} })
		giveUp(jobs.Counts{Running: 1, Canceled: 2}, jobs.Unique("shared"))
		equal(f, f.counts(), jobs.Counts{Running: 1, Canceled: 2})
	})
}

func TestAwait(t *testing.T) {
	everywhere(t, func(f *fixture) {
		f.awaitError(jobs.Ticket[string]{ID: "no such job"}, tyke.ErrNotFound)

		// The goroutine that watches for the others gives up first.
		ticket, deleted := f.enqueue("a"), f.enqueue("b")
		soon, cancel := context.WithTimeout(f.ctx, 50*time.Millisecond)
		defer cancel()
		outcomes := make(chan string)
		for _, ticket := range []jobs.Ticket[string]{ticket, deleted} {
			time.AfterFunc(20*time.Millisecond, func() {
				result, err := task.Await(f.ctx, f.db, ticket)
				outcomes <- fmt.Sprint(result, err)
			})
		}
		_, err := task.Await(soon, f.db, ticket)
		f.is(err, context.DeadlineExceeded)
		f.do(queue.Remove(deleted.ID))
		equal(f, strings.HasSuffix(receive(f, outcomes), "not found"), true)
		f.drain(echo)
		equal(f, receive(f, outcomes), "a<nil>")

		// Other programs have only the ID.
		result, err := jobs.Define(declare(), "task", handler.run).Await(f.ctx, f.data.Open(f.T), jobs.Ticket[string]{ID: ticket.ID})
		f.ok(err)
		equal(f, result, "a")
		_, err = jobs.Define(declare(), "other", handler.run).Await(f.ctx, f.db, ticket)
		f.is(err, tyke.ErrInvalid)
		retyped := jobs.Define(declare(), "task", func(handler, context.Context, string) (int, error) { return 0, nil })
		_, err = retyped.Await(f.ctx, f.db, jobs.Ticket[int]{ID: ticket.ID})
		f.is(err, strconv.ErrSyntax)
	})
}

func TestBadInputIsRefused(t *testing.T) {
	f, _ := atTime(t, time.Now())
	for _, option := range []jobs.Option{
		jobs.Priority(101), jobs.Priority(-101), jobs.Attempts(0), jobs.Timeout(0), jobs.Retention(-1),
		jobs.Backoff(0, 1), jobs.Backoff(2, 1), jobs.Unique(""),
	} {
		f.is(tyke.Atomic(effects.At("a").Incr(1), task.Enqueue("a", option)).Do(f.ctx, f.db), tyke.ErrInvalid)
	}
	_, err := task.Call(f.ctx, f.db, strings.Repeat("x", 1<<20+1))
	f.is(err, tyke.ErrTooLarge)
	equal(f, f.counts(), jobs.Counts{})
	equal(f, get(f, effects.Len()), 0)

	for _, option := range []jobs.WorkOption{jobs.Concurrency(0), jobs.Concurrency(math.MaxInt), jobs.LeaseTime(0), jobs.Grace(-1)} {
		f.is(queue.Work(f.ctx, f.db, echo, option), tyke.ErrInvalid)
	}
	f.is(jobs.Queue[handler]{}.Work(f.ctx, f.db, echo), tyke.ErrInvalid)
	f.is(tyke.Key[jobs.Queue[error]](tyke.NewSchema(""), "q").Work(f.ctx, f.db, nil), tyke.ErrInvalid)
	f.is(jobs.OnSuccess(f.ctx, effects.Delete()), tyke.ErrInvalid)
}

func TestMistakesPanicAtDeclaration(t *testing.T) {
	t.Parallel()
	kind := jobs.Define(declare(), "kind", handler.run)
	kind.Schedule("taken", "@daily", time.UTC, "")
	for want, mistake := range map[string]func(){
		`the name is taken`:    func() { jobs.Define(queue, "task", handler.run) },
		"1 to 100 letters":     func() { jobs.Define(declare(), "a b", handler.run) },
		"not declared":         func() { jobs.Define(jobs.Queue[handler]{}, "a", handler.run) },
		"at least one attempt": func() { jobs.Define(declare(), "a", handler.run, jobs.Attempts(0)) },
		"no codec":             func() { jobs.DefineAction(declare(), "a", func(handler, context.Context, func()) error { return nil }) },
		"takes no TTL":         func() { declare(tyke.TTL(time.Hour)) },
		"DeadLimit":            func() { declare(jobs.DeadLimit(-1)) },
		`"taken" on`:           func() { kind.Schedule("taken", "@daily", time.UTC, "") },
		"above maximum":        func() { kind.Schedule("a", "61 * * * *", time.UTC, "") },
		"never fires":          func() { kind.Schedule("a", "0 0 30 2 *", time.UTC, "") },
		"such as time.UTC":     func() { kind.Schedule("a", "@daily", nil, "") },
		"takes its zone":       func() { kind.Schedule("a", "CRON_TZ=UTC @daily", time.UTC, "") },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got the panic %s; want %s", got, want)
				}
			}()
			mistake()
		}()
	}
}

type traceKey struct{}

type propagator struct{}

func (propagator) Inject(ctx context.Context, carrier map[string]string) {
	if id, ok := ctx.Value(traceKey{}).(string); ok {
		carrier["traceparent"] = id
	}
}

func (propagator) Extract(ctx context.Context, carrier map[string]string) context.Context {
	return context.WithValue(ctx, traceKey{}, carrier["traceparent"])
}

func TestTraceContextTravels(t *testing.T) {
	f, _ := atTime(t, time.Now())
	q := declare(jobs.Propagate(propagator{}))
	ticket, err := jobs.Define(q, "task", handler.run).Enqueue("").Do(context.WithValue(f.ctx, traceKey{}, "00-abc"), f.db)
	f.ok(err)
	f.ok(q.Drain(f.ctx, f.db, func(ctx context.Context, _ string) (string, error) { return ctx.Value(traceKey{}).(string), nil }))
	equal(f, f.await(ticket), "00-abc")
}

func TestFamilyOfQueues(t *testing.T) {
	f, _ := atTime(t, time.Now())
	tenant := tyke.Key1[string, jobs.Queue[handler]](tyke.NewSchema("app"), "jobs:<tenant>")
	kind := jobs.Define(tenant(""), "task", handler.run)
	f.do(kind.In(tenant("a")).Enqueue(""), kind.In(tenant("b")).Enqueue(""))
	f.ok(tenant("a").Drain(f.ctx, f.db, echo))
	equal(f, get(f, tenant("a").Counts()), jobs.Counts{Done: 1})
	equal(f, get(f, tenant("b").Counts()), jobs.Counts{Ready: 1})
	f.is(tyke.Atomic(kind.In(queue).Enqueue("")).Do(f.ctx, f.db), tyke.ErrInvalid)
}

type member struct {
	objects.Identity[int64]
	Name tyke.Value[string]
}

func TestTypesFollowTheSchema(t *testing.T) {
	f, _ := atTime(t, time.Now())
	schema := tyke.NewSchema("{app}", tyke.TypeCodec(codec.JSON[string]()))
	q := tyke.Key[jobs.Queue[handler]](schema, "q")
	kind := jobs.Define(q, "name", func(_ handler, ctx context.Context, m member) (string, error) { return m.Name.Get().Do(ctx, f.db) })
	ada := objects.Define[int64, member](schema, "member").At(7)
	f.do(ada.Name.Set("ada"))
	ticket := run(f, kind.Enqueue(ada))
	equal(f, f.job(ticket).Args, "7")
	f.ok(q.Drain(f.ctx, f.db, echo))
	equal(f, f.job(ticket).Result, `"ada"`)
	name, err := kind.Await(f.ctx, f.db, ticket)
	f.ok(err)
	equal(f, name, "ada")

	description, err := schema.MarshalJSON()
	f.ok(err)
	for _, want := range []string{`"payload.name-arguments": "reference to `, `"payload.name-result": "json`} {
		if !strings.Contains(string(description), want) {
			f.Errorf("the schema's description lacks %s", want)
		}
	}
}
