package documents

import (
	"reflect"
	"strings"
)

// copyFields copies the named fields between two pointers to documents.
func copyFields(dst, src any, names []string) error {
	to, from := reflect.ValueOf(dst).Elem(), reflect.ValueOf(src).Elem()
	for _, name := range names {
		if to.Kind() == reflect.Map {
			key := reflect.ValueOf(name)
			to.SetMapIndex(key, from.MapIndex(key))
			continue
		}
		path, ok := fieldPath(to.Type(), name)
		if !ok || !copyField(to, from, path) {
			return invalid("%v has no field %.100q", to.Type(), name)
		}
	}
	return nil
}

// fieldPath resolves a dotted name.
func fieldPath(t reflect.Type, name string) (path []int, ok bool) {
	for step := range strings.SplitSeq(name, ".") {
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if t.Kind() != reflect.Struct {
			return nil, false
		}
		f, ok := t.FieldByName(step)
		if !ok || !f.IsExported() {
			return nil, false
		}
		t, path = f.Type, append(path, f.Index...)
	}
	return path, true
}

// copyField reports whether the field can be set. Behind a nil pointer, it is zero.
func copyField(to, from reflect.Value, path []int) bool {
	for _, i := range path {
		if to.Kind() == reflect.Pointer {
			if !to.CanSet() {
				return false
			}
			own := reflect.New(to.Type().Elem()) // an earlier name may have made it from's
			if !to.IsNil() {
				own.Elem().Set(to.Elem())
			}
			if to.Set(own); from.IsNil() {
				from = reflect.New(to.Type().Elem())
			}
			to, from = own.Elem(), from.Elem()
		}
		to, from = to.Field(i), from.Field(i)
	}
	to.Set(from)
	return true
}
