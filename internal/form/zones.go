package form

import (
	"reflect"
	"strconv"
	"time"
	"unsafe"
)

// zones takes the machine's zone out of decoded JSON. encoding/json puts a time in
// time.Local if its offset happens to match, and calendar arithmetic on it would
// then differ between machines.
type zones struct {
	// These are as a survey finds them.
	marshalers map[reflect.Type]bool
	fields     map[reflect.Type][]int
}

// plainTime reports whether t is a time with the JSON of a time.Time. One with
// JSON of its own may store its zone.
func plainTime(t reflect.Type) bool {
	if !IsTime(t) {
		return false
	}
	probe := time.Date(2001, 2, 3, 4, 5, 6, 7, time.FixedZone("", 3600))
	text := Sample(func() (string, error) { return marshal(reflect.NewAt(t, unsafe.Pointer(&probe)).Elem()) })
	return text == strconv.Quote(probe.Format(time.RFC3339Nano))
}

// fix gives each local time in the addressable v its offset for a zone.
func (z *zones) fix(v reflect.Value) {
	t := v.Type()
	switch isTime, marshals := z.marshalers[t]; {
	case isTime:
		at := (*time.Time)(v.Addr().UnsafePointer())
		if _, offset := at.Zone(); offset == 0 {
			*at = at.UTC()
		} else if at.Location() == time.Local {
			*at = at.In(time.FixedZone("", offset))
		}
	case marshals:
	case t.Kind() == reflect.Struct:
		for _, i := range z.fields[t] { // a skipped one may be shared, or lead back to v
			z.fix(field(v, i))
		}
	case t.Kind() == reflect.Pointer && !v.IsNil():
		z.fix(v.Elem())
	case t.Kind() == reflect.Array, t.Kind() == reflect.Slice:
		if _, scalar := ByKind(t.Elem()); !scalar {
			for i := range v.Len() {
				z.fix(v.Index(i))
			}
		}
	case t.Kind() == reflect.Map && v.Len() > 0:
		fixed := reflect.MakeMapWithSize(t, v.Len())
		for key, value := range v.Seq2() {
			key, value = addressable(key), addressable(value)
			z.fix(key)
			z.fix(value)
			fixed.SetMapIndex(key, value)
		}
		v.Set(fixed)
	}
}
