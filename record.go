package tyke

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/form"
	"github.com/tyke-kv/tyke/internal/ledger"
	"github.com/tyke-kv/tyke/internal/record"
)

// A Record holds one T, a plain struct or a map, as a hash with a field for each
// of T's. [Field], [NumberField], [MapField] and [Fields] reach parts of it.
//
// A field is stored under the name in its `tyke` tag, else its `redis` tag, else
// its own; the name "-" leaves it out, and the option omitempty leaves out its
// zero value. Nested structs and maps flatten to names such as "Address.City".
// Slices and interfaces take one field each, as JSON. Nil, zero and empty stay
// distinct, and an interface keeps its type: see [DynamicType].
//
// If it is declared with a [TTL], a [SlidingTTL] or as [Loadable], only Set, Save or
// a load creates it. While it is missing, a write of some of its fields stops its
// step with [ErrCheckFailed], so an expired record does not come back in part.
type Record[T any] struct {
	keyed
	plan *recordPlan[T]
}

// A recordPlan is what the handles of one declared Record share.
type recordPlan[T any] struct {
	*record.Mapping
	all     record.Choice
	decode  decoder[T]
	fields  *part
	derived sync.Map // see derive
}

func (r *Record[T]) declare(p *part) *place {
	m, err := record.New(reflect.TypeFor[T](), record.Types{Form: p.fieldForm, Named: p.schema.dynamic})
	if err != nil {
		p.fail(err)
		return &r.place
	}
	all, _ := m.Choose("")
	p.values, p.entire = m, p.loading != nil || p.ttl.Mode != driver.Natural
	r.plan = &recordPlan[T]{Mapping: m, all: all, fields: p.entries(), decode: func(reply *driver.Reply) (v T, err error) {
		if len(reply.List) == 0 {
			return v, ErrNotFound
		}
		err = m.Decode(reply.List, unsafe.Pointer(&v))
		if e, ok := errors.AsType[*record.DecodeError](err); ok {
			err = undecodable(e.Text, reply.List, e.Err)
		}
		return v, err
	}}
	return &r.place
}

// Get returns the record, or [ErrNotFound]. A field that is not stored is zero,
// and a stored one that T lacks is ignored.
func (r Record[T]) Get() Query[T] {
	if r.plan == nil {
		return query[T](r.place, driver.Command{Op: driver.HGetAll}, nil)
	}
	return query(r.place, driver.Command{Op: driver.HGetAll}, r.plan.decode)
}

// Set replaces the record with v, and leaves nothing of what was stored.
func (r Record[T]) Set(v T, options ...WriteOption) Action {
	if r.plan == nil {
		return refusal(r.place)
	}
	pairs, err := r.plan.Encode(unsafe.Pointer(&v))
	return replace(r.place.failing(err), driver.HSet, pairs, options)
}

// ReadBack returns v as Get would after Set(v), without I/O: a time lacks its
// zone's name, a field tagged "-" is zero, and a codec has had its effect. Only such
// parts are encoded; the rest is shared with v. A v that cannot be stored and read
// is [ErrInvalid].
func (r Record[T]) ReadBack(v T) (T, error) {
	switch {
	case r.plan == nil:
		return v, invalid("the record is not declared")
	case r.plan.Exact():
		return v, nil
	}
	both := &[2]T{v} // so that v stays on the stack above
	if err := r.plan.ReadBack(unsafe.Pointer(&both[0]), unsafe.Pointer(&both[1])); err != nil {
		return v, blame(r.Key(), invalid("%w", err))
	}
	return both[1], nil
}

// Take deletes the record, and returns what Get would have returned before.
func (r Record[T]) Take() Command[T] { return take(r.place, r.Get()) }

// Save stores v like Set, but keeps the deadline and the stored fields that T
// lacks, such as those of a newer program. If v has a map, a slice of structs or a
// nil pointer to a struct, it is a transaction that first reads what is stored.
//
// An element of a slice is known only by its value, so changing one that has such
// fields is [ErrInvalid], and so is removing it while adding another. Otherwise
// adding, removing and reordering elements keeps them.
func (r Record[T]) Save(v T) Action {
	if r.plan == nil {
		return refusal(r.place)
	}
	return r.write(r.plan.all.Change(unsafe.Pointer(&v)))
}

// Patch is Save for only the fields in which after differs from before. It reads
// none of them, unless they hold structs in a slice or a map. before should be what
// Get returned, best in the same transaction, and after must not share a changed
// map, slice or pointer with it. If the two are equal, it sends nothing.
func (r Record[T]) Patch(before, after T) Action {
	if r.plan == nil {
		return refusal(r.place)
	}
	return r.writePart(r.plan.Diff(unsafe.Pointer(&before), unsafe.Pointer(&after)))
}

// A Draft holds two copies of a record that share no memory: change After, and
// give both to [Record.Patch].
type Draft[T any] struct{ Before, After T }

// Draft is Get for a record that is about to be changed. With Patch, it is Update
// for a read phase of your own.
func (r Record[T]) Draft() Query[Draft[T]] {
	return query(r.place, driver.Command{Op: driver.HGetAll}, func(reply *driver.Reply) (d Draft[T], err error) {
		if d.Before, err = r.plan.decode(reply); err == nil {
			d.After, err = r.plan.decode(reply)
		}
		return d, err
	})
}

// Update lets change alter the record in a transaction, writes the fields that it
// changed, and returns the result. A missing record is [ErrNotFound]. change may
// run more than once.
func (r Record[T]) Update(change func(*T) error) Command[T] {
	return Compute(func(ctx context.Context, reader Reader) (T, Op, error) {
		d, err := r.Draft().Do(ctx, reader)
		if err == nil {
			err = change(&d.After)
		}
		if err != nil {
			return d.Before, nil, err
		}
		return d.After, r.Patch(d.Before, d.After), nil
	})
}

// ifCreated guards a write of a part of a record that expires or is loaded. If it
// created the record, that part would pass for the whole.
//
//go:noinline
func ifCreated(at place, write plan) plan {
	return plan{bare: write.build == nil, build: func(s *step) result {
		defer s.nest()()
		exists := presence(driver.Command{Op: driver.Exists, Key: s.locate(&at)}, true)
		switch created, verdict := s.ledger.Created(s.Commands, exists.Key); {
		case verdict == ledger.Untouched: // even if the step has removed some fields
			s.Checks = append(s.Checks, exists)
		case !created:
			s.require(&at, exists)
		}
		return write.deferred(s)
	}}
}

// writePart applies a change that is not the whole record.
func (r Record[T]) writePart(c record.Change, err error) Action {
	write := r.write(c, err)
	if r.place.decl.entire && (len(c.Set) > 0 || c.Open()) {
		return Action{ifCreated(r.place, write.write)}
	}
	return write
}

// write applies a change, and keeps the deadline and the other fields.
func (r Record[T]) write(c record.Change, err error) Action {
	if err != nil {
		return refusal(r.place.failing(err))
	}
	nested := r.plan.Nested(c)
	if !c.Open() && len(nested) == 0 {
		return r.apply(c)
	}
	stored := storedFields(r.place, nested, c.Open())
	return Transact(func(ctx context.Context, reader Reader) (Op, error) {
		pairs, err := stored.Do(ctx, reader)
		if err != nil {
			return nil, err
		}
		kept, err := r.plan.Keep(c, pairs)
		if err != nil {
			return refusal(r.place.failing(err)), nil //nolint:nilerr // the refusal carries it
		}
		return r.apply(r.plan.Sweep(kept, pairs)), nil
	})
}

// storedFields reads the names and texts of some fields of a hash, or of all.
func storedFields(at place, names []string, all bool) Query[[]string] {
	if all {
		return query(at, driver.Command{Op: driver.HGetAll}, func(reply *driver.Reply) ([]string, error) { return reply.List, nil })
	}
	// Unlike a read of several fields, that of one can follow a write of it in its step.
	pairs := Each(names, func(name string) Query[[]string] {
		return query(at, driver.Command{Op: driver.HGet, Field: name}, func(reply *driver.Reply) ([]string, error) {
			return []string{name, reply.Str}, nil
		})
	})
	return Transform(pairs, func(pairs [][]string) ([]string, error) { return slices.Concat(pairs...), nil })
}

func (r Record[T]) apply(c record.Change) Action {
	set := action(r.place, driver.Command{Op: driver.HSet, Args: c.Set})
	remove := action(r.place, driver.Command{Op: driver.HDel, Args: c.Delete})
	switch {
	case len(c.Set) == 0 && len(c.Delete) == 0:
		return Action{}
	case len(c.Delete) == 0:
		return set
	case len(c.Set) == 0:
		return remove
	}
	return Atomic(set, remove)
}

// refusal is a write that is never sent, for the reason that at holds.
func refusal(at place) Action { return action(at, driver.Command{Op: driver.Delete}) }

// DynamicType lets the interface fields of a schema's records hold a T, a []T or a
// map[string]T. The name is stored with each value, so it must not change. To
// choose T's stored form, also give it a [TypeCodec].
//
// Booleans, numbers, strings, []byte, time.Time, time.Duration, *big.Int, and
// slices and maps of those or of any need no registration. [NewSchema] panics if
// the name is taken, or has other characters than letters, digits and "_-./".
func DynamicType[T any](name string) SchemaOption {
	return SchemaOption{func(s *Schema) {
		err := record.CheckName(name, reflect.TypeFor[T]())
		if other := s.dynamic[name]; other != nil {
			err = fmt.Errorf("the name %q is that of %v", name, other)
		}
		if err != nil {
			panic(fmt.Sprintf("tyke: dynamic type %v: %v", reflect.TypeFor[T](), err))
		}
		s.dynamic[name] = reflect.TypeFor[T]()
	}}
}

// fieldForm is schemaCodec for a record's fields, whose types are not known to
// the compiler. It returns nil where the default applies.
func (d *declaration) fieldForm(t reflect.Type) form.Form {
	if f := d.schema.forms[t]; f != nil {
		return f
	}
	if isShape(t) {
		return record.Optional{Form: referenceForm{d.refer(t)}}
	}
	return nil
}
