package engine

import (
	"slices"

	"github.com/tyke-kv/tyke/internal/driver"
)

// On a remote store, the read that loads the heads also asks for the pages that
// the steps will need if their keys turn out to be spilled and of generation 0.
// Foresight saves round trips and never changes a result: a command reads what
// it lacks. It is bounded, because it may be asking for garbage.
const (
	maxForeseenRows  = 1024 // in a span
	maxForeseenSpans = 128  // of an entry
)

// A foresight is what the steps will need of each entry.
type foresight struct {
	txn   *txn
	needs map[*entry]*needs
}

// needs are an entry's rows, by subkey, and its spans of short keys.
type needs struct {
	rows    []string
	spans   []span
	guessed bool // where the rows are
}

// foresee adds to the read of the heads what the steps will need.
func (t *txn) foresee() foresight {
	f := foresight{t, map[*entry]*needs{}}
	for _, step := range t.steps {
		for i := range step.Checks {
			f.command(&step.Checks[i].Command)
		}
		for i := range step.Commands {
			f.command(&step.Commands[i])
		}
	}
	for _, e := range t.entries {
		if n := f.needs[e]; n != nil {
			n.wish(e, t.writing)
		}
	}
	return f
}

func (n *needs) wish(e *entry, mayGuess bool) {
	n.guessed = e.wishRows(slices.Values(n.rows), mayGuess)
	for _, s := range n.spans {
		if e.cache.start(s) == nil {
			e.wishSpan(s)
		}
	}
}

// complete reads again where the generation was not 0, or a guess was wrong.
func (f *foresight) complete() {
	t := f.txn
	t.forgetWishes()
	for _, e := range t.entries {
		if n := f.needs[e]; n != nil && e.spilled && (e.generation != 0 || n.guessed) {
			n.wish(e, false)
		}
	}
	t.readWishes()
}

func (f *foresight) command(c *driver.Command) {
	switch op := c.Op; {
	case c.Has(driver.Replace):
	case op == driver.GetRange, op == driver.BitCount, op == driver.IncrSlot, op == driver.ClearSlot:
		f.chunks(c.Key, c.N, c.M)
	case op == driver.SetRange:
		f.chunks(c.Key, c.N, int64(len(c.Value)))
	case op == driver.Append:
		f.end(c.Key, indexTag, true, 1)
	case op == driver.HGetAll, op == driver.SMembers:
		f.end(c.Key, memberTag, false, maxForeseenRows)
	case op.Form() == driver.Page:
		f.span(c.Key, cursorSpan(c))
	case op == driver.LRange:
		f.ranks(c.Key, indexTag, false, c.N, c.M)
	case op == driver.LPop:
		f.end(c.Key, indexTag, !c.Has(driver.Front), c.N)
	case op == driver.LPush:
		f.end(c.Key, indexTag, !c.Has(driver.Front), 1)
	case op == driver.LTrim:
		f.end(c.Key, indexTag, false, 1)
		f.end(c.Key, indexTag, true, 1)
	case op == driver.LMove:
		f.end(c.Key, indexTag, !c.Has(driver.Front), 1)
		f.end(c.Keys[0], indexTag, !c.Has(driver.FromFront), 1)
	case op == driver.ZAdd:
		f.scores(c)
	case op == driver.ZPop:
		f.end(c.Key, scoreTag, c.Has(driver.Highest), c.N)
	case op == driver.ZRank:
		f.row(c.Key, memberTag+c.Field)
	case op == driver.ZCount:
		r := c.Range
		r.Limit = shortWalk
		f.selection(c.Key, r)
	case op == driver.ZRange, op == driver.ZRemRange:
		f.selection(c.Key, rangeOf(c))
	case op == driver.ZMove:
		f.selection(c.Keys[0], rangeOf(c))
	default:
		for member := range c.Elements {
			f.row(c.Key, memberTag+member)
		}
	}
}

func (f *foresight) of(key string) *needs {
	e := f.txn.entry(key)
	if f.needs[e] == nil {
		f.needs[e] = new(needs)
	}
	return f.needs[e]
}

func (f *foresight) row(key, subkey string) {
	n := f.of(key)
	n.rows = append(n.rows, subkey)
}

func (f *foresight) chunks(key string, offset, length int64) {
	if s := chunkSpan(offset, length); offset%chunkSize+length <= chunkSize {
		f.row(key, s.lo)
	} else {
		f.span(key, s)
	}
}

// scores foresees where ZAdd puts its members. A time from now is often the highest.
func (f *foresight) scores(c *driver.Command) {
	if c.Has(driver.FromNow) {
		f.end(c.Key, scoreTag, true, 1)
	}
	for i := 0; i+1 < len(c.Args); i += 2 {
		if f.row(c.Key, memberTag+c.Args[i+1]); !c.Has(driver.FromNow) {
			f.row(c.Key, scoreKey(encodeScore(parseScore(c.Args[i])), c.Args[i+1]))
		}
	}
}

// span adds to an equal one, since a group's pops each take the next rows.
func (f *foresight) span(key string, s span) {
	n := f.of(key)
	if s = s.short(); s.lo >= s.hi || s.expect <= 0 {
		return
	}
	s.expect = min(s.expect, maxForeseenRows)
	for i := range n.spans {
		if equal := &n.spans[i]; equal.lo == s.lo && equal.hi == s.hi && equal.reverse == s.reverse {
			equal.expect = min(equal.expect+s.expect, maxForeseenRows)
			return
		}
	}
	if len(n.spans) < maxForeseenSpans {
		n.spans = append(n.spans, s)
	}
}

func (f *foresight) end(key, tag string, reverse bool, n int64) {
	s := tagged(tag)
	s.reverse, s.expect = reverse, n
	f.span(key, s)
}

func (f *foresight) ranks(key, tag string, reverse bool, start, stop int64) {
	switch {
	case start < 0 && start >= -maxForeseenRows:
		f.end(key, tag, !reverse, -start)
	case stop >= 0 && stop < maxForeseenRows:
		f.end(key, tag, reverse, stop+1)
	case start >= 0 && start < maxForeseenRows:
		f.end(key, tag, reverse, maxForeseenRows)
	}
}

func (f *foresight) selection(key string, r driver.Range) {
	if r.By == driver.ByRank {
		f.ranks(key, scoreTag, r.Reverse, r.Start, r.Stop)
		return
	}
	// The clock is not known yet.
	r.Min.Unbounded, r.Max.Unbounded = r.Min.Unbounded || r.Min.FromNow, r.Max.Unbounded || r.Max.FromNow
	s := f.txn.between(&r)
	if s.expect = maxForeseenRows; r.Limit >= 0 {
		s.expect = r.Offset + min(r.Limit, maxForeseenRows)
	}
	f.span(key, s)
}
