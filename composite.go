package tyke

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A Composite that is embedded in a struct of shapes makes that struct a shape. Its
// [Value] and [Number] fields share one hash, and each other field gets a key
// beside that hash, on the same Cluster slot. Composites may nest.
//
// A field is stored under its name, or the name in its `tyke:"name"` tag. It may
// be unexported. A field that is neither a shape nor a [Setting] needs the tag
// `tyke:"-"`, and stays zero.
//
// The tag `tyke:",compact"` keeps a Number, or a Value of a type that an [Array]
// takes, in arrays that all of a family's handles share, where it behaves as a
// slot does. The pattern must have a hash tag and end in an integer, as
// "{user}:<id>" does, and the composite cannot expire.
//
// Delete, Exists and the expiry methods act on all parts at once, in time that
// grows with their number. To expire, a composite must be declared with [TTL],
// [SlidingTTL] or [Expirable]; all its parts then share one deadline.
type Composite struct{ keyed }

func (c *Composite) declare(*part) *place { return &c.place }

// A scalar is a shape that a composite keeps in its hash.
type scalar interface{ scalar() }

var (
	compositeType = reflect.TypeFor[Composite]()
	storedName    = regexp.MustCompile(`^[^{}<>]+$`)
)

// isLeaf reports whether t is one of this package's shapes, not a struct around one.
func isLeaf(t reflect.Type) bool {
	return t.PkgPath() == compositeType.PkgPath() && reflect.PointerTo(t).Implements(reflect.TypeFor[leaf]())
}

// embedded reports whether a field is its struct's own shape, rather than a part.
// The only named field that this package shows to a declaration is an [Opaque]'s.
func embedded(f reflect.StructField) bool { return f.Anonymous || f.PkgPath == compositeType.PkgPath() }

func isComposite(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || isLeaf(t) {
		return t == compositeType
	}
	for f := range t.Fields() {
		if embedded(f) && isComposite(f.Type) {
			return true
		}
	}
	return false
}

// bind declares the shapes in a prototype.
func (d *declaration) bind(prototype reflect.Value) {
	d.whole = &part{declaration: d, instance: d.schema.instance, expiry: d.ttl}
	if prototype.Kind() != reflect.Struct {
		d.fail(fmt.Errorf("%v is not a shape; use the struct type itself", prototype.Type()))
		return
	}
	if !isComposite(prototype.Type()) {
		d.bindOne(prototype, d.whole)
		return
	}
	if d.whole.storage = inParts; d.expirable {
		d.whole.group = d.whole
		d.whole.expiry.Mode = cmp.Or(d.ttl.Mode, driver.Keep)
	}
	b := binder{d, map[string]bool{}}
	b.bindParts(prototype, d.whole, "")
	if len(d.whole.fields) > 0 {
		d.whole.parts, d.whole.fields = slices.Insert(d.whole.parts, 0, ""), nil
	}
	if len(d.whole.parts)+len(d.whole.slots) == 0 {
		d.fail(errors.New("a composite needs at least one part"))
	}
}

// bindOne declares a leaf, or a struct that embeds one.
func (d *declaration) bindOne(v reflect.Value, p *part) {
	if isLeaf(v.Type()) {
		l := v.Addr().Interface().(leaf)
		if _, ok := l.(scalar); !ok {
			p.field = ""
		} else if p.compact {
			p.storage, p.suffix = inSlot, p.suffix+pageSuffix
		} else if p.field != "" {
			p.storage, p.suffix = inField, ""
		}
		at := l.declare(p)
		at.decl, at.field = p, p.field
		d.places = append(d.places, at)
		if v.Type() != compositeType {
			p.leaf, d.leaves = v.Type(), append(d.leaves, p)
		}
		return
	}
	shapes := 0
	for f, field := range d.shapeFields(v) {
		if shapes++; shapes > 1 || !embedded(f) {
			d.fail(fmt.Errorf("%v has the part %s, so it must embed tyke.Composite", v.Type(), f.Name))
			return
		}
		d.bindOne(field, p)
	}
}

// shapeFields yields the shapes in a struct, and fills in its settings.
func (d *declaration) shapeFields(v reflect.Value) func(func(reflect.StructField, reflect.Value) bool) {
	return func(yield func(reflect.StructField, reflect.Value) bool) {
		for f, field := range v.Fields() {
			field = reflect.NewAt(f.Type, field.Addr().UnsafePointer()).Elem() // even if unexported
			s, isSetting := field.Addr().Interface().(setting)
			switch {
			case f.Tag.Get("tyke") == "-":
			case f.Type.Kind() == reflect.Struct && f.Type.Implements(reflect.TypeFor[Shape]()):
				if !yield(f, field) {
					return
				}
			case isSetting:
				s.configure(d, v.Type())
			default:
				d.fail(fmt.Errorf("field %s of %v is not a shape", f.Name, v.Type()))
			}
		}
	}
}

// A binder declares the parts of one composite.
type binder struct {
	*declaration
	names map[string]bool
}

// bindParts declares the fields of v as parts of owner, with path before their names.
func (b binder) bindParts(v reflect.Value, owner *part, path string) {
	if isLeaf(v.Type()) {
		b.bindOne(v, owner)
		return
	}
	for f, field := range b.shapeFields(v) {
		tag, options, _ := strings.Cut(f.Tag.Get("tyke"), ",")
		if embedded(f) && tag+options == "" && isComposite(f.Type) {
			b.bindParts(field, owner, path)
			continue
		}
		name := path + cmp.Or(tag, f.Name)
		switch {
		case options != "" && options != "compact":
			b.fail(fmt.Errorf("field %s has the unknown tag option %q", f.Name, options))
		case !storedName.MatchString(name):
			b.fail(fmt.Errorf("the stored name %q has a brace or an angle bracket", name))
		case b.names[name]:
			b.fail(fmt.Errorf("two fields have the stored name %q", name))
		}
		b.names[name] = true
		p := &part{declaration: b.declaration, instance: owner.instance, inner: true, group: owner.group, expiry: owner.expiry}
		if isComposite(f.Type) {
			p.storage = inParts
			b.bindParts(field, p, name+".")
		} else {
			p.field, p.suffix, p.compact = name, ":"+name, options != ""
			b.bindOne(field, p)
		}
		if options != "" && p.storage != inSlot {
			b.fail(fmt.Errorf("field %s cannot be compact, since it is neither a Value nor a Number", f.Name))
		}
		owner.adopt(p)
	}
}

func (p *part) adopt(child *part) {
	switch child.storage {
	case inKey:
		p.parts = append(p.parts, child.suffix)
	case inField:
		p.fields = append(p.fields, child.field)
	case inSlot:
		p.slots = append(p.slots, child)
	case inParts:
		p.parts, p.fields = append(p.parts, child.parts...), append(p.fields, child.fields...)
		p.slots = append(p.slots, child.slots...)
	}
}

// acrossParts applies op, a command that counts, to a composite's keys, fieldOp
// to its fields and slotOp to its slots. The result is whether any counted.
//
//go:noinline
func (p place) acrossParts(op, fieldOp, slotOp driver.Op) plan {
	return plan{build: func(s *step) result {
		first := len(s.Commands)
		if len(p.decl.parts) > 0 {
			at, cmd := p.allParts(s, op)
			s.add(&at, &cmd)
		}
		if len(p.decl.fields) > 0 {
			s.add(&p, &driver.Command{Op: fieldOp, Args: p.decl.fields})
		}
		for _, field := range p.decl.slots {
			slot := p.slot(field)
			s.add(&slot, new(slot.onSlot(slotOp)))
		}
		end := len(s.Commands)
		return func() (any, error) {
			found := false
			for i := first; i < end && s.err == nil; i++ {
				found = found || s.Replies[i].Int > 0 || slices.Contains(s.Replies[i].Found, true)
			}
			return found, s.err
		}
	}}
}

// allParts returns one command on all of a composite's keys.
func (p place) allParts(s *step, op driver.Op) (place, driver.Command) {
	return p.beside(p.decl.parts[0]), driver.Command{Op: op, Extra: &driver.Extra{Keys: s.parts(&p, p.decl.parts[1:])}}
}

// beside returns the place of one of a composite's keys.
func (p place) beside(suffix string) place {
	p.decl = &part{declaration: p.decl.declaration, instance: p.decl.instance, suffix: suffix}
	return p
}

// keys returns the places of all the keys in which p is stored.
func (p place) keys() []place {
	if p.decl == nil || p.decl.storage != inParts {
		return []place{p}
	}
	keys := make([]place, 0, len(p.decl.parts)+1)
	if len(p.decl.fields) > 0 {
		keys = append(keys, p.beside(""))
	}
	for _, suffix := range p.decl.parts {
		keys = append(keys, p.beside(suffix))
	}
	return keys
}
