package tyke

import (
	"reflect"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/form"
)

// A Value holds one T: in a key, in a hash entry or in a field.
type Value[T any] struct{ cell[T] }

func (v *Value[T]) declare(p *part) *place {
	if p.compact {
		v.kind = newKind[T](form.Typed[T]{Form: p.slotForm(reflect.TypeFor[T]())})
	} else {
		v.kind = newKind(valueCodec[T](p))
	}
	return &v.place
}

// A cell is what a Value and a Number have in common.
type cell[T any] struct {
	keyed
	kind *kind[T]
}

func (cell[T]) scalar() {}

// Get returns the value. A missing Value is [ErrNotFound]; a missing Number is 0.
func (c cell[T]) Get() (q Query[T]) {
	q.read.onCell(&c.place, driver.Get, driver.HGet, c.kind.orNone().one)
	return q
}

// Set stores v.
func (c cell[T]) Set(v T, options ...WriteOption) (a Action) {
	a.write.onCell(&c.place, driver.Set, driver.HPut, nil).carrying(c.kind.encode(v)).overwrites(options)
	return a
}

// SetIfAbsent stores v unless there is a value, and reports whether it did.
func (c cell[T]) SetIfAbsent(v T, options ...WriteOption) Command[bool] {
	if c.place.storage() == inSlot {
		return onlyIf(c.place.slotHolds(""), c.Set(v, options...))
	}
	var set Command[bool]
	set.write.cmd.Flags = driver.IfAbsent
	set.write.onCell(&c.place, driver.Set, driver.HPut, asBool).carrying(c.kind.encode(v)).overwrites(options)
	return set
}

// Swap stores v, and returns what Get would have returned before.
func (c cell[T]) Swap(v T, options ...WriteOption) Command[T] {
	return Command[T]{write: followedBy(c.Get().read, c.Set(v, options...).write)}
}

// Take deletes the value, and returns what Get would have returned before.
func (c cell[T]) Take() Command[T] { return take(c.place, c.Get()) }

// DeleteIfEqual deletes the value if its stored form is that of v, and reports
// whether it did.
func (c cell[T]) DeleteIfEqual(v T) Command[bool] {
	text, err := c.kind.encode(v)
	if c.place.storage() == inSlot {
		return c.place.failing(err).zeroSlotIf(text)
	}
	var remove Command[bool]
	remove.write.onCell(&c.place, driver.DeleteIf, driver.HDeleteIf, asBool).carrying(text, err).writes()
	return remove
}

// MustEqual stops its step with [ErrCheckFailed] unless the stored form is that
// of want. A missing value equals nothing.
func (v Value[T]) MustEqual(want T) Action {
	text, err := v.kind.encode(want)
	if v.place.storage() == inSlot {
		return expect(v.place, v.place.failing(err).slotHolds(text), func(holds bool) bool { return holds })
	}
	return require(v.place.failing(err), driver.Check{Command: v.place.on(driver.Get, driver.HGet), Want: driver.Reply{Str: text}})
}

// on returns the command that suits where a cell is stored.
func (p *place) on(keyOp, fieldOp driver.Op) driver.Command {
	return new(plan).onCell(p, keyOp, fieldOp, nil).cmd
}

// onCell is aim for the command that suits where a cell is stored.
//
//go:noinline
func (p *plan) onCell(at *place, keyOp, fieldOp driver.Op, decode decoding) *plan {
	if at.decl == nil {
		at = &nowhere
	}
	switch p.at, p.decode = *at, decode; at.decl.storage {
	case inField:
		p.cmd.Op, p.cmd.Field = fieldOp, at.field
	case inSlot:
		p.cmd = at.onSlot(keyOp)
	default:
		p.cmd.Op = keyOp
	}
	return p
}

// carrying gives a command its encoded value.
//
//go:noinline
func (p *plan) carrying(text string, err error) *plan {
	if p.cmd.Value = text; err != nil {
		p.at = p.at.failing(err)
	}
	return p
}
