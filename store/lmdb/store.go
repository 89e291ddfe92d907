//go:build lmdb && cgo && unix

package lmdb

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tyke-kv/tyke/internal/stores"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/internal/disk"
	"github.com/tyke-kv/tyke/store/lmdb/internal/mdb"
)

// A handle is one opening of a directory. All in a process share one env.
type handle struct {
	env *env

	calls  sync.RWMutex // each holds it for reading
	closed bool
}

var _ store.Shared = (*handle)(nil)

func open(ctx context.Context, dir string) (store.Store, error) {
	e, err := acquire(ctx, dir)
	if err != nil {
		return nil, explain(err)
	}
	h := &handle{env: e}
	if err := stores.CheckFormat(ctx, h); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

func (*handle) Kind() store.Kind { return store.Local }

func (h *handle) View(ctx context.Context, _ bool, fn func(store.Tx) error) error {
	return h.view(ctx, func(t *txn) error { return fn(t) })
}

func (h *handle) view(ctx context.Context, fn func(*txn) error) error {
	h.calls.RLock()
	defer h.calls.RUnlock()
	if h.closed {
		return store.ErrClosed
	}
	return h.env.read(ctx, fn)
}

func (h *handle) Update(ctx context.Context, _ []string, fn func(store.Tx) (store.Batch, error)) error {
	h.calls.RLock()
	defer h.calls.RUnlock()
	if h.closed {
		return store.ErrClosed
	}
	e := h.env
	if err := e.lock.acquire(ctx); err != nil {
		return err
	}
	defer e.lock.release()
	var batch store.Batch
	err := e.write(ctx, func(t *txn) (err error) {
		if batch, err = fn(t); err != nil {
			return err
		}
		return e.blame(t.apply(batch))
	})
	if err == nil && len(batch.Notices) > 0 {
		e.ring()
	}
	return err
}

func (h *handle) Close() error {
	h.calls.Lock()
	defer h.calls.Unlock()
	if !h.closed {
		h.closed = true
		h.env.release()
	}
	return nil
}

// A txn is a transaction on Tyke's tables.
type txn struct {
	mdb.Txn
	env *env
}

func (*txn) Now() time.Time { return time.Now() }

func (t *txn) Read(spans []store.Span) error {
	for i := range spans {
		if err := t.readSpan(&spans[i]); err != nil {
			return t.env.blame(err)
		}
	}
	return nil
}

func (t *txn) readSpan(s *store.Span) error {
	if s.End == "" {
		value, found, err := t.Get(t.env.rows, s.Start)
		if found {
			s.Rows = append(s.Rows, store.Row{Key: s.Start, Value: string(value)})
		}
		return err
	}
	from, left := s.Start, s.Limit
	if s.Reverse {
		from = s.End
	}
	return t.Walk(t.env.rows, from, s.Reverse, func(key, value []byte) bool {
		if string(key) < s.Start || string(key) >= s.End {
			return false
		}
		s.Rows = append(s.Rows, disk.CopyRow(key, value, s.KeysOnly))
		left--
		return left > 0
	})
}

func (t *txn) apply(batch store.Batch) (err error) {
	if len(batch.Writes) == 0 && len(batch.Notices) == 0 {
		return nil
	}
	for _, w := range batch.Writes {
		if w.Delete {
			err = t.Delete(t.env.rows, w.Key)
		} else {
			err = t.Put(t.env.rows, w.Key, w.Value)
		}
		if err != nil {
			return err
		}
	}
	return t.log(batch.Notices)
}

// blame names the directory and the cause in an error of LMDB or the system.
func (e *env) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("lmdb: %s: %w", e.dir, explain(err))
}

func explain(err error) error {
	switch code, _ := errors.AsType[mdb.Error](err); code {
	case mdb.ErrInvalid, mdb.ErrVersion, mdb.ErrCorrupted, mdb.ErrPageNotFound, mdb.ErrIncompatible:
		return fmt.Errorf("%w: %w", store.ErrCorrupt, err)
	}
	return disk.Explain(err)
}
