//go:build !(lmdb && cgo && unix)

package lmdb

import (
	"context"
	"errors"
	"fmt"

	"github.com/tyke-kv/tyke/store"
)

func open(context.Context, string) (store.Store, error) {
	return nil, fmt.Errorf("%w: install liblmdb (Debian: liblmdb-dev), and build for Unix with cgo and -tags lmdb", errors.ErrUnsupported)
}
