package postgres_test

import (
	"testing"

	"github.com/tyke-kv/tyke/internal/durability"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

func TestMain(m *testing.M) {
	durability.ServeChild()
	m.Run()
}

func TestSuites(t *testing.T) { durability.Run(t, testbackend.Postgres) }
