// Package form chooses the text that stands for a Go value. It works on
// reflect types and addresses, so that package codec, which knows its type
// when it is compiled, and package record, which finds its fields' types at
// declaration, store a value alike.
package form

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unsafe"
)

// A Form converts the values of one type. Each p points to such a value.
type Form interface {
	Encode(p unsafe.Pointer) (string, error)
	// Decode expects p to point to the zero value.
	Decode(text string, p unsafe.Pointer) error
	// String names the stored form.
	String() string
}

// For returns the default form of t, or why t cannot be stored whole.
func For(t reflect.Type) (Form, error) { return choose(t, false) }

// Canonical is like [For], but the form gives equal values one text.
func Canonical(t reflect.Type) (Form, error) { return choose(t, true) }

func choose(t reflect.Type, canonical bool) (Form, error) {
	if err := HalfBinary(t); err != nil {
		return nil, err
	}
	if f := Plain(t, canonical); f != nil {
		return f, nil
	}
	if t.Kind() == reflect.Pointer {
		if f := Plain(t.Elem(), canonical); f != nil && (!canonical || textMethods.on(t.Elem()) || binaryMethods.on(t.Elem())) {
			return Pointer(t.Elem(), f), nil
		}
	}
	return newJSON(t, canonical)
}

// Plain returns the form of a scalar or of a text or binary marshaler, and nil for
// any other type.
func Plain(t reflect.Type, canonical bool) Form {
	if binaryMethods.on(t) && binaryMethods.borrowed(t) == nil && !textMethods.on(t) {
		return binary{t}
	}
	return textual(t, canonical)
}

// textual is [Plain] without the binary form, which JSON ignores.
func textual(t reflect.Type, canonical bool) Form {
	switch {
	case IsTime(t):
		return Scalar{kind: timeKind, canonical: canonical}
	case textMethods.on(t) && textMethods.borrowed(t) == nil:
		return marshaler{t}
	}
	if s, ok := ByKind(t); ok {
		s.canonical = canonical
		return s
	}
	return nil
}

// Pointer returns the form of a pointer to elem, which refuses nil.
func Pointer(elem reflect.Type, f Form) Form { return pointer{f, elem} }

type pointer struct {
	Form
	elem reflect.Type
}

func (f pointer) Encode(p unsafe.Pointer) (string, error) {
	target := *(*unsafe.Pointer)(p)
	if target == nil {
		return "", fmt.Errorf("a nil *%v has no stored form", f.elem)
	}
	return f.Form.Encode(target)
}

func (f pointer) Decode(text string, p unsafe.Pointer) error {
	target := reflect.New(f.elem).UnsafePointer()
	*(*unsafe.Pointer)(p) = target
	return f.Form.Decode(text, target)
}

// Quote quotes the start of text, for an error message.
func Quote(text string) string {
	const limit = 40
	if len(text) > limit {
		return fmt.Sprintf("%q… (%d bytes)", text[:limit], len(text))
	}
	return fmt.Sprintf("%q", text)
}

// Brief shortens the message of an error from other code, which may quote all
// of a large value. The original remains for [errors.Is].
func Brief(err error) error {
	if err == nil || len(err.Error()) <= briefLimit {
		return err
	}
	return briefError{err}
}

const briefLimit = 300

type briefError struct{ error }

func (e briefError) Error() string {
	return strings.ToValidUTF8(e.error.Error()[:briefLimit], "") + "…"
}

func (e briefError) Unwrap() error { return e.error }

var errNaN = errors.New("NaN equals nothing, so it has no canonical form")
