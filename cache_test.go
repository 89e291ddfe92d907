package tyke_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testserver"
)

var (
	cacheSchema = tyke.NewSchema("cache")
	cachedText  = tyke.Key1[int, tyke.Value[string]](cacheSchema, "text:<id>")
)

func textOf(id int) tyke.Query[string] { return cachedText(id).Get().Or("") }

// A cacheRig is a DB on a server of its own, behind a proxy.
type cacheRig struct {
	*testing.T
	server *testserver.Redis
	proxy  *testserver.Proxy
	db     *tyke.DB
}

func newCacheRig(t *testing.T, server testserver.RedisOptions, options ...tyke.Option) cacheRig {
	if testserver.IsKvrocks() {
		t.Skip("Kvrocks has no client tracking")
	}
	r := cacheRig{T: t, server: testserver.NewRedis(t, server)}
	r.proxy = testserver.NewProxy(t, r.server.Addr)
	r.open(r.proxy.URL(r.server.URL())+"?timeout=1m", options...)
	return r
}

func (r *cacheRig) open(url string, options ...tyke.Option) {
	db, err := tyke.Open(r.Context(), url, options...)
	r.ok(err)
	r.db = db
	r.Cleanup(func() { db.Close() })
}

func (r cacheRig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// cli runs a command on the server, not through the proxy.
func (r cacheRig) cli(args ...string) any {
	r.Helper()
	reply, err := r.server.Do(args...)
	r.ok(err)
	return reply
}

func (r cacheRig) until(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

// reads checks one cached read.
func (r cacheRig) reads(id int, want string) {
	r.Helper()
	if got, err := textOf(id).Cached().Do(r.Context(), r.db); got != want || err != nil {
		r.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

// warm repeats a query until the cache alone answers it with want.
func warm[T any](r cacheRig, q tyke.Query[T], want T) {
	r.Helper()
	r.until(fmt.Sprintf("the cache holds %.40v", want), func() bool {
		before := r.db.Stats()
		got, err := q.Do(r.Context(), r.db)
		after := r.db.Stats()
		return err == nil && fmt.Sprint(got) == fmt.Sprint(want) && after.CacheHits > before.CacheHits && after.CacheMisses == before.CacheMisses
	})
}

func upTo(n int) []int {
	ids := make([]int, n)
	for i := range ids {
		ids[i] = i
	}
	return ids
}

func TestCacheHitsNeedNoServer(t *testing.T) {
	t.Parallel()
	r := newCacheRig(t, testserver.RedisOptions{})
	r.cli("MSET", "cache:text:0", "a", "cache:text:1", "b")
	view := tyke.View(func(ctx context.Context, r tyke.Reader) ([]string, error) {
		a, errA := textOf(0).Do(ctx, r)
		b, errB := textOf(1).Do(ctx, r)
		return []string{a, b}, errors.Join(errA, errB)
	})
	queries := []tyke.Query[[]string]{
		view.Cached(),
		tyke.Each(upTo(2), textOf).Cached(),
		tyke.Each(upTo(2), func(id int) tyke.Query[string] { return textOf(id).Cached() }),
	}
	gets := func() string {
		calls, err := r.server.Info("cmdstat_get")
		r.ok(err)
		return calls
	}
	r.until("all are answered without a GET", func() bool {
		before := gets()
		for _, q := range queries {
			warm(r, q, []string{"a", "b"})
		}
		return before != "" && gets() == before
	})
}

func TestCacheIsLeftOutOfTransactions(t *testing.T) {
	t.Parallel()
	r := newCacheRig(t, testserver.RedisOptions{})
	set := tyke.Key[tyke.Set[int]](tyke.NewSchema("cache"), "set")
	warm(r, textOf(0).Cached(), "")
	warm(r, set.Len().Cached(), 0)
	before := r.db.Stats().CacheHits
	read := func(ctx context.Context, r tyke.Reader) (string, error) { return textOf(0).Cached().Do(ctx, r) }
	for _, op := range []tyke.Op{
		tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) { _, err := read(ctx, r); return nil, err }),
		tyke.View(read),
		tyke.Atomic(tyke.View(read).Cached(), cachedText(1).Set("a")),
		tyke.Atomic(textOf(0).Cached(), textOf(1)),
		tyke.MustCount(set.Len().Cached(), 0, 0),
	} {
		r.ok(tyke.Pipeline(op).Do(t.Context(), r.db))
	}
	if hits := r.db.Stats().CacheHits - before; hits != 0 {
		t.Errorf("%d reads came from the cache", hits)
	}
}

func TestCacheIsEmptiedByAReconnect(t *testing.T) {
	t.Parallel()
	r := newCacheRig(t, testserver.RedisOptions{})
	for name, upset := range map[string]func(){
		"cut":     r.proxy.CutAll,
		"flush":   func() { r.cli("FLUSHALL") },
		"restart": func() { r.ok(r.server.Restart()) },
	} {
		r.cli("SET", "cache:text:0", name)
		warm(r, textOf(0).Cached(), name)
		upset()
		r.until("the "+name+" has emptied the cache", func() bool { return r.db.Stats().CacheBytes == 0 })
	}
}

func TestCacheShowsAWriteOfUnknownOutcome(t *testing.T) {
	t.Parallel()
	r := newCacheRig(t, testserver.RedisOptions{})
	warm(r, textOf(0).Cached(), "")
	resume := r.proxy.Stall() // so no report arrives
	defer resume()
	var err error
	r.until("the write is sent", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		err = cachedText(0).Set("new").Do(ctx, r.db)
		return errors.Is(err, tyke.ErrOutcomeUnknown)
	})
	if stats := r.db.Stats(); stats.CacheBytes != 0 || stats.Unknown != 1 {
		t.Errorf("after %v: %+v", err, stats)
	}
}

// When nothing comes from the server, only the cache's own clock can end an entry.
func TestCacheOnAStalledConnection(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ ttl, bound time.Duration }{
		"a deadline ends an entry": {700 * time.Millisecond, 700 * time.Millisecond},
		"silence ends an entry":    {time.Hour, 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newCacheRig(t, testserver.RedisOptions{})
			r.until("the value is cached", func() bool {
				r.ok(cachedText(0).Set("old", tyke.ExpireIn(test.ttl)).Do(t.Context(), r.db))
				got, _ := textOf(0).Cached().Do(t.Context(), r.db)
				return got == "old" && r.db.Stats().CacheBytes > 0
			})
			resume := r.proxy.Stall()
			r.cli("SET", "cache:text:0", "new")
			time.Sleep(test.bound + time.Millisecond)
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			if got, err := textOf(0).Cached().Do(ctx, r.db); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("read %q, %v", got, err)
			}
			resume()
			warm(r, textOf(0).Cached(), "new")
		})
	}
}

func TestCacheReadsThroughWhereItCannotWork(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		denied, query string
		option        tyke.Option
	}{
		"no tracking": {denied: "-client|tracking"},
		"no deadline": {denied: "-pexpiretime"},
		"RESP2":       {query: "?protocol=2"},
		"turned off":  {option: tyke.CacheSize(0)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newCacheRig(t, testserver.RedisOptions{Users: []string{strings.TrimSpace("ada on >secret ~* &* +@all " + test.denied)}})
			r.open("redis://ada:secret@"+r.server.Addr+test.query, test.option)
			for _, text := range []string{"a", "b", "c"} {
				r.cli("SET", "cache:text:0", text)
				r.reads(0, text)
				r.reads(0, text)
			}
			if stats := r.db.Stats(); stats.CacheHits != 0 || stats.CacheBytes != 0 {
				t.Errorf("%+v", stats)
			}
		})
	}
}

func TestCacheFollowsASlotAndAFailover(t *testing.T) {
	t.Parallel()
	t.Run("Cluster", func(t *testing.T) {
		t.Parallel()
		cluster, r := testserver.NewCluster(t, testserver.ClusterOptions{}), cacheRig{T: t}
		r.open(cluster.URL())
		warm(r, textOf(0).Cached(), "")
		move, err := cluster.BeginMigration("cache:text:0")
		r.ok(err)
		r.ok(move.Finish()) // the old node has no key to report
		r.server = move.To
		r.cli("SET", "cache:text:0", "moved")
		warm(r, textOf(0).Cached(), "moved")
	})
	t.Run("Sentinel", func(t *testing.T) {
		t.Parallel()
		group, r := testserver.NewSentinel(t, testserver.RedisOptions{}), cacheRig{T: t}
		r.open(group.URL())
		warm(r, textOf(0).Cached(), "")
		r.ok(group.Failover())
		var err error
		r.server, err = group.Primary()
		r.ok(err)
		r.cli("SET", "cache:text:0", "promoted")
		warm(r, textOf(0).Cached(), "promoted")
	})
}

// Not parallel, since it measures the heap.
func TestCacheKeepsToItsSize(t *testing.T) {
	const size, batch, batches = 2 << 20, 500, 24
	r := newCacheRig(t, testserver.RedisOptions{}, tyke.CacheSize(size))
	heap := func() int64 {
		runtime.GC()
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	warm(r, textOf(0).Cached(), "")
	before := heap()
	for i := range batches {
		_, err := tyke.Each(upTo(batch), func(j int) tyke.Query[string] { return textOf(i*batch + j) }).Cached().Do(t.Context(), r.db)
		r.ok(err)
	}
	stats, grown := r.db.Stats(), heap()-before
	if t.Logf("%+v; the heap grew by %d KiB", stats, grown>>10); stats.CacheBytes > size || stats.CacheEvictions == 0 {
		t.Error("the cache must evict to keep to its size")
	}
	if grown > size+3<<20 { // the listener remembers some keys that nobody watches
		t.Error("evicted entries must free their memory and their watches")
	}
	if _, err := tyke.Open(t.Context(), "mem:", tyke.CacheSize(-1)); !errors.Is(err, tyke.ErrInvalid) {
		t.Errorf("a negative size gives %v", err)
	}
}
