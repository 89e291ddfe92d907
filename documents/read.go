package documents

import (
	"cmp"
	"context"
	"iter"
	"math"

	"github.com/tyke-kv/tyke"
)

// MaxPage is the most documents that a page can hold. More is [tyke.ErrTooLarge].
const MaxPage = 10_000

// A Page is a stretch of the documents that a filter selects.
type Page[T any] struct {
	Items []T

	// Next is the cursor of the following page, or empty if there is none. It is
	// safe in a URL, and never expires. It holds the last item's index key and id,
	// unencrypted.
	Next string
}

// Key returns the name of a document's key, without the [tyke.Prefix] of a DB.
func (c Collection[ID, T]) Key(id ID) string {
	text, _ := c.text(id)
	return c.record(text).Key()
}

// Get returns a document, or [tyke.ErrNotFound], in one round trip.
func (c Collection[ID, T]) Get(id ID) tyke.Query[T] {
	text, err := c.text(id)
	return unless(c.record(text).Get(), err)
}

// GetByKey is Get for a name that Key returned. One of another collection or
// tenant is [tyke.ErrInvalid].
func (c Collection[ID, T]) GetByKey(key string) tyke.Query[T] {
	id, err := c.def.documents.idIn(key)
	if err == nil && c.record(id).Key() != key {
		err = blame(key, invalid("the key is that of another tenant or partition"))
	}
	return unless(c.record(id).Get(), cmp.Or(c.scope.err, err))
}

// GetMany returns those of the documents that exist, in the order of ids and in
// one round trip.
func (c Collection[ID, T]) GetMany(ids []ID) tyke.Query[[]T] {
	texts, err := c.texts(ids)
	if err != nil {
		return failing[[]T](err)
	}
	return tyke.Glance(func(ctx context.Context, r tyke.Reader) ([]T, error) {
		var docs []any
		err := c.scope.read(ctx, r, c.scope.load(texts, &docs))
		found := make([]T, 0, len(docs))
		for _, doc := range docs {
			if doc != nil {
				found = append(found, *doc.(*T))
			}
		}
		return found, err
	})
}

// Exists reports whether there is a document.
func (c Collection[ID, T]) Exists(id ID) tyke.Query[bool] {
	text, err := c.text(id)
	return unless(c.record(text).Exists(), err)
}

// MustExist stops its step with [tyke.ErrCheckFailed] unless there is a document.
func (c Collection[ID, T]) MustExist(id ID) tyke.Action {
	text, err := c.text(id)
	return tyke.Atomic(unless(tyke.Query[bool]{}, err), c.record(text).MustExist())
}

// unless is q, or else fails with err.
func unless[T any](q tyke.Query[T], err error) tyke.Query[T] {
	if err != nil {
		return failing[T](err)
	}
	return q
}

func failing[T any](err error) tyke.Query[T] {
	return tyke.Glance(func(context.Context, tyke.Reader) (zero T, _ error) { return zero, err })
}

// First returns the first document that f selects, or [tyke.ErrNotFound], in two
// round trips. Like every query with a filter, it gives [ErrNotReady] if one of
// the filter's indexes lacks documents.
func (c Collection[ID, T]) First(f Filter[T]) tyke.Query[T] {
	return searching(c.scope, f, func(ctx context.Context, r tyke.Reader, s *search) (doc T, _ error) {
		hits, _, err := s.page(ctx, r, position{}, 1)
		if err != nil || len(hits) == 0 {
			return doc, cmp.Or(err, blame(s.sourceKey(), tyke.ErrNotFound))
		}
		return *hits[0].doc.(*T), nil
	})
}

// Page returns the next size documents that f selects, or all that are left. The
// cursor is empty, or the Next of a page of the same filter; any other is
// [ErrCursor]. It takes two round trips, however deep the cursor is.
//
// It holds what f selected at one moment; if writers keep it from finding one for a
// minute, it gives [tyke.ErrConflict]. If it has to pass over more than 1,024
// documents, it reads each once, at a moment of its own, and misses none that f
// selects throughout.
//
// A walk from page to page gives each document once, whatever else is written,
// provided that the document is there throughout and keeps its index key.
func (c Collection[ID, T]) Page(f Filter[T], cursor string, size int) tyke.Query[Page[T]] {
	return searching(c.scope, f, func(ctx context.Context, r tyke.Reader, s *search) (Page[T], error) {
		from, err := position{}, checkPage(1, size)
		if cursor != "" && err == nil {
			from, err = s.seal().open(cursor)
		}
		if err != nil {
			return Page[T]{}, blame(s.key(), err)
		}
		return pageFrom[T](ctx, r, s, from, size)
	})
}

// PageAt is Page by number, from 1. The pages shift when documents come or go. Unless
// f is one range of an [Ordered] index in one partition, its time grows with the number.
func (c Collection[ID, T]) PageAt(f Filter[T], number, size int) tyke.Query[Page[T]] {
	return searching(c.scope, f, func(ctx context.Context, r tyke.Reader, s *search) (Page[T], error) {
		if err := checkPage(number, size); err != nil {
			return Page[T]{}, blame(s.key(), err)
		}
		from, found, err := s.seek(ctx, r, (number-1)*size)
		if err != nil || !found {
			return Page[T]{Items: []T{}}, err
		}
		return pageFrom[T](ctx, r, s, from, size)
	})
}

func checkPage(number, size int) error {
	switch {
	case size < 1:
		return invalid("a page cannot hold %d documents", size)
	case size > MaxPage:
		return tooLarge("%d documents in a page; the limit is %d", size, MaxPage)
	case number < 1:
		return invalid("there is no page %d", number)
	case number > math.MaxInt32/size:
		return tooLarge("page %d ends past document %d, which is the limit", number, math.MaxInt32)
	}
	return nil
}

func pageFrom[T any](ctx context.Context, r tyke.Reader, s *search, from position, size int) (page Page[T], _ error) {
	hits, more, err := s.page(ctx, r, from, size)
	if err != nil {
		return page, err
	}
	page.Items = make([]T, len(hits))
	for i, h := range hits {
		page.Items[i] = *h.doc.(*T)
	}
	if more {
		page.Next = s.seal().cursor(hits[len(hits)-1].position)
	}
	return page, nil
}

// Scan yields the documents that f selects, in order and in constant memory. It is
// a walk, as from page to page; in the order of creation, as with Any().And(f), no
// document can change its place. An error ends it.
func (c Collection[ID, T]) Scan(ctx context.Context, db *tyke.DB, f Filter[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		s, err := newSearch(c.scope, f.condition, f.desc, f.err)
		for found := (stretch{more: true}); found.more && err == nil; {
			found, err = s.stretch(ctx, db, found.end, stride)
			for _, h := range found.hits {
				if !yield(*h.doc.(*T), nil) {
					return
				}
			}
		}
		if err != nil {
			var zero T
			yield(zero, err)
		}
	}
}

// Len returns the number of documents, in one round trip unless some have just expired.
func (c Collection[ID, T]) Len() tyke.Query[int] { return c.Count(Any[T]()) }

// Count returns how many documents f selects. For ranges and keys of one index made
// by [Ordered], it costs what Len does. For any other filter it reads the documents.
func (c Collection[ID, T]) Count(f Filter[T]) tyke.Query[int] {
	return searching(c.scope, f, func(ctx context.Context, r tyke.Reader, s *search) (int, error) { return s.count(ctx, r) })
}

func searching[T, R any](in scope, f Filter[T], run func(context.Context, tyke.Reader, *search) (R, error)) tyke.Query[R] {
	s, err := newSearch(in, f.condition, f.desc, f.err)
	if err != nil {
		return failing[R](err)
	}
	return tyke.Glance(func(ctx context.Context, r tyke.Reader) (R, error) { return run(ctx, r, s) })
}
