package tyke

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/pattern"
)

// A Shape is what a key holds: one of this package's shapes, a struct that embeds
// one, or a struct of them that embeds [Composite]. A value of a shape is a handle
// on one key. It holds no data, and compares with ==.
type Shape interface {
	// Key returns the key's name, without the [Prefix] of a DB.
	Key() string

	handle() place
}

// A leaf is one of this package's shapes, before it has a key.
type leaf interface {
	// declare prepares all that the shape's handles share. It returns where in
	// the shape its place is.
	declare(*part) *place
}

// A declaration is one call of Key, Key1, Key2 or Key3.
type declaration struct {
	schema     *Schema
	pattern    *pattern.Pattern
	parameters []any // a codec.Codec each
	ttl        driver.Expiry
	expirable  bool
	loading    *loading // nil unless it is Loadable
	whole      *part
	leaves     []*part // the parts that hold no others

	partitions   uint64 // 0 unless it is Partitioned
	hash         func(string) int
	decimal      bool // see endsInDecimal
	toUse, toAdd *Op  // nil unless it is Provided

	// These serve only while it is being made.
	offers map[reflect.Type]*offer
	places []*place
	err    error
}

// An offer is a codec or a setting that an option gives to whichever part asks
// for its type.
type offer struct {
	value any
	taken bool
}

// A part says where a shape within a declaration is stored.
type part struct {
	*declaration
	storage  storage
	suffix   string // of the key's name
	field    string // for a scalar of a composite
	width    int    // of an array's slot, in bytes
	form     string // of its elements; see storedForm
	instance string
	entire   bool // it is a record, or a field of one, that only a whole write may create
	inner    bool // it shares its deadline with the rest of a key or composite

	// A composite lists the suffixes of the keys that are all its own and, if it
	// is nested, its fields in the shared hash.
	parts, fields []string
	slots         []*part // its compact fields
	compact       bool    // it is one of those

	group  *part         // the composite whose parts share a deadline, if any
	expiry driver.Expiry // what writes carry

	// These serve the schema's description.
	leaf         reflect.Type
	keys, values any            // a codec or a form.Outliner each; only a hash has keys
	payloads     map[string]any // a codec each, by name; under the schema's lock
}

type storage uint8

const (
	inKey   storage = iota // a key of its own
	inField                // a field of a hash
	inParts                // several keys and fields
	inSlot                 // a span of an array
)

func (d *declaration) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *declaration) offer(t reflect.Type, value any) { d.offers[t] = &offer{value: value} }

// accept returns the offer of type T, if there is one.
func accept[T any](d *declaration) (value T, ok bool) {
	o := d.offers[reflect.TypeFor[T]()]
	if o == nil {
		return value, false
	}
	o.taken = true
	value, _ = o.value.(T)
	return value, true
}

// entries returns the part that describes the fields of p's hash.
func (p *part) entries() *part {
	entry := *p
	entry.storage, entry.inner = inField, true
	return &entry
}

// A layout makes the handles of a declaration: copies of a prototype, with the
// key's name written into each place.
type layout[S any] struct {
	declaration *declaration
	prototype   S
	offsets     []uintptr
}

func (l *layout[S]) at(root string, err error) S {
	if err != nil {
		err = invalid("key parameter: %w", err)
	}
	s := l.prototype
	for _, offset := range l.offsets {
		p := (*place)(unsafe.Add(unsafe.Pointer(&s), offset))
		if p.root, p.err = root, err; p.decl.compact {
			*p = p.slot(p.decl)
		}
	}
	return s
}

func declare[S Shape](schema *Schema, text string, placeholders int, options []KeyOption, parameters func(*declaration)) *layout[S] {
	schema.mu.Lock()
	defer schema.mu.Unlock()
	d := &declaration{schema: schema, offers: map[reflect.Type]*offer{}}
	l := &layout[S]{declaration: d}
	for _, o := range options {
		if o.apply != nil {
			o.apply(d)
		}
	}
	if parameters != nil {
		parameters(d)
	}
	d.bind(reflect.ValueOf(&l.prototype).Elem())
	for _, p := range d.places {
		l.offsets = append(l.offsets, uintptr(unsafe.Pointer(p))-uintptr(unsafe.Pointer(&l.prototype)))
	}
	for t, o := range d.offers {
		if !o.taken {
			d.fail(fmt.Errorf("%v has no use for an option with a %v", reflect.TypeFor[S](), t))
		}
	}
	if d.err == nil {
		d.err = d.register(reflect.TypeFor[S](), text, placeholders)
	}
	if d.err != nil {
		panic(fmt.Sprintf("tyke: declaring %q: %v", schema.prefix+text, d.err))
	}
	d.offers, d.places = nil, nil
	schema.declarations = append(schema.declarations, d)
	return l
}

// register gives the declaration its pattern, and claims its keys.
func (d *declaration) register(shape reflect.Type, text string, placeholders int) (err error) {
	if text == "" {
		return errors.New("the pattern is empty")
	}
	if d.pattern, err = pattern.Parse(d.schema.prefix + text); err != nil {
		return err
	}
	if d.partitions > 0 {
		if placeholders == 0 {
			return errors.New("only a family can be partitioned")
		}
		placeholders, d.decimal = placeholders+1, d.endsInDecimal()
	}
	if n := d.pattern.Placeholders(); n != placeholders {
		return fmt.Errorf("the pattern has %d placeholders for %d parameters", n, placeholders)
	}
	suffixes := d.whole.parts
	if d.loading != nil {
		if err := d.loading.declare(d, shape); err != nil {
			return err
		}
		suffixes = []string{loadSuffix}
	} else if d.whole.storage != inParts {
		return d.schema.claim([]*pattern.Pattern{d.pattern})
	}
	if d.pattern.Raw() {
		return errors.New("a composite's placeholder cannot be written <name...>, nor that of a Loadable key")
	}
	if !d.pattern.Tagged() { // keep the parts on one slot
		if d.pattern, err = pattern.Parse(d.schema.prefix + "{" + text + "}"); err != nil {
			return err
		}
	}
	claims := []*pattern.Pattern{d.pattern}
	for _, suffix := range suffixes {
		if suffix != "" {
			claims = append(claims, d.pattern.Suffixed(suffix))
		}
	}
	for _, slot := range d.whole.slots {
		if err := d.mayCompact(); err != nil {
			return err
		}
		claims = append(claims, d.pattern.Suffixed(slot.suffix))
	}
	if err := d.schema.claim(claims); err != nil || d.loading != nil {
		return err
	}
	return d.schema.reference(shape).addTarget(d)
}

// valueCodec returns the codec of a shape's values or list elements.
func valueCodec[T any](p *part) codec.Codec[T] { return keyCodec(p, codec.For[T]) }

// memberCodec returns the codec of a shape's members, which compare by their text.
func memberCodec[T any](p *part) codec.Codec[T] { return keyCodec(p, codec.Canonical[T]) }

func keyCodec[T any](p *part, standard func() (codec.Codec[T], error)) codec.Codec[T] {
	c, _ := accept[codec.Codec[T]](p.declaration)
	if c == nil {
		c = schemaCodec(p.declaration, standard)
	}
	p.form, p.values = storedForm(c), c
	return c
}

func schemaCodec[T any](d *declaration, standard func() (codec.Codec[T], error)) codec.Codec[T] {
	t := reflect.TypeFor[T]()
	if c, ok := d.schema.codecs[t].(codec.Codec[T]); ok {
		return c
	}
	if t.Implements(reflect.TypeFor[Shape]()) {
		return referenceCodec[T](d)
	}
	c, err := standard()
	d.fail(err)
	return c
}

func parameter[A any](d *declaration) codec.Codec[A] {
	c := schemaCodec(d, codec.Canonical[A])
	d.parameters = append(d.parameters, c)
	return c
}
