package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/text"
	"github.com/tyke-kv/tyke/jobs"
)

func (q *queue) setPaused(ctx context.Context, paused bool) error {
	action, did := q.admin.Resume(), "Resumed"
	if paused {
		action, did = q.admin.Pause(), "Paused"
	}
	if err := action.Do(ctx, q.db); err != nil {
		return err
	}
	key := text.Exact(q.admin.Key())
	q.result(fmt.Sprintf("%s %v.", did, key), map[string]any{"queue": key, "paused": paused})
	return nil
}

func (q *queue) cancel(ctx context.Context, ids []string) error {
	n, err := q.change(ctx, ids, q.admin.Cancel, "not canceled: it has ended, or there is no such job")
	q.summarize("Canceled", n)
	return err
}

func (q *queue) remove(ctx context.Context, ids []string) error {
	n, err := q.change(ctx, ids, q.admin.Remove, "no such job")
	q.summarize("Removed", n)
	return err
}

func (q *queue) summarize(did string, n int64) {
	q.endProgress()
	q.result(did+" "+count(n, "job")+".", map[string]int64{strings.ToLower(did): n, "problems": q.problems})
}

// retry retries some jobs or, given none, as many as are dead now: those that die
// again meanwhile go to the end of the list.
func (q *queue) retry(ctx context.Context, ids []string) error {
	const refusal = "not retried: it is not dead, or there is no such job"
	var retried int64
	defer func() { q.summarize("Retried", retried) }()
	if len(ids) > 0 {
		var err error
		retried, err = q.change(ctx, ids, q.admin.Retry, refusal)
		return err
	}
	counts, err := q.admin.Counts().Do(ctx, q.db)
	if err != nil || counts.Dead == 0 {
		return err
	}
	q.startProgress("retrying", int64(counts.Dead), inUnits("jobs"))
	return q.eachPage(ctx, jobs.Dead, counts.Dead, func(dead []jobs.Job) error {
		ids = ids[:0]
		for _, job := range dead {
			ids = append(ids, string(job.ID))
		}
		n, err := q.change(ctx, ids, q.admin.Retry, refusal)
		retried += n
		q.advance(len(ids))
		return err
	})
}

// change runs a command on each job, many at once so that they share commits, and
// counts those that it changed.
func (q *queue) change(ctx context.Context, ids []string, command func(jobs.ID) tyke.Command[bool], refusal string) (n int64, err error) {
	changed, errs := make([]bool, len(ids)), make([]error, len(ids))
	var group errgroup.Group
	group.SetLimit(jobsPage)
	for i, id := range ids {
		group.Go(func() error {
			changed[i], errs[i] = command(jobs.ID(id)).Do(ctx, q.db)
			return nil
		})
	}
	err = group.Wait()
	for i, id := range ids {
		switch {
		case errors.Is(errs[i], jobs.ErrDuplicate):
			q.report(keyspace.Problem{Key: text.Exact(id), Reason: "not retried: " + jobs.ErrDuplicate.Error()})
		case errs[i] != nil:
			err = cmp.Or(err, errs[i])
		case changed[i]:
			n++
		default:
			q.report(keyspace.Problem{Key: text.Exact(id), Reason: refusal})
		}
	}
	return n, err
}
