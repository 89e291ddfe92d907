// Package bolt keeps Tyke's data in one file, with bbolt. Importing it makes
// "bolt:path" URLs known to tyke.Open:
//
//	import _ "github.com/tyke-kv/tyke/store/bolt"
//
// It is pure Go. A write is on the disk before it is acknowledged. One process
// at a time can have the file open, and only once.
package bolt

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"
	"unsafe"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/internal/disk"
)

var bucketName = []byte("tyke")

// bbolt writes its whole list of free pages at each commit. A longer list than
// this, as a large deletion leaves, is written only by Close; after a crash,
// opening rebuilds it from the tree.
const maxListedPages = 4096

type file struct {
	db      *bbolt.DB
	path    string
	writing chan struct{} // a lock that a context can give up on
	close   func() error
}

func newFile(db *bbolt.DB) *file {
	f := &file{db: db, path: db.Path(), writing: make(chan struct{}, 1)}
	f.close = sync.OnceValue(f.shutDown)
	return f
}

func (*file) Kind() store.Kind { return store.Local }

func (f *file) View(ctx context.Context, _ bool, fn func(store.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	tx, err := f.db.Begin(false)
	if err != nil {
		return explain(f.path, err)
	}
	defer rollBack(tx)
	return fn(reader{tx})
}

func (f *file) Update(ctx context.Context, _ []string, fn func(store.Tx) (store.Batch, error)) error {
	select {
	case f.writing <- struct{}{}:
		defer func() { <-f.writing }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	tx, err := f.db.Begin(true)
	if err != nil {
		return explain(f.path, err)
	}
	defer rollBack(tx)
	batch, err := fn(reader{tx})
	if err != nil || len(batch.Writes) == 0 {
		return err
	}
	return explain(f.path, f.commit(tx, batch.Writes))
}

func (f *file) commit(tx *bbolt.Tx, writes []store.Write) (err error) {
	defer survive(&err, debug.SetPanicOnFault(true))
	rows := tx.Bucket(bucketName)
	if rows == nil {
		if rows, err = tx.CreateBucket(bucketName); err != nil {
			return err
		}
	}
	for _, w := range writes {
		if w.Delete {
			err = rows.Delete(bytesOf(w.Key))
		} else {
			err = rows.Put(bytesOf(w.Key), bytesOf(w.Value))
		}
		if err != nil {
			return err
		}
	}
	f.db.NoFreelistSync = f.db.Stats().FreePageN > maxListedPages
	id := tx.ID()
	if err = tx.Commit(); err != nil && !f.isBefore(id) { // only the last sync failed
		return fmt.Errorf("%w: %w", store.ErrOutcomeUnknown, err)
	}
	return err
}

// isBefore reports whether the file is known not to show a transaction.
func (f *file) isBefore(id int) (before bool) {
	_ = f.db.View(func(tx *bbolt.Tx) error { before = tx.ID() < id; return nil })
	return before
}

func (f *file) Close() error { return f.close() }

func (f *file) shutDown() error {
	f.writing <- struct{}{}
	defer func() { <-f.writing }()
	if f.db.NoFreelistSync {
		f.db.NoFreelistSync = false
		_ = f.db.Update(func(*bbolt.Tx) error { return nil }) // or else the next Open takes longer
	}
	return explain(f.path, f.db.Close())
}

func rollBack(tx *bbolt.Tx) { _ = tx.Rollback() } // fails only if tx has ended

// bytesOf lends a string to bbolt, which does not change what it is given.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

type reader struct{ tx *bbolt.Tx }

func (reader) Now() time.Time { return time.Now() }

func (r reader) Read(spans []store.Span) (err error) {
	defer survive(&err, debug.SetPanicOnFault(true))
	rows := r.tx.Bucket(bucketName)
	if rows == nil { // until the first commit
		return nil
	}
	cursor := rows.Cursor()
	for i := range spans {
		if s := &spans[i]; s.End != "" {
			readRange(cursor, s)
		} else if key, value := cursor.Seek(bytesOf(s.Start)); string(key) == s.Start {
			s.Rows = append(s.Rows, store.Row{Key: s.Start, Value: string(value)})
		}
	}
	return nil
}

func readRange(cursor *bbolt.Cursor, s *store.Span) {
	from, next := s.Start, cursor.Next
	if s.Reverse {
		from, next = s.End, cursor.Prev
	}
	key, value := cursor.Seek(bytesOf(from))
	if s.Reverse && key == nil {
		key, value = cursor.Last()
	} else if s.Reverse {
		key, value = cursor.Prev()
	}
	for left := s.Limit; left > 0 && s.Start <= string(key) && string(key) < s.End; left-- {
		s.Rows = append(s.Rows, disk.CopyRow(key, value, s.KeysOnly))
		key, value = next()
	}
}

// survive is deferred around calls in which bbolt panics, or faults, on a
// damaged page. It makes that an error, and restores the setting for faults.
func survive(err *error, panicOnFault bool) {
	debug.SetPanicOnFault(panicOnFault)
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w: %v", store.ErrCorrupt, cause)
	}
}

func explain(path string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, bolterrors.ErrDatabaseNotOpen):
		err = store.ErrClosed
	case errors.Is(err, bolterrors.ErrTimeout):
		err = fmt.Errorf("%w, or already in this one", store.ErrInUse)
	}
	return fmt.Errorf("bolt: %s: %w", path, disk.Explain(err))
}
