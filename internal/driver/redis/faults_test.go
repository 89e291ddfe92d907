package redis_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testserver"
)

// A fault is injected a number of times, and is over when inject returns.
type fault struct {
	times  int
	inject func()
}

func TestFaultsUnderLoad(t *testing.T) {
	bothWays(t, withUser(testserver.RedisOptions{Durable: true}), func(t *testing.T, server *testserver.Redis, scripted bool) {
		proxy := testserver.NewProxy(t, server.Addr)
		db := open(t, asUser(proxy.URL(server.URL()))+"?timeout=1s")
		l := startLoad(t, db)

		var plan []func()
		for _, f := range faults(t, server, proxy, l, scripted) {
			if os.Getenv("TYKE_SOAK") != "" {
				f.times *= 10
			} else if !scripted {
				f.times = (f.times + 3) / 4
			}
			plan = append(plan, slices.Repeat([]func(){f.inject}, f.times)...)
		}
		rand.New(rand.NewPCG(1, 1)).Shuffle(len(plan), func(i, j int) { plan[i], plan[j] = plan[j], plan[i] })
		for i, inject := range plan {
			if inject(); i%10 == 0 { // the others strike while it recovers
				l.resumes()
			}
		}
		l.audit()
		t.Logf("%d faults", len(plan))

		ok(t, db.Close())
		eventually(t, "every connection is closed", func() bool { return proxy.Connections() == 0 })
	})
}

func faults(t *testing.T, server *testserver.Redis, proxy *testserver.Proxy, l *load, scripted bool) []fault {
	commit, flushes := "EXEC", 0
	if scripted {
		commit, flushes = "EVAL", 50
	}
	cut := func(when testserver.Cut, marker string) func() {
		return func() {
			select {
			case <-proxy.CutNext(when, marker):
			case <-time.After(patience):
				t.Fatalf("no request with %q came", marker)
			}
		}
	}
	// A condition lasts until the callers have made some calls under it.
	during := func(begin, end []string) func() {
		return func() {
			admin(t, server, begin...)
			until := l.numbers.Load() + 4*workerCount
			eventually(t, "calls are made", func() bool { return l.numbers.Load() >= until || t.Failed() })
			admin(t, server, end...)
		}
	}
	stall := func(d time.Duration) func() {
		return func() {
			defer proxy.Stall()()
			time.Sleep(d)
		}
	}
	return []fault{
		{150, cut(testserver.BeforeRequest, commit)},
		{150, cut(testserver.MidRequest, commit)},
		{100, cut(testserver.MidRequest, "")},
		{200, cut(testserver.BeforeReply, commit)},
		{100, cut(testserver.BeforeReply, "")},
		{100, func() { proxy.CutAll(); l.resumes() }},
		{60, stall(3 * time.Millisecond)},
		{2, stall(time.Second)},
		{2, func() {
			ok(t, server.Pause())
			time.Sleep(time.Second)
			ok(t, server.Resume())
		}},
		{6, func() { ok(t, server.Restart()) }},
		{flushes, func() { admin(t, server, "SCRIPT", "FLUSH") }},
		{50, during([]string{"CONFIG", "SET", "maxmemory", "1"}, []string{"CONFIG", "SET", "maxmemory", "0"})},
		{50, during([]string{"ACL", "SETUSER", "app", "resetkeys", allButSecret}, []string{"ACL", "SETUSER", "app", "allkeys"})},
	}
}

// notSent checks that err promises that nothing was applied.
func notSent(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, tyke.ErrUnavailable) || errors.Is(err, tyke.ErrOutcomeUnknown) || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got the error %v; want ErrUnavailable alone", err)
	}
}

func idleUntilHungUp(t *testing.T, proxy *testserver.Proxy) {
	t.Helper()
	eventually(t, "the connections are gone", func() bool { return proxy.Connections() == 0 })
	time.Sleep(5 * time.Millisecond)
}

func TestCallsToADeadServerEndByDefault(t *testing.T) {
	t.Parallel()
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	proxy := testserver.NewProxy(t, server.Addr)
	db := open(t, proxy.URL(server.URL()))
	do(t, db, value("a", 0).Set(0))
	ok(t, server.Pause())

	// One after another, the calls would take hours.
	const stated, slack = 10 * time.Second, 10 * time.Second
	began := time.Now()
	var callers sync.WaitGroup
	for n := range 5000 {
		callers.Go(func() {
			if err := value("a", n).Set(n).Do(context.Background(), db); !errors.Is(err, tyke.ErrOutcomeUnknown) {
				notSent(t, err)
			}
		})
	}
	callers.Wait()
	if took := time.Since(began); took > stated+slack {
		t.Errorf("the calls took %v", took)
	}
	if n := proxy.Connections(); n > 100 {
		t.Errorf("%d connections were opened", n)
	}
	ok(t, server.Resume())
	do(t, db, value("a", 0).Set(1))

	server.Stop()
	idleUntilHungUp(t, proxy)
	notSent(t, value("a", 0).Set(2).Do(context.Background(), db))
}

// This test weighs the heap, so it runs alone.
func TestCallersWhoGiveUpLeaveNothingBehind(t *testing.T) {
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	db := open(t, server.URL())
	text := tyke.Key[tyke.Value[string]](tyke.NewSchema(""), "text")
	ok(t, server.Pause())
	defer server.Stop()

	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			for range 64 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
				is(t, text.Set(strings.Repeat("x", 256<<10)).Do(ctx, db), context.DeadlineExceeded)
				cancel()
			}
		})
	}
	callers.Wait()
	runtime.GC()
	var stats runtime.MemStats
	if runtime.ReadMemStats(&stats); stats.HeapAlloc > 64<<20 {
		t.Errorf("of 256 MiB that callers gave up on, the heap holds %d MiB", stats.HeapAlloc>>20)
	}
}

func TestAFailedHandshakeSendsNothing(t *testing.T) {
	t.Parallel()
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	proxy := testserver.NewProxy(t, server.Addr)
	db := open(t, proxy.URL(server.URL())+"?timeout=2s")
	do(t, db, counter("a").Incr(1))

	// The server hangs up, and the proxy accepts connections that lead nowhere.
	proxy.CutAll()
	idleUntilHungUp(t, proxy)
	resume := proxy.Stall()
	_, err := counter("a").Incr(1).Do(t.Context(), db)
	notSent(t, err)
	resume()
	want(t, db, counter("a").Get(), 1)
}

func TestAWriteAfterARestartSucceeds(t *testing.T) {
	t.Parallel()
	for name, secure := range map[string]bool{"tcp": false, "tls": true} {
		t.Run(name, func(t *testing.T) {
			server := testserver.NewRedis(t, testserver.RedisOptions{Durable: true, TLS: secure})
			url := server.URL()
			if secure {
				url += "?tls_ca=" + server.CertFile
			}
			db := open(t, url)
			for range 3 {
				do(t, db, counter("a").Incr(1))
				ok(t, server.Restart())
			}
			want(t, db, counter("a").Get(), 3)
		})
	}
}

func TestCloseEndsCallsToAStalledServer(t *testing.T) {
	t.Parallel()
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	proxy := testserver.NewProxy(t, server.Addr)
	db := open(t, proxy.URL(server.URL())+"?timeout=20s")
	do(t, db, value("a", 0).Set(0))
	defer proxy.Stall()()
	call := value("a", 0).Get().Go(context.Background(), db)
	time.Sleep(50 * time.Millisecond)
	ok(t, db.Close())
	_, err := call.Wait()
	is(t, err, tyke.ErrClosed)
}
