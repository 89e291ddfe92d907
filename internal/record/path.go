package record

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unsafe"
)

// A Path names a field of a struct as Go does, such as "Address.City", with
// embedded structs spelt out. The empty path is the struct itself.
type Path string

func (p Path) child(name string) Path {
	if p == "" {
		return Path(name)
	}
	return p + "." + Path(name)
}

// contains reports whether other is p or lies inside it.
func (p Path) contains(other Path) bool {
	rest, ok := strings.CutPrefix(string(other), string(p))
	return ok && (p == "" || rest == "" || rest[0] == '.')
}

// Locate returns the paths of the fields whose addresses choose returns, given
// a pointer to a value of type t in which no pointer to a struct is nil.
func Locate(t reflect.Type, choose func(record unsafe.Pointer) []any) ([]Path, error) {
	s := sample{found: map[spot]Path{}, open: map[reflect.Type]bool{}}
	record := reflect.New(t).UnsafePointer()
	s.fill(t, record, "")
	var paths []Path
	for _, chosen := range choose(record) {
		v := reflect.ValueOf(chosen)
		if v.Kind() != reflect.Pointer {
			return nil, fmt.Errorf("a %T was chosen, not the address of a field", chosen)
		}
		path, ok := s.found[spot{v.Type().Elem(), v.UnsafePointer()}]
		if !ok {
			return nil, fmt.Errorf("the chosen %T does not point to a stored field of %v", chosen, t)
		}
		paths = append(paths, path)
	}
	if len(paths) == 0 {
		return nil, errors.New("no field was chosen")
	}
	return paths, nil
}

// A sample knows where each field of one value lies.
type sample struct {
	found map[spot]Path
	open  map[reflect.Type]bool
}

type spot struct {
	typ reflect.Type
	at  unsafe.Pointer
}

func (s sample) fill(t reflect.Type, p unsafe.Pointer, path Path) {
	s.found[spot{t, p}] = path
	if t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct {
		target := reflect.New(t.Elem()).UnsafePointer()
		*(*unsafe.Pointer)(p) = target
		t, p = t.Elem(), target
	}
	if t.Kind() != reflect.Struct || s.open[t] {
		return
	}
	s.open[t] = true
	defer delete(s.open, t)
	for f := range t.Fields() {
		if !ignored(f) && (f.IsExported() || f.Anonymous) {
			s.fill(f.Type, unsafe.Add(p, f.Offset), path.child(f.Name))
		}
	}
}
