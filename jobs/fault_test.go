package jobs_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/internal/testserver"
	"github.com/tyke-kv/tyke/jobs"
	"github.com/tyke-kv/tyke/tyketest"
)

// through returns the fixture's data as it is reached through a proxy to addr.
func (f *fixture) through(addr string) (*testbackend.Data, *testserver.Proxy) {
	proxy := testserver.NewProxy(f, addr)
	data := f.data.Backend.New(f)
	data.URL, data.Prefix = proxy.URL(f.data.URL), f.data.Prefix
	return data, proxy
}

// behindProxies runs a test on the servers that a proxy can stand before.
func behindProxies(t *testing.T, test func(f *fixture, far *testbackend.Data, proxy *testserver.Proxy)) {
	t.Parallel()
	for _, b := range []testbackend.Backend{testbackend.Redis, testbackend.Postgres} {
		t.Run(b.Name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, b.New(t))
			far, proxy := f.through(f.address())
			test(f, far, proxy)
		})
	}
}

func (f *fixture) address() string {
	if f.data.Backend.Name == testbackend.Postgres.Name {
		return testserver.SharedPostgres(f).Addr
	}
	return testserver.SharedRedis(f).Addr
}

func TestLostReplyToAClaim(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testbackend.Redis.New(t))
	far, proxy := f.through(f.address())
	ticket, g := f.enqueue("a"), newGate()
	close(g.open)
	cut := proxy.CutNext(testserver.BeforeReply, "q:ready")
	f.workOn(queue, far.Open(t), g.run, jobs.LeaseTime(time.Hour))
	receive(f, cut)
	f.await(ticket)
	equal(f, len(g.started), 1)
	equal(f, f.job(ticket).Crashes, 0)
}

func TestLostAcknowledgement(t *testing.T) {
	behindProxies(t, func(f *fixture, far *testbackend.Data, proxy *testserver.Proxy) {
		var runs atomic.Int32
		cuts := make(chan (<-chan struct{}), 100)
		stop := f.workOn(queue, far.Open(f), func(ctx context.Context, arg string) (string, error) {
			runs.Add(1)
			cut := map[byte]testserver.Cut{'b': testserver.BeforeRequest, 'm': testserver.MidRequest, 'a': testserver.BeforeReply}[arg[0]]
			cuts <- proxy.CutNext(cut, " task")
			switch arg[1:] {
			case "fails":
				return "", jobs.Permanent(errBoom)
			case "writes":
				return withEffect(echo)(ctx, arg)
			}
			return "", nil
		}, jobs.LeaseTime(time.Hour), jobs.Grace(patience))
		for _, when := range []string{"b", "m", "a"} {
			f.await(f.enqueue(when))
			f.await(f.enqueue(when + "writes"))
			equal(f, get(f, effects.At(when+"writes").Get()), 1)
			f.awaitError(f.enqueue(when+"fails"), jobs.ErrDead)
		}
		f.ok(stop())
		for range 9 {
			receive(f, receive(f, cuts))
		}
		equal(f, runs.Load(), 9)
		equal(f, f.counts(), jobs.Counts{Done: 6, Dead: 3})
		equal(f, len(get(f, effects.Get())), 3)
		for _, n := range get(f, effects.Get()) {
			equal(f, n, 1)
		}
	})
}

func TestDrainRunsTheJobsOfALostClaim(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, ctx: t.Context(), db: tyketest.Open(t)}
		f.enqueue("a")
		f.enqueue("b")
		tyketest.Inject(t, f.db, tyketest.ReplyLost, "q:done") // the step that ends a also claims b
		f.drain(func(context.Context, string) (string, error) {
			time.Sleep(time.Millisecond) // until the first renewal is over
			return "", nil
		}, jobs.Concurrency(1))
		equal(f, f.counts(), jobs.Counts{Done: 2})
	})
}

// An interloper runs a function once, after the next read of a range of running jobs.
type interloper struct {
	driver.Driver
	next atomic.Pointer[func()]
}

func (i *interloper) Do(ctx context.Context, steps []*driver.Step) error {
	reads := false
	for _, step := range steps {
		for _, c := range step.Commands {
			reads = reads || c.Op == driver.ZRange && strings.HasSuffix(c.Key, "q:running")
		}
	}
	err := i.Driver.Do(ctx, steps)
	if reads {
		if f := i.next.Swap(nil); f != nil {
			(*f)()
		}
	}
	return err
}

func TestAJobThatHasJustEndedHoldsUpNoStray(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		between := new(interloper)
		db, err := tyke.Open(driver.Intercept(t.Context(), func(d driver.Driver) driver.Driver {
			between.Driver = d
			return between
		}), "mem:")
		f := &fixture{T: t, ctx: t.Context(), db: db}
		f.ok(err)
		defer db.Close()
		f.do(queue.Pause())
		ended := f.enqueue("ended")
		f.enqueue("stray")
		stop := f.work(echo)
		synctest.Wait()

		set := tyke.Key1[string, tyke.SortedSet[jobs.ID]](tyke.NewSchema("{app}"), "q:<state>")
		f.do(set("ready").MoveAs(set("running"), tyke.Ranks(0, 1), float64(get(f, queue.Workers())[0].ID)*(1<<20)))
		renewed := make(chan struct{})
		between.next.Store(new(func() {
			f.do(set("running").Remove(ended.ID))
			close(renewed)
		}))
		receive(f, renewed)
		synctest.Wait() // no time passes, so no other renewal follows
		equal(f, f.counts(), jobs.Counts{Ready: 1})
		f.ok(stop())
	})
}

func TestStaleWorkerCannotAcknowledge(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testbackend.Redis.New(t))
	far, proxy := f.through(f.address())
	stale, fresh, ticket := newGate(), newGate(), f.enqueue("a")
	stop := f.workOn(queue, far.Open(t), withEffect(func(ctx context.Context, arg string) (string, error) {
		_, _ = stale.run(ctx, arg)
		<-stale.open
		return "stale", nil
	}), jobs.LeaseTime(500*time.Millisecond), jobs.Grace(patience), jobs.Concurrency(1))
	receive(f, stale.started)
	resume := proxy.Stall()
	f.is(receive(f, stale.causes), jobs.ErrLost)

	f.work(withEffect(fresh.run))
	receive(f, fresh.started)
	resume()
	close(stale.open)
	f.ok(stop())
	equal(f, f.counts(), jobs.Counts{Running: 1})
	close(fresh.open)
	equal(f, f.await(ticket), "a")
	equal(f, get(f, effects.At("a").Get()), 1)
	equal(f, f.job(ticket).Crashes, 1)
}

func TestWorkersAndCallersOutlastAnOutage(t *testing.T) {
	t.Parallel()
	server := testserver.NewRedis(t, testserver.RedisOptions{Durable: true})
	f := newFixture(t, testbackend.Backend{URL: func(testing.TB) string { return server.URL() }}.New(t))
	g, first, second := newGate(), f.enqueue("a"), f.enqueue("b")
	f.work(withEffect(g.run), jobs.Concurrency(1))
	receive(f, g.started)
	server.Stop()
	close(g.open)
	restarted := make(chan error, 1)
	time.AfterFunc(500*time.Millisecond, func() { restarted <- server.Start() })
	equal(f, f.await(second)+f.await(first), "ba")
	f.ok(receive(f, restarted))
	equal(f, get(f, effects.At("a").Get()), 1)
	equal(f, len(g.started), 1)
}

func TestWaitersAreWokenAndDoNotSpin(t *testing.T) {
	behindProxies(t, func(f *fixture, far *testbackend.Data, proxy *testserver.Proxy) {
		f.data.Backend.Needs(f, testbackend.WakeUps)
		f.workOn(queue, far.Open(f), echo)
		caller := far.Open(f)
		for range 70 { // by polling once a second, the test would run out of time
			_, err := task.Call(f.ctx, caller, "")
			f.ok(err)
		}

		later := f.enqueue("", jobs.After(time.Hour))
		second, cancel := context.WithTimeout(f.ctx, time.Second)
		defer cancel()
		began, before := time.Now(), proxy.RoundTrips()
		_, err := task.Await(second, caller, later)
		f.is(err, context.DeadlineExceeded)
		if trips := proxy.RoundTrips() - before; float64(trips) > 100*time.Since(began).Seconds() {
			f.Errorf("an idle worker and caller made %d round trips in %v", trips, time.Since(began))
		}
	})
}

func TestFullServerIsDrained(t *testing.T) {
	if testserver.IsKvrocks() {
		t.Skip("Kvrocks has no maxmemory")
	}
	t.Parallel()
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	f := newFixture(t, testbackend.Backend{URL: func(testing.TB) string { return server.URL() }}.New(t))
	limit := func(bytes string) {
		_, err := server.Do("CONFIG", "SET", "maxmemory", bytes)
		f.ok(err)
	}
	f.fill(0, 50)
	writes, large := f.enqueue("writes"), f.enqueue("large")
	f.enqueue("fails", jobs.Attempts(2))
	later := f.enqueue("later", jobs.After(time.Hour))
	limit("1")
	_, err := task.Enqueue("").Do(f.ctx, f.db)
	f.is(err, tyke.ErrFull)
	f.do(queue.Pause(), queue.Resume(), queue.Cancel(later.ID))

	var runs atomic.Int32
	f.work(func(ctx context.Context, arg string) (string, error) {
		switch runs.Add(1); arg {
		case "writes":
			return withEffect(echo)(ctx, arg)
		case "large":
			return strings.Repeat("x", 10_000), nil
		case "fails":
			return "", errBoom
		}
		return arg, nil
	})
	f.eventually("only the jobs that need memory are left", func() bool {
		return f.counts() == jobs.Counts{Running: 2, Done: 50, Canceled: 1, Dead: 1}
	})
	limit("0")
	f.await(writes)
	f.await(large)
	equal(f, runs.Load(), 54)
}
