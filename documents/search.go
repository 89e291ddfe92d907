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
	scans     scans
	test      *test // nil if each document in the scans meets the condition
}

// A scan is a span to read. The scans of one index are a group, and groups follow
// one another.
type scan struct {
	span
	group int // the index's place in needs
}

// scans are in rising order, and apart.
type scans []scan

func newSearch(in scope, c condition, desc bool, fault error) (*search, error) {
	if fault != nil {
		return nil, blame(in.key(), fault)
	}
	s := &search{scope: in, condition: c, desc: desc}
	spans := c.spans(nil, true)
	leading := len(spans)
	spans = c.spans(spans, false)
	for i, span := range spans {
		x := s.index(span.index)
		if x == nil {
			return nil, blame(in.key(), invalid("the collection does not declare the index %q", span.index))
		}
		if !slices.Contains(s.needs, x) {
			s.needs = append(s.needs, x)
		}
		if i < leading {
			s.scans = append(s.scans, s.scanOf(span))
		}
	}
	if s.scans = s.scans.united(); c.narrows() {
		s.test = new(s.compile(c))
	}
	return s, in.err
}

func (s *search) scanOf(span span) scan {
	return scan{span, slices.Index(s.needs, s.index(span.index))}
}

// united sorts scans, and joins those that overlap.
func (all scans) united() scans {
	slices.SortFunc(all, func(a, b scan) int { return cmp.Or(cmp.Compare(a.group, b.group), strings.Compare(a.low, b.low)) })
	apart := all[:0]
	for _, next := range all {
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
func (all scans) locate(group int, text string) (n int, held bool) {
	n = sort.Search(len(all), func(i int) bool {
		at := all[i]
		return at.group > group || at.group == group && (at.high == "" || text < at.high)
	})
	return n, n < len(all) && all[n].group == group && all[n].holds(text)
}

// lowest returns the first that a scan holds of the sorted keys of each group.
func (all scans) lowest(keys [][]string) (group int, key string, held bool) {
	for group := range keys {
		for _, key := range keys[group] {
			if _, held := all.locate(group, key); held {
				return group, key, true
			}
		}
	}
	return 0, "", false
}

// ahead returns up to limit scans that go on from a position, and whether no other follows.
func (s *search) ahead(from position, limit int) (scans []scan, all bool) {
	switch n, held := s.scans.locate(from.group, from.member); {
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

// plain reports whether each entry of the search's scans is one result.
func (s *search) plain() bool {
	return s.test == nil && len(s.needs) == 1 && !s.needs[0].several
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
	if !slices.ContainsFunc(s.needs, func(x *index) bool { return x != creation }) {
		return s.read(ctx, r, reads...)
	}
	rosters := make([]roster, s.partitions.Len())
	for i := range rosters {
		reads = append(reads, s.roster(s.site(i)).Into(&rosters[i]))
	}
	err := s.read(ctx, r, reads...)
	for i := 0; i < len(rosters) && err == nil; i++ {
		if rosters[i], err = s.vet(ctx, r, s.site(i), rosters[i]); err == nil {
			err = s.readyIn(rosters[i])
		}
	}
	return err
}

func (s *search) readyIn(r roster) error {
	for _, x := range s.needs {
		if len(r.lacking(x)) > 0 {
			return s.notReady(x, r)
		}
	}
	return nil
}

// unsound returns the error for an entry whose document does not have its key.
func (s *search) unsound(ctx context.Context, r tyke.Reader, h hit) error {
	now, _, err := s.examine(ctx, r, s.siteOf(h.id), []string{h.id})
	return cmp.Or(err, s.readyIn(now), blame(s.record(h.id).Key(), s.needs[h.group].fault(ErrInconsistent)))
}
