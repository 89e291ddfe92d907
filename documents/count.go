package documents

import (
	"context"
	"math"
	"slices"

	"github.com/tyke-kv/tyke"
)

const (
	// mostCounts is how many ranges one step counts.
	mostCounts = 10_000
	// longestSkip is how many entries cost Redis less to skip than a round trip does.
	longestSkip = 1000
)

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
	for spare := 0; ; {
		members, expired, err := s.membersAfter(ctx, r, n-1, spare+1)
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

// membersAfter reads some members of the search's one scan, and its expired entries.
//
// Redis skips members one by one, but finds a rank at once. That takes the number of
// members before the scan, which is a guess until the same snapshot has counted them.
func (s *search) membersAfter(ctx context.Context, r tyke.Reader, skip, limit int) (members []string, expired []position, err error) {
	scan := s.scans[0]
	set, bounds := s.bounds(s.site(0), scan, position{})
	for guess, try := 0, 0; skip > longestSkip && try < exactTries; try++ {
		var before int
		ranks := tyke.Ranks(guess+skip, guess+skip+limit-1)
		var reads []tyke.ReadOp
		if !s.desc {
			reads = append(reads, set.Count(tyke.Between(tyke.Bound{}, set.Member(scan.low).Exclusive())).Into(&before))
		} else if ranks = ranks.Desc(); scan.high != "" {
			reads = append(reads, set.Count(tyke.Between(set.Member(scan.high), tyke.Bound{})).Into(&before))
		}
		if expired, err = s.readWithExpired(ctx, r, append(reads, set.Range(ranks).Into(&members))); err != nil || before == guess {
			return slices.DeleteFunc(members, func(member string) bool { return !scan.holds(member) }), expired, err
		}
		guess = before
	}
	expired, err = s.readWithExpired(ctx, r, []tyke.ReadOp{set.Range(bounds.Skip(skip).Limit(limit)).Into(&members)})
	return members, expired, err
}

// readWithExpired runs reads on a countable search, and returns the positions of
// the expired documents that its scans hold in the same snapshot.
func (s *search) readWithExpired(ctx context.Context, r tyke.Reader, reads []tyke.ReadOp) (expired []position, _ error) {
	sites := s.sites()
	countDeadlines := func(count func(tyke.SortedSet[string]) tyke.Query[int]) (int, error) {
		var counts []int
		counting := tyke.Each(sites, func(site string) tyke.Query[int] { return count(s.deadlines.at(site)) })
		err := s.readReady(ctx, r, append(slices.Clip(reads), counting.Into(&counts))...)
		return sum(counts), err
	}
	if !s.timed.Load() { // the clock costs Redis a script
		if n, err := countDeadlines(tyke.SortedSet[string].Len); err != nil || n == 0 {
			return nil, err
		}
		s.timed.Store(true)
	}
	n, err := countDeadlines(func(set tyke.SortedSet[string]) tyke.Query[int] { return set.Count(due(skew)) })
	if err != nil || n == 0 {
		return nil, err
	}
	if n >= manyExpired {
		_, _ = s.reclaimAll(ctx, r) // only saves later work
	}
	var lists [][]string
	listing := tyke.Each(sites, func(site string) tyke.Query[[]string] { return s.deadlines.at(site).Range(due(skew)) })
	if err := s.read(ctx, r, listing.Into(&lists)); err != nil {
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
