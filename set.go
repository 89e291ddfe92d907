package tyke

import (
	"context"
	"iter"
	"slices"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A Set holds distinct members, in no order. A missing one is empty.
type Set[T any] struct {
	keyed
	kind *kind[T]
}

func (s *Set[T]) declare(p *part) *place {
	s.kind = newKind(memberCodec[T](p))
	return &s.place
}

// Get returns all members, in time that grows with their number.
func (s Set[T]) Get() Query[[]T] {
	return query(s.place, driver.Command{Op: driver.SMembers}, s.kind.orNone().many)
}

// All yields the members, with a round trip per 1,000 or so. It is no snapshot:
// a member that is there throughout comes at least once. An error ends it.
func (s Set[T]) All(ctx context.Context, db *DB) iter.Seq2[T, error] {
	return pages(ctx, db, s.place, driver.SScan, s.kind.orNone().many)
}

// Len returns the number of members.
func (s Set[T]) Len() Query[int] { return query(s.place, driver.Command{Op: driver.SCard}, asInt) }

// Contains reports whether member is in the set.
func (s Set[T]) Contains(member T) Query[bool] {
	at, cmd := s.kind.about(s.place, driver.SIsMember, member)
	return query(at, cmd, asBool)
}

// ContainsMany reports, for each of members, whether it is in the set.
func (s Set[T]) ContainsMany(members ...T) Query[[]bool] {
	if len(members) == 0 {
		return Query[[]bool]{}
	}
	texts, err := s.kind.encodeAll(members)
	return query(s.place.failing(err), driver.Command{Op: driver.SMIsMember, Args: texts}, func(r *driver.Reply) ([]bool, error) {
		return slices.Clone(r.Found), nil
	})
}

// MustContain stops its step with [ErrCheckFailed] unless member is in the set.
func (s Set[T]) MustContain(member T) Action {
	return s.kind.mustContain(s.place, driver.SIsMember, member, true)
}

// MustNotContain stops its step with [ErrCheckFailed] if member is in the set.
func (s Set[T]) MustNotContain(member T) Action {
	return s.kind.mustContain(s.place, driver.SIsMember, member, false)
}

// Set replaces all members. Without any, it deletes the key.
func (s Set[T]) Set(members []T, options ...WriteOption) Action {
	texts, err := s.kind.encodeAll(members)
	return replace(s.place.failing(err), driver.SAdd, texts, options)
}

// Add adds members, and returns how many are new.
func (s Set[T]) Add(members ...T) Command[int] {
	return Command[int]{write: s.kind.writeAll(s.place, driver.Command{Op: driver.SAdd}, members, asInt)}
}

// Remove removes members, and returns how many there were.
func (s Set[T]) Remove(members ...T) Command[int] {
	return Command[int]{write: s.kind.writeAll(s.place, driver.Command{Op: driver.SRem}, members, asInt)}
}

// Take returns all members, and deletes the key.
func (s Set[T]) Take() Command[[]T] { return take(s.place, s.Get()) }

// Union returns the members of s and of the others, in time that grows with all of them.
func (s Set[T]) Union(others ...Set[T]) Query[[]T] { return s.combine(driver.SUnion, others) }

// Intersection returns the members of s that all the others have, in time that
// grows with the smallest set.
func (s Set[T]) Intersection(others ...Set[T]) Query[[]T] { return s.combine(driver.SInter, others) }

// Difference returns the members of s that none of the others has, in time that
// grows with all of them.
func (s Set[T]) Difference(others ...Set[T]) Query[[]T] { return s.combine(driver.SDiff, others) }

// StoreUnion replaces s with first.Union(others...), and returns its size.
func (s Set[T]) StoreUnion(first Set[T], others ...Set[T]) Command[int] {
	return s.store(driver.SUnionStore, first, others)
}

// StoreIntersection replaces s with first.Intersection(others...), and returns its size.
func (s Set[T]) StoreIntersection(first Set[T], others ...Set[T]) Command[int] {
	return s.store(driver.SInterStore, first, others)
}

// StoreDifference replaces s with first.Difference(others...), and returns its size.
func (s Set[T]) StoreDifference(first Set[T], others ...Set[T]) Command[int] {
	return s.store(driver.SDiffStore, first, others)
}

func (s Set[T]) combine(op driver.Op, others []Set[T]) Query[[]T] {
	return Query[[]T]{read: withKeys(query(s.place, driver.Command{Op: op}, s.kind.orNone().many).read, peers(s.place, others))}
}

func (s Set[T]) store(op driver.Op, first Set[T], others []Set[T]) Command[int] {
	sources := peers(s.place, append([]Set[T]{first}, others...))
	return Command[int]{write: withKeys(command(s.place, driver.Command{Op: op}, asInt).write, sources)}
}
