// Package memory is the store behind "mem:" URLs. Its rows live in the process
// and are lost when it is closed.
package memory

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/tyke-kv/tyke/internal/stores"
	"github.com/tyke-kv/tyke/store"
)

// New returns an empty store whose clock is now, or the real one if now is nil.
func New(now func() time.Time) store.Store {
	if now == nil {
		now = time.Now
	}
	return &memory{now: now, values: map[string]*string{}}
}

// Each row is in a hash table and in a tree, so that reading or overwriting
// one row costs no search.
type memory struct {
	now func() time.Time

	mu      sync.RWMutex
	values  map[string]*string // nil once closed
	ordered btree.Map[string, *string]
}

var _ stores.Overwriter = (*memory)(nil)

func (*memory) Kind() store.Kind { return store.Volatile }

func (m *memory) View(ctx context.Context, _ bool, fn func(store.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.values == nil {
		return store.ErrClosed
	}
	return fn(m)
}

func (m *memory) Update(ctx context.Context, _ []string, fn func(store.Tx) (store.Batch, error)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		return store.ErrClosed
	}
	batch, err := fn(m)
	if err != nil {
		return err
	}
	for _, w := range batch.Writes {
		m.apply(w)
	}
	return nil
}

func (m *memory) Overwrite(ctx context.Context, rows []store.Row, done []bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		return store.ErrClosed
	}
	for i, row := range rows {
		if old := m.values[row.Key]; old == nil {
			m.apply(store.Write{Key: row.Key, Value: row.Value})
			done[i] = true
		} else if strings.HasPrefix(*old, row.Value[:1]) {
			*old, done[i] = row.Value, true
		}
	}
	return nil
}

func (m *memory) apply(w store.Write) {
	if w.Delete {
		delete(m.values, w.Key)
		m.ordered.Delete(w.Key)
		return
	}
	value := m.values[w.Key]
	if value == nil {
		value = new(string)
		m.values[w.Key] = value
		m.ordered.Set(w.Key, value)
	}
	*value = w.Value
}

func (m *memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values = nil
	m.ordered.Clear()
	return nil
}

func (m *memory) Now() time.Time { return m.now() }

func (m *memory) Read(spans []store.Span) error {
	for i := range spans {
		if s := &spans[i]; s.End != "" {
			m.readRange(s)
		} else if value := m.values[s.Start]; value != nil {
			s.Rows = append(s.Rows, store.Row{Key: s.Start, Value: *value})
		}
	}
	return nil
}

func (m *memory) readRange(s *store.Span) {
	left := s.Limit
	visit := func(key string, value *string) bool {
		if key < s.Start || key >= s.End {
			return s.Reverse && key == s.End
		}
		s.Rows = append(s.Rows, store.Row{Key: key, Value: *value})
		left--
		return left > 0
	}
	if s.Reverse {
		m.ordered.Descend(s.End, visit)
	} else {
		m.ordered.Ascend(s.Start, visit)
	}
}
