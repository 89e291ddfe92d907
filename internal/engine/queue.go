package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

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
}

type request struct {
	steps []*driver.Step
	bytes int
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
	if err := ctx.Err(); err != nil {
		return err
	}
	bytes := weigh(steps)
	q.mu.Lock()
	switch {
	case q.closed:
		q.mu.Unlock()
		return driver.ErrClosed
	case q.free == 0:
		r := &request{steps, bytes, make(chan error, 1)}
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
	return q.engine.run(ctx, steps, q.write)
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
		err := q.engine.run(q.engine.life, steps, q.write)
		for _, r := range group {
			r.done <- err
		}
		runtime.Gosched() // the callers just woken may be in time for the next group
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
