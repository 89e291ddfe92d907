package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hibiken/asynq"
	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/bench/internal/harness"
	"github.com/tyke-kv/tyke/jobs"
)

func init() {
	harness.Add("job-enqueue-64", 2, among(redisQueues, jobQueue.enqueuing))
	harness.Add("job-drain-64", 5, among(redisQueues, jobQueue.draining))
	harness.Add("job-call-1", 0.1, jobCall)
	harness.Add("job-postgres-enqueue-64", 2, among(postgresQueues, jobQueue.enqueuing))
	harness.Add("job-postgres-drain-64", 2, among(postgresQueues, jobQueue.draining))
}

const (
	jobGoroutines = 64
	jobBacklog    = 10_000
)

type jobArgs struct{ N int }

func (jobArgs) Kind() string { return "note" }

// A jobHandler notes that a job ran.
type jobHandler func(n int)

func (h jobHandler) note(_ context.Context, args jobArgs) (int, error) {
	h(args.N)
	return args.N, nil
}

var (
	noteQueue = tyke.Key[jobs.Queue[jobHandler]](schema, "notes")
	noteJob   = jobs.Define(noteQueue, "note", jobHandler.note)
)

// A jobQueue is one library's queue.
type jobQueue struct {
	name    string
	reset   func()
	enqueue func(n int) error
	fill    func() error // enqueues the backlog, if there is a faster way than one by one
	work    func(h jobHandler) (stop func() error)
	open    func() int // the jobs that the server does not know to be done
}

func among(queues func(*harness.Env) []jobQueue, contestant func(jobQueue) harness.Contestant) harness.Contest {
	return func(e *harness.Env) (all []harness.Contestant) {
		for _, q := range queues(e) {
			all = append(all, contestant(q))
		}
		return all
	}
}

func (q jobQueue) enqueuing() harness.Contestant {
	check := func(done harness.Done) error { return harness.Want(q.open(), done.Count()) }
	return harness.Load{Goroutines: jobGoroutines, Reset: q.reset, Check: check}.By(q.name, q.enqueue)
}

// draining times a worker from its start until the server has every acknowledgement.
func (q jobQueue) draining() harness.Contestant {
	var (
		runs *[jobBacklog]atomic.Int32
		stop func() error
	)
	fill := func() error {
		q.reset()
		if runs = new([jobBacklog]atomic.Int32); q.fill != nil {
			return q.fill()
		}
		var fillers sync.WaitGroup
		errs := make([]error, jobGoroutines)
		for g := range jobGoroutines {
			fillers.Go(func() {
				for n := g; n < jobBacklog && errs[g] == nil; n += jobGoroutines {
					errs[g] = q.enqueue(n)
				}
			})
		}
		fillers.Wait()
		return errors.Join(errs...)
	}
	drain := func() error {
		var count atomic.Int32
		ran := make(chan struct{})
		stop = q.work(func(n int) {
			if runs[n].Add(1); count.Add(1) == jobBacklog {
				close(ran)
			}
		})
		for <-ran; q.open() > 0; {
			time.Sleep(time.Millisecond)
		}
		return nil
	}
	return harness.Drain(q.name, jobBacklog, fill, drain, func() error {
		return errors.Join(stop(), same("runs of job", tabulate(jobBacklog, func(n int) int64 { return int64(runs[n].Load()) }), tabulate(jobBacklog, func(int) int64 { return 1 })))
	})
}

func redisQueues(e *harness.Env) []jobQueue {
	s := nearRedis(e)
	db := s.tyke()
	flushed := func() *tyke.DB {
		s.flush()
		return db
	}
	return []jobQueue{tykeQueue(flushed), asynqQueue(s, "asynq", 0), asynqQueue(s, "asynq-wide", jobGoroutines)}
}

func postgresQueues(e *harness.Env) []jobQueue {
	url := e.Postgres().URL()
	migrator := harness.Must(rivermigrate.New(riverpgxv5.New(newPool(e, url)), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)}))
	harness.Must(migrator.Migrate(ctx, rivermigrate.DirectionUp, nil))
	// A deleted key is freed in the background, at the cost of whoever runs next.
	// So each of Tyke's rounds gets new tables.
	db := open(e, url)
	fresh := func() *tyke.DB {
		db.Close()
		db = open(e, url+"&schema="+rand.Text())
		return db
	}
	return []jobQueue{tykeQueue(fresh), riverQueue(e, url, 8), riverQueue(e, url, jobGoroutines)}
}

// tykeQueue starts each round on the DB that empty gives.
func tykeQueue(empty func() *tyke.DB) jobQueue {
	var db *tyke.DB
	return jobQueue{
		name:  harness.Tyke,
		reset: func() { db = empty() },
		enqueue: func(n int) error {
			_, err := noteJob.Enqueue(jobArgs{n}).Do(ctx, db)
			return err
		},
		work: func(h jobHandler) func() error { return tykeWorker(db, h) },
		open: func() int {
			c := harness.Must(noteQueue.Counts().Do(ctx, db))
			return c.Scheduled + c.Ready + c.Running + c.Dead
		},
	}
}

func tykeWorker(db *tyke.DB, h jobHandler) (stop func() error) {
	working, cancel := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- noteQueue.Work(working, db, h, jobs.Concurrency(jobGoroutines)) }()
	return func() error {
		cancel()
		return <-stopped
	}
}

// asynqQueue has a pool of the given size, or the default for 0.
func asynqQueue(s server, name string, pool int) jobQueue {
	options := asynq.RedisClientOpt{Addr: s.addrs[0], PoolSize: pool}
	client := asynq.NewClient(options)
	s.env.Close(client)
	return jobQueue{
		name:  name,
		reset: s.flush,
		enqueue: func(n int) error {
			_, err := client.Enqueue(asynq.NewTask("note", harness.Must(json.Marshal(jobArgs{n}))))
			return err
		},
		work: func(h jobHandler) func() error {
			worker := asynq.NewServer(options, asynq.Config{Concurrency: jobGoroutines, LogLevel: asynq.ErrorLevel, TaskCheckInterval: 10 * time.Millisecond})
			harness.Check(worker.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
				var args jobArgs
				err := json.Unmarshal(task.Payload(), &args)
				h(args.N)
				return err
			})))
			return func() error {
				worker.Shutdown()
				return nil
			}
		},
		open: func() int { // its inspector would also sample the memory in use
			length := func(list string) int { return int(harness.Must(s.admin.LLen(ctx, "asynq:{default}:"+list).Result())) }
			return length("pending") + length("active")
		},
	}
}

func riverQueue(e *harness.Env, url string, connections int) jobQueue {
	pool := newPool(e, url+"&pool_max_conns="+strconv.Itoa(connections))
	newClient := func(config river.Config) *river.Client[pgx.Tx] {
		config.Logger = slog.New(slog.DiscardHandler)
		return harness.Must(river.NewClient(riverpgxv5.New(pool), &config))
	}
	inserter := newClient(river.Config{})
	return jobQueue{
		name:  "river-" + strconv.Itoa(connections) + "conns",
		reset: func() { harness.Must(pool.Exec(ctx, "TRUNCATE river_job")) },
		enqueue: func(n int) error {
			_, err := inserter.Insert(ctx, jobArgs{n}, nil)
			return err
		},
		fill: func() error {
			_, err := inserter.InsertManyFast(ctx, tabulate(jobBacklog, func(n int) river.InsertManyParams { return river.InsertManyParams{Args: jobArgs{n}} }))
			harness.Must(pool.Exec(ctx, "ANALYZE river_job"))
			return err
		},
		work: func(h jobHandler) func() error {
			workers := river.NewWorkers()
			river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[jobArgs]) error {
				h(job.Args.N)
				return nil
			}))
			// At its default of 100 ms between fetches, it would run 640 jobs a second.
			client := newClient(river.Config{
				Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: jobGoroutines}},
				FetchCooldown: river.FetchCooldownMin, FetchPollInterval: river.FetchPollIntervalMin,
			})
			harness.Check(client.Start(ctx))
			return func() error { return client.Stop(ctx) }
		},
		open: func() (n int) {
			harness.Check(pool.QueryRow(ctx, "SELECT count(*) FROM river_job WHERE state IN ('available', 'running', 'retryable', 'discarded')").Scan(&n))
			return n
		},
	}
}

var idleWorker = harness.NewHelper("worker", func(e *harness.Env, url string) string {
	stop := tykeWorker(open(e, url), func(int) {})
	e.Defer(func() { harness.Check(stop()) })
	return ""
})

// jobCall compares a call to a worker in another process with a read of one value.
func jobCall(e *harness.Env) []harness.Contestant {
	s, load := nearRedis(e), harness.Load{Goroutines: 1}
	s.numbers("value:").store(initialValues(keyCount))
	idleWorker.Start(e, "redis://"+s.addrs[0])
	return []harness.Contestant{
		by(load, harness.Tyke, s.tyke(), func(db *tyke.DB, n int) error {
			got, err := noteJob.Call(ctx, db, jobArgs{n})
			return errors.Join(err, harness.Want(got, n))
		}),
		by(load, "tyke-get-1", s.tyke(), getWays(keyCount).tyke),
	}
}
