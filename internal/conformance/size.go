package conformance

import (
	"context"
	"crypto/sha256"
	"strings"

	"github.com/tyke-kv/tyke"
)

func init() {
	s := newSchema()
	values := tyke.Key1[string, tyke.Value[string]](s, "value:<name>")
	numbers := tyke.Key1[int, tyke.Number[int]](s, "number:<i>")
	set := tyke.Key[tyke.Set[string]](s, "set")
	l := tyke.Key[tyke.List[int]](s, "list")
	h := tyke.Key[tyke.Counters[int, int]](s, "hash")
	z, z2 := tyke.Key[tyke.SortedSet[int]](s, "sorted"), tyke.Key[tyke.SortedSet[int]](s, "sorted2")
	v := values("v")

	topic("Size", cases{
		"a step of 100,000 elements is all or nothing": func(t *T) {
			t.large()
			elements, length := upTo(100_000, itself), 0
			t.do(numbers(0).Set(1<<63 - 1))
			t.fails(tyke.Atomic(l.PushBack(elements...), numbers(0).Incr(1)), tyke.ErrOverflow)
			t.do(tyke.Atomic(l.PushBack(elements...).Into(&length), numbers(0).Decr(1)))
			equal(t, "the length", length, len(elements))
			want(t, l.Take(), elements)
		},
		"more operands than a script can pass on at once": func(t *T) {
			t.large()
			ids, entries := upTo(9000, itself), map[int]int{}
			members := upTo(len(ids), func(i int) tyke.Scored[int] {
				entries[i] = i
				return tyke.Scored[int]{Member: i, Score: float64(i)}
			})
			t.way = inTransaction
			want(t, h.SetMany(entries), len(ids))
			want(t, h.GetMany(ids...), entries)
			want(t, h.Remove(ids...), len(ids))
			want(t, z.AddMany(members), len(ids))
			want(t, z.MoveTo(z2, tyke.Range{}), members)
			want(t, z2.Get(), members)
		},
		"a step of 10,000 keys": func(t *T) {
			t.large()
			ids := upTo(10_000, itself)
			t.do(tyke.ForEach(ids, func(i int) tyke.Op { return numbers(i).Incr(i) }))
			t.way = inTransaction
			want(t, tyke.Each(ids, func(i int) tyke.Query[int] { return numbers(i).Get() }), ids)
		},
		"a value of 16 MiB is written, checked and read": func(t *T) {
			t.large()
			big := strings.Repeat("0123456789abcde\x00", 1<<20)
			t.do(v.Set(big))
			want(t, tyke.Compute(func(ctx context.Context, r tyke.Reader) ([32]byte, tyke.Op, error) {
				text, err := v.Get().Do(ctx, r)
				return sha256.Sum256([]byte(text)), v.Delete(), err
			}), sha256.Sum256([]byte(big)))
		},
		"the longest key and member work": func(t *T) {
			longest := values(strings.Repeat("k", 64<<10-len(t.stored(values("k")))+1))
			member := strings.Repeat("m", 1<<20)
			t.do(tyke.Atomic(longest.Set("x"), set.Add(member)), set.MustContain(member), set.MustNotContain(member[1:]))
			want(t, longest.Get(), "x")
		},
		"what is past a limit is refused, and applies nothing": func(t *T) {
			huge := string(make([]byte, 64<<20+1))
			for _, op := range []tyke.Op{
				values(huge[:64<<10]).Get(), set.Add(huge[:1<<20+1]), set.MustContain(huge[:1<<20+1]), v.Set(huge),
				set.Union(upTo(1001, func(int) tyke.Set[string] { return set })...),
				tyke.ForEach(upTo(9, itself), func(int) tyke.Op { return v.Set(huge[1:]) }),
			} {
				t.fails(tyke.Atomic(numbers(0).Incr(1), op), tyke.ErrTooLarge)
			}
			t.do(numbers(0).MustNotExist())
		},
	})
}
