package conformance

import (
	"maps"
	"slices"
	"strings"

	"github.com/tyke-kv/tyke"
)

// scanned returns the distinct parameters that a family's Scan yields.
func scanned[A comparable](t *T, seq func(func(A, error) bool)) map[A]bool {
	t.Helper()
	return setOf(drain(t, seq))
}

func setOf[A comparable](items []A) map[A]bool {
	set := map[A]bool{}
	for _, item := range items {
		set[item] = true
	}
	return set
}

func init() {
	awkward := []string{"", "a", "A", ":", "a:", "a:b", "%", "%3A", "%25", "{", "}", "{a}", "{}", "*", "?", "[a]", `\`, " ", "\x00", "\r\n", "\xff", "é", "a:Songs", "<id>"}
	s := tyke.NewSchema("k[*]")
	one := tyke.Key1[string, tyke.Value[string]](s, "one:<a>")
	longer := tyke.Key1[string, tyke.Value[string]](s, "one:<a>:b")
	two := tyke.Key2[string, string, tyke.Number[int]](s, "two:{<a>}:<b>")
	three := tyke.Key3[int, bool, string, tyke.Set[int]](s, "three:<a>/<b>/<c>")
	raw := tyke.Key1[string, tyke.Value[string]](s, "raw:<path...>")
	numbered := tyke.Key1[int, tyke.Value[int]](s, "n:<i>")
	visitors := tyke.Key1[string, visitor](s, "visitor:<id>")

	topic("Keys", cases{
		"every parameter has a key of its own, which Scan finds": func(t *T) {
			var writes []tyke.Op
			for _, a := range awkward {
				writes = append(writes, one(a).Set(a), longer(a).Set("longer"), raw(a).Set(a))
			}
			t.do(tyke.Pipeline(writes...))
			for _, family := range []tyke.Family[string, tyke.Value[string]]{one, raw} {
				want(t, tyke.Each(awkward, func(a string) tyke.Query[string] { return family(a).Get() }), awkward)
				equal(t, "the parameters found", scanned(t, family.Scan(t.ctx, t.db)), setOf(awkward))
			}
		},
		"two parameters cannot reach each other's keys": func(t *T) {
			var pairs []tyke.Params2[string, string]
			var writes []tyke.Op
			for _, a := range awkward[:13] {
				for _, b := range awkward[:13] {
					pairs, writes = append(pairs, tyke.Params2[string, string]{A: a, B: b}), append(writes, two(a, b).MustNotExist(), two(a, b).Incr(1))
				}
			}
			t.do(tyke.Pipeline(writes...), three(-1, true, "x/y").Add(1))
			equal(t, "the pairs found", scanned(t, two.Scan(t.ctx, t.db)), setOf(pairs))
			equal(t, "the triples found", drain(t, three.Scan(t.ctx, t.db)), []tyke.Params3[int, bool, string]{{A: -1, B: true, C: "x/y"}})
		},
		"no parameter splits a hash tag": func(t *T) {
			for _, a := range awkward {
				t.do(tyke.Atomic(two(a, "x").Incr(1), two(a, "{y}").Incr(1)))
			}
		},
		"Scan yields a composite once, whichever parts it has": func(t *T) {
			t.do(visitors("all").fill(), visitors("a:Songs").Name.Set("x"), visitors("").Home.Keys.Add(1))
			equal(t, "the composites found", drain(t, visitors.Scan(t.ctx, t.db)), []string{"all", "a:Songs", ""}, anyOrder)
		},
		"Scan covers many keys, and skips foreign and deleted ones": func(t *T) {
			ids := upTo(2500, itself)
			foreign := tyke.Key1[string, tyke.Value[int]](tyke.NewSchema("k[*]"), "n:<text>")
			t.do(tyke.Pipeline(upTo(len(ids), func(i int) tyke.Op { return numbered(i).Set(i) })...))
			t.do(foreign("x").Set(1), foreign("007").Set(1), numbered(0).Delete())
			equal(t, "the parameters found", slices.Sorted(maps.Keys(scanned(t, numbered.Scan(t.ctx, t.db)))), ids[1:])
			for id, err := range numbered.Scan(t.ctx, t.db) {
				t.ok(err)
				want(t, numbered(id).Delete(), true) // the loop's body may use the DB
				break
			}
		},
		"a prefix keeps a DB's keys apart": func(t *T) {
			if t.backend.Exclusive {
				t.Skip("the backend allows one DB")
			}
			other := t.data.Open(t, tyke.Prefix(t.data.Prefix+"x"))
			t.do(one("a").Set("ours"))
			_, err := one("a").Get().Do(t.ctx, other)
			t.is(err, tyke.ErrNotFound)
			equal(t, "the keys under the other prefix", drain(t, one.Scan(t.ctx, other)), nil)
		},
		"long keys and members differ in their last byte": func(t *T) {
			z := tyke.Key1[string, tyke.SortedSet[string]](newSchema(), "z:<name>")
			names := upTo(3, func(i int) string { return strings.Repeat("x", 5000) + "abc"[i:i+1] })
			for _, name := range names {
				t.do(z(name).Add(name, 0), z("all").Add(name, 0))
			}
			want(t, z(names[1]).Range(tyke.Range{}), names[1:2])
			want(t, z("all").Range(tyke.Range{}), names)
			equal(t, "the parameters found", scanned(t, z.Scan(t.ctx, t.db)), setOf(append(names, "all")))
		},
	})
}
