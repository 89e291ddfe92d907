// Package record maps a struct, or a map, to the fields of one hash.
//
// Structs flatten to dotted names and a map takes a field per key. Whatever
// lies deeper, in a slice, a map's value or an interface, is one field of JSON.
package record

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/tyke-kv/tyke/internal/form"
)

// Types is what a schema adds to the default forms.
type Types struct {
	Form  func(reflect.Type) form.Form // a type's own codec, or nil
	Named map[string]reflect.Type      // more types that an interface may hold
}

// Optional marks a form from [Types.Form] that has no text for its type's zero
// value, which is then stored as a nil is.
type Optional struct{ form.Form }

// A Mapping converts the values of one type. It is safe for concurrent use.
type Mapping struct {
	root   *Field
	fields []*Field // in the order of encoding
	maps   []*Field
	byName map[string]*Field
	byPath map[Path]*Field
	nests  bool // some field does
}

// A Field is a part of the mapped type with a stored name.
type Field struct {
	Name string
	Path Path
	Type reflect.Type
	Form form.Form // of the value; for a map, of each value; nil for a group
	Key  form.Form // for a map, of each key

	index   int    // in Mapping.fields
	parent  *Field // the nearest group around it
	offset  uintptr
	members []*Field // of a group: the record itself, or a pointer to a struct
	prefix  string   // of the names of a map's entries

	scalar    form.Scalar
	isScalar  bool
	nullable  bool // nil is stored as no field
	omitEmpty bool // and so is the zero value
	nests     bool // its JSON can hold structs
	exact     bool // each value reads back as it was written
}

// The marker of a group or map stands in for members when it has none.
const (
	separator   = "."
	rootMarker  = separator
	emptyMarker = "{}"
	nilMarker   = "null" // of a record that is a nil map
)

// New maps t, or says why it cannot be stored whole.
func New(t reflect.Type, types Types) (*Mapping, error) {
	m := &Mapping{
		root:   &Field{Name: rootMarker, Type: t, index: -1},
		byName: map[string]*Field{},
		byPath: map[Path]*Field{},
	}
	b := builder{Mapping: m, compiler: newCompiler(types), open: map[reflect.Type]bool{}}
	var err error
	switch t.Kind() {
	case reflect.Struct:
		m.byName[rootMarker] = m.root
		err = b.addStruct(t, place{group: m.root})
	case reflect.Map:
		err = b.setEntries(m.root)
	default:
		err = fmt.Errorf("%v is neither a struct nor a map", t)
	}
	if err == nil {
		err = m.checkPrefixes()
	}
	if err != nil {
		return nil, fmt.Errorf("record of %v: %w", t, err)
	}
	for _, f := range append([]*Field{m.root}, m.fields...) {
		f.exact = b.isExact(f.Type, map[reflect.Type]bool{})
		if j, ok := f.Form.(jsonForm); ok && b.holdsStruct(j.typ, map[reflect.Type]bool{}) {
			f.nests, m.nests = true, true
		}
	}
	return m, nil
}

// Field returns the stored field at a path, or nil if there is none. The empty
// path is the record itself.
func (m *Mapping) Field(path Path) *Field {
	if path == "" {
		return m.root
	}
	return m.byPath[path]
}

// Fields lists the stored fields. The caller must not change them.
func (m *Mapping) Fields() []*Field {
	if m.root.Key != nil {
		return m.maps
	}
	return m.fields
}

func (m *Mapping) checkPrefixes() error {
	for _, entries := range m.maps {
		for _, f := range m.fields {
			if strings.HasPrefix(f.Name, entries.prefix) {
				return fmt.Errorf("the stored name %q could also be an entry of the map %q", f.Name, entries.Name)
			}
		}
	}
	return nil
}

type builder struct {
	*Mapping
	*compiler
	open map[reflect.Type]bool // the structs being flattened
}

// A place is where a struct lies in the record.
type place struct {
	group  *Field
	offset uintptr
	prefix string
	path   Path
}

func (b *builder) addStruct(t reflect.Type, at place) error {
	b.open[t] = true
	defer delete(b.open, t)
	members, err := membersOf(t)
	if err != nil {
		return err
	}
	for _, member := range members {
		if err := b.addMember(member, at); err != nil {
			return fmt.Errorf("field %s: %w", member.Name, err)
		}
	}
	return nil
}

func (b *builder) addMember(member member, at place) (err error) {
	t := member.Type
	if err := form.HalfBinary(t); err != nil && b.custom(t) == nil && (t.Kind() != reflect.Pointer || b.custom(t.Elem()) == nil) {
		return err
	}
	f := &Field{
		Name: at.prefix + member.stored, Path: at.path.child(member.Name), Type: t,
		parent: at.group, offset: at.offset + member.Offset,
		nullable: nullable(t), omitEmpty: member.omitEmpty || b.optional(t),
	}
	inner := place{at.group, f.offset, f.Name + separator, f.Path}
	if member.promoted {
		inner.prefix = at.prefix
	}
	switch whole := b.leaf(t) != nil; {
	case b.flattens(t):
		return b.addStruct(t, inner)
	case !whole && t.Kind() == reflect.Pointer && b.flattens(t.Elem()):
		f.Name += separator
		inner.group, inner.offset = f, 0
		if err := b.register(f); err != nil {
			return err
		}
		return b.addStruct(t.Elem(), inner)
	case !whole && t.Kind() == reflect.Map:
		f.prefix = f.Name + separator
		err = b.setEntries(f)
	default:
		f.Form, err = b.single(t)
		f.scalar, f.isScalar = f.Form.(form.Scalar)
	}
	if err != nil {
		return err
	}
	return b.register(f)
}

// flattens reports whether t is a struct whose fields are stored apart. One
// that contains itself does so only at the top.
func (b *builder) flattens(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !b.open[t] && b.leaf(t) == nil
}

func (b *builder) register(f *Field) error {
	if other := b.byName[f.Name]; other != nil {
		return fmt.Errorf("the stored name %q is also that of %s", f.Name, cmp.Or(other.Path, "the record"))
	}
	f.index = len(b.fields)
	b.byName[f.Name], b.byPath[f.Path] = f, f
	b.fields = append(b.fields, f)
	f.parent.members = append(f.parent.members, f)
	return nil
}

func (b *builder) setEntries(f *Field) (err error) {
	b.maps = append(b.maps, f)
	if f.Key, err = b.key(f.Type.Key()); err != nil {
		return err
	}
	// An entry exists even if its value is nil, and only JSON can say so.
	if elem := f.Type.Elem(); nullable(elem) || b.optional(elem) {
		f.Form, err = b.json(elem)
	} else {
		f.Form, err = b.single(elem)
	}
	return err
}

// single returns the form of a value that takes one field.
func (b *builder) single(t reflect.Type) (form.Form, error) {
	if f := b.leaf(t); f != nil {
		return f, nil
	}
	if t.Kind() == reflect.Pointer && !nullable(t.Elem()) {
		if f := b.leaf(t.Elem()); f != nil {
			return form.Pointer(t.Elem(), f), nil
		}
	}
	return b.json(t)
}

// nullable reports whether t has a nil, which is when its first word is zero.
func nullable(t reflect.Type) bool {
	k := t.Kind()
	return k == reflect.Pointer || k == reflect.Slice || k == reflect.Map || k == reflect.Interface
}

// A member is a struct field that is stored.
type member struct {
	reflect.StructField
	stored    string
	promoted  bool // embedded, and not named by a tag
	omitEmpty bool
}

func membersOf(t reflect.Type) ([]member, error) {
	var members []member
	for f := range t.Fields() {
		if ignored(f) {
			continue
		}
		name, options, _ := strings.Cut(tagOf(f), ",")
		m := member{StructField: f, stored: cmp.Or(name, f.Name), promoted: f.Anonymous && name == ""}
		for option := range strings.SplitSeq(options, ",") {
			m.omitEmpty = m.omitEmpty || option == "omitempty"
			if option != "" && option != "omitempty" && f.Tag.Get("tyke") != "" {
				return nil, fmt.Errorf("field %s has the unknown tag option %q", f.Name, option)
			}
		}
		switch {
		case !f.IsExported() && !f.Anonymous:
			return nil, fmt.Errorf("%v has the unexported field %s, which would be lost: tag it `tyke:\"-\"`, or give the type a codec", t, f.Name)
		case !utf8.ValidString(name):
			return nil, fmt.Errorf("the stored name of field %s is not valid UTF-8", f.Name)
		}
		members = append(members, m)
	}
	return members, nil
}

func tagOf(f reflect.StructField) string { return cmp.Or(f.Tag.Get("tyke"), f.Tag.Get("redis")) }

func ignored(f reflect.StructField) bool {
	return tagOf(f) == "-" || f.Name == "_" || !f.IsExported() && f.Type.Size() == 0
}
