package documents

import (
	"context"
	"errors"
	"slices"

	"github.com/tyke-kv/tyke"
)

// Create is Insert under an id from [Collection.NextID], which replaces that of doc.
func (c Collection[ID, T]) Create(doc T) tyke.Command[T] { return c.CreateAnd(doc, nil) }

// CreateAnd is Create, and applies in the same step what also returns for the new
// document, such as a job that needs its id. also may run more than once.
func (c Collection[ID, T]) CreateAnd(doc T, also func(T) tyke.Op) tyke.Command[T] {
	return tyke.Compute(func(ctx context.Context, r tyke.Reader) (created T, _ tyke.Op, _ error) {
		docs, op, err := c.create(ctx, r, []T{doc})
		if err != nil {
			return created, nil, err
		}
		if also != nil {
			op = tyke.Atomic(op, also(docs[0]))
		}
		return docs[0], op, nil
	})
}

// Insert stores a new document, and returns it as stored. A zero id is
// [tyke.ErrInvalid], and one in use is [tyke.ErrExists]. It takes three round trips.
//
// Like every write, it is a transaction that changes the indexes too, and fails
// with [ErrDuplicate] if a unique key is taken. It reads the maps, slices and
// pointers of doc when it runs.
func (c Collection[ID, T]) Insert(doc T) tyke.Command[T] {
	return c.single(c.putting(inserting, []T{doc}))
}

// Save stores doc under its id, whether that is in use or not, and returns it as
// stored. It keeps the deadline, and the stored fields that T lacks. As with
// [tyke.Record.Save], changing a slice's element that has such fields is
// [tyke.ErrInvalid]; see [Collection.Replace].
func (c Collection[ID, T]) Save(doc T) tyke.Command[T] { return c.single(c.putting(saving, []T{doc})) }

// Replace is Save, but removes the stored fields that T lacks. Use it to drop a
// field for good, once no program needs that.
func (c Collection[ID, T]) Replace(doc T) tyke.Command[T] {
	return c.single(c.putting(replacing, []T{doc}))
}

// Update lets change alter a document, but not its id, and returns the result. It
// keeps what Save keeps, and refuses what that refuses. A missing document is
// [tyke.ErrNotFound], which stops the step. change may run more than once.
//
// It takes two round trips, and one more for a new unique key.
func (c Collection[ID, T]) Update(id ID, change func(*T) error) tyke.Command[T] {
	return c.single(batch[ID, T]{mode: updating, ids: []ID{id}, change: change})
}

// Merge is an Update that copies the named fields from another T. A name is that
// of a Go field, such as "Address.City", or else a key of a map document, which is
// removed if from lacks it. An unknown field is [tyke.ErrInvalid].
func (c Collection[ID, T]) Merge(id ID, from T, fields ...string) tyke.Command[T] {
	fields = slices.Clone(fields)
	return c.Update(id, func(doc *T) error {
		if err := copyFields(doc, &from, fields); err != nil {
			return blame(c.Key(id), err)
		}
		return nil
	})
}

// Delete removes a document, and reports whether there was one, in two round trips.
func (c Collection[ID, T]) Delete(id ID) tyke.Command[bool] {
	return tyke.TransformCommand(c.DeleteMany([]ID{id}), func(n int) (bool, error) { return n > 0, nil })
}

// CreateMany is Create for several documents. Like the other bulk writes, it is one
// step, in as many round trips as a single write.
func (c Collection[ID, T]) CreateMany(docs []T) tyke.Command[[]T] {
	docs = slices.Clone(docs)
	return tyke.Compute(func(ctx context.Context, r tyke.Reader) ([]T, tyke.Op, error) { return c.create(ctx, r, docs) })
}

// create is the read phase of a write under new ids.
func (c Collection[ID, T]) create(ctx context.Context, r tyke.Reader, docs []T) ([]T, tyke.Op, error) {
	redraw := c.identity.generate == nil && c.scope.partitions.Len() == 1 // a read phase keeps to one slot
	for wary := !redraw; ; wary = true {
		ids, err := c.nextIDs(ctx, r, len(docs), wary)
		if err != nil {
			return nil, nil, err
		}
		named := slices.Clone(docs)
		for i, id := range ids {
			c.identity.set(&named[i], id)
		}
		b := batch[ID, T]{mode: inserting, ids: ids, docs: named, redraw: redraw}
		if stored, op, err := c.write(ctx, r, b); !errors.Is(err, errRedraw) {
			return stored, op, err
		}
	}
}

// InsertMany is Insert for several documents, which are created in that order.
func (c Collection[ID, T]) InsertMany(docs []T) tyke.Command[[]T] {
	return c.command(c.putting(inserting, slices.Clone(docs)))
}

// SaveMany is Save for several documents with distinct ids.
func (c Collection[ID, T]) SaveMany(docs []T) tyke.Command[[]T] {
	return c.command(c.putting(saving, slices.Clone(docs)))
}

// UpdateMany is Update for several distinct ids. The documents may trade unique keys.
func (c Collection[ID, T]) UpdateMany(ids []ID, change func(*T) error) tyke.Command[[]T] {
	return c.command(batch[ID, T]{mode: updating, ids: slices.Clone(ids), change: change})
}

// DeleteMany removes documents, and returns how many there were.
func (c Collection[ID, T]) DeleteMany(ids []ID) tyke.Command[int] {
	s := c.scope
	texts, err := c.texts(ids)
	if err != nil {
		s.err = err
	}
	return s.remove(texts, false)
}
