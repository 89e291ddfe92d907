package documents

import (
	"context"
	"slices"

	"github.com/tyke-kv/tyke"
)

// A move takes a document from one set of index entries to another. Either may be
// empty. The indexes hold exactly what the stored entries list, at all times.
type move struct {
	id       string
	from, to entries
	before   any  // the stored *T, or nil if the move makes or removes the document
	mend     bool // write the entries and their signature even if they look right
}

// reindex returns the writes that make the moves, after the reads that they need.
// No two moves have one id.
func (s scope) reindex(ctx context.Context, r tyke.Reader, moves []move) ([]tyke.Op, error) {
	claims, err := s.claims(moves)
	if err != nil {
		return nil, err
	}
	var reads []tyke.ReadOp
	for i := range claims {
		reads = append(reads, s.holderOf(claims[i].index.stored, claims[i].key).Into(&claims[i].holder))
	}
	var signature string // this program's, if a document gets it now
	rosters := map[string]*roster{}
	for _, m := range moves {
		if m.to == "" || len(claims) == 0 && !m.resigns() {
			continue
		}
		if site := s.siteOf(m.id); rosters[site] == nil {
			signature, rosters[site] = m.to.signature(), new(roster)
			reads = append(reads, s.roster(site).Into(rosters[site]))
		}
	}
	if len(reads) > 0 {
		if err := s.read(ctx, r, reads...); err != nil {
			return nil, err
		}
	}
	if len(claims) > 0 {
		if moves, err = s.settle(ctx, r, claims, moves, *rosters[s.site(0)]); err != nil {
			return nil, err
		}
	}
	writes := s.writes(moves)
	for site, roster := range rosters {
		if !roster.has(signature) {
			writes = append(writes, s.rosters.at(site).Set(roster.with(signature)))
		}
	}
	return writes, nil
}

func (l *layout) roster(site string) tyke.Query[roster] { return l.rosters.at(site).Get().Or("") }

func (m move) resigns() bool { return m.mend || m.from.signature() != m.to.signature() }

// writes returns all removals before all additions, so that a unique key can pass
// from one document to another.
func (s scope) writes(moves []move) []tyke.Op {
	var removals, additions []tyke.Op
	for _, m := range moves {
		site := s.siteOf(m.id)
		if m.before == nil && (m.from != "" || m.to == "") {
			removals = append(removals, s.deadlines.at(site).Remove(m.id))
		}
		if m.from == m.to && !m.mend {
			continue
		}
		for index, key := range m.from.without(m.to) {
			removals = append(removals, s.removal(site, index, key, m.id))
		}
		for index, key := range m.to.without(m.from) {
			if isUnique(index) {
				additions = append(additions, s.unique.at(site, index).At(key).Set(m.id))
			} else {
				additions = append(additions, s.ordered.at(site, index).Add(s.member(key, m.id), 0))
			}
		}
		resigns := m.resigns()
		if resigns && m.from != "" {
			removals = append(removals, s.indexed.at(site, m.from.signature()).Remove(m.id))
		}
		if m.to == "" {
			removals = append(removals, s.entries.at(site).Remove(m.id))
			continue
		}
		if additions = append(additions, s.entries.at(site).At(m.id).Set(m.to)); resigns {
			additions = append(additions, s.indexed.at(site, m.to.signature()).Add(m.id))
		}
	}
	return slices.Concat(removals, additions)
}

func (l *layout) removal(site, index, key, id string) tyke.Op {
	if isUnique(index) {
		return l.unique.at(site, index).Remove(key)
	}
	return l.ordered.at(site, index).Remove(l.member(key, id))
}

// remains is what is stored under an id.
type remains struct {
	exists  bool
	entries entries
}

// remainsOf returns the reads that fill in the remains of each id.
func (s scope) remainsOf(ids []string) ([]remains, []tyke.ReadOp) {
	all, reads := make([]remains, len(ids)), make([]tyke.ReadOp, 0, 2*len(ids))
	for i, id := range ids {
		reads = append(reads, s.record(id).Exists().Into(&all[i].exists), s.entriesOf(id).Into(&all[i].entries))
	}
	return all, reads
}

// remove takes the ids out of the collection, and counts the documents that it
// deletes. With expiredOnly, it leaves those, and counts the others.
func (s scope) remove(ids []string, expiredOnly bool) tyke.Command[int] {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	return tyke.Compute(func(ctx context.Context, r tyke.Reader) (n int, _ tyke.Op, _ error) {
		found, reads := s.remainsOf(ids)
		if err := s.read(ctx, r, reads...); err != nil {
			return 0, nil, err
		}
		var moves []move
		var deletes []tyke.Op
		for i, id := range ids {
			if found[i].exists && expiredOnly {
				continue
			}
			if moves = append(moves, move{id: id, from: found[i].entries}); found[i].exists {
				deletes = append(deletes, s.record(id).Delete())
			}
		}
		if n = len(deletes); expiredOnly {
			n = len(moves)
		}
		return n, tyke.Atomic(append(deletes, s.writes(moves)...)...), nil
	})
}
