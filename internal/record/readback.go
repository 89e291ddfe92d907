package record

import (
	"reflect"
	"unsafe"

	"github.com/tyke-kv/tyke/internal/form"
)

// Exact reports whether every value of the mapped type reads back as it was written.
func (m *Mapping) Exact() bool { return m.root.exact }

// ReadBack fills the zero value at to as Decode would, after Encode of the value
// at from. The two share the fields that are exact.
func (m *Mapping) ReadBack(from, to unsafe.Pointer) error {
	var e encoder
	if m.root.Key != nil {
		var err error
		if e.pairs, err = m.Encode(from); err != nil {
			return err
		}
	}
	for _, f := range m.root.members {
		if at := unsafe.Add(from, f.offset); f.exact {
			valueAt(f.Type, unsafe.Add(to, f.offset)).Set(valueAt(f.Type, at))
		} else if err := e.field(f, at); err != nil {
			return err
		}
	}
	return m.Decode(e.pairs, to)
}

// isExact reports whether t is sure to lose nothing when it is stored. A time loses
// its zone's name, and a codec or a marshaler may lose anything.
func (c *compiler) isExact(t reflect.Type, seen map[reflect.Type]bool) bool {
	if f := c.leaf(t); f != nil {
		_, scalar := f.(form.Scalar)
		return scalar && !form.HoldsTime(t)
	}
	if seen[t] {
		return true
	}
	switch seen[t] = true; t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return c.isExact(t.Elem(), seen)
	case reflect.Map:
		return c.isExact(t.Key(), seen) && c.isExact(t.Elem(), seen)
	case reflect.Struct:
		for f := range t.Fields() {
			if f.Type.Size() > 0 && (ignored(f) || !c.isExact(f.Type, seen)) {
				return false
			}
		}
		return true
	default:
		return false
	}
}
