package main

import (
	"errors"
	"strconv"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/bench/internal/harness"
)

func init() {
	harness.AddWorstOf("shapes-64", 0.95,
		shape("increment", increment),
		shape("hash-entry", hashEntry),
		shape("set-add", setAdd),
		shape("push-pop", pushPop),
		shape("top-ten", topTen),
		shape("read-set", readSet),
		shape("read-hash", readHash),
		shape("read-list", readList),
		shape("read-sorted-set", readSortedSet),
	)
}

var (
	entries = tyke.Key1[int, tyke.Hash[int, int]](schema, "entries:<id>")
	queue   = tyke.Key1[int, tyke.List[int]](schema, "queue:<id>")
	board   = tyke.Key1[int, tyke.SortedSet[int]](schema, "board:<id>")
)

func shape(name string, work func(server) (harness.Load, ways)) harness.Part {
	return harness.Part{Name: name, Contest: func(e *harness.Env) []harness.Contestant {
		s := nearRedis(e)
		load, w := work(s)
		load.Goroutines = 64
		return s.race(load, w)
	}}
}

// growing is a load that starts from nothing, in which each operation adds one
// to the measure of the key that it draws.
func growing(s server, measure func() []int64) harness.Load {
	return harness.Load{Reset: s.flush, Check: func(done harness.Done) error {
		return same("key", measure(), draws(done, keyCount))
	}}
}

func increment(s server) (harness.Load, ways) {
	return growing(s, func() []int64 { return s.numbers("counter:").load(keyCount) }), ways{
		tyke: func(db *tyke.DB, n int) error {
			_, err := counter(harness.Draw(n, keyCount)).Incr(1).Do(ctx, db)
			return err
		},
		goRedis: func(c redis.UniversalClient, n int) error {
			return c.Incr(ctx, key("counter:", harness.Draw(n, keyCount))).Err()
		},
		rueidis: func(c rueidis.Client, n int) error {
			return c.Do(ctx, c.B().Incr().Key(key("counter:", harness.Draw(n, keyCount))).Build()).Error()
		},
	}
}

// hashEntry writes an entry, and reads it back.
func hashEntry(s server) (harness.Load, ways) {
	return growing(s, func() []int64 { return s.sizes("entries:", redis.Pipeliner.HLen) }), ways{
		tyke: func(db *tyke.DB, n int) error {
			entry := entries(harness.Draw(n, keyCount)).At(n)
			wrote := entry.Set(n).Do(ctx, db)
			got, err := entry.Get().Do(ctx, db)
			return errors.Join(wrote, err, harness.Want(got, n))
		},
		goRedis: func(c redis.UniversalClient, n int) error {
			k, field := key("entries:", harness.Draw(n, keyCount)), strconv.Itoa(n)
			wrote := c.HSet(ctx, k, field, n).Err()
			got, err := c.HGet(ctx, k, field).Int()
			return errors.Join(wrote, err, harness.Want(got, n))
		},
		rueidis: func(c rueidis.Client, n int) error {
			k, field := key("entries:", harness.Draw(n, keyCount)), strconv.Itoa(n)
			wrote := c.Do(ctx, c.B().Hset().Key(k).FieldValue().FieldValue(field, strconv.Itoa(n)).Build()).Error()
			got, err := c.Do(ctx, c.B().Hget().Key(k).Field(field).Build()).AsInt64()
			return errors.Join(wrote, err, harness.Want(int(got), n))
		},
	}
}

func setAdd(s server) (harness.Load, ways) {
	return growing(s, func() []int64 { return s.sizes("members:", redis.Pipeliner.SCard) }), ways{
		tyke: func(db *tyke.DB, n int) error {
			_, err := members(harness.Draw(n, keyCount)).Add(n).Do(ctx, db)
			return err
		},
		goRedis: func(c redis.UniversalClient, n int) error {
			return c.SAdd(ctx, key("members:", harness.Draw(n, keyCount)), n).Err()
		},
		rueidis: func(c rueidis.Client, n int) error {
			return c.Do(ctx, c.B().Sadd().Key(key("members:", harness.Draw(n, keyCount))).Member(strconv.Itoa(n)).Build()).Error()
		},
	}
}

// pushPop pushes on a list, and pops from its other end.
func pushPop(s server) (harness.Load, ways) {
	var balance atomic.Int64 // pushed less popped
	tally := func(pushed, popped int, pushErr, popErr error) error {
		if pushed != popped {
			balance.Add(int64(pushed - popped))
		}
		return errors.Join(pushErr, popErr)
	}
	load := harness.Load{Check: func(harness.Done) error {
		return errors.Join(harness.Want(balance.Load(), 0), harness.Want(harness.Must(s.admin.DBSize(ctx).Result()), 0))
	}}
	return load, ways{
		tyke: func(db *tyke.DB, n int) error {
			list := queue(harness.Draw(n, keyCount))
			_, pushErr := list.PushBack(n).Do(ctx, db)
			got, err := list.PopFront().Do(ctx, db)
			return tally(n, got, pushErr, err)
		},
		goRedis: func(c redis.UniversalClient, n int) error {
			k := key("queue:", harness.Draw(n, keyCount))
			pushErr := c.RPush(ctx, k, n).Err()
			got, err := c.LPop(ctx, k).Int()
			return tally(n, got, pushErr, err)
		},
		rueidis: func(c rueidis.Client, n int) error {
			k := key("queue:", harness.Draw(n, keyCount))
			pushErr := c.Do(ctx, c.B().Rpush().Key(k).Element(strconv.Itoa(n)).Build()).Error()
			got, err := c.Do(ctx, c.B().Lpop().Key(k).Build()).AsInt64()
			return tally(n, int(got), pushErr, err)
		},
	}
}

// topTen gives a point to one of a board's 10,000 players, and reads the ten
// best with their scores.
func topTen(s server) (harness.Load, ways) {
	const k = "board:0"
	load := harness.Load{
		Reset: func() {
			harness.Check(s.admin.ZAdd(ctx, k, tabulate(keyCount, func(id int) redis.Z { return redis.Z{Member: id} })...).Err())
		},
		Check: func(done harness.Done) error {
			scores := harness.Must(s.admin.ZMScore(ctx, k, tabulate(keyCount, strconv.Itoa)...).Result())
			return same("score", tabulate(keyCount, func(id int) int64 { return int64(scores[id]) }), draws(done, keyCount))
		},
	}
	verify := func(scoreErr error, top []tyke.Scored[int], err error) error {
		return errors.Join(scoreErr, err, harness.Want(len(top) == 10 && top[0].Score >= 1, true))
	}
	return load, ways{
		tyke: func(db *tyke.DB, n int) error {
			_, scoreErr := board(0).Incr(harness.Draw(n, keyCount), 1).Do(ctx, db)
			top, err := board(0).RangeScored(tyke.Top(10)).Do(ctx, db)
			return verify(scoreErr, top, err)
		},
		goRedis: func(c redis.UniversalClient, n int) error {
			scoreErr := c.ZIncrBy(ctx, k, 1, strconv.Itoa(harness.Draw(n, keyCount))).Err()
			top, err := goRedisScores(c.ZRevRangeWithScores(ctx, k, 0, 9).Result())
			return verify(scoreErr, top, err)
		},
		rueidis: func(c rueidis.Client, n int) error {
			scoreErr := c.Do(ctx, c.B().Zincrby().Key(k).Increment(1).Member(strconv.Itoa(harness.Draw(n, keyCount))).Build()).Error()
			top, err := rueidisScores(c.Do(ctx, c.B().Zrevrange().Key(k).Start(0).Stop(9).Withscores().Build()).AsZScores())
			return verify(scoreErr, top, err)
		},
	}
}

// The parts that read whole collections draw from a few, each holding the
// numbers below collectionSize.
const collections, collectionSize = 16, 1000

// fill adds each element to each of the collections with a prefix.
func (s server) fill(prefix string, add func(p redis.Pipeliner, key string, element int) *redis.IntCmd) {
	each(s, collections*collectionSize, func(p redis.Pipeliner, i int) *redis.IntCmd {
		return add(p, key(prefix, i/collectionSize), i%collectionSize)
	})
}

// complete checks the size and the sum of a collection that was read.
func complete(size, sum int, err error) error {
	return errors.Join(err, harness.Want(size, collectionSize), harness.Want(sum, collectionSize*(collectionSize-1)/2))
}

func completeSlice[N int | int64](elements []N, err error) error {
	var sum N
	for _, element := range elements {
		sum += element
	}
	return complete(len(elements), int(sum), err)
}

func readSet(s server) (harness.Load, ways) {
	s.fill("members:", func(p redis.Pipeliner, k string, i int) *redis.IntCmd { return p.SAdd(ctx, k, i) })
	return harness.Load{}, ways{
		tyke: func(db *tyke.DB, n int) error {
			return completeSlice(members(harness.Draw(n, collections)).Get().Do(ctx, db))
		},
		goRedis: func(c redis.UniversalClient, n int) error {
			return completeSlice(parseInts(c.SMembers(ctx, key("members:", harness.Draw(n, collections))).Result()))
		},
		rueidis: func(c rueidis.Client, n int) error {
			return completeSlice(c.Do(ctx, c.B().Smembers().Key(key("members:", harness.Draw(n, collections))).Build()).AsIntSlice())
		},
	}
}

func readList(s server) (harness.Load, ways) {
	s.fill("queue:", func(p redis.Pipeliner, k string, i int) *redis.IntCmd { return p.RPush(ctx, k, i) })
	return harness.Load{}, ways{
		tyke: func(db *tyke.DB, n int) error {
			return completeSlice(queue(harness.Draw(n, collections)).Get().Do(ctx, db))
		},
		goRedis: func(c redis.UniversalClient, n int) error {
			return completeSlice(parseInts(c.LRange(ctx, key("queue:", harness.Draw(n, collections)), 0, -1).Result()))
		},
		rueidis: func(c rueidis.Client, n int) error {
			return completeSlice(c.Do(ctx, c.B().Lrange().Key(key("queue:", harness.Draw(n, collections))).Start(0).Stop(-1).Build()).AsIntSlice())
		},
	}
}

func readHash(s server) (harness.Load, ways) {
	s.fill("entries:", func(p redis.Pipeliner, k string, i int) *redis.IntCmd { return p.HSet(ctx, k, i, i) })
	verify := func(hash map[int]int, err error) error {
		return errors.Join(err, harness.Want(len(hash), collectionSize), harness.Want(hash[collectionSize-1], collectionSize-1))
	}
	return harness.Load{}, ways{
		tyke: func(db *tyke.DB, n int) error {
			return verify(entries(harness.Draw(n, collections)).Get().Do(ctx, db))
		},
		goRedis: func(c redis.UniversalClient, n int) error {
			return verify(parseIntMap(c.HGetAll(ctx, key("entries:", harness.Draw(n, collections))).Result()))
		},
		rueidis: func(c rueidis.Client, n int) error {
			return verify(parseIntMap(c.Do(ctx, c.B().Hgetall().Key(key("entries:", harness.Draw(n, collections))).Build()).AsStrMap()))
		},
	}
}

func readSortedSet(s server) (harness.Load, ways) {
	s.fill("board:", func(p redis.Pipeliner, k string, i int) *redis.IntCmd {
		return p.ZAdd(ctx, k, redis.Z{Member: i, Score: float64(i)})
	})
	verify := func(all []tyke.Scored[int], err error) error {
		sum := 0
		for _, scored := range all {
			sum += (scored.Member + int(scored.Score)) / 2
		}
		return complete(len(all), sum, err)
	}
	return harness.Load{}, ways{
		tyke: func(db *tyke.DB, n int) error {
			return verify(board(harness.Draw(n, collections)).Get().Do(ctx, db))
		},
		goRedis: func(c redis.UniversalClient, n int) error {
			return verify(goRedisScores(c.ZRangeWithScores(ctx, key("board:", harness.Draw(n, collections)), 0, -1).Result()))
		},
		rueidis: func(c rueidis.Client, n int) error {
			k := key("board:", harness.Draw(n, collections))
			return verify(rueidisScores(c.Do(ctx, c.B().Zrange().Key(k).Min("0").Max("-1").Withscores().Build()).AsZScores()))
		},
	}
}

// The peers decode by hand. Each of these takes a client's result and error.

func parseInts(texts []string, err error) ([]int, error) {
	ints := make([]int, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		ints[i], err = strconv.Atoi(texts[i])
	}
	return ints, err
}

func parseIntMap(texts map[string]string, err error) (map[int]int, error) {
	ints := make(map[int]int, len(texts))
	for field, text := range texts {
		k, kErr := strconv.Atoi(field)
		v, vErr := strconv.Atoi(text)
		if kErr != nil || vErr != nil {
			return nil, errors.Join(kErr, vErr)
		}
		ints[k] = v
	}
	return ints, err
}

func goRedisScores(zs []redis.Z, err error) ([]tyke.Scored[int], error) {
	scored := make([]tyke.Scored[int], len(zs))
	for i := 0; i < len(zs) && err == nil; i++ {
		scored[i].Score = zs[i].Score
		scored[i].Member, err = strconv.Atoi(zs[i].Member.(string))
	}
	return scored, err
}

func rueidisScores(zs []rueidis.ZScore, err error) ([]tyke.Scored[int], error) {
	scored := make([]tyke.Scored[int], len(zs))
	for i := 0; i < len(zs) && err == nil; i++ {
		scored[i].Score = zs[i].Score
		scored[i].Member, err = strconv.Atoi(zs[i].Member)
	}
	return scored, err
}
