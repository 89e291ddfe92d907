// Package codec converts Go values to and from the text that Tyke stores.
//
// Every type has a default, which [For] describes. Name another codec to read
// data that another program wrote, or to store a type that has none.
//
// The codecs of this package also have a String method, which names their
// stored form.
package codec

import (
	"encoding"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/tyke-kv/tyke/internal/form"
)

// A Codec converts values of type T to and from text, which may hold any
// bytes. Decoding what Encode returned gives an equal value; Encode refuses a
// value for which it would not. A Codec is safe for concurrent use.
type Codec[T any] interface {
	Encode(T) (string, error)
	Decode(string) (T, error)
}

// For returns the default codec of T. The first line that fits applies, to
// named types too:
//
//	time.Time          RFC 3339 with its offset, never read as time.Local; years 0 to 9999
//	text marshalers    their own text
//	binary marshalers  their own bytes
//	integers, floats   decimal; a time.Duration in nanoseconds
//	bool               1 or 0
//	string, []byte     the bytes themselves; a nil slice reads back empty
//	pointers to these  the same; nil is refused
//	anything else      see [JSON]
//
// It returns an error if T cannot be stored whole, as with an unexported
// field, a channel, a function, or MarshalBinary without UnmarshalBinary.
func For[T any]() (Codec[T], error) { return typed[T](form.For) }

// Canonical returns the codec for set members, hash keys and key parameters,
// which gives equal values one text. It is like [For], but stores times in
// UTC and a negative zero as 0, and refuses NaN.
//
// It also returns an error for a type that is or contains a map, an interface,
// a slice (other than a lone []byte) or a pointer (other than to a marshaler,
// such as *big.Int). A marshaler is trusted to give equal values one text.
func Canonical[T any]() (Codec[T], error) { return typed[T](form.Canonical) }

// JSON returns a codec that stores T as encoding/json does, even if T is a
// string or a number. Encode refuses a value that JSON would change: invalid
// UTF-8, NaN, an int in a field of type any, an empty slice under omitempty.
// Fields tagged `json:"-"` are left out, and Decode ignores unknown ones.
//
// JSON panics if T cannot be stored whole.
func JSON[T any]() Codec[T] {
	c, err := typed[T](form.JSON)
	if err != nil {
		panic("codec.JSON: " + err.Error())
	}
	return c
}

// Binary returns a codec that uses T's MarshalBinary and UnmarshalBinary
// methods, even if T also has text. P is inferred: write Binary[uuid.UUID]().
func Binary[T any, P interface {
	*T
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}]() Codec[T] {
	return New("binary",
		func(v T) ([]byte, error) { return P(&v).MarshalBinary() },
		func(data []byte) (v T, err error) {
			err = P(&v).UnmarshalBinary(data)
			return v, err
		})
}

// New returns a codec made of two functions, such as those of a Protocol
// Buffers or compression library. decode may keep its argument. The name
// stands for the stored form in a schema's description: change it when the
// form changes.
func New[T any](name string, encode func(T) ([]byte, error), decode func([]byte) (T, error)) Codec[T] {
	return &funcs[T]{name, encode, decode}
}

type funcs[T any] struct {
	name   string
	encode func(T) ([]byte, error)
	decode func([]byte) (T, error)
}

func (c *funcs[T]) String() string { return c.name }

func (c *funcs[T]) Encode(v T) (string, error) {
	data, err := c.encode(v)
	return string(data), form.Brief(err)
}

func (c *funcs[T]) Decode(text string) (T, error) {
	v, err := c.decode([]byte(text))
	return zeroOnError(v, form.Brief(err))
}

func typed[T any](choose func(reflect.Type) (form.Form, error)) (Codec[T], error) {
	t := reflect.TypeFor[T]()
	f, err := choose(t)
	if err != nil {
		return nil, fmt.Errorf("no codec for %v: %w", t, err)
	}
	if s, ok := f.(form.Scalar); ok {
		return &scalar[T]{s}, nil
	}
	return &form.Typed[T]{Form: f}, nil
}

// scalar differs from form.Typed in calling its form directly, which keeps the
// value off the heap.
type scalar[T any] struct{ form form.Scalar }

func (c *scalar[T]) String() string { return c.form.String() }

func (c *scalar[T]) Outline() form.Outline { return form.Of(c.form, reflect.TypeFor[T]()) }

func (c *scalar[T]) Encode(v T) (string, error) { return c.form.Encode(unsafe.Pointer(&v)) }

func (c *scalar[T]) Decode(text string) (v T, err error) {
	err = c.form.Decode(text, unsafe.Pointer(&v))
	return zeroOnError(v, err)
}

func zeroOnError[T any](v T, err error) (T, error) {
	if err != nil {
		var zero T
		return zero, err
	}
	return v, nil
}
