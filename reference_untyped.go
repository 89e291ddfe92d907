package tyke

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/internal/fixed"
)

// A referent is a handleCodec for code that finds a reference by reflection, as in
// a record's field. Each p points to a handle.
type referent interface {
	encodeAt(p unsafe.Pointer) (string, error)
	decodeAt(text string, p unsafe.Pointer) error
}

// A numbered is a referent for an array's element.
type numbered interface {
	integerAt(p unsafe.Pointer) (uint64, error)
	fromInteger(id uint64, p unsafe.Pointer) error
}

// A familyCodec is the handleCodec of a family with one parameter.
type familyCodec[A any, S Shape] struct {
	handleCodec[S]
	family Family[A, S]
}

func (c handleCodec[S]) encodeAt(p unsafe.Pointer) (string, error) { return c.Encode(*(*S)(p)) }

func (c handleCodec[S]) decodeAt(text string, p unsafe.Pointer) (err error) {
	*(*S)(p), err = c.Decode(text)
	return err
}

func (c familyCodec[A, S]) integerAt(p unsafe.Pointer) (uint64, error) {
	text, err := c.encodeAt(p)
	if err != nil {
		return 0, err
	}
	a, err := c.decl.parameters[0].(codec.Codec[A]).Decode(text)
	if v := reflect.ValueOf(a); v.CanInt() {
		return uint64(v.Int()), err
	}
	return reflect.ValueOf(a).Uint(), err
}

func (c familyCodec[A, S]) fromInteger(id uint64, p unsafe.Pointer) error {
	var a A
	switch v := reflect.ValueOf(&a).Elem(); {
	case v.CanInt() && !v.OverflowInt(int64(id)):
		v.SetInt(int64(id))
	case v.CanUint() && !v.OverflowUint(id):
		v.SetUint(id)
	default:
		return fmt.Errorf("the id %#x is out of range for %v", id, v.Type())
	}
	*(*S)(p) = c.family(a)
	return nil
}

// takesInteger reports whether a parameter's codec is that of an integer.
func takesInteger(parameter any) bool {
	decode := reflect.ValueOf(parameter).MethodByName("Decode")
	zero := reflect.Zero(decode.Type().Out(0))
	return zero.CanInt() || zero.CanUint()
}

func isShape(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.Implements(reflect.TypeFor[Shape]())
}

// A referenceForm is a lateCodec as a form.
type referenceForm struct{ *reference }

func (referenceForm) String() string { return "reference" }

func (f referenceForm) Encode(p unsafe.Pointer) (string, error) {
	target, err := resolve[referent](f.reference)
	if err != nil {
		return "", err
	}
	return target.encodeAt(p)
}

func (f referenceForm) Decode(text string, p unsafe.Pointer) error {
	target, err := resolve[referent](f.reference)
	if err != nil {
		return err
	}
	return target.decodeAt(text, p)
}

// referenceLayout returns the layout of t if it is a reference, and else nil. The
// id's top bit is flipped, so that zeros can mean no reference and 0 remain an id.
func (d *declaration) referenceLayout(t reflect.Type) *fixed.Layout {
	if !isShape(t) {
		return nil
	}
	const flip = 1 << 63
	d.schema.reference(t).inArray = true
	r := d.refer(t)
	return &fixed.Layout{
		Size: 8,
		Put: func(dst []byte, p unsafe.Pointer) error {
			if reflect.NewAt(t, p).Elem().IsZero() {
				return nil
			}
			target, err := resolve[numbered](r)
			if err != nil {
				return err
			}
			id, err := target.integerAt(p)
			if id == flip {
				return errors.New("an array cannot refer to the id that has only its top bit set")
			}
			binary.BigEndian.PutUint64(dst, id^flip)
			return err
		},
		Get: func(src []byte, p unsafe.Pointer) error {
			stored := binary.BigEndian.Uint64(src)
			if stored == 0 {
				return nil
			}
			target, err := resolve[numbered](r)
			if err != nil {
				return err
			}
			return target.fromInteger(stored^flip, p)
		},
	}
}
