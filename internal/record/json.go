package record

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/tyke-kv/tyke/internal/form"
)

// MaxDepth is how many slices, maps, structs, pointers and interfaces may lie
// inside each other in one field. It also stops a value that contains itself.
const MaxDepth = 200

// ErrTooDeep is the error for a value nested beyond [MaxDepth].
var ErrTooDeep = form.TooDeep(MaxDepth)

// A node converts between addressable values of one type and the trees that
// encoding/json reads into an any. Going through a tree, rather than giving the
// value to encoding/json, lets stored names and codecs apply at any depth.
type node struct {
	nullable bool
	converter
}

// A converter is spared nil and the check of the depth.
type converter interface {
	encode(v reflect.Value, depth int) (any, error)
	decode(tree any, v reflect.Value, depth int) error
}

func (n *node) toTree(v reflect.Value, depth int) (any, error) {
	switch {
	case depth > MaxDepth:
		return nil, ErrTooDeep
	case n.nullable && v.IsZero():
		return nil, nil
	}
	return n.encode(v, depth+1)
}

func (n *node) fromTree(tree any, v reflect.Value, depth int) error {
	switch {
	case depth > MaxDepth:
		return fmt.Errorf("the stored JSON is nested more than %d deep", MaxDepth)
	case n.nullable && tree == nil:
		return nil
	}
	return n.decode(tree, v, depth+1)
}

// A compiler builds the forms of a mapping's values.
type compiler struct {
	types   Types
	nodes   map[reflect.Type]*node
	dynamic *dynamic
}

func newCompiler(types Types) *compiler {
	return &compiler{types: types, nodes: map[reflect.Type]*node{}}
}

func (c *compiler) custom(t reflect.Type) form.Form {
	if c.types.Form == nil {
		return nil
	}
	return c.types.Form(t)
}

func (c *compiler) optional(t reflect.Type) bool {
	_, ok := c.custom(t).(Optional)
	return ok
}

// leaf returns the form of a type that is not taken apart, or nil.
func (c *compiler) leaf(t reflect.Type) form.Form {
	if f := c.custom(t); f != nil {
		return f
	}
	if f := form.Plain(t, false); f != nil {
		return f
	}
	if form.OwnJSON(t) {
		f, _ := form.JSON(t)
		return f
	}
	return nil
}

func (c *compiler) key(t reflect.Type) (form.Form, error) {
	switch f := c.custom(t); {
	case f != nil:
		return f, nil
	case t.Kind() == reflect.Interface:
		return c.json(t)
	case t.Kind() == reflect.Pointer:
		return nil, fmt.Errorf("a map's key of type %v would not read back equal", t)
	}
	return form.Canonical(t)
}

func (c *compiler) json(t reflect.Type) (form.Form, error) {
	n, err := c.node(t)
	return jsonForm{t, n}, err
}

func (c *compiler) node(t reflect.Type) (_ *node, err error) {
	n := c.nodes[t]
	if n == nil {
		n = &node{nullable: nullable(t) || c.optional(t)}
		c.nodes[t] = n // before its parts, which may lead back to it
		n.converter, err = c.converter(t)
	}
	return n, err
}

func (c *compiler) converter(t reflect.Type) (converter, error) {
	if f := c.leaf(t); f != nil {
		return newLeaf(t, f), nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		elem, err := c.node(t.Elem())
		return pointer{elem}, err
	case reflect.Slice, reflect.Array:
		elem, err := c.node(t.Elem())
		return list{elem}, err
	case reflect.Map:
		keys, err := c.key(t.Key())
		if err != nil {
			return nil, err
		}
		elem, err := c.node(t.Elem())
		return dictionary{keys, elem}, err
	case reflect.Struct:
		o := object{}
		return o, c.addProperties(o, t, 0)
	case reflect.Interface:
		return c.dynamicFor(t)
	default:
		return nil, fmt.Errorf("%v cannot be stored", t)
	}
}

func (c *compiler) addProperties(o object, t reflect.Type, offset uintptr) error {
	members, err := membersOf(t)
	if err != nil {
		return err
	}
	for _, m := range members {
		p := property{typ: m.Type, offset: offset + m.Offset, omitEmpty: m.omitEmpty}
		if m.promoted && m.Type.Kind() == reflect.Struct && c.leaf(m.Type) == nil {
			err = c.addProperties(o, m.Type, p.offset)
		} else if _, taken := o[m.stored]; taken {
			err = fmt.Errorf("the stored name %q is also that of another field", m.stored)
		} else {
			p.node, err = c.node(m.Type)
			o[m.stored] = p
		}
		if err != nil {
			return fmt.Errorf("field %s: %w", m.Name, err)
		}
	}
	return nil
}

// jsonForm is the form of a value that is one field of JSON.
type jsonForm struct {
	typ  reflect.Type
	node *node
}

func (jsonForm) String() string { return "record json" }

func (f jsonForm) Encode(p unsafe.Pointer) (string, error) {
	tree, err := f.node.toTree(valueAt(f.typ, p), 0)
	if err != nil {
		return "", err
	}
	return form.Marshal(tree)
}

func (f jsonForm) Decode(text string, p unsafe.Pointer) error {
	tree, err := parseTree(text)
	if err != nil {
		return err
	}
	return f.node.fromTree(tree, valueAt(f.typ, p), 0)
}

func parseTree(text string) (tree any, _ error) {
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	if err := d.Decode(&tree); err != nil || strings.TrimSpace(text[d.InputOffset():]) != "" {
		return nil, fmt.Errorf("%s is not JSON", form.Quote(text))
	}
	return tree, nil
}

func mismatch(v reflect.Value) error {
	return fmt.Errorf("the stored JSON does not fit %v", v.Type())
}

// A leaf puts the text of a form into JSON.
type leaf struct {
	form   form.Form
	number bool
	truth  bool
	binary bool
}

func newLeaf(t reflect.Type, f form.Form) leaf {
	s, ok := f.(form.Scalar)
	if !ok {
		return leaf{form: f}
	}
	return leaf{form: f, number: s.Numeric(), truth: t.Kind() == reflect.Bool, binary: t.Kind() == reflect.Slice}
}

func (l leaf) encode(v reflect.Value, _ int) (any, error) {
	text, err := l.form.Encode(addressOf(v))
	switch {
	case err != nil:
		return nil, err
	case l.truth:
		return v.Bool(), nil
	case l.binary:
		return base64.StdEncoding.EncodeToString(v.Bytes()), nil
	case l.number && !strings.ContainsAny(text, "NI"): // NaN and Inf are strings
		return json.Number(text), nil
	}
	return textToTree(text), nil
}

func (l leaf) decode(tree any, v reflect.Value, _ int) error {
	if truth, ok := tree.(bool); ok && l.truth {
		v.SetBool(truth)
		return nil
	}
	if number, ok := tree.(json.Number); ok && l.number {
		return l.form.Decode(string(number), addressOf(v))
	}
	text, ok := textFromTree(tree)
	if ok && l.binary {
		text, ok = fromBase64(text)
	}
	if !ok {
		return mismatch(v)
	}
	return l.form.Decode(text, addressOf(v))
}

// textToTree gives a string or, for text that JSON cannot hold, an object.
func textToTree(text string) any {
	if utf8.ValidString(text) {
		return text
	}
	return map[string]any{"base64": base64.StdEncoding.EncodeToString([]byte(text))}
}

func textFromTree(tree any) (string, bool) {
	if wrapper, ok := tree.(map[string]any); ok {
		if encoded, ok := wrapper["base64"].(string); ok {
			return fromBase64(encoded)
		}
	}
	text, ok := tree.(string)
	return text, ok
}

func fromBase64(encoded string) (string, bool) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	return string(data), err == nil
}

type pointer struct{ elem *node }

func (p pointer) encode(v reflect.Value, depth int) (any, error) {
	if p.elem.nullable && v.Elem().IsZero() {
		return nil, errors.New("a pointer to nil would read back as a nil pointer")
	}
	return p.elem.toTree(v.Elem(), depth)
}

func (p pointer) decode(tree any, v reflect.Value, depth int) error {
	v.Set(reflect.New(v.Type().Elem()))
	return p.elem.fromTree(tree, v.Elem(), depth)
}

// A list converts a slice or an array.
type list struct{ elem *node }

func (l list) encode(v reflect.Value, depth int) (_ any, err error) {
	items := make([]any, v.Len())
	for i := range items {
		if items[i], err = l.elem.toTree(v.Index(i), depth); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (l list) decode(tree any, v reflect.Value, depth int) error {
	items, ok := tree.([]any)
	if ok && v.Kind() == reflect.Slice {
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	}
	if !ok || len(items) != v.Len() {
		return mismatch(v)
	}
	for i, item := range items {
		if err := l.elem.fromTree(item, v.Index(i), depth); err != nil {
			return err
		}
	}
	return nil
}

// A dictionary converts a map: to an object or, if a key is not valid UTF-8,
// to a list that holds one object with all keys in base64.
type dictionary struct {
	keys form.Form
	elem *node
}

func (d dictionary) encode(v reflect.Value, depth int) (any, error) {
	entries, valid := make(map[string]any, v.Len()), true
	err := eachEntry(v, d.keys, func(key string, value reflect.Value) (err error) {
		valid = valid && utf8.ValidString(key)
		entries[key], err = d.elem.toTree(value, depth)
		return err
	})
	if valid || err != nil {
		return entries, err
	}
	encoded := make(map[string]any, len(entries))
	for key, tree := range entries {
		encoded[base64.StdEncoding.EncodeToString([]byte(key))] = tree
	}
	return []any{encoded}, nil
}

func (d dictionary) decode(tree any, v reflect.Value, depth int) error {
	wrapper, encoded := tree.([]any)
	if len(wrapper) == 1 {
		tree = wrapper[0]
	}
	entries, ok := tree.(map[string]any)
	if !ok {
		return mismatch(v)
	}
	v.Set(reflect.MakeMapWithSize(v.Type(), len(entries)))
	value := newValue(v.Type().Elem())
	for key, item := range entries {
		if encoded {
			if key, ok = fromBase64(key); !ok {
				return mismatch(v)
			}
		}
		value.SetZero()
		if err := d.elem.fromTree(item, value, depth); err != nil {
			return err
		}
		if err := putEntry(v, d.keys, key, value); err != nil {
			return err
		}
	}
	return nil
}

// An object converts a struct. Its keys are the stored names.
type object map[string]property

type property struct {
	*node
	typ       reflect.Type
	offset    uintptr
	omitEmpty bool
}

func (p property) of(v reflect.Value) reflect.Value {
	return valueAt(p.typ, unsafe.Add(addressOf(v), p.offset))
}

func (o object) encode(v reflect.Value, depth int) (_ any, err error) {
	tree := make(map[string]any, len(o))
	for name, p := range o {
		if value := p.of(v); !p.omitEmpty || !value.IsZero() {
			if tree[name], err = p.toTree(value, depth); err != nil {
				return nil, err
			}
		}
	}
	return tree, nil
}

func (o object) decode(tree any, v reflect.Value, depth int) error {
	items, ok := tree.(map[string]any)
	if !ok {
		return mismatch(v)
	}
	for name, item := range items {
		if p, known := o[name]; known {
			if err := p.fromTree(item, p.of(v), depth); err != nil {
				return err
			}
		}
	}
	return nil
}
