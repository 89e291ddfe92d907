package conformance

import (
	"math"
	"time"

	"github.com/tyke-kv/tyke"
)

type scored = tyke.Scored[string]

func at(member string, score float64) scored { return scored{Member: member, Score: score} }

func init() {
	s := newSchema()
	sets := tyke.Key1[string, tyke.SortedSet[string]](s, "z:<name>")
	z, other, dst := sets("z"), sets("other"), sets("dst")
	numbers := tyke.Key[tyke.SortedSet[int]](s, "numbers")
	inf := math.Inf(1)
	five := []scored{at("low", -inf), at("a", 1), at("b", 1), at("c", 2.5), at("high", inf)}

	topic("SortedSet", cases{
		"a missing sorted set is empty": everyWay(func(t *T) {
			want(t, z.Get(), nil)
			want(t, z.Len(), 0)
			want(t, z.Count(tyke.Range{}), 0)
			want(t, z.Contains("a"), false)
			want(t, z.PopManyLowest(2), nil)
			want(t, z.Take(), nil)
			misses(t, z.Score("a"))
			misses(t, z.Rank("a"))
			misses(t, z.PopLowest())
			misses(t, z.PopHighest())
			want(t, z.Add("a", 1, tyke.OnlyExisting()), false)
			want(t, z.Exists(), false)
		}),
		"Add follows its options": everyWay(func(t *T) {
			want(t, z.Add("a", 5), true)
			want(t, z.Add("a", 6), false)
			want(t, z.Add("a", 7, tyke.OnlyNew()), false)
			want(t, z.Add("a", 5, tyke.OnlyHigher()), false)
			want(t, z.Add("a", 7, tyke.OnlyLower()), false)
			want(t, z.Score("a"), 6)
			want(t, z.Add("a", 8, tyke.OnlyHigher(), tyke.OnlyExisting()), true)
			want(t, z.AddMany([]scored{at("a", 1), at("b", 2)}, tyke.OnlyLower()), 2)
			want(t, z.Incr("b", 0.1), 2.1)
			want(t, z.Incr("c", -1), -1)
			want(t, z.Remove("a", "missing"), 1)
			t.do(z.MustContain("b"), z.MustNotContain("a"))
			t.fails(z.MustContain("a"), tyke.ErrCheckFailed)
			want(t, z.Take(), []scored{at("c", -1), at("b", 2.1)})
		}),
		"senseless arguments are refused": func(t *T) {
			for _, op := range []tyke.Op{
				z.Add("a", math.NaN()), z.Incr("a", inf), z.Add("a", 1, tyke.OnlyNew(), tyke.OnlyHigher()),
				z.Range(tyke.Scores(math.NaN(), 1)), z.Range(tyke.Ranks(0, 1).Limit(1)), z.Range(tyke.Top(-1)),
				z.Range(tyke.Between(tyke.Score(1), z.Member("a"))), z.RemoveRange(tyke.Range{}.Limit(1)), z.Count(tyke.Ranks(0, 1)),
				z.MoveTo(z, tyke.Range{}), tyke.Union(z.Times(inf)).Get(), z.PopManyLowest(-1),
			} {
				t.fails(op, tyke.ErrInvalid)
			}
		},
		"ranges by rank and by score": everyWay(func(t *T) {
			t.do(z.Set(five))
			want(t, z.Get(), five)
			want(t, z.Score("low"), -inf)
			want(t, z.Rank("b"), 2)
			want(t, z.RankDesc("a"), 3)
			want(t, z.Range(tyke.Ranks(1, -2)), []string{"a", "b", "c"})
			want(t, z.RangeScored(tyke.Top(2)), []scored{five[4], five[3]})
			want(t, z.Range(tyke.Top(0)), nil)
			want(t, z.Range(tyke.Scores(1, 2.5).Desc()), []string{"c", "b", "a"})
			want(t, z.Range(tyke.Between(tyke.Score(1).Exclusive(), tyke.Bound{})), []string{"c", "high"})
			want(t, z.Range(tyke.Range{}.Desc().Skip(1).Limit(2)), []string{"c", "b"})
			want(t, z.Range(tyke.Scores(2, 1)), nil)
			want(t, z.Count(tyke.Between(tyke.Score(-inf).Exclusive(), tyke.Score(1))), 2)
			t.do(tyke.MustCount(z.Count(tyke.Scores(1, 1)), 2, 2))
			want(t, z.RemoveRange(tyke.Top(1)), 1)
			want(t, z.RemoveRange(tyke.Scores(0, 1)), 2)
			want(t, z.Range(tyke.Range{}), []string{"low", "c"})
		}),
		"ranges by member are in byte order": everyWay(func(t *T) {
			t.do(z.Set([]scored{at("\xff", 0), at("b", 0), at("a\x00", 0), at("a", 0), at("B", 0), at("", 0)}))
			want(t, z.Range(tyke.Between(z.Member(""), z.Member("b").Exclusive())), []string{"", "B", "a", "a\x00"})
			want(t, z.Range(tyke.Between(z.Member("a").Exclusive(), tyke.Bound{}).Desc().Limit(2)), []string{"\xff", "b"})
			want(t, z.RangeScored(tyke.Between(z.Member("b"), tyke.Bound{}).Desc()), []scored{at("\xff", 0), at("b", 0)})
			want(t, z.Count(tyke.Between(tyke.Bound{}, z.Member("a"))), 3)
			want(t, z.RemoveRange(tyke.Between(z.Member("a"), z.Member("b"))), 3)
			want(t, z.Len(), 3)
		}),
		"both ends pop": everyWay(func(t *T) {
			t.do(z.Set(five))
			want(t, z.PopLowest(), five[0])
			want(t, z.AwaitHighest(), five[4])
			want(t, z.PopManyHighest(2), []scored{five[3], five[2]})
			want(t, z.PopManyLowest(9), five[1:2])
			want(t, z.Exists(), false)
		}),
		"weighted sets combine": everyWay(func(t *T) {
			t.do(z.Set([]scored{at("a", 1), at("b", 2)}), other.Set([]scored{at("b", 10), at("c", 20)}), dst.Add("stale", 0))
			want(t, tyke.Union(z.Times(2), other.Times(1)).Get(), []scored{at("a", 2), at("b", 14), at("c", 20)})
			want(t, tyke.Intersection(z.Times(1), other.Times(-1)).Min().Get(), []scored{at("b", -10)})
			want(t, dst.Store(tyke.Union(z.Times(1), other.Times(0.5)).Max()), 3)
			want(t, dst.Store(tyke.Intersection(dst.Times(1), z.Times(1))), 2)
			want(t, dst.Get(), []scored{at("a", 2), at("b", 7)})
			want(t, dst.Store(tyke.Intersection(dst.Times(1), sets("missing").Times(1))), 0)
			want(t, dst.Exists(), false)
		}),
		"MoveTo moves a bounded range": everyWay(func(t *T) {
			t.do(z.Set(five), dst.Add("a", 99))
			want(t, z.MoveTo(dst, tyke.Scores(0, inf).Limit(2)), five[1:3])
			want(t, z.MoveTo(dst, tyke.Top(1)), five[4:])
			want(t, z.MoveTo(dst, tyke.Scores(50, 60)), nil)
			want(t, dst.Get(), []scored{five[1], five[2], five[4]})
			want(t, z.Get(), []scored{five[0], five[3]})
		}),
		"the server's clock is an operand": everyWay(func(t *T) {
			before := get(t, tyke.Now(z))
			want(t, z.AddFromNow("due", -time.Minute), true)
			want(t, z.AddFromNow("later", time.Hour), true)
			due := tyke.Between(tyke.Bound{}, tyke.FromNow(0))
			want(t, z.Range(due), []string{"due"})
			want(t, z.Count(tyke.Between(tyke.FromNow(0).Exclusive(), tyke.FromNow(2*time.Hour))), 1)
			equal(t, "members moved", len(get(t, z.MoveFromNow(dst, due.Limit(5), time.Hour))), 1)
			after := get(t, tyke.Now(z))
			for _, score := range []float64{get(t, z.Score("later")), get(t, dst.Score("due"))} {
				if now := time.UnixMicro(int64(score)).Add(-time.Hour); now.Before(before) || now.After(after) {
					t.Errorf("a score counts from %v, which is not between %v and %v", now, before, after)
				}
			}
			want(t, z.RemoveRange(tyke.Between(tyke.FromNow(0), tyke.Bound{})), 1)
		}),
		"All yields every member of a large set": func(t *T) {
			all, seen := map[int]float64{}, map[int]float64{}
			t.do(numbers.Set(upTo(2500, func(i int) tyke.Scored[int] {
				all[i] = float64(i) / 3
				return tyke.Scored[int]{Member: i, Score: all[i]}
			})))
			for _, m := range drain(t, numbers.All(t.ctx, t.db)) {
				seen[m.Member] = m.Score
			}
			equal(t, "the members", seen, all)
		},
	})
}
