package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/tyke-kv/tyke"
)

// A worker has one lease, however many jobs it runs. Each of its claims scores its
// jobs with a token that begins with the worker's ID, so one range of the running
// set is all that the worker holds.

// A Worker describes one call of [Queue.Work].
type Worker struct {
	ID          uint32    `json:"id"`
	Host        string    `json:"host"`
	PID         int       `json:"pid"`
	Concurrency int       `json:"concurrency"`
	Started     time.Time `json:"started"`
}

// A badge is a Worker in JSON. Other workers pass it on as it is, whatever fields
// their version knows.
type badge string

func (b badge) worker() (w Worker) {
	_ = json.Unmarshal([]byte(b), &w) // a damaged one holds no jobs, and is removed when it expires
	return w
}

// tokensPerWorker keeps a token under 2^53, where scores are exact.
const tokensPerWorker = 1 << 20

func (w Worker) token(claim uint32) float64 {
	return float64(w.ID)*tokensPerWorker + float64(claim%tokensPerWorker)
}

func (w Worker) tokens() tyke.Range { return tyke.Scores(w.token(0), w.token(tokensPerWorker-1)) }

// join gives the worker an ID that no other has. The ID is random, and not from
// a sequence, so that it stays unique if the server loses its data.
func (w *worker) join(ctx context.Context) error {
	var others []badge
	read := tyke.Atomic(w.q.workers.Range(tyke.Range{}).Into(&others))
	if err := persist(ctx, func() error { return read.Do(ctx, w.db) }); err != nil {
		return err
	}
	host, _ := os.Hostname() // only for show
	w.self = Worker{Host: host, PID: os.Getpid(), Concurrency: w.concurrency, Started: time.Now().UTC().Truncate(time.Second)}
	for w.self.ID == 0 || slices.ContainsFunc(others, func(b badge) bool { return b.worker().ID == w.self.ID }) {
		w.self.ID = rand.Uint32()
	}
	text, err := json.Marshal(w.self)
	w.badge = badge(text)
	return err
}

// underLease runs ops in one step with a renewal of the lease.
func (w *worker) underLease(ops ...tyke.Op) error {
	sent := time.Now()
	err := tyke.Overdraw(tyke.Atomic(append(ops, w.q.workers.AddFromNow(w.badge, w.lease))...)).Do(w.life, w.db)
	if err == nil {
		w.expiry.Reset(w.lease - time.Since(sent))
	}
	return err
}

// renew extends the lease, and squares what the worker runs with what the server
// says that it holds.
func (w *worker) renew(ctx context.Context) (time.Duration, error) {
	w.mu.Lock()
	missing := maps.Clone(w.held)
	w.mu.Unlock()
	for _, t := range missing {
		w.giveUpIfOverdue(t)
	}
	var claims []claim
	if err := w.underLease(w.q.running.RangeScored(w.self.tokens()).Into(&claims)); err != nil {
		return 0, err
	}
	strays := slices.DeleteFunc(claims, func(c claim) bool {
		_, known := missing[c]
		delete(missing, c)
		return known
	})
	return w.lease / 4, errors.Join(w.stopRevoked(ctx, missing), w.returnStrays(ctx, strays))
}

// stopRevoked cancels the handlers of jobs that the worker no longer holds.
func (w *worker) stopRevoked(ctx context.Context, tasks map[claim]*task) error {
	revoked := slices.DeleteFunc(slices.Collect(maps.Values(tasks)), func(t *task) bool { return t.ctx.Err() != nil })
	canceled, err := tyke.Each(revoked, func(t *task) tyke.Query[bool] { return w.q.canceled.Contains(t.id) }).Do(ctx, w.db)
	for i, t := range revoked {
		if err == nil && canceled[i] {
			t.cancel(ErrCanceled)
		} else {
			t.cancel(ErrLost)
		}
	}
	return err
}

// returnStrays puts back jobs that were claimed but never started, as when the
// reply to the claim was lost.
func (w *worker) returnStrays(ctx context.Context, claims []claim) error {
	if len(claims) == 0 {
		return nil
	}
	w.claiming.Lock() // they may belong to a claim that is under way
	w.mu.Lock()
	claims = slices.DeleteFunc(claims, func(c claim) bool { return w.held[c] != nil })
	w.mu.Unlock()
	w.claiming.Unlock()
	for len(claims) > 0 {
		// One that has ended since it was seen is no stray, and would fail the step for all.
		standing, err := w.q.running.RangeScored(w.self.tokens()).Do(ctx, w.db)
		if err != nil {
			return err
		}
		stands := make(map[claim]bool, len(standing))
		for _, c := range standing {
			stands[c] = true
		}
		if claims = slices.DeleteFunc(claims, func(c claim) bool { return !stands[c] }); len(claims) == 0 {
			break
		}
		if err := w.reclaim(ctx, claims[:min(len(claims), batchSize)], w.q.putBack, nil); err != nil {
			return err
		}
	}
	return nil
}

// reclaim ends claims whose jobs nobody is running, and gives each job its fate.
func (w *worker) reclaim(ctx context.Context, claims []claim, fate func(job) tyke.Op, also tyke.Op) error {
	jobs, err := w.q.load(claims).Do(ctx, w.db)
	if err != nil {
		return err
	}
	return unlessOvertaken(tyke.Overdraw(w.q.release(claims, also, tyke.ForEach(jobs, fate))).Do(ctx, w.db))
}

// dismiss reclaims a batch of a worker's jobs, and with the last removes the
// worker. It does nothing if that worker has renewed or claimed since it was seen.
func (w *worker) dismiss(ctx context.Context, seen tyke.Scored[badge], crashed bool) error {
	claims, err := w.q.running.RangeScored(seen.Member.worker().tokens().Limit(batchSize)).Do(ctx, w.db)
	if err != nil {
		return err
	}
	also := w.q.workers.MustScore(seen.Member, seen.Score).Else(errOvertaken)
	if len(claims) < batchSize {
		also = tyke.Atomic(also, w.q.workers.Remove(seen.Member))
	}
	fate := w.q.putBack
	if crashed {
		fate = func(j job) tyke.Op { return w.q.crash(j, len(claims) == 1) }
	}
	return w.reclaim(ctx, claims, fate, also)
}

// reap recovers the jobs of a worker whose lease has run out.
func (w *worker) reap(ctx context.Context) (time.Duration, error) {
	vanished, err := w.q.workers.RangeScored(expired.Limit(1)).Do(ctx, w.db)
	if err != nil || len(vanished) == 0 {
		return w.lease / 2, err
	}
	return atOnce, w.dismiss(ctx, vanished[0], true)
}

// leave puts back what the worker still holds, and ends its lease.
func (w *worker) leave() error {
	ctx, cancel := context.WithTimeout(w.values, leaveTimeout)
	defer cancel()
	return persist(ctx, func() error {
		for {
			score, err := tyke.Optional(w.q.workers.Score(w.badge)).Do(ctx, w.db)
			if err != nil || score == nil {
				return err
			}
			if err := w.dismiss(ctx, tyke.Scored[badge]{Member: w.badge, Score: *score}, false); err != nil {
				return err
			}
		}
	})
}
