package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/text"
	"github.com/tyke-kv/tyke/jobs"
)

func (q *queue) showCounts(ctx context.Context, _ []string) error {
	s, err := q.status(ctx)
	if err != nil {
		return err
	}
	key := text.Exact(q.admin.Key())
	q.showFields([]field{
		{"queue", key}, {"paused", s.paused}, {"workers", len(s.workers)},
		{"scheduled", s.Scheduled}, {"ready", s.Ready}, {"running", s.Running},
		{"done", s.Done}, {"canceled", s.Canceled}, {"dead", s.Dead},
	})
	return nil
}

type field struct {
	name  string
	value any
}

// showFields prints one to a line, or all as a JSON object. It leaves out empty
// texts and zero times.
func (q *queue) showFields(fields []field) {
	object, rows := map[string]any{}, [][]any{}
	for _, f := range fields {
		if f.value == text.Exact("") || f.value == (time.Time{}) {
			continue
		}
		if object[f.name] = f.value; q.json {
			continue
		}
		if t, ok := f.value.(time.Time); ok {
			f.value = moment(t)
		}
		rows = append(rows, []any{f.name, f.value})
	}
	if q.json {
		writeJSON(q.out, object)
	} else {
		q.table(rows)
	}
}

func (q *queue) showWorkers(ctx context.Context, _ []string) error {
	workers, err := q.admin.Workers().Do(ctx, q.db)
	if err != nil {
		return err
	}
	rows := [][]any{{"ID", "HOST", "PID", "CONCURRENCY", "STARTED"}}
	for _, w := range workers {
		if q.json {
			q.showFields([]field{{"id", w.ID}, {"host", text.Exact(w.Host)}, {"pid", w.PID}, {"concurrency", w.Concurrency}, {"started", w.Started}})
		}
		rows = append(rows, []any{w.ID, text.Exact(w.Host), w.PID, w.Concurrency, moment(w.Started)})
	}
	if !q.json {
		q.table(rows)
	}
	return nil
}

func (q *queue) showJob(j *jobs.Job) {
	q.showFields([]field{
		{"id", text.Exact(j.ID)}, {"kind", text.Exact(j.Kind)}, {"state", j.State}, {"priority", j.Priority},
		{"enqueued", j.Enqueued}, {"tick", j.Tick}, {"due", j.Due}, {"expires", j.Expires},
		{"failures", j.Failures}, {"crashes", j.Crashes}, {"error", text.Exact(j.Error)},
		{"args", text.Exact(j.Args)}, {"result", text.Exact(j.Result)},
	})
}

func (q *queue) showJobs(ctx context.Context, ids []string) error {
	for i, id := range ids {
		switch job, err := q.admin.Get(jobs.ID(id)).Do(ctx, q.db); {
		case errors.Is(err, tyke.ErrNotFound):
			q.report(keyspace.Problem{Key: text.Exact(id), Reason: "no such job"})
		case err != nil:
			return err
		default:
			if i > 0 && !q.json {
				fmt.Fprintln(q.out)
			}
			q.showJob(&job)
		}
	}
	return nil
}

func (q *queue) listJobs(ctx context.Context, state jobs.State, limit int) error {
	c, err := q.admin.Counts().Do(ctx, q.db)
	if err != nil {
		return err
	}
	total, known := map[jobs.State]int{
		jobs.Scheduled: c.Scheduled, jobs.Ready: c.Ready, jobs.Running: c.Running,
		jobs.Done: c.Done, jobs.Canceled: c.Canceled, jobs.Dead: c.Dead,
	}[state]
	if !known {
		return usage("%.40q is no state; there are scheduled, ready, running, done, canceled and dead", state)
	}
	limit = min(cmp.Or(limit, total), total)
	rows := [][]any{{"ID", "KIND", "ENQUEUED", "FAILURES", "ARGS", "ERROR"}}
	err = q.eachPage(ctx, state, max(limit, 1), func(page []jobs.Job) error {
		for _, j := range page {
			if q.json {
				q.showJob(&j)
			} else {
				rows = append(rows, []any{text.Exact(j.ID), text.Exact(j.Kind), moment(j.Enqueued), j.Failures + j.Crashes, brief(j.Args, 30), brief(j.Error, 80)})
			}
		}
		if !q.json {
			q.table(rows)
		}
		rows = nil
		return q.out.Flush()
	})
	if err == nil && limit < total {
		q.note("%s more; --limit 0 lists all", humanize.Comma(int64(total-limit)))
	}
	return err
}

// brief returns up to n characters of s for a table.
func brief(s string, n int) string {
	if s == "" {
		return "-"
	}
	if cut := fmt.Sprintf("%.*s", n, s); cut != s {
		return text.Quote(cut + "…")
	}
	return text.Quote(s)
}
