package engine

import (
	"math"
	"slices"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

// The commands on ranges of a sorted set. No row records a rank, so one costs
// the distance to the nearer end.

// rangeOf returns a command's range, with no limit if the command takes none.
func rangeOf(c *driver.Command) driver.Range {
	r := c.Range
	if c.Op == driver.ZCount || c.Op == driver.ZRemRange {
		r.Limit = -1
	}
	return r
}

// between returns the span of a range by score or by member.
func (t *txn) between(r *driver.Range) span {
	s := tagged(scoreTag)
	if r.By == driver.ByMember {
		s = tagged(memberTag)
	}
	s.reverse = r.Reverse
	if !r.Min.Unbounded {
		s.lo = t.edge(r.By, &r.Min, r.Min.Open)
	}
	if !r.Max.Unbounded {
		s.hi = t.edge(r.By, &r.Max, !r.Max.Open)
	}
	return s
}

// edge returns the least subkey at a bound, or the least one past it.
func (t *txn) edge(by driver.RangeKind, bound *driver.Bound, past bool) string {
	if by == driver.ByMember && past {
		return memberTag + bound.Member + "\x00"
	} else if by == driver.ByMember {
		return memberTag + bound.Member
	}
	score := bound.Score
	if bound.FromNow {
		score += float64(t.now())
	}
	bits := scoreBits(score)
	if past {
		bits++
	}
	return scoreTag + sortable(bits)
}

// holdsAll reports whether a range holds every member, whatever they are.
func (e *entry) holdsAll(r *driver.Range) bool {
	if r.By == driver.ByRank {
		_, n := e.resolve(r.Start, r.Stop)
		return n == e.size
	}
	endless := func(b *driver.Bound, sign int) bool {
		return b.Unbounded || r.By == driver.ByScore && math.IsInf(b.Score, sign) && !b.Open
	}
	return endless(&r.Min, -1) && endless(&r.Max, 1)
}

// selection returns a range's members, in its order, with their scores.
func (e *entry) selection(r driver.Range) []store.Row {
	var rows []store.Row
	if r.By == driver.ByRank {
		rows = e.ranks(&r)
	} else {
		rows = e.collect(e.txn.between(&r), r.Offset, r.Limit)
	}
	for i, row := range rows {
		if r.By == driver.ByMember {
			rows[i].Key = row.Key[len(memberTag):]
		} else {
			score := clip(row.Key[len(scoreTag):], 8)
			rows[i] = store.Row{Key: row.Key[len(scoreTag)+len(score):], Value: score}
		}
	}
	return rows
}

func (e *entry) ranks(r *driver.Range) []store.Row {
	before, n := e.resolve(r.Start, r.Stop)
	s, behind := tagged(scoreTag), e.size-before-n
	if s.reverse = r.Reverse; before <= behind {
		return e.collect(s, before, n)
	}
	s.reverse = !s.reverse
	rows := e.collect(s, behind, n)
	slices.Reverse(rows)
	return rows
}

// countUpTo counts the rows of a span, and stops at most.
func (e *entry) countUpTo(s span, most int64) (n int64) {
	for range e.scan(s) {
		if n++; n == most {
			break
		}
	}
	return n
}

// take removes and returns a range.
func (e *entry) take(r driver.Range) []store.Row {
	members := e.selection(r)
	for _, m := range members {
		e.removeMember(m.Key, m.Value)
	}
	return members
}

func (c *call) zRange() { c.list(c.e.selection(c.Range)) }

func (c *call) zCount() {
	if c.size(); !c.e.holdsAll(&c.Range) {
		c.reply.Int = c.e.countUpTo(c.txn.between(&c.Range), c.e.size)
	}
}

// zRank counts the members on either side, ever further, until one side ends.
func (c *call) zRank() {
	found := c.e.member(c.Field)
	if c.reply.Nil = !found.present; c.reply.Nil {
		return
	}
	near, far := tagged(scoreTag), tagged(scoreTag)
	near.hi = scoreKey(found.value, c.Field)
	far.lo = near.hi + "\x00"
	if c.Has(driver.Highest) {
		near, far = far, near
	}
	for most := int64(4 * firstPage); ; most *= 8 {
		near.expect, far.expect = most, most
		if most > c.e.size/4 {
			most = math.MaxInt64
		}
		if c.reply.Int = c.e.countUpTo(near, most); c.reply.Int < most {
			return
		}
		if n := c.e.countUpTo(far, most); n < most {
			c.reply.Int = c.e.size - 1 - n
			return
		}
	}
}

func (c *call) zRemRange() {
	if c.e.holdsAll(&c.Range) {
		c.size()
		c.e.clear()
		return
	}
	c.reply.Int = int64(len(c.e.take(rangeOf(c.Command))))
}

func (c *call) zPop() {
	members := c.e.take(driver.Range{Stop: c.N - 1, Reverse: c.Has(driver.Highest)})
	if c.list(members); len(members) == 0 {
		return
	}
	last := members[len(members)-1]
	if c.e.popped = tagged(scoreTag); c.Has(driver.Highest) {
		c.e.popped.lo = scoreKey(last.Value, last.Key)
	} else {
		c.e.popped.hi = scoreKey(last.Value, last.Key) + "\x00"
	}
}

func (c *call) zMove() {
	members := c.txn.entry(c.Keys[0]).take(c.Range)
	c.list(members)
	c.e.expectMembers(members)
	for _, m := range members {
		if c.Value != "" {
			m.Value = encodeScore(c.score(c.Value))
		}
		c.e.setMember(driver.SortedSetType, m.Key, m.Value)
	}
}
