package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/text"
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

// findQueue finds a queue by its key or, if name has no braces, among all keys
// that braces would make of it.
func (a *app) findQueue(ctx context.Context, db *tyke.DB, name string) (*queue, error) {
	name, err := unquote(name)
	if err != nil {
		return nil, err
	}
	keys, exact := []string{name}, strings.Contains(name, "{")
	if !exact {
		keys = withBraces(name)
	}
	var found []*queue
	for _, key := range keys {
		q := &queue{console: a.console, db: db}
		if q.admin, err = declareQueue(key); err != nil {
			return nil, err
		}
		s, err := q.status(ctx)
		switch empty := s.Counts == (jobs.Counts{}) && len(s.workers) == 0 && !s.paused; {
		case errors.Is(err, tyke.ErrWrongType) && !exact:
		case err != nil:
			return nil, err
		case !empty:
			found = append(found, q)
		case exact:
			a.note("%s has no jobs and no workers; is that the queue's key?", text.Quote(key))
			return q, nil
		}
	}
	if len(found) == 0 {
		at := strings.LastIndex(name, ":") + 1
		return nil, fmt.Errorf("no queue named %s has jobs or workers; name an empty one by its key, such as '%s{%s}'", text.Quote(name), name[:at], name[at:])
	}
	if len(found) > 1 {
		return nil, fmt.Errorf("%s could be %s or %s; give one of those", text.Quote(name), found[0].admin.Key(), found[1].admin.Key())
	}
	return found[0], nil
}

// withBraces returns name with braces around each run of its parts.
func withBraces(name string) (keys []string) {
	const mostParts = 12
	parts := strings.SplitN(name, ":", mostParts)
	for from := range parts {
		for to := from; to < len(parts); to++ {
			braced := slices.Clone(parts)
			braced[from] = "{" + braced[from]
			braced[to] += "}"
			if key := strings.Join(braced, ":"); !strings.Contains(key, "{}") {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// declareQueue returns the queue at a key that has a hash tag.
func declareQueue(key string) (admin jobs.Admin, err error) {
	defer func() {
		if recover() != nil { // as a declaration does when it is given no pattern
			err = usage("%s cannot name a queue: its braces must be in pairs, and it can have no < or >", text.Quote(key))
		}
	}()
	return tyke.Key[jobs.Admin](tyke.NewSchema(""), key), nil
}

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
	q.result("Canceled "+count(n, "job")+".", map[string]int64{"canceled": n, "problems": q.problems})
	return err
}

// retry retries some jobs or, given none, as many as are dead now: those that die
// again meanwhile go to the end of the list.
func (q *queue) retry(ctx context.Context, ids []string) error {
	const refusal = "not retried: it is not dead, or there is no such job"
	var retried int64
	defer func() {
		q.endProgress()
		q.result("Retried "+count(retried, "job")+".", map[string]int64{"retried": retried, "problems": q.problems})
	}()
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
