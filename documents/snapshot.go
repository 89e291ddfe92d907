package documents

import (
	"context"
	"slices"
	"time"

	"github.com/tyke-kv/tyke"
)

const (
	// exactTries is how often a window is read with its documents before latecomers
	// are read on their own.
	exactTries = 3
	// patience is how long writers can keep a window from being read, as for a transaction.
	patience = time.Minute
)

// A hit is an index entry, with its document once that is read.
type hit struct {
	position
	key, id string
	read    bool
	proven  bool // its document is known to have the key
	doc     any  // nil if it is missing
}

// A window is the first entries after a position, in one snapshot per partition.
type window struct {
	hits  []hit
	last  bool // no entry follows
	reach int  // how many scans it took to fill
}

// snapshot returns the first size entries after a position, with their documents.
//
// No one read gives both. So it reads the entries, and then the entries again with
// those documents, which is a snapshot unless another document has entered. Then
// it tries again, with more documents to spare. At the head of a busy index some
// enter every time, so in the end it admits those latecomers if it safely can.
func (s *search) snapshot(ctx context.Context, r tyke.Reader, from position, size int) (window, error) {
	seen, done, err := s.firstLook(ctx, r, from, size)
	if done || err != nil {
		return seen, err
	}
	var ids []string
	for try, began := 1, time.Now(); time.Since(began) < patience; try++ {
		spare := min(try-1, 1) * (min(size, widest) + 16)
		if len(ids) > 4*(size+widest) {
			ids = nil
		}
		ids = s.idsIn(seen.hits, ids)
		if seen, err = s.window(ctx, r, from, size+spare, seen.reach, ids); err != nil {
			return window{}, err
		}
		w := seen.cut(size)
		whole := !slices.ContainsFunc(w.hits, func(h hit) bool { return !h.read })
		if !whole && try >= exactTries {
			whole, err = s.admit(ctx, r, w)
		}
		if whole || err != nil {
			return w, err
		}
	}
	return window{}, blame(s.sourceKey(), tyke.ErrConflict)
}

// firstLook reads a window's entries, and reports whether that has made a snapshot.
//
// For one range of an ordered index, it goes on to read their documents and count
// the range up to the last. If each document still has its key and the count is the
// same, so are the entries, which saves reading them twice. Expired documents spoil that.
func (s *search) firstLook(ctx context.Context, r tyke.Reader, from position, size int) (w window, done bool, err error) {
	if !s.countable() || len(s.scans)*s.partitions.Len() > 1 || s.needs[0] == creation || s.ttl > 0 {
		w, err = s.window(ctx, r, from, size, 0, nil)
		return w, len(w.hits) == 0 || s.readHolder(ctx, r, w.hits), err
	}
	site, scan := s.site(0), s.scans[0]
	members, err := s.members(site, scan, from, size).Do(ctx, r)
	if err != nil {
		return w, false, err
	}
	w = window{hits: s.appendHits(make([]hit, 0, len(members)), scan, members), last: len(members) < size}
	if !w.last && s.desc {
		scan.low = members[size-1]
	} else if !w.last {
		scan.high = members[size-1] + endOfPart
	}
	var n int
	var docs []any
	set, bounds := s.bounds(site, scan, from)
	if err := s.readReady(ctx, r, set.Count(bounds).Into(&n), s.records.loadAll(s.scope, s.idsIn(w.hits, nil)).Into(&docs)); err != nil || n != len(w.hits) || n != len(docs) {
		return w, false, err
	}
	var scratch []byte
	for i, doc := range docs {
		h := &w.hits[i]
		if h.key == "" || !s.needs[0].gives(doc, h.key, &scratch) {
			return w, false, nil
		}
		h.doc, h.proven = doc, true
	}
	return w, true, nil
}

// readHolder reads the document behind one key of a unique index. If that has the key
// still, no other has, so the index need not be read again.
func (s *search) readHolder(ctx context.Context, r tyke.Reader, hits []hit) (proven bool) {
	if len(hits) > 1 || len(s.scans) > 1 || !s.plain() || !s.needs[0].unique {
		return false
	}
	h := &hits[0]
	doc, _ := s.records.peek(s.siteOf(h.id), h.id).Do(ctx, r) // the next look meets any error again
	if doc != nil && h.key != "" && s.needs[0].gives(doc, h.key, nil) {
		h.doc, h.proven = doc, true
	}
	return h.proven
}

func (s *search) appendHits(hits []hit, in scan, members []string) []hit {
	for _, member := range members {
		key, id := s.split(member)
		hits = append(hits, hit{position: position{in.group, member}, key: key, id: id})
	}
	return hits
}

// admit reads the documents that a window lacks, a round trip after it. It reports
// whether each still has its entry, and is either a result or has had no key changed
// since. So none is left out that was a result in the window's snapshot.
func (s *search) admit(ctx context.Context, r tyke.Reader, w window) (bool, error) {
	late := window{hits: slices.DeleteFunc(slices.Clone(w.hits), func(h hit) bool { return h.read })}
	ids := s.idsIn(late.hits, nil)
	var docs []any
	var stored []entries
	if err := s.read(ctx, r, s.load(ids, &docs), tyke.Each(ids, s.entriesOf).Into(&stored)); err != nil {
		return false, err
	}
	late.attach(ids, docs)
	places, judge, safe := placesOf(ids), judge{search: s}, map[string]bool{}
	for _, h := range late.hits {
		e, source := stored[places[h.id]], s.needs[h.group].stored
		if h.doc != nil && !safe[h.id] && e.has(source, h.key) {
			if selected, _ := judge.selects(h); selected || e.isFresh(source) {
				safe[h.id] = true
			}
		}
	}
	if len(safe) < len(ids) {
		return false, nil
	}
	for i, h := range w.hits {
		if !h.read && stored[places[h.id]].has(s.needs[h.group].stored, h.key) { // else it counts at another entry
			w.hits[i].doc = docs[places[h.id]]
		}
	}
	return true, nil
}

func (w window) cut(size int) window {
	if len(w.hits) > size {
		w.hits, w.last = w.hits[:size], false
	}
	return w
}

// window reads up to size entries, together with some documents. Of many scans, it
// reads only as many as it takes, and at least reach.
func (s *search) window(ctx context.Context, r tyke.Reader, from position, size, reach int, ids []string) (window, error) {
	const firstReach = 64
	for reach = max(reach, firstReach); ; reach *= 8 {
		scans, all := s.ahead(from, reach)
		w, err := s.windowOn(ctx, r, scans, from, size, ids)
		if w.reach, w.last = reach, w.last && all; err != nil || all || len(w.hits) == size {
			return w, err
		}
	}
}

// idsIn returns the ids of some hits and the other ones, each once.
func (s *search) idsIn(hits []hit, others []string) []string {
	ids := append(make([]string, 0, len(hits)+len(others)), others...)
	for i := range hits {
		ids = append(ids, hits[i].id)
	}
	if !s.plain() || len(others) > 0 {
		slices.Sort(ids)
		ids = slices.Compact(ids)
	}
	return ids
}

func (s *search) windowOn(ctx context.Context, r tyke.Reader, scans []scan, from position, size int, ids []string) (window, error) {
	sites := s.sites()
	lists := make([][]string, len(scans)*len(sites))
	reads := make([]tyke.ReadOp, 0, len(lists)+len(sites)+1)
	for i := range lists {
		reads = append(reads, s.members(sites[i%len(sites)], scans[i/len(sites)], from, size).Into(&lists[i]))
	}
	var docs []any
	if len(ids) > 0 {
		reads = append(reads, s.load(ids, &docs))
	}
	if err := s.readReady(ctx, r, reads...); err != nil {
		return window{}, err
	}
	w, total := window{last: true}, 0
	for _, members := range lists {
		w.last, total = w.last && len(members) < size, total+len(members)
	}
	w.hits = make([]hit, 0, total)
	for i, members := range lists {
		w.hits = s.appendHits(w.hits, scans[i/len(sites)], members)
	}
	if len(lists) > 1 {
		slices.SortFunc(w.hits, func(a, b hit) int { return s.compare(a.position, b.position) })
	}
	if w = w.cut(size); len(ids) > 0 {
		w.attach(ids, docs)
	}
	return w, nil
}

// attach gives the hits their documents, as far as those were read.
func (w window) attach(ids []string, docs []any) {
	var places map[string]int // needed only if the window has shifted
	for i := range w.hits {
		h, at := &w.hits[i], i
		if h.read = i < len(ids) && ids[i] == h.id; !h.read {
			if places == nil {
				places = placesOf(ids)
			}
			at, h.read = places[h.id]
		}
		if h.read {
			h.doc = docs[at]
		}
	}
}

func placesOf(ids []string) map[string]int {
	places := make(map[string]int, len(ids))
	for i, id := range ids {
		places[id] = i
	}
	return places
}

// members reads the first members of a scan that come after a position.
func (s *search) members(site string, scan scan, from position, limit int) tyke.Query[[]string] {
	if !isUnique(scan.index) {
		set, bounds := s.bounds(site, scan, from)
		return set.Range(bounds.Limit(limit))
	}
	return tyke.Transform(s.holderOf(scan.index, scan.low), func(id *string) ([]string, error) {
		if id == nil {
			return nil, nil
		}
		at := position{scan.group, s.member(scan.low, *id)}
		if from.member != "" && s.compare(at, from) <= 0 {
			return nil, nil
		}
		return []string{at.member}, nil
	})
}

// bounds returns the part of a scan of an ordered index that comes after a position.
func (s *search) bounds(site string, scan scan, from position) (tyke.SortedSet[string], tyke.Range) {
	set := s.ordered.at(site, scan.index)
	low, high := set.Member(scan.low), tyke.Bound{}
	if scan.high != "" {
		high = set.Member(scan.high).Exclusive()
	}
	resumes := from.member != "" && from.group == scan.group
	if !s.desc {
		if resumes && from.member >= scan.low {
			low = set.Member(from.member).Exclusive()
		}
		return set, tyke.Between(low, high)
	}
	if resumes && (scan.high == "" || from.member < scan.high) {
		high = set.Member(from.member).Exclusive()
	}
	return set, tyke.Between(low, high).Desc()
}
