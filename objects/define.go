package objects

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/internal/partition"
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
	c := configure(name, options)
	layout := partition.Declare(schema, name, c.partitions)
	counted := tyke.Provided(layout.Verify(), layout.Record())
	c.keyOptions = append(c.keyOptions, counted)
	var shelves []shelf
	if c.partitions == 1 {
		shelves = append(shelves, tyke.Key[shelf](schema, c.prefix, counted))
	} else {
		c.keyOptions = append(c.keyOptions, tyke.Partitioned(c.partitions, layout.Of))
		shelfOf := tyke.Key1[int, shelf](schema, c.prefix, counted)
		for i := range c.partitions {
			shelves = append(shelves, shelfOf(i))
		}
	}
	k := newKind[ID](c)
	family := tyke.Key1[ID, T](schema, c.prefix+"<id>", k.keyOptions()...)
	k.parse = func(key string) (ID, shelf) {
		id, _ := family.Parse(key) // if that fails, so does any operation on the handle
		return id, shelves[max(slices.IndexFunc(shelves, func(s shelf) bool { return strings.HasPrefix(key, s.Key()) }), 0)]
	}
	return newTable(k, shelves, family)
}

// DefinePer declares a table for each tenant, with its own ids and its own
// Cluster slot. The name has one placeholder, as in "question:<site>". The result
// gives a tenant's table without I/O.
func DefinePer[Tenant, ID any, T Object[ID]](schema *tyke.Schema, name string, options ...Option) func(Tenant) Table[ID, T] {
	c := configure(name, options)
	if c.partitions > 1 {
		c.refuse(errors.New("a table per tenant cannot have partitions"))
	}
	shelfOf, k := tyke.Key1[Tenant, shelf](schema, c.prefix), newKind[ID](c)
	family := tyke.Key2[Tenant, ID, T](schema, c.prefix+"<id>", k.keyOptions()...)
	k.parse = func(key string) (ID, shelf) {
		params, _ := family.Parse(key) // as in Define
		return params.B, shelfOf(params.A)
	}
	return func(tenant Tenant) Table[ID, T] {
		return newTable(k, []shelf{shelfOf(tenant)}, func(id ID) T { return family(tenant, id) })
	}
}

// An Option configures a table.
type Option struct{ apply func(*config) }

// Partitions splits a table by id over n Cluster slots, at most 256. A step then
// holds objects of one partition only. The number is recorded with the data, and
// a program that declares another gets [ErrPartitions] from every operation.
func Partitions(n int) Option { return Option{func(c *config) { c.partitions = n }} }

// TTL makes each object expire d after its first write.
func TTL(d time.Duration) Option { return expiry(tyke.TTL(d), d, 0) }

// SlidingTTL makes each object expire d after its latest write or Touch.
func SlidingTTL(d time.Duration) Option { return expiry(tyke.SlidingTTL(d), d, d) }

// Expirable lets the objects of a table without a TTL be given a deadline.
func Expirable() Option { return expiry(tyke.Expirable(), 0, 0) }

func expiry(option tyke.KeyOption, ttl, sliding time.Duration) Option {
	return Option{func(c *config) {
		c.keyOptions = append(c.keyOptions, option)
		c.expires, c.ttl, c.sliding = true, cmp.Or(ttl, c.ttl), cmp.Or(sliding, c.sliding)
	}}
}

// Codec makes c the codec of the fields' values and elements of type V.
func Codec[V any](c codec.Codec[V]) Option { return keyOption(tyke.Codec(c)) }

// With gives the fields' [tyke.Setting] of type V its value.
func With[V any](value V) Option { return keyOption(tyke.With(value)) }

func keyOption(option tyke.KeyOption) Option {
	return Option{func(c *config) { c.keyOptions = append(c.keyOptions, option) }}
}

// A config is a table's name and options.
type config struct {
	name       string
	prefix     string // the pattern of a shelf, with which its objects' keys start
	partitions int
	keyOptions []tyke.KeyOption

	expires      bool
	ttl, sliding time.Duration // 0 if there is none; a sliding TTL is both
}

func configure(name string, options []Option) *config {
	c := &config{name: name, partitions: 1}
	for _, o := range options {
		if o.apply != nil {
			o.apply(c)
		}
	}
	switch tagged := strings.Contains(name, "{"); {
	case name == "":
		c.refuse(errors.New("a table needs a name"))
	case tagged && c.partitions > 1:
		c.refuse(errors.New("a name with a hash tag would keep all partitions on one slot"))
	case tagged:
		c.prefix = name + ":"
	case c.partitions > 1:
		c.prefix = "{" + name + ":<partition>}:"
	default:
		c.prefix = "{" + name + "}:"
	}
	return c
}

func (c *config) refuse(cause error) { panic(fmt.Sprintf("tyke: declaring %q: %v", c.name, cause)) }
