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
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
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
	way     way // how do, fails, try, get and want run an operation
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

// together runs n calls of f at once, and reports their errors.
func (t *T) together(n int, f func(i int) error) {
	t.Helper()
	errs := make([]error, n)
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() { errs[i] = f(i) })
	}
	calls.Wait()
	t.ok(errors.Join(errs...))
}

// several opens n DBs on the case's data, as far as the backend allows.
func (t *T) several(n int) []*tyke.DB {
	dbs := []*tyke.DB{t.db}
	for len(dbs) < n {
		dbs = append(dbs, t.another())
	}
	return dbs
}

// stored returns the name of a shape's key on the server.
func (t *T) stored(shape tyke.Shape) string { return t.data.Prefix + ":" + shape.Key() }

// blames checks that err names the shape's key.
func (t *T) blames(err error, shape tyke.Shape) {
	t.Helper()
	if got := blamed(err); got != shape.Key() {
		t.Errorf("the error %.500v names the key %q; want %q", err, got, shape.Key())
	}
}

func blamed(err error) string {
	if e, ok := errors.AsType[*tyke.DecodeError](err); ok {
		return e.Key
	}
	if e, ok := errors.AsType[*tyke.Error](err); ok {
		return e.Key
	}
	return ""
}

// drain returns all that an iterator yields, and ends the case on an error.
func drain[V any](t *T, seq iter.Seq2[V, error]) (all []V) {
	t.Helper()
	for v, err := range seq {
		t.ok(err)
		all = append(all, v)
	}
	return all
}

// upTo returns f(0) to f(n-1).
func upTo[V any](n int, f func(i int) V) []V {
	all := make([]V, n)
	for i := range all {
		all[i] = f(i)
	}
	return all
}

func itself[V any](v V) V { return v }

// anyOrder makes slices of strings or of ints compare as multisets.
var anyOrder = cmp.Options{cmpopts.SortSlices(strings.Compare), cmpopts.SortSlices(func(a, b int) bool { return a < b })}

// equal checks got against want. A nil slice or map equals an empty one.
func equal[V any](t testing.TB, what string, got, want V, options ...cmp.Option) {
	t.Helper()
	if reflect.DeepEqual(got, want) { // far quicker on large values
		return
	}
	if diff := cmp.Diff(want, got, cmp.Options(options), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}
