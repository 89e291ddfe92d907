package conformance

import (
	"math"

	"github.com/tyke-kv/tyke"
)

func init() {
	s := newSchema()
	h := tyke.Key[tyke.Hash[string, int]](s, "hash")
	counters := tyke.Key[tyke.Counters[int, float64]](s, "counters")
	texts := tyke.Key[tyke.Hash[string, string]](newSchema(), "hash")
	type entries = map[string]int

	topic("Hash", cases{
		"a missing hash is empty": everyWay(func(t *T) {
			want(t, h.Get(), nil)
			want(t, h.GetMany("a"), nil)
			want(t, h.Len(), 0)
			want(t, h.Remove("a"), 0)
			want(t, h.Take(), nil)
			want(t, h.Exists(), false)
		}),
		"entries are read and written whole, in batches and singly": everyWay(func(t *T) {
			t.do(h.Set(entries{"stale": 9}), h.Set(entries{"a": 1, "": 2}))
			want(t, h.SetMany(entries{"a": 3, "\xff\x00": 4}), 1)
			want(t, h.Get(), entries{"a": 3, "": 2, "\xff\x00": 4})
			want(t, h.GetMany("a", "missing", "", "a"), entries{"a": 3, "": 2})
			want(t, h.At("").Get(), 2)
			want(t, h.Len(), 3)
			want(t, h.Remove("a", "a", "missing"), 1)
			want(t, h.GetMany(), nil)
			want(t, h.SetMany(nil), 0)
			want(t, h.Remove(), 0)
			want(t, h.Take(), entries{"": 2, "\xff\x00": 4})
			want(t, h.Exists(), false)
		}),
		"an emptied hash ceases to exist": everyWay(func(t *T) {
			t.do(h.At("a").Set(1), h.At("a").Delete(), h.MustNotExist())
			t.do(h.At("a").Set(1), h.Set(nil), h.MustNotExist())
		}),
		"counters start at zero": everyWay(func(t *T) {
			want(t, counters.At(-1).Incr(0.5), 0.5)
			want(t, counters.At(2).Get(), 0)
			t.fails(counters.SetMany(map[int]float64{3: 1, 4: math.NaN()}), tyke.ErrInvalid)
			want(t, counters.Get(), map[int]float64{-1: 0.5})
		}),
		"a Take that does not decode carries every entry": func(t *T) {
			t.do(texts.Set(map[string]string{"a": "1", "b": "two"}))
			e := undecodable(t, h.Take())
			equal(t, "the bytes at fault", string(e.Raw), "two")
			equal(t, "all that was read", upTo(len(e.All), func(i int) string { return string(e.All[i]) }), []string{"a", "1", "b", "two"}, anyOrder)
		},
		"All yields every entry of a large hash": func(t *T) {
			all, seen := map[int]float64{}, map[int]float64{}
			for i := range 2500 {
				all[i] = float64(i) / 2
			}
			t.do(counters.Set(all))
			for _, entry := range drain(t, counters.All(t.ctx, t.db)) {
				seen[entry.Key] = entry.Value
			}
			equal(t, "the entries", seen, all)
			equal(t, "the entries of a missing hash", drain(t, h.All(t.ctx, t.db)), nil)
		},
	})
}
