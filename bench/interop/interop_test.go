package interop

import (
	"context"
	"reflect"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testserver"
)

var ctx = context.Background()

// A pair is both clients on one server.
type pair struct {
	*testing.T
	db     *tyke.DB
	peer   *redis.Client
	schema *tyke.Schema
}

// connect empties the server, so its tests cannot run in parallel.
func connect(t *testing.T) pair {
	server := testserver.SharedRedis(t)
	p := pair{t, must(tyke.Open(ctx, server.URL())), redis.NewClient(&redis.Options{Addr: server.Addr}), tyke.NewSchema("")}
	t.Cleanup(func() {
		p.ok(p.db.Close())
		p.ok(p.peer.Close())
	})
	p.ok(p.peer.FlushDB(ctx).Err())
	return p
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (p pair) ok(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p pair) do(ops ...tyke.Op) {
	p.Helper()
	p.ok(tyke.Atomic(ops...).Do(ctx, p.db))
}

func (p pair) equal(got, want any) {
	p.Helper()
	if !reflect.DeepEqual(got, want) {
		p.Errorf("got %#v, want %#v", got, want)
	}
}

func read[T any](p pair, q tyke.Query[T]) T {
	p.Helper()
	v, err := q.Do(ctx, p.db)
	p.ok(err)
	return v
}
