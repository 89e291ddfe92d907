package main

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/bench/internal/harness"
	"github.com/tyke-kv/tyke/objects"
)

func init() { harness.Add("compact-memory", 10, compactMemory) }

type competitor struct {
	objects.Identity[int64]
	Rating tyke.Number[int32] `tyke:"r,compact"`
}

var competitors = objects.Define[int64, competitor](schema, "c")

// compactMemory weighs one int32 field of a million objects that hold nothing
// else: in shared arrays, and in a hash for each object.
func compactMemory(e *harness.Env) []harness.Contestant {
	const count, batch = 1_000_000, 1000
	rating := func(id int) int32 { return int32(harness.Draw(id, 1<<31)) }
	ids := make([]int, count)
	for i := range ids {
		ids[i] = i + 1
	}

	// weigh fills a server of its own, once, since every round would find the same.
	weigh := func(name string, connect func(server, string) (write func([]int) error, read func(int) (int, error))) harness.Contestant {
		r := e.Redis()
		write, read := connect(newServer(e, r.Addr), r.URL())
		var bytes int64
		used := func() int64 {
			info := func(field string) int64 { return harness.Must(strconv.ParseInt(harness.Must(r.Info(field)), 10, 64)) }
			return info("used_memory") - info("mem_clients_normal")
		}
		return harness.Size(name, func() (int64, error) {
			if bytes > 0 {
				return bytes, nil
			}
			before := used()
			for some := range slices.Chunk(ids, batch) {
				if err := write(some); err != nil {
					return 0, err
				}
			}
			bytes = used() - before
			for range batch {
				id := 1 + rand.N(count)
				got, err := read(id)
				if err := errors.Join(err, harness.Want(got, int(rating(id)))); err != nil {
					return 0, errors.Join(harness.ErrWorkNotDone, err)
				}
			}
			return bytes, nil
		})
	}
	return []harness.Contestant{
		weigh(harness.Tyke, func(_ server, url string) (func([]int) error, func(int) (int, error)) {
			db := open(e, url)
			field := func(id int) tyke.Number[int32] { return competitors.At(int64(id)).Rating }
			write := func(ids []int) error {
				return tyke.ForEach(ids, func(id int) tyke.Action { return field(id).Set(rating(id)) }).Do(ctx, db)
			}
			return write, func(id int) (int, error) {
				n, err := field(id).Get().Do(ctx, db)
				return int(n), err
			}
		}),
		weigh("hashes", func(s server, _ string) (func([]int) error, func(int) (int, error)) {
			write := func(ids []int) error {
				_, err := s.admin.Pipelined(ctx, func(p redis.Pipeliner) error {
					for _, id := range ids {
						p.HSet(ctx, key("c:", id), "r", rating(id))
					}
					return nil
				})
				return err
			}
			return write, func(id int) (int, error) { return s.admin.HGet(ctx, key("c:", id), "r").Int() }
		}),
	}
}
