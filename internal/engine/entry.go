package engine

import (
	"iter"
	"math"
	"slices"

	"github.com/tidwall/btree"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

// A collection is packed in its head, and so read and replaced as one row,
// until it outgrows either limit. Then it is spilled to pages.
const (
	maxPackedRows  = 128
	maxPackedBytes = 8 << 10
)

// An entry is a key as a transaction sees it: a head, and an ordered map from
// subkeys to values, in which the transaction's changes overlay what is stored.
type entry struct {
	txn       *txn
	name      string
	hashedKey string // the key, if the name differs
	stored    bool   // the store has a head
	storedDue int64
	lapsed    int64 // the stored deadline, if it has passed
	saved     bool  // the running step has a savepoint
	state
}

// state is the part of an entry that a failed step rolls back.
type state struct {
	head
	modified bool
	changes  *btree.Map[string, cell]
	unpacked []store.Row // the body's rows, once needed
	cache    *cache      // the pages that have been read
	popped   span        // has only removed rows, which the next pop need not walk again
	shifts   []shift     // that the rank tree has yet to take
}

// A cell is a row's value, or the lack of a row.
type cell struct {
	value   string
	present bool
}

// A span is the subkeys from lo up to but not including hi.
type span struct {
	lo, hi  string
	reverse bool
	expect  int64 // how many rows will probably be wanted; 0 if unknown
}

// allRows is what a span expects if all its rows are wanted.
const allRows = math.MaxInt32

func tagOf(subkey string) string { return subkey[:1] }

// tagged returns the span of all subkeys with the tag.
func tagged(tag string) span { return span{lo: tag, hi: string(rune(tag[0] + 1))} }

// positions returns the span of a list's elements or a string's chunks, both ends included.
func positions(first, last int64) span {
	return span{lo: indexKey(first), hi: indexKey(last) + "\x00", expect: allRows}
}

var everything = span{hi: reserved}

func (s span) contains(subkey string) bool { return s.lo <= subkey && subkey < s.hi }

// load reports whether the head, if there is one, is sound.
func (e *entry) load(rows []store.Row) (ok bool) {
	e.cache = nil // foresight made it before the generation was known
	if e.stored = len(rows) > 0; e.stored && !e.decode(rows[0]) {
		e.head, e.storedDue, e.lapsed = head{}, 0, 0
		return false
	}
	if e.hashedKey != "" {
		e.key = e.hashedKey
	}
	e.storedDue, e.lapsed = e.due(), 0
	if e.deadline != 0 && e.expired(e.txn.millis()) { // most keys need no clock
		e.lapsed = e.deadline
		e.drop()
	}
	return true
}

// modify comes before every change.
func (e *entry) modify() {
	if !e.saved {
		e.saved = true
		e.txn.saved = append(e.txn.saved, savepoint{e, e.state})
		if e.changes != nil {
			e.changes = e.changes.Copy()
		}
	}
	e.modified = true
}

// clear deletes the key, in constant time.
func (e *entry) clear() {
	if e.exists() {
		e.modify()
		e.drop()
	}
}

// drop leaves any spilled rows to the reclaimer, and starts a new generation.
func (e *entry) drop() {
	if e.spilled {
		e.garbage = true
		e.generation++
	}
	e.typ, e.spilled, e.deadline, e.size, e.first, e.body = driver.AnyType, false, 0, 0, 0, ""
	e.changes, e.unpacked, e.cache, e.shifts = nil, nil, nil, nil
}

func (e *entry) clearIfEmpty() {
	if e.size == 0 && e.typ != driver.StringType {
		e.clear()
	}
}

func (e *entry) setDeadline(deadline int64) {
	if e.exists() && e.deadline != deadline {
		e.modify()
		e.deadline = deadline
	}
}

// resize makes the key a collection of the type, with n more elements.
func (e *entry) resize(typ driver.Type, n int64) {
	e.modify()
	e.typ = typ
	e.size += n
}

func (e *entry) get(subkey string) cell {
	if e.changes != nil {
		if changed, ok := e.changes.Get(subkey); ok {
			return changed
		}
	}
	if e.spilled {
		return e.getSpilled(subkey)
	}
	return find(e.packed(), subkey)
}

func (e *entry) put(subkey, value string) { e.change(subkey, cell{value, true}) }
func (e *entry) remove(subkey string)     { e.change(subkey, cell{}) }

func (e *entry) change(subkey string, to cell) {
	e.modify()
	if e.changes == nil {
		e.changes = new(btree.Map[string, cell])
	}
	if to.present && e.popped.contains(subkey) {
		e.popped = span{}
	}
	e.changes.Set(subkey, to)
}

func (e *entry) packed() []store.Row {
	if e.unpacked == nil && e.body != "" {
		var ok bool
		if e.unpacked, ok = unpack(e.body, make([]store.Row, 0, min(e.size, maxPackedRows))); !ok {
			e.txn.fail(corrupt(e.name))
		}
	}
	return e.unpacked
}

// scan yields the rows of a span. The entry must not change meanwhile.
func (e *entry) scan(s span) iter.Seq[store.Row] {
	if s.reverse && s.hi == e.popped.hi {
		s.hi = e.popped.lo
	} else if !s.reverse && e.popped.contains(s.lo) {
		s.lo = e.popped.hi
	}
	return func(yield func(store.Row) bool) {
		switch {
		case s.lo >= s.hi:
		case e.changes == nil:
			e.scanStored(s, yield)
		default:
			e.scanChanged(s, yield)
		}
	}
}

func (e *entry) scanStored(s span, yield func(store.Row) bool) (more bool) {
	if e.spilled {
		return e.scanSpilled(s, yield)
	}
	return yieldRows(e.packed(), s, yield)
}

func (e *entry) scanChanged(s span, yield func(store.Row) bool) {
	changes := e.changes.Iter()
	var pending bool
	switch {
	case !s.reverse:
		pending = changes.Seek(s.lo)
	case changes.Seek(s.hi):
		pending = changes.Prev()
	default:
		pending = changes.Last()
	}
	// yieldUpTo yields the changes that do not come after the subkey.
	yieldUpTo := func(subkey string) (replaced, more bool) {
		for pending {
			key, to := changes.Key(), changes.Value()
			if !s.contains(key) || key != subkey && (key < subkey) == s.reverse {
				break
			}
			if to.present && !yield(store.Row{Key: key, Value: to.value}) {
				return false, false
			}
			if replaced = key == subkey; s.reverse {
				pending = changes.Prev()
			} else {
				pending = changes.Next()
			}
		}
		return replaced, true
	}
	more := e.scanStored(s, func(row store.Row) bool {
		replaced, more := yieldUpTo(row.Key)
		return more && (replaced || yield(row))
	})
	if more && s.reverse {
		yieldUpTo(s.lo)
	} else if more {
		yieldUpTo(s.hi)
	}
}

// collect returns n rows of a span after skipping some, or all if n is negative.
// It starts in the room of rows, which is empty.
func (e *entry) collect(rows []store.Row, s span, skip, n int64) []store.Row {
	if n == 0 || skip < 0 || skip >= e.size {
		return nil
	}
	if s.expect = allRows; n > 0 {
		s.expect = skip + min(n, e.size)
	}
	for row := range e.scan(s) {
		if skip > 0 {
			skip--
		} else if rows = append(rows, row); int64(len(rows)) == n {
			break
		}
	}
	return rows
}

// flush adds a modified entry to the transaction's batch.
func (e *entry) flush() {
	t := e.txn
	if e.changes != nil {
		e.flushRows()
	}
	if e.watched != 0 && e.watched <= t.millis() {
		e.watched = 0
	}
	due := e.due()
	if due != e.storedDue && e.storedDue != 0 {
		t.erase(dueKey(e.storedDue, e.name))
	}
	if due != e.storedDue && due != 0 {
		t.write(dueKey(due, e.name), "")
	}
	t.schedule = t.schedule || due != 0
	if e.exists() || due != 0 {
		t.write(e.name, e.encode(e.name))
	} else if e.stored {
		t.erase(e.name)
	}
}

func (e *entry) flushRows() {
	if !e.spilled && e.pack() {
		return
	}
	var body string
	if e.typ == driver.SortedSetType {
		body = e.settle()
	}
	edits := slices.Grow(e.txn.edits[:0], e.changes.Len())
	if e.spilled {
		for subkey, to := range e.changes.Scan {
			edits = append(edits, editOf(subkey, to))
		}
		e.body = body
	} else {
		for row := range e.scan(everything) {
			edits = append(edits, editOf(row.Key, cell{row.Value, true}))
		}
		e.spill(body)
	}
	e.txn.edits = edits
	e.flushPages(edits)
}

// pack makes the body hold all rows, if they fit.
func (e *entry) pack() (ok bool) {
	body, rows := e.txn.body[:0], 0
	for row := range e.scan(everything) {
		if rows++; rows > maxPackedRows || len(body)+len(row.Key)+len(row.Value) > maxPackedBytes {
			return false
		}
		body = appendRow(body, row)
	}
	e.body, e.txn.body = string(body), body
	return true
}
