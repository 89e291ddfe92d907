package jobs_test

import (
	"context"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/jobs"
)

// admin is the queue as a tool sees it.
var admin = tyke.Key[jobs.Admin](tyke.NewSchema("{app}"), "q")

func (f *fixture) list(state jobs.State) []jobs.Job {
	f.Helper()
	return get(f, admin.Page(state, "", 100)).Items
}

func TestInspection(t *testing.T) {
	everywhere(t, func(f *fixture) {
		_, err := admin.Get("none").Do(f.ctx, f.db)
		f.is(err, tyke.ErrNotFound)
		began, g := time.Now().Truncate(time.Millisecond), newGate()
		tickets := map[jobs.State]jobs.Ticket[string]{jobs.Done: f.enqueue("done")}
		f.drain(echo)
		tickets[jobs.Dead] = f.enqueue("dead", jobs.Attempts(1))
		f.drain(boom)
		tickets[jobs.Running] = f.enqueue("running")
		f.work(g.run, jobs.Concurrency(1))
		receive(f, g.started)
		tickets[jobs.Ready], tickets[jobs.Canceled] = f.enqueue("ready"), f.enqueue("canceled")
		tickets[jobs.Scheduled] = f.enqueue("scheduled", jobs.After(time.Hour))
		f.do(admin.Cancel(tickets[jobs.Canceled].ID))

		equal(f, get(f, admin.Counts()), jobs.Counts{Scheduled: 1, Ready: 1, Running: 1, Done: 1, Canceled: 1, Dead: 1})
		for state, ticket := range tickets {
			job := get(f, admin.Get(ticket.ID))
			if job.State != state || job.Kind != "task" || job.Args+job.Result != string(state) || job.Enqueued.Before(began) {
				f.Errorf("the %s job is %+v", state, job)
			}
			equal(f, reflect.DeepEqual(f.list(state), []jobs.Job{job}), true)
		}
		workers := get(f, admin.Workers())
		if len(workers) != 1 || workers[0].PID != os.Getpid() || workers[0].Concurrency != 1 {
			f.Errorf("the workers are %+v", workers)
		}
		f.fill(0, 5)
		page := get(f, admin.Page(jobs.Ready, get(f, admin.Page(jobs.Ready, "", 2)).Next, 2)).Items
		equal(f, page[0].Args+page[1].Args, "12")

		for _, ticket := range tickets {
			equal(f, run(f, admin.Remove(ticket.ID)), true)
			equal(f, run(f, admin.Remove(ticket.ID)), false)
		}
		f.is(receive(f, g.causes), jobs.ErrLost)
	})
}

func TestPause(t *testing.T) {
	everywhere(t, func(f *fixture) {
		f.do(admin.Pause())
		equal(f, get(f, admin.Paused()), true)
		ticket := f.enqueue("a")
		f.work(echo)
		equal(f, f.order(), "")
		equal(f, f.counts(), jobs.Counts{Ready: 1})
		f.do(admin.Resume())
		equal(f, f.await(ticket), "a")
	})
}

func TestCancelIsFinal(t *testing.T) {
	everywhere(t, func(f *fixture) {
		ready, later := f.enqueue("ready"), f.enqueue("later", jobs.After(time.Hour))
		f.do(admin.Cancel(ready.ID), admin.Cancel(later.ID))

		// These handlers claim success, or ask for a retry, after they were canceled.
		g := newGate()
		stop := f.work(func(ctx context.Context, arg string) (string, error) {
			_, err := g.run(ctx, arg)
			if arg == "fails" {
				return "", err
			}
			return withEffect(echo)(ctx, arg)
		}, jobs.Grace(patience))
		for _, ticket := range []jobs.Ticket[string]{f.enqueue("succeeds"), f.enqueue("fails")} {
			f.eventually("both run", func() bool { return len(g.started) == 2 })
			equal(f, run(f, admin.Cancel(ticket.ID)), true)
			f.is(receive(f, g.causes), jobs.ErrCanceled)
			f.awaitError(ticket, jobs.ErrCanceled)
		}
		f.ok(stop())
		equal(f, run(f, admin.Cancel(ready.ID)) || run(f, admin.Retry(ready.ID)) || run(f, admin.Cancel("none")), false)
		equal(f, f.counts(), jobs.Counts{Canceled: 4})
		equal(f, get(f, effects.Len()), 0)
	})
}

func TestCancelledJobDoesNotHoldUpItsBatch(t *testing.T) {
	everywhere(t, func(f *fixture) {
		g := newGate()
		f.fill(0, 20)
		f.work(func(_ context.Context, arg string) (string, error) { return g.run(f.ctx, arg) }, jobs.Concurrency(20))
		f.eventually("all run", func() bool { return len(g.started) == 20 })
		f.do(admin.Cancel(f.list(jobs.Running)[10].ID))
		close(g.open)
		f.eventually("the rest are done", func() bool { return f.counts() == jobs.Counts{Done: 19, Canceled: 1} })
		equal(f, len(g.started), 20)
	})
}

func TestDeadLetters(t *testing.T) {
	everywhere(t, func(f *fixture) {
		q := declare(jobs.DeadLimit(2))
		jobs.Define(q, "task", handler.run)
		var tickets []jobs.Ticket[string]
		for _, arg := range []string{"a", "b", "c"} {
			tickets = append(tickets, f.enqueue(arg, jobs.Attempts(1), jobs.Unique("key")))
			f.ok(q.Drain(f.ctx, f.db, boom, quiet))
		}
		equal(f, f.counts(), jobs.Counts{Dead: 2})
		f.awaitError(tickets[0], tyke.ErrNotFound)

		equal(f, run(f, admin.Retry(tickets[1].ID)), true)
		equal(f, f.job(tickets[1]).Failures, 0)
		_, err := admin.Retry(tickets[2].ID).Do(f.ctx, f.db)
		f.is(err, jobs.ErrDuplicate)
		f.drain(echo)
		equal(f, f.await(tickets[1]), "b")
	})
}

func TestDeadJobsAreKeptHoweverMany(t *testing.T) {
	const n = 10_100
	f, _ := atTime(t, time.Now())
	f.do(tyke.ForEach(make([]string, n), func(arg string) tyke.Op { return task.Enqueue(arg, jobs.Attempts(1)) }))
	f.drain(boom, jobs.Concurrency(100))
	equal(f, f.counts(), jobs.Counts{Dead: n})
}

func TestIdleQueueStoresNothing(t *testing.T) {
	f, clock := atTime(t, time.Now())
	f.fill(0, 1500)
	kept := f.enqueue("kept", jobs.Retention(time.Hour), jobs.Unique("a"))
	f.do(admin.Cancel(f.enqueue("").ID))
	f.drain(echo)
	f.enqueue("", jobs.Attempts(1), jobs.Unique("a"))
	f.drain(boom)

	clock.advance(11 * time.Minute)
	stop := f.work(echo)
	f.eventually("a worker has swept", func() bool { return f.counts() == jobs.Counts{Done: 1, Dead: 1} })
	equal(f, f.await(kept), "kept")

	f.ok(stop())
	clock.advance(91 * 24 * time.Hour)
	f.drain(echo)
	f.awaitError(kept, tyke.ErrNotFound)
	equal(f, run(f, queue.Delete()), false)
}

func TestQueueHasNoKeyOperations(t *testing.T) {
	for _, name := range []string{"Exists", "Expire", "ExpireAt", "Persist", "Touch", "TTL", "MustExist", "MustNotExist"} {
		if _, found := reflect.TypeOf(queue).MethodByName(name); found {
			t.Errorf("a queue has the method %s", name)
		}
	}
}
