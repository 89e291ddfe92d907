package documents

import (
	"cmp"
	"context"
	"slices"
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
	scans     []scan
}

// A scan is a span to read. The scans of one index are a group, and merge; groups
// follow one another.
type scan struct {
	span
	group int // the index's place in needs
}

func newSearch(in scope, c condition, desc bool, fault error) (*search, error) {
	if fault != nil {
		return nil, blame(in.key(), fault)
	}
	s := &search{scope: in, condition: c, desc: desc}
	leading := c.spans(true)
	for i, span := range slices.Concat(leading, c.spans(false)) {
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
	return s, in.err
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
	hits []hit
	last bool // no entry follows
}

// window reads up to size entries, together with the documents of an earlier window.
func (s *search) window(ctx context.Context, r tyke.Reader, from position, size int, earlier window) (window, error) {
	sites := s.sites()
	lists := make([][]string, len(s.scans)*len(sites))
	var reads []tyke.ReadOp
	for i := range lists {
		if scan := s.scans[i/len(sites)]; from.member == "" || s.compare(position{group: scan.group}, position{group: from.group}) >= 0 {
			reads = append(reads, s.members(sites[i%len(sites)], scan, from, size).Into(&lists[i]))
		}
	}
	ids := make([]string, len(earlier.hits))
	for i, h := range earlier.hits {
		ids[i] = h.id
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
			w.hits = append(w.hits, hit{position: position{s.scans[i/len(sites)].group, member}, key: key, id: id})
		}
	}
	if len(lists) > 1 {
		slices.SortFunc(w.hits, func(a, b hit) int { return s.compare(a.position, b.position) })
		w.hits = slices.CompactFunc(w.hits, func(a, b hit) bool { return a.position == b.position })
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
// has no lower position among the scans.
func (s *search) selects(h hit) (bool, error) {
	source, own := s.needs[h.group], []string{h.key}
	if source != creation {
		if own = source.keys(h.doc); !slices.Contains(own, h.key) {
			return false, blame(s.record(h.id).Key(), source.fault(ErrInconsistent))
		}
	}
	if s.plain() {
		return true, nil
	}
	keys := map[string][]string{creation.stored: {""}, source.stored: own}
	for _, x := range s.needs {
		if x != creation && x != source {
			keys[x.stored] = x.keys(h.doc)
		}
	}
	for _, scan := range s.scans {
		for _, key := range keys[scan.index] {
			if scan.holds(key) && (scan.group < h.group || scan.group == h.group && key < h.key) {
				return false, nil
			}
		}
	}
	return s.condition.met(keys), nil
}
