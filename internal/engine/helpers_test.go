package engine

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/memory"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	command = driver.Command
	reply   = driver.Reply
)

var soak = os.Getenv("TYKE_SOAK") != ""

// A probe is a memory store that poses as any kind, holds the engine to its
// side of the contract, and counts what it is asked.
type probe struct {
	store.Store
	t    testing.TB
	kind store.Kind

	beforeCommit func(context.Context, store.Batch) error // set while no call runs

	updates, reads, rowsRead, rowsWritten, notices atomic.Int64
	largestBatch                                   atomic.Int64

	mu        sync.Mutex
	listeners map[*peerStore]struct{}
}

func newProbe(t testing.TB, kind store.Kind, now func() time.Time) *probe {
	return &probe{Store: memory.New(now), t: t, kind: kind, listeners: map[*peerStore]struct{}{}}
}

func (p *probe) Kind() store.Kind { return p.kind }

func (p *probe) View(ctx context.Context, once bool, fn func(store.Tx) error) error {
	return p.Store.View(ctx, once, func(tx store.Tx) error { return fn(&probeTx{Tx: tx, probe: p, once: once}) })
}

func (p *probe) Update(ctx context.Context, locks []string, fn func(store.Tx) (store.Batch, error)) error {
	p.updates.Add(1)
	return p.Store.Update(ctx, locks, func(tx store.Tx) (store.Batch, error) {
		if p.kind == store.Remote { // a store may retry
			_, _ = fn(tx)
		}
		batch, err := fn(&probeTx{Tx: tx, probe: p})
		if err == nil && p.beforeCommit != nil {
			err = p.beforeCommit(ctx, batch)
		}
		if err == nil {
			p.commit(batch)
		}
		return batch, err
	})
}

func (p *probe) commit(batch store.Batch) {
	for i, w := range batch.Writes {
		if w.Key == "" || len(w.Key) > store.MaxKey || i > 0 && batch.Writes[i-1].Key >= w.Key {
			p.t.Errorf("write %d has a key that is empty, too long or out of order: %q", i, w.Key)
		}
	}
	p.rowsWritten.Add(int64(len(batch.Writes)))
	p.largestBatch.Store(max(p.largestBatch.Load(), int64(len(batch.Writes))))
	p.notices.Add(int64(len(batch.Notices)))
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.listeners {
		for _, notice := range batch.Notices {
			l.deliver(notice)
		}
	}
}

// rows returns everything in the store.
func (p *probe) rows() []store.Row {
	spans := []store.Span{{Start: "\x00", End: "\xff\xff", Limit: 1 << 30}}
	if err := p.Store.View(context.Background(), true, func(tx store.Tx) error { return tx.Read(spans) }); err != nil {
		p.t.Fatal(err)
	}
	return spans[0].Rows
}

type probeTx struct {
	store.Tx
	*probe
	once, read bool
}

func (tx *probeTx) Read(spans []store.Span) error {
	if tx.once && tx.read {
		tx.t.Error("a second Read in a View that promised one")
	}
	tx.read = true
	tx.reads.Add(1)
	err := tx.Tx.Read(spans)
	for _, s := range spans {
		if s.Start == "" || max(len(s.Start), len(s.End)) > store.MaxKey || s.End != "" && s.Limit <= 0 {
			tx.t.Errorf("a malformed span: %q to %q, limit %d", s.Start, s.End, s.Limit)
		}
		tx.rowsRead.Add(int64(len(s.Rows)))
	}
	return err
}

func (tx *probeTx) Now() time.Time {
	if !tx.read {
		tx.t.Error("Now before Read")
	}
	return tx.Tx.Now()
}

// A peerStore is one process's handle on a probe.
type peerStore struct {
	*probe
	deliver func(string)
	gap     func()
	dead    atomic.Bool
}

func (s *peerStore) Close() error { return nil }

func (s *peerStore) Update(ctx context.Context, locks []string, fn func(store.Tx) (store.Batch, error)) error {
	if s.dead.Load() {
		return store.ErrUnavailable
	}
	return s.probe.Update(ctx, locks, fn)
}

func (s *peerStore) Listen(_ context.Context, deliver func(string), gap func()) (func(), error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deliver, s.gap, s.listeners[s] = deliver, gap, struct{}{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.listeners, s)
	}, nil
}

// A clock stands still until it is advanced.
type clock struct{ elapsed atomic.Int64 }

var epoch = time.UnixMilli(1_700_000_000_000)

func (c *clock) now() time.Time          { return epoch.Add(time.Duration(c.elapsed.Load())) }
func (c *clock) advance(d time.Duration) { c.elapsed.Add(int64(d)) }

// A client runs commands that must not fail.
type client struct {
	*Engine
	t testing.TB
}

func open(t testing.TB, s store.Store) client {
	c := client{New(s), t}
	t.Cleanup(func() { c.must(c.Close()) })
	return c
}

func (c client) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func newStep(commands ...command) *driver.Step {
	return &driver.Step{Commands: commands, Replies: make([]reply, len(commands))}
}

func (c client) try(ctx context.Context, commands ...command) error {
	step := newStep(commands...)
	if err := c.Do(ctx, []*driver.Step{step}); err != nil {
		return err
	}
	return step.Err
}

// do runs one step, and returns its last reply.
func (c client) do(commands ...command) reply {
	c.t.Helper()
	step := newStep(commands...)
	c.must(c.Do(c.t.Context(), []*driver.Step{step}))
	c.must(step.Err)
	return step.Replies[len(commands)-1]
}

func (c client) reclaim() {
	c.t.Helper()
	_, err := c.reclaimer.catchUp(c.t.Context())
	c.must(err)
}

func set(key, value string) command { return command{Op: driver.Set, Key: key, Value: value} }
func get(key string) command        { return command{Op: driver.Get, Key: key} }

func ranged(op driver.Op, key string, r driver.Range) command {
	return command{Op: op, Key: key, Extra: &driver.Extra{Range: r}}
}

// fill makes the collections "hash", "set", "list" and "zset", of n elements each.
func (c client) fill(n int) {
	for from := 0; from < n; from += 10_000 {
		var members, pairs []string
		for i := from; i < min(from+10_000, n); i++ {
			members = append(members, nth(i))
			pairs = append(pairs, strconv.Itoa(i), nth(i))
		}
		c.do(command{Op: driver.HSet, Key: "hash", Args: pairs}, command{Op: driver.SAdd, Key: "set", Args: members},
			command{Op: driver.LPush, Key: "list", Args: members}, command{Op: driver.ZAdd, Key: "zset", Args: pairs})
	}
}

func nth(i int) string { return fmt.Sprintf("m%07d", i) }

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
