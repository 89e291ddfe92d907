// Package lmdb keeps Tyke's data in a directory that several processes on one
// machine can share, wake-ups and messages included. Importing it makes
// "lmdb:dir" URLs known to tyke.Open:
//
//	import _ "github.com/tyke-kv/tyke/store/lmdb"
//
// It needs a Unix system, cgo, the system's liblmdb and the build tag lmdb.
// Without them it still compiles, and opening says what is missing. A write is
// on the disk before it is acknowledged.
package lmdb

import (
	"context"
	"fmt"

	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/internal/disk"
)

func init() { disk.Register("lmdb", Open) }

// Open opens the directory dir, for tyke.Store. It creates the directory and
// its files if they are missing, for their owner alone. A process may open one
// directory any number of times.
//
// It fails, and changes nothing, with [store.ErrReadOnly], [store.ErrCorrupt]
// or [store.ErrNewerFormat].
func Open(ctx context.Context, dir string) (store.Store, error) {
	s, err := open(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("lmdb: %s: %w", dir, err)
	}
	return s, nil
}
