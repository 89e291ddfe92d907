package postgres_test

import (
	"context"
	"testing"

	"crypto/rand"
	"github.com/tyke-kv/tyke/internal/testserver"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/postgres"
	"github.com/tyke-kv/tyke/store/storetest"
)

func TestStore(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Open {
		url := testserver.SharedPostgres(t).URL() + "&schema=" + rand.Text()
		return func() (store.Store, error) { return postgres.Open(context.Background(), url) }
	})
}
