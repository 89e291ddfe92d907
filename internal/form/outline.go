package form

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An Outline says how values are stored, without the names of their Go types.
// Its texts go into descriptions that people commit, so they must not change.
type Outline struct {
	Name    string
	Members []Member
}

// A Member is a value within another.
type Member struct {
	Step    string // from the outer value to it, such as ".Name" or "[]"
	Options string // what changes the text that is written, but not what can be read
	Outline
}

// An Outliner is a codec or a form that knows its outline.
type Outliner interface{ Outline() Outline }

// String gives all of the outline in one line. Where values compare by their
// text, any change to it matters.
func (o Outline) String() string {
	if len(o.Members) == 0 {
		return o.Name
	}
	members := make([]string, len(o.Members))
	for i, m := range o.Members {
		members[i] = m.Step + m.Options + ": " + m.String()
	}
	return o.Name + " {" + strings.Join(members, "; ") + "}"
}

// Flatten adds the name of the value at path, and of each value within it.
func (o Outline) Flatten(path string, names map[string]string) {
	names[path] = o.Name
	for _, m := range o.Members {
		m.Flatten(path+m.Step, names)
	}
}

// OrNull returns the outline of a JSON value that may also be null.
func (o Outline) OrNull() Outline {
	o.Name = strings.TrimSuffix(o.Name, " or null") + " or null"
	return o
}

var (
	word     = regexp.MustCompile(`^[\pL\pN_-]+$`)
	typeName = regexp.MustCompile(`^\**(?:\w+\.)?([^\[]*)`)
)

// Step returns the step to the field with a stored name.
func Step(name string) string {
	if !word.MatchString(name) {
		name = strconv.Quote(name)
	}
	return "." + name
}

// OfCodec returns the outline of a codec. Of a user's, only the name is known.
func OfCodec(c any) Outline {
	switch c := c.(type) {
	case Outliner:
		return c.Outline()
	case fmt.Stringer:
		return Outline{Name: "codec " + strconv.Quote(c.String())}
	}
	return Outline{Name: "codec " + typeName.FindStringSubmatch(reflect.TypeOf(c).String())[1]}
}

// Of returns the outline of f, a form of t.
func Of(f Form, t reflect.Type) Outline {
	switch f := f.(type) {
	case Scalar:
		if f.Numeric() {
			return Outline{Name: NumberName(t)}
		}
		return Outline{Name: f.String()}
	case pointer:
		return Of(f.Form, f.elem)
	case marshaler:
		// The zero value's text tells most marshalers apart.
		return Outline{Name: strings.TrimSpace("text " + Sample(func() (string, error) {
			text, err := f.Encode(reflect.New(t).UnsafePointer())
			return "like " + Quote(text), err
		}))}
	case jsonForm:
		return jsonOutline(t, "", Cycles[reflect.Type]{})
	}
	return OfCodec(f)
}

// Sample returns the result of a user's code on an input that it may not expect,
// or "" if it fails, panics or does not repeat itself.
func Sample(try func() (string, error)) (text string) {
	defer func() { _ = recover() }()
	first, err := try()
	if second, _ := try(); err != nil || first != second {
		return ""
	}
	return first
}

// NumberName names a numeric type alike on every platform.
func NumberName(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Duration]():
		return "duration"
	case kind == reflect.Int:
		return "int64"
	case kind == reflect.Uint, kind == reflect.Uintptr:
		return "uint64"
	default:
		return kind.String()
	}
}

// Cycles lets a type that contains itself be outlined once. K stands for a type.
type Cycles[K comparable] map[K]*visit

type visit struct {
	path     string
	repeated bool
}

// Outline calls outline, unless k lies within itself and has been met before.
func (c Cycles[K]) Outline(k K, path string, outline func() Outline) Outline {
	if v := c[k]; v != nil {
		v.repeated = true
		return Outline{Name: "same as " + cmp.Or(v.path, "the whole")}
	}
	c[k] = &visit{path: path}
	o := outline()
	if !c[k].repeated {
		delete(c, k)
	}
	return o
}

// InJSON returns the outline of a JSON value that holds the text of f, a form of t.
func InJSON(f Form, t reflect.Type) Outline {
	o := Of(f, t)
	switch s, scalar := f.(Scalar); {
	case !scalar:
		o.Name = "json string of " + o.Name
	case s.kind == reflect.String:
		o.Name = "json string"
	case s.kind == bytesKind:
		o.Name = "json base64"
	default:
		o.Name = "json " + o.Name
	}
	return o
}

// JSONArray returns the outline of a slice or an array in JSON.
func JSONArray(t reflect.Type, element Outline) Outline {
	o := Outline{Name: "json array", Members: []Member{{Step: "[]", Outline: element}}}
	if t.Kind() == reflect.Array {
		o.Name += " of " + strconv.Itoa(t.Len())
	}
	return o
}

// Map returns the outline of a map.
func Map(name string, key, value Outline) Outline {
	return Outline{name, []Member{{Step: "[key]", Outline: Outline{Name: key.String()}}, {Step: "[]", Outline: value}}}
}

// jsonOutline follows encoding/json.
func jsonOutline(t reflect.Type, path string, cycles Cycles[reflect.Type]) Outline {
	switch plain := textual(t, false); {
	case t == reflect.TypeFor[json.Number]():
		return Outline{Name: "json number"}
	case IsTime(t) && marshals(t):
		return InJSON(plain, t)
	case jsonMethods.on(t):
		return Outline{Name: "json of its own"}
	case plain != nil && !IsTime(t):
		return InJSON(plain, t)
	case t.Kind() == reflect.Interface:
		return Outline{Name: "json any"}
	}
	return cycles.Outline(t, path, func() Outline {
		switch t.Kind() {
		case reflect.Pointer:
			return jsonOutline(t.Elem(), path, cycles).OrNull()
		case reflect.Slice, reflect.Array:
			return JSONArray(t, jsonOutline(t.Elem(), path+"[]", cycles))
		case reflect.Map:
			key := Outline{Name: "text"}
			if f := textual(t.Key(), false); f != nil {
				key = Of(f, t.Key())
			}
			return Map("json map", key, jsonOutline(t.Elem(), path+"[]", cycles))
		case reflect.Struct:
			return objectOutline(t, path, cycles)
		default: // it is only written, by a lone marshaler
			return Outline{Name: "json of its own"}
		}
	})
}

func objectOutline(t reflect.Type, path string, cycles Cycles[reflect.Type]) Outline {
	o := Outline{Name: "json object"}
	all := jsonFields(t, nil)
	for i, f := range all {
		hidden := false
		for j, other := range all {
			hidden = hidden || i != j && other.name == f.name && other.rank <= f.rank
		}
		if hidden {
			continue
		}
		m := Member{Step: Step(f.name)}
		m.Outline = jsonOutline(f.typ, path+m.Step, cycles)
		for option := range strings.SplitSeq(f.options, ",") {
			if option == "string" {
				m.Name = "quoted " + m.Name
			} else if option != "" {
				m.Options += "," + option
			}
		}
		o.Members = append(o.Members, m)
	}
	return o
}

type jsonField struct {
	name, options string
	typ           reflect.Type
	rank          int // of two fields with one name, the lower hides the other
}

// jsonFields lists the fields of t and of the structs that it embeds.
func jsonFields(t reflect.Type, outer []reflect.Type) (fields []jsonField) {
	if slices.Contains(outer, t) {
		return nil
	}
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case skipped(f):
		case name != "":
			fields = append(fields, jsonField{name, options, f.Type, 2 * len(outer)})
		case f.Anonymous && inner.Kind() == reflect.Struct:
			fields = append(fields, jsonFields(inner, append(outer, t))...)
		default:
			fields = append(fields, jsonField{f.Name, options, f.Type, 2*len(outer) + 1})
		}
	}
	return fields
}

// Outline says how the values are stored.
func (c Typed[T]) Outline() Outline { return Of(c.Form, reflect.TypeFor[T]()) }

// Outline says how the values are stored.
func (f Untyped[T]) Outline() Outline { return OfCodec(f.Codec) }
