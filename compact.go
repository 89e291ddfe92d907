package tyke

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unsafe"

	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/fixed"
)

// A compact field is a slot in an array that the handles of a family share. The
// array is cut into pages. A page's name is that of a handle, with the page's
// number in place of the id, and then the field's suffix.

const (
	pageSlots  = 1000
	pageSuffix = ":page"
)

// mayCompact says why the declaration cannot have compact fields, if it cannot.
func (d *declaration) mayCompact() error {
	literals := d.pattern.Literals()
	switch n := len(literals); {
	case d.expirable:
		return errors.New("a composite with a compact field cannot expire, since a slot has no deadline of its own")
	case !d.endsInDecimal():
		return errors.New("a compact field needs a family whose last parameter is an integer, stored in decimal")
	case literals[n-1] != "" || !strings.HasSuffix(literals[n-2], ":"):
		return errors.New(`a compact field needs a pattern with a hash tag and then the id, as in "{user}:<id>"`)
	}
	return nil
}

// endsInDecimal reports whether the last parameter is an integer in its usual form.
func (d *declaration) endsInDecimal() bool {
	if len(d.parameters) == 0 {
		return false
	}
	c := d.parameters[len(d.parameters)-1]
	if !takesInteger(c) {
		return false
	}
	encode := reflect.ValueOf(c).MethodByName("Encode")
	return encode.Call([]reflect.Value{reflect.ValueOf(100).Convert(encode.Type().In(0))})[0].String() == "100"
}

// magnitude takes a decimal integer apart. Its sign may be escaped.
func magnitude(text string) (sign string, n uint64, err error) {
	for _, minus := range [...]string{"-", "%2D"} {
		if strings.HasPrefix(text, minus) {
			sign = minus
		}
	}
	n, err = strconv.ParseUint(text[len(sign):], 10, 64)
	return sign, n, err
}

// slot returns the place of a compact field of the handle at p.
func (p place) slot(field *part) place {
	if p.decl = field; p.err != nil {
		return p
	}
	cut := strings.LastIndexByte(p.root, ':') + 1
	sign, n, err := magnitude(p.root[cut:])
	n /= max(field.partitions, 1)
	p.root, p.field = p.root[:cut]+sign+strconv.FormatUint(n/pageSlots, 10), strconv.FormatUint(n%pageSlots, 10)
	return p.failing(err)
}

// A slotForm is the layout of a compact Value, as a form.
type slotForm struct{ *fixed.Layout }

func (p *part) slotForm(t reflect.Type) slotForm {
	l, err := fixed.New(t, p.referenceLayout)
	if err != nil {
		p.fail(fmt.Errorf("the compact field %s: %w", p.field, err))
		return slotForm{}
	}
	p.width, p.form, p.values = l.Size, slotForm{l}.String(), binaryOf{p.schema, t}
	return slotForm{l}
}

func (f slotForm) String() string { return "fixed " + strconv.Itoa(f.Size) }

func (f slotForm) Encode(p unsafe.Pointer) (string, error) {
	data := make([]byte, f.Size)
	err := f.Put(data, p)
	return string(data), err
}

// Decode takes no bytes, which is what lies past an array's end, as zeros.
func (f slotForm) Decode(text string, p unsafe.Pointer) error {
	switch len(text) {
	case 0:
		return nil
	case f.Size:
		return f.Get(readOnlyBytes(text), p)
	}
	return f.misfit(len(text))
}

func (f slotForm) misfit(n int) error {
	return fmt.Errorf("%d bytes are no whole number of %d-byte elements", n, f.Size)
}

// slotNumber returns the type in which a compact Number of t is stored. That of
// an int is the same on every platform.
func (p *part) slotNumber(t reflect.Type, number driver.Number) driver.Number {
	switch t.Kind() {
	case reflect.Int:
		number = driver.Int64
	case reflect.Uint, reflect.Uintptr:
		number = driver.Uint64
	default:
	}
	p.width, p.values = number.Width(), binaryOf{p.schema, t}
	return number
}

// packed is the codec of a compact Number.
type packed[N any] struct {
	decimal codec.Codec[N]
	typ     driver.Number
}

func (c packed[N]) Encode(n N) (string, error) {
	text, err := c.decimal.Encode(n)
	return c.typ.Pack(text), err
}

func (c packed[N]) Decode(slot string) (N, error) { return c.decimal.Decode(c.typ.Unpack(slot)) }

// operand returns a Number's stored form in decimal, as increments and checks take it.
func (p *place) operand(number driver.Number, stored string) string {
	if p.storage() == inSlot {
		return number.Unpack(stored)
	}
	return stored
}
