package engine

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

// tinyFanOut makes a deep tree of a few hundred members.
var tinyFanOut = fanOut{rows: 4, branches: 4}

// TestRanksFollowEveryChange grows and shrinks a set, and asks for ranks both in
// the step that changes it and afterwards.
func TestRanksFollowEveryChange(t *testing.T) {
	for seed, distinctScores := range []int{1, 1, 5, 10_000} {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			p := newProbe(t, []store.Kind{store.Local, store.Remote}[seed%2], nil)
			c, random := open(t, p), rand.New(rand.NewPCG(uint64(seed), 0))
			c.fanOut = tinyFanOut
			stem, scores := strings.Repeat("x", seed%2*keptOfSubkey), map[string]int{}
			for turn := range 70 {
				add, remove := command{Op: driver.ZAdd, Key: "z"}, command{Op: driver.ZRem, Key: "z"}
				for range 1 + random.IntN(60) {
					member, score := stem+nth(random.IntN(1500)), random.IntN(distinctScores)
					add.Args, scores[member] = append(add.Args, strconv.Itoa(score), member), score
				}
				order := slices.SortedFunc(maps.Keys(scores), func(a, b string) int { return cmp.Or(scores[a]-scores[b], cmp.Compare(a, b)) })
				from := random.IntN(len(order))
				to := min(from+random.IntN(1+turn/30%2*200), len(order)-1)
				for _, member := range order[from:to] {
					remove.Args = append(remove.Args, member)
					delete(scores, member)
				}
				order = slices.Delete(order, from, to)

				i := random.IntN(len(order))
				j := i + random.IntN(len(order)-i)
				members := driver.Range{By: driver.ByMember, Min: driver.Bound{Member: order[i]}, Max: driver.Bound{Member: order[j]}}
				if j == len(order)-1 {
					members.Max.Unbounded = true
				}
				low, high := scores[order[i]], scores[order[j]]
				questions := []command{
					{Op: driver.ZRank, Key: "z", Field: order[i]},
					ranged(driver.ZRange, "z", driver.Range{Start: int64(i), Stop: int64(j)}),
					ranged(driver.ZRange, "z", driver.Range{Start: int64(i), Stop: int64(i), Reverse: true}),
					ranged(driver.ZCount, "z", driver.Range{By: driver.ByScore, Min: driver.Bound{Score: float64(low)}, Max: driver.Bound{Score: float64(high)}}),
					ranged(driver.ZCount, "z", members),
				}
				count := func(in func(string) bool) int64 {
					return int64(len(slices.DeleteFunc(slices.Clone(order), func(m string) bool { return !in(m) })))
				}
				judge := func(replies []reply) {
					equal(t, "rank", replies[0].Int, int64(i))
					equal(t, "the range is right", slices.Equal(replies[1].List, order[i:j+1]), true)
					equal(t, "member from the top", replies[2].List[0], order[len(order)-1-i])
					equal(t, "count by score", replies[3].Int, count(func(m string) bool { return low <= scores[m] && scores[m] <= high }))
					equal(t, "count by member", replies[4].Int, count(func(m string) bool { return order[i] <= m && (m <= order[j] || members.Max.Unbounded) }))
				}

				undone := newStep(command{Op: driver.ZPop, Key: "z", N: 9}, command{Op: driver.ZRank, Key: "z", Field: add.Args[1]}, set("text", "x"), incr("text"))
				within, afterwards := newStep(append([]command{remove}, questions...)...), newStep(questions...)
				c.must(c.Do(t.Context(), []*driver.Step{newStep(add), undone, within}))
				c.must(c.Do(t.Context(), []*driver.Step{afterwards}))
				c.must(cmp.Or(within.Err, afterwards.Err))
				judge(within.Replies[1:])
				judge(afterwards.Replies)
			}

			c.do(ranged(driver.ZRemRange, "z", driver.Range{Start: 1, Stop: -1}))
			c.reclaim()
			if rows := len(p.rows()); rows > 3 {
				t.Errorf("one member has %d rows", rows)
			}
		})
	}
}
