package main

import (
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/bench/internal/harness"
)

func init() {
	harness.Add("record-save-64", 1.15, recordSave)
	harness.Add("record-load-64", 1.15, recordLoad)
}

// A customer has ten fields, which Tyke and go-redis store alike.
type customer struct {
	Serial  int64     `redis:"serial"`
	Name    string    `redis:"name"`
	Email   string    `redis:"email"`
	City    string    `redis:"city"`
	Plan    string    `redis:"plan"`
	Age     int       `redis:"age"`
	Orders  uint32    `redis:"orders"`
	Balance float64   `redis:"balance"`
	Active  bool      `redis:"active"`
	Joined  time.Time `redis:"joined"`
}

var customers = tyke.Key1[int, tyke.Record[customer]](schema, "customer:<id>")

func newCustomer(serial int64) customer {
	return customer{
		Serial: serial, Name: "Ada Lovelace", Email: "ada@example.org", City: "London", Plan: "yearly",
		Age: 36, Orders: 1815, Balance: 1234.5, Active: true, Joined: time.Unix(1_700_000_000, 0).UTC(),
	}
}

// customerSerials stand for whole customers, which go-redis writes and reads.
func (s server) customerSerials() numbers {
	return numbers{
		store: func(serials []int64) {
			each(s, len(serials), func(p redis.Pipeliner, id int) *redis.IntCmd {
				return p.HSet(ctx, key("customer:", id), newCustomer(serials[id]))
			})
		},
		load: func(count int) []int64 {
			hashes := each(s, count, func(p redis.Pipeliner, id int) *redis.MapStringStringCmd {
				return p.HGetAll(ctx, key("customer:", id))
			})
			return tabulate(count, func(id int) int64 {
				var c customer
				harness.Check(hashes[id].Scan(&c))
				harness.Check(harness.Want(c, newCustomer(c.Serial)))
				return c.Serial
			})
		},
	}
}

// recordSave gives go-redis the lighter task: its HSET leaves stale fields,
// while Tyke's Set replaces the hash.
func recordSave(e *harness.Env) []harness.Contestant {
	s := nearRedis(e)
	return s.race(overwriting(64, s.customerSerials()), ways{
		tyke: func(db *tyke.DB, n int) error {
			return customers(harness.Draw(n, keyCount)).Set(newCustomer(int64(n))).Do(ctx, db)
		},
		goRedis: func(c redis.UniversalClient, n int) error {
			return c.HSet(ctx, key("customer:", harness.Draw(n, keyCount)), newCustomer(int64(n))).Err()
		},
	})
}

func recordLoad(e *harness.Env) []harness.Contestant {
	s := nearRedis(e)
	s.customerSerials().store(initialValues(keyCount))
	return s.race(harness.Load{Goroutines: 64}, ways{
		tyke: func(db *tyke.DB, n int) error {
			id := harness.Draw(n, keyCount)
			got, err := customers(id).Get().Do(ctx, db)
			return errors.Join(err, harness.Want(got, newCustomer(initialValue(id))))
		},
		goRedis: func(c redis.UniversalClient, n int) error {
			id := harness.Draw(n, keyCount)
			var got customer
			err := c.HGetAll(ctx, key("customer:", id)).Scan(&got)
			return errors.Join(err, harness.Want(got, newCustomer(initialValue(id))))
		},
	})
}
