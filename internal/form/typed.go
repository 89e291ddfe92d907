package form

import "unsafe"

// Typed gives a form of T the methods of a codec.
type Typed[T any] struct{ Form Form }

func (c Typed[T]) String() string { return c.Form.String() }

// Encode returns the text of v.
func (c Typed[T]) Encode(v T) (string, error) { return c.Form.Encode(unsafe.Pointer(&v)) }

// Decode returns the value of text, or the zero value and an error.
func (c Typed[T]) Decode(text string) (v T, err error) {
	if err = c.Form.Decode(text, unsafe.Pointer(&v)); err != nil {
		var zero T
		return zero, err
	}
	return v, nil
}

// Untyped gives a codec of T the methods of a form.
type Untyped[T any] struct {
	Name  string
	Codec interface {
		Encode(T) (string, error)
		Decode(string) (T, error)
	}
}

func (f Untyped[T]) String() string { return f.Name }

// Encode returns the text of the T at p.
func (f Untyped[T]) Encode(p unsafe.Pointer) (string, error) { return f.Codec.Encode(*(*T)(p)) }

// Decode parses text into the T at p.
func (f Untyped[T]) Decode(text string, p unsafe.Pointer) (err error) {
	*(*T)(p), err = f.Codec.Decode(text)
	return err
}
