package documents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/codec"
)

// A Collection holds documents of type T under ids of type ID. It is a handle:
// its methods do no I/O unless they take a context, and it compares with ==.
type Collection[ID comparable, T any] struct {
	scope    scope
	def      *definition[T]
	identity *identity[ID, T]
}

// A definition is what a collection's tenants share.
type definition[T any] struct {
	layout
	documents recordsOf[T]

	partitionCount int
	generator      any
	version        *counter[T]
	stamps         []stamp[T]
	validators     []func(T) error
	err            error
}

func (d *definition[T]) fail(err error) { d.err = cmp.Or(d.err, err) }

// Define declares a collection of T, a struct that a [tyke.Record] can hold, whose
// id is in the field that id returns the address of.
//
// Its keys start with name in braces, which keeps them on one Cluster slot. A name
// with braces of its own stays as it is: "{shop}:orders" and "{shop}:items" share
// a slot. For a name with a placeholder, see [DefinePer].
//
// Define panics, naming the collection and the cause, if its keys overlap others
// in the schema, or if a type or an option cannot work.
func Define[ID comparable, T any](schema *tyke.Schema, name string, id func(*T) *ID, options ...Option[T]) Collection[ID, T] {
	return sole(name, defineStructs(schema, name, id, options))
}

// DefineMap is [Define] for documents without a struct, whose id is the ID under
// the key idField. Like their other values, an ID of a named type needs
// [tyke.DynamicType].
func DefineMap[ID comparable](schema *tyke.Schema, name, idField string, options ...Option[map[string]any]) Collection[ID, map[string]any] {
	return sole(name, defineMaps[ID](schema, name, idField, options))
}

// DefinePer is [Define] with a collection for each tenant. The name has one
// placeholder, and Tenant needs a [codec.Canonical] form:
//
//	var Notes = documents.DefinePer[TeamID](app, "notes:<team>", noteID)
func DefinePer[Tenant any, ID comparable, T any](schema *tyke.Schema, name string, id func(*T) *ID, options ...Option[T]) Tenants[Tenant, ID, T] {
	return per[Tenant](name, defineStructs(schema, name, id, options))
}

// DefineMapPer is [DefineMap] with a collection for each tenant, as in [DefinePer].
func DefineMapPer[Tenant any, ID comparable](schema *tyke.Schema, name, idField string, options ...Option[map[string]any]) Tenants[Tenant, ID, map[string]any] {
	return per[Tenant](name, defineMaps[ID](schema, name, idField, options))
}

func defineStructs[ID comparable, T any](schema *tyke.Schema, name string, id func(*T) *ID, options []Option[T]) Collection[ID, T] {
	d := new(definition[T])
	if d.fail(checkField(id)); d.err == nil {
		tyke.Field(id) // panics unless it is stored
	}
	return define(schema, name, d, options, &identity[ID, T]{
		get: func(doc *T) ID { return *id(doc) },
		set: func(doc *T, v ID) { *id(doc) = v },
	})
}

func defineMaps[ID comparable](schema *tyke.Schema, name, idField string, options []Option[map[string]any]) Collection[ID, map[string]any] {
	return define(schema, name, new(definition[map[string]any]), options, &identity[ID, map[string]any]{
		get: func(doc *map[string]any) ID {
			id, _ := (*doc)[idField].(ID)
			return id
		},
		set: func(doc *map[string]any, id ID) { entryOf(idField).set(doc, id) },
	})
}

func define[ID comparable, T any](schema *tyke.Schema, name string, d *definition[T], options []Option[T], id *identity[ID, T]) Collection[ID, T] {
	d.partitionCount = 1
	for _, o := range options {
		if o != nil {
			o.apply(d)
		}
	}
	zero := reflect.Zero(reflect.TypeFor[ID]())
	d.numericIDs = zero.CanInt() || zero.CanUint()
	d.fail(id.prepare(d.generator))
	d.fail(checkIndexes(d.indexes, d.partitionCount))
	if name == "" || strings.Count(name, "<") > 1 {
		d.fail(errors.New("a collection needs a name, with at most one placeholder"))
	}
	refuse(name, d.err)
	d.declare(schema, name, d.partitionCount)
	d.documents.family = declareFamily[tyke.Record[T]](schema, &d.layout, ":<id>")
	d.records = d.documents
	return Collection[ID, T]{scope{layout: &d.layout}, d, id}
}

func sole[ID comparable, T any](name string, c Collection[ID, T]) Collection[ID, T] {
	if c.scope.tenanted {
		refuse(name, errors.New("a name with a placeholder needs DefinePer"))
	}
	return c
}

func refuse(name string, cause error) {
	if cause != nil {
		panic(fmt.Sprintf("tyke: declaring the collection %q: %v", name, cause))
	}
}

// checkIndexes also sorts them.
func checkIndexes(indexes []*index, partitions int) error {
	slices.SortFunc(indexes, func(a, b *index) int { return strings.Compare(a.stored, b.stored) })
	for i, x := range indexes {
		if i > 0 && x.stored == indexes[i-1].stored {
			return fmt.Errorf("two indexes have the name %q", x.name)
		}
		if x.unique && partitions > 1 {
			return fmt.Errorf("the index %q cannot be unique across partitions", x.name)
		}
	}
	return nil
}

// Tenants gives the collection of a tenant, without I/O. Each has its own ids,
// indexes and Cluster slot.
type Tenants[Tenant any, ID comparable, T any] func(Tenant) Collection[ID, T]

func per[Tenant any, ID comparable, T any](name string, c Collection[ID, T]) Tenants[Tenant, ID, T] {
	names, err := codec.Canonical[Tenant]()
	if !c.scope.tenanted {
		err = errors.New("with tenants, its name needs a placeholder")
	}
	refuse(name, err)
	return func(tenant Tenant) Collection[ID, T] {
		c := c
		if c.scope.tenant, c.scope.err = names.Encode(tenant); c.scope.err != nil {
			c.scope.err = blame(c.scope.root, invalid("tenant: %w", c.scope.err))
		}
		return c
	}
}

// Scan yields each tenant that has a document, at least once and in no order, and
// may yield those that had one. On Redis it walks the whole database. An error ends it.
func (t Tenants[Tenant, ID, T]) Scan(ctx context.Context, db *tyke.DB) iter.Seq2[Tenant, error] {
	return func(yield func(Tenant, error) bool) {
		var tenant Tenant
		l := t(tenant).scope.layout
		names, _ := codec.Canonical[Tenant]() // the declaration has checked it
		for site, err := range l.rosters.sited.Scan(ctx, db) {
			if err == nil {
				tenant, err = names.Decode(l.tenantOf(site))
			}
			if !yield(tenant, err) || err != nil {
				return
			}
		}
	}
}
