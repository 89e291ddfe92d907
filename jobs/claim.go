package jobs

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tyke-kv/tyke"
)

// A worker has a slot for each job that it may run. It reserves slots, claims as
// many jobs, and frees a slot when its handler has returned. While the queue has
// a backlog, the step that acknowledges jobs refills their slots.

// claim waits for a free slot, and starts as many jobs as there are free slots.
func (w *worker) claim(ctx context.Context) (got int, more bool, _ error) {
	var slots int
	if !w.until(ctx, func() bool { slots = w.reserve(0); return slots > 0 }) {
		return 0, false, ctx.Err()
	}
	return w.fill(ctx, slots, nil)
}

// reserve adds the free slots to those that the caller has, up to a batch. It needs w.mu.
func (w *worker) reserve(slots int) int {
	if w.suspect != nil {
		return slots
	}
	more := min(w.concurrency-w.busy, batchSize-slots)
	w.busy += more
	return slots + more
}

func (w *worker) free(slots int) {
	if slots > 0 {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.busy -= slots
		w.announce()
	}
}

// nextToken returns a token that no held job has, or false while a suspect has the
// worker to itself. It needs w.claiming.
func (w *worker) nextToken() (float64, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.claims++; w.tokens[w.self.token(w.claims)] > 0; {
		w.claims++
	}
	return w.self.token(w.claims), w.suspect == nil
}

var errPaused = errors.New("paused")

// fill claims and starts jobs for reserved slots, and frees the rest. more says
// whether to ask again at once. The claim takes also along, but may not get to it.
func (w *worker) fill(ctx context.Context, slots int, also tyke.Op) (got int, more bool, _ error) {
	defer func() { w.free(slots - got) }()
	w.claiming.Lock()
	defer w.claiming.Unlock()
	w.backlog.Store(false)
	token, ok := w.nextToken()
	if !ok || ctx.Err() != nil {
		return 0, true, ctx.Err()
	}

	// If a reply is lost from here on, renew finds the jobs and puts them back.
	var moved []tyke.Scored[ID]
	err := w.underLease(w.q.paused.MustNotExist().Else(errPaused), also, w.q.ready.MoveAs(w.q.running, tyke.Ranks(0, slots-1), token).Into(&moved))
	if errors.Is(err, errPaused) || err == nil && len(moved) == 0 {
		return 0, false, nil
	} else if err != nil {
		return 0, false, err
	}
	jobs, err := w.q.load(moved).Do(w.life, w.db)
	w.backlog.Store(len(jobs) == slots)
	w.start(jobs, token)
	return len(jobs), len(jobs) == slots, err
}

// acknowledge completes the jobs that have succeeded, all that are waiting in one
// step. It claims others only until ctx ends.
func (w *worker) acknowledge(ctx context.Context) {
	for {
		select {
		case t := <-w.succeeded:
			batch := w.gather(t)
			w.completeAll(ctx, batch)
			w.forget(batch...)
		case <-w.life.Done():
			return
		}
	}
}

// quick is how long after the latest claim a job waits for the others to succeed too.
const quick = time.Millisecond

// gather returns first and the tasks that are waiting behind it. Quick jobs that
// start together end together, and are cheapest to acknowledge together. It waits
// for all held jobs, or two claims that are once apart would stay so.
func (w *worker) gather(first *task) []*task {
	w.mu.Lock()
	held, claimed := min(len(w.held), batchSize), w.claimed
	w.mu.Unlock()
	batch := append(make([]*task, 0, held), first)
	if left := quick - time.Since(claimed); held > 1 && left > 0 {
		for timeout := time.After(left); timeout != nil && len(batch) < held; {
			select {
			case t := <-w.succeeded:
				batch = append(batch, t)
			case <-timeout:
				timeout = nil
			}
		}
	}
	for len(batch) < batchSize && len(w.succeeded) > 0 {
		batch = append(batch, <-w.succeeded)
	}
	return batch
}

func (w *worker) completeAll(ctx context.Context, batch []*task) {
	step := w.complete(batch...)
	if !w.backlog.Load() {
		w.free(len(batch))
	} else if w.refill(ctx, len(batch), step) {
		return
	}
	if !w.settle(step) && len(batch) > 1 {
		// One job that the worker has lost must not hold up the others.
		var each sync.WaitGroup
		for _, t := range batch {
			each.Go(func() { w.settle(w.complete(t)) })
		}
		each.Wait()
	}
}

// refill sends step with a claim for its slots, and reports whether it is known to
// be applied. Trouble with the server is for the next plain claim to report.
func (w *worker) refill(ctx context.Context, slots int, step tyke.Action) (applied bool) {
	w.mu.Lock()
	slots = w.reserve(slots)
	w.mu.Unlock()
	_, _, _ = w.fill(ctx, slots, tyke.Collect(func(ok *bool) []tyke.Op { *ok = true; return []tyke.Op{step} }).Into(&applied))
	return applied
}

// complete makes the tasks' jobs done, if the worker still holds them all.
func (w *worker) complete(tasks ...*task) tyke.Action {
	jobs, byToken := make([]job, len(tasks)), map[float64][]*task{}
	for i, t := range tasks {
		jobs[i] = t.job
		jobs[i].body = t.result
		byToken[t.claim.Score] = append(byToken[t.claim.Score], t)
	}
	var (
		checks, removals []tyke.Op
		others           []claim
	)
	for token, tasks := range byToken {
		if n, whole := len(tasks), tyke.Scores(token, token); n > 1 && n == tasks[0].peers {
			// Jobs only ever leave a claim, so its count proves that it has them all.
			checks = append(checks, tyke.MustCount(w.q.running.Count(whole), n, n).Else(errOvertaken))
			removals = append(removals, w.q.running.RemoveRange(whole))
			continue
		}
		for _, t := range tasks {
			others = append(others, t.claim)
		}
	}
	return tyke.Atomic(append(checks, w.q.release(others, append(removals, w.q.end(Done, jobs...))...))...)
}
