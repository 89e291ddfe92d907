package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/bsm/redislock"
	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidislock"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/bench/internal/harness"
	"github.com/tyke-kv/tyke/locks"
)

func init() {
	harness.Add("lock-64", 2, lockAndUnlock(64, func(n int) int { return n }))
	harness.Add("lock-hot-16", 2, lockAndUnlock(16, func(int) int { return 0 }))
}

var mutex = tyke.Key1[int, locks.Mutex](schema, "lock:<id>")

// A locker runs a function under the lock with that id.
type locker func(id int, f func() error) error

func lockAndUnlock(goroutines int, lockOf func(n int) int) harness.Contest {
	return func(e *harness.Env) (all []harness.Contestant) {
		s := nearRedis(e)
		load := harness.Load{Goroutines: goroutines, Check: func(harness.Done) error {
			return harness.Want(harness.Must(s.admin.DBSize(ctx).Result()), 0)
		}}
		var holders atomic.Int32 // of lock 0, the only one that is contended
		enter := func(name string, with locker) {
			all = append(all, load.By(name, func(n int) error {
				id := lockOf(n)
				return with(id, func() error {
					if id != 0 {
						return nil
					}
					defer holders.Add(-1)
					return harness.Want(holders.Add(1), 1)
				})
			}))
		}
		db := s.tyke()
		enter(harness.Tyke, func(id int, f func() error) error {
			return mutex(id).With(ctx, db, func(context.Context, locks.Lease) error { return f() })
		})
		enter("redsync", withRedsync(redsync.New(goredis.NewPool(s.goRedis()))))
		enter("redislock", withRedislock(redislock.New(s.goRedis())))
		enter("redislock-auto", withRedislock(redislock.New(s.autoPipeline(nil))))
		enter("rueidislock", withRueidislock(s))
		return all
	}
}

// retryDelay is far below the polling peers' usual delays, which would leave a
// contended lock idle.
const retryDelay = time.Millisecond

func withRedsync(r *redsync.Redsync) locker {
	return func(id int, f func() error) error {
		m := r.NewMutex(key("lock:", id), redsync.WithTries(1<<30), redsync.WithRetryDelay(retryDelay))
		if err := m.LockContext(ctx); err != nil {
			return err
		}
		failure := f()
		_, err := m.UnlockContext(ctx)
		return errors.Join(failure, err)
	}
}

func withRedislock(c *redislock.Client) locker {
	options := &redislock.Options{RetryStrategy: redislock.LinearBackoff(retryDelay)}
	return func(id int, f func() error) error {
		l, err := c.Obtain(ctx, key("lock:", id), 10*time.Second, options)
		if err != nil {
			return err
		}
		return errors.Join(f(), l.Release(ctx))
	}
}

func withRueidislock(s server) locker {
	l := harness.Must(rueidislock.NewLocker(rueidislock.LockerOption{
		ClientOption:   rueidis.ClientOption{InitAddress: s.addrs},
		KeyMajority:    1,
		NoLoopTracking: true,
	}))
	s.env.Defer(l.Close)
	with := func(ctx context.Context, id int, f func() error) error {
		_, release, err := l.WithContext(ctx, key("lock:", id))
		if err != nil {
			return err
		}
		defer release()
		return f()
	}
	return func(id int, f func() error) error {
		if id != 0 {
			return with(ctx, id, f)
		}
		for { // on a contended lock its last waiter can sleep for ever
			patient, cancel := context.WithTimeout(ctx, time.Second)
			err := with(patient, id, f)
			if cancel(); !errors.Is(err, context.DeadlineExceeded) {
				return err
			}
		}
	}
}
