package conformance

import "github.com/tyke-kv/tyke"

func init() {
	logs := tyke.Key1[string, tyke.HyperLogLog[int]](newSchema(), "log:<name>")
	a, b := logs("a"), logs("b")
	text := tyke.Key[tyke.Value[string]](newSchema(), "log:b")

	topic("HyperLogLog", cases{
		"a few items are counted once each": everyWay(func(t *T) {
			want(t, a.Count(), 0)
			t.do(a.Add(), a.MustNotExist(), a.Add(1, 2, 2), b.Add(2, 3))
			want(t, a.Count(), 2)
			want(t, a.Count(b, logs("missing")), 3)
			t.do(a.Merge(b, a))
			want(t, b.Count(), 2)
			want(t, a.Take(), 3)
			want(t, a.Exists(), false)
		}),
		"many items are estimated within 2%": func(t *T) {
			items := upTo(20_000, itself)
			t.do(a.Add(items[:12_000]...), b.Add(items[8000:]...), a.Merge(b))
			if n := get(t, a.Count()); n < 19_600 || n > 20_400 {
				t.Errorf("estimated %d of 20,000 items", n)
			}
		},
		"another string is of the wrong type": everyWay(func(t *T) {
			t.do(text.Set("plain"))
			t.blames(t.fails(b.Add(1), tyke.ErrWrongType), b)
			t.blames(t.fails(a.Count(b), tyke.ErrWrongType), b)
			t.fails(tyke.Atomic(a.Add(1), a.Merge(b)), tyke.ErrWrongType)
			want(t, a.Exists(), false)
		}),
	})
}
