package main

import (
	"errors"
	"strconv"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/bench/internal/harness"
)

func init() {
	harness.Add("get-1", 0.9, get(nearRedis, 1, keyCount))
	harness.Add("get-64", 1.4, get(nearRedis, 64, keyCount))
	harness.Add("get-512", 2.5, get(nearRedis, 512, keyCount))
	harness.Add("get-miss-512", 1.5, get(nearRedis, 512, keyCount/2))
	harness.Add("get-far-8", 0.9, get(farRedis, 8, keyCount))
	harness.Add("get-far-512", 1.0, get(farRedis, 512, keyCount))
	harness.Add("set-1", 0.9, set(nearRedis, 1))
	harness.Add("set-64", 1.4, set(nearRedis, 64))
	harness.Add("set-512", 2.5, set(nearRedis, 512))
	harness.Add("memory-get-64", 20, memoryGet)
	harness.Add("memory-set-64", 20, memorySet)
}

var value = tyke.Key1[int, tyke.Value[int64]](schema, "value:<id>")

// get reads values from a server that holds the first present of them.
func get(start func(*harness.Env) server, goroutines, present int) harness.Contest {
	return func(e *harness.Env) []harness.Contestant {
		s := start(e)
		s.numbers("value:").store(initialValues(present))
		return s.race(harness.Load{Goroutines: goroutines}, getWays(present))
	}
}

func getWays(present int) ways {
	// verify checks a read of id, given whether its error means a missing key.
	verify := func(id int, got int64, err error, missing bool) error {
		switch {
		case id >= present:
			return harness.Want(missing, true)
		case err != nil:
			return err
		}
		return harness.Want(got, initialValue(id))
	}
	return ways{
		tyke: func(db *tyke.DB, n int) error {
			id := harness.Draw(n, keyCount)
			got, err := value(id).Get().Do(ctx, db)
			return verify(id, got, err, errors.Is(err, tyke.ErrNotFound))
		},
		goRedis: func(c redis.UniversalClient, n int) error {
			id := harness.Draw(n, keyCount)
			got, err := c.Get(ctx, key("value:", id)).Int64()
			return verify(id, got, err, errors.Is(err, redis.Nil))
		},
		rueidis: func(c rueidis.Client, n int) error {
			id := harness.Draw(n, keyCount)
			got, err := c.Do(ctx, c.B().Get().Key(key("value:", id)).Build()).AsInt64()
			return verify(id, got, err, rueidis.IsRedisNil(err))
		},
	}
}

func set(start func(*harness.Env) server, goroutines int) harness.Contest {
	return func(e *harness.Env) []harness.Contestant {
		s := start(e)
		return s.race(overwriting(goroutines, s.numbers("value:")), setWays)
	}
}

// setWays write their own number to the key that it draws.
var setWays = ways{
	tyke: func(db *tyke.DB, n int) error {
		return value(harness.Draw(n, keyCount)).Set(int64(n)).Do(ctx, db)
	},
	goRedis: func(c redis.UniversalClient, n int) error {
		return c.Set(ctx, key("value:", harness.Draw(n, keyCount)), n, 0).Err()
	},
	rueidis: func(c rueidis.Client, n int) error {
		return c.Do(ctx, c.B().Set().Key(key("value:", harness.Draw(n, keyCount))).Value(strconv.Itoa(n)).Build()).Error()
	},
}

func memoryGet(e *harness.Env) []harness.Contestant {
	db, mini := open(e, "mem:"), startMiniredis(e)
	tykeValues(db).store(initialValues(keyCount))
	mini.numbers("value:").store(initialValues(keyCount))
	load, w := harness.Load{Goroutines: 64}, getWays(keyCount)
	return []harness.Contestant{
		by(load, harness.Tyke, db, w.tyke),
		by(load, "miniredis", mini.goRedis(), w.goRedis),
		by(load, "miniredis-auto", mini.autoPipeline(nil), w.goRedis),
	}
}

func memorySet(e *harness.Env) []harness.Contestant {
	db, mini := open(e, "mem:"), startMiniredis(e)
	onMini := overwriting(64, mini.numbers("value:"))
	return []harness.Contestant{
		by(overwriting(64, tykeValues(db)), harness.Tyke, db, setWays.tyke),
		by(onMini, "miniredis", mini.goRedis(), setWays.goRedis),
		by(onMini, "miniredis-auto", mini.autoPipeline(nil), setWays.goRedis),
	}
}

func startMiniredis(e *harness.Env) server {
	mini := harness.Must(miniredis.Run())
	e.Defer(mini.Close)
	return newServer(e, mini.Addr())
}
