package documents

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"strings"

	"github.com/tyke-kv/tyke"
)

// A search is a filter, resolved in a scope. It reads the entries of some spans,
// merged across spans and partitions, and tests their documents.
type search struct {
	scope
	condition condition
	desc      bool
	needs     []*index // all that the condition names
	scans     []scan   // in rising order, and apart
}

// A scan is a span to read. The scans of one index are a group, and groups follow
// one another.
type scan struct {
	span
	group int // the index's place in needs
}

func newSearch(in scope, c condition, desc bool, fault error) (*search, error) {
	if fault != nil {
		return nil, blame(in.key(), fault)
	}
	s := &search{scope: in, condition: c, desc: desc}
	leading := c.spans(nil, true)
	for i, span := range c.spans(leading, false) {
		x := s.index(span.index)
		if x == nil {
			return nil, blame(in.key(), invalid("the collection does not declare the index %q", span.index))
		}
		if !slices.Contains(s.needs, x) {
			s.needs = append(s.needs, x)
		}
		if i < len(leading) {
			s.scans = append(s.scans, scan{span, slices.Index(s.needs, x)})
		}
	}
	s.scans = united(s.scans)
	return s, in.err
}

// united sorts scans, and joins those that overlap.
func united(scans []scan) (apart []scan) {
	slices.SortFunc(scans, func(a, b scan) int { return cmp.Or(cmp.Compare(a.group, b.group), strings.Compare(a.low, b.low)) })
	for _, next := range scans {
		if next.high != "" {
			next.high = max(next.high, next.low)
		}
		if last := len(apart) - 1; last < 0 || apart[last].group != next.group || !apart[last].holds(next.low) {
			apart = append(apart, next)
		} else if high := &apart[last].high; *high != "" && (next.high == "" || next.high > *high) {
			*high = next.high
		}
	}
	return apart
}

// locate returns how many scans end before a key or member of a group, and whether
// the next one holds it.
func (s *search) locate(group int, text string) (n int, held bool) {
	n = sort.Search(len(s.scans), func(i int) bool {
		at := s.scans[i]
		return at.group > group || at.group == group && (at.high == "" || text < at.high)
	})
	return n, n < len(s.scans) && s.scans[n].group == group && s.scans[n].holds(text)
}

// ahead returns up to limit scans that go on from a position, and whether no other follows.
func (s *search) ahead(from position, limit int) (scans []scan, all bool) {
	switch n, held := s.locate(from.group, from.member); {
	case from.member == "":
		scans = s.scans
	case !s.desc:
		scans = s.scans[n:]
	case held:
		scans = s.scans[:n+1]
	default:
		scans = s.scans[:n]
	}
	if len(scans) <= limit {
		return scans, true
	}
	if s.desc {
		return scans[len(scans)-limit:], false
	}
	return scans[:limit], false
}

// sourceKey names the first index that the search reads.
func (s *search) sourceKey() string {
	switch {
	case len(s.needs) == 0:
		return s.key()
	case s.needs[0].unique:
		return s.unique.at(s.site(0), s.needs[0].stored).Key()
	}
	return s.ordered.at(s.site(0), s.needs[0].stored).Key()
}

// plain reports whether each entry of the search's only scan is one result.
func (s *search) plain() bool {
	return (s.condition.join == everything || s.condition.join == within) && !s.needs[0].several
}

// compare orders positions in the search's direction.
func (s *search) compare(a, b position) int {
	if s.desc {
		a, b = b, a
	}
	return cmp.Or(cmp.Compare(a.group, b.group), strings.Compare(a.member, b.member))
}

// readReady is read, but fails unless the search's indexes are ready in that snapshot.
func (s *search) readReady(ctx context.Context, r tyke.Reader, reads ...tyke.ReadOp) error {
	rosters := make([]roster, s.partitions.Len())
	for i := range rosters {
		reads = append(reads, s.roster(s.site(i)).Into(&rosters[i]))
	}
	if err := s.read(ctx, r, reads...); err != nil {
		return err
	}
	for _, roster := range rosters {
		for _, x := range s.needs {
			if len(roster.lacking(x)) > 0 {
				return blame(s.key(), x.fault(ErrNotReady))
			}
		}
	}
	return nil
}

// A hit is an index entry, with its document once that is read.
type hit struct {
	position
	key, id string
	read    bool
	doc     any // nil if it is missing
}

// A window is the first entries after a position, in one snapshot per partition.
type window struct {
	hits  []hit
	last  bool // no entry follows
	reach int  // how many scans it took to fill
}

// window reads up to size entries, together with the documents of an earlier window.
// Of many scans, it reads only as many as it takes.
func (s *search) window(ctx context.Context, r tyke.Reader, from position, size int, earlier window) (window, error) {
	const firstReach = 64
	for reach := max(earlier.reach, firstReach); ; reach *= 8 {
		scans, all := s.ahead(from, reach)
		w, err := s.windowOn(ctx, r, scans, from, size, s.idsIn(earlier))
		if w.reach, w.last = reach, w.last && all; err != nil || all || len(w.hits) == size {
			return w, err
		}
	}
}

// idsIn returns the ids of a window's documents, each once.
func (s *search) idsIn(w window) []string {
	ids := make([]string, len(w.hits))
	for i, h := range w.hits {
		ids[i] = h.id
	}
	if !s.plain() {
		slices.Sort(ids)
		ids = slices.Compact(ids)
	}
	return ids
}

func (s *search) windowOn(ctx context.Context, r tyke.Reader, scans []scan, from position, size int, ids []string) (window, error) {
	sites := s.sites()
	lists := make([][]string, len(scans)*len(sites))
	var reads []tyke.ReadOp
	for i := range lists {
		reads = append(reads, s.members(sites[i%len(sites)], scans[i/len(sites)], from, size).Into(&lists[i]))
	}
	var docs []any
	if err := s.readReady(ctx, r, append(reads, s.load(ids, &docs))...); err != nil {
		return window{}, err
	}
	w := window{hits: make([]hit, 0, size), last: true}
	for i, members := range lists {
		w.last = w.last && len(members) < size
		for _, member := range members {
			key, id := s.split(member)
			w.hits = append(w.hits, hit{position: position{scans[i/len(sites)].group, member}, key: key, id: id})
		}
	}
	if len(lists) > 1 {
		slices.SortFunc(w.hits, func(a, b hit) int { return s.compare(a.position, b.position) })
	}
	if len(w.hits) > size {
		w.hits, w.last = w.hits[:size], false
	}
	w.attach(ids, docs)
	return w, nil
}

// attach gives the hits their documents, as far as those were read.
func (w window) attach(ids []string, docs []any) {
	var places map[string]int // needed only if the window has shifted
	for i := range w.hits {
		h, at := &w.hits[i], i
		if h.read = i < len(ids) && ids[i] == h.id; !h.read {
			if places == nil {
				places = make(map[string]int, len(ids))
				for j, id := range ids {
					places[id] = j
				}
			}
			at, h.read = places[h.id]
		}
		if h.read {
			h.doc = docs[at]
		}
	}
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

// selects reports whether a hit is a result: its document meets the condition, and
// has no lower position among the scans. known holds the profiles of its window.
func (s *search) selects(h hit, known map[string]profile) (bool, error) {
	source, key := s.needs[h.group], h.key
	if source == creation {
		key = ""
	}
	var own []string
	selected := true
	if s.plain() {
		own = source.keys(h.doc)
	} else {
		p, found := known[h.id]
		if !found {
			p = s.profileOf(h.doc)
			known[h.id] = p
		}
		own, selected = p.keys[source.stored], p.met && p.group == h.group && p.key == key
	}
	if _, found := slices.BinarySearch(own, key); !found {
		return false, blame(s.record(h.id).Key(), source.fault(ErrInconsistent))
	}
	return selected, nil
}

// A profile is what a search makes of a document, however many entries that has.
type profile struct {
	keys  map[string][]string // by index
	met   bool                // it meets the condition
	group int                 // of its lowest key among the scans
	key   string
}

func (s *search) profileOf(doc any) profile {
	p := profile{keys: make(map[string][]string, len(s.needs))}
	for group, x := range slices.Backward(s.needs) {
		p.keys[x.stored] = x.keys(doc)
		for _, key := range p.keys[x.stored] {
			if _, held := s.locate(group, key); held {
				p.group, p.key = group, key
				break
			}
		}
	}
	p.met = s.condition.met(p.keys)
	return p
}
