package engine

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

// A sorted set's member has two rows: one by name, whose value is its score in
// sortable form, and one by that score and its name.

func encodeScore(score float64) string { return sortable(scoreBits(score)) }

func formatScore(sorted string) string {
	score := scoreOf(sorted)
	switch size := math.Abs(score); {
	case math.IsInf(score, 1):
		return "inf"
	case math.IsInf(score, -1):
		return "-inf"
	case size >= 1e-4 && size < 1e17:
		return strconv.FormatFloat(score, 'f', -1, 64)
	}
	return strconv.FormatFloat(score, 'g', -1, 64)
}

func parseScore(text string) float64 {
	score, _ := strconv.ParseFloat(text, 64) // the step was validated
	return score
}

// score reads an operand, which is an offset if the command has FromNow.
func (c *call) score(text string) float64 {
	score := parseScore(text)
	if c.Has(driver.FromNow) {
		score += float64(c.txn.now())
	}
	return score
}

func (c *call) zScore() {
	if c.hGet(); !c.reply.Nil {
		c.reply.Str = formatScore(c.reply.Str)
	}
}

func (c *call) zAdd() {
	for i := 0; i < len(c.Args); i += 2 {
		score, member := encodeScore(c.score(c.Args[i])), c.Args[i+1]
		if c.allows(member, score) {
			added := c.e.setMember(driver.SortedSetType, member, score)
			c.count(added || c.Has(driver.IfPresent|driver.IfHigher|driver.IfLower))
		}
	}
}

// allows reports whether the command's conditions let a member's score change.
func (c *call) allows(member, score string) bool {
	if !c.Has(driver.IfAbsent | driver.IfPresent | driver.IfHigher | driver.IfLower) {
		return true
	}
	switch old := c.e.member(member); {
	case !old.present:
		return !c.Has(driver.IfPresent)
	case score > old.value:
		return !c.Has(driver.IfAbsent | driver.IfLower)
	case score < old.value:
		return !c.Has(driver.IfAbsent | driver.IfHigher)
	}
	return false
}

func (c *call) zIncr() {
	sum := c.score(c.Value)
	if old := c.e.member(c.Field); old.present {
		sum += scoreOf(old.value)
	}
	score := encodeScore(sum)
	c.e.setMember(driver.SortedSetType, c.Field, score)
	c.reply.Str = formatScore(score)
}

// A weighted set is one source of a union or an intersection.
type weighted struct {
	*entry
	weight float64
}

// weighted returns the sources smallest first, the order in which Redis sums.
func (c *call) weighted() []weighted {
	var sets []weighted
	for i, e := range c.sources() {
		weight := 1.0
		if i < len(c.Args) {
			weight = c.score(c.Args[i])
		}
		sets = append(sets, weighted{e, weight})
	}
	slices.SortStableFunc(sets, func(a, b weighted) int { return cmp.Compare(a.size, b.size) })
	return sets
}

// weigh converts explicitly, so that the product is never fused with a sum.
func (w weighted) weigh(score string) float64 { return float64(w.weight * scoreOf(score)) }

func zeroIfNaN(x float64) float64 {
	if math.IsNaN(x) {
		return 0
	}
	return x
}

func (c *call) combine(total, score float64) float64 {
	switch {
	case !c.Has(driver.KeepMin | driver.KeepMax):
		return zeroIfNaN(total + score)
	case c.Has(driver.KeepMin) && score < total, c.Has(driver.KeepMax) && score > total:
		return score
	}
	return total
}

func (c *call) zUnion() {
	totals := map[string]float64{}
	for _, set := range c.weighted() {
		for _, m := range set.members() {
			score := zeroIfNaN(set.weigh(m.Value))
			if total, seen := totals[m.Key]; seen {
				score = c.combine(total, score)
			}
			totals[m.Key] = score
		}
	}
	members := make([]store.Row, 0, len(totals))
	for member, total := range totals {
		members = append(members, store.Row{Key: member, Value: encodeScore(total)})
	}
	c.rankedResult(members)
}

func (c *call) zInter() {
	sets := c.weighted()
	members := sets[0].members()
	for i, m := range members {
		members[i].Value = encodeScore(zeroIfNaN(sets[0].weigh(m.Value)))
	}
	for _, set := range sets[1:] {
		set.expectMembers(members)
		kept := members[:0]
		for _, m := range members {
			if found := set.member(m.Key); found.present {
				m.Value = encodeScore(c.combine(scoreOf(m.Value), set.weigh(found.value)))
				kept = append(kept, m)
			}
		}
		members = kept
	}
	c.rankedResult(members)
}

func (c *call) rankedResult(members []store.Row) {
	slices.SortFunc(members, func(a, b store.Row) int { return cmp.Or(cmp.Compare(a.Value, b.Value), byKey(a, b)) })
	c.result(members)
}
