package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/tyke-kv/tyke"
)

// A task is one attempt at a job.
type task struct {
	job
	claim  claim
	peers  int // how many jobs its claim took, itself included
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu       sync.Mutex
	writes   []tyke.Op
	result   string
	deadline time.Time // once the handler has started
	returned bool      // or was given up on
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

var errCrowded = errors.New("another job has the worker to itself")

// start runs the jobs of one claim.
func (w *worker) start(jobs []job, token float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.claimed = time.Now()
	for _, j := range jobs {
		t := &task{job: j, claim: claim{Member: j.id, Score: token}, peers: len(jobs)}
		t.ctx, t.cancel = context.WithCancelCause(context.WithValue(w.values, taskKey{}, t))
		w.held[t.claim] = t
		w.tokens[token]++
		switch {
		case w.graceOver:
			t.cancel(ErrShutdown)
		case t.suspect() && w.suspect != nil:
			t.cancel(errCrowded)
		case t.suspect():
			w.suspect = t
		}
		select {
		case w.runners <- t:
		default:
			go w.runFrom(t)
		}
	}
}

// runFrom runs t and later tasks, which spares them growing a stack of their own.
func (w *worker) runFrom(t *task) {
	for ; t != nil; t = <-w.runners {
		protect(func() error { return w.run(t) }, func(err error) { w.conclude(t, err) })
	}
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
		if w.tokens[t.claim.Score]--; w.tokens[t.claim.Score] == 0 {
			delete(w.tokens, t.claim.Score)
		}
		if t == w.suspect {
			w.suspect = nil
		}
	}
	w.settled++
	w.announce()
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
	if t.suspect() {
		w.until(t.ctx, func() bool { return len(w.held) == 1 })
	}
	ctx, cancel := context.WithTimeout(t.ctx, cmp.Or(t.Timeout, defaultTimeout))
	defer cancel()
	t.mu.Lock()
	t.deadline, _ = ctx.Deadline()
	t.mu.Unlock()
	if propagator := w.q.propagator.Get(); propagator != nil && t.Trace != nil {
		ctx = propagator.Extract(ctx, t.Trace)
	}
	if err = ctx.Err(); err == nil {
		t.result, err = w.handle(ctx, &t.record)
	}
	return err
}

// finish ends the attempt, and reports whether it had yet to end.
func (t *task) finish() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	running := !t.returned
	t.returned = true
	return running
}

var errOverdue = fmt.Errorf("the handler ran on past its timeout: %w", context.DeadlineExceeded)

// giveUpIfOverdue fails an attempt whose handler ignores its timeout. The handler
// keeps its slot until it returns.
func (w *worker) giveUpIfOverdue(t *task) {
	t.mu.Lock()
	overdue := !t.deadline.IsZero() && time.Since(t.deadline) > max(w.grace, lastChance)
	t.mu.Unlock()
	if overdue && t.finish() {
		t.cancel(errOverdue)
		w.background.Go(func() {
			defer w.forget(t)
			w.fail(t, errOverdue)
		})
	}
}

// maxOverdraft is by how many bytes a result may outgrow its arguments, and still
// be stored on a server that is full.
const maxOverdraft = 1024

// conclude tells the server how an attempt went.
func (w *worker) conclude(t *task, err error) {
	if !t.finish() {
		w.free(1)
		return
	}
	interrupted := t.ctx.Err() != nil
	t.cancel(nil)
	if err == nil && len(t.writes) == 0 && len(t.result) <= len(t.body)+maxOverdraft {
		w.succeeded <- t
		return
	}
	defer w.forget(t)
	defer w.free(1)
	_, snoozed := errors.AsType[snooze](err)
	switch _, final := errors.AsType[permanent](err); {
	case err == nil:
		protect(func() error { return w.commit(t) }, func(err error) { w.fail(t, err) })
	case interrupted && !final && !snoozed: // through no fault of its own
		w.settle(w.q.release([]claim{t.claim}, w.q.putBack(t.job)))
	default:
		w.fail(t, err)
	}
}

// commit completes a job that needs memory, together with its handler's writes.
func (w *worker) commit(t *task) error {
	step := tyke.Atomic(w.complete(t), tyke.Atomic(t.writes...))
	err := tyke.ErrFull
	for errors.Is(err, tyke.ErrFull) && w.life.Err() == nil { // which is no fault of the job's
		// The writes may hold a transaction that returns a transient error of its own for ever.
		patience, cancel := context.WithTimeout(w.life, max(w.lease, time.Minute))
		err = unlessOvertaken(persist(patience, func() error { return step.Do(w.life, w.db) }))
		cancel()
	}
	switch {
	case transient(err):
		w.settle(w.q.release([]claim{t.claim}, w.q.crash(t.job, true)))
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

// settle sends a release until the server has it, and reports whether this worker
// is known to have made it.
func (w *worker) settle(release tyke.Action) bool {
	err := persist(w.life, func() error { return tyke.Overdraw(release).Do(w.life, w.db) })
	if unlessOvertaken(err) != nil && w.life.Err() == nil && !errors.Is(err, tyke.ErrClosed) {
		w.log.Error("jobs: recording an outcome failed, so the job will run again", "error", err)
	}
	return err == nil
}
