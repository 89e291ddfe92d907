package dial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"go.uber.org/goleak"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/testserver"
)

func TestMain(m *testing.M) {
	// rueidis lets a pending reload of a Cluster's map sleep out its second.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/redis/rueidis.(*call).DelayDo.func1"))
}

func open(t *testing.T, url string) rueidis.Client {
	t.Helper()
	client, err := Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func set(client rueidis.Client, key string) error {
	return client.Do(context.Background(), client.B().Set().Key(key).Value("v").Build()).Error()
}

// wantClient opens url, and looks for the words in what the server says of the connection.
func wantClient(t *testing.T, url string, words ...string) {
	t.Helper()
	client := open(t, url)
	info, err := client.Do(t.Context(), client.B().ClientInfo().Build()).ToString()
	for _, word := range words {
		if err != nil || !strings.Contains(info, " "+word) {
			t.Errorf("%s: CLIENT INFO = %q, %v; want %s", url, info, err, word)
		}
	}
}

func wantUnavailable(t *testing.T, url, cause string) {
	t.Helper()
	_, err := Open(t.Context(), url)
	if !errors.Is(err, driver.ErrUnavailable) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter") {
		t.Errorf("%s: %v; want ErrUnavailable for %q, without the password", url, err, cause)
	}
}

func TestStandalone(t *testing.T) {
	t.Parallel()
	r := testserver.NewRedis(t, testserver.RedisOptions{Password: "hunter2", Users: []string{
		"ada on >hunter3 ~* +@all",
		"bob on >hunter4 ~* +@read +@write +client|info",
	}})
	wantClient(t, "redis://:hunter2@"+r.Addr, "user=default", "db=0", "resp=3", "flags=N")
	wantClient(t, "valkey://ada:hunter3@"+r.Addr+"/3?client_name=web", "user=ada", "db=3", "name=web")
	wantClient(t, "redis://bob:hunter4@"+r.Addr, "user=bob")
	wantClient(t, "redis://ada:hunter3@"+r.Addr+"?protocol=2&cluster=false", "user=ada", "resp=2")
	wantClient(t, "unix://ada:hunter3@"+r.Socket+"?db=5", "user=ada", "db=5", "flags=U")

	wantUnavailable(t, "redis://"+r.Addr, "NOAUTH")
	wantUnavailable(t, "redis://ada:hunter9@"+r.Addr, "WRONGPASS")
	wantUnavailable(t, "redis://:hunter2@"+r.Addr+"/99", "out of range")
	wantUnavailable(t, "unix://:hunter2@"+r.Socket+".absent", "no such file")
}

func TestServerWithoutCommands(t *testing.T) {
	t.Parallel()
	r := testserver.NewRedis(t, testserver.RedisOptions{
		Password: "hunter2",
		Args:     []string{"--rename-command", "HELLO", "", "--rename-command", "CLUSTER", ""},
	})
	wantClient(t, r.URL()+"/2", "resp=2", "db=2")
	wantUnavailable(t, "redis://:hunter9@"+r.Addr, "WRONGPASS")

	// This one repeats the password in its complaint.
	r = testserver.NewRedis(t, testserver.RedisOptions{
		Args: []string{"--rename-command", "HELLO", "", "--rename-command", "AUTH", "", "--rename-command", "CLIENT", ""},
	})
	wantUnavailable(t, "redis://:hunter2@"+r.Addr, "unknown command 'AUTH'")
	if err := set(open(t, r.URL()), "k"); err != nil {
		t.Error(err)
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	r := testserver.NewRedis(t, testserver.RedisOptions{TLS: true})
	url := "rediss://" + r.Addr
	trusting := url + "?tls_ca=" + r.CertFile
	wantClient(t, trusting, "resp=3")
	wantClient(t, url+"?skip_verify=true", "resp=3")
	wantUnavailable(t, url, "unknown authority")
	wantUnavailable(t, trusting+"&tls_server_name=other.invalid", "other.invalid")

	if _, err := r.Do("CONFIG", "SET", "tls-auth-clients", "yes"); err != nil {
		t.Fatal(err)
	}
	wantUnavailable(t, trusting, "")
	wantClient(t, trusting+"&tls_cert="+r.CertFile+"&tls_key="+filepath.Join(filepath.Dir(r.CertFile), "key.pem"), "resp=3")
}

// The certificate is for localhost and 127.0.0.1, and not for 127.0.0.2.
func TestAnnouncedAddressMayUseTheURLsName(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("needs a second loopback address")
	}
	r := testserver.NewRedis(t, testserver.RedisOptions{TLS: true, Args: []string{"--bind", "127.0.0.1", "127.0.0.2"}})
	_, port, _ := net.SplitHostPort(r.Addr)
	for host, valid := range map[string]bool{"127.0.0.1": true, "127.0.0.3": false} {
		seed := &target{addrs: []string{host + ":" + port}}
		conn, err := seed.connect(t.Context(), "127.0.0.2:"+port, &net.Dialer{}, &tls.Config{RootCAs: r.TLSConfig.RootCAs})
		if (err == nil) != valid {
			t.Errorf("with %s in the URL: %v", host, err)
		}
		if err == nil {
			conn.Close()
		}
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	c := testserver.NewCluster(t, testserver.ClusterOptions{Node: testserver.RedisOptions{TLS: true, Password: "hunter2"}})
	gone := testserver.NewRedis(t, testserver.RedisOptions{})
	gone.Stop()
	ca := "?tls_ca=" + c.Nodes[0].CertFile
	for _, url := range []string{
		"rediss://:hunter2@" + c.Nodes[0].Addr + ca,
		"rediss://:hunter2@" + gone.Addr + ca + "&addr=" + c.Nodes[1].Addr,
	} {
		client := open(t, url)
		if client.Mode() != rueidis.ClientModeCluster {
			t.Errorf("%s: mode %s", url, client.Mode())
		}
		if err := c.Migrate("0"); err != nil {
			t.Fatal(err)
		}
		for i := range 20 {
			if err := set(client, fmt.Sprint(i)); err != nil {
				t.Error(err)
			}
		}
	}
	wantUnavailable(t, "rediss://:hunter2@"+c.Nodes[0].Addr+"/1"+ca, "") // the words differ between servers
}

func TestSentinel(t *testing.T) {
	t.Parallel()
	s := testserver.NewSentinel(t, testserver.RedisOptions{TLS: true, Password: "hunter2"})
	url := "rediss://:hunter2@" + s.Watcher.Addr + "?tls_ca=" + s.Watcher.CertFile + "&master_set=" + testserver.MasterSet
	if _, err := s.Watcher.Do("ACL", "SETUSER", "ada", "on", ">hunter3", "+@all", "allchannels"); err != nil {
		t.Fatal(err)
	}
	clients := []rueidis.Client{open(t, url), open(t, url+"&sentinel_username=ada&sentinel_password=hunter3")}
	wantUnavailable(t, url+"&sentinel_password=hunter9", "WRONGPASS")
	wantUnavailable(t, url+"-other", "No such master")

	wantPrimary := func(primary *testserver.Redis) {
		t.Helper()
		for i, client := range clients {
			key := fmt.Sprint(primary.Addr, i)
			var got any
			for deadline := time.Now().Add(30 * time.Second); got == nil; time.Sleep(20 * time.Millisecond) {
				if err := set(client, key); time.Now().After(deadline) {
					t.Fatalf("client %d does not write to the new primary: %v", i, err)
				}
				got, _ = primary.Do("GET", key)
			}
		}
	}
	if err := s.Failover(); err != nil {
		t.Fatal(err)
	}
	wantPrimary(s.Nodes[1])

	// This change is not announced, so only asking again finds it.
	other := testserver.NewRedis(t, testserver.RedisOptions{TLS: true, Password: "hunter2"})
	host, port, _ := net.SplitHostPort(other.Addr)
	_, removeErr := s.Watcher.Do("SENTINEL", "REMOVE", testserver.MasterSet)
	_, monitorErr := s.Watcher.Do("SENTINEL", "MONITOR", testserver.MasterSet, host, port, "1")
	if err := errors.Join(removeErr, monitorErr); err != nil {
		t.Fatal(err)
	}
	wantPrimary(other)
}

func TestOpenHonoursContext(t *testing.T) {
	t.Parallel()
	r := testserver.SharedRedis(t)
	proxy := testserver.NewProxy(t, r.Addr)
	defer proxy.Stall()()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	for _, query := range []string{"", "&master_set=m", "&cluster=false"} {
		if _, err := Open(ctx, "redis://"+proxy.Addr+"?timeout=1h"+query); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%q: %v", query, err)
		}
	}
}

func TestStalledServerFailsCalls(t *testing.T) {
	t.Parallel()
	proxy := testserver.NewProxy(t, testserver.SharedRedis(t).Addr)
	url := "redis://" + proxy.Addr + "?timeout=2s"
	if os.Getenv("TYKE_SOAK") != "" {
		url = "redis://" + proxy.Addr
	}
	// A context that can be cancelled puts rueidis in pipelining mode.
	contexts := []context.Context{context.Background(), t.Context()}
	clients := []rueidis.Client{open(t, url), open(t, url)}

	resume := proxy.Stall()
	failures := make(chan error)
	for i, client := range clients {
		go func() {
			for range 2 { // on the old connection, and on a new one
				began := time.Now()
				err := client.Do(contexts[i], client.B().Ping().Build()).Error()
				t.Logf("after %v: %v", time.Since(began), err)
				failures <- err
			}
		}()
	}
	for range 4 {
		if err := <-failures; err == nil {
			t.Error("a stalled server answered")
		}
	}
	resume()
	for _, client := range clients {
		if err := client.Do(t.Context(), client.B().Ping().Build()).Error(); err != nil {
			t.Errorf("after the stall: %v", err)
		}
	}
}

func TestIdleClientIsSmall(t *testing.T) {
	url := testserver.SharedRedis(t).URL()
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	before := heap()
	open(t, url)
	held := heap() - before
	t.Logf("%d KiB", held>>10)
	if held > 1<<20 {
		t.Errorf("an idle client holds %d bytes", held)
	}
}
