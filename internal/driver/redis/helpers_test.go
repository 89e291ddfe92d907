package redis_test

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testserver"
)

func TestMain(m *testing.M) {
	// rueidis sleeps before it reloads a Cluster's map, and before it closes
	// the connection to a node that left.
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/redis/rueidis.(*call).DelayDo.func1"),
		goleak.IgnoreAnyFunction("github.com/redis/rueidis.(*clusterClient)._refresh.func2"))
}

// patience bounds every wait, generously, for loaded machines.
const patience = time.Minute

// The tests' keys. Those with one tag share a Cluster slot.
var (
	schema  = tyke.NewSchema("")
	value   = tyke.Key2[string, int, tyke.Value[int]](schema, "value:{<tag>}:<n>")
	counter = tyke.Key1[string, tyke.Number[int32]](schema, "counter:{<tag>}")
	list    = tyke.Key1[string, tyke.List[int]](schema, "list:{<tag>}")
	set     = tyke.Key1[string, tyke.Set[int]](schema, "set:{<tag>}")
	news    = tyke.Key[tyke.Channel[int]](schema, "news")

	// secret is the one key that [allButSecret] leaves out.
	secret = tyke.Key[tyke.Value[int]](schema, "z:{0}")
)

const allButSecret = "~[^z]*"

// bare is a server without RESP3 and scripts.
func bare(opts testserver.RedisOptions) testserver.RedisOptions {
	for _, name := range []string{"HELLO", "EVAL", "EVAL_RO", "EVALSHA", "EVALSHA_RO", "SCRIPT", "FUNCTION", "FCALL", "FCALL_RO"} {
		opts = without(name, opts)
	}
	return opts
}

func without(command string, opts testserver.RedisOptions) testserver.RedisOptions {
	opts.Args = append(opts.Args, "--rename-command", command, "")
	return opts
}

// withUser has the user that [asUser] names, who may do everything at first.
func withUser(opts testserver.RedisOptions) testserver.RedisOptions {
	opts.Users = []string{"app on >secret ~* &* +@all"}
	return opts
}

func asUser(url string) string { return strings.Replace(url, "://", "://app:secret@", 1) }

// bothWays runs a test on a server with scripts, and on one without.
func bothWays(t *testing.T, opts testserver.RedisOptions, test func(t *testing.T, server *testserver.Redis, scripted bool)) {
	t.Parallel()
	for name, scripted := range map[string]bool{"script": true, "watch": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if scripted {
				test(t, testserver.NewRedis(t, opts), true)
			} else {
				test(t, testserver.NewRedis(t, bare(opts)), false)
			}
		})
	}
}

func open(t *testing.T, url string, options ...tyke.Option) *tyke.DB {
	t.Helper()
	var db *tyke.DB
	insist(t, func() (err error) {
		db, err = tyke.Open(t.Context(), url, options...)
		return err
	})
	t.Cleanup(func() { db.Close() })
	return db
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func is(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("got the error %v; want %v", err, target)
	}
}

func mentions(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(strings.ToLower(err.Error()), strings.ToLower(text)) {
		t.Errorf("got the error %v; want one that mentions %s", err, text)
	}
}

func do(t *testing.T, db *tyke.DB, ops ...tyke.Op) {
	t.Helper()
	for _, op := range ops {
		ok(t, tyke.Atomic(op).Do(t.Context(), db))
	}
}

func want[T comparable](t *testing.T, db *tyke.DB, q tyke.Query[T], want T) {
	t.Helper()
	if got, err := q.Do(t.Context(), db); got != want || err != nil {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func admin(t *testing.T, server *testserver.Redis, args ...string) {
	t.Helper()
	_, err := server.Do(args...)
	ok(t, err)
}

// calls returns how often the server has run or refused a command.
func calls(t *testing.T, server *testserver.Redis, command string) (total int) {
	t.Helper()
	stats, err := server.Info("cmdstat_" + command)
	ok(t, err)
	for _, count := range regexp.MustCompile(`(?:^|rejected_)calls=(\d+)`).FindAllStringSubmatch(stats, -1) {
		n, _ := strconv.Atoi(count[1])
		total += n
	}
	return total
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// insist repeats a call that a short timeout may fail on a loaded machine.
func insist(t *testing.T, call func() error) {
	t.Helper()
	var err error
	eventually(t, "the server answers", func() bool {
		err = call()
		return !errors.Is(err, tyke.ErrUnavailable) && !errors.Is(err, tyke.ErrOutcomeUnknown)
	})
	ok(t, err)
}

// hears publishes until a subscription gets a message, which it must after any gap.
func hears(t *testing.T, db *tyke.DB, sub *tyke.Subscription[int], message int) {
	t.Helper()
	eventually(t, "the subscription gets a message", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_ = news.Publish(message).Do(ctx, db) // the next try tells
		for got, err := range sub.All(ctx) {
			if err == nil && got == message {
				return true
			}
		}
		return false
	})
}

func upTo[T any](n int, f func(int) T) []T {
	all := make([]T, n)
	for i := range all {
		all[i] = f(i)
	}
	return all
}
