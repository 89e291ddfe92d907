package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/tyke-kv/tyke"
)

// A task is one attempt at a job.
type task struct {
	job
	claim  claim
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu       sync.Mutex
	writes   []tyke.Op
	result   string
	returned bool
}

type taskKey struct{}

// Current describes the job whose handler was given ctx, if there is one.
func Current(ctx context.Context) (Job, bool) {
	t, ok := ctx.Value(taskKey{}).(*task)
	if !ok {
		return Job{}, false
	}
	return t.describe(t.id, Running), true
}

// OnSuccess makes op a part of the step that completes the handler's job, once the
// handler has returned no error. So op takes effect exactly once if the job gets
// done, and otherwise never. If op fails, so does the attempt.
//
// On a Cluster, op's keys must share the queue's slot. OnSuccess does no I/O, and
// fails with [tyke.ErrInvalid] unless ctx is that of a running handler.
func OnSuccess(ctx context.Context, op tyke.Op) error {
	if t, ok := ctx.Value(taskKey{}).(*task); ok {
		t.mu.Lock()
		defer t.mu.Unlock()
		if !t.returned {
			t.writes = append(t.writes, op)
			return nil
		}
	}
	return invalid("jobs.OnSuccess needs the context of a running handler")
}

var errPaused = errors.New("paused")

// claim waits for a free slot, and starts as many jobs as there are free slots.
func (w *worker) claim(ctx context.Context) (asked, got int, _ error) {
	select {
	case w.slots <- struct{}{}:
	case <-ctx.Done():
		return 0, 0, ctx.Err()
	}
	for asked = 1; asked < batchSize && len(w.slots) < cap(w.slots); asked++ {
		w.slots <- struct{}{}
	}
	defer func() { w.free(asked - got) }()
	if ctx.Err() != nil {
		return asked, 0, ctx.Err()
	}

	// If a reply is lost from here on, renew finds the jobs and puts them back.
	w.claiming.Lock()
	defer w.claiming.Unlock()
	w.claims++
	token := w.self.token(w.claims)
	var moved []tyke.Scored[ID]
	err := w.underLease(w.q.paused.MustNotExist().Else(errPaused), w.q.ready.MoveAs(w.q.running, tyke.Ranks(0, asked-1), token).Into(&moved))
	if errors.Is(err, errPaused) || err == nil && len(moved) == 0 {
		return asked, 0, nil
	} else if err != nil {
		return asked, 0, err
	}
	jobs, err := w.q.load(moved).Do(w.life, w.db)
	for _, j := range jobs {
		w.start(&task{job: j, claim: claim{Member: j.id, Score: token}})
	}
	return asked, len(jobs), err
}

func (w *worker) free(slots int) {
	for range slots {
		<-w.slots
	}
}

func (w *worker) start(t *task) {
	t.ctx, t.cancel = context.WithCancelCause(context.WithValue(context.WithoutCancel(w.life), taskKey{}, t))
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.held[t.claim] = t; w.graceOver {
		t.cancel(ErrShutdown)
	}
	go protect(func() error { return w.run(t) }, func(err error) { w.conclude(t, err) })
}

// interrupt cancels every handler.
func (w *worker) interrupt(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.graceOver = w.graceOver || errors.Is(cause, ErrShutdown)
	for _, t := range w.held {
		t.cancel(cause)
	}
}

// forget drops tasks whose outcome is settled.
func (w *worker) forget(tasks ...*task) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range tasks {
		delete(w.held, t.claim)
	}
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *worker) idle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.held) == 0
}

var errGoexit = errors.New("the handler ended its goroutine")

// protect passes f's error to then, even if f panics or ends the goroutine.
func protect(f func() error, then func(error)) {
	err := errGoexit
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n\n%s", cause, debug.Stack())
		}
		then(err)
	}()
	err = f()
}

// run calls the handler.
func (w *worker) run(t *task) (err error) {
	if t.Kind == "" {
		return Permanent(errors.New(cmp.Or(t.Error, "the job has no kind")))
	}
	ctx, cancel := context.WithTimeout(t.ctx, cmp.Or(t.Timeout, defaultTimeout))
	defer cancel()
	if propagator := w.q.config.Get().Propagator; propagator != nil && t.Trace != nil {
		ctx = propagator.Extract(ctx, t.Trace)
	}
	if err = ctx.Err(); err == nil {
		t.result, err = w.handle(ctx, &t.record)
	}
	return err
}

// conclude tells the server how an attempt went.
func (w *worker) conclude(t *task, err error) {
	t.mu.Lock()
	t.returned = true
	t.mu.Unlock()
	interrupted := t.ctx.Err() != nil
	t.cancel(nil)
	if err == nil && len(t.writes) == 0 {
		w.succeeded <- t
		return
	}
	defer w.forget(t)
	defer w.free(1)
	switch _, final := errors.AsType[permanent](err); {
	case err == nil:
		protect(func() error { return w.commit(t) }, func(err error) { w.fail(t, err) })
	case interrupted && !final: // through no fault of its own
		w.settle(w.q.release([]claim{t.claim}, w.q.putBack(t.job)))
	default:
		w.fail(t, err)
	}
}

// commit completes a job together with its handler's writes.
func (w *worker) commit(t *task) error {
	// The writes may hold a transaction that returns a transient error of its own for ever.
	patience, cancel := context.WithTimeout(w.life, max(w.lease, time.Minute))
	defer cancel()
	step := tyke.Atomic(w.complete(t), tyke.Atomic(t.writes...))
	err := unlessOvertaken(persist(patience, func() error { return step.Do(w.life, w.db) }))
	switch {
	case transient(err):
		w.settle(w.q.release([]claim{t.claim}, w.q.crash(t.job)))
		return nil
	case errors.Is(err, tyke.ErrCrossSlot), errors.Is(err, tyke.ErrCrossInstance):
		return Permanent(err)
	}
	return err
}

// fail records an attempt's error, if it has one.
func (w *worker) fail(t *task, err error) {
	if err == nil || !w.settle(w.q.release([]claim{t.claim}, w.q.fail(t.job, err))) {
		return
	}
	if _, snoozed := errors.AsType[snooze](err); !snoozed {
		w.log.Warn("jobs: an attempt failed", "job", t.id, "kind", t.Kind, "error", err)
	}
}

func (w *worker) complete(tasks ...*task) tyke.Action {
	claims, jobs := make([]claim, len(tasks)), make([]job, len(tasks))
	for i, t := range tasks {
		claims[i], jobs[i] = t.claim, t.job
		jobs[i].body = t.result
	}
	return w.q.release(claims, w.q.end(Done, jobs...))
}

// settle sends a release until the server has it, and reports whether this worker
// is known to have made it.
func (w *worker) settle(release tyke.Action) bool {
	err := persist(w.life, func() error { return release.Do(w.life, w.db) })
	if unlessOvertaken(err) != nil && w.life.Err() == nil && !errors.Is(err, tyke.ErrClosed) {
		w.log.Error("jobs: recording an outcome failed, so the job will run again", "error", err)
	}
	return err == nil
}

// acknowledge completes the jobs that have succeeded, all that are waiting in one step.
func (w *worker) acknowledge() {
	for {
		var batch []*task
		select {
		case t := <-w.succeeded:
			batch = append(batch, t)
		case <-w.life.Done():
			return
		}
		runtime.Gosched() // handlers that started together tend to end together
		for len(batch) < batchSize && len(w.succeeded) > 0 {
			batch = append(batch, <-w.succeeded)
		}
		w.free(len(batch)) // so that the next claim travels with this step
		if !w.settle(w.complete(batch...)) && len(batch) > 1 {
			// One job that the worker has lost must not hold up the others.
			var each sync.WaitGroup
			for _, t := range batch {
				each.Go(func() { w.settle(w.complete(t)) })
			}
			each.Wait()
		}
		w.forget(batch...)
	}
}
