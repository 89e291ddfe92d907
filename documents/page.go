package documents

import (
	"context"
	"math"
	"slices"

	"github.com/tyke-kv/tyke"
)

const (
	// widest is how many entries one snapshot takes in, unless the page is larger.
	widest = 1024
	// stride is the size of the pages of a long walk.
	stride = 255
	// exactTries is how often a page is read again for documents that enter it.
	exactTries = 3
	// manyExpired is how many expired documents make a query reclaim them.
	manyExpired = 128
)

// page returns the first size results after a position, and whether more may follow.
//
// No one read gives entries and their documents. So it reads a window of entries,
// and then the window again with those documents; that is a snapshot if no other
// document has entered. If some enter every time, it leaves them out, as a cursor
// would that had passed just before.
func (s *search) page(ctx context.Context, r tyke.Reader, from position, size int) (hits []hit, more bool, _ error) {
	var earlier window
	width, tries := size+1, 0
	settled := map[string]bool{} // the ids of the hits before from
	for {
		w, err := s.window(ctx, r, from, width, earlier)
		if err != nil {
			return nil, false, err
		}
		hits = slices.Grow(hits[:len(settled)], min(size, len(earlier.hits)))
		reached, whole, expired, profiles := from, true, 0, map[string]profile{}
		for _, h := range w.hits {
			if !h.read && (tries < exactTries || !s.covers(earlier, h)) {
				whole = false
				break
			}
			if reached = h.position; h.read && h.doc == nil {
				expired++
			}
			if h.doc == nil || settled[h.id] {
				continue
			}
			switch selected, err := s.selects(h, profiles); {
			case err != nil:
				return nil, false, err
			case selected && len(hits) == size:
				return hits, true, nil
			case selected:
				hits = append(hits, h)
			}
		}
		if expired >= manyExpired {
			_, _ = s.reclaimAll(ctx, r) // only saves later work
		}
		if done := whole && w.last; done || len(hits) == size {
			return hits, !done, nil
		}
		switch {
		case earlier.hits == nil: // w was a first look
		case !whole && tries < exactTries:
			tries++
		case width < widest:
			width, w = min(4*width, widest), window{}
		default:
			for _, h := range hits {
				settled[h.id] = true
			}
			from, w = reached, window{}
		}
		earlier = w
	}
}

// covers reports whether w would have held h, had its entry been there.
func (s *search) covers(w window, h hit) bool {
	return w.last || len(w.hits) > 0 && s.compare(h.position, w.hits[len(w.hits)-1].position) < 0
}

// pass walks over up to n results, and returns how many, and the last one's position.
func (s *search) pass(ctx context.Context, r tyke.Reader, n int) (passed int, at position, _ error) {
	for more := true; more && passed < n; {
		var hits []hit
		var err error
		if hits, more, err = s.page(ctx, r, at, min(n-passed, stride)); err != nil {
			return 0, at, err
		}
		if passed += len(hits); len(hits) > 0 {
			at = hits[len(hits)-1].position
		}
	}
	return passed, at, nil
}

// countable reports whether the server can count and skip the search's results.
func (s *search) countable() bool { return s.plain() && !s.needs[0].unique }

func (s *search) count(ctx context.Context, r tyke.Reader) (int, error) {
	if !s.countable() {
		n, _, err := s.pass(ctx, r, math.MaxInt)
		return n, err
	}
	counts := make([]int, s.partitions.Len())
	var reads []tyke.ReadOp
	for i, site := range s.sites() {
		set, bounds := s.bounds(site, s.scans[0], position{})
		reads = append(reads, set.Count(bounds).Into(&counts[i]))
	}
	expired, err := s.readWithExpired(ctx, r, reads)
	if err != nil {
		return 0, err
	}
	return sum(counts) - len(expired), nil
}

func sum(counts []int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

// seek returns the position of the n-th result, if there are that many.
func (s *search) seek(ctx context.Context, r tyke.Reader, n int) (at position, found bool, _ error) {
	if n == 0 || !s.countable() || s.partitions.Len() > 1 {
		passed, at, err := s.pass(ctx, r, n)
		return at, passed == n, err
	}
	set, bounds := s.bounds(s.site(0), s.scans[0], position{})
	for spare := 0; ; {
		var members []string
		expired, err := s.readWithExpired(ctx, r, []tyke.ReadOp{set.Range(bounds.Skip(n - 1).Limit(spare + 1)).Into(&members)})
		if err != nil {
			return at, false, err
		}
		if len(expired) > spare {
			spare = 2 * len(expired)
			continue
		}
		slices.SortFunc(expired, s.compare)
		for i, member := range members { // each expired entry up to it puts the result one further
			at = position{member: member}
			if before, gone := slices.BinarySearchFunc(expired, at, s.compare); !gone && before == i {
				return at, true, nil
			}
		}
		return at, false, nil
	}
}

// readWithExpired runs reads on a countable search, and returns the positions of
// the expired documents that its scan holds in the same snapshot.
func (s *search) readWithExpired(ctx context.Context, r tyke.Reader, reads []tyke.ReadOp) (expired []position, _ error) {
	sites := s.sites()
	counts, lists := make([]int, len(sites)), make([][]string, len(sites))
	var counting, listing []tyke.ReadOp
	for i, site := range sites {
		counting = append(counting, s.deadlines.at(site).Count(due(skew)).Into(&counts[i]))
		listing = append(listing, s.deadlines.at(site).Range(due(skew)).Into(&lists[i]))
	}
	if err := s.readReady(ctx, r, append(counting, reads...)...); err != nil || sum(counts) == 0 {
		return nil, err
	}
	if sum(counts) >= manyExpired {
		_, _ = s.reclaimAll(ctx, r) // only saves later work
	}
	if err := s.read(ctx, r, listing...); err != nil {
		return nil, err
	}
	ids := slices.Concat(lists...)
	found, looks := s.remainsOf(ids)
	if err := s.readReady(ctx, r, append(looks, reads...)...); err != nil {
		return nil, err
	}
	for i, id := range ids {
		if key := found[i].entries.keys(s.scans[0].index); !found[i].exists && key != "" && s.scans[0].holds(key) {
			expired = append(expired, position{member: s.member(key, id)})
		}
	}
	return expired, nil
}
