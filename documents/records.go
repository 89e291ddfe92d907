package documents

import (
	"context"
	"iter"
	"time"

	"github.com/tyke-kv/tyke"
)

// records gives access to the documents themselves.
type records interface {
	at(site, id string) record
	// load reads a *T for each id, or nil for a missing one.
	load(s scope, ids []string) tyke.Query[[]any]
	// loadAll is a cheaper load for documents that should all exist. If one does not, it gives none.
	loadAll(s scope, ids []string) tyke.Query[[]any]
	// peek reads a *T, or nil if the document is missing or does not decode.
	peek(site, id string) tyke.Query[any]
	// ids yields the site and the id of each document of every tenant.
	ids(ctx context.Context, db *tyke.DB) iter.Seq2[tyke.Params2[string, string], error]
}

// A record is a [tyke.Record] of any type.
type record interface {
	tyke.Shape
	Exists() tyke.Query[bool]
	TTL() tyke.Query[time.Duration]
	Delete() tyke.Command[bool]
	Expire(time.Duration) tyke.Command[bool]
	ExpireAt(time.Time) tyke.Command[bool]
	Persist() tyke.Command[bool]
}

// recordsOf is the keys of documents of type T.
type recordsOf[T any] struct{ family family[tyke.Record[T]] }

func (r recordsOf[T]) at(site, id string) record { return r.family.at(site, id) }

func (r recordsOf[T]) load(s scope, ids []string) tyke.Query[[]any] {
	found := tyke.Each(ids, func(id string) tyke.Query[*T] { return tyke.Optional(r.family.at(s.siteOf(id), id).Get()) })
	return tyke.Transform(found, func(found []*T) ([]any, error) {
		docs := make([]any, len(found))
		for i, doc := range found {
			if doc != nil {
				docs[i] = doc
			}
		}
		return docs, nil
	})
}

func (r recordsOf[T]) loadAll(s scope, ids []string) tyke.Query[[]any] {
	found := tyke.Each(ids, func(id string) tyke.Query[T] { return r.family.at(s.siteOf(id), id).Get() })
	return tyke.Transform(found, func(found []T) ([]any, error) {
		docs := make([]any, len(found))
		for i := range found {
			docs[i] = &found[i]
		}
		return docs, nil
	}).Or(nil)
}

func (r recordsOf[T]) peek(site, id string) tyke.Query[any] {
	doc := tyke.Transform(r.family.at(site, id).Get(), func(doc T) (any, error) { return &doc, nil })
	return doc.Catch(func(error) (any, error) { return nil, nil })
}

func (r recordsOf[T]) ids(ctx context.Context, db *tyke.DB) iter.Seq2[tyke.Params2[string, string], error] {
	if r.family.sited != nil {
		return r.family.sited.Scan(ctx, db)
	}
	return mapped(r.family.only.Scan(ctx, db), func(id string) tyke.Params2[string, string] { return tyke.Params2[string, string]{B: id} })
}

// idIn returns the id in a key's name.
func (r recordsOf[T]) idIn(key string) (string, error) {
	if r.family.sited == nil {
		return r.family.only.Parse(key)
	}
	params, err := r.family.sited.Parse(key)
	return params.B, err
}

func (c Collection[ID, T]) record(id string) tyke.Record[T] {
	return c.def.documents.family.at(c.scope.siteOf(id), id)
}
