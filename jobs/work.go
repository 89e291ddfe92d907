package jobs

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tyke-kv/tyke"
)

// A WorkOption configures [Queue.Work] or [Queue.Drain].
type WorkOption struct{ apply func(*settings) }

type settings struct {
	concurrency  int
	lease, grace time.Duration
	log          *slog.Logger
}

// Concurrency is how many handlers a worker runs at once, up to 100,000. The default is 10.
func Concurrency(n int) WorkOption { return WorkOption{func(s *settings) { s.concurrency = n }} }

// LeaseTime is how long a worker may be silent before its jobs go to others. It renews
// the lease however long they take. The default is 30 seconds, and the least 100 ms.
func LeaseTime(d time.Duration) WorkOption { return WorkOption{func(s *settings) { s.lease = d }} }

// Grace is how long running jobs may go on once Work's context has ended. The
// default is 10 seconds.
func Grace(d time.Duration) WorkOption { return WorkOption{func(s *settings) { s.grace = d }} }

// Logger receives failed attempts and trouble with the server, in place of [slog.Default].
func Logger(l *slog.Logger) WorkOption { return WorkOption{func(s *settings) { s.log = l }} }

const (
	batchSize    = 256 // jobs in one step, which at 1 MiB each stays under a step's limit
	retryPause   = 100 * time.Millisecond
	lastChance   = time.Second // for a canceled handler to return, at shutdown
	leaveTimeout = 5 * time.Second
)

// Work runs the queue's jobs with the methods of h, until ctx ends. It also fires
// schedules, recovers the jobs of vanished workers and removes expired ones.
//
// When ctx ends it starts no more jobs, gives the running ones their [Grace], then
// cancels them and puts them back. It returns nil unless that fails, db is closed
// or the queue cannot work at all; it waits out an outage.
//
// A handler's context has the values of ctx, but does not end with it.
func (q Queue[H]) Work(ctx context.Context, db *tyke.DB, h H, options ...WorkOption) error {
	return q.serve(ctx, db, h, options, (*worker).work)
}

// Drain is [Queue.Work], but returns once it has no job running and can start none.
// Jobs that are not yet due stay. If ctx ends first, it returns that error.
func (q Queue[H]) Drain(ctx context.Context, db *tyke.DB, h H, options ...WorkOption) error {
	return cmp.Or(q.serve(ctx, db, h, options, (*worker).drain), ctx.Err())
}

func (q Queue[H]) serve(ctx context.Context, db *tyke.DB, h H, options []WorkOption, main func(*worker, context.Context) error) error {
	s := settings{concurrency: 10, lease: 30 * time.Second, grace: 10 * time.Second}
	for _, o := range options {
		if o.apply != nil {
			o.apply(&s)
		}
	}
	s.log = cmp.Or(s.log, slog.Default()).With("queue", q.Key())
	catalog := q.catalog.Get()
	switch {
	case catalog.handlers == nil:
		return q.blame(invalid("the queue is not declared"))
	case any(h) == nil:
		return q.blame(invalid("the handler is nil"))
	case s.concurrency < 1 || s.concurrency > 100_000:
		return q.blame(invalid("a concurrency is from 1 to 100,000"))
	case s.lease < 100*time.Millisecond || s.grace < 0:
		return q.blame(invalid("a lease is at least 100 ms, and a grace is not negative"))
	}
	w := &worker{
		settings: s, q: &q.Admin, db: db, schedules: catalog.schedules,
		runners: make(chan *task), succeeded: make(chan *task, s.concurrency),
		held: map[claim]*task{}, tokens: map[float64]int{},
		handle: func(ctx context.Context, r *record) (string, error) {
			if run, ok := catalog.handlers.Load(r.Kind); ok {
				return run.(handler[H])(h, ctx, r.body)
			}
			return "", errUnknownKind
		},
	}
	return w.serve(ctx, main)
}

// A worker is one call of Work or Drain.
type worker struct {
	settings
	q         *Admin
	db        *tyke.DB
	handle    func(context.Context, *record) (string, error)
	schedules *sync.Map

	values     context.Context // the caller's, without its end
	life       context.Context // outlasts the caller's, so that a shutdown loses no reply
	background sync.WaitGroup
	self       Worker
	badge      badge
	expiry     *time.Timer // fires when the lease may have run out

	claiming  sync.Mutex // held from a claim until its jobs are in held
	claims    uint32
	backlog   atomic.Bool // the latest claim filled its slots
	runners   chan *task  // to idle goroutines
	succeeded chan *task  // awaiting acknowledgement

	mu        sync.Mutex
	busy      int             // slots
	held      map[claim]*task // until the server has their outcome
	tokens    map[float64]int // how many of those have each
	settled   int             // rises when held shrinks
	suspect   *task           // has the worker to itself, or waits for that
	claimed   time.Time       // when the latest claim's jobs started
	graceOver bool
	changed   chan struct{} // see announce
}

// until waits for a condition on the fields under w.mu, and reports false if ctx ends first.
func (w *worker) until(ctx context.Context, holds func() bool) bool {
	for ctx.Err() == nil {
		w.mu.Lock()
		if holds() {
			w.mu.Unlock()
			return true
		}
		if w.changed == nil {
			w.changed = make(chan struct{})
		}
		changed := w.changed
		w.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

// announce has those in until look again. It needs w.mu.
func (w *worker) announce() {
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// serve runs main, which claims jobs, with the lease and acknowledgements going
// on beside it, and then shuts down.
func (w *worker) serve(ctx context.Context, main func(*worker, context.Context) error) error {
	w.values = context.WithoutCancel(ctx)
	life, die := context.WithCancel(w.values)
	defer die()
	w.life = life
	w.expiry = time.AfterFunc(w.lease, func() { w.interrupt(ErrLost) })
	defer w.expiry.Stop()
	defer close(w.runners)

	var err error
	claiming, stopped := context.WithCancel(life)
	w.background.Go(func() {
		defer stopped()
		if err = w.join(ctx); err == nil {
			w.background.Go(func() { _ = w.repeat(life, "renewing the lease", w.renew, w.q.revoked) })
			working, stop := context.WithCancel(ctx)
			defer stop()
			w.background.Go(func() { w.acknowledge(working) })
			err = main(w, working)
		}
		if ctx.Err() != nil {
			err = nil
		}
	})
	select {
	case <-ctx.Done():
	case <-claiming.Done():
	}
	if !w.awaitIdle(claiming, w.grace) {
		w.interrupt(ErrShutdown)
		w.awaitIdle(claiming, lastChance)
	}
	die()
	w.background.Wait()
	if w.badge == "" || errors.Is(err, tyke.ErrClosed) {
		return err
	}
	return errors.Join(err, w.leave())
}

// awaitIdle waits until claiming has ended and every job is settled, or for d.
func (w *worker) awaitIdle(claiming context.Context, d time.Duration) bool {
	ctx, cancel := context.WithTimeout(w.life, d)
	defer cancel()
	select {
	case <-claiming.Done():
	case <-ctx.Done():
	}
	return w.until(ctx, func() bool { return len(w.held) == 0 })
}

func (w *worker) work(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var chores sync.WaitGroup
	defer chores.Wait()
	defer stop()
	chores.Go(func() { _ = w.repeat(ctx, "moving due jobs", w.promote, w.q.scheduled) })
	chores.Go(func() { _ = w.repeat(ctx, "firing schedules", w.fire) })
	chores.Go(func() { _ = w.repeat(ctx, "recovering jobs", w.reap) })
	chores.Go(func() { _ = w.repeat(ctx, "removing expired jobs", w.sweep) })
	emptied := false
	return w.repeat(ctx, "claiming jobs", func(ctx context.Context) (time.Duration, error) {
		if emptied { // so this is only the look that follows a new watch, and a read will do
			emptied = false
			if waiting, err := w.q.ready.Exists().Do(ctx, w.db); !waiting {
				return 0, err
			}
		}
		got, more, err := w.claim(ctx)
		emptied = got > 0 && !more
		return againIf(more), err
	}, w.q.ready, w.q.paused)
}

func (w *worker) drain(ctx context.Context) error {
	for ctx.Err() == nil {
		w.mu.Lock()
		idle, settled := len(w.held) == 0, w.settled
		w.mu.Unlock()
		if idle {
			// renew puts back the jobs of a refill whose reply was lost.
			for _, c := range []chore{w.renew, w.reap, w.fire, w.promote, w.sweep} {
				if _, err := c.finish(ctx); err != nil {
					return err
				}
			}
		}
		switch got, _, err := w.claim(ctx); {
		case err != nil || got == 0 && idle:
			return err
		case got == 0:
			w.until(ctx, func() bool { return w.settled != settled })
		}
	}
	return ctx.Err()
}

// A chore does one bounded piece of recurring work, and says within what time it
// is due again: a second if that is 0.
type chore func(context.Context) (within time.Duration, err error)

// atOnce is the time for a chore that has left work undone.
const atOnce time.Duration = -1

func againIf(more bool) time.Duration {
	if more {
		return atOnce
	}
	return 0
}

// finish does a chore until nothing is left of it.
func (c chore) finish(ctx context.Context) (time.Duration, error) {
	for ctx.Err() == nil {
		if within, err := c(ctx); within != atOnce || err != nil {
			return within, err
		}
	}
	return 0, ctx.Err()
}

// repeat does a chore whenever it is due or one of the shapes is written, until
// ctx ends or the DB is closed.
func (w *worker) repeat(ctx context.Context, what string, c chore, shapes ...tyke.Shape) error {
	failing := false
	return tyke.Await(ctx, w.db, func(ctx context.Context) (bool, time.Duration, error) {
		within, err := c.finish(ctx)
		if err == nil || ctx.Err() != nil || errors.Is(err, tyke.ErrClosed) {
			failing = false
			return false, within, err
		}
		if !failing {
			w.log.Error("jobs: "+what+" failed, and will be tried again", "error", err)
		}
		failing = true
		return false, retryPause, nil
	}, shapes...)
}

// persist calls try until its outcome is clear, or ctx ends.
func persist(ctx context.Context, try func() error) error {
	for {
		err := try()
		if !transient(err) {
			return err
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return err
		}
	}
}
