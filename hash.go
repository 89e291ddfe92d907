package tyke

import (
	"cmp"
	"context"
	"iter"
	"reflect"
	"slices"

	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/internal/driver"
)

// A Hash maps keys of type K to values of type V. A missing one is empty.
type Hash[K comparable, V any] struct{ table[K, V] }

// Counters is a [Hash] whose entries are numbers.
type Counters[K comparable, V Numeric] struct{ table[K, V] }

// An Entry is a key and its value.
type Entry[K, V any] struct {
	Key   K
	Value V
}

func (h *Hash[K, V]) declare(p *part) *place { return h.prepare(p, newKind(valueCodec[V](p))) }

func (c *Counters[K, V]) declare(p *part) *place {
	p.values = decimalOf{reflect.TypeFor[V]()}
	return c.prepare(p, numberKind[V]())
}

// At returns the entry for k, without I/O.
func (h Hash[K, V]) At(k K) Value[V] { return Value[V]{h.entry(k)} }

// At returns the counter for k, without I/O.
func (c Counters[K, V]) At(k K) Number[V] { return Number[V]{c.entry(k)} }

// A table is what a Hash and Counters have in common.
type table[K comparable, V any] struct {
	keyed
	keys    *kind[K]
	values  *kind[V]
	entries *part
}

func (t *table[K, V]) prepare(p *part, values *kind[V]) *place {
	t.keys, t.values, t.entries = newKind(schemaCodec(p.declaration, codec.Canonical[K])), values, p.entries()
	p.keys = t.keys.codec
	return &t.place
}

func (t table[K, V]) entry(k K) cell[V] {
	field, err := t.keys.encode(k)
	at := t.place.failing(err)
	at.decl, at.field = t.entries, field
	return cell[V]{keyed{at}, t.values}
}

// Get returns all entries, in time that grows with their number.
func (t table[K, V]) Get() Query[map[K]V] {
	return query(t.place, driver.Command{Op: driver.HGetAll}, func(r *driver.Reply) (map[K]V, error) {
		m := make(map[K]V, len(r.List)/2)
		return m, t.decodePairs(r.List, func(k K, v V) { m[k] = v })
	})
}

// GetMany returns those of the keys' entries that exist.
func (t table[K, V]) GetMany(keys ...K) Query[map[K]V] {
	if len(keys) == 0 {
		return Query[map[K]V]{read: plan{build: func(s *step) result { return settled(s, map[K]V{}) }}}
	}
	keys = slices.Clone(keys)
	fields, err := t.keys.encodeAll(keys)
	return query(t.place.failing(err), driver.Command{Op: driver.HMGet, Args: fields}, func(r *driver.Reply) (m map[K]V, err error) {
		m = make(map[K]V, len(keys))
		for i := 0; i < len(keys) && err == nil; i++ {
			if r.Found[i] {
				m[keys[i]], err = t.values.decode(r.List[i], nil)
			}
		}
		return m, err
	})
}

// All yields the entries in no order, with a round trip per 1,000 or so. It is no
// snapshot: an entry that exists throughout comes at least once. An error ends it.
func (t table[K, V]) All(ctx context.Context, db *DB) iter.Seq2[Entry[K, V], error] {
	return pages(ctx, db, t.place, driver.HScan, func(r *driver.Reply) ([]Entry[K, V], error) {
		page := make([]Entry[K, V], 0, len(r.List)/2)
		err := t.decodePairs(r.List, func(k K, v V) { page = append(page, Entry[K, V]{k, v}) })
		return page, err
	})
}

// Len returns the number of entries.
func (t table[K, V]) Len() Query[int] { return query(t.place, driver.Command{Op: driver.HLen}, asInt) }

// Set replaces all entries with m. An empty m deletes the key.
func (t table[K, V]) Set(m map[K]V, options ...WriteOption) Action {
	pairs, err := t.encodePairs(m)
	return replace(t.place.failing(err), driver.HSet, pairs, options)
}

// SetMany stores the entries of m, keeps the others, and returns how many are new.
func (t table[K, V]) SetMany(m map[K]V) Command[int] {
	if len(m) == 0 {
		return Command[int]{}
	}
	pairs, err := t.encodePairs(m)
	return command(t.place.failing(err), driver.Command{Op: driver.HSet, Args: pairs}, asInt)
}

// Remove deletes the keys' entries, and returns how many there were.
func (t table[K, V]) Remove(keys ...K) Command[int] {
	return Command[int]{write: t.keys.writeAll(t.place, driver.Command{Op: driver.HDel}, keys, asInt)}
}

// Take returns all entries, and deletes the key.
func (t table[K, V]) Take() Command[map[K]V] { return take(t.place, t.Get()) }

func (t table[K, V]) encodePairs(m map[K]V) ([]string, error) {
	pairs := make([]string, 0, 2*len(m))
	for k, v := range m {
		field, errK := t.keys.encode(k)
		value, errV := t.values.encode(v)
		if err := cmp.Or(errK, errV); err != nil {
			return nil, err
		}
		pairs = append(pairs, field, value)
	}
	return pairs, nil
}

func (t table[K, V]) decodePairs(pairs []string, each func(K, V)) error {
	for i := 0; i < len(pairs); i += 2 {
		k, err := t.keys.decode(pairs[i], pairs)
		if err != nil {
			return err
		}
		v, err := t.values.decode(pairs[i+1], pairs)
		if err != nil {
			return err
		}
		each(k, v)
	}
	return nil
}
