package jobs

import (
	"context"
	"time"

	"github.com/tyke-kv/tyke"
)

// Every worker does these chores, so none is a leader that could be missed. Checks
// keep two from doing the same piece.

// promote makes a batch of due jobs ready.
func (w *worker) promote(ctx context.Context) (time.Duration, error) {
	var (
		now       time.Time
		due, next []tyke.Scored[ID]
	)
	q := w.q
	err := tyke.Atomic(
		tyke.Now(q).Into(&now),
		q.scheduled.RangeScored(expired.Limit(batchSize)).Into(&due),
		q.scheduled.RangeScored(unexpired.Limit(1)).Into(&next),
	).Do(ctx, w.db)
	switch {
	case err != nil || len(due)+len(next) == 0:
		return 0, err
	case len(due) == 0:
		return time.Duration(min(next[0].Score-scoreOf(now), 1e6)) * time.Microsecond, nil
	}
	jobs, err := q.load(due).Do(ctx, w.db)
	if err != nil {
		return 0, err
	}
	ready := make([]tyke.Scored[ID], len(due))
	for i, j := range jobs {
		since := max(due[i].Score, scoreOf(now.Add(-priorityStep/4))) // a date long past is no priority
		ready[i] = tyke.Scored[ID]{Member: j.id, Score: since - float64(j.headStart().Microseconds())}
	}
	return atOnce, unlessOvertaken(tyke.Atomic(remove(q.scheduled, due), tyke.Overdraw(q.ready.AddMany(ready))).Do(ctx, w.db))
}

// sweep removes a batch of the ended jobs that have expired, and of the dead
// letters that are too many.
func (w *worker) sweep(ctx context.Context) (time.Duration, error) {
	const most = 1000
	var (
		done, canceled, dead []tyke.Scored[ID]
		letters              int
	)
	q := w.q
	err := tyke.Atomic(
		q.done.RangeScored(expired.Limit(most)).Into(&done),
		q.canceled.RangeScored(expired.Limit(most)).Into(&canceled),
		q.dead.RangeScored(expired.Limit(most)).Into(&dead),
		q.dead.Len().Into(&letters),
	).Do(ctx, w.db)
	if excess := min(q.deadLimit.Get().excess(letters), most); err == nil && excess > len(dead) {
		dead, err = q.dead.RangeScored(tyke.Ranks(0, excess-1)).Do(ctx, w.db)
	}
	if err != nil {
		return 0, err
	}
	drop := func(set tyke.SortedSet[ID], entries []tyke.Scored[ID]) tyke.Op {
		return tyke.Atomic(remove(set, entries), q.ended.Remove(idsOf(entries)...))
	}
	err = tyke.Atomic(drop(q.done, done), drop(q.canceled, canceled), drop(q.dead, dead)).Do(ctx, w.db)
	return againIf(max(len(done), len(canceled), len(dead)) == most), unlessOvertaken(err)
}
