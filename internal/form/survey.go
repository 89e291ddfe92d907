package form

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
)

// A survey finds out whether JSON can hold a type.
type survey struct {
	canonical  bool
	risky      bool                   // it holds only some of the values
	unbounded  bool                   // its values can nest to any depth
	open       map[reflect.Type]bool  // the types met; true while inside one
	marshalers map[reflect.Type]bool  // those that convert themselves; true for plain times
	fields     map[reflect.Type][]int // of each other struct, those that JSON has
	times      bool                   // it holds a plain time
}

func (s *survey) visit(t reflect.Type) error {
	if inside, met := s.open[t]; met {
		s.unbounded = s.unbounded || inside
		return nil
	}
	s.open[t] = true
	defer func() { s.open[t] = false }()

	for _, m := range []methods{jsonMethods, textMethods} {
		if m.eitherOn(t) {
			s.risky = true
		}
		if m.on(t) {
			s.marshalers[t] = plainTime(t)
			s.times = s.times || s.marshalers[t]
			return m.borrowed(t)
		}
	}
	switch kind := t.Kind(); kind {
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.Uintptr, reflect.UnsafePointer:
		return fmt.Errorf("%v cannot be stored", t)
	case reflect.Struct:
		return s.visitFields(t)
	case reflect.Array:
		return s.visit(t.Elem())
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		if s.canonical && (kind != reflect.Pointer || !marshals(t.Elem())) {
			return fmt.Errorf("%v has no canonical form", t)
		}
		return s.visitReference(t)
	default:
		s.risky = s.risky || t.PkgPath() == "encoding/json" // an empty json.Number becomes 0
		return nil
	}
}

func (s *survey) visitReference(t reflect.Type) error {
	switch t.Kind() {
	case reflect.Interface:
		s.risky, s.unbounded = true, true
		if t.NumMethod() > 0 {
			return fmt.Errorf("%v is an interface, and JSON does not keep the type behind it", t)
		}
		return nil
	case reflect.Map:
		key := t.Key()
		if IsTime(key) {
			s.marshalers[key], s.times = true, true
		}
		if textMethods.eitherOn(key) {
			s.risky = true
		} else if zero := reflect.Zero(key); !zero.CanInt() && !zero.CanUint() && key.Kind() != reflect.String {
			return fmt.Errorf("JSON cannot hold the keys of %v", t)
		}
	case reflect.Pointer:
		switch t.Elem().Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			s.risky = true // a pointer to nil is null too
		default:
		}
		if t.Elem() == t {
			return fmt.Errorf("%v cannot be stored", t)
		}
	default:
	}
	return s.visit(t.Elem())
}

func (s *survey) visitFields(t reflect.Type) error {
	names := map[string]bool{}
	for f := range t.Fields() {
		if skipped(f) {
			if s.canonical && f.Name != "_" && f.Type.Size() > 0 {
				return fmt.Errorf("%v has no canonical form: values that differ in %s would share one", t, f.Name)
			}
			continue
		}
		s.fields[t] = append(s.fields[t], f.Index[0])
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if !f.IsExported() && (!f.Anonymous || f.Type.Kind() != reflect.Struct) {
			return fmt.Errorf("%v has the unexported field %s, which would be lost", t, f.Name)
		}
		if err := s.visit(f.Type); err != nil {
			return fmt.Errorf("field %s: %w", f.Name, err)
		}
		// An embedded field's own can be hidden, a name with odd characters is
		// ignored, and omitempty does not tell nil from empty.
		_, scalar := ByKind(f.Type)
		odd := strings.ContainsFunc(name, func(r rune) bool { return r > 'z' || strings.ContainsRune("\"'\\`", r) })
		s.risky = s.risky || f.Anonymous || odd || options != "" && (!scalar || f.Type.Kind() == reflect.Slice || options != "omitempty")
		name = cmp.Or(name, f.Name)
		if names[name] {
			return fmt.Errorf("%v has two fields with the JSON name %q", t, name)
		}
		names[name] = true
	}
	return nil
}

// skipped reports whether JSON may leave f out: it holds nothing, or is tagged so.
func skipped(f reflect.StructField) bool {
	return f.Tag.Get("json") == "-" || f.Name == "_" || !f.IsExported() && f.Type.Size() == 0
}
