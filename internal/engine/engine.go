// Package engine builds Redis's structures on an ordered store.
//
// An [Engine] gathers concurrent steps in a queue and runs each group as one
// txn, which is one View or Update of the store. The txn loads an entry for
// each key; commands read and change entries; and the changed entries become
// the batch that the store commits. docs/engine-format.md describes the rows.
package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/stores"
	"github.com/tyke-kv/tyke/store"
)

// An Engine is a [driver.Driver] on a store.
type Engine struct {
	store      store.Store
	kind       store.Kind
	fanOut     fanOut
	overwriter stores.Overwriter // the store, if it is one

	writes, reads queue
	txns          sync.Pool
	lastMicro     atomic.Int64 // the latest time given to a step

	hub       hub
	peers     *peers // nil unless the store is shared
	reclaimer reclaimer

	life   context.Context // ends at Close
	end    context.CancelFunc
	worker sync.WaitGroup
	close  func() error
}

var _ driver.Driver = (*Engine)(nil)

// Open is New for a store that may have data, whose format it checks. If it
// fails, it closes s.
func Open(ctx context.Context, s store.Store) (driver.Driver, error) {
	if s.Kind() != store.Volatile {
		if err := stores.CheckFormat(ctx, s); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return New(s), nil
}

// New returns an engine that owns s, and closes it when it is closed itself.
func New(s store.Store) *Engine {
	e := &Engine{store: s, kind: s.Kind(), fanOut: defaultFanOut}
	e.life, e.end = context.WithCancel(context.Background())
	e.close = sync.OnceValue(e.shutDown)
	e.txns.New = func() any { return newTxn(e) }
	e.writes = queue{engine: e, write: true, free: 1}
	e.reads = queue{engine: e, free: readLanes}
	e.overwriter, _ = s.(stores.Overwriter)
	if shared, ok := s.(store.Shared); ok {
		e.peers = newPeers(e, shared)
		e.worker.Go(e.peers.keepLeases)
	}
	e.reclaimer = reclaimer{engine: e, scheduled: make(chan struct{}, 1)}
	e.worker.Go(e.reclaimer.run)
	return e
}

// Do implements [driver.Driver].
func (e *Engine) Do(ctx context.Context, steps []*driver.Step) error {
	var write, publish bool
	for _, step := range steps {
		for i := range step.Commands {
			op := step.Commands[i].Op
			write = write || op.Writes()
			publish = publish || op == driver.Publish
		}
	}
	switch {
	case publish, write && e.kind != store.Volatile: // the one lane also keeps messages in commit order
		return e.writes.do(ctx, steps)
	case e.kind == store.Remote:
		return e.reads.do(ctx, steps)
	}
	return e.runFor(ctx, 1, steps, write)
}

// runFor runs the steps of some callers. Only one caller's steps have an order.
func (e *Engine) runFor(ctx context.Context, callers int, steps []*driver.Step, write bool) error {
	if write && len(steps) == callers {
		return e.runUnordered(ctx, steps)
	}
	return e.run(ctx, steps, write)
}

// maxSteps bounds a transaction, so that a long pipeline lets others in.
const maxSteps = 512

// run runs the steps in one transaction. If they are too many, or one of them
// may be why the store refuses it, it runs each half by itself.
func (e *Engine) run(ctx context.Context, steps []*driver.Step, write bool) error {
	if len(steps) <= maxSteps {
		t := e.begin()
		err := t.runSteps(ctx, steps, write)
		t.release()
		if err == nil || len(steps) <= 1 || ctx.Err() != nil || standsForAll(err) {
			return err
		}
	}
	var err error
	for _, half := range [...][]*driver.Step{steps[:len(steps)/2], steps[len(steps)/2:]} {
		if err == nil {
			err = e.run(ctx, half, write)
		}
		failAll(half, err)
		err = outage(half, err)
	}
	return nil
}

// outage returns the error of a run that ended with the store out of reach. What
// is behind it shares that error, rather than waiting for a timeout of its own.
func outage(steps []*driver.Step, err error) error {
	if err == nil && len(steps) > 0 {
		err = steps[len(steps)-1].Err
	}
	if errors.Is(err, driver.ErrUnavailable) {
		return err
	}
	return nil
}

func fail(step *driver.Step, err error) {
	clear(step.Replies)
	step.Err = err
}

// failAll fails the steps, unless err is nil.
func failAll(steps []*driver.Step, err error) {
	for i := 0; i < len(steps) && err != nil; i++ {
		fail(steps[i], err)
	}
}

func standsForAll(err error) bool {
	return errors.Is(err, driver.ErrOutcomeUnknown) || errors.Is(err, driver.ErrUnavailable) ||
		errors.Is(err, driver.ErrClosed) || errors.Is(err, store.ErrReadOnly)
}

// translate blames Close for an error of the store that it may have caused.
func (e *Engine) translate(err error) error {
	if err != nil && e.life.Err() != nil && !errors.Is(err, driver.ErrOutcomeUnknown) {
		return driver.ErrClosed
	}
	return err
}

// bind returns a context that also ends when the engine is closed.
func (e *Engine) bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(e.life, cancel)
	return ctx, func() { stop(); cancel() }
}

// Volatile reports whether the store is in memory.
func (e *Engine) Volatile() bool { return e.kind == store.Volatile }

// Sharded implements [driver.Driver].
func (*Engine) Sharded() bool { return false }

// Close implements [driver.Driver].
func (e *Engine) Close() error { return e.close() }

func (e *Engine) shutDown() error {
	e.end()
	e.writes.close()
	e.reads.close()
	e.worker.Wait()
	e.hub.close()
	if e.peers != nil {
		e.peers.leave()
	}
	return e.store.Close()
}
