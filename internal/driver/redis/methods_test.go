package redis_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testserver"
)

var (
	text    = tyke.Key1[string, tyke.Value[string]](schema, "text:{<tag>}")
	table   = tyke.Key1[string, tyke.Hash[int, int]](schema, "table:{<tag>}")
	limited = tyke.Key1[string, tyke.Number[int64]](schema, "limited:{<tag>}", tyke.TTL(time.Hour))
	brief   = tyke.Key[tyke.List[string]](schema, "brief", tyke.TTL(10*time.Millisecond))
	large   = strings.Repeat("x", 16<<20) // so that no round trip, however slow, is worth its way through Lua
)

func scriptCalls(t *testing.T, server *testserver.Redis) (total int) {
	t.Helper()
	for _, command := range []string{"eval", "evalsha", "eval_ro", "evalsha_ro"} {
		total += calls(t, server, command)
	}
	return total
}

// rewrite is a transaction that reads the large text, and then writes it and counts.
func rewrite() tyke.Action {
	return tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
		was, err := text("a").Get().Do(ctx, r)
		return tyke.Atomic(text("a").Set(was+"y"), counter("a").Incr(1)), err
	})
}

// follow is a View of n reads, one after another.
func follow(n int) tyke.Query[int] {
	return tyke.View(func(ctx context.Context, r tyke.Reader) (at int, err error) {
		for i := 0; i < n && err == nil; i++ {
			at, err = value("a", at).Get().Do(ctx, r)
		}
		return at, err
	})
}

func TestCommonStepsNeedNoScript(t *testing.T) {
	if testserver.IsKvrocks() {
		t.Skip("Kvrocks counts commands in another way")
	}
	t.Parallel()
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	db := open(t, server.URL())
	do(t, db, tyke.Atomic(upTo(9, func(i int) tyke.Op { return value("a", i).Set(i + 1) })...),
		set("a").Add(1, 2), list("a").PushBack(1, 2), table("a").At(1).Set(1), text("a").Set(large))
	entries := tyke.Each([]int{1, 1}, func(k int) tyke.Query[int] { return table("a").At(k).Get() })
	for _, c := range []struct {
		name    string
		run     func(context.Context, *tyke.DB) error
		command string
		times   int
	}{
		{"a View of two reads", alone(follow(2).Go), "mget", 1},
		{"a View of five reads", alone(follow(5).Go), "mget", 3},
		{"Swap", alone(value("a", 7).Swap(0).Go), "set", 1},
		{"Take of a value", alone(value("a", 8).Take().Go), "getdel", 1},
		{"Take of a set", alone(set("a").Take().Go), "spop", 1},
		{"Take of a list", alone(list("a").Take().Go), "lpop", 1},
		{"entries of one hash", alone(entries.Go), "hmget", 1},
		{"Incr under a TTL", alone(limited("a").Incr(1).Go), "incrby", 1},
		{"a large transaction", rewrite().Do, "watch", 1},
	} {
		scripts, before := scriptCalls(t, server), calls(t, server, c.command)
		ok(t, c.run(t.Context(), db))
		if got := calls(t, server, c.command) - before; got != c.times || scriptCalls(t, server) != scripts {
			t.Errorf("%s ran %s %d times and the script %d; want %d and 0", c.name, c.command, got, scriptCalls(t, server)-scripts, c.times)
		}
	}
}

// alone runs an operation with a result of any type as a step of its own.
func alone[T any](start func(context.Context, *tyke.DB) *tyke.Future[T]) func(context.Context, *tyke.DB) error {
	return func(ctx context.Context, db *tyke.DB) error {
		_, err := start(ctx, db).Wait()
		return err
	}
}

func TestLargeStepsAreAllOrNothing(t *testing.T) {
	t.Parallel()
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	db := open(t, server.URL())
	do(t, db, counter("a").Set(1<<31-1))
	is(t, tyke.Atomic(text("a").Set(large), counter("a").Incr(1)).Do(t.Context(), db), tyke.ErrOverflow)
	is(t, tyke.Atomic(text("a").Set(large), counter("a").MustNotExist()).Do(t.Context(), db), tyke.ErrCheckFailed)
	admin(t, server, "SET", set("a").Key(), "text")
	is(t, tyke.Atomic(text("a").Set(large), set("a").Add(1)).Do(t.Context(), db), tyke.ErrWrongType)
	want(t, db, text("a").Exists(), false)
}

// A step that WATCH cannot commit, because its key is hot, gets through the script.
func TestLargeStepsOnAHotKeyAllSucceed(t *testing.T) {
	t.Parallel()
	db := open(t, testserver.NewRedis(t, testserver.RedisOptions{}).URL())
	const writers, each = 4, 10
	var all sync.WaitGroup
	for range writers {
		all.Go(func() {
			for range each {
				if err := tyke.Atomic(text("a").Set(large[:2<<20]), counter("a").Incr(1)).Do(t.Context(), db); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	want(t, db, counter("a").Get(), writers*each)
}

// behindProxy opens a DB whose way to the server can be slowed or stalled.
func behindProxy(t *testing.T, server *testserver.Redis) (*tyke.DB, *testserver.Proxy) {
	t.Helper()
	proxy := testserver.NewProxy(t, server.Addr)
	return open(t, proxy.URL(server.URL())), proxy
}

func TestADeadlineThatPassesOnTheWayStillEndsItsKey(t *testing.T) {
	bothWays(t, testserver.RedisOptions{}, func(t *testing.T, server *testserver.Redis, _ bool) {
		db, proxy := behindProxy(t, server)
		want(t, db, brief.Len(), 0)
		proxy.SetDelay(30 * time.Millisecond)
		do(t, db, tyke.Atomic(brief.PushBack(large), brief.PushBack("last")))
		want(t, db, brief.Len(), 0)
	})
}

func TestSomeLargeStepsKeepToTheScript(t *testing.T) {
	if testserver.IsKvrocks() {
		t.Skip("Kvrocks counts commands in another way")
	}
	t.Parallel()
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	db, proxy := behindProxy(t, server)
	proxy.SetDelay(5 * time.Millisecond)
	do(t, db, text("a").Set(""), news.Subscribers(),
		tyke.Atomic(text("a").Set(large[:64<<10]), counter("a").Incr(1)),            // the server is too far
		tyke.Atomic(text("a").Set(large), tyke.Now(text("a")).Into(new(time.Time)))) // the time would be early
	if n := calls(t, server, "watch") + calls(t, server, "multi"); n != 1 { // that of Open
		t.Errorf("the server saw %d of WATCH and MULTI; want 1", n)
	}
}

func TestAReadThatOutlivesItsViewHarmsNoOther(t *testing.T) {
	t.Parallel()
	db, proxy := behindProxy(t, testserver.NewRedis(t, testserver.RedisOptions{}))
	do(t, db, set("a").Add(1, 2, 3))
	proxy.SetDelay(5 * time.Millisecond)
	size := func(tag string) tyke.Query[int] { return set(tag).Len() }
	total := tyke.Transform(tyke.Each([]string{"x", "y"}, size), func(n []int) (int, error) { return n[0] + n[1], nil })
	for range 20 {
		var late sync.WaitGroup
		want(t, db, tyke.View(func(ctx context.Context, r tyke.Reader) (int, error) {
			n, err := size("a").Do(ctx, r)
			late.Go(func() {
				_, _ = size("b").Do(ctx, r) // mostly too late
				want(t, db, total, 0)       //tykevet:ignore the View is over by now
			})
			time.Sleep(2 * time.Millisecond)
			return n, err
		}), 3)
		late.Wait()
	}
}

func TestAFutureGetsNoOthersRefusal(t *testing.T) {
	t.Parallel()
	server := testserver.NewRedis(t, withUser(testserver.RedisOptions{}))
	db := open(t, asUser(server.URL()))
	admin(t, server, "ACL", "SETUSER", "app", "resetkeys", allButSecret)
	for range 20 {
		allowed, denied := text("a").Set("x").Go(t.Context(), db), secret.Set(1).Go(t.Context(), db)
		_, err := text("a").Expire(time.Hour).Go(t.Context(), db).Wait()
		ok(t, err)
		_, err = allowed.Wait()
		ok(t, err)
		_, err = denied.Wait()
		mentions(t, err, "NOPERM")
	}
}
