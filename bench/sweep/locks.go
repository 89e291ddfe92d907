package main

import (
	"context"
	"crypto/rand"
	mathrand "math/rand/v2"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/locks"
)

// By hand, a lock is SET NX with a lifetime, which waiters poll. It is neither
// renewed nor fair. Its keys are its own, since Tyke's hold another type.

const permits = 8

var (
	mutex     = tyke.Key1[int, locks.RWMutex](schema, "mutex:<id>")
	semaphore = tyke.Key1[int, locks.Semaphore](schema, "semaphore:<id>", locks.Permits(permits))
	fence     = tyke.Key[locks.Fence](schema, "fence")

	// A lock leaves nothing, so only the digest tells that it was held.
	unlocked = (&family{remove: func(*call) tyke.Op { return nil }}).own()

	incrIfHeld = script(`if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end return redis.call('INCR', KEYS[2])`)
	shareLock  = script(`local now = redis.call('TIME')[1]
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now)
if redis.call('EXISTS', KEYS[2]) == 1 or redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[2]) then return 0 end
redis.call('ZADD', KEYS[1], now + 10, ARGV[1]) return redis.call('EXPIRE', KEYS[1], 10)`)
)

type lockFunc func(context.Context, *tyke.DB, func(context.Context, locks.Lease) error) error

// under returns the digest of f, which runs under a lock.
func (c *call) under(with lockFunc, f func(locks.Lease) int) (n int) {
	c.note(with(ctx, c.db, func(_ context.Context, lease locks.Lease) error {
		n = f(lease)
		return nil
	}))
	return n
}

func held(locks.Lease) int { return 1 }

func (c *call) poll(granted func() bool) {
	// Without a back-off, thousands of waiters would leave the holder no connection.
	for pause := time.Millisecond; !granted() && c.err == nil; pause = min(2*pause, 256*time.Millisecond) {
		time.Sleep(pause/2 + mathrand.N(pause/2))
	}
}

func (c *call) lockByHand(f func(key, holder string) int) int {
	key, holder := "mutex-by-hand:"+itoa(c.id), rand.Text()
	c.poll(func() bool { return c.send(text("SET", key, holder, "NX", "PX", "10000")) > 0 })
	return f(key, holder) * c.send(number("EVALSHA", deleteIfEqual, "1", key, holder))
}

func (c *call) shareByHand(most int) int {
	const key = "sharers-by-hand"
	holder := rand.Text()
	c.poll(func() bool {
		return c.send(number("EVALSHA", shareLock, "2", key, "writer-by-hand", holder, itoa(most))) > 0
	})
	return c.send(number("ZREM", key, holder))
}

func heldByHand(_, _ string) int { return 1 }

var lockOperations = []operation{
	{"Mutex.With", crowds, unlocked, is(1),
		func(c *call) int { return c.under(mutex(c.id).With, held) },
		func(c *call) int { return c.lockByHand(heldByHand) }},
	{"Mutex.Try+Release", small, unlocked, is(1),
		func(c *call) int {
			lease, err := mutex(c.id).Try(ctx, c.db)
			c.note(err)
			return digest(lease.Release(ctx) == nil)
		},
		func(c *call) int { return c.lockByHand(heldByHand) }},
	{"Mutex.With:contended", rivalry, counters.hot(), nil, // only the lock keeps an increment from being lost
		func(c *call) int {
			return c.under(mutex(c.id).With, func(locks.Lease) int {
				return act(c, counter(c.id).Set(int64(get(c, counter(c.id).Get())+1)))
			})
		},
		func(c *call) int {
			return c.lockByHand(func(_, _ string) int {
				return c.send(status("SET", c.key(), itoa(c.parse(c.fetch(text("GET", c.key())).text)+1)))
			})
		}},
	{"Lease.MustHold", small, counters.counted(), turns,
		func(c *call) int {
			return c.under(mutex(c.id).With, func(lease locks.Lease) int {
				var n int64
				return act(c, tyke.Atomic(lease.MustHold(), counter(c.id).Incr(1).Into(&n))) + int(n)
			})
		},
		func(c *call) int {
			return c.lockByHand(func(key, holder string) int { return c.send(number("EVALSHA", incrIfHeld, "2", key, c.key(), holder)) })
		}},
	{"Lease.Token", small, unlocked, is(1),
		func(c *call) int {
			return c.under(mutex(c.id).With, func(lease locks.Lease) int {
				token, err := lease.Token(ctx, fence)
				c.note(err)
				return digest(token > 0)
			})
		},
		func(c *call) int {
			return c.lockByHand(func(key, holder string) int {
				return digest(c.send(number("EVALSHA", incrIfHeld, "2", key, "fence-by-hand", holder)) > 0)
			})
		}},
	{"RWMutex.WithRead", rivalry, unlocked, is(1),
		func(c *call) int { return c.under(mutex(0).WithRead, held) },
		func(c *call) int { return c.shareByHand(million) }},
	{"Semaphore.With", rivalry, unlocked, is(1),
		func(c *call) int { return c.under(semaphore(0).With, held) },
		func(c *call) int { return c.shareByHand(permits) }},
}
