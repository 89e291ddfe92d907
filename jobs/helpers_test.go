package jobs_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/jobs"
)

// A handler lets each test say what its jobs do.
type handler func(ctx context.Context, arg string) (string, error)

func (h handler) run(ctx context.Context, arg string) (string, error) { return h(ctx, arg) }

func echo(_ context.Context, arg string) (string, error) { return arg, nil }

var errBoom = errors.New("boom")

func boom(context.Context, string) (string, error) { return "", errBoom }

// declare makes a queue as a separate program would: all share their keys.
func declare(options ...tyke.KeyOption) jobs.Queue[handler] {
	return tyke.Key[jobs.Queue[handler]](tyke.NewSchema("{app}"), "q", options...)
}

var (
	queue   = declare()
	task    = jobs.Define(queue, "task", handler.run, jobs.Backoff(time.Millisecond, time.Millisecond))
	effects = tyke.Key[tyke.Counters[string, int]](tyke.NewSchema("{app}"), "effects")
	records = tyke.Key[tyke.Hash[jobs.ID, string]](tyke.NewSchema("{app}"), "q:live")
	quiet   = jobs.Logger(slog.New(slog.DiscardHandler))
)

const patience = time.Minute

// A fixture is one test on one DB.
type fixture struct {
	*testing.T
	ctx  context.Context
	db   *tyke.DB
	data *testbackend.Data
}

func newFixture(t *testing.T, data *testbackend.Data, options ...tyke.Option) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return &fixture{t, ctx, data.Open(t, options...), data}
}

func everywhere(t *testing.T, test func(f *fixture)) {
	t.Parallel()
	testbackend.Each(t, func(t *testing.T, data *testbackend.Data) {
		t.Parallel()
		test(newFixture(t, data))
	})
}

// A clock is the time of an in-memory DB.
type clock struct{ micros atomic.Int64 }

func (c *clock) now() time.Time          { return time.UnixMicro(c.micros.Load()) }
func (c *clock) advance(d time.Duration) { c.micros.Add(d.Microseconds()) }

// atTime returns a fixture whose time stands at start until it is advanced.
func atTime(t *testing.T, start time.Time) (*fixture, *clock) {
	t.Parallel()
	c := new(clock)
	c.micros.Store(start.UnixMicro())
	return newFixture(t, testbackend.Memory.New(t), tyke.Clock(c.now)), c
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) is(err, target error) {
	f.Helper()
	if !errors.Is(err, target) {
		f.Fatalf("got the error %v; want %v", err, target)
	}
}

func (f *fixture) do(ops ...tyke.Op) {
	f.Helper()
	f.ok(tyke.Atomic(ops...).Do(f.ctx, f.db))
}

func get[T any](f *fixture, q tyke.Query[T]) T {
	f.Helper()
	v, err := q.Do(f.ctx, f.db)
	f.ok(err)
	return v
}

func run[T any](f *fixture, c tyke.Command[T]) T {
	f.Helper()
	v, err := c.Do(f.ctx, f.db)
	f.ok(err)
	return v
}

func equal[T comparable](f *fixture, got, want T) {
	f.Helper()
	if got != want {
		f.Fatalf("got %+v; want %+v", got, want)
	}
}

func receive[T any](f *fixture, c <-chan T) (v T) {
	f.Helper()
	select {
	case v = <-c:
	case <-f.ctx.Done():
		f.Fatal("nothing came")
	}
	return v
}

func (f *fixture) enqueue(arg string, options ...jobs.Option) jobs.Ticket[string] {
	f.Helper()
	return run(f, task.Enqueue(arg, options...))
}

func (f *fixture) await(ticket jobs.Ticket[string]) string {
	f.Helper()
	result, err := task.Await(f.ctx, f.db, ticket)
	f.ok(err)
	return result
}

func (f *fixture) awaitError(ticket jobs.Ticket[string], target error) (text string) {
	f.Helper()
	_, err := task.Await(f.ctx, f.db, ticket)
	f.is(err, target)
	return err.Error()
}

func (f *fixture) job(ticket jobs.Ticket[string]) jobs.Job {
	f.Helper()
	return get(f, queue.Get(ticket.ID))
}

func (f *fixture) counts() jobs.Counts {
	f.Helper()
	return get(f, queue.Counts())
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.Helper()
	for !holds() {
		select {
		case <-f.ctx.Done():
			f.Fatalf("gave up waiting until %s", what)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// work starts a worker on the fixture's DB. stop ends it, and returns its error.
func (f *fixture) work(h handler, options ...jobs.WorkOption) (stop func() error) {
	return f.workOn(queue, f.db, h, options...)
}

func (f *fixture) workOn(q jobs.Queue[handler], db *tyke.DB, h handler, options ...jobs.WorkOption) (stop func() error) {
	ctx, cancel := context.WithCancel(f.ctx)
	result := make(chan error, 1)
	go func() { result <- q.Work(ctx, db, h, slices.Insert(options, 0, quiet, jobs.Grace(0))...) }()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-result
	})
	f.Cleanup(func() { _ = stop() })
	return stop
}

func (f *fixture) drain(h handler, options ...jobs.WorkOption) {
	f.Helper()
	f.ok(queue.Drain(f.ctx, f.db, h, append(options, quiet)...))
}

// order drains the queue one job at a time, and returns the arguments end to end.
func (f *fixture) order() (args string) {
	f.Helper()
	f.drain(func(_ context.Context, arg string) (string, error) { args += arg; return "", nil }, jobs.Concurrency(1))
	return args
}

// A gate is a handler that reports its start, and runs until it is opened or canceled.
type gate struct {
	started chan string
	open    chan struct{}
	causes  chan error
}

func newGate() gate { return gate{make(chan string, 100), make(chan struct{}), make(chan error, 100)} }

func (g gate) run(ctx context.Context, arg string) (string, error) {
	g.started <- arg
	select {
	case <-g.open:
		return arg, nil
	case <-ctx.Done():
		g.causes <- context.Cause(ctx)
		return "", ctx.Err()
	}
}

// withEffect makes h count each argument in effects, with the job's completion.
func withEffect(h handler) handler {
	return func(ctx context.Context, arg string) (string, error) {
		if err := jobs.OnSuccess(ctx, effects.At(arg).Incr(1)); err != nil {
			return "", err
		}
		return h(ctx, arg)
	}
}
