package engine

import (
	"iter"
	"slices"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

// On a remote store, the read that loads the heads also asks for the rows that
// the steps will need if their keys turn out to be spilled and of generation 0.
// Foresight saves round trips and never changes a result: a command reads what
// it lacks. It is bounded, because it may be asking for garbage.
const (
	maxForeseenRows   = 1024 // in a span
	maxForeseenSpans  = 128  // of an entry
	maxForeseenChunks = 64
)

// A wish is a row or, if hi is set, a span to be read into an entry's cache.
type wish struct {
	span
	entry      *entry
	generation uint32
}

// A foresight gathers the wishes for one read.
type foresight struct {
	txn    *txn
	wanted func(*entry) bool
	spans  map[*entry][]int // indexes into the txn's wishes
}

// foresee adds to the next read what the steps will need of the wanted entries.
func (t *txn) foresee(wanted func(*entry) bool) {
	t.wishes = t.wishes[:0]
	f := foresight{t, wanted, map[*entry][]int{}}
	for _, step := range t.steps {
		for i := range step.Checks {
			f.command(&step.Checks[i].Command)
		}
		for i := range step.Commands {
			f.command(&step.Commands[i])
		}
	}
	t.askWishes()
}

// foreseeLaterGenerations reads again for the entries whose generation was not 0.
func (t *txn) foreseeLaterGenerations() {
	missed := func(e *entry) bool { return e.spilled && e.generation != 0 }
	if slices.ContainsFunc(t.entries, missed) {
		t.spans = t.spans[:0]
		t.foresee(missed)
		t.readWishes()
	}
}

// expect reads ahead, in one round trip, rows that a command is about to get.
func (e *entry) expect(subkeys iter.Seq[string]) {
	t := e.txn
	if !e.spilled || t.engine.kind != store.Remote {
		return
	}
	t.spans, t.wishes = t.spans[:0], t.wishes[:0]
	for subkey := range subkeys {
		if _, known := e.cache.get(shortKey(subkey)); !known {
			t.wishRow(e, subkey)
		}
	}
	t.askWishes()
	t.readWishes()
}

func (t *txn) wishRow(e *entry, subkey string) {
	t.wishes = append(t.wishes, wish{span{lo: shortKey(subkey)}, e, e.generation})
}

func (t *txn) askWishes() {
	for _, w := range t.wishes {
		if prefix := rowsOf(w.entry.name, w.generation); w.hi == "" {
			t.ask(store.Span{Start: prefix + w.lo})
		} else {
			t.ask(w.stored(prefix))
		}
	}
}

func (t *txn) readWishes() {
	if len(t.wishes) > 0 && t.read() {
		t.grantWishes()
	}
}

// grantWishes caches the answers, which are the last spans that were read.
func (t *txn) grantWishes() {
	answers := t.spans[len(t.spans)-len(t.wishes):]
	for i, w := range t.wishes {
		e := w.entry
		if !e.spilled || e.generation != w.generation {
			continue
		}
		if e.cache == nil {
			e.cache = &cache{cells: map[string]cell{}}
		}
		if w.hi == "" {
			e.cache.cells[w.lo] = first(answers[i].Rows)
		} else {
			e.cache.windows = append(e.cache.windows, newWindow(w.span, &answers[i]))
		}
	}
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
		f.span(c.Key, pageSpan(c))
	case op == driver.LRange:
		f.ranks(c.Key, indexTag, false, c.N, c.M)
	case op == driver.LPop:
		f.end(c.Key, indexTag, !c.Has(driver.Front), c.N)
	case op == driver.LMove:
		f.end(c.Keys[0], indexTag, !c.Has(driver.FromFront), 1)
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

func (f *foresight) row(key, subkey string) {
	if e := f.txn.entry(key); f.wanted(e) {
		f.txn.wishRow(e, subkey)
	}
}

func (f *foresight) chunks(key string, offset, length int64) {
	if length <= maxForeseenChunks*chunkSize {
		for subkey := range chunkKeys(offset, length) {
			f.row(key, subkey)
		}
	}
}

// span adds to an equal wish, since a group's pops each take the next rows.
func (f *foresight) span(key string, s span) {
	t, e := f.txn, f.txn.entry(key)
	if s = s.short(); !f.wanted(e) || s.lo >= s.hi || s.expect <= 0 {
		return
	}
	s.expect = min(s.expect, maxForeseenRows)
	for _, i := range f.spans[e] {
		if w := &t.wishes[i]; w.lo == s.lo && w.hi == s.hi && w.reverse == s.reverse {
			w.expect = min(w.expect+s.expect, maxForeseenRows)
			return
		}
	}
	if len(f.spans[e]) < maxForeseenSpans {
		f.spans[e] = append(f.spans[e], len(t.wishes))
		t.wishes = append(t.wishes, wish{s, e, e.generation})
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
