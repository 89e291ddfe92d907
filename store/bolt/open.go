package bolt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/tyke-kv/tyke/internal/existing"
	"github.com/tyke-kv/tyke/internal/stores"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/internal/disk"
)

func init() { disk.Register("bolt", Open) }

// lockWait is enough for a process that is just exiting to let go of the file.
const lockWait = 250 * time.Millisecond

// Open opens the file at path, for tyke.Store. It creates the file and its
// directories if they are missing, for their owner alone.
//
// It fails, and changes nothing, with [store.ErrInUse], [store.ErrReadOnly],
// [store.ErrCorrupt] or [store.ErrNewerFormat].
func Open(ctx context.Context, path string) (store.Store, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := existing.File(ctx, path); err != nil {
		return nil, explain(path, err)
	}
	db, err := openDB(path)
	if err != nil {
		return nil, explain(path, err)
	}
	f := newFile(db)
	if err := stores.CheckFormat(ctx, f); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func openDB(path string) (_ *bbolt.DB, err error) {
	defer survive(&err, debug.SetPanicOnFault(true))
	size, err := disk.Size(path)
	switch {
	case err != nil:
	case size > 0:
		err = inspect(path)
	default:
		err = disk.MakeDir(filepath.Dir(path))
	}
	if err != nil {
		return nil, err
	}
	db, err := bbolt.Open(path, disk.FileMode, &bbolt.Options{Timeout: lockWait, FreelistType: bbolt.FreelistMapType})
	if size > 0 {
		return db, err
	}
	if err != nil {
		discardPartialHeader(path, err)
		return nil, err
	}
	if err := disk.SyncDir(filepath.Dir(path)); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// discardPartialHeader empties a new file that ran out of room, so that it does
// not pass for a damaged one later.
func discardPartialHeader(path string, cause error) {
	header := int64(4 * os.Getpagesize())
	if size, _ := disk.Size(path); 0 < size && size < header && errors.Is(disk.Explain(cause), store.ErrFull) {
		_ = os.Truncate(path, 0) // the cause is what the caller needs to hear
	}
}

// inspect checks that a file is Tyke's before it is opened for writing, which
// alone may change it.
func inspect(path string) error {
	db, err := bbolt.Open(path, 0, &bbolt.Options{Timeout: lockWait, ReadOnly: true})
	if err != nil {
		var inPath *fs.PathError
		var errno syscall.Errno
		if errors.Is(err, bolterrors.ErrTimeout) || errors.As(err, &inPath) || errors.As(err, &errno) {
			return err
		}
		return fmt.Errorf("%w: %w", store.ErrCorrupt, err)
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		size, err := disk.Size(path)
		if err == nil {
			err = disk.CheckLength(size, tx.Size())
		}
		if err != nil {
			return err
		}
		if first, _ := tx.Cursor().First(); first != nil && tx.Bucket(bucketName) == nil {
			return fmt.Errorf("%w: it is another program's bbolt file", store.ErrCorrupt)
		}
		_, err = stores.ReadFormat(reader{tx})
		return err
	})
}
