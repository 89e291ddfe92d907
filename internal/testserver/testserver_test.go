package testserver

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantReply(t *testing.T, r *Redis, want any, args ...string) {
	t.Helper()
	if got, err := r.Do(args...); err != nil || got != want {
		t.Fatalf("%v = %v, %v; want %v", args, got, err, want)
	}
}

func wantRefusal(t *testing.T, r *Redis, want string, args ...string) {
	t.Helper()
	if got, err := r.Do(args...); err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("%v = %v, %v; want the error %q", args, got, err, want)
	}
}

func TestRedisRestartsAndPauses(t *testing.T) {
	t.Parallel()
	r := NewRedis(t, RedisOptions{Durable: true})
	wantReply(t, r, nil, "GET", "k")
	wantReply(t, r, int64(1), "INCR", "k")
	r.Stop()
	wantRefusal(t, r, "refused", "PING")
	check(t, r.Start())
	if port, err := r.Info("tcp_port"); port != r.port {
		t.Fatalf("tcp_port = %q, %v; want %s", port, err, r.port)
	}

	check(t, r.Pause())
	answered := make(chan error)
	go func() { answered <- r.expect("1", "GET", "k") }()
	select {
	case err := <-answered:
		t.Fatalf("a paused server answered: %v", err)
	case <-time.After(100 * time.Millisecond):
	}
	check(t, r.Resume())
	check(t, <-answered)
}

func TestRedisWithTLSAndUsers(t *testing.T) {
	t.Parallel()
	r := NewRedis(t, RedisOptions{TLS: true, Password: "root", Users: []string{"ada on >secret ~app:* +@all"}})
	wantReply(t, r, "OK", "AUTH", "ada", "secret")
	wantRefusal(t, &Redis{Addr: r.Addr, TLSConfig: r.TLSConfig}, "NOAUTH", "GET", "k")
	if _, err := os.Stat(r.Socket); err != nil {
		t.Error(err)
	}
}

func TestBadArgumentsShowTheLog(t *testing.T) {
	t.Parallel()
	NewRedis(t, RedisOptions{Args: []string{"--maxmemory", "8mb"}})
	_, err := StartRedis(RedisOptions{Args: []string{"--no-such-setting", "1"}})
	if !errors.Is(err, errExited) || !strings.Contains(err.Error(), "no-such-setting") {
		t.Fatalf("got %v", err)
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, ClusterOptions{Replicas: true})
	owner := func() (int, *Redis) {
		shard, err := c.Shard("{k}")
		check(t, err)
		primary, err := c.Primary(shard)
		check(t, err)
		return shard, primary
	}
	_, first := owner()
	wantReply(t, first, "OK", "MSET", "{k}a", "1", "{k}b", "2")

	m, err := c.BeginMigration("{k}")
	check(t, err)
	check(t, m.Move("{k}a"))
	wantRefusal(t, first, "ASK", "GET", "{k}a")
	check(t, m.Finish())
	wantRefusal(t, first, "MOVED", "GET", "{k}b")

	shard, second := owner()
	check(t, c.Failover(shard))
	wantRefusal(t, second, "MOVED", "GET", "{k}b")

	_, third := owner()
	third.Stop()
	check(t, c.Settle())
	wantReply(t, second, "2", "GET", "{k}b")
}

func TestSentinel(t *testing.T) {
	t.Parallel()
	s := NewSentinel(t, RedisOptions{TLS: true, Password: "secret"})
	for _, want := range []*Redis{s.Nodes[1], s.Nodes[0]} {
		check(t, s.Failover())
		got, err := s.Primary()
		check(t, err)
		if got != want {
			t.Fatalf("the primary is %s, want %s", got.Addr, want.Addr)
		}
		wantReply(t, got, "OK", "SET", "k", "v")
	}
}

func TestPostgresRestarts(t *testing.T) {
	t.Parallel()
	p := NewPostgres(t, "-c", "fsync=off")
	url := p.NewDatabase(t)
	check(t, p.Restart())
	name, err := p.Query("SELECT datname FROM pg_database WHERE datname LIKE 'test%'")
	if err != nil || p.url(name) != url {
		t.Fatalf("found the database %q, %v; want that of %s", name, err, url)
	}
}

// child reruns the current test in another process.
func child(t *testing.T, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), "TYKE_CHILD=1"), env...)
	return cmd
}

func TestServersDieWithTheProcess(t *testing.T) {
	t.Parallel()
	r := SharedRedis(t)
	if os.Getenv("TYKE_CHILD") != "" {
		fmt.Println("server", r.running.Pid, r.dir, r.Addr)
		time.Sleep(patience)
		return
	}
	cmd := child(t)
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	var pid int
	var dir, addr string
	for lines := bufio.NewScanner(out); addr == "" && lines.Scan(); {
		_, _ = fmt.Sscanf(lines.Text(), "server %d %s %s", &pid, &dir, &addr)
	}
	orphan := &Redis{Addr: addr}
	wantReply(t, orphan, "PONG", "PING")
	check(t, cmd.Process.Kill())
	_ = cmd.Wait()
	check(t, await("the orphan to go", func() error {
		if _, err := os.Stat(dir); err == nil || orphan.expect("PONG", "PING") == nil {
			return fmt.Errorf("process %d or %s is left", pid, dir)
		}
		return nil
	}))
}

func TestMissingProgram(t *testing.T) {
	t.Parallel()
	if os.Getenv("TYKE_CHILD") != "" {
		SharedRedis(t)
		return
	}
	for setting, want := range map[string]string{"CI=": "--- SKIP", "CI=true": "--- FAIL", "TYKE_REQUIRE_SERVERS=1": "--- FAIL"} {
		out, _ := child(t, "TYKE_REDIS_SERVER=absent-server", "CI=", "TYKE_REQUIRE_SERVERS=", setting).CombinedOutput()
		if !strings.Contains(string(out), want) || !strings.Contains(string(out), "absent-server is not installed") {
			t.Errorf("with %s, want %s and its reason in:\n%s", setting, want, out)
		}
	}
}
