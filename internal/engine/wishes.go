package engine

import (
	"iter"
	"slices"

	"github.com/tyke-kv/tyke/store"
)

// A wish says whose cache gets the answer to a span of the next read.
type wish struct {
	entry      *entry
	generation uint32
}

func (t *txn) forgetWishes() { t.spans, t.wishes = t.spans[:0], t.wishes[:0] }

// wish asks for the pages whose fences are in a span.
func (e *entry) wish(fences span, limit int) {
	t, prefix := e.txn, e.cached().prefix
	t.wishes = append(t.wishes, wish{e, e.generation})
	both := prefix + fences.lo + prefix + fences.hi
	n := len(prefix) + len(fences.lo)
	t.ask(store.Span{Start: both[:n], End: both[n:], Reverse: fences.reverse, Limit: limit})
}

// wishSpan asks for the page at the low end of a span of short keys, and for as
// many others as its expected rows are likely to fill.
func (e *entry) wishSpan(s span) {
	if from, past := e.cached().unknownFrom(s.lo), s.lo+"\x00"; from < s.lo || s.hi == "" {
		e.wish(span{lo: from, hi: past, reverse: true}, 1)
		s.lo = past
	}
	pages := s.expect/pageRows + 1
	if e.txn.engine.kind == store.Remote { // where too few cost more than too many
		pages = min(s.expect/(pageRows/4)+2, max(s.expect, 1))
	}
	if s.lo < s.hi {
		e.wish(s, int(min(pages, maxPagesPerRead)))
	}
}

// manyRows of one tag, for each step, are often neighbours: a batch of ids, or a
// load in order. A commit first guesses so, at the risk of a round trip.
const manyRows = 32

// wishRows asks for the pages of some rows. If it may guess, it reports whether
// it did, and so may leave some of them unread.
func (e *entry) wishRows(subkeys iter.Seq[string], mayGuess bool) (guessed bool) {
	c := e.cached()
	var keys []string
	for subkey := range subkeys {
		if key := shortKey(subkey); c.holding(key) == nil {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for keys = slices.Compact(keys); len(keys) > 0; {
		n, _ := slices.BinarySearch(keys, tagged(tagOf(keys[0])).hi)
		if mayGuess && n >= manyRows*len(e.txn.steps) {
			e.wishSpan(span{lo: keys[0], hi: keys[n-1] + "\x00", expect: int64(n)})
			guessed = true
		} else {
			e.wishEach(keys[:n])
		}
		keys = keys[n:]
	}
	return guessed
}

// wishEach asks for the page of each of the ascending short keys. Each search
// stops at the key before, so a page that has several of them is sent once.
func (e *entry) wishEach(keys []string) {
	var past string
	for _, key := range keys {
		from := max(past, e.cache.unknownFrom(key))
		past = key + "\x00"
		e.wish(span{lo: from, hi: past, reverse: true}, 1)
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
		if e := w.entry; e.spilled && e.generation == w.generation {
			e.learn(&answers[i])
		}
	}
}

// expect reads ahead, in one round trip, rows that a command is about to get.
func (e *entry) expect(subkeys iter.Seq[string]) {
	if t := e.txn; e.spilled && t.engine.kind == store.Remote {
		t.forgetWishes()
		e.wishRows(subkeys, false)
		t.readWishes()
	}
}

// expectFlush reads ahead the pages that are about to change.
func (t *txn) expectFlush(mayGuess bool) {
	t.forgetWishes()
	var guessed bool
	for _, e := range t.entries {
		if e.spilled && e.changes != nil {
			guessed = e.wishRows(slices.Values(append(e.changes.Keys(), e.shiftedNodes()...)), mayGuess) || guessed
		}
	}
	if t.readWishes(); guessed {
		t.expectFlush(false)
	}
}
