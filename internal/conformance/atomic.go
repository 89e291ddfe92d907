package conformance

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tyke-kv/tyke"
)

func init() {
	s := newSchema()
	v := tyke.Key[tyke.Value[string]](s, "value")
	n := tyke.Key[tyke.Number[int64]](s, "number")
	h := tyke.Key[tyke.Counters[string, int8]](s, "hash")
	set := tyke.Key[tyke.Set[int]](s, "set")
	l := tyke.Key[tyke.List[int]](s, "list")
	z := tyke.Key[tyke.SortedSet[string]](s, "sorted")
	log := tyke.Key[tyke.HyperLogLog[int]](s, "log")
	seq := tyke.Key[tyke.Sequence](s, "sequence")

	// The key "odd" as each shape.
	oddValue := tyke.Key[tyke.Value[string]](newSchema(), "odd")
	oddNumber := tyke.Key[tyke.Number[int]](newSchema(), "odd")
	oddHash := tyke.Key[tyke.Counters[string, int]](newSchema(), "odd")
	oddSet := tyke.Key[tyke.Set[int]](newSchema(), "odd")
	oddList := tyke.Key[tyke.List[int]](newSchema(), "odd")
	oddSorted := tyke.Key[tyke.SortedSet[string]](newSchema(), "odd")
	oddLog := tyke.Key[tyke.HyperLogLog[int]](newSchema(), "odd")

	// stops checks that culprit keeps the writes before and after it from being applied.
	stops := func(t *T, culprit tyke.Op, cause error) error {
		t.Helper()
		delivered := -1
		err := t.fails(tyke.Atomic(v.Set("x"), h.At("x").Incr(1), l.PushBack(1).Into(&delivered), culprit, z.Add("x", 1)), cause)
		equal(t, "Into after a failed step", delivered, -1)
		equal(t, "what exists after a failed step", get(t, tyke.Each([]tyke.Query[bool]{v.Exists(), h.At("x").Exists(), l.Exists(), z.Exists()}, itself)), make([]bool, 4))
		return err
	}

	topic("Atomic", cases{
		"operations run in order, and see those before them": func(t *T) {
			var before, after []int
			var popped int
			t.do(tyke.Atomic(l.Get().Into(&before), l.PushBack(1, 2), nil, tyke.Atomic(l.PopFront().Into(&popped)), l.Get().Into(&after)))
			equal(t, "the results", [][]int{before, {popped}, after}, [][]int{nil, {1}, {2}})
		},
		"a missing result tells whether writes were made": func(t *T) {
			var text string
			missing := v.Get().Into(&text)
			giveUp := tyke.Transact(func(context.Context, tyke.Reader) (tyke.Op, error) { return nil, tyke.ErrNotFound })
			t.is(t.fails(tyke.Atomic(n.Incr(1), missing), tyke.ErrNotFound), tyke.ErrApplied)
			for _, op := range []tyke.Action{tyke.Atomic(n.Incr(1), giveUp), tyke.Atomic(n.Get(), missing)} {
				equal(t, "ErrApplied without a write", errors.Is(t.fails(op, tyke.ErrNotFound), tyke.ErrApplied), false)
			}
			t.is(t.fails(tyke.Pipeline(tyke.Atomic(n.Incr(1), missing)), tyke.ErrNotFound), tyke.ErrApplied)
			stopped := tyke.Atomic(n.Incr(10), tyke.Aside(tyke.Atomic(n.Incr(1), missing)))
			equal(t, "ErrApplied from an aside", errors.Is(t.fails(stopped, tyke.ErrNotFound), tyke.ErrApplied), false)
			want(t, n.Get(), 3)
		},
		"an empty step does nothing": func(t *T) {
			t.do(tyke.Atomic(), tyke.Pipeline(), tyke.Action{}, tyke.ForEach(nil, n.Incr), tyke.Atomic(nil, tyke.Query[int]{}))
			want(t, tyke.Each(nil, set.Contains), nil)
		},
		"a failed check applies nothing": everyWay(func(t *T) {
			t.blames(stops(t, n.AtLeast(1), tyke.ErrCheckFailed), n)
			t.blames(stops(t, set.MustContain(1), tyke.ErrCheckFailed), set)
		}),
		"an invalid argument applies nothing": everyWay(func(t *T) {
			t.blames(stops(t, n.Expire(0), tyke.ErrInvalid), n)
		}),
		"an overflow applies nothing": everyWay(func(t *T) {
			t.do(n.Set(math.MaxInt64))
			t.blames(stops(t, n.Incr(1), tyke.ErrOverflow), n)
			t.blames(stops(t, h.At("x").Incr(127), tyke.ErrOverflow), h)
		}),
		"a key of the wrong type applies nothing, and is named": func(t *T) {
			shapes := []struct {
				plant tyke.Op
				uses  []tyke.Op
			}{
				{oddValue.Set("x"), []tyke.Op{oddValue.Get(), oddValue.Take(), oddValue.DeleteIfEqual("x"), oddValue.MustEqual("x"), oddNumber.Incr(1), oddNumber.AtLeast(0), oddLog.Add(1), log.Count(oddLog), log.Merge(oddLog)}},
				{oddHash.At("a").Set(1), []tyke.Op{oddHash.Get(), oddHash.At("a").Incr(1), oddHash.At("a").Set(1), oddHash.At("a").MustExist(), oddHash.Remove("a")}},
				{oddSet.Add(1), []tyke.Op{oddSet.Add(1), oddSet.Len(), set.Union(oddSet), set.Intersection(oddSet), set.StoreDifference(set, oddSet), set.StoreIntersection(set, oddSet)}},
				{oddList.PushBack(1), []tyke.Op{oddList.PushBack(1), oddList.AwaitFront(), oddList.KeepFirst(1), l.MoveTo(oddList, tyke.Front, tyke.Back), oddList.MoveTo(l, tyke.Front, tyke.Back)}},
				{oddSorted.Add("a", 1), []tyke.Op{oddSorted.Incr("a", 1), oddSorted.Score("a"), tyke.Union(z.Times(1), oddSorted.Times(1)).Get(), z.Store(tyke.Intersection(oddSorted.Times(1))), z.MoveTo(oddSorted, tyke.Range{})}},
			}
			for i, planted := range shapes {
				t.do(oddValue.Delete(), planted.plant)
				for j, other := range shapes {
					for k := 0; k < len(other.uses) && i != j; k++ {
						t.blames(t.fails(other.uses[k], tyke.ErrWrongType), oddValue)
						t.blames(stops(t, other.uses[k], tyke.ErrWrongType), oddValue)
						if t.Failed() {
							t.Fatalf("in use %d of shape %d, on a key of shape %d", k, j, i)
						}
					}
				}
			}
		},
		"a whole write, a Delete or a past deadline replaces a key of any type": everyWay(func(t *T) {
			t.do(oddList.Set([]int{1}), oddValue.Set("x"), oddSet.Set([]int{1}), oddHash.Set(map[string]int{"a": 1}))
			t.do(tyke.Atomic(oddList.Delete(), oddList.PushBack(1)), tyke.Atomic(oddNumber.Set(1), oddNumber.Incr(1)))
			want(t, oddNumber.Get(), 2)
			t.fails(tyke.Atomic(oddSet.ExpireAt(time.Now().Add(time.Hour)), oddSet.Add(1)), tyke.ErrWrongType)
			t.do(tyke.Atomic(oddSet.ExpireAt(time.Unix(1, 0)), oddSet.Add(1)), tyke.Atomic(oddSet.ExpireAt(time.Unix(1, 0)), oddSet.Add(2)))
			want(t, oddSet.Get(), []int{2})
		}),
		"a check after a write is answered from the write, or refused": func(t *T) {
			t.do(n.Set(5), set.Add(1), h.At("a").Set(1), z.Add("a", 1), l.PushBack(1))
			for i, c := range []struct {
				write, check tyke.Op
				holds        bool
			}{
				{v.Set("x"), v.MustNotExist(), false}, {v.Set("x"), v.MustEqual("x"), true},
				{n.Decr(5), n.AtLeast(5), false}, {n.Delete(), n.MustEqual(5), false},
				{set.Remove(1), set.MustContain(1), false}, {set.Remove(1), set.MustExist(), false},
				{set.Add(2), tyke.MustCount(set.Len(), 1, 1), false}, {set.Set([]int{2}), set.MustContain(1), false},
				{h.Delete(), h.At("a").MustExist(), false}, {h.At("a").Incr(1), h.At("a").AtMost(1), false},
				{z.PopLowest(), z.MustContain("a"), false}, {l.PopFront(), l.MustExist(), false},
			} {
				err := t.run(tyke.Atomic(c.write, c.check))
				if c.holds != (err == nil) && !errors.Is(err, tyke.ErrReadAfterWrite) {
					t.Errorf("pair %d gave the error %v, as if the check came before the write", i, err)
				}
			}
		},
		"checks and reads of other elements compose with writes": func(t *T) {
			insert := func(i int) tyke.Op {
				name := fmt.Sprint(i)
				return tyke.Atomic(set.MustNotContain(i), set.Add(i), z.MustNotContain(name), z.Add(name, 0),
					tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
						old, err := h.At(name).Get().Do(ctx, r)
						return h.At(name).Set(old + 1), err
					}))
			}
			t.do(tyke.ForEach([]int{1, 2}, insert))
			t.fails(tyke.ForEach([]int{3, 3}, insert), tyke.ErrCheckFailed)
			want(t, h.Get(), map[string]int8{"1": 1, "2": 1})
		},
		"a read phase after a write is answered from the write, or refused": func(t *T) {
			double := tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
				x, err := n.Get().Do(ctx, r)
				return n.Set(2 * x), err
			})
			t.do(n.Set(1), tyke.Atomic(double, double, n.Incr(1), double))
			want(t, n.Get(), 10)
			t.fails(tyke.Atomic(n.Incr(1), double), tyke.ErrReadAfterWrite)
			t.fails(tyke.Atomic(seq.Last().Set(10), seq.Next()), tyke.ErrReadAfterWrite)
			want(t, n.Get(), 10)
		},
		"nobody sees half a step": func(t *T) {
			dbs := t.several(2)
			t.together(4, func(i int) error {
				for j := range 50 {
					var count int64
					var length int
					op := tyke.Atomic(n.Get().Into(&count), l.Len().Into(&length))
					if i < 2 {
						op = tyke.Atomic(n.Incr(1), l.PushBack(j))
					}
					if err := op.Do(t.ctx, dbs[i%2]); err != nil || count != int64(length) {
						return errors.Join(fmt.Errorf("saw the count %d with %d elements", count, length), err)
					}
				}
				return nil
			})
		},
	})
}
