//go:build lmdb && cgo && unix

package lmdb_test

import (
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"github.com/tyke-kv/tyke/internal/conformance"
	"github.com/tyke-kv/tyke/internal/durability"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/lmdb"
	"github.com/tyke-kv/tyke/store/storetest"
)

func TestMain(m *testing.M) {
	durability.ServeChild()
	goleak.VerifyTestMain(m)
}

func TestStore(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Open {
		path := filepath.Join(t.TempDir(), "db")
		return func() (store.Store, error) { return lmdb.Open(t.Context(), path) }
	})
}

func TestConformance(t *testing.T)  { conformance.Run(t, testbackend.LMDB) }
func TestDifferential(t *testing.T) { conformance.Differential(t, testbackend.LMDB) }
func TestLinearizable(t *testing.T) { conformance.Linearizable(t, testbackend.LMDB) }
func TestKill(t *testing.T)         { durability.Kill(t, testbackend.LMDB.URL(t)) }
func TestScale(t *testing.T)        { durability.Scale(t, testbackend.LMDB.URL) }
func TestReclaim(t *testing.T)      { durability.Reclaim(t, testbackend.LMDB.URL) }
