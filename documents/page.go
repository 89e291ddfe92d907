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
	// stride is the size of the stretches of a Scan.
	stride = 255
	// mostCounts is how many ranges one step counts.
	mostCounts = 10_000
	// manyExpired is how many expired documents make a query reclaim them.
	manyExpired = 128
)

// A stretch is the results that one snapshot has after a position.
type stretch struct {
	hits []hit
	end  position // from which the next one goes on
	more bool     // it may have results
}

// stretch returns up to size results. It widens its snapshot until that holds as
// many, or is the widest.
func (s *search) stretch(ctx context.Context, r tyke.Reader, from position, size int) (stretch, error) {
	for width := size + 1; ; width = min(4*width, widest) {
		w, err := s.snapshot(ctx, r, from, width)
		if err != nil {
			return stretch{}, err
		}
		found, expired, judge := stretch{hits: w.hits[:0], more: !w.last}, 0, judge{search: s}
		for _, h := range w.hits {
			if h.doc == nil {
				found.end, expired = h.position, expired+1
				continue
			}
			switch selected, sound := judge.selects(h); {
			case !sound:
				return stretch{}, s.unsound(ctx, r, h)
			case selected && len(found.hits) == size:
				found.more = true
				return found, nil
			case selected:
				found.hits = append(found.hits, h)
			}
			found.end = h.position
		}
		if expired >= manyExpired {
			_, _ = s.reclaimAll(ctx, r) // only saves later work
		}
		if w.last || len(found.hits) == size || width >= widest {
			return found, nil
		}
	}
}

// page returns the first size results after a position, and whether more may follow.
func (s *search) page(ctx context.Context, r tyke.Reader, from position, size int) (hits []hit, more bool, _ error) {
	found, err := s.stretch(ctx, r, from, size)
	if found.more && len(found.hits) < size {
		return (&survey{search: s, from: from, wanted: size, keepsDocs: true}).run(ctx, r)
	}
	return found.hits, found.more, err
}

// pass goes over up to n results, and returns how many, and the last one's position.
func (s *search) pass(ctx context.Context, r tyke.Reader, n int) (passed int, at position, _ error) {
	if n == 0 {
		return 0, at, nil
	}
	found, err := s.stretch(ctx, r, at, min(n, widest-1))
	hits := found.hits
	if found.more && len(hits) < n {
		hits, _, err = (&survey{search: s, wanted: n}).run(ctx, r)
	}
	if len(hits) > 0 {
		at = hits[len(hits)-1].position
	}
	return len(hits), at, err
}

// countable reports whether the server can count and skip the search's results.
func (s *search) countable() bool {
	return s.plain() && !s.needs[0].unique && len(s.scans)*s.partitions.Len() <= mostCounts
}

func (s *search) count(ctx context.Context, r tyke.Reader) (int, error) {
	if !s.countable() {
		n, _, err := s.pass(ctx, r, math.MaxInt32)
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
