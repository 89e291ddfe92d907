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
func (c cell[T]) Get() Query[T] {
	return query(c.place, c.place.on(driver.Get, driver.HGet), c.kind.orNone().one)
}

// Set stores v.
func (c cell[T]) Set(v T, options ...WriteOption) Action {
	at, cmd := c.kind.carrying(c.place, driver.Set, driver.HPut, v)
	return Action{overwrite(at, cmd, options, nil)}
}

// SetIfAbsent stores v unless there is a value, and reports whether it did.
func (c cell[T]) SetIfAbsent(v T, options ...WriteOption) Command[bool] {
	if c.place.storage() == inSlot {
		return onlyIf(c.place.slotHolds(""), c.Set(v, options...))
	}
	at, cmd := c.kind.carrying(c.place, driver.Set, driver.HPut, v)
	cmd.Flags = driver.IfAbsent
	return Command[bool]{write: overwrite(at, cmd, options, asBool)}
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
	at, cmd := c.kind.carrying(c.place, driver.DeleteIf, driver.HDeleteIf, v)
	if c.place.storage() == inSlot {
		return at.zeroSlotIf(cmd.Value)
	}
	return command(at, cmd, asBool)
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
	switch p.storage() {
	case inField:
		return driver.Command{Op: fieldOp, Field: p.field}
	case inSlot:
		return p.onSlot(keyOp)
	default:
		return driver.Command{Op: keyOp}
	}
}

// carrying returns a write of v to a cell.
func (k *kind[T]) carrying(at place, keyOp, fieldOp driver.Op, v T) (place, driver.Command) {
	cmd := at.on(keyOp, fieldOp)
	var err error
	cmd.Value, err = k.encode(v)
	return at.failing(err), cmd
}
