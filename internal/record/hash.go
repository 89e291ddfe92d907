package record

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/tyke-kv/tyke/internal/form"
)

// Encode returns the names and texts, alternating, of the value at p. There is
// always at least one pair, so that the hash exists.
func (m *Mapping) Encode(p unsafe.Pointer) ([]string, error) {
	e := encoder{pairs: make([]string, 0, 2*len(m.fields)+2)}
	var err error
	switch {
	case m.root.Key == nil:
		err = e.group(m.root, p)
	case isNil(p):
		e.add(rootMarker, nilMarker)
	default:
		err = e.entries(m.root, p)
	}
	return e.pairs, err
}

type encoder struct {
	pairs []string
	texts []byte // backs the texts of the scalars; only ever appended to
}

func (e *encoder) add(name, text string) { e.pairs = append(e.pairs, name, text) }

func (e *encoder) group(g *Field, base unsafe.Pointer) error {
	before := len(e.pairs)
	for _, f := range g.members {
		if err := e.field(f, unsafe.Add(base, f.offset)); err != nil {
			return err
		}
	}
	if len(e.pairs) == before {
		e.add(g.Name, emptyMarker)
	}
	return nil
}

func (e *encoder) field(f *Field, p unsafe.Pointer) (err error) {
	var text string
	switch {
	case f.omits(p):
		return nil
	case f.isScalar && !f.scalar.Raw():
		text, err = e.scalar(f.scalar, p)
	case f.Key != nil:
		return e.entries(f, p)
	case f.Form == nil:
		return e.group(f, *(*unsafe.Pointer)(p))
	default:
		text, err = f.Form.Encode(p)
	}
	if err != nil {
		return fieldError(f.Name, err)
	}
	e.add(f.Name, text)
	return nil
}

// omits reports whether the value at p is stored as no field at all.
func (f *Field) omits(p unsafe.Pointer) bool {
	return f.nullable && isNil(p) || f.omitEmpty && valueAt(f.Type, p).IsZero()
}

// scalar encodes into a shared buffer, to spare an allocation per field.
func (e *encoder) scalar(s form.Scalar, p unsafe.Pointer) (_ string, err error) {
	if e.texts == nil {
		e.texts = make([]byte, 0, 96)
	}
	start := len(e.texts)
	if e.texts, err = s.Append(e.texts, p); err != nil {
		return "", err
	}
	return unsafe.String(&e.texts[start], len(e.texts)-start), nil
}

func (e *encoder) entries(f *Field, p unsafe.Pointer) error {
	m := valueAt(f.Type, p)
	if m.Len() == 0 {
		e.add(f.Name, emptyMarker)
	}
	e.pairs = slices.Grow(e.pairs, 2*m.Len())
	var failed error
	err := eachEntry(m, f.Key, func(key string, value reflect.Value) error {
		name := f.Entry(key)
		text, err := f.Form.Encode(addressOf(value))
		if err != nil {
			failed = fieldError(name, err)
		}
		e.add(name, text)
		return failed
	})
	if err != nil && failed == nil {
		return fieldError(f.Name, err)
	}
	return err
}

// Entry returns the stored name of the map's entry whose key has that text.
func (f *Field) Entry(key string) string {
	if f.parent == nil && strings.HasPrefix(key, rootMarker) {
		return rootMarker + key
	}
	return f.prefix + key
}

// eachEntry visits a map's entries, giving each key's text and an addressable
// copy of its value.
func eachEntry(m reflect.Value, keys form.Form, visit func(key string, value reflect.Value) error) error {
	key, value := newValue(m.Type().Key()), newValue(m.Type().Elem())
	var seen map[string]bool
	if s, ok := keys.(form.Scalar); !ok || s.String() == "time" {
		seen = make(map[string]bool, m.Len()) // distinct keys can share a text
	}
	for entry := m.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		value.SetIterValue(entry)
		text, err := keys.Encode(addressOf(key))
		if err != nil {
			return err
		}
		if seen[text] {
			return fmt.Errorf("two keys are both stored as %s", form.Quote(text))
		}
		if seen != nil {
			seen[text] = true
		}
		if err := visit(text, value); err != nil {
			return err
		}
	}
	return nil
}

// Decode fills the zero value at p from names and texts, and ignores the names
// that it does not know.
func (m *Mapping) Decode(pairs []string, p unsafe.Pointer) error {
	if m.root.Key != nil {
		return m.decodeMap(pairs, p)
	}
	next := 0 // a small hash keeps the order in which it was written
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		name, text := pairs[0], pairs[1]
		var f *Field
		if next < len(m.fields) && m.fields[next].Name == name {
			f = m.fields[next]
		} else if f = m.owner(name); f == nil || f == m.root {
			continue
		}
		next = f.index + 1
		if err := f.decode(name, text, p); err != nil {
			return &DecodeError{text, fieldError(name, err)}
		}
	}
	return nil
}

// A DecodeError is the error of [Mapping.Decode].
type DecodeError struct {
	Text string // of the field at fault
	Err  error
}

func (e *DecodeError) Error() string { return e.Err.Error() }

// owner returns the field that a stored name belongs to, or nil.
func (m *Mapping) owner(name string) *Field {
	if f := m.byName[name]; f != nil {
		return f
	}
	for _, f := range m.maps {
		if strings.HasPrefix(name, f.prefix) {
			return f
		}
	}
	return nil
}

func (f *Field) decode(name, text string, record unsafe.Pointer) error {
	p := f.reach(record)
	switch {
	case f.isScalar:
		return f.scalar.Decode(text, p)
	case f.Form == nil:
		f.allocate(p)
		return nil
	case f.Key == nil:
		return f.Form.Decode(text, p)
	}
	entries := valueAt(f.Type, p)
	if entries.IsNil() {
		entries.Set(reflect.MakeMap(f.Type))
	}
	if name != f.Name {
		return f.decodeEntry(entries, name[len(f.prefix):], text)
	}
	if text != emptyMarker {
		return fmt.Errorf("%s is stored where a map should have a field per key", form.Quote(text))
	}
	return nil
}

// reach returns the field's address, allocating the groups around it.
func (f *Field) reach(record unsafe.Pointer) unsafe.Pointer {
	if g := f.parent; g.parent != nil {
		record = g.allocate(g.reach(record))
	}
	return unsafe.Add(record, f.offset)
}

// allocate makes the group's pointer at p not nil, and returns it.
func (f *Field) allocate(p unsafe.Pointer) unsafe.Pointer {
	if isNil(p) {
		*(*unsafe.Pointer)(p) = reflect.New(f.Type.Elem()).UnsafePointer()
	}
	return *(*unsafe.Pointer)(p)
}

func (m *Mapping) decodeMap(pairs []string, p unsafe.Pointer) error {
	if len(pairs) == 2 && pairs[0] == rootMarker && pairs[1] == nilMarker {
		return nil
	}
	entries := valueAt(m.root.Type, p)
	entries.Set(reflect.MakeMapWithSize(m.root.Type, len(pairs)/2))
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		key := pairs[0]
		if key == rootMarker {
			continue
		}
		if strings.HasPrefix(key, rootMarker+rootMarker) {
			key = key[len(rootMarker):]
		}
		if err := m.root.decodeEntry(entries, key, pairs[1]); err != nil {
			return &DecodeError{pairs[1], fieldError(pairs[0], err)}
		}
	}
	return nil
}

func (f *Field) decodeEntry(entries reflect.Value, key, text string) error {
	value := newValue(f.Type.Elem())
	if err := f.Form.Decode(text, addressOf(value)); err != nil {
		return err
	}
	return putEntry(entries, f.Key, key, value)
}

func putEntry(m reflect.Value, keys form.Form, text string, value reflect.Value) error {
	key := newValue(m.Type().Key())
	if err := keys.Decode(text, addressOf(key)); err != nil {
		return err
	}
	if !key.Comparable() {
		return errors.New("a list or a map cannot be a map's key")
	}
	m.SetMapIndex(key, value)
	return nil
}

func fieldError(name string, err error) error {
	return fmt.Errorf("field %s: %w", form.Quote(name), err)
}

func isNil(p unsafe.Pointer) bool { return *(*unsafe.Pointer)(p) == nil }

func valueAt(t reflect.Type, p unsafe.Pointer) reflect.Value { return reflect.NewAt(t, p).Elem() }

func newValue(t reflect.Type) reflect.Value { return reflect.New(t).Elem() }

func addressOf(v reflect.Value) unsafe.Pointer { return unsafe.Pointer(v.UnsafeAddr()) }
