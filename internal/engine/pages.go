package engine

import (
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/tyke-kv/tyke/store"
)

// A spilled entry's rows are stored by short key, several to a page. A page is
// stored under its fence, and holds the rows from there up to the next fence of
// the same tag, so one search finds it. A page is cut up when it outgrows these
// bounds and removed when it is empty. Readers take a page of any size.
const (
	pageBytes = chunkSize
	pageRows  = 64

	maxPagesPerRead = 1024
)

// A page is all the stored rows from its fence up to its end. The end moves
// towards the next fence as the transaction learns more.
type page struct {
	fence, end string
	body       string // empty for the room before a tag's first fence
	widened    bool   // the end is past the last row
	damaged    bool   // which is an error only once it is used, since it may have been read ahead
}

// walk yields the rows in ascending order.
func (p *page) walk(yield func(store.Row) bool) {
	for rows := (parser{rest: p.body}); rows.rest != ""; {
		if row := rows.row(); rows.failed || !yield(row) {
			return
		}
	}
}

func (p *page) get(key string) cell {
	for row := range p.walk {
		if row.Key < key {
			continue
		} else if row.Key == key {
			return cell{row.Value, true}
		}
		break
	}
	return cell{}
}

func (p *page) scan(s span, yield func(store.Row) bool) (more bool) {
	if s.reverse {
		rows := make([]store.Row, 0, pageRows)
		for row := range p.walk {
			rows = append(rows, row)
		}
		return yieldRows(rows, s, yield)
	}
	for row := range p.walk {
		if row.Key >= s.hi {
			break
		} else if row.Key >= s.lo && !yield(row) {
			return false
		}
	}
	return true
}

// reaches reports whether the page's end is known to be at least end.
func (p *page) reaches(end string) bool {
	if p.end < end && !p.widened {
		p.widened = true
		var last string
		for row := range p.walk {
			last = row.Key
		}
		p.end = max(p.end, last+"\x00")
	}
	return p.end >= end
}

// A cache holds the pages of one generation of an entry that have been read.
type cache struct {
	prefix string // of their keys in the store
	pages  btree.Map[string, *page]
	recent *page
}

func (e *entry) cached() *cache {
	if e.cache == nil {
		e.cache = &cache{prefix: pagesOf(e.name, e.generation)}
	}
	return e.cache
}

// spill starts a generation's pages. It has none yet, so none need be read.
func (e *entry) spill(body string) {
	e.spilled, e.body, e.unpacked, e.cache = true, body, nil, nil
	for _, tag := range [...]string{indexTag, memberTag, nodeTag, scoreTag} {
		e.cached().add(tag, tagged(tag).hi, "")
	}
}

func (c *cache) add(fence, end, body string) *page {
	if p, ok := c.pages.Get(fence); ok {
		p.end = max(p.end, end)
		return p
	}
	c.recent = &page{fence: fence, end: end, body: body}
	c.pages.Set(fence, c.recent)
	return c.recent
}

// before returns the last page with a fence before end, or nil.
func (c *cache) before(end string) (found *page) {
	if p := c.recent; p == nil || p.fence < end && end <= p.end {
		return p
	}
	c.pages.Descend(end, func(fence string, p *page) bool {
		if fence < end {
			found, c.recent = p, p
		}
		return found == nil
	})
	return found
}

// upTo returns the page with the rows just before end, or nil if that is not known.
func (c *cache) upTo(end string) *page {
	if p := c.before(end); p != nil && p.reaches(end) {
		return p
	}
	return nil
}

func (c *cache) holding(key string) *page {
	if p := c.recent; p != nil && p.fence <= key && key < p.end {
		return p
	}
	return c.upTo(key + "\x00")
}

// start returns the page at which a scan starts, or nil.
func (c *cache) start(s span) *page {
	if s.reverse {
		return c.upTo(s.hi)
	}
	return c.holding(s.lo)
}

// unknownFrom returns the least fence up to key that the cache could be missing.
func (c *cache) unknownFrom(key string) string {
	if p := c.before(key + "\x00"); p != nil {
		return max(tagOf(key), p.end)
	}
	return tagOf(key)
}

// learn caches the store's answer to a span of fences. Where it has no fence,
// the page before goes on.
func (e *entry) learn(answer *store.Span) {
	c, rows := e.cached(), answer.Rows
	lo, hi := answer.Start[len(c.prefix):], answer.End[len(c.prefix):]
	fence := func(row store.Row) string { return row.Key[len(c.prefix):] }
	if n := len(rows); n == answer.Limit && answer.Reverse {
		lo = fence(rows[n-1])
	} else if n == answer.Limit {
		hi = fence(rows[n-1]) + "\x00"
	}
	if !answer.Reverse {
		slices.Reverse(rows)
	}
	for _, row := range rows {
		if body, ok := unseal(row); ok {
			c.add(fence(row), hi, body)
		} else {
			c.add(fence(row), hi, "").damaged = true
		}
		hi = fence(row)
	}
	if lo >= hi {
		return
	}
	if lo == tagOf(lo) {
		c.add(lo, hi, "")
	} else if p := c.upTo(lo); p != nil {
		p.end = max(p.end, hi)
	}
}

// pageOf returns the page that holds or would hold a row, or nil if the
// transaction fails.
func (e *entry) pageOf(key string) *page {
	if p := e.cached().holding(key); p != nil {
		return e.sound(p)
	}
	return e.sound(e.readPage(span{lo: key}))
}

// sound returns p, unless it is missing or damaged, which fails the transaction.
func (e *entry) sound(p *page) *page {
	if p == nil || p.damaged {
		e.txn.fail(corrupt(e.name))
		return nil
	}
	return p
}

// readPage reads the page at which a scan starts, and others that it may need.
func (e *entry) readPage(s span) *page {
	t := e.txn
	t.forgetWishes()
	e.wishSpan(s)
	t.readWishes()
	return e.cache.start(s)
}

// scanShort yields rows as the pages have them. Its reads grow, so that it
// costs in proportion to what it uses.
func (e *entry) scanShort(s span, yield func(store.Row) bool) (more bool) {
	for s.lo < s.hi {
		p := e.cached().start(s)
		if p == nil {
			p = e.readPage(s)
			s.expect = min(4*max(s.expect, pageRows/2), allRows)
		}
		if e.sound(p) == nil || !p.scan(s, yield) {
			return false
		}
		switch {
		case s.reverse:
			s.hi = p.fence
		case p.reaches(s.hi):
			return true
		default:
			s.lo = p.end
		}
	}
	return true
}

// An edit is a change to a row, by short key.
type edit struct {
	key string
	cell
}

func editOf(subkey string, to cell) edit {
	return edit{shortKey(subkey), cell{shortValue(subkey, to.value), to.present}}
}

// flushPages adds the pages that the edits change to the batch.
func (e *entry) flushPages(edits []edit) {
	slices.SortFunc(edits, func(a, b edit) int { return strings.Compare(a.key, b.key) })
	for len(edits) > 0 && e.txn.err == nil {
		p, n := e.pageOf(edits[0].key), 1
		for n < len(edits) && p != nil && e.pageOf(edits[n].key) == p {
			n++
		}
		if p != nil {
			e.txn.rows = p.edited(e.txn.rows[:0], edits[:n])
			e.replacePage(p, e.txn.rows)
		}
		edits = edits[n:]
	}
}

// edited appends the page's rows as they are after the edits.
func (p *page) edited(rows []store.Row, edits []edit) []store.Row {
	apply := func() {
		if edits[0].present {
			rows = append(rows, store.Row{Key: edits[0].key, Value: edits[0].value})
		}
		edits = edits[1:]
	}
	for row := range p.walk {
		for len(edits) > 0 && edits[0].key < row.Key {
			apply()
		}
		if len(edits) == 0 || edits[0].key != row.Key {
			rows = append(rows, row)
		}
	}
	for len(edits) > 0 {
		apply()
	}
	return rows
}

// replacePage stores rows in place of a page, in as many even pages as they need.
func (e *entry) replacePage(old *page, rows []store.Row) {
	t, key := e.txn, e.cache.prefix+old.fence
	if len(rows) == 0 {
		if old.body != "" {
			t.erase(key)
		}
		return
	}
	weight := func(row store.Row) int { return min(max(len(row.Key)+len(row.Value)+2, pageBytes/pageRows), pageBytes) }
	var total int
	for _, row := range rows {
		total += weight(row)
	}
	share := total / ((total + pageBytes - 1) / pageBytes)
	for oldBody := old.body; ; oldBody = "" {
		n := 0
		for t.body, total = t.body[:0], 0; n < len(rows) && total < share && total+weight(rows[n]) <= pageBytes; n++ {
			t.body, total = appendRow(t.body, rows[n]), total+weight(rows[n])
		}
		if string(t.body) != oldBody {
			t.write(key, seal(key, t.body, ""))
		}
		if n == len(rows) {
			return
		}
		key, rows = e.cache.prefix+separator(rows[n-1].Key, rows[n].Key), rows[n:]
	}
}
