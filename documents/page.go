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
	// mostCounts is how many ranges one step counts.
	mostCounts = 10_000
	// manyExpired is how many expired documents make a query reclaim them.
	manyExpired = 128
)

// page returns the first size results after a position, and whether more may follow.
// It widens its snapshot until that holds enough, or else goes on with another.
func (s *search) page(ctx context.Context, r tyke.Reader, from position, size int) (hits []hit, more bool, _ error) {
	var settled map[string]bool // the ids of the hits before from
	for width := size + 1; ; {
		w, err := s.snapshot(ctx, r, from, width)
		if err != nil {
			return nil, false, err
		}
		if hits = hits[:len(settled)]; len(hits) == 0 {
			hits = w.hits[:0]
		}
		reached, expired, judge := from, 0, judge{search: s}
		for _, h := range w.hits {
			if reached = h.position; h.doc == nil {
				expired++
			}
			if h.doc == nil || settled[h.id] {
				continue
			}
			switch selected, sound := judge.selects(h); {
			case !sound:
				return nil, false, s.unsound(ctx, r, h)
			case selected && len(hits) == size:
				return hits, true, nil
			case selected:
				hits = append(hits, h)
			}
		}
		if expired >= manyExpired {
			_, _ = s.reclaimAll(ctx, r) // only saves later work
		}
		if w.last || len(hits) == size {
			return hits, !w.last, nil
		}
		if width < widest {
			width = min(4*width, widest)
			continue
		}
		if from = reached; settled == nil {
			settled = map[string]bool{}
		}
		for _, h := range hits[len(settled):] {
			settled[h.id] = true
		}
	}
}

// pass walks over up to n results, and returns how many, and the last one's position.
func (s *search) pass(ctx context.Context, r tyke.Reader, n int) (passed int, at position, _ error) {
	for more := true; more && passed < n; {
		var hits []hit
		var err error
		if hits, more, err = s.page(ctx, r, at, min(n-passed, widest-1)); err != nil {
			return 0, at, err
		}
		if passed += len(hits); len(hits) > 0 {
			at = hits[len(hits)-1].position
		}
	}
	return passed, at, nil
}

// countable reports whether the server can count and skip the search's results.
func (s *search) countable() bool {
	return s.plain() && !s.needs[0].unique && len(s.scans)*s.partitions.Len() <= mostCounts
}

func (s *search) count(ctx context.Context, r tyke.Reader) (int, error) {
	if !s.countable() {
		n, _, err := s.pass(ctx, r, math.MaxInt)
		return n, err
	}
	var counts []int
	var ranges []tyke.Query[int]
	for _, site := range s.sites() {
		for _, scan := range s.scans {
			set, bounds := s.bounds(site, scan, position{})
			ranges = append(ranges, set.Count(bounds))
		}
	}
	expired, err := s.readWithExpired(ctx, r, []tyke.ReadOp{tyke.Each(ranges, func(q tyke.Query[int]) tyke.Query[int] { return q }).Into(&counts)})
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
	if n == 0 || !s.countable() || len(s.scans)*s.partitions.Len() > 1 {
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
// the expired documents that its scans hold in the same snapshot.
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
		key, _ := found[i].entries.keys(s.needs[0].stored)
		if _, held := s.scans.locate(0, key); held && !found[i].exists && key != "" {
			expired = append(expired, position{member: s.member(key, id)})
		}
	}
	return expired, nil
}
