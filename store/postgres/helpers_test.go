package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/internal/testserver"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/postgres"
)

var (
	app     = tyke.NewSchema("app")
	counter = tyke.Key1[int, tyke.Number[int]](app, "counter:<id>")
	text    = tyke.Key[tyke.Value[string]](app, "text")
	members = tyke.Key[tyke.Set[int]](app, "members")
	queue   = tyke.Key[tyke.List[int]](app, "queue")
	news    = tyke.Key[tyke.Channel[string]](app, "news")
)

// patience bounds every wait, generously, for loaded machines.
const patience = time.Minute

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is check for a call with a result: must(f())(t).
func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return v
	}
}

// refused checks that err has the cause, and leaves no doubt about the outcome.
func refused(t *testing.T, err, cause error) {
	t.Helper()
	if !errors.Is(err, cause) || errors.Is(err, tyke.ErrOutcomeUnknown) {
		t.Errorf("got the error %v, want %v", err, cause)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.500s, want %.500s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func upTo(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// newSchema returns the URL of a schema that does not exist yet.
func newSchema(t *testing.T) string { return testbackend.Postgres.URL(t) }

// tableAt returns the quoted name of the table of a URL from newSchema.
func tableAt(t *testing.T, address string) string {
	return `"` + must(url.Parse(address))(t).Query().Get("schema") + `".tyke_rows`
}

// sql runs statements in the shared server's default database.
func sql(t *testing.T, statements string) string {
	t.Helper()
	return must(testserver.SharedPostgres(t).Query(statements))(t)
}

// proxied returns a proxy to the shared server, and a new schema's URL without it.
func proxied(t *testing.T) (*testserver.Proxy, string) {
	return testserver.NewProxy(t, testserver.SharedPostgres(t).Addr), newSchema(t)
}

func open(t *testing.T, url string) *tyke.DB {
	t.Helper()
	db := must(tyke.Open(t.Context(), url))(t)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

func openStore(t *testing.T, url string) store.Store {
	t.Helper()
	s := must(postgres.Open(t.Context(), url))(t)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func newPool(t *testing.T, url string) *pgxpool.Pool {
	pool := must(pgxpool.New(t.Context(), url))(t)
	t.Cleanup(pool.Close)
	return pool
}

func incr(t *testing.T, db *tyke.DB) error {
	_, err := counter(0).Incr(1).Do(bounded(t), db)
	return err
}

func count(t *testing.T, db *tyke.DB) int {
	t.Helper()
	return must(counter(0).Get().Do(bounded(t), db))(t)
}

// holding writes the row "k" under its lock, and calls during while it has that.
func holding(t *testing.T, s store.Store, value string, during func()) error {
	return s.Update(bounded(t), []string{"k"}, func(tx store.Tx) (store.Batch, error) {
		err := tx.Read(nil)
		if err == nil {
			during()
		}
		return store.Batch{Writes: []store.Write{{Key: "k", Value: value}}}, err
	})
}

// held returns what holding wrote.
func held(t *testing.T, s store.Store) (value string) {
	t.Helper()
	check(t, s.View(t.Context(), true, func(tx store.Tx) error {
		spans := []store.Span{{Start: "k"}}
		err := tx.Read(spans)
		for _, row := range spans[0].Rows {
			value = row.Value
		}
		return err
	}))
	return value
}

// newServer starts a server for one test.
func newServer(t *testing.T, args ...string) *testserver.Postgres {
	return testserver.NewPostgres(t, append(args, "-c", "fsync=off")...)
}
