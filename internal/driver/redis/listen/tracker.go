package listen

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
)

// maxIdleKeys bounds the keys per node that are remembered as armed while
// nobody watches them.
const maxIdleKeys = 4096

// errJustLost means that a tracker worked until now, so a new one may.
var errJustLost = errors.New("connection lost")

// A tracker is the session that carries one node's watches. Reading a key on
// its connection arms the key: the server reports the next write, once.
type tracker struct {
	watches *watches
	addr    string

	ready chan struct{} // closed once conn is set, or the tracker has ended
	ctx   context.Context
	conn  rueidis.DedicatedClient

	probes chan chan struct{} // each is closed after a round trip; see CatchUp
	ended  chan struct{}      // closed once the last watchers are woken

	mu   sync.Mutex
	keys map[string]*arming  // an entry is made before the read, and removed on the report
	idle map[string]struct{} // the keys without watchers
	err  error               // why it ended
}

// An arming is one read of a key, and those who wait for the report.
type arming struct {
	done     chan struct{} // closed once the read has returned
	err      error
	watchers map[*watcher]struct{}
}

type watcher struct{ wake func() }

func newTracker(w *watches, addr string) *tracker {
	return &tracker{
		watches: w, addr: addr, keys: map[string]*arming{}, idle: map[string]struct{}{},
		ready: make(chan struct{}), probes: make(chan chan struct{}), ended: make(chan struct{}),
	}
}

func (t *tracker) watch(ctx context.Context, key string, asking bool, wake func()) (cancel func(), err error) {
	if err := t.await(ctx, t.ready); err != nil {
		return nil, err
	}
	w := &watcher{wake: wake}
	a, err := t.join(key, asking, w)
	if err != nil {
		return nil, err
	}
	cancel = func() { t.leave(key, a, w) }
	if err = t.await(ctx, a.done); err == nil {
		err = a.err
	}
	if err != nil {
		cancel()
		return nil, err
	}
	return cancel, nil
}

func (t *tracker) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-t.watches.l.ctx.Done():
		return driver.ErrClosed
	}
}

// join adds w to the watchers of key, and starts to arm key if need be.
func (t *tracker) join(key string, asking bool, w *watcher) (*arming, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err != nil && t.conn != nil {
		return nil, errJustLost
	} else if t.err != nil {
		return nil, t.err
	}
	a := t.keys[key]
	if a == nil {
		a = &arming{done: make(chan struct{}), watchers: map[*watcher]struct{}{}}
		t.keys[key] = a
		t.watches.l.spawn(func() { t.arm(key, asking, a) }) // others may join, so it outlives this caller
	}
	a.watchers[w] = struct{}{}
	delete(t.idle, key)
	return a, nil
}

func (t *tracker) leave(key string, a *arming, w *watcher) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.keys[key] != a {
		return
	}
	if delete(a.watchers, w); len(a.watchers) > 0 {
		return
	}
	if len(t.idle) >= maxIdleKeys {
		for key := range t.idle {
			delete(t.keys, key)
		}
		clear(t.idle)
	}
	t.idle[key] = struct{}{}
}

func (t *tracker) arm(key string, asking bool, a *arming) {
	defer close(a.done)
	var res rueidis.RedisResult
	if read := t.conn.B().Exists().Key(key).Build(); asking {
		res = t.conn.DoMulti(t.ctx, t.conn.B().Asking().Build(), read)[1]
	} else {
		res = t.conn.Do(t.ctx, read)
	}
	// Without a reply the connection is lost, which wakes the watchers.
	if res.Error() == nil || res.NonRedisError() != nil {
		return
	}
	if a.err = refusal(res); a.err == nil {
		a.err = unavailable(res.Error())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.keys[key] == a {
		t.take(key)
	}
}

// take removes key's arming, whose watchers then no longer change.
func (t *tracker) take(key string) *arming {
	a := t.keys[key]
	delete(t.keys, key)
	delete(t.idle, key)
	return a
}

func (a *arming) wake() {
	for w := range a.watchers {
		w.wake()
	}
}

func (t *tracker) hook(conn rueidis.DedicatedClient) <-chan error {
	return conn.SetOnInvalidations(func(keys []rueidis.RedisMessage) {
		if keys == nil { // a flush
			t.wakeAll()
		}
		for i := range keys {
			key, _ := keys[i].ToString()
			t.mu.Lock()
			a := t.take(key)
			t.mu.Unlock()
			if a != nil {
				a.wake()
			}
		}
	})
}

func (t *tracker) wakeAll() {
	t.mu.Lock()
	keys := t.keys
	t.keys = map[string]*arming{}
	clear(t.idle)
	t.mu.Unlock()
	for _, a := range keys {
		a.wake()
	}
}

func (t *tracker) run(ctx context.Context, conn rueidis.DedicatedClient) error {
	if err := startTracking(ctx, conn); err != nil {
		return err
	}
	var layout string
	var check <-chan time.Time
	var err error
	if t.watches.l.cluster {
		if layout, err = t.follow(ctx, conn, ""); err != nil {
			return err
		}
		check = time.Tick(clusterCheckEvery)
	}
	t.ctx, t.conn = ctx, conn
	t.watches.setReporting(t, true)
	close(t.ready)

	for err == nil {
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case answer := <-t.probes:
			if layout, err = t.probe(ctx, conn, layout); err == nil {
				close(answer)
			}
		case <-check:
			if t.watched() {
				layout, err = t.follow(ctx, conn, layout)
			}
		}
	}
	t.end(err) // now, since closing a stalled connection takes a second
	return err
}

func startTracking(ctx context.Context, conn rueidis.DedicatedClient) error {
	b := conn.B()
	results := conn.DoMulti(ctx,
		b.Arbitrary("CLIENT", "TRACKING", "OFF").Build(), // a client with a cache has it on, in another mode
		b.Arbitrary("CLIENT", "TRACKING", "ON").Build(),
		b.Hello().Build(),
	)
	for i, name := range []string{"CLIENT TRACKING", "CLIENT TRACKING", "HELLO"} {
		if err := required(name, results[i]); err != nil {
			return err
		}
	}
	if hello, _ := results[2].ToMessage(); !hello.IsMap() {
		return fmt.Errorf("%w: CLIENT TRACKING needs RESP3", errors.ErrUnsupported)
	}
	return nil
}

// required returns the error of a command that watches cannot do without.
func required(name string, res rueidis.RedisResult) error {
	if err := refusal(res); err != nil {
		return fmt.Errorf("%w: %s: %w", errors.ErrUnsupported, name, err)
	}
	return res.Error()
}

// follow wakes everyone if the Cluster's layout is not the known one, and
// returns the present one. A node does not report a key that is written on
// another, as a missing key is once its slot starts to move.
func (t *tracker) follow(ctx context.Context, conn rueidis.DedicatedClient, known string) (string, error) {
	res := conn.Do(ctx, conn.B().ClusterNodes().Build())
	if err := required("CLUSTER NODES", res); err != nil {
		return "", err
	}
	nodes, _ := res.ToString()
	layout := parseView(nodes).layout
	if layout != known {
		t.wakeAll()
		ranges, _ := AskSlots(ctx, conn, t.addr) // a wrong guess only costs a redirection
		t.watches.learn(ranges)
	}
	return layout, nil
}

func (t *tracker) watched() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.keys) > len(t.idle)
}

// end retires the tracker and wakes its watchers. Only the goroutine that
// serves the tracker calls it, and only the first call counts.
func (t *tracker) end(err error) {
	if t.err != nil {
		return
	}
	err = unavailable(err)
	t.watches.retire(t, err)
	t.mu.Lock()
	t.err = err
	t.mu.Unlock()
	if t.conn == nil {
		close(t.ready)
	}
	t.wakeAll()
	t.watches.setReporting(t, false)
	close(t.ended)
}
