package tyke

import (
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/internal/pattern"
)

// A reference ties a composite type, where it is a value or a member, to the one
// family that declares it. Either may be declared first, so that two can refer
// to each other. What is stored is the key's parameter, or the pair of them.
type reference struct {
	typ     reflect.Type
	used    bool
	inArray bool // so its parameter must be an integer
	targets []*declaration
	codec   atomic.Pointer[referent] // also a codec.Codec of typ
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
	case len(r.targets[0].parameters) != 1 && len(r.targets[0].parameters) != 2:
		return fmt.Errorf("a reference to %v needs a family with one or two parameters, not %q", r.typ, r.targets[0].pattern)
	case r.inArray && (len(r.targets[0].parameters) > 1 || !takesInteger(r.targets[0].parameters[0])):
		return fmt.Errorf("a reference to %v in an Array needs a family with an integer parameter alone, not %q", r.typ, r.targets[0].pattern)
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
type lateCodec[T any] struct{ *reference }

// resolve returns the codec that r leads to, as the interface C.
func resolve[C any](r *reference) (target C, err error) {
	if c := r.codec.Load(); c != nil {
		return (*c).(C), nil
	}
	return target, fmt.Errorf("the schema declares no family of %v", r.typ)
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

// serve makes c the codec of references to t, if the declaration is of a composite.
func (d *declaration) serve(t reflect.Type, c referent) {
	if d.whole.storage == inParts {
		d.schema.mu.Lock()
		defer d.schema.mu.Unlock()
		d.schema.reference(t).codec.Store(&c)
	}
}

func (f Family[A, S]) serveReferences(d *declaration) {
	c := handleCodec[S]{d, func(text string) (s S, err error) {
		a, err := d.parameters[0].(codec.Codec[A]).Decode(text)
		if err != nil {
			return s, err
		}
		return f(a), nil
	}}
	d.serve(reflect.TypeFor[S](), familyCodec[A, S]{c, f})
}

// pair is the form of a reference with two parameters.
var pair, _ = pattern.Parse("<first>:<second>")

func (f Family2[A, B, S]) serveReferences(d *declaration) {
	d.serve(reflect.TypeFor[S](), handleCodec[S]{d, func(text string) (s S, err error) {
		texts, err := pair.Match(text)
		if err != nil {
			return s, err
		}
		p, err := f.index().decode(d.parameters, texts)
		if err != nil {
			return s, err
		}
		return f(p.A, p.B), nil
	}})
}

// A handleCodec stores a handle as its parameters.
type handleCodec[S Shape] struct {
	decl   *declaration
	decode func(string) (S, error)
}

func (c handleCodec[S]) Encode(s S) (string, error)    { return c.decl.encodeHandle(s.handle()) }
func (c handleCodec[S]) Decode(text string) (S, error) { return c.decode(text) }

func (d *declaration) encodeHandle(at place) (string, error) {
	if at.decl != d.whole {
		return "", errors.New("the handle is not one of " + d.pattern.String())
	}
	params, err := d.match(at.root)
	switch {
	case err != nil || at.err != nil:
		return "", errors.Join(at.err, err)
	case len(params) == 2:
		return pair.Format(params...), nil
	}
	return params[0], nil
}
