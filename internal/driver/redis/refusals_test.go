package redis_test

import (
	"errors"
	"math"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testserver"
)

var (
	expiring = tyke.Key1[string, tyke.Counters[string, int8]](schema, "expiring:{<tag>}", tyke.TTL(time.Hour))
	scores   = tyke.Key2[string, int, tyke.SortedSet[int]](schema, "scores:{<tag>}:<n>")
)

func TestADeniedCommandStopsItsWholeStep(t *testing.T) {
	bothWays(t, withUser(testserver.RedisOptions{}), func(t *testing.T, server *testserver.Redis, _ bool) {
		db := open(t, asUser(server.URL()))
		do(t, db, scores("a", 0).Add(1, 1), value("a", 1).Set(1))
		move := scores("a", 0).MoveTo(scores("a", 1), tyke.Ranks(0, -1))
		for rule, op := range map[string]tyke.Op{
			"-sadd":         set("a").Add(1),
			"-unlink":       value("a", 1).DeleteIfEqual(1),
			"-pexpireat":    expiring("a").At("x").Incr(1),
			"-pexpiretime":  expiring("a").At("x").Incr(1),
			"-time":         scores("a", 1).AddFromNow(1, time.Second),
			"-zrem":         move,
			"-zunionstore":  scores("a", 1).Store(tyke.Union(scores("a", 0).Times(1))),
			"resetchannels": news.Publish(1),
		} {
			admin(t, server, "ACL", "SETUSER", "app", rule)
			err := tyke.Atomic(list("a").PushBack(1), op).Do(t.Context(), db)
			if mentions(t, err, "NOPERM"); errors.Is(err, tyke.ErrPartial) || errors.Is(err, tyke.ErrOutcomeUnknown) {
				t.Errorf("%s: %v", rule, err)
			}
			admin(t, server, "ACL", "SETUSER", "app", "+@all", "allchannels")
			want(t, db, list("a").Len(), 0)
			want(t, db, scores("a", 1).Len(), 0)
			want(t, db, expiring("a").Len(), 0)
		}
	})
}

func TestDenyingMultiLaterRepeatsNoWrite(t *testing.T) {
	bothWays(t, withUser(testserver.RedisOptions{}), func(t *testing.T, server *testserver.Redis, scripted bool) {
		db := open(t, asUser(server.URL()))
		admin(t, server, "ACL", "SETUSER", "app", "-multi")
		is(t, tyke.Atomic(list("a").PushBack(1), list("a").PushBack(2)).Do(t.Context(), db), tyke.ErrOutcomeUnknown)
		want(t, db, list("a").Len(), 2)
		if again := tyke.Atomic(list("a").PushBack(1), list("a").PushBack(2)).Do(t.Context(), db); scripted {
			ok(t, again)
		} else {
			mentions(t, again, "multi")
			want(t, db, list("a").Len(), 2)
		}
	})
}

func TestAnOverflowCreatesNoExpiringNumber(t *testing.T) {
	t.Parallel()
	db := open(t, testserver.NewRedis(t, testserver.RedisOptions{}).URL())
	n := tyke.Key[tyke.Number[int64]](tyke.NewSchema(""), "n", tyke.TTL(time.Hour))
	is(t, tyke.Atomic(n.Decr(math.MinInt64)).Do(t.Context(), db), tyke.ErrOverflow)
	want(t, db, n.Exists(), false)
}

func TestADenialHarmsNobodyElse(t *testing.T) {
	bothWays(t, withUser(testserver.RedisOptions{}), func(t *testing.T, server *testserver.Redis, _ bool) {
		admin(t, server, "ACL", "SETUSER", "app", "resetkeys", allButSecret, "-sadd")
		db := open(t, asUser(server.URL()))
		denied := []tyke.Op{secret.Set(1), secret.Get(), tyke.Atomic(list("0").PushBack(1), secret.Set(1)), tyke.Atomic(list("0").PushBack(1), set("0").Add(1))}
		var callers sync.WaitGroup
		for i := range 32 {
			tag := strconv.Itoa(i + 1)
			callers.Go(func() {
				for n := range 10 {
					mentions(t, tyke.Atomic(denied[(i+n)%len(denied)]).Do(t.Context(), db), "NOPERM")
					is(t, value(tag, 0).Set(n).Do(t.Context(), db), nil)
					want(t, db, value(tag, 0).Get(), n)
					is(t, tyke.Atomic(counter(tag).Incr(1), list(tag).PushBack(n)).Do(t.Context(), db), nil)
				}
			})
		}
		callers.Wait()
		want(t, db, list("0").Len(), 0)

		err := tyke.Pipeline(value("p", 0).Set(1), secret.Set(1), value("p", 1).Set(1), list("p").PushBack(1)).Do(t.Context(), db)
		mentions(t, err, secret.Key())
		want(t, db, value("p", 0).Get(), 1)
		want(t, db, value("p", 1).Get(), 1)
		want(t, db, list("p").Len(), 1)
	})
}

func TestAFullServer(t *testing.T) {
	bothWays(t, withUser(testserver.RedisOptions{}), func(t *testing.T, server *testserver.Redis, scripted bool) {
		db := open(t, server.URL())
		do(t, db, value("a", 0).Set(1), value("a", 1).Set(1), list("a").PushBack(1, 2, 3), set("a").Add(1, 2))
		admin(t, server, "CONFIG", "SET", "maxmemory", "1")
		for _, db := range []*tyke.DB{db, open(t, server.URL())} {
			for _, growing := range []tyke.Op{value("a", 2).Set(1), counter("a").Incr(1), set("a").Set([]int{9})} {
				is(t, tyke.Atomic(growing).Do(t.Context(), db), tyke.ErrFull)
				is(t, tyke.Atomic(value("a", 0).Delete(), growing).Do(t.Context(), db), tyke.ErrFull)
			}
			for range 3 { // after a miss, reads go differently
				want(t, db, value("a", 0).Get(), 1)
				want(t, db, value("a", 2).Get().Or(-1), -1)
			}
			do(t, db, list("a").PopFront())
		}
		want(t, db, set("a").Len(), 2)
		if !scripted { // Redis refuses whatever is queued after MULTI
			return
		}
		do(t, db,
			tyke.Atomic(value("a", 0).Get(), value("a", 2).Get().Or(0)),
			tyke.Atomic(list("a").Len(), set("a").Len()),
			tyke.Atomic(value("a", 0).MustEqual(1), list("a").PopFront(), set("a").Remove(1)),
			value("a", 0).DeleteIfEqual(1), value("a", 1).Take(), set("a").Set(nil))
		want(t, db, set("a").Len(), 0)
		want(t, db, value("a", 0).Exists(), false)

		is(t, tyke.Atomic(tyke.Overdraw(set("a").Add(1)), counter("a").Incr(1)).Do(t.Context(), db), tyke.ErrFull)
		do(t, db, tyke.Overdraw(value("a", 0).Set(7)), tyke.Overdraw(tyke.Atomic(set("a").Add(2), counter("a").Incr(1))))
		want(t, db, value("a", 0).Get(), 7)
		want(t, db, set("a").Len(), 1)
	})
}

func TestWithoutScriptsRivalsAllSucceed(t *testing.T) {
	t.Parallel()
	server := testserver.NewRedis(t, bare(testserver.RedisOptions{}))
	dbs := []*tyke.DB{open(t, server.URL()), open(t, server.URL()), open(t, server.URL())}
	const rivals, turns = 24, 5
	do(t, dbs[0], scores("a", 0).AddMany(upTo(rivals*turns, func(n int) tyke.Scored[int] { return tyke.Scored[int]{Member: n, Score: 1} })))
	var callers sync.WaitGroup
	for i := range rivals {
		callers.Go(func() {
			for range turns {
				for _, op := range []tyke.Op{counter("a").Incr(1), expiring("a").At("x").Incr(1), scores("a", 0).MoveTo(scores("a", 1), tyke.Ranks(0, 0))} {
					is(t, tyke.Atomic(op).Do(t.Context(), dbs[i%len(dbs)]), nil)
				}
			}
		})
	}
	callers.Wait()
	want(t, dbs[0], counter("a").Get(), rivals*turns)
	want(t, dbs[0], expiring("a").At("x").Get(), rivals*turns)
	want(t, dbs[0], scores("a", 1).Len(), rivals*turns)
	if calls(t, server, "watch") < 3*rivals*turns {
		t.Error("the steps did not go through WATCH")
	}
}

func TestAMissingCommandIsNamed(t *testing.T) {
	t.Parallel()
	step := tyke.Atomic(list("a").PushBack(1), expiring("a").At("x").Incr(1))
	for _, command := range []string{"WATCH", "MULTI", "TIME", "PEXPIRETIME", "HSET", "SUBSCRIBE"} {
		t.Run(command, func(t *testing.T) {
			db := open(t, testserver.NewRedis(t, without(command, bare(testserver.RedisOptions{}))).URL())
			if command == "SUBSCRIBE" {
				_, err := news.Subscribe(t.Context(), db)
				mentions(t, err, command)
				return
			}
			mentions(t, step.Do(t.Context(), db), command)
			want(t, db, list("a").Len(), 0)
		})
	}
}

func TestWithoutMultiTheScriptServes(t *testing.T) {
	t.Parallel()
	db := open(t, testserver.NewRedis(t, without("MULTI", testserver.RedisOptions{})).URL())
	do(t, db, set("a").Add(1), set("a").Set([]int{2, 3}), tyke.Atomic(set("a").Len(), list("a").Len()))
	want(t, db, set("a").Len(), 2)
}
