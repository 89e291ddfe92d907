package objects_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/internal/testserver"
	"github.com/tyke-kv/tyke/objects"
)

type (
	post struct {
		objects.Identity[int64]
		Title  tyke.Value[string] `tyke:"t"`
		Score  tyke.Number[int32] `tyke:",compact"`
		Author tyke.Value[person]
		Editor tyke.Value[person] `tyke:"e,compact"`
		Tags   tyke.Set[string]
	}
	person struct {
		objects.Identity[int64]
		Name   tyke.Value[string]
		Posts  tyke.Set[post]
		Votes  tyke.Hash[post, int]
		Pinned tyke.Array[post]
	}
	visit struct {
		objects.Identity[string]
		Page  tyke.Value[string]
		Trail tyke.List[string]
	}
)

// Each of these declares its tables as a separate program would.

func forum(options ...objects.Option) (objects.Table[int64, post], objects.Table[int64, person]) {
	app := tyke.NewSchema("app")
	return objects.Define[int64, post](app, "post", options...), objects.Define[int64, person](app, "person")
}

func visits(options ...objects.Option) objects.Table[string, visit] {
	return objects.Define[string, visit](tyke.NewSchema("app"), "visit", options...)
}

// A fixture is a test with its DB.
type fixture struct {
	*testing.T
	ctx  context.Context
	db   *tyke.DB
	data *testbackend.Data
}

func newFixture(t *testing.T, data *testbackend.Data, options ...tyke.Option) fixture {
	return fixture{t, t.Context(), data.Open(t, options...), data}
}

// everywhere runs a test on every backend, and on a Redis without scripts.
func everywhere(t *testing.T, test func(fixture)) {
	t.Parallel()
	scriptless := testbackend.Backend{Name: "scriptless", Secondary: true, URL: func(t testing.TB) string {
		return testserver.NewRedis(t, testserver.RedisOptions{Args: []string{
			"--rename-command", "EVAL", "", "--rename-command", "EVALSHA", "",
			"--rename-command", "EVAL_RO", "", "--rename-command", "EVALSHA_RO", "",
		}}).URL()
	}}
	for _, b := range append(testbackend.All(), scriptless) {
		t.Run(b.Name, func(t *testing.T) { test(newFixture(t, b.New(t))) })
	}
}

// bothLayouts is everywhere, for a table on one slot and for a partitioned one.
func bothLayouts(t *testing.T, test func(fixture, objects.Option)) {
	t.Parallel()
	for _, n := range []int{1, 5} {
		t.Run(fmt.Sprint(n), func(t *testing.T) { everywhere(t, func(f fixture) { test(f, objects.Partitions(n)) }) })
	}
}

func (f fixture) is(got, want error) {
	f.Helper()
	if !errors.Is(got, want) {
		f.Fatalf("got the error %v, want %v", got, want)
	}
}

// do runs each operation as a step of its own.
func (f fixture) do(ops ...tyke.Op) {
	f.Helper()
	for _, op := range ops {
		f.fails(nil, op)
	}
}

// fails runs the operations as one step.
func (f fixture) fails(want error, ops ...tyke.Op) {
	f.Helper()
	f.is(tyke.Atomic(ops...).Do(f.ctx, f.db), want)
}

func (f fixture) await(what string, done func() bool) {
	f.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatal("still waiting for", what)
		}
	}
}

func get[T any](f fixture, q tyke.Query[T]) T {
	f.Helper()
	v, err := q.Do(f.ctx, f.db)
	f.is(err, nil)
	return v
}

func run[T any](f fixture, c tyke.Command[T]) T {
	f.Helper()
	v, err := c.Do(f.ctx, f.db)
	f.is(err, nil)
	return v
}

func equal[T comparable](f fixture, got, want T) {
	f.Helper()
	if got != want {
		f.Fatalf("got %v, want %v", got, want)
	}
}

// lists checks that Len and Scan agree on those ids.
func lists[ID comparable, T objects.Object[ID]](f fixture, table objects.Table[ID, T], want ...ID) {
	f.Helper()
	equal(f, get(f, table.Len()), len(want))
	var got []ID
	for object, err := range table.Scan(f.ctx, f.db) {
		f.is(err, nil)
		got = append(got, any(object).(interface{ ID() ID }).ID())
	}
	if !slices.Equal(got, want) {
		f.Fatalf("listed %v, want %v", got, want)
	}
}

// words returns the reply of the shared Redis to a command that gives a list.
func (f fixture) words(command ...string) (texts []string) {
	reply, err := testserver.SharedRedis(f).Do(command...)
	f.is(err, nil)
	for _, text := range reply.([]any) {
		texts = append(texts, text.(string))
	}
	return texts
}
