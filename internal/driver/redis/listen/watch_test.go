package listen

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tyke-kv/tyke/internal/testserver"
)

func wantReads(t *testing.T, r *testserver.Redis, n int) {
	t.Helper()
	if stat, err := r.Info("cmdstat_exists"); !strings.HasPrefix(stat, fmt.Sprintf("calls=%d,", n)) {
		t.Errorf("EXISTS: %s, %v; want %d calls", stat, err, n)
	}
}

func TestAnyWriteWakes(t *testing.T) {
	t.Parallel()
	r := testserver.NewRedis(t, testserver.RedisOptions{})
	l := listener(t, r.URL())
	bystander := watch(t, l, "other")
	for _, write := range [][]string{
		{"RPUSH", "k", "a"},
		{"DEL", "k"},
		{"EVAL", "redis.call('SET', KEYS[1], 1)", "1", "k"},
		{"RENAME", "k", "j"},
		{"RENAME", "j", "k"},
		{"PEXPIRE", "k", "100000"},
		{"FLUSHALL"},
	} {
		a, b := watch(t, l, "k"), watch(t, l, "k")
		if isWoken(a) || isWoken(bystander) {
			t.Fatalf("woken before %s", write)
		}
		do(t, r, write...)
		receive(t, fmt.Sprint("a wake by ", write), a)
		receive(t, fmt.Sprint("a wake by ", write), b)
	}
	receive(t, "a wake by the flush", bystander)
	wantReads(t, r, 8)

	do(t, r, "SET", "k", "", "PX", "300")
	expired := watch(t, l, "k")
	if do(t, r, "TYPE", "k") != "none" { // else it may have expired before the watch
		receive(t, "a wake by expiry", expired)
	}
}

func TestABorrowedConnectionIsTurnedBackToRESP3(t *testing.T) {
	needsTracking(t)
	t.Parallel()
	r := testserver.NewRedis(t, testserver.RedisOptions{})
	l := listener(t, r.URL())
	conn, release := l.client.Dedicate()
	check(t, conn.Do(t.Context(), conn.B().Hello().Protover(2).Build()).Error())
	release()
	l.ExpectRESP2()
	woken := watch(t, l, "k")
	do(t, r, "SET", "k", "")
	receive(t, "a wake", woken)
}

func TestKeyStaysArmedAfterCancel(t *testing.T) {
	needsTracking(t)
	t.Parallel()
	r := testserver.NewRedis(t, testserver.RedisOptions{})
	l := listener(t, r.URL())
	glance := func(key string) {
		cancel, err := l.Watch(t.Context(), key, func() { t.Error("woken after cancel") })
		check(t, err)
		cancel()
		cancel()
	}
	glance("k")
	glance("k")
	woken := watch(t, l, "k")
	wantReads(t, r, 1)

	for i := range maxIdleKeys + 10 {
		glance(fmt.Sprint(i))
	}
	tracker, err := l.watches.tracker("k", "", nil)
	check(t, err)
	tracker.mu.Lock()
	if n := len(tracker.keys); n > maxIdleKeys {
		t.Errorf("%d keys are remembered", n)
	}
	tracker.mu.Unlock()
	do(t, r, "MSET", "0", "", "k", "")
	receive(t, "a wake", woken)
}

// takeTurns has players count up on one key, each waiting for its turn with no
// poll to fall back on, so that one lost wake stops them all.
func takeTurns(t *testing.T, l *Listener, key string, turns int64) {
	const players = 4
	var wg sync.WaitGroup
	for player := range int64(players) {
		wg.Go(func() {
			for n := int64(0); n < turns; {
				woken := make(chan struct{})
				cancel, err := l.Watch(t.Context(), key, func() { close(woken) })
				check(t, err)
				n, _ = l.client.Do(t.Context(), l.client.B().Get().Key(key).Build()).AsInt64()
				if n < turns && n%players == player {
					check(t, l.client.Do(t.Context(), l.client.B().Incr().Key(key).Build()).Error())
				} else if n < turns {
					receive(t, fmt.Sprint("turn ", n+1), woken)
				}
				cancel()
			}
		})
	}
	wg.Wait()
}

func TestNoWakeIsLost(t *testing.T) {
	needsTracking(t)
	t.Parallel()
	r := testserver.NewRedis(t, testserver.RedisOptions{})
	takeTurns(t, listener(t, r.URL()), "turn", 2000)
}

func TestLostConnectionWakes(t *testing.T) {
	t.Parallel()
	r := testserver.SharedRedis(t)
	proxy := testserver.NewProxy(t, r.Addr)
	l := listener(t, proxy.URL(r.URL()))
	for _, cut := range []testserver.Cut{testserver.BeforeRequest, testserver.MidRequest, testserver.BeforeReply} {
		earlier := watch(t, l, "cut:earlier")
		fired := proxy.CutNext(cut, "cut:now")
		for !isWoken(fired) { // a watch may still meet the previous connection
			receive(t, "a wake", watch(t, l, "cut:now"))
		}
		receive(t, "a wake", earlier)
	}
}

func TestWatchUnsupported(t *testing.T) {
	t.Parallel()
	r := testserver.NewRedis(t, testserver.RedisOptions{Users: []string{"ada on >secret ~* +@all -client|tracking"}})
	noHello := testserver.NewRedis(t, testserver.RedisOptions{Args: []string{"--rename-command", "HELLO", ""}})
	for url, want := range map[string]string{
		r.URL() + "?protocol=2":        "RESP3",
		"redis://ada:secret@" + r.Addr: "CLIENT TRACKING",
		noHello.URL():                  "HELLO",
	} {
		l := listener(t, url)
		for range 2 {
			if _, err := l.Watch(t.Context(), "k", func() {}); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v; want ErrUnsupported, naming %s", url, err, want)
			}
		}
	}
	if stat, _ := r.Info("cmdstat_client|tracking"); !strings.HasPrefix(stat, "calls=2,") {
		t.Errorf("CLIENT TRACKING: %s; want one attempt", stat)
	}
}

func TestRefusedKeyHarmsNoOther(t *testing.T) {
	t.Parallel()
	r := testserver.NewRedis(t, testserver.RedisOptions{Users: []string{"ada on >secret ~mine +@all"}})
	l := listener(t, "redis://ada:secret@"+r.Addr)
	woken := watch(t, l, "mine")
	for range 2 {
		if _, err := l.Watch(t.Context(), "theirs", func() {}); err == nil || !strings.Contains(err.Error(), "NOPERM") {
			t.Errorf("Watch: %v", err)
		}
	}
	if isWoken(woken) {
		t.Error("woken without cause")
	}
	do(t, r, "SET", "mine", "")
	receive(t, "a wake", woken)
}

func BenchmarkWatch(b *testing.B) {
	l := listener(b, testserver.SharedRedis(b).URL())
	b.Run("armed", func(b *testing.B) {
		for b.Loop() {
			cancel, err := l.Watch(b.Context(), "bench", func() {})
			if err != nil {
				b.Fatal(err)
			}
			cancel()
		}
	})
	b.Run("arm, write and wake", func(b *testing.B) {
		for b.Loop() {
			woken := watch(b, l, "bench")
			check(b, l.client.Do(b.Context(), l.client.B().Incr().Key("bench").Build()).Error())
			<-woken
		}
	})
}
