package bolt_test

import (
	"path/filepath"
	"testing"

	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/bolt"
	"github.com/tyke-kv/tyke/store/storetest"
)

func TestStore(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Open {
		path := filepath.Join(t.TempDir(), "db")
		return func() (store.Store, error) { return bolt.Open(t.Context(), path) }
	})
}
