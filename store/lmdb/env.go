//go:build lmdb && cgo && unix

package lmdb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/lmdb/internal/mdb"
)

const (
	processSlots = 32   // transactions at once in a process
	readerSlots  = 8192 // in all processes together

	minGrowth, maxGrowth = 1 << 20, 1 << 30 // between these, the file doubles

	// A dead process's snapshot keeps pages from being reused until it is cleared.
	clearReadersEvery = 100 * time.Millisecond
)

// An env is a process's one LMDB environment for a directory.
//
// The data file is extended, sparsely, before any page is put in the new part,
// and each process maps just the file's length. So processes agree on the map's
// size, and a file that ends before its last page is known to be cut short.
type env struct {
	dir      string
	identity os.FileInfo
	users    int // guarded by opened
	lock     *writeLock

	mdb.Env
	rows, notices mdb.Table
	data, bell    *os.File
	cleared       time.Time // when dead readers last were; guarded by lock

	// A transaction holds a slot, so whoever holds all may replace the map. A
	// slot is nil, or a reader to use again.
	slots     chan *txn
	remapping sync.Mutex
	mapped    atomic.Int64
	unmapped  error // why there is no map any more
}

func (e *env) takeSlot(ctx context.Context) (slot *txn, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case slot = <-e.slots: // cheaper than the choice below
	default:
		select {
		case slot = <-e.slots:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if err = e.unmapped; err != nil {
		e.slots <- slot
	}
	return slot, err
}

// read calls fn with a snapshot.
func (e *env) read(ctx context.Context, fn func(*txn) error) error {
	for {
		err := e.tryRead(ctx, fn)
		if err == nil || !errors.Is(err, mdb.ErrMapResized) {
			return err
		}
		if err := e.remap(); err != nil {
			return err
		}
	}
}

func (e *env) tryRead(ctx context.Context, fn func(*txn) error) error {
	t, err := e.takeSlot(ctx)
	if err != nil {
		return err
	}
	defer func() { e.slots <- t }()
	if t == nil {
		t, err = e.newReader()
	} else {
		err = t.Renew()
	}
	if err != nil {
		return e.blame(err)
	}
	defer t.Reset()
	return fn(t)
}

func (e *env) newReader() (*txn, error) {
	reader, err := e.BeginRead()
	if errors.Is(err, mdb.ErrReadersFull) && e.ClearDeadReaders() == nil {
		reader, err = e.BeginRead()
	}
	switch {
	case errors.Is(err, syscall.EAGAIN): // LMDB tells readers apart by process id
		return nil, fmt.Errorf("%w with the same process id; containers must share a PID namespace", store.ErrInUse)
	case errors.Is(err, mdb.ErrReadersFull):
		return nil, fmt.Errorf("%w: over %d processes have it open", store.ErrUnavailable, readerSlots/processSlots)
	case err != nil:
		return nil, err
	}
	return &txn{reader, e}, nil
}

// write commits what fn does, and calls it again if the map was too small. The
// caller holds the write lock.
func (e *env) write(ctx context.Context, fn func(*txn) error) error {
	if time.Since(e.cleared) > clearReadersEvery {
		e.cleared = time.Now()
		_ = e.ClearDeadReaders() // it only saves room
	}
	for {
		tried := e.mapped.Load()
		switch err := e.tryWrite(ctx, fn); {
		case errors.Is(err, mdb.ErrMapFull):
			if err := e.extend(tried); err != nil {
				return e.blame(err)
			}
		case !errors.Is(err, mdb.ErrMapResized):
			return err
		}
		if err := e.remap(); err != nil {
			return err
		}
	}
}

func (e *env) tryWrite(ctx context.Context, fn func(*txn) error) error {
	slot, err := e.takeSlot(ctx)
	if err != nil {
		return err
	}
	defer func() { e.slots <- slot }()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	t := &txn{env: e}
	if t.Txn, err = e.BeginWrite(); err != nil {
		return e.blame(err)
	}
	defer t.Abort()
	if err = fn(t); err != nil {
		return e.diagnose(err)
	}
	if err = t.Commit(); err == nil {
		return nil
	}
	// LMDB refuses all work once it has failed to write the page that commits.
	var after error
	if t.Txn, after = e.BeginWrite(); errors.Is(after, mdb.ErrPanic) {
		err = fmt.Errorf("%w: %w", store.ErrOutcomeUnknown, err)
	}
	return e.diagnose(e.blame(err))
}

// diagnose tells a full disk from a broken one. LMDB reports a write for which
// only a part had room as an I/O error.
func (e *env) diagnose(err error) error {
	var fs unix.Statfs_t
	if errors.Is(err, syscall.EIO) && unix.Fstatfs(int(e.data.Fd()), &fs) == nil && int64(fs.Bavail)*int64(fs.Bsize) < minGrowth { //nolint:unconvert // the types vary by system
		return fmt.Errorf("%w: %w", store.ErrFull, err)
	}
	return err
}

// extend makes the file longer than size, unless another process has.
func (e *env) extend(size int64) error {
	info, err := e.data.Stat()
	if err != nil || info.Size() > size {
		return err
	}
	size += min(max(size, minGrowth), maxGrowth)
	if err := e.data.Truncate(size - size%minGrowth); err != nil {
		return err
	}
	return e.data.Sync()
}

// remap maps the whole file, once the transactions in progress have ended.
func (e *env) remap() error {
	e.remapping.Lock()
	defer e.remapping.Unlock()
	var held [processSlots]*txn
	for i := range held {
		held[i] = <-e.slots
	}
	defer func() {
		for _, slot := range held {
			e.slots <- slot
		}
	}()
	info, err := e.data.Stat()
	if err != nil || e.unmapped != nil {
		return errors.Join(e.blame(err), e.unmapped)
	}
	e.mapped.Store(info.Size())
	e.unmapped = e.blame(e.SetMapSize(info.Size()))
	return e.unmapped
}
