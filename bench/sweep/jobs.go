package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/bench/internal/harness"
	"github.com/tyke-kv/tyke/jobs"
)

// By hand, a queue is Tyke's hash of records and its sorted sets, without leases,
// retries or the server's clock. A call is two lists.

type echoer struct{}

func (echoer) echo(_ context.Context, text string) (string, error) { return text, nil }

var (
	queue = tyke.Key1[int, jobs.Queue[echoer]](schema, "queue:{<id>}")
	echo  = jobs.Define(queue(0), "echo", echoer.echo)

	// The size of a queue is its ready jobs.
	queues = &family{
		prefix: "queue:{", suffix: "}",
		fill:   func(id, from, to int) tyke.Op { return enqueueMany(id, to-from) },
		remove: func(c *call) tyke.Op { return queue(c.id).Delete() },
		size: func(c *call) int {
			counts, err := queue(c.id).Counts().Do(ctx, c.db)
			c.note(err)
			return counts.Ready
		},
	}

	enqueueUnique = script(`if redis.call('HSETNX', KEYS[3], ARGV[4], ARGV[1]) == 0 then return 0 end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) return redis.call('ZADD', KEYS[2], ARGV[3], ARGV[1])`)
	claimJobs = script(`local ids = redis.call('ZRANGE', KEYS[1], 0, ARGV[1] - 1)
for _, id in ipairs(ids) do redis.call('ZADD', KEYS[2], 0, id) end redis.call('ZREMRANGEBYRANK', KEYS[1], 0, ARGV[1] - 1) return ids`)
)

const (
	concurrency = 64
	echoRecord  = "live echo\n"
)

func enqueueMany(id, n int) tyke.Action {
	return tyke.Atomic(slices.Repeat([]tyke.Op{echo.In(queue(id)).Enqueue(element)}, n)...)
}

func (c *call) enqueue(args string, options ...jobs.Option) jobs.ID {
	ticket, err := echo.In(queue(c.id)).Enqueue(args, options...).Do(ctx, c.db)
	c.note(err)
	return ticket.ID
}

func (c *call) part(name string) string { return c.key() + ":" + name }

func timeScore() string { return decimal(time.Now().UnixMicro()) }

func (c *call) insertJob(id, args string) []command {
	return []command{status("HSET", c.part("live"), id, echoRecord+args), status("ZADD", c.part("ready"), timeScore(), id)}
}

func (c *call) enqueueByHand(args string) (id string) {
	id = rand.Text()
	c.multi(c.insertJob(id, args)...)
	return id
}

// inEachState returns one command for each of a queue's sorted sets.
func (c *call) inEachState(each func(key string) command) (cmds []command) {
	for _, state := range [...]string{"scheduled", "ready", "running", "done", "canceled", "dead"} {
		cmds = append(cmds, each(c.part(state)))
	}
	return cmds
}

// listByHand reads the records of the ready jobs with n ranks.
func (c *call) listByHand(from, n int) int {
	ids := c.fetch(texts("ZRANGE", c.part("ready"), itoa(from), itoa(from+n-1))).texts
	if len(ids) == 0 {
		return 0
	}
	return c.send(texts("HMGET", c.part("live")).with(ids))
}

func (c *call) drainByHand() (n int) {
	for c.err == nil {
		ids := c.fetch(texts("EVALSHA", claimJobs, "2", c.part("ready"), c.part("running"), itoa(concurrency))).texts
		if len(ids) == 0 {
			break
		}
		ended, done, now := status("HSET", c.part("ended")), status("ZADD", c.part("done")), timeScore()
		var handlers sync.WaitGroup
		records := c.fetch(texts("HMGET", c.part("live")).with(ids)).texts
		for i := range records {
			handlers.Go(func() { records[i] = "done echo\n" + records[i][len(echoRecord):] })
		}
		handlers.Wait()
		for i, record := range records {
			ended.args, done.args = append(ended.args, ids[i], record), append(done.args, now, ids[i])
		}
		n += c.multi(number("ZREM", c.part("running")).with(ids), status("HDEL", c.part("live")).with(ids), ended, done)
	}
	return n
}

// served has a worker for each contestant, which answers calls until its case ends.
var served = data{family: queues, scope: ownKey, blocks: true, serve: func(e *harness.Env, c call) {
	working, stop := context.WithCancel(ctx)
	var workers sync.WaitGroup
	e.Defer(func() {
		stop()
		workers.Wait()
		harness.Must(queue(callQueue).Delete().Do(ctx, c.db))
	})
	if c.raw == nil {
		workers.Go(func() { harness.Check(queue(callQueue).Work(working, c.db, echoer{}, jobs.Concurrency(concurrency))) })
		return
	}
	for range 2 { // more would leave the callers too little of go-redis's pool
		c := c
		workers.Go(func() {
			for working.Err() == nil && c.err == nil {
				if job := c.fetch(blocking(text("BLMOVE", c.calls(), "calls-running", "LEFT", "RIGHT", "0.1"))).text; job != "" {
					c.multi(status("LREM", "calls-running", "1", job), status("RPUSH", "reply:"+job[:idWidth], job[idWidth:]))
				}
			}
		})
	}
}}

const (
	callQueue = -million
	idWidth   = 26 // of rand.Text
)

// calls names the list of one raw client's calls.
func (c *call) calls() string { return fmt.Sprintf("calls:%T", c.raw) }

var jobOperations = []operation{
	{"Kind.Enqueue", slices.Concat(crowded(byBytes), rivalry[3:]), queues.hot(), nil,
		func(c *call) int { return len(c.enqueue(c.text())) },
		func(c *call) int { return len(c.enqueueByHand(c.text())) }},
	{"Kind.Enqueue:unique", few, queues.hot(), nil,
		func(c *call) int { return len(c.enqueue(element, jobs.Unique(itoa(c.n)))) },
		func(c *call) int {
			return c.send(number("EVALSHA", enqueueUnique, "3", c.part("live"), c.part("ready"), c.part("unique"), rand.Text(), echoRecord+element, timeScore(), itoa(c.n)))
		}},
	{"Kind.Enqueue+Get+Remove", anySize, queues.shared(), is(width + 1),
		func(c *call) int {
			id := c.enqueue(element)
			job, err := queue(c.id).Get(id).Do(ctx, c.db)
			c.note(err)
			return len(job.Args) + put(c, queue(c.id).Remove(id))
		},
		func(c *call) int {
			id := c.enqueueByHand(element)
			scores := c.inEachState(func(key string) command { return status("ZSCORE", key, id) })
			removals := c.inEachState(func(key string) command { return number("ZREM", key, id) })
			return c.multi(append(scores, text("HGET", c.part("live"), id), text("HGET", c.part("ended"), id))...) - len(echoRecord) +
				c.multi(append(removals, status("HDEL", c.part("live"), id), status("HDEL", c.part("ended"), id))...)
		}},
	{"Kind.Enqueue+Cancel", small, queues.emptied(), is(1),
		func(c *call) int { return put(c, queue(c.id).Cancel(c.enqueue(element))) },
		func(c *call) int {
			id := c.enqueueByHand(element)
			return c.watch([]string{c.part("ready")}, text("HGET", c.part("live"), id), func(r reply) []command {
				return []command{
					number("ZREM", c.part("ready"), id), status("HDEL", c.part("live"), id),
					status("HSET", c.part("ended"), id, r.text), status("ZADD", c.part("canceled"), timeScore(), id),
				}
			})
		}},
	{"Kind.Call", slices.Concat(few[:1], byBytes, crowds[3:]), served, sizes(1),
		func(c *call) int {
			result, err := echo.In(queue(callQueue)).Call(ctx, c.db, c.text(), jobs.Retention(time.Second))
			c.note(err)
			return len(result)
		},
		func(c *call) int {
			id := rand.Text()
			c.send(status("RPUSH", c.calls(), id+c.text()))
			if reply := c.fetch(blocking(texts("BLPOP", "reply:"+id, "0"))).texts; len(reply) == 2 {
				return len(reply[1])
			}
			return 0
		}},
	{"Kind.Enqueue+Drain", linear(1, 10, 400, 20_000), queues.emptied(), sizes(1),
		func(c *call) int {
			q := queue(c.id)
			act(c, enqueueMany(c.id, c.size))
			c.note(q.Drain(ctx, c.db, echoer{}, jobs.Concurrency(concurrency)))
			counts, err := q.Counts().Do(ctx, c.db)
			c.note(err)
			return counts.Done - c.turn*c.size
		},
		func(c *call) int {
			c.multi(slices.Concat(span(0, c.size, func(int) []command { return c.insertJob(rand.Text(), element) })...)...)
			return c.drainByHand()
		}},
	{"Admin.Counts", anySize, queues.shared(), sizes(1),
		queues.size,
		func(c *call) int {
			return c.multi(c.inEachState(func(key string) command { return number("ZCARD", key) })...)
		}},
	{"Admin.Page", anySize, queues.shared(), is(10),
		func(c *call) int {
			page, err := queue(c.id).Page(jobs.Ready, "", 10).Do(ctx, c.db)
			c.note(err)
			return len(page.Items)
		},
		func(c *call) int { return c.listByHand(0, 10) }},
	{"Admin.Scan", byElements, queues.shared(), sizes(1),
		func(c *call) (n int) {
			for _, err := range queue(c.id).Scan(ctx, c.db, jobs.Ready) {
				c.note(err)
				n++
			}
			return n
		},
		func(c *call) (n int) {
			const page = 256
			for got := page; got == page; n += got {
				got = c.listByHand(n, page)
			}
			return n
		}},
}
