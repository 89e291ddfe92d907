package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
	"github.com/tyke-kv/tyke/jobs"
)

func (a *app) jobsCommand() *cobra.Command {
	parent := &cobra.Command{
		Use:   "jobs",
		Short: "Inspect and administer a job queue",
		Long: `Inspect and administer a job queue.

QUEUE is the schema's prefix and the queue's name, as in app:mail, after the DB's
prefix if it has one. Name a queue that holds nothing at the moment by its key,
with the braces: 'app:{mail}', or '{app}:mail' in the schema "{app}".`,
		Example: `  tyke jobs counts app:mail
  tyke jobs list app:mail dead
  tyke jobs retry app:mail --all`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	add := func(use, short string, args cobra.PositionalArgs, f func(q *queue, ctx context.Context, args []string) error) *cobra.Command {
		command := &cobra.Command{Use: use, Short: short, Args: args}
		command.RunE = a.reads(func(ctx context.Context, space *keyspace.Space, args []string) error {
			q, err := a.findQueue(ctx, space.DB, args[0])
			if err != nil {
				return err
			}
			return f(q, ctx, args[1:])
		})
		parent.AddCommand(command)
		return command
	}
	add("counts QUEUE", "Count the jobs in each state", takes(1, 1), (*queue).showCounts)
	add("workers QUEUE", "List the workers", takes(1, 1), (*queue).showWorkers)
	add("show QUEUE ID...", "Show jobs in full", takes(2, -1), (*queue).showJobs)

	var limit uint32
	list := add("list QUEUE STATE", "List the jobs that are scheduled, ready, running, done, canceled or dead", takes(2, 2), func(q *queue, ctx context.Context, args []string) error {
		return q.listJobs(ctx, jobs.State(args[0]), int(limit))
	})
	list.Flags().Uint32VarP(&limit, "limit", "n", 100, "stop after `N` jobs; 0 lists all")

	var all bool
	retry := add("retry QUEUE (ID... | --all)", "Run dead jobs again", takes(1, -1), func(q *queue, ctx context.Context, ids []string) error {
		if all == (len(ids) > 0) {
			return usage("give either the IDs of jobs or --all")
		}
		return q.retry(ctx, ids)
	})
	retry.Flags().BoolVar(&all, "all", false, "retry every dead job")
	add("cancel QUEUE ID...", "End waiting or running jobs for good", takes(2, -1), (*queue).cancel)
	add("remove QUEUE ID...", "Remove every trace of jobs", takes(2, -1), (*queue).remove)
	add("pause QUEUE", "Keep workers from starting jobs", takes(1, 1), func(q *queue, ctx context.Context, _ []string) error {
		return q.setPaused(ctx, true)
	})
	add("resume QUEUE", "Let workers start jobs again", takes(1, 1), func(q *queue, ctx context.Context, _ []string) error {
		return q.setPaused(ctx, false)
	})
	return parent
}

// A queue is a job queue in an open database.
type queue struct {
	*console
	admin jobs.Admin
	db    *tyke.DB
}

// status is what a queue holds. All of it is zero for a queue that was never used.
type status struct {
	jobs.Counts
	workers []jobs.Worker
	paused  bool
}

func (q *queue) status(ctx context.Context) (status, error) {
	return tyke.Gather(func(s *status) []tyke.ReadOp {
		return []tyke.ReadOp{q.admin.Counts().Into(&s.Counts), q.admin.Workers().Into(&s.workers), q.admin.Paused().Into(&s.paused)}
	}).Do(ctx, q.db)
}

// jobsPage is how many jobs are held at once. Each can have a megabyte.
const jobsPage = 200

// eachPage passes f the first jobs in a state, up to a limit.
func (q *queue) eachPage(ctx context.Context, state jobs.State, limit int, f func([]jobs.Job) error) error {
	for cursor := ""; limit > 0; {
		page, err := q.admin.Page(state, cursor, min(limit, jobsPage)).Do(ctx, q.db)
		if err != nil {
			return err
		}
		if err := f(page.Items); err != nil || page.Next == "" {
			return err
		}
		cursor, limit = page.Next, limit-len(page.Items)
	}
	return nil
}
