package postgres_test

import (
	"testing"

	"github.com/tyke-kv/tyke/internal/conformance"
	"github.com/tyke-kv/tyke/internal/durability"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/postgres"
	"github.com/tyke-kv/tyke/store/storetest"
)

func TestMain(m *testing.M) {
	durability.ServeChild()
	m.Run()
}

func TestStore(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Open {
		url := testbackend.Postgres.URL(t)
		return func() (store.Store, error) { return postgres.Open(t.Context(), url) }
	})
}

func TestConformance(t *testing.T)  { conformance.Run(t, testbackend.Postgres) }
func TestDifferential(t *testing.T) { conformance.Differential(t, testbackend.Postgres) }
func TestLinearizable(t *testing.T) { conformance.Linearizable(t, testbackend.Postgres) }
func TestKill(t *testing.T)         { durability.Kill(t, testbackend.Postgres.URL(t)) }
func TestScale(t *testing.T)        { durability.Scale(t, testbackend.Postgres.URL) }
func TestReclaim(t *testing.T)      { durability.Reclaim(t, testbackend.Postgres.URL) }
