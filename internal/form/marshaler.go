package form

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"time"
	"unsafe"
)

// methods is the pair of interfaces by which a type converts itself.
type methods struct{ marshal, unmarshal reflect.Type }

var (
	textMethods   = methods{reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextUnmarshaler]()}
	binaryMethods = methods{reflect.TypeFor[encoding.BinaryMarshaler](), reflect.TypeFor[encoding.BinaryUnmarshaler]()}
	jsonMethods   = methods{reflect.TypeFor[json.Marshaler](), reflect.TypeFor[json.Unmarshaler]()}
	timeType      = reflect.TypeFor[time.Time]()
)

// on reports whether a variable of type t has both methods.
func (m methods) on(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(m.marshal) && p.Implements(m.unmarshal)
}

// eitherOn reports whether a variable of type t has one method or both.
func (m methods) eitherOn(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(m.marshal) || p.Implements(m.unmarshal)
}

// borrowed returns an error if t's methods may be those of an embedded field
// that is not all of t, and so would drop the other fields or meet a nil.
func (m methods) borrowed(t reflect.Type) error {
	if t.Kind() != reflect.Struct {
		return nil
	}
	for f := range t.Fields() {
		switch {
		case !f.Anonymous:
		case f.Type.Implements(m.marshal) && !m.on(f.Type), m.on(f.Type) && f.Type.Size() < t.Size():
			return fmt.Errorf("%v embeds %v, whose marshaler does not store all of it: give the field a name, or the type a codec", t, f.Type)
		case m.on(f.Type):
			return m.borrowed(f.Type)
		}
	}
	return nil
}

// OwnJSON reports whether t converts all of itself to and from JSON.
func OwnJSON(t reflect.Type) bool { return jsonMethods.on(t) && jsonMethods.borrowed(t) == nil }

// HoldsTime reports whether t is a time.Time in memory: that type, one defined
// from it, or a struct that embeds one and has no other field.
func HoldsTime(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	return t.ConvertibleTo(timeType) || t.NumField() == 1 && t.Field(0).Anonymous && HoldsTime(t.Field(0).Type)
}

// IsTime reports whether t holds a time and has no text of its own for it.
func IsTime(t reflect.Type) bool {
	if !HoldsTime(t) {
		return false
	}
	if !textMethods.on(t) {
		return true
	}
	probe := time.Date(2001, 2, 3, 4, 5, 6, 7, time.FixedZone("", 3600))
	text, _ := marshaler{t}.Encode(unsafe.Pointer(&probe))
	return text == probe.Format(time.RFC3339Nano)
}

// marshaler is the form of a type that converts itself to and from text.
type marshaler struct{ typ reflect.Type }

func (marshaler) String() string { return "text" }

func (f marshaler) Encode(p unsafe.Pointer) (string, error) {
	m, _ := reflect.TypeAssert[encoding.TextMarshaler](reflect.NewAt(f.typ, p))
	text, err := m.MarshalText()
	return string(text), Brief(err)
}

func (f marshaler) Decode(text string, p unsafe.Pointer) error {
	u, _ := reflect.TypeAssert[encoding.TextUnmarshaler](reflect.NewAt(f.typ, p))
	return Brief(u.UnmarshalText([]byte(text)))
}

// binary is the form of a type that converts itself to and from bytes.
type binary struct{ typ reflect.Type }

func (binary) String() string { return "binary" }

func (f binary) Encode(p unsafe.Pointer) (string, error) {
	m, _ := reflect.TypeAssert[encoding.BinaryMarshaler](reflect.NewAt(f.typ, p))
	data, err := m.MarshalBinary()
	return string(data), Brief(err)
}

func (f binary) Decode(text string, p unsafe.Pointer) error {
	u, _ := reflect.TypeAssert[encoding.BinaryUnmarshaler](reflect.NewAt(f.typ, p))
	return Brief(u.UnmarshalBinary([]byte(text)))
}

// HalfBinary returns an error if t, or what it points to, can write a binary form
// but not read it. Other clients store that form, which no default would understand.
func HalfBinary(t reflect.Type) error {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if reflect.PointerTo(t).Implements(binaryMethods.marshal) && !binaryMethods.on(t) && !textMethods.on(t) {
		return fmt.Errorf("%v has MarshalBinary but no UnmarshalBinary: add that, or name a codec such as codec.JSON", t)
	}
	return nil
}
