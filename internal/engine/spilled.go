package engine

import (
	"slices"
	"strings"

	"github.com/tyke-kv/tyke/store"
)

// A scan reads pages that grow, so that it costs in proportion to what it uses.
const (
	firstPage = 64
	maxPage   = 4096
)

func (e *entry) getSpilled(subkey string) cell {
	key := shortKey(subkey)
	found, known := e.cache.get(key)
	if !known {
		found = first(e.txn.readSpan(store.Span{Start: rowsOf(e.name, e.generation) + key}))
	}
	if found.present {
		found.value = e.restore(store.Row{Key: key, Value: found.value}).Value
	}
	return found
}

func (e *entry) restore(row store.Row) store.Row {
	row, ok := restore(row)
	if !ok {
		e.txn.fail(corrupt(e.name))
	}
	return row
}

// scanSpilled yields spilled rows in the order of their whole subkeys. The
// store orders long ones with a common start by hash, so it sorts each such run.
func (e *entry) scanSpilled(s span, yield func(store.Row) bool) (more bool) {
	var run []store.Row
	endRun := func() bool {
		slices.SortFunc(run, byKey)
		sorted := run
		run = run[:0]
		return yieldRows(sorted, s, yield)
	}
	return e.scanShort(s.short(), func(row store.Row) bool {
		if len(run) > 0 && !sameRun(run[0].Key, row.Key) && !endRun() {
			return false
		}
		if len(row.Key) > keptOfSubkey {
			run = append(run, e.restore(row))
			return true
		}
		return !s.contains(row.Key) || yield(row)
	}) && endRun()
}

func sameRun(a, b string) bool {
	return len(a) > keptOfSubkey && len(b) > keptOfSubkey && a[:keptOfSubkey] == b[:keptOfSubkey]
}

// short widens a span to hold the short keys of all its subkeys.
func (s span) short() span {
	s.lo = clip(s.lo, keptOfSubkey)
	if len(s.hi) > keptOfSubkey {
		s.hi = after(s.hi[:keptOfSubkey])
	}
	return s
}

// scanShort yields rows as the store has them, less the entry's prefix.
func (e *entry) scanShort(s span, yield func(store.Row) bool) (more bool) {
	if s.expect == 0 {
		s.expect = firstPage
	}
	for s.lo < s.hi {
		w, ok := e.cache.window(s)
		if !ok {
			s.expect = min(s.expect, maxPage)
			asked := s.stored(rowsOf(e.name, e.generation))
			if asked.Rows = e.txn.readSpan(asked); e.txn.err != nil {
				return false
			}
			w = newWindow(s, &asked)
			s.expect *= 4
		}
		if !yieldRows(w.rows, s, yield) {
			return false
		}
		if s.reverse {
			s.hi = w.lo
		} else {
			s.lo = w.hi
		}
	}
	return true
}

func (s span) stored(prefix string) store.Span {
	return store.Span{Start: prefix + s.lo, End: prefix + s.hi, Reverse: s.reverse, Limit: int(s.expect)}
}

// A window is all the stored rows of a span, ascending.
type window struct {
	span
	rows []store.Row
}

// newWindow returns the part of s that the store's answer covers.
func newWindow(s span, answer *store.Span) window {
	prefix := len(answer.Start) - len(s.lo)
	w := window{s, slices.Clone(answer.Rows)}
	for i := range w.rows {
		w.rows[i].Key = w.rows[i].Key[prefix:]
	}
	if n := len(w.rows); n == answer.Limit && s.reverse {
		w.lo = w.rows[n-1].Key
	} else if n == answer.Limit {
		w.hi = w.rows[n-1].Key + "\x00"
	}
	if s.reverse {
		slices.Reverse(w.rows)
	}
	return w
}

// A cache holds an entry's rows, by short key. A nil one is empty.
type cache struct {
	cells   map[string]cell
	windows []window
}

func (c *cache) get(key string) (_ cell, known bool) {
	if c == nil {
		return cell{}, false
	}
	if found, ok := c.cells[key]; ok {
		return found, true
	}
	w, ok := c.window(span{lo: key})
	return find(w.rows, key), ok
}

// window finds one that holds the place where a scan of s starts.
func (c *cache) window(s span) (window, bool) {
	if c != nil {
		for _, w := range c.windows {
			if s.reverse && w.lo < s.hi && s.hi <= w.hi || !s.reverse && w.contains(s.lo) {
				return w, true
			}
		}
	}
	return window{}, false
}

func first(rows []store.Row) cell {
	if len(rows) == 0 {
		return cell{}
	}
	return cell{rows[0].Value, true}
}

func search(rows []store.Row, key string) (int, bool) {
	return slices.BinarySearchFunc(rows, key, func(row store.Row, key string) int { return strings.Compare(row.Key, key) })
}

func find(rows []store.Row, key string) cell {
	if i, ok := search(rows, key); ok {
		return cell{rows[i].Value, true}
	}
	return cell{}
}

// yieldRows yields those of the ascending rows that are in s, in its direction.
func yieldRows(rows []store.Row, s span, yield func(store.Row) bool) (more bool) {
	from, _ := search(rows, s.lo)
	to, _ := search(rows, s.hi)
	for i := range to - from {
		at := from + i
		if s.reverse {
			at = to - 1 - i
		}
		if !yield(rows[at]) {
			return false
		}
	}
	return true
}

func byKey(a, b store.Row) int { return strings.Compare(a.Key, b.Key) }
