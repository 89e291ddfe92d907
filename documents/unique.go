package documents

import (
	"context"
	"errors"
	"slices"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/partition"
)

// smallBacklog is how many documents that a unique index lacks a write will read,
// to be sure of its key.
const smallBacklog = 1000

// A claim is a unique key that a move gives to a document. A collection with
// unique indexes has one site for each tenant.
type claim struct {
	move   *move
	index  *index
	key    string
	holder *string // the id that the index has for the key
}

// claims lists the unique keys that the moves add, except those that one of them frees.
func (s scope) claims(moves []move) (claims []claim, _ error) {
	claimed := map[indexKey]string{}
	for i := range moves {
		for _, k := range moves[i].added {
			if !isUnique(k.index) {
				continue
			}
			c := claim{move: &moves[i], index: s.index(k.index), key: k.key}
			if rival, taken := claimed[k]; taken {
				return nil, s.duplicate(c, rival)
			}
			claims, claimed[k] = append(claims, c), c.move.id
		}
	}
	if len(claims) == 0 {
		return nil, nil
	}
	for i := range moves {
		for _, k := range moves[i].dropped {
			delete(claimed, k)
		}
	}
	return slices.DeleteFunc(claims, func(c claim) bool {
		_, open := claimed[indexKey{c.index.stored, c.key}]
		return !open
	}), nil
}

func (l *layout) index(stored string) *index {
	if stored == creation.stored {
		return creation
	}
	for _, x := range l.indexes {
		if x.stored == stored {
			return x
		}
	}
	return nil
}

func (s scope) holderOf(index, key string) tyke.Query[*string] {
	return tyke.Optional(s.unique.at(s.site(0), index).At(key).Get())
}

func (s scope) duplicate(c claim, holder string) error {
	return &DuplicateError{Index: c.index.name, Key: s.record(c.move.id).Key(), Holder: s.record(holder).Key()}
}

// settle refuses the claims if a document has one of their keys. Otherwise it
// returns the moves, with one more for each holder that has to give a key up.
func (s scope) settle(ctx context.Context, r tyke.Reader, claims []claim, moves []move, roster roster) ([]move, error) {
	moving := make(map[string]*move, len(moves))
	for i := range moves {
		moving[moves[i].id] = &moves[i]
	}
	var holders []string
	contested := map[string][]claim{}
	for _, c := range claims {
		switch {
		case c.holder == nil || *c.holder == c.move.id:
		case moving[*c.holder] == nil:
			if contested[*c.holder] = append(contested[*c.holder], c); len(contested[*c.holder]) == 1 {
				holders = append(holders, *c.holder)
			}
		case moving[*c.holder].to.has(c.index.stored, c.key):
			return nil, s.duplicate(c, *c.holder)
		}
	}
	yields, outdated, err := s.unseat(ctx, r, holders, contested)
	if err == nil && len(outdated) > 0 {
		roster, err = s.current(ctx, r, s.site(0), roster, outdated)
	}
	if err == nil {
		err = s.searchBacklog(ctx, r, claims, moving, roster)
	}
	return append(moves, yields...), err
}

// unseat returns the moves that take contested keys from their holders, if those
// have expired or do not really have them. The latter are outdated.
func (s scope) unseat(ctx context.Context, r tyke.Reader, holders []string, contested map[string][]claim) (moves []move, outdated []string, _ error) {
	if len(holders) == 0 {
		return nil, nil, nil
	}
	found, reads := s.remainsOf(holders)
	if err := s.read(ctx, r, reads...); err != nil {
		return nil, nil, err
	}
	for i, id := range holders {
		stored := found[i].entries
		if !found[i].exists {
			moves = append(moves, newMove(id, stored, entries{}, nil))
			continue
		}
		docs, err := s.records.load(s, holders[i:i+1]).Do(ctx, r)
		if errors.Is(err, tyke.ErrReadAfterWrite) || err == nil && docs[0] == nil { // this step wrote it, or has to run again
			err = s.duplicate(contested[id][0], id)
		}
		if err != nil {
			return nil, nil, err
		}
		lost, own := map[indexKey]bool{}, map[*index][]string{}
		for _, c := range contested[id] {
			if own[c.index] == nil {
				own[c.index] = c.index.keys(docs[0])
			}
			if _, has := slices.BinarySearch(own[c.index], c.key); has {
				return nil, nil, s.duplicate(c, id)
			}
			lost[indexKey{c.index.stored, c.key}] = true
		}
		rest := stored.keeping(func(k indexKey) bool { return !lost[k] })
		moves, outdated = append(moves, newMove(id, stored, rest, docs[0])), append(outdated, id)
	}
	return moves, outdated, nil
}

// searchBacklog compares the keys that are new to their documents with those of
// the documents that their index lacks.
func (s scope) searchBacklog(ctx context.Context, r tyke.Reader, claims []claim, moving map[string]*move, roster roster) error {
	for _, x := range s.indexes {
		if !x.unique || x.provisional || len(roster.lacking(x)) == 0 {
			continue
		}
		novel := map[string]claim{}
		var last *move
		var had []string
		for _, c := range claims {
			if c.index != x {
				continue
			}
			if c.move != last {
				if last, had = c.move, nil; last.before != nil {
					had = x.keys(last.before)
				}
			}
			if _, old := slices.BinarySearch(had, c.key); !old {
				novel[c.key] = c
			}
		}
		if len(novel) == 0 {
			continue
		}
		ids, docs, err := s.backlog(ctx, r, x, roster)
		if err != nil {
			return err
		}
		for i, id := range ids {
			if docs[i] == nil || moving[id] != nil {
				continue
			}
			for _, key := range x.keys(docs[i]) {
				if c, taken := novel[key]; taken {
					return s.duplicate(c, id)
				}
			}
		}
	}
	return nil
}

// backlog reads the documents that an index lacks, if they are few.
func (s scope) backlog(ctx context.Context, r tyke.Reader, x *index, roster roster) (ids []string, docs []any, err error) {
	for _, signature := range roster.lacking(x) {
		set := s.indexed.at(s.site(0), signature)
		var n int // is not checked at the commit, since a build keeps changing it
		if err := partition.Aside(ctx, r, set.Len().Into(&n)); err != nil {
			return nil, nil, err
		}
		if len(ids)+n > smallBacklog {
			return nil, nil, s.notReady(x, roster)
		}
		members, err := set.Get().Do(ctx, r)
		if err != nil {
			return nil, nil, err
		}
		ids = append(ids, members...)
	}
	err = s.read(ctx, r, s.load(ids, &docs))
	return ids, docs, err
}
