package bolt_test

import (
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"github.com/tyke-kv/tyke/internal/conformance"
	"github.com/tyke-kv/tyke/internal/durability"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/bolt"
	"github.com/tyke-kv/tyke/store/storetest"
)

func TestMain(m *testing.M) {
	durability.ServeChild()
	goleak.VerifyTestMain(m)
}

func TestStore(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Open {
		path := filepath.Join(t.TempDir(), "db")
		return func() (store.Store, error) { return bolt.Open(t.Context(), path) }
	})
}

func TestConformance(t *testing.T)  { conformance.Run(t, testbackend.Bolt) }
func TestDifferential(t *testing.T) { conformance.Differential(t, testbackend.Bolt) }
func TestLinearizable(t *testing.T) { conformance.Linearizable(t, testbackend.Bolt) }
func TestKill(t *testing.T)         { durability.Kill(t, testbackend.Bolt.URL(t)) }
func TestScale(t *testing.T)        { durability.Scale(t, testbackend.Bolt.URL) }
func TestReclaim(t *testing.T)      { durability.Reclaim(t, testbackend.Bolt.URL) }
