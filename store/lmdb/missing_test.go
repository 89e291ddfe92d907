//go:build !(lmdb && cgo && unix)

package lmdb_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/tyke-kv/tyke"
	_ "github.com/tyke-kv/tyke/store/lmdb"
)

func TestOpenNamesTheBuildTag(t *testing.T) {
	_, err := tyke.Open(t.Context(), "lmdb:"+t.TempDir())
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "-tags lmdb") {
		t.Errorf("got %v", err)
	}
}
