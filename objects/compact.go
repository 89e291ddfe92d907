package objects

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/partition"
)

var shapeType = reflect.TypeFor[tyke.Shape]()

// compactTypes returns the type of each compact field in a struct of shapes, under
// its stored name. A page is bare bytes, so nothing else would tell of a change.
func compactTypes(t reflect.Type, path string) (facts []partition.Fact) {
	if t.Kind() != reflect.Struct {
		return nil
	}
	for f := range t.Fields() {
		tag, option, _ := strings.Cut(f.Tag.Get("tyke"), ",")
		name := path + cmp.Or(tag, f.Name)
		switch {
		case tag == "-" || !f.Type.Implements(shapeType):
		case option == "compact":
			facts = append(facts, partition.Fact{Name: name, Value: slotType(elementOf(f.Type)), Err: ErrCompactType})
		case f.Anonymous && tag == "":
			facts = append(facts, compactTypes(f.Type, path)...)
		default:
			facts = append(facts, compactTypes(f.Type, name+".")...)
		}
	}
	return facts
}

// elementOf returns the T of a Value or a Number, or of a struct that embeds one.
// For another shape, whose declaration will fail, it may return any type.
func elementOf(shape reflect.Type) reflect.Type {
	if set, ok := shape.MethodByName("SetIfAbsent"); ok && set.Type.NumIn() > 1 {
		return set.Type.In(1)
	}
	return shape
}

// slotType describes how a slot of type t is read. Names of types and fields are no part of that.
func slotType(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t.Implements(shapeType):
		return "reference"
	case kind == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]()):
		return "time"
	case kind == reflect.Int, kind == reflect.Uint:
		return kind.String() + "64"
	case kind == reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), slotType(t.Elem()))
	case kind == reflect.Struct:
		var fields []string
		for f := range t.Fields() {
			if f.Name != "_" && f.Tag.Get("tyke") != "-" && f.Type.Size() > 0 {
				fields = append(fields, slotType(f.Type))
			}
		}
		return "{" + strings.Join(fields, " ") + "}"
	default:
		return kind.String()
	}
}
