package engine

import (
	"slices"
	"strings"

	"github.com/tyke-kv/tyke/store"
)

func (e *entry) getSpilled(subkey string) (found cell) {
	key := shortKey(subkey)
	if p := e.pageOf(key); p != nil {
		found = p.get(key)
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
// pages order long ones with a common start by hash, so it sorts each such run.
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
