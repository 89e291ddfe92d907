package memory_test

import (
	"testing"

	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/memory"
	"github.com/tyke-kv/tyke/store/storetest"
)

func TestStore(t *testing.T) {
	storetest.Run(t, func(*testing.T) storetest.Open {
		return func() (store.Store, error) { return memory.New(nil), nil }
	})
}
