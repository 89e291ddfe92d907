// Package testserver runs real servers on free loopback ports, for tests and
// benchmarks.
//
// Each kind of server has up to three constructors. StartX returns an error
// and leaves Close to the caller. NewX takes a test, and stops the server when
// that test ends. SharedX returns one server for the whole test binary, started
// on first use; it needs no TestMain. No server outlives the process that
// started it, however that process ends, and none keeps a goroutine running.
//
// A test whose server is not installed is skipped, unless CI is "true" or
// TYKE_REQUIRE_SERVERS is set: then it fails. TYKE_REDIS_SERVER names the
// program to run in place of redis-server, such as valkey-server or kvrocks.
package testserver

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"
)

// ErrNotInstalled means that a server's program was not found.
var ErrNotInstalled = errors.New("not installed")

var (
	sharedRedis    = sync.OnceValues(func() (*Redis, error) { return StartRedis(RedisOptions{}) })
	sharedCluster  = sync.OnceValues(func() (*Cluster, error) { return StartCluster(ClusterOptions{}) })
	sharedPostgres = sync.OnceValues(func() (*Postgres, error) { return StartPostgres("-c", "fsync=off") })
)

// SharedRedis returns the test binary's Redis. Tests keep apart by key prefix,
// and must not stop, flush or reconfigure it.
func SharedRedis(t testing.TB) *Redis {
	t.Helper()
	r, err := sharedRedis()
	require(t, err)
	return r
}

// SharedCluster returns the test binary's Cluster, which has no replicas.
func SharedCluster(t testing.TB) *Cluster {
	t.Helper()
	c, err := sharedCluster()
	require(t, err)
	return c
}

// SharedPostgres returns the test binary's PostgreSQL, which does not sync to
// disk. Tests keep apart by schema, or with [Postgres.NewDatabase].
func SharedPostgres(t testing.TB) *Postgres {
	t.Helper()
	p, err := sharedPostgres()
	require(t, err)
	return p
}

// NewRedis starts a Redis for one test.
func NewRedis(t testing.TB, opts RedisOptions) *Redis {
	t.Helper()
	r, err := StartRedis(opts)
	return own(t, r, err)
}

// NewCluster starts a Cluster for one test.
func NewCluster(t testing.TB, opts ClusterOptions) *Cluster {
	t.Helper()
	c, err := StartCluster(opts)
	return own(t, c, err)
}

// NewSentinel starts a primary, its replica and a sentinel for one test.
func NewSentinel(t testing.TB, opts RedisOptions) *Sentinel {
	t.Helper()
	s, err := StartSentinel(opts)
	return own(t, s, err)
}

// NewPostgres starts a PostgreSQL for one test.
func NewPostgres(t testing.TB, args ...string) *Postgres {
	t.Helper()
	p, err := StartPostgres(args...)
	return own(t, p, err)
}

// NewProxy starts a proxy to the address target for one test.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	p, err := StartProxy(target)
	return own(t, p, err)
}

func own[S interface{ Close() }](t testing.TB, server S, err error) S {
	t.Helper()
	require(t, err)
	t.Cleanup(server.Close)
	return server
}

// require ends the test if its server did not start.
func require(t testing.TB, err error) {
	t.Helper()
	required := os.Getenv("CI") == "true" || os.Getenv("TYKE_REQUIRE_SERVERS") != ""
	switch {
	case err == nil:
	case errors.Is(err, errors.ErrUnsupported):
		t.Skip(err)
	case errors.Is(err, ErrNotInstalled) && !required:
		announce(fmt.Sprintf("%v: skipping the tests that need it (make test installs it)", err))
		t.Skip(err)
	default:
		t.Fatal(err)
	}
}

var announced sync.Map

// announce shows a notice once. It goes straight to the terminal, because go
// test hides the output of a package that passes.
func announce(notice string) {
	if _, seen := announced.LoadOrStore(notice, true); seen {
		return
	}
	out := os.Stderr
	if tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		defer tty.Close()
		out = tty
	}
	fmt.Fprintln(out, notice)
}

// patience bounds every wait. It is generous, for the sake of loaded machines.
const patience = time.Minute

// await polls until ready returns nil. It gives up at once if a server exits.
func await(what string, ready func() error) error {
	deadline := time.Now().Add(patience)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := ready()
		if err == nil {
			return nil
		}
		if errors.Is(err, errExited) || time.Now().After(deadline) {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		time.Sleep(pause)
	}
}
