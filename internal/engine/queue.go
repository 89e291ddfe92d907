package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tyke-kv/tyke/internal/driver"
)

const (
	readLanes     = 2       // so that one long read does not hold up the rest
	maxGroupBytes = 8 << 20 // a group takes no more callers once it has this much
)

// A queue merges concurrent callers. One that finds a free lane runs at once,
// on its own goroutine; those that arrive meanwhile form the next group.
type queue struct {
	engine *Engine
	write  bool

	mu      sync.Mutex
	free    int // lanes
	waiting []*request
	closed  bool
	arrived atomic.Int64 // how many have ever waited
}

type request struct {
	steps []*driver.Step
	bytes int
	place int64 // in the order of arrival
	done  chan error
}

func (q *queue) do(ctx context.Context, steps []*driver.Step) error {
	err := q.submit(ctx, steps)
	if err != nil {
		return err
	}
	for _, step := range steps { // they may have run in several transactions
		if errors.Is(step.Err, driver.ErrOutcomeUnknown) {
			return step.Err
		}
	}
	return nil
}

func (q *queue) submit(ctx context.Context, steps []*driver.Step) error {
	if err := ctx.Err(); err != nil || len(steps) == 0 {
		return err
	}
	bytes := weigh(steps)
	q.mu.Lock()
	switch {
	case q.closed:
		q.mu.Unlock()
		return driver.ErrClosed
	case q.free == 0:
		r := &request{steps, bytes, q.arrived.Add(1), make(chan error, 1)}
		q.waiting = append(q.waiting, r)
		q.mu.Unlock()
		return q.await(ctx, r)
	}
	q.free--
	q.engine.worker.Add(1)
	q.mu.Unlock()

	defer func() {
		if group := q.next(); group != nil {
			go q.serve(group)
		}
	}()
	ctx, release := q.engine.bind(ctx)
	defer release()
	return q.engine.runFor(ctx, 1, steps, q.write)
}

func (q *queue) await(ctx context.Context, r *request) error {
	select {
	case err := <-r.done:
		return err
	case <-ctx.Done():
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if i := slices.Index(q.waiting, r); i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
		return ctx.Err()
	}
	switch {
	case len(r.done) > 0:
		return <-r.done
	case q.write:
		return fmt.Errorf("%w: %w", driver.ErrOutcomeUnknown, ctx.Err())
	}
	return ctx.Err()
}

// next takes a group for the caller's lane, or frees the lane if nobody waits.
func (q *queue) next() []*request {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.free++
		q.engine.worker.Done()
		return nil
	}
	var n, steps, bytes int
	for ; n < len(q.waiting) && steps < maxSteps && bytes < maxGroupBytes; n++ {
		steps += len(q.waiting[n].steps)
		bytes += q.waiting[n].bytes
	}
	group := slices.Clone(q.waiting[:n])
	q.waiting = slices.Delete(q.waiting, 0, n)
	return group
}

func (q *queue) serve(group []*request) {
	var steps []*driver.Step
	for ; group != nil; group = q.next() {
		steps = steps[:0]
		for _, r := range group {
			steps = append(steps, r.steps...)
		}
		behind := q.arrived.Load()
		err := q.engine.runFor(q.engine.life, len(group), steps, q.write)
		if err := outage(steps, err); err != nil {
			q.refuse(behind, err)
		}
		returned := q.arrived.Load() + int64(len(group))
		for _, r := range group {
			r.done <- err
		}
		q.gather(returned)
	}
}

// gather lets the callers just woken run, since they may be in time for the next
// group. It ends once that many have arrived, or they have stopped coming.
func (q *queue) gather(all int64) {
	const maxIdleTurns = 16
	for last, idle := int64(0), 0; last < all && idle < maxIdleTurns; idle++ {
		runtime.Gosched()
		if now := q.arrived.Load(); now != last {
			last, idle = now, 0
		}
	}
}

// refuse fails those who wait, up to a place in the order of arrival.
func (q *queue) refuse(last int64, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 && q.waiting[0].place <= last {
		q.waiting[0].done <- err
		q.waiting = q.waiting[1:]
	}
}

// close refuses new callers. The lanes in use answer those that wait.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
}

// weigh estimates how many bytes the steps write.
func weigh(steps []*driver.Step) (bytes int) {
	const perRow = 64
	for _, step := range steps {
		for i := range step.Commands {
			c := &step.Commands[i]
			bytes += perRow + len(c.Value)
			for _, arg := range c.Args {
				bytes += perRow + len(arg)
			}
		}
	}
	return bytes
}
