package listen

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/redis/rueidis"
	"go.uber.org/goleak"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/driver/redis/dial"
	"github.com/tyke-kv/tyke/internal/testserver"
)

func TestMain(m *testing.M) {
	// rueidis sleeps before it reloads a Cluster's map, and before it closes
	// the connection to a node that left.
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/redis/rueidis.(*call).DelayDo.func1"),
		goleak.IgnoreAnyFunction("github.com/redis/rueidis.(*clusterClient)._refresh.func2"))
}

const patience = 30 * time.Second

func listener(t testing.TB, url string) *Listener {
	t.Helper()
	client, err := dial.Open(t.Context(), url)
	check(t, err)
	return listenerOn(t, client)
}

func listenerOn(t testing.TB, client rueidis.Client) *Listener {
	t.Cleanup(client.Close)
	l := New(client)
	t.Cleanup(l.Close)
	return l
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func do(t testing.TB, r *testserver.Redis, args ...string) any {
	t.Helper()
	reply, err := r.Do(args...)
	check(t, err)
	return reply
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func receive[T any](t testing.TB, what string, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		t.Fatalf("still waiting for %s", what)
	}
	return v
}

// An inbox is one subscription.
type inbox struct {
	t        *testing.T
	messages chan driver.Message
	cancel   func()
}

func subscribe(t *testing.T, l *Listener, literals ...string) inbox {
	t.Helper()
	messages := make(chan driver.Message, 1000)
	cancel, err := l.Subscribe(t.Context(), literals, func(m driver.Message) { messages <- m })
	check(t, err)
	return inbox{t, messages, cancel}
}

func (in inbox) want(channel, payload string) {
	in.t.Helper()
	if got := receive(in.t, "a message", in.messages); got != (driver.Message{Channel: channel, Payload: payload}) {
		in.t.Fatalf("got %+v, want %q on %q", got, payload, channel)
	}
}

func (in inbox) wantGap() {
	in.t.Helper()
	if got := receive(in.t, "a gap", in.messages); !got.Gap {
		in.t.Fatalf("got %+v, want a gap", got)
	}
}

func needsTracking(t testing.TB) {
	if testserver.IsKvrocks() {
		t.Skip("Kvrocks has no client tracking")
	}
}

// watch returns a channel that is closed on the wake, so a second one panics.
func watch(t testing.TB, l *Listener, key string) <-chan struct{} {
	t.Helper()
	needsTracking(t)
	woken := make(chan struct{})
	_, err := l.Watch(t.Context(), key, func() { close(woken) })
	check(t, err)
	return woken
}

func isWoken(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestGlobMatchesOnlyItsLiterals(t *testing.T) {
	t.Parallel()
	r := testserver.NewRedis(t, testserver.RedisOptions{})
	literals := []string{"a", "*", "?", "[a]", `\`, `\a`, "[^b]", "\xff", "\x00"}
	for _, literal := range literals {
		do(t, r, "SET", literal+":any:"+literal, "")
	}
	for _, literal := range literals {
		got := do(t, r, "KEYS", Glob([]string{literal + ":", ":" + literal})).([]any)
		if len(got) != 1 || got[0] != literal+":any:"+literal {
			t.Errorf("%q matches %q", literal, got)
		}
	}
}

// wantFailure runs a Subscribe and a Watch at once, and wants both to fail so.
func wantFailure(ctx context.Context, t *testing.T, l *Listener, want error, meanwhile func()) {
	t.Helper()
	errs := make(chan error)
	go func() {
		_, err := l.Subscribe(ctx, []string{"failing"}, func(driver.Message) {})
		errs <- err
	}()
	go func() {
		_, err := l.Watch(ctx, "failing", func() {})
		errs <- err
	}()
	meanwhile()
	for range 2 {
		if err := receive(t, "a failure", errs); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestClose(t *testing.T) {
	t.Parallel()
	r := testserver.SharedRedis(t)
	proxy := testserver.NewProxy(t, r.Addr)
	l := listener(t, proxy.URL(r.URL()))
	if n := proxy.Connections(); n != 1 {
		t.Errorf("%d connections before first use", n)
	}
	for i := range 50 {
		subscribe(t, l, fmt.Sprint("close:", i))
		watch(t, l, fmt.Sprint("close:", i))
	}
	if n := proxy.Connections(); n != 3 {
		t.Errorf("%d connections, want the shared one and two more", n)
	}

	woken := watch(t, l, "close:0")
	resume := proxy.Stall()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	wantFailure(ctx, t, l, context.DeadlineExceeded, func() {})
	wantFailure(t.Context(), t, l, driver.ErrClosed, l.Close)
	wantFailure(t.Context(), t, l, driver.ErrClosed, func() {})
	resume()
	if !isWoken(woken) {
		t.Error("Close left a watcher waiting")
	}
	eventually(t, "the connections to close", func() bool { return proxy.Connections() == 1 })
	check(t, l.client.Do(t.Context(), l.client.B().Ping().Build()).Error())
}

func TestRestart(t *testing.T) {
	t.Parallel()
	r := testserver.NewRedis(t, testserver.RedisOptions{})
	l := listener(t, r.URL())
	in, woken := subscribe(t, l, "c"), watch(t, l, "k")

	r.Stop()
	receive(t, "a wake", woken)
	eventually(t, "the connection to be given up", func() bool {
		_, err := l.Watch(t.Context(), "k", func() {})
		return err != nil
	})
	wantFailure(t.Context(), t, l, driver.ErrUnavailable, func() {})
	if _, err := l.Subscribers(t.Context(), "c"); !errors.Is(err, driver.ErrUnavailable) {
		t.Errorf("Subscribers: %v", err)
	}

	check(t, r.Start())
	in.wantGap()
	do(t, r, "PUBLISH", "c", "back")
	in.want("c", "back")
	woken = watch(t, l, "k")
	do(t, r, "SET", "k", "")
	receive(t, "a wake", woken)
}

func TestStallCountsAsLoss(t *testing.T) {
	t.Parallel()
	r := testserver.SharedRedis(t)
	proxy := testserver.NewProxy(t, r.Addr)
	l := listener(t, "redis://"+proxy.Addr+"?timeout=2s")
	in, woken := subscribe(t, l, "stall"), watch(t, l, "stall")
	resume := proxy.Stall()
	receive(t, "a wake", woken)
	_, err := l.Subscribe(t.Context(), []string{"other"}, func(driver.Message) {})
	if !errors.Is(err, driver.ErrUnavailable) {
		t.Errorf("Subscribe: %v", err)
	}
	resume()
	in.wantGap()
}

// rueidis's defaults have a cache, which turns tracking on in another mode.
func TestCallersOwnClient(t *testing.T) {
	t.Parallel()
	r := testserver.NewRedis(t, testserver.RedisOptions{})
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{r.Addr}, DisableCache: testserver.IsKvrocks()})
	check(t, err)
	l := listenerOn(t, client)
	if testserver.IsKvrocks() { // on RESP3 it has neither pushes nor tracking
		wantFailure(t.Context(), t, l, errors.ErrUnsupported, func() {})
		return
	}
	in, woken := subscribe(t, l, "c"), watch(t, l, "k")
	for _, res := range client.DoMulti(t.Context(), client.B().Set().Key("k").Value("").Build(), client.B().Publish().Channel("c").Message("m").Build()) {
		check(t, res.Error())
	}
	in.want("c", "m")
	receive(t, "a wake", woken)
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	s := testserver.NewSentinel(t, testserver.RedisOptions{})
	l := listener(t, s.URL())
	in, woken := subscribe(t, l, "c"), watch(t, l, "k")
	// With the sentinel's CLIENT KILL defused, the Listener has to notice by itself.
	do(t, s.Watcher, "SENTINEL", "SET", testserver.MasterSet, "rename-command", "CLIENT", "EXISTS")
	check(t, s.Failover())
	receive(t, "a wake", woken)
	in.wantGap()

	primary := s.Nodes[1]
	eventually(t, "the subscription to move", func() bool { return do(t, primary, "PUBSUB", "NUMSUB", "c").([]any)[1] == int64(1) })
	do(t, primary, "PUBLISH", "c", "m")
	in.wantAfterGaps("c", "m")
	woken = watch(t, l, "k")
	do(t, primary, "SET", "k", "")
	receive(t, "a wake", woken)
}

func (in inbox) wantAfterGaps(channel, payload string) {
	in.t.Helper()
	got := driver.Message{Gap: true}
	for got.Gap {
		got = receive(in.t, "a message", in.messages)
	}
	if got.Channel != channel || got.Payload != payload {
		in.t.Fatalf("got %+v, want %q on %q", got, payload, channel)
	}
}
