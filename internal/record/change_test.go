package record_test

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"unsafe"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tyke-kv/tyke/internal/record"
)

// randomize draws from so few values that two results often agree in part.
func randomize(r *rand.Rand, v reflect.Value) {
	if v.Kind() != reflect.Struct && r.IntN(3) == 0 {
		return
	}
	switch t := v.Type(); t.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		randomize(r, v.Elem())
	case reflect.Struct:
		for _, f := range v.Fields() {
			randomize(r, f)
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(t, r.IntN(2), 1))
		fallthrough
	case reflect.Array:
		for _, elem := range v.Seq2() {
			randomize(r, elem)
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range r.IntN(3) {
			key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
			randomize(r, key)
			randomize(r, value)
			v.SetMapIndex(key, value)
		}
	case reflect.String:
		v.SetString([]string{".", "..", "\xff"}[r.IntN(3)])
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1 + r.IntN(2)).Convert(t))
	}
}

func random[T any](r *rand.Rand) (v T) {
	randomize(r, reflect.ValueOf(&v).Elem())
	return v
}

func TestChanges(t *testing.T) {
	t.Run("struct", testChanges[everything])
	t.Run("sparse", testChanges[nested])
	t.Run("map", testChanges[map[string][]int])
}

func testChanges[T any](t *testing.T) {
	m, r := mappingOf[T](), rand.New(rand.NewPCG(1, 2))
	whole := must(m.Choose(""))
	readsAs := func(how string, h hash, want T) {
		t.Helper()
		if got := must(m.decode(h)); len(h) == 0 || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s left %q (-want +got):\n%s", how, h, cmp.Diff(want, got))
		}
	}
	for range 1000 {
		v := random[T](r)
		h := must(m.encode(v))
		readsAs("Encode", h, v)

		// Writes of single fields leave names that Encode would not, and lack some.
		maps.Copy(h, must(m.encode(random[T](r))))
		for _, name := range slices.Sorted(maps.Keys(h))[1:] {
			if r.IntN(3) == 0 {
				delete(h, name)
			}
		}
		from := must(m.decode(h))
		readsAs("Diff", maps.Clone(h).apply(must(m.Diff(unsafe.Pointer(&from), unsafe.Pointer(&v)))), v)
		readsAs("Change", h.apply(m.Sweep(must(whole.Change(unsafe.Pointer(&v))), h.pairs())), v)
	}
}

func TestDiffTouchesOnlyWhatDiffers(t *testing.T) {
	from := everything{Small: 1, Text: new("a"), Counts: map[int16]string{1: "a", 2: "b"}}
	to := everything{Small: 1, Counts: map[int16]string{1: "a", 3: "c"}}
	got := must(mappingOf[everything]().Diff(unsafe.Pointer(&from), unsafe.Pointer(&to)))
	if d := cmp.Diff(record.Change{Set: []string{"Counts.3", "c"}, Delete: []string{"Counts.2", "Text"}}, got, cmpopts.IgnoreUnexported(got)); d != "" {
		t.Error(d)
	}
}

func locate(choose func(*everything) []any) ([]record.Path, error) {
	return record.Locate(reflect.TypeFor[everything](), func(p unsafe.Pointer) []any { return choose((*everything)(p)) })
}

func TestChosenFields(t *testing.T) {
	for name, c := range map[string]struct {
		choose func(*everything) []any
		value  everything
		want   hash
	}{
		"a map loses its stale entries": {
			func(e *everything) []any { return []any{&e.Counts} },
			everything{Small: 9, Counts: map[int16]string{2: "b"}},
			hash{"Small": "1", "Counts.2": "b", "Work.P": "1", "Work.New": "x"},
		},
		"a nil pointer loses unknown fields too": {
			func(e *everything) []any { return []any{&e.Work, &e.Small} },
			everything{Small: 9},
			hash{"Small": "9", "Counts.1": "a"},
		},
		"a pointer outlives its last field": {
			func(e *everything) []any { return []any{&e.Work.P} },
			everything{Work: &nested{}},
			hash{"Small": "1", "Counts.1": "a", "Work.": "{}", "Work.New": "x"},
		},
	} {
		h := hash{"Small": "1", "Counts.1": "a", "Work.P": "1", "Work.New": "x"}
		m := mappingOf[everything]()
		change := must(must(m.Choose(must(locate(c.choose))...)).Change(unsafe.Pointer(&c.value)))
		if d := cmp.Diff(c.want, h.apply(m.Sweep(change, h.pairs()))); d != "" {
			t.Errorf("%s:\n%s", name, d)
		}
	}
	fails(t, errorOf(locate(func(e *everything) []any { return []any{e.Small} })), "not the address")
	fails(t, errorOf(locate(func(e *everything) []any { return []any{&e.Pair[0]} })), "stored field")
	fails(t, errorOf(locate(func(*everything) []any { return nil })), "no field")
}
