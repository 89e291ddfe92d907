package durability

import (
	"testing"

	"github.com/tyke-kv/tyke/internal/conformance"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/storetest"
)

// Run runs every suite that needs no more of a store than its URL.
func Run(t *testing.T, b testbackend.Backend) {
	t.Run("Store", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) storetest.Open {
			url := b.URL(t)
			return func() (store.Store, error) { return tryStore(t, url) }
		})
	})
	t.Run("Conformance", func(t *testing.T) { conformance.Run(t, b) })
	t.Run("Differential", func(t *testing.T) { conformance.Differential(t, b) })
	t.Run("Linearizable", func(t *testing.T) { conformance.Linearizable(t, b) })
	t.Run("Kill", func(t *testing.T) { kill(t, b.URL(t)) })
	t.Run("Scale", func(t *testing.T) { scale(t, b.URL) })
	t.Run("Reclaim", func(t *testing.T) { reclaim(t, b.URL) })
	t.Run("Limits", func(t *testing.T) { limits(t, b.URL(t)) })
}
