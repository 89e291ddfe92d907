package engine

import (
	"math"
	"slices"
	"strings"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

// The commands on ranges of a sorted set.

// shortWalk is how many rows are walked sooner than ask the rank tree, which a
// remote store cannot read in its first round trip.
const shortWalk = 64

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
		rows = e.collect(nil, e.txn.between(&r), r.Offset, r.Limit)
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
	if r.Reverse {
		before, behind = behind, before
	}
	skip := min(before, behind)
	if s.reverse = behind < before || behind == before && r.Reverse; skip > shortWalk && e.hasTree() {
		s, skip = e.seek(before)
	}
	rows := e.collect(make([]store.Row, 0, n), s, skip, n)
	if s.reverse != r.Reverse {
		slices.Reverse(rows)
	}
	return rows
}

// countUpTo counts the rows of a span, and stops at most.
func (e *entry) countUpTo(s span, most int64) (n int64) {
	if s.expect == 0 {
		s.expect = min(most, shortWalk)
	}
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
	e := c.e
	if c.size(); e.holdsAll(&c.Range) {
		return
	}
	s := c.txn.between(&c.Range)
	if e.hasTree() {
		if c.reply.Int = e.countUpTo(s, shortWalk); c.reply.Int < shortWalk {
			return
		}
		if scores, ok := e.byScore(s); ok {
			c.reply.Int = e.rank(scores.hi) - e.rank(scores.lo)
			return
		}
	}
	c.reply.Int = e.countUpTo(s, e.size)
}

// byScore returns the score rows of a span's members. For a span of member rows,
// those are together only if all scores are equal.
func (e *entry) byScore(s span) (_ span, ok bool) {
	if !strings.HasPrefix(s.lo, memberTag) {
		return s, true
	}
	lowest, highest := e.selection(driver.Range{}), e.selection(driver.Range{Reverse: true})
	if len(lowest) == 0 || len(highest) == 0 || lowest[0].Value != highest[0].Value {
		return s, false
	}
	scores := tagged(scoreTag)
	scores.lo = scoreKey(lowest[0].Value, s.lo[len(memberTag):])
	if member, bounded := strings.CutPrefix(s.hi, memberTag); bounded {
		scores.hi = scoreKey(lowest[0].Value, member)
	}
	return scores, true
}

func (c *call) zRank() {
	found := c.e.member(c.Field)
	if c.reply.Nil = !found.present; c.reply.Nil {
		return
	}
	if c.reply.Int = c.e.rank(scoreKey(found.value, c.Field)); c.Has(driver.Highest) {
		c.reply.Int = c.e.size - 1 - c.reply.Int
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
