package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/bench/internal/harness"
)

// This file loads the data before a round, and checks it afterwards.

// each runs command for the ids below count, in one pipeline, and returns the
// replies. A missing key is no failure.
func each[C redis.Cmder](s server, count int, command func(p redis.Pipeliner, id int) C) []C {
	p := s.admin.Pipeline()
	replies := make([]C, count)
	for id := range replies {
		replies[id] = command(p, id)
	}
	_, _ = p.Exec(ctx) // each reply holds its own error
	for _, reply := range replies {
		if err := reply.Err(); !errors.Is(err, redis.Nil) {
			harness.Check(err)
		}
	}
	return replies
}

func (s server) flush() { harness.Check(s.admin.FlushAll(ctx).Err()) }

// numbers gives bulk access, off the clock, to integers kept under the ids 0, 1, 2…
type numbers struct {
	store func(values []int64)
	load  func(count int) []int64 // 0 for a missing one
}

// numbers are those in the server's keys with a prefix.
func (s server) numbers(prefix string) numbers {
	return s.numbersAt(func(id int) string { return key(prefix, id) })
}

func (s server) numbersAt(key func(id int) string) numbers {
	return numbers{
		store: func(values []int64) {
			each(s, len(values), func(p redis.Pipeliner, id int) *redis.StatusCmd { return p.Set(ctx, key(id), values[id], 0) })
		},
		load: func(count int) []int64 {
			return integers(each(s, count, func(p redis.Pipeliner, id int) *redis.StringCmd { return p.Get(ctx, key(id)) }))
		},
	}
}

// sizes returns the size of each collection with a prefix, as a command tells it.
func (s server) sizes(prefix string, size func(redis.Pipeliner, context.Context, string) *redis.IntCmd) []int64 {
	replies := each(s, keyCount, func(p redis.Pipeliner, id int) *redis.IntCmd { return size(p, ctx, key(prefix, id)) })
	return tabulate(keyCount, func(id int) int64 { return replies[id].Val() })
}

func integers(replies []*redis.StringCmd) []int64 {
	values := make([]int64, len(replies))
	for i, reply := range replies {
		if reply.Err() == nil {
			values[i] = harness.Must(reply.Int64())
		}
	}
	return values
}

// tykeValues are the values in a database that no other client can read.
func tykeValues(db *tyke.DB) numbers {
	return numbers{
		store: func(values []int64) {
			harness.Check(tyke.ForEach(ids(len(values)), func(id int) tyke.Action { return value(id).Set(values[id]) }).Do(ctx, db))
		},
		load: func(count int) []int64 {
			return harness.Must(tyke.Each(ids(count), func(id int) tyke.Query[int64] { return value(id).Get().Or(0) }).Do(ctx, db))
		},
	}
}

// tabulate returns f(0), f(1)… up to count.
func tabulate[T any](count int, f func(int) T) []T {
	all := make([]T, count)
	for i := range all {
		all[i] = f(i)
	}
	return all
}

func ids(count int) []int { return tabulate(count, func(id int) int { return id }) }

// initialValue is negative, unlike an operation's number.
func initialValue(id int) int64 { return -1_000_000 - int64(id) }

func initialValues(count int) []int64 { return tabulate(count, initialValue) }

// overwriting is the load in which each operation writes its own number to the
// key that it draws.
func overwriting(goroutines int, data numbers) harness.Load {
	return harness.Load{
		Goroutines: goroutines,
		Reset:      func() { data.store(initialValues(keyCount)) },
		Check:      func(done harness.Done) error { return lastWritesStand(done, data.load(keyCount)) },
	}
}

// lastWritesStand fails unless each key that was drawn holds the number of an
// operation that drew it, and that could have been the last to do so.
func lastWritesStand(done harness.Done, values []int64) error {
	last := map[int]bool{} // by key
	for n := range done.All() {
		id := harness.Draw(n, len(values))
		stored := int(values[id])
		last[id] = stored == n || last[id] && !done.Before(stored, n)
	}
	for id, ok := range last {
		if !ok {
			return fmt.Errorf("key %d holds %d, which is not a last write to it", id, values[id])
		}
	}
	return nil
}

// draws counts how often a round drew each of the first count ids.
func draws(done harness.Done, count int) []int64 {
	counts := make([]int64, count)
	for n := range done.All() {
		counts[harness.Draw(n, count)]++
	}
	return counts
}

// same fails at the first id whose number is not the wanted one.
func same(what string, got, want []int64) error {
	for id := range want {
		if err := harness.Want(got[id], want[id]); err != nil {
			return fmt.Errorf("%s %d: %w", what, id, err)
		}
	}
	return nil
}
