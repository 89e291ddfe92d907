package record

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tyke-kv/tyke/internal/form"
)

// dynamic converts the value in an interface, and keeps its type. The types
// that JSON has are written as they are, with a point or an exponent in every
// float64. Any other is the object {"$name": value}.
type dynamic struct {
	byName map[string]*variant
	byType map[reflect.Type]*variant
}

// A variant is a type that an interface may hold.
type variant struct {
	*node
	name string
	typ  reflect.Type
}

const tagPrefix = "$"

var builtIn = map[string]reflect.Type{
	"any": reflect.TypeFor[any](), "map[string]any": reflect.TypeFor[map[string]any](),
	"bool": reflect.TypeFor[bool](), "string": reflect.TypeFor[string](), "bytes": reflect.TypeFor[[]byte](),
	"int": reflect.TypeFor[int](), "uint": reflect.TypeFor[uint](),
	"int8": reflect.TypeFor[int8](), "uint8": reflect.TypeFor[uint8](),
	"int16": reflect.TypeFor[int16](), "uint16": reflect.TypeFor[uint16](),
	"int32": reflect.TypeFor[int32](), "uint32": reflect.TypeFor[uint32](),
	"int64": reflect.TypeFor[int64](), "uint64": reflect.TypeFor[uint64](),
	"float32": reflect.TypeFor[float32](), "float64": reflect.TypeFor[float64](),
	"time": reflect.TypeFor[time.Time](), "duration": reflect.TypeFor[time.Duration](),
	"bigint": reflect.TypeFor[*big.Int](), "number": reflect.TypeFor[json.Number](),
}

// CheckName returns an error if t cannot be added to [Types.Named] by that name.
func CheckName(name string, t reflect.Type) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"
	switch {
	case name == "" || strings.Trim(name, allowed) != "":
		return fmt.Errorf("the name %q is not made of letters, digits and _-./", name)
	case builtIn[name] != nil:
		return fmt.Errorf("the name %q is that of a built-in type", name)
	case t.Kind() == reflect.Interface:
		return fmt.Errorf("%v is itself an interface", t)
	}
	return nil
}

func (c *compiler) dynamicFor(t reflect.Type) (converter, error) {
	implements := func(named reflect.Type) bool { return named.Implements(t) }
	if t.NumMethod() > 0 && !slices.ContainsFunc(slices.Collect(maps.Values(c.types.Named)), implements) {
		return nil, fmt.Errorf("no type that implements the interface %v is registered", t)
	}
	if c.dynamic != nil {
		return c.dynamic, nil
	}
	c.dynamic = &dynamic{map[string]*variant{}, map[reflect.Type]*variant{}}
	for _, types := range []map[string]reflect.Type{builtIn, c.types.Named} {
		for _, name := range slices.Sorted(maps.Keys(types)) {
			if err := c.addVariants(name, types[name]); err != nil {
				return nil, fmt.Errorf("type %q: %w", name, err)
			}
		}
	}
	return c.dynamic, nil
}

// addVariants admits t, and the slices and maps that are commonly made of it.
func (c *compiler) addVariants(name string, t reflect.Type) error {
	variants := []*variant{
		{name: name, typ: t},
		{name: "[]" + name, typ: reflect.SliceOf(t)},
		{name: "map[string]" + name, typ: reflect.MapOf(builtIn["string"], t)},
	}
	if builtIn[name] != nil && t.Comparable() && t.Kind() != reflect.Pointer {
		variants = append(variants, &variant{name: "map[" + name + "]any", typ: reflect.MapOf(t, builtIn["any"])})
	}
	for _, v := range variants {
		var err error
		if v.node, err = c.node(v.typ); err != nil {
			return err
		}
		if v.typ.Kind() == reflect.Interface {
			continue
		}
		c.dynamic.byName[v.name] = v
		if c.dynamic.byType[v.typ] == nil {
			c.dynamic.byType[v.typ] = v
		}
	}
	return nil
}

func (d *dynamic) encode(v reflect.Value, depth int) (any, error) {
	held := d.byType[v.Elem().Type()]
	if held == nil {
		return nil, fmt.Errorf("an interface holds a %v, which is not registered with tyke.DynamicType", v.Elem().Type())
	}
	value := newValue(held.typ)
	value.Set(v.Elem())
	tree, err := held.toTree(value, depth)
	if err != nil {
		return nil, err
	}
	if number, ok := tree.(json.Number); ok && held.name == "float64" && !isFloat(number) {
		tree = number + ".0"
	}
	if name, _, tagged := typeOf(tree); name != held.name || tagged {
		tree = map[string]any{tagPrefix + held.name: tree}
	}
	return tree, nil
}

func (d *dynamic) decode(tree any, v reflect.Value, depth int) error {
	name, tree, _ := typeOf(tree)
	held := d.byName[name]
	if held == nil {
		return fmt.Errorf("the stored type %s is not registered with tyke.DynamicType", form.Quote(name))
	}
	if !held.typ.Implements(v.Type()) {
		return mismatch(v)
	}
	value := newValue(held.typ)
	if err := held.fromTree(tree, value, depth); err != nil {
		return err
	}
	v.Set(value)
	return nil
}

// typeOf returns the name of the type that a tree stands for, and its value.
func typeOf(tree any) (name string, value any, tagged bool) {
	switch tree := tree.(type) {
	case bool:
		name = "bool"
	case string:
		name = "string"
	case []any:
		name = "[]any"
	case json.Number:
		if name = "int64"; isFloat(tree) {
			name = "float64"
		}
	case map[string]any:
		name = "map[string]any"
		for key, value := range tree {
			if len(tree) == 1 && strings.HasPrefix(key, tagPrefix) {
				return key[len(tagPrefix):], value, true
			}
			break
		}
	}
	return name, tree, false
}

func isFloat(n json.Number) bool { return strings.ContainsAny(string(n), ".eE") }
