package conformance

import (
	"slices"
	"time"

	"github.com/tyke-kv/tyke"
)

func init() {
	s := newSchema()
	sets := tyke.Key1[string, tyke.Set[int]](s, "set:<name>")
	a, b, c, missing := sets("a"), sets("b"), sets("c"), sets("missing")
	times := tyke.Key[tyke.Set[time.Time]](s, "times")

	topic("Set", cases{
		"a missing set is empty": everyWay(func(t *T) {
			want(t, a.Get(), nil)
			want(t, a.Len(), 0)
			want(t, a.Contains(1), false)
			want(t, a.ContainsMany(1, 2), []bool{false, false})
			want(t, a.Remove(1), 0)
			want(t, a.Take(), nil)
			t.do(a.MustNotContain(1))
		}),
		"members are distinct": everyWay(func(t *T) {
			want(t, a.Add(1, 2, 2), 2)
			want(t, a.Add(2, 3), 1)
			want(t, a.Add(), 0)
			want(t, a.Get(), []int{1, 2, 3}, anyOrder)
			want(t, a.Len(), 3)
			want(t, a.Contains(2), true)
			want(t, a.ContainsMany(3, 4, 3), []bool{true, false, true})
			t.do(a.MustContain(1), tyke.MustCount(a.Len(), 3, 3))
			t.fails(a.MustContain(4), tyke.ErrCheckFailed)
			t.fails(a.MustNotContain(1), tyke.ErrCheckFailed)
			t.fails(tyke.MustCount(a.Len(), 0, 2), tyke.ErrCheckFailed)
			want(t, a.Remove(1, 1, 9), 1)
			t.do(a.Set([]int{7, 7, 8}))
			want(t, a.Take(), []int{7, 8}, anyOrder)
			t.do(a.Add(1), a.Remove(1), a.MustNotExist(), a.Add(1), a.Set(nil), a.MustNotExist())
		}),
		"sets combine": everyWay(func(t *T) {
			t.do(a.Add(1, 2, 3), b.Add(3, 4), c.Add(99))
			want(t, a.Union(b, missing), []int{1, 2, 3, 4}, anyOrder)
			want(t, a.Union(), []int{1, 2, 3}, anyOrder)
			want(t, a.Intersection(b), []int{3})
			want(t, a.Intersection(b, missing), nil)
			want(t, a.Difference(b, missing), []int{1, 2}, anyOrder)
			want(t, c.StoreUnion(a, b), 4)
			want(t, c.StoreDifference(c, b), 2)
			want(t, c.Get(), []int{1, 2}, anyOrder)
			want(t, c.StoreIntersection(c, a), 2)
			want(t, c.StoreIntersection(c, b), 0)
			want(t, c.Exists(), false)
		}),
		"a member has one stored form": func(t *T) {
			instant := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
			want(t, times.Add(instant, instant.In(time.FixedZone("east", 3600))), 1)
		},
		"All yields every member of a large set, and can stop early": func(t *T) {
			members := upTo(2500, itself)
			t.do(a.Set(members))
			equal(t, "the members", slices.Compact(slices.Sorted(slices.Values(drain(t, a.All(t.ctx, t.db))))), members)
			for _, err := range a.All(t.ctx, t.db) {
				t.ok(err)
				break
			}
		},
	})
}
