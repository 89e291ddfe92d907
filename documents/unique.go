package documents

import (
	"context"
	"slices"

	"github.com/tyke-kv/tyke"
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

type indexKey struct{ index, key string }

// claims lists the unique keys that the moves add, except those that one of them frees.
func (s scope) claims(moves []move) (claims []claim, _ error) {
	claimed := map[indexKey]string{}
	for i, m := range moves {
		for index, key := range m.to.without(m.from) {
			if !isUnique(index) {
				continue
			}
			c := claim{move: &moves[i], index: s.index(index), key: key}
			if rival, taken := claimed[indexKey{index, key}]; taken {
				return nil, s.duplicate(c, rival)
			}
			claims, claimed[indexKey{index, key}] = append(claims, c), m.id
		}
	}
	if len(claims) == 0 {
		return nil, nil
	}
	for _, m := range moves {
		for index, key := range m.from.without(m.to) {
			delete(claimed, indexKey{index, key})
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
// returns the moves, with one more for each holder that has expired.
func (s scope) settle(ctx context.Context, r tyke.Reader, claims []claim, moves []move, roster roster) ([]move, error) {
	moving := make(map[string]bool, len(moves))
	for _, m := range moves {
		moving[m.id] = true
	}
	if err := s.searchBacklog(ctx, r, claims, moving, roster); err != nil {
		return nil, err
	}
	var holders []string
	contested := map[string]claim{}
	for _, c := range claims {
		if c.holder == nil || *c.holder == c.move.id {
			continue
		}
		if moving[*c.holder] { // and keeps the key
			return nil, s.duplicate(c, *c.holder)
		}
		if _, listed := contested[*c.holder]; !listed {
			holders, contested[*c.holder] = append(holders, *c.holder), c
		}
	}
	found, reads := s.remainsOf(holders)
	if err := s.read(ctx, r, reads...); err != nil {
		return nil, err
	}
	for i, id := range holders {
		if found[i].exists {
			return nil, s.duplicate(contested[id], id)
		}
		moves = append(moves, move{id: id, from: found[i].entries})
	}
	return moves, nil
}

// searchBacklog compares the keys that are new to their documents with those of
// the documents that their index lacks.
func (s scope) searchBacklog(ctx context.Context, r tyke.Reader, claims []claim, moving map[string]bool, roster roster) error {
	for _, x := range s.indexes {
		signatures := roster.lacking(x)
		if !x.unique || x.provisional || len(signatures) == 0 {
			continue
		}
		novel := map[string]claim{}
		for _, c := range claims {
			if c.index == x && (c.move.before == nil || !slices.Contains(x.keys(c.move.before), c.key)) {
				novel[c.key] = c
			}
		}
		if len(novel) == 0 {
			continue
		}
		ids, docs, err := s.backlog(ctx, r, x, signatures)
		if err != nil {
			return err
		}
		for i, id := range ids {
			if docs[i] == nil || moving[id] {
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

// backlog reads the documents that have the signatures, if they are few.
func (s scope) backlog(ctx context.Context, r tyke.Reader, x *index, signatures []string) (ids []string, docs []any, err error) {
	for _, signature := range signatures {
		set := s.indexed.at(s.site(0), signature)
		var n int // is not checked at the commit, since a build keeps changing it
		if err := aside(ctx, r, set.Len().Into(&n)); err != nil {
			return nil, nil, err
		}
		if len(ids)+n > smallBacklog {
			return nil, nil, blame(s.key(), x.fault(ErrNotReady))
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
