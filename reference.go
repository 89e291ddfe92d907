package tyke

import (
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/tyke-kv/tyke/codec"
)

// A reference ties a composite type, where it is a value or a member, to the one
// family that declares it. Either may be declared first, so that two can refer
// to each other. What is stored is the key's parameter.
type reference struct {
	typ     reflect.Type
	used    bool
	inArray bool // so its parameter must be an integer
	targets []*declaration
	codec   atomic.Value // a codec.Codec of typ
}

func (s *Schema) reference(t reflect.Type) *reference {
	if s.references[t] == nil {
		s.references[t] = &reference{typ: t}
	}
	return s.references[t]
}

func (r *reference) addTarget(d *declaration) error {
	r.targets = append(r.targets, d)
	return r.check()
}

func (r *reference) check() error {
	switch {
	case !r.used || len(r.targets) == 0:
		return nil
	case len(r.targets) > 1:
		return fmt.Errorf("a reference to %v could mean %q or %q", r.typ, r.targets[0].pattern, r.targets[1].pattern)
	case len(r.targets[0].parameters) != 1:
		return fmt.Errorf("a reference to %v needs a family with one parameter, not %q", r.typ, r.targets[0].pattern)
	case r.inArray && !takesInteger(r.targets[0]):
		return fmt.Errorf("a reference to %v in an Array needs a family with an integer parameter, not %q", r.typ, r.targets[0].pattern)
	}
	return nil
}

func referenceCodec[T any](d *declaration) codec.Codec[T] {
	return lateCodec[T]{d.refer(reflect.TypeFor[T]())}
}

// refer notes that the declaration stores references to t.
func (d *declaration) refer(t reflect.Type) *reference {
	if !isComposite(t) {
		d.fail(fmt.Errorf("%v cannot be stored inside another shape; give it a key of its own, or use a Composite", t))
	}
	r := d.schema.reference(t)
	r.used = true
	d.fail(r.check())
	return r
}

// A lateCodec waits for the family that a reference leads to.
type lateCodec[T any] struct{ reference *reference }

// resolve returns the familyCodec that r leads to, as the interface C.
func resolve[C any](r *reference) (target C, err error) {
	target, ok := r.codec.Load().(C)
	if !ok {
		err = fmt.Errorf("the schema declares no family of %v", r.typ)
	}
	return target, err
}

func (c lateCodec[T]) Encode(v T) (string, error) {
	target, err := resolve[codec.Codec[T]](c.reference)
	if err != nil {
		return "", err
	}
	return target.Encode(v)
}

func (c lateCodec[T]) Decode(text string) (v T, err error) {
	target, err := resolve[codec.Codec[T]](c.reference)
	if err != nil {
		return v, err
	}
	return target.Decode(text)
}

func (f Family[A, S]) serveReferences(d *declaration) {
	if d.whole.storage == inParts {
		d.schema.mu.Lock()
		defer d.schema.mu.Unlock()
		d.schema.reference(reflect.TypeFor[S]()).codec.Store(familyCodec[A, S]{f, d})
	}
}

// A familyCodec stores a handle as its parameter.
type familyCodec[A any, S Shape] struct {
	family Family[A, S]
	decl   *declaration
}

func (c familyCodec[A, S]) Encode(s S) (string, error) {
	at := s.handle()
	if at.decl != c.decl.whole {
		return "", errors.New("the handle is not one of " + c.decl.pattern.String())
	}
	params, err := c.decl.pattern.Match(at.root)
	if err != nil || at.err != nil {
		return "", errors.Join(at.err, err)
	}
	return params[0], nil
}

func (c familyCodec[A, S]) Decode(text string) (s S, err error) {
	a, err := c.decl.parameters[0].(codec.Codec[A]).Decode(text)
	if err != nil {
		return s, err
	}
	return c.family(a), nil
}
