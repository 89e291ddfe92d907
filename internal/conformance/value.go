package conformance

import (
	"math"
	"time"

	"github.com/tyke-kv/tyke"
)

func init() {
	s := newSchema()
	name := tyke.Key[tyke.Value[string]](s, "name")
	entry := tyke.Key[tyke.Hash[string, string]](s, "hash").At("field")
	type inComposite struct {
		tyke.Composite
		Name tyke.Value[string]
	}
	part := tyke.Key[inComposite](s, "composite").Name
	nameAsInt := tyke.Key[tyke.Value[int]](newSchema(), "name")

	topic("Value", cases{
		"in a key":       everyWay(func(t *T) { exerciseValue(t, name) }),
		"in a hash":      everyWay(func(t *T) { exerciseValue(t, entry) }),
		"in a composite": everyWay(func(t *T) { exerciseValue(t, part) }),

		"what is written reads back equal, and is stored readably": func(t *T) {
			type point struct{ X, Y int }
			roundTrip(t, "", "")
			roundTrip(t, "a\x00\r\n\xff{}", "a\x00\r\n\xff{}")
			roundTrip(t, []byte{0, 255}, "\x00\xff")
			roundTrip(t, true, "1")
			roundTrip(t, false, "0")
			roundTrip(t, int64(math.MinInt64), "-9223372036854775808")
			roundTrip(t, uint64(math.MaxUint64), "18446744073709551615")
			roundTrip(t, 0.1, "0.1")
			roundTrip(t, time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC), "2030-01-02T03:04:05.000000006Z")
			roundTrip(t, point{1, 2}, `{"X":1,"Y":2}`)
		},
		"what would not read back is refused": func(t *T) {
			floats := tyke.Key[tyke.Value[[]float64]](newSchema(), "floats")
			t.blames(t.fails(floats.Set([]float64{math.NaN()}), tyke.ErrInvalid), floats)
			want(t, floats.Exists(), false)
		},
		"a decode error names the key and carries the bytes": everyWay(func(t *T) {
			t.do(name.Set("ada"))
			for _, e := range []*tyke.DecodeError{undecodable(t, nameAsInt.Get()), undecodable(t, nameAsInt.Take())} {
				equal(t, "the key", e.Key, name.Key())
				equal(t, "the bytes", string(e.Raw), "ada")
			}
			want(t, name.Exists(), false)
		}),
		"the zero value of a shape is refused": func(t *T) {
			for _, op := range []tyke.Op{
				tyke.Value[int]{}.Get(), tyke.Value[int]{}.Swap(1), tyke.Value[int]{}.MustEqual(1), tyke.Value[int]{}.TTL(),
				tyke.Number[int]{}.Incr(1), tyke.Number[int]{}.AtLeast(1), tyke.Hash[int, int]{}.At(1).Set(1), tyke.Hash[int, int]{}.Take(),
				tyke.Set[int]{}.Add(1), tyke.Set[int]{}.Union(tyke.Set[int]{}), tyke.List[int]{}.AwaitFront(),
				tyke.List[int]{}.MoveTo(tyke.List[int]{}, tyke.Front, tyke.Back), tyke.SortedSet[int]{}.PopLowest(),
				tyke.HyperLogLog[int]{}.Count(), tyke.Sequence{}.Next(), inComposite{}.Delete(), inComposite{}.Touch(), tyke.Now(inComposite{}),
			} {
				t.fails(op, tyke.ErrInvalid)
			}
		},
	})
}

// exerciseValue checks every operation of a missing Value, wherever it is stored.
func exerciseValue(t *T, v tyke.Value[string]) {
	misses(t, v.Get())
	misses(t, v.Take())
	want(t, v.Exists(), false)
	want(t, v.Delete(), false)
	want(t, v.DeleteIfEqual(""), false)
	t.do(v.MustNotExist())
	t.blames(t.fails(v.MustExist(), tyke.ErrCheckFailed), v)
	t.fails(v.MustEqual(""), tyke.ErrCheckFailed)

	want(t, v.SetIfAbsent(""), true)
	want(t, v.SetIfAbsent("late"), false)
	want(t, v.Get(), "")
	want(t, v.Exists(), true)
	t.do(v.MustExist(), v.MustEqual(""), v.Set("ada"))
	t.fails(v.MustNotExist(), tyke.ErrCheckFailed)
	t.fails(v.MustEqual("Ada"), tyke.ErrCheckFailed)

	want(t, v.Swap("bob"), "ada")
	want(t, v.DeleteIfEqual("ada"), false)
	want(t, v.DeleteIfEqual("bob"), true)
	misses(t, v.Swap("eve"))
	want(t, v.Take(), "eve")
	t.do(v.MustNotExist(), v.Set("x"))
	want(t, v.Delete(), true)
	misses(t, v.Get())
}

func roundTrip[V any](t *T, v V, stored string) {
	t.Helper()
	typed := tyke.Key[tyke.Value[V]](newSchema(), "value")
	t.do(typed.Set(v))
	want(t, typed.Get(), v)
	want(t, tyke.Key[tyke.Value[string]](newSchema(), "value").Get(), stored)
}
