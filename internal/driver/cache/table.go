package cache

import (
	"encoding/binary"
	"math"
	"sync"
	"sync/atomic"

	"github.com/maypok86/otter/v2"
	"github.com/maypok86/otter/v2/stats"

	"github.com/tyke-kv/tyke/internal/driver"
)

// The memory that an entry takes beyond its texts.
const (
	bytesPerEntry = 400
	bytesPerKey   = 750 // the watch, and the place in byKey
)

// A question identifies a read.
type question struct {
	op            driver.Op
	key, operands string
}

func ask(c *driver.Command) question {
	flags := c.Flags &^ (driver.Quiet | driver.Cached)
	if flags == 0 && c.Value == "" && len(c.Args) == 0 && c.N == 0 && c.M == 0 && c.Extra == nil {
		return question{c.Op, c.Key, c.Field}
	}
	const withOperands = 1 << 7 // keeps the text below from passing for a Field
	return question{c.Op | withOperands, c.Key, operands(c, flags)}
}

// operands returns a text that differs between any two different reads.
func operands(c *driver.Command, flags driver.Flags) string {
	b := make([]byte, 0, 128)
	numbers := func(ns ...int64) {
		for _, n := range ns {
			b = binary.AppendVarint(b, n)
		}
	}
	texts := func(texts ...string) {
		numbers(int64(len(texts)))
		for _, text := range texts {
			numbers(int64(len(text)))
			b = append(b, text...)
		}
	}
	bit := func(set bool) int64 {
		if set {
			return 1
		}
		return 0
	}
	numbers(int64(flags), c.N, c.M)
	texts(c.Field, c.Value)
	texts(c.Args...)
	if c.Extra != nil {
		r := &c.Range
		texts(c.Keys...)
		numbers(int64(r.By), bit(r.Reverse), r.Start, r.Stop, r.Offset, r.Limit)
		for _, end := range [...]*driver.Bound{&r.Min, &r.Max} {
			numbers(int64(math.Float64bits(end.Score)), bit(end.Open), bit(end.Unbounded))
			texts(end.Member)
		}
	}
	return string(b)
}

// An entry is a reply, from before it is read until it is dropped.
type entry struct {
	dropped    atomic.Bool
	latestRead atomic.Uint64 // the number of a read that gave this reply

	// These are set once, before the entry can be found.
	expires  instant
	received instant
	reply    packed

	question question
	keys     []string
	cancels  []func() // of its watches; under table.mu
}

func (e *entry) weight() uint32 {
	size := bytesPerEntry + len(e.question.operands) + e.reply.size()
	for _, key := range e.keys {
		size += bytesPerKey + 2*len(key)
	}
	return uint32(min(uint64(size), math.MaxUint32))
}

// A table holds the entries.
type table struct {
	entries *otter.Cache[question, *entry]

	// otter calls release under its own locks, so mu is never held around otter.
	mu    sync.Mutex
	byKey map[string]map[*entry]struct{} // also those that are still being read
}

func newTable(maxBytes uint64, counts *stats.Counter) *table {
	t := &table{byKey: map[string]map[*entry]struct{}{}}
	t.entries = otter.Must(&otter.Options[question, *entry]{
		MaximumWeight: maxBytes,
		Weigher:       func(_ question, e *entry) uint32 { return e.weight() },
		Executor:      func(task func()) { task() }, // so that no goroutine outlives Close
		OnDeletion: func(event otter.DeletionEvent[question, *entry]) {
			if t.release(event.Value); event.WasEvicted() {
				counts.RecordEviction(event.Value.weight())
			}
		},
	})
	return t
}

// find returns the entry that answers q at an instant, or nil.
func (t *table) find(q question, at instant) *entry {
	if e, _ := t.entries.GetIfPresent(q); e != nil && at < e.expires && !e.dropped.Load() {
		return e
	}
	return nil
}

// open returns an entry for a read that is yet to be sent. From now on, a write
// through this cache drops it.
func (t *table) open(c *driver.Command) *entry {
	e := &entry{question: ask(c), keys: append([]string{c.Key}, c.Others()...)}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, key := range e.keys {
		if t.byKey[key] == nil {
			t.byKey[key] = map[*entry]struct{}{}
		}
		t.byKey[key][e] = struct{}{}
	}
	return e
}

// attach makes a watch end with an entry.
func (t *table) attach(e *entry, cancel func()) {
	t.mu.Lock()
	e.cancels = append(e.cancels, cancel)
	t.mu.Unlock()
	if e.dropped.Load() {
		t.release(e)
	}
}

// publish gives an entry its reply, and lets it be found.
func (t *table) publish(e *entry, reply *driver.Reply) {
	if e.dropped.Load() {
		return
	}
	q := e.question
	q.key, e.reply = pack(q.key, reply)
	if t.entries.Set(q, e); e.dropped.Load() {
		t.drop(e)
	}
}

func (t *table) drop(e *entry) {
	t.release(e)
	t.entries.ComputeIfPresent(e.question, func(held *entry) (*entry, otter.ComputeOp) {
		if held == e {
			return nil, otter.InvalidateOp
		}
		return held, otter.CancelOp
	})
}

// release puts an entry out of use, and frees its watches.
func (t *table) release(e *entry) {
	e.dropped.Store(true)
	t.mu.Lock()
	for _, key := range e.keys {
		if delete(t.byKey[key], e); len(t.byKey[key]) == 0 {
			delete(t.byKey, key)
		}
	}
	cancels := e.cancels
	e.cancels = nil
	t.mu.Unlock()
	for _, cancel := range cancels {
		cancel()
	}
}

// dropWritten drops the entries on the keys of a step that writes.
func (t *table) dropWritten(s *driver.Step) {
	var stale []*entry
	t.mu.Lock()
	for i := range s.Commands {
		if !s.Commands[i].Op.Writes() {
			continue
		}
		for key := range (&driver.Step{Commands: s.Commands[i : i+1]}).Keys {
			for e := range t.byKey[key] {
				e.dropped.Store(true)
				stale = append(stale, e)
			}
			delete(t.byKey, key)
		}
	}
	t.mu.Unlock()
	for _, e := range stale {
		t.drop(e)
	}
}

func (t *table) empty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.byKey) == 0
}

func (t *table) bytes() uint64 {
	t.entries.CleanUp()
	return t.entries.WeightedSize()
}
