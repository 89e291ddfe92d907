package objects

import (
	"context"
	"iter"
	"reflect"

	"github.com/tyke-kv/tyke"
)

// An Object is a struct of shapes that embeds Identity[ID].
type Object[ID any] interface {
	tyke.Shape
	identity() Identity[ID]
}

// Define declares a table of T, whose ids are integers, strings or UUIDs. Unless
// it has [Partitions], it lives on one Cluster slot: that of its name, or of a
// hash tag in its name or in the schema's prefix.
//
// It panics as [tyke.Key] does, naming the table and the cause.
func Define[ID any, T Object[ID]](schema *tyke.Schema, name string, options ...Option) Table[ID, T] {
	k := newKind[ID](configure(schema, name, reflect.TypeFor[T](), options))
	var shelfAt func(partition int) shelf
	if k.partitions == 1 {
		only := tyke.Key[shelf](schema, k.prefix, k.guard)
		shelfAt = func(int) shelf { return only }
	} else {
		shelfAt = tyke.Key1[int, shelf](schema, k.prefix, k.guard)
	}
	family := tyke.Key1[ID, T](schema, k.prefix+"<id>", k.keyOptions()...)
	k.parse = func(key string) (ID, shelf) {
		id, _ := family.Parse(key) // if that fails, so does any operation on the handle
		return id, shelfAt(k.partitionIn(key))
	}
	return newTable(k, shelfAt, family)
}

// DefinePer declares a table for each tenant, with its own ids and its own
// Cluster slot, or slots if it has [Partitions]. The name has one placeholder, as
// in "question:<site>".
func DefinePer[Tenant, ID any, T Object[ID]](schema *tyke.Schema, name string, options ...Option) Tenants[Tenant, ID, T] {
	k := newKind[ID](configure(schema, name, reflect.TypeFor[T](), options))
	shelfAt, scan := shelvesPer[Tenant](schema, k.config)
	family := tyke.Key2[Tenant, ID, T](schema, k.prefix+"<id>", k.keyOptions()...)
	k.tenants, k.parse = scan, func(key string) (ID, shelf) {
		params, _ := family.Parse(key) // as in Define
		return params.B, shelfAt(params.A, k.partitionIn(key))
	}
	return func(tenant Tenant) Table[ID, T] {
		return newTable(k, func(i int) shelf { return shelfAt(tenant, i) }, func(id ID) T { return family(tenant, id) })
	}
}

// Tenants gives the table of a tenant, without I/O. Each has its own ids and Cluster slot.
type Tenants[Tenant, ID any, T Object[ID]] func(Tenant) Table[ID, T]

// Scan yields each tenant that has an object, at least once and in no order, and
// may yield those that had one. On Redis it walks the whole database. An error ends it.
func (t Tenants[Tenant, ID, T]) Scan(ctx context.Context, db *tyke.DB) iter.Seq2[Tenant, error] {
	var tenant Tenant
	return t(tenant).kind.tenants.(tenantScan[Tenant])(ctx, db)
}

type tenantScan[Tenant any] func(context.Context, *tyke.DB) iter.Seq2[Tenant, error]

// shelvesPer declares the shelves of a table per tenant.
func shelvesPer[Tenant any](schema *tyke.Schema, c *config) (at func(tenant Tenant, partition int) shelf, _ tenantScan[Tenant]) {
	if c.partitions == 1 {
		shelves := tyke.Key1[Tenant, shelf](schema, c.prefix, c.guard)
		return func(tenant Tenant, _ int) shelf { return shelves(tenant) }, shelves.Scan
	}
	shelves := tyke.Key2[Tenant, int, shelf](schema, c.prefix, c.guard)
	return shelves, func(ctx context.Context, db *tyke.DB) iter.Seq2[Tenant, error] {
		return func(yield func(Tenant, error) bool) {
			for params, err := range shelves.Scan(ctx, db) {
				if !yield(params.A, err) {
					return
				}
			}
		}
	}
}
