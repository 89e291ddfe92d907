package objects

import (
	"context"
	"errors"
	"iter"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/partition"
)

var (
	// ErrPartitions means that the stored table has another number of [Partitions].
	ErrPartitions = partition.ErrCount
	// ErrCompactType means that a compact field was stored with another type. To
	// change that, give the field a new stored name, and copy its values.
	ErrCompactType = errors.New("a compact field was written with another type")
)

// A Table gives the handles of its objects, and lists those that were created.
type Table[ID any, T Object[ID]] struct {
	kind    *kind[ID]
	catalog catalog
	at      func(ID) T
}

func newTable[ID any, T Object[ID]](k *kind[ID], shelfAt func(int) shelf, at func(ID) T) Table[ID, T] {
	return Table[ID, T]{k, catalog{k.config, shelfAt, func(member string) (tyke.Value[bool], error) {
		id, err := k.id(member)
		return at(id).identity().created, err
	}}, at}
}

// At returns the handle for an id, without I/O. Any id can be written to, but only
// an object that was created exists, and is counted and listed.
func (t Table[ID, T]) At(id ID) T { return t.at(id) }

// Create makes an object with a new id, and applies in the same step what fill
// returns for it. fill may be nil, and may run more than once.
//
// Integer ids rise from 1, string ids are those numbers in decimal, and UUIDs are
// of version 7. Ids under which anything is stored are passed over, and a step
// that fails leaves a gap. It costs three round trips.
func (t Table[ID, T]) Create(fill func(T) tyke.Op) tyke.Command[T] {
	return tyke.Compute(func(ctx context.Context, r tyke.Reader) (T, tyke.Op, error) {
		object, h, err := t.vacant(ctx, r)
		if err != nil {
			return object, nil, err
		}
		e := object.identity().entry()
		return object, t.creation(object, e.shelf, e.addNew(h), fill), nil
	})
}

// vacant draws ids until it finds one under which nothing is stored. Its stride
// doubles, so that a long run of given ids is passed quickly. It also returns the
// horizon of the id's shelf.
func (t Table[ID, T]) vacant(ctx context.Context, r tyke.Reader) (none T, _ horizon, _ error) {
	var home shelf // a read phase must keep to the partition of its first read
	for drawn, stride := 0, 1; ; stride = drawn {
		first, err := t.catalog.shelfAt(0).Last.Reserve(stride).Do(ctx, r)
		if err != nil {
			return none, 0, err
		}
		for n := first + int64(stride) - 1; n >= first; n-- {
			id, err := t.kind.nth(n)
			if err != nil {
				return none, 0, err
			}
			object := t.at(id)
			if s := object.identity().entry().shelf; drawn == 0 {
				home = s
			} else if s != home {
				continue
			}
			if found, err := t.catalog.plot(home, object.identity().HasData()).Do(ctx, r); err != nil || !found.taken {
				return object, found.horizon, err
			}
			break
		}
		drawn += stride
	}
}

// Insert is Create with a given id, in one round trip. If that object
// exists, the step fails with [tyke.ErrExists]. What was only written to it stays.
func (t Table[ID, T]) Insert(id ID, fill func(T) tyke.Op) tyke.Command[T] {
	object := t.at(id)
	isNew := object.identity().created.MustNotExist().Else(&tyke.Error{Key: object.identity().Key(), Err: tyke.ErrExists})
	return tyke.Collect(func(result *T) []tyke.Op {
		*result = object
		e := object.identity().entry()
		return []tyke.Op{isNew, t.creation(object, e.shelf, e.add(), fill)}
	})
}

func (t Table[ID, T]) creation(object T, s shelf, list tyke.Op, fill func(T) tyke.Op) tyke.Op {
	var filling tyke.Op
	if fill != nil {
		filling = fill(object)
	}
	return tyke.Atomic(t.catalog.tidy(s), object.identity().created.Set(true), list, filling)
}

// Len returns the number of objects that exist, in one round trip. Where objects
// have deadlines, it first clears away the entries of those that have expired.
// Across partitions it is no snapshot, and on a Cluster it must then run alone.
func (t Table[ID, T]) Len() tyke.Query[int] { return t.catalog.count() }

// Scan yields the objects that exist, in the order of their ids, with
// a round trip per 1,000 or so. It is no snapshot: an object that exists
// throughout comes exactly once. An error ends it.
func (t Table[ID, T]) Scan(ctx context.Context, db *tyke.DB) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for member, err := range t.catalog.members(ctx, db) {
			var id ID
			if err == nil {
				id, err = t.kind.id(member)
			}
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			if !yield(t.at(id), nil) {
				return
			}
		}
	}
}
