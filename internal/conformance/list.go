package conformance

import (
	"math"

	"github.com/tyke-kv/tyke"
)

func init() {
	lists := tyke.Key1[string, tyke.List[int]](newSchema(), "list:<name>")
	l, other := lists("a"), lists("b")
	texts := tyke.Key[tyke.List[string]](newSchema(), "list:a")

	topic("List", cases{
		"a missing list is empty": everyWay(func(t *T) {
			want(t, l.Get(), nil)
			want(t, l.Len(), 0)
			want(t, l.PopManyFront(2), nil)
			want(t, l.Remove(1), 0)
			want(t, l.Take(), nil)
			misses(t, l.Front())
			misses(t, l.Back())
			misses(t, l.PopFront())
			misses(t, l.PopBack())
			misses(t, l.MoveTo(other, tyke.Front, tyke.Back))
			t.do(l.KeepFirst(2), l.MustNotExist(), other.MustNotExist())
		}),
		"both ends push, peek and pop": everyWay(func(t *T) {
			want(t, l.PushBack(3, 4, 5), 3)
			want(t, l.PushFront(2, 1), 5)
			want(t, l.PushBack(), 5)
			want(t, l.Get(), []int{1, 2, 3, 4, 5})
			want(t, l.Front(), 1)
			want(t, l.Back(), 5)
			want(t, l.PopFront(), 1)
			want(t, l.AwaitBack(), 5)
			want(t, l.PopManyBack(0), nil)
			t.fails(l.PopManyBack(-1), tyke.ErrInvalid)
			want(t, l.PopManyBack(2), []int{4, 3})
			want(t, l.PopManyFront(math.MaxInt), []int{2})
			want(t, l.Exists(), false)
		}),
		"indexes count from either end": everyWay(func(t *T) {
			t.do(l.Set([]int{9}), l.Set([]int{0, 1, 2, 3}))
			want(t, l.Index(1), 1)
			want(t, l.Index(-4), 0)
			misses(t, l.Index(4))
			misses(t, l.Index(-5))
			want(t, l.Range(1, -2), []int{1, 2})
			want(t, l.Range(math.MinInt, math.MaxInt), []int{0, 1, 2, 3})
			want(t, l.Range(2, 1), nil)
		}),
		"a list is capped at either end": everyWay(func(t *T) {
			t.do(l.Set([]int{0, 1, 2, 3}), l.KeepFirst(math.MaxInt), l.KeepLast(math.MaxInt), l.KeepFirst(3), l.KeepLast(2))
			t.fails(l.KeepFirst(-1), tyke.ErrInvalid)
			want(t, l.Get(), []int{1, 2})
			t.do(l.KeepFirst(0), l.MustNotExist(), l.PushBack(1), l.KeepLast(0), l.MustNotExist())
		}),
		"Remove counts from either end": everyWay(func(t *T) {
			t.do(l.Set([]int{7, 1, 7, 2, 7, 3, 7, 7}))
			want(t, l.RemoveFirst(7, 0), 0)
			t.fails(l.RemoveFirst(7, -1), tyke.ErrInvalid)
			want(t, l.RemoveFirst(7, 1), 1)
			want(t, l.RemoveLast(7, 2), 2)
			want(t, l.Get(), []int{1, 7, 2, 7, 3})
			want(t, l.Remove(7), 2)
			want(t, l.RemoveLast(3, math.MaxInt), 1)
			want(t, l.Take(), []int{1, 2})
		}),
		"MoveTo moves between lists, and rotates one": everyWay(func(t *T) {
			t.do(l.Set([]int{1, 2, 3}))
			want(t, l.MoveTo(l, tyke.Front, tyke.Back), 1)
			want(t, l.MoveTo(other, tyke.Back, tyke.Back), 1)
			want(t, l.MoveTo(other, tyke.Front, tyke.Front), 2)
			want(t, l.MoveTo(l, tyke.Back, tyke.Front), 3)
			want(t, l.Get(), []int{3})
			want(t, other.Get(), []int{2, 1})
		}),
		"a pop that does not decode carries what it popped": func(t *T) {
			t.do(texts.PushBack("x", "1", "y"))
			equal(t, "the element", string(undecodable(t, l.AwaitFront()).Raw), "x")
			equal(t, "the elements", undecodable(t, l.PopManyFront(2)).All, [][]byte{[]byte("1"), []byte("y")})
		},
	})
}
