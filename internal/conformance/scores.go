package conformance

import (
	"math"

	"github.com/tyke-kv/tyke"
)

func init() {
	s := newSchema()
	free, taken := tyke.Key[tyke.SortedSet[string]](s, "free"), tyke.Key[tyke.SortedSet[string]](s, "taken")
	const mark = 1<<53 - 1
	topic("Scores as marks", cases{
		"MoveAs gives one score, and returns the old ones": func(t *T) {
			t.do(free.Add("a", 1), free.Add("b", 2), free.Add("c", 3))
			t.fails(free.MoveAs(taken, tyke.Range{}, math.NaN()), tyke.ErrInvalid)
			want(t, free.MoveAs(taken, tyke.Range{}.Limit(2), mark), []tyke.Scored[string]{{Member: "a", Score: 1}, {Member: "b", Score: 2}})
			want(t, taken.Get(), []tyke.Scored[string]{{Member: "a", Score: mark}, {Member: "b", Score: mark}})
			want(t, free.Len(), 1)
		},
		"MustScore holds for that score only": func(t *T) {
			t.do(taken.Add("a", mark), taken.MustScore("a", mark))
			t.fails(tyke.Atomic(taken.MustScore("a", mark-1), taken.Remove("a")), tyke.ErrCheckFailed)
			t.fails(taken.MustScore("missing", 0), tyke.ErrCheckFailed)
			t.fails(taken.MustScore("a", math.NaN()), tyke.ErrInvalid)
			want(t, taken.Len(), 1)
		},
		"MustScore sees an earlier write of its step": func(t *T) {
			t.do(tyke.Atomic(taken.Add("a", 0.1), taken.MustScore("a", 0.1)), taken.MustScore("a", 0.1))
			t.fails(tyke.Atomic(taken.Add("a", 2), taken.MustScore("a", 0.1)), tyke.ErrCheckFailed)
		},
	})
}
