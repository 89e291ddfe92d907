// Package cache is a driver that keeps the replies of another, and serves them
// until the server reports a write.
//
// Each entry is the reply to one command. It is watched before it is read
// (fill.go), so no write goes unreported. A heartbeat tells up to what time all
// reports have arrived, which bounds staleness and shows which entries together
// form a snapshot.
package cache

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2/stats"

	"github.com/tyke-kv/tyke/internal/driver"
)

const (
	heartbeat = 500 * time.Millisecond

	// maxSilence is how long entries are served without word from the server.
	maxSilence = 2 * time.Second

	// maxAge bounds the harm of a change that Redis does not report, such as SWAPDB.
	maxAge = 10 * time.Minute
)

// A Source is a driver whose watches are more than hints: each is woken by the
// next write of its key, or else when that news may have been lost.
type Source interface {
	driver.Driver

	// CatchUp returns once every write from before the call has woken its watches.
	CatchUp(ctx context.Context) error
}

// A Cache is a [driver.Driver]. It serves the steps without checks whose commands
// all have the flag [driver.Cached], and holds nothing until it meets one.
type Cache struct {
	Source
	maxBytes uint64

	table  atomic.Pointer[table]
	heard  atomic.Int64 // the writes before this instant have been reported
	paused atomic.Int64 // nothing is added before this instant
	reads  atomic.Uint64
	counts *stats.Counter

	starting sync.Mutex
	life     context.Context
	end      context.CancelFunc
	beating  sync.WaitGroup
}

// An instant is a time on this process's monotonic clock.
type instant = time.Duration

var epoch = time.Now()

func now() instant { return time.Since(epoch) }

// New returns a cache of about maxBytes that owns source.
func New(source Source, maxBytes uint64) *Cache {
	c := &Cache{Source: source, maxBytes: maxBytes, counts: stats.NewCounter()}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

func (c *Cache) Do(ctx context.Context, steps []*driver.Step) error {
	if slices.ContainsFunc(steps, cacheable) && !slices.ContainsFunc(steps, (*driver.Step).Writes) {
		if t := c.start(); t != nil {
			return c.read(ctx, t, steps)
		}
	}
	err := c.Source.Do(ctx, steps)
	// The server's report would come after the caller's next read. A write that
	// failed may have been applied too.
	if t := c.table.Load(); t != nil {
		for _, s := range steps {
			if s.Writes() {
				t.dropWritten(s)
			}
		}
	}
	return err
}

func cacheable(s *driver.Step) bool {
	for i := range s.Commands {
		c := &s.Commands[i]
		if !c.Has(driver.Cached) || c.Op.Keyless() || c.Op.Form() == driver.Page {
			return false
		}
		if c.Extra != nil && (c.Range.Min.FromNow || c.Range.Max.FromNow) {
			return false
		}
	}
	return len(s.Checks) == 0
}

// read runs steps that do not write.
func (c *Cache) read(ctx context.Context, t *table, steps []*driver.Step) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var missed, others []*driver.Step
	for _, s := range steps {
		switch {
		case !cacheable(s):
			others = append(others, s)
		case c.serve(t, s):
			c.counts.RecordHits(1)
		default:
			c.counts.RecordMisses(1)
			missed = append(missed, s)
		}
	}
	if len(missed)+len(others) == 0 {
		return nil
	}
	return c.fill(ctx, t, missed, others)
}

// serve answers a step if the table holds all its replies, and they are known
// to be of one state of the data: because one read gave them all, or because all
// were read before an instant up to which none has changed.
func (c *Cache) serve(t *table, s *driver.Step) bool {
	heard, at := instant(c.heard.Load()), now()
	if at-heard > maxSilence {
		return false
	}
	var read uint64
	oneRead, settled := true, true
	for i := range s.Commands {
		e := t.find(ask(&s.Commands[i]), at)
		if e == nil {
			return false
		}
		if latest := e.latestRead.Load(); i == 0 {
			read = latest
		} else {
			oneRead = oneRead && latest == read
		}
		settled = settled && e.received <= heard
		s.Replies[i] = e.reply.unpack(s.Room(e.reply.count))
	}
	return oneRead || settled
}

// start returns the table, or nil after Close.
func (c *Cache) start() *table {
	if t := c.table.Load(); t != nil {
		return t
	}
	c.starting.Lock()
	defer c.starting.Unlock()
	if c.table.Load() == nil && c.life.Err() == nil {
		t := newTable(c.maxBytes, c.counts)
		c.heard.Store(int64(now()))
		c.table.Store(t)
		c.beating.Go(func() { c.beat(t) })
	}
	return c.table.Load()
}

func (c *Cache) beat(t *table) {
	for tick := time.Tick(heartbeat); ; {
		select {
		case <-c.life.Done():
			return
		case <-tick:
			if began := now(); t.empty() || c.CatchUp(c.life) == nil {
				c.heard.Store(int64(began))
			}
		}
	}
}

// Stats holds a cache's counters. Hits and misses count steps.
type Stats struct{ Hits, Misses, Evictions, Bytes uint64 }

// Stats returns the counters.
func (c *Cache) Stats() Stats {
	counts := c.counts.Snapshot()
	s := Stats{Hits: counts.Hits, Misses: counts.Misses, Evictions: counts.Evictions}
	if t := c.table.Load(); t != nil {
		s.Bytes = t.bytes()
	}
	return s
}

func (c *Cache) Close() error {
	c.starting.Lock()
	c.end()
	c.table.Store(nil)
	c.starting.Unlock()
	c.beating.Wait()
	return c.Source.Close()
}
