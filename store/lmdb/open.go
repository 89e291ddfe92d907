//go:build lmdb && cgo && unix

package lmdb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tyke-kv/tyke/internal/existing"
	"github.com/tyke-kv/tyke/internal/stores"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/internal/disk"
	"github.com/tyke-kv/tyke/store/lmdb/internal/mdb"
)

// The files in the directory. The first two are LMDB's own.
const (
	dataFile    = "data.mdb"
	readersFile = "lock.mdb"
	bellFile    = "bell"
)

const (
	rowsTable    = "tyke"
	noticesTable = "tyke-notices"
)

// opened holds this process's envs. LMDB's locks belong to the process, so
// opening a directory a second time would break those of the first.
var opened struct {
	sync.Mutex
	envs []*env
}

// acquire returns the env of a directory, by whatever name, until its release.
func acquire(ctx context.Context, dir string) (*env, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := existing.File(ctx, filepath.Join(dir, "data.mdb")); err != nil {
		return nil, err
	}
	if err := disk.MakeDir(dir); err != nil {
		return nil, err
	}
	e, err := share(dir)
	if err != nil {
		return nil, err
	}
	if err = e.lock.acquire(ctx); err == nil {
		if e.slots == nil {
			err = e.open(ctx)
		}
		e.lock.release()
	}
	if err != nil {
		e.release()
		return nil, err
	}
	return e, nil
}

func share(dir string) (*env, error) {
	identity, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	if !identity.IsDir() {
		return nil, errors.New("it is a file, and LMDB needs a directory")
	}
	opened.Lock()
	defer opened.Unlock()
	for _, e := range opened.envs {
		if os.SameFile(e.identity, identity) {
			e.users++
			return e, nil
		}
	}
	e := &env{identity: identity, users: 1}
	// The working directory may change.
	if e.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if e.lock, err = newWriteLock(dir); err != nil {
		return nil, err
	}
	opened.envs = append(opened.envs, e)
	return e, nil
}

func (e *env) release() {
	opened.Lock()
	defer opened.Unlock()
	if e.users--; e.users > 0 {
		return
	}
	opened.envs = slices.DeleteFunc(opened.envs, func(other *env) bool { return other == e })
	defer e.lock.close()
	if e.slots == nil {
		return
	}
	// The last process to leave dismantles LMDB's mutexes, which must not happen
	// while another arrives. One that keeps the lock this long is past that.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if e.lock.acquire(ctx) == nil {
		defer e.lock.release()
	}
	e.close()
}

func (e *env) path(name string) string { return filepath.Join(e.dir, name) }

// open is called with the write lock held.
func (e *env) open(ctx context.Context) (err error) {
	size, err := disk.Size(e.path(dataFile))
	if err == nil && size > 0 {
		err = e.inspect(size)
	}
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			e.close()
		}
	}()
	if e.data, err = os.OpenFile(e.path(dataFile), os.O_RDWR|os.O_CREATE, disk.FileMode); err != nil {
		return err
	}
	if e.bell, err = os.OpenFile(e.path(bellFile), os.O_RDWR|os.O_CREATE, disk.FileMode); err != nil {
		return err
	}
	if err = e.reserveReaders(); err != nil {
		return err
	}
	if e.Env, err = mdb.Open(e.dir, mdb.Options{MapSize: size, Tables: 2, Readers: readerSlots, Mode: disk.FileMode}); err != nil {
		if size == 0 { // half a header would pass for a damaged file later
			_ = e.data.Truncate(0)
		}
		return e.diagnose(err)
	}
	e.mapped.Store(max(size, e.Used()))
	e.slots = make(chan *txn, processSlots)
	for range processSlots {
		e.slots <- nil
	}
	e.ring() // takes the bell's room on the disk
	err = e.write(ctx, func(t *txn) (err error) {
		if e.rows, err = t.Table(rowsTable, true); err == nil {
			e.notices, err = t.Table(noticesTable, true)
		}
		return err
	})
	if err != nil || size > 0 {
		return err
	}
	return disk.SyncDir(e.dir)
}

// reserveReaders gives the table of readers its room on the disk. LMDB would
// leave it sparse, and write to it through a map: on a full disk, a crash.
func (e *env) reserveReaders() error {
	const slotSize, header = 64, 4096
	size, err := disk.Size(e.path(readersFile))
	if err != nil || size >= readerSlots*slotSize {
		return err
	}
	f, err := os.OpenFile(e.path(readersFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, disk.FileMode)
	if err != nil {
		return err
	}
	if _, err = f.Write(make([]byte, readerSlots*slotSize+header-size)); err != nil {
		_ = f.Truncate(size)
	}
	return errors.Join(err, f.Close())
}

// inspect checks that the data is Tyke's before anything is written beside it.
func (e *env) inspect(size int64) error {
	probe, err := mdb.Open(e.dir, mdb.Options{Tables: 1, Readers: 1, Inspect: true})
	if err != nil {
		return err
	}
	defer probe.Close()
	if err := disk.CheckLength(size, probe.Used()); err != nil {
		return err
	}
	t := &txn{env: e}
	if t.Txn, err = probe.BeginRead(); err != nil {
		return err
	}
	defer t.Abort()
	if e.rows, err = t.Table(rowsTable, false); err == nil {
		_, err = stores.ReadFormat(t)
	}
	if !errors.Is(err, mdb.ErrNotFound) {
		return err
	}
	var foreign error
	main, err := t.Table("", false)
	if err == nil {
		err = t.Walk(main, "", false, func(_, _ []byte) bool {
			foreign = fmt.Errorf("%w: it is another program's LMDB database", store.ErrCorrupt)
			return false
		})
	}
	return errors.Join(err, foreign)
}

// close undoes open, or as much of it as was done.
func (e *env) close() {
	for len(e.slots) > 0 {
		if reader := <-e.slots; reader != nil {
			reader.Abort()
		}
	}
	e.Close()
	e.data.Close()
	e.bell.Close()
	e.Env, e.slots = mdb.Env{}, nil
}
