package documents

import (
	"context"
	"slices"

	"github.com/tyke-kv/tyke"
)

// A move takes a document from one set of index entries to another. Either may be
// empty. The indexes hold exactly what the stored entries list, at all times.
type move struct {
	id             string
	from, to       entries
	dropped, added []indexKey
	before         any  // the stored *T, or nil if the move makes or removes the document
	anew           bool // write the entries and their signature even if they look right
}

func newMove(id string, from, to entries, before any) move {
	m := move{id: id, from: from, to: to, before: before}
	if from.list != to.list {
		m.dropped, _ = from.without(to)
		m.added, m.to.fresh = to.without(from)
	}
	return m
}

func (m *move) resigns() bool { return m.anew || !m.from.signedAs(m.to) }

// reindex returns the writes that make the moves, after the reads that they need.
// No two moves have one id.
func (s scope) reindex(ctx context.Context, r tyke.Reader, moves []move) ([]tyke.Op, error) {
	claims, err := s.claims(moves)
	if err != nil {
		return nil, err
	}
	var sites []string // those whose roster matters
	var suspects []*move
	for i := range moves {
		m, site := &moves[i], s.siteOf(moves[i].id)
		drift := s.showsDrift(m, "")
		if m.to.list != "" && (drift || len(claims) > 0 || m.resigns()) && !slices.Contains(sites, site) {
			sites = append(sites, site)
		}
		if drift {
			suspects = append(suspects, m)
		}
	}
	if len(sites) == 0 {
		return s.writes(moves), nil
	}

	var rosters []roster
	reads := append(make([]tyke.ReadOp, 0, len(claims)+1), tyke.Each(sites, s.roster).Into(&rosters))
	for i := range claims {
		reads = append(reads, s.holderOf(claims[i].index.stored, claims[i].key).Into(&claims[i].holder))
	}
	if err := s.read(ctx, r, reads...); err != nil {
		return nil, err
	}
	var enrolments []tyke.Op
	for i, site := range sites {
		var ids []string
		for _, m := range suspects {
			if s.siteOf(m.id) == site && s.showsDrift(m, rosters[i]) {
				ids = append(ids, m.id)
			}
		}
		if rosters[i], err = s.current(ctx, r, site, rosters[i], ids); err != nil {
			return nil, err
		}
		enrolments = append(enrolments, s.enrol(site, rosters[i], moves))
	}
	if len(claims) > 0 {
		if moves, err = s.settle(ctx, r, claims, moves, rosters[0]); err != nil {
			return nil, err
		}
	}
	return append(s.writes(moves), enrolments...), nil
}

// current is vet for a write, which also has the documents that it suspects examined.
// A new mark fails the write's check of the roster, so that it runs again.
func (s scope) current(ctx context.Context, r tyke.Reader, site string, read roster, suspects []string) (roster, error) {
	if len(suspects) > 0 {
		if now, drifted, err := s.examine(ctx, r, site, suspects); err != nil || drifted {
			return now, err
		}
	}
	return s.vet(ctx, r, site, read)
}

// enrol gives the moves at a site its epoch, and returns the write, if one is
// needed, that puts their signature on its roster.
func (s scope) enrol(site string, r roster, moves []move) tyke.Op {
	var signed entries
	epoch := r.epoch()
	for i := range moves {
		if m := &moves[i]; m.to.list != "" && s.siteOf(m.id) == site {
			m.to.epoch = epoch
			signed = m.to
		}
	}
	if signature := signed.signature(); !r.has(signature) {
		return s.rosters.at(site).Set(r.with(signature))
	}
	return nil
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
			if moves = append(moves, newMove(id, found[i].entries, entries{}, nil)); found[i].exists {
				deletes = append(deletes, s.record(id).Delete())
			}
		}
		if n = len(deletes); expiredOnly {
			n = len(moves)
		}
		s.tidyVersions(ctx, r, moves)
		return n, tyke.Atomic(append(deletes, s.writes(moves)...)...), nil
	})
}
