package store_test

import (
	"context"
	"crypto/rand"
	"errors"
	"testing"

	"github.com/tyke-kv/tyke/store"
)

func TestRegistry(t *testing.T) {
	scheme := rand.Text()
	if _, ok := store.Lookup(scheme); ok {
		t.Fatal("found a scheme that nobody registered")
	}
	store.Register(scheme, func(context.Context, string) (store.Store, error) { return nil, store.ErrInUse })
	open, ok := store.Lookup(scheme)
	if !ok {
		t.Fatal("a registered scheme was not found")
	}
	if _, err := open(t.Context(), scheme+":"); !errors.Is(err, store.ErrInUse) {
		t.Fatalf("the opener returned %v", err)
	}
	defer func() {
		if recover() == nil {
			t.Error("a scheme was registered twice")
		}
	}()
	store.Register(scheme, open)
}
