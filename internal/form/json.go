package form

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/tyke-kv/tyke/internal/driver"
)

// JSON returns the form that stores t as encoding/json does, and refuses the
// values that would read back changed.
func JSON(t reflect.Type) (Form, error) { return newJSON(t, false) }

type jsonForm struct {
	typ       reflect.Type
	canonical bool
	risky     bool   // some values of the type do not survive, so each is tried
	unbounded bool   // its values can nest to any depth
	zones     *zones // nil unless it holds times
}

func newJSON(t reflect.Type, canonical bool) (Form, error) {
	s := survey{canonical: canonical, open: map[reflect.Type]bool{}, marshalers: map[reflect.Type]bool{}, fields: map[reflect.Type][]int{}}
	if err := s.visit(t); err != nil {
		return nil, err
	}
	f := jsonForm{typ: t, canonical: canonical, risky: s.risky || s.unbounded, unbounded: s.unbounded}
	if s.times {
		f.zones = &zones{s.marshalers, s.fields}
	}
	return f, nil
}

func (jsonForm) String() string { return "json" }

func (f jsonForm) Encode(p unsafe.Pointer) (string, error) {
	v := reflect.NewAt(f.typ, p).Elem()
	if f.unbounded && deeper(v, maxDepth) {
		return "", TooDeep(maxDepth)
	}
	if f.canonical {
		v = addressable(v)
		normalize(v)
	}
	text, err := marshal(v)
	if err != nil {
		return "", Brief(err)
	}
	// The escape is what invalid UTF-8 turns into.
	if f.risky || strings.Contains(text, `\ufffd`) {
		back := reflect.New(f.typ)
		if err := f.Decode(text, back.UnsafePointer()); err != nil {
			return "", fmt.Errorf("its JSON would not read back: %w", err)
		}
		if path, differs := difference(v, back.Elem()); differs {
			return "", Brief(fmt.Errorf("JSON would not read back equal: %v%s", f.typ, path))
		}
	}
	return text, nil
}

func (f jsonForm) Decode(text string, p unsafe.Pointer) error {
	v := reflect.NewAt(f.typ, p)
	err := json.Unmarshal([]byte(text), v.Interface())
	if err == nil && f.zones != nil {
		f.zones.fix(v.Elem())
	}
	return Brief(err)
}

// marshal goes through v's address, so that methods on the pointer count.
func marshal(v reflect.Value) (string, error) { return Marshal(v.Addr().Interface()) }

// Marshal returns v as JSON, with no escapes for the sake of HTML.
func Marshal(v any) (string, error) {
	var text strings.Builder
	e := json.NewEncoder(&text)
	e.SetEscapeHTML(false)
	err := e.Encode(v)
	return strings.TrimSuffix(text.String(), "\n"), err
}

// maxDepth is how many slices, maps, structs, pointers and interfaces may lie inside
// each other. encoding/json would write any depth, until the stack overflows.
const maxDepth = 10_000

// TooDeep is the error for a value with more than that many levels.
func TooDeep(levels int) error {
	return fmt.Errorf("%w: nested more than %d deep, or contains itself", driver.ErrTooLarge, levels)
}

// deeper reports whether what JSON would write of v has more than that many levels.
func deeper(v reflect.Value, levels int) bool {
	kind := v.Kind()
	switch kind {
	case reflect.Pointer, reflect.Interface, reflect.Struct, reflect.Array, reflect.Slice, reflect.Map:
	default:
		return false
	}
	switch t := v.Type(); {
	case levels == 0:
		return true
	case t.PkgPath() != "" && marshals(t): // other types are walked, which spares most the lookup
	case kind == reflect.Pointer || kind == reflect.Interface:
		return deeper(v.Elem(), levels-1)
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if f := t.Field(i); (f.IsExported() || f.Anonymous) && !skipped(f) && deeper(v.Field(i), levels-1) {
				return true
			}
		}
	case t.Elem().Kind() != reflect.Uint8:
		for _, element := range v.Seq2() {
			if deeper(element, levels-1) {
				return true
			}
		}
	}
	return false
}

// addressable returns a shallow copy of v.
func addressable(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// field returns a field of an addressable struct, usable even if it is an
// embedded struct of an unexported type.
func field(v reflect.Value, i int) reflect.Value {
	f := v.Field(i)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}

// normalize moves v's times to UTC and its negative zeros to zero.
func normalize(v reflect.Value) {
	switch t := v.Type(); {
	case IsTime(t):
		at := (*time.Time)(v.Addr().UnsafePointer())
		*at = at.UTC()
	case v.CanFloat() && v.Float() == 0:
		v.SetZero()
	case marshals(t):
	case t.Kind() == reflect.Array:
		for i := range v.Len() {
			normalize(v.Index(i))
		}
	case t.Kind() == reflect.Struct:
		for i := range v.NumField() {
			normalize(field(v, i))
		}
	}
}

func marshals(t reflect.Type) bool { return jsonMethods.on(t) || textMethods.on(t) }

// difference finds where b, which was read back from JSON, departs from a.
func difference(a, b reflect.Value) (where string, differs bool) {
	t := a.Type()
	if t.Kind() == reflect.Struct && !a.CanAddr() {
		a = addressable(a)
	}
	if t.Kind() == reflect.Struct && !b.CanAddr() {
		b = addressable(b)
	}
	switch {
	case t != b.Type():
		return fmt.Sprintf(" would turn from %v into %v", t, b.Type()), true
	case t == timeType:
		x, y := (*time.Time)(a.Addr().UnsafePointer()), (*time.Time)(b.Addr().UnsafePointer())
		return " would move, as RFC 3339 lacks its zone's offset", !x.Equal(*y)
	case marshals(t):
		x, _ := marshal(addressable(a))
		y, _ := marshal(addressable(b))
		return " would change", x != y
	}
	if t.Kind() == reflect.String && !utf8.ValidString(a.String()) {
		return " is not valid UTF-8", true
	}
	switch t.Kind() {
	case reflect.Struct:
		return fieldDifference(a, b)
	case reflect.Array:
		return elementDifference(a, b)
	case reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map:
		return referentDifference(a, b)
	default:
		return " would change", !a.Equal(b)
	}
}

// inside puts a step before a path, of which it keeps only what an error can show.
func inside(step, where string) string { return step + where[:min(len(where), briefLimit)] }

func fieldDifference(a, b reflect.Value) (string, bool) {
	for f := range a.Type().Fields() {
		if skipped(f) {
			continue
		}
		if where, differs := difference(field(a, f.Index[0]), field(b, f.Index[0])); differs {
			return inside("."+f.Name, where), true
		}
	}
	return "", false
}

func elementDifference(a, b reflect.Value) (string, bool) {
	for i := range a.Len() {
		if where, differs := difference(a.Index(i), b.Index(i)); differs {
			return inside(fmt.Sprintf("[%d]", i), where), true
		}
	}
	return "", false
}

func referentDifference(a, b reflect.Value) (string, bool) {
	switch kind := a.Kind(); {
	case a.IsNil() || b.IsNil():
		return " would lose the difference between nil and empty", a.IsNil() != b.IsNil()
	case kind == reflect.Pointer || kind == reflect.Interface:
		return difference(a.Elem(), b.Elem())
	case a.Len() != b.Len():
		return " would change length", true
	case kind == reflect.Slice && a.Type().Elem().Kind() == reflect.Uint8:
		return " would change", !bytes.Equal(a.Bytes(), b.Bytes())
	case kind == reflect.Slice:
		return elementDifference(a, b)
	}
	for key, x := range a.Seq2() {
		where, differs := " has a key that would change", true
		if y := b.MapIndex(key); y.IsValid() {
			where, differs = difference(x, y)
		}
		if differs {
			return inside("["+Quote(fmt.Sprint(key))+"]", where), true
		}
	}
	return "", false
}
