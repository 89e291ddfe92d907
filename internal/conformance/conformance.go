// Package conformance holds the suites that every backend passes: [Run],
// [Differential] and [Linearizable]. They use the public API only.
//
// A topic of [Run] is one file, which registers its cases:
//
//	func init() {
//		s := newSchema()
//		name := tyke.Key[tyke.Value[string]](s, "name")
//		topic("Value", cases{
//			"Get reads what Set wrote": func(t *T) {
//				t.do(name.Set("ada"))
//				want(t, name.Get(), "ada")
//			},
//		})
//	}
package conformance

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

// cases are tests, each named by the rule that it checks.
type cases map[string]func(t *T)

var topics = map[string]cases{}

func topic(name string, c cases) {
	if topics[name] != nil {
		panic("conformance: two topics are named " + name)
	}
	topics[name] = c
}

// Run checks Tyke's promises on a backend. Each case has empty data of its own.
func Run(t *testing.T, backend testbackend.Backend) {
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		t.Run(name, func(t *testing.T) {
			for _, rule := range slices.Sorted(maps.Keys(topics[name])) {
				t.Run(rule, func(t *testing.T) {
					t.Parallel()
					topics[name][rule](newT(t, backend))
				})
			}
		})
	}
}

// patience bounds every case and every wait, generously, for loaded machines.
const patience = time.Minute

// T is one case on one backend.
type T struct {
	*testing.T
	ctx     context.Context
	backend testbackend.Backend
	data    *testbackend.Data
	db      *tyke.DB
}

func newT(t *testing.T, backend testbackend.Backend) *T {
	data := backend.New(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return &T{T: t, ctx: ctx, backend: backend, data: data, db: data.Open(t)}
}

// newSchema returns a schema on one Cluster slot. All such schemas share their
// keys, so a second one can plant a key of another type.
func newSchema(options ...tyke.SchemaOption) *tyke.Schema { return tyke.NewSchema("{c}", options...) }

// another opens one more DB on the case's data, if the backend allows that.
func (t *T) another() *tyke.DB { return t.data.Open(t) }

// needs skips the case on a backend that lacks f.
func (t *T) needs(f testbackend.Feature) { t.backend.Needs(t, f) }

// large skips the case on a secondary backend.
func (t *T) large() {
	if t.backend.Secondary || testing.Short() {
		t.Skip("a large case")
	}
}

// ok ends the case if err is not nil.
func (t *T) ok(err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %.500v", err.Error())
	}
}

// is checks that err is, or wraps, target.
func (t *T) is(err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("got the error %.500v; want %v", err, target)
	}
}

// do runs each operation as a step of its own, and ends the case if one fails.
func (t *T) do(ops ...tyke.Op) {
	t.Helper()
	for _, op := range ops {
		t.ok(run(t.ctx, t.db, op))
	}
}

// fails checks that an operation fails with target, and returns its error.
func (t *T) fails(op tyke.Op, target error) error {
	t.Helper()
	err := run(t.ctx, t.db, op)
	t.is(err, target)
	return err
}

// eventually waits until done reports true.
func (t *T) eventually(what string, done func() bool) {
	t.Helper()
	for !done() {
		select {
		case <-t.ctx.Done():
			t.Fatalf("gave up waiting until %s", what)
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// run runs any operation alone, and drops its result.
func run(ctx context.Context, db *tyke.DB, op tyke.Op) error {
	do := reflect.ValueOf(op).MethodByName("Do") // no interface covers every T
	out := do.Call([]reflect.Value{reflect.ValueOf(ctx), reflect.ValueOf(db)})
	err, _ := out[len(out)-1].Interface().(error)
	return err
}

// A result is a Query or a Command.
type result[V any] interface {
	tyke.Op
	Go(context.Context, *tyke.DB) *tyke.Future[V]
}

// try runs a query or a command alone.
func try[V any](t *T, op result[V]) (V, error) {
	if q, ok := op.(tyke.Query[V]); ok {
		return q.Do(t.ctx, t.db)
	}
	return op.(tyke.Command[V]).Do(t.ctx, t.db)
}

// get is try, and ends the case on an error.
func get[V any](t *T, op result[V]) V {
	t.Helper()
	v, err := try(t, op)
	t.ok(err)
	return v
}

// want checks the result of a query or a command.
func want[V any](t *T, op result[V], v V, options ...cmp.Option) {
	t.Helper()
	equal(t, "wrong result", get(t, op), v, options...)
}

// equal checks got against want. A nil slice or map equals an empty one.
func equal[V any](t testing.TB, what string, got, want V, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, append(options, cmpopts.EquateEmpty())...); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}
