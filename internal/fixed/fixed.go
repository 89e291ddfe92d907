// Package fixed encodes the elements of arrays, each in the same number of
// bytes. Numbers are big-endian, structs and Go arrays are their parts without
// padding, and bytes that are all zero stand for the zero value.
package fixed

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"time"
	"unsafe"

	"github.com/tyke-kv/tyke/internal/form"
)

// A Layout converts the values of one type. Each p points to such a value, and
// each slice has at least Size bytes.
type Layout struct {
	Size int
	Put  func(dst []byte, p unsafe.Pointer) error
	Get  func(src []byte, p unsafe.Pointer) error

	// These are set for a number, and convert all that the slice has room for.
	PutAll, GetAll func(data []byte, p unsafe.Pointer)
}

// New returns the layout of t, or why it has none. special, unless it is nil or
// returns nil, gives the layout of a type that is not taken apart.
func New(t reflect.Type, special func(reflect.Type) *Layout) (*Layout, error) {
	l, err := build(t, special)
	if err == nil && l.Size == 0 {
		return nil, fmt.Errorf("%v holds nothing", t)
	}
	return l, err
}

func build(t reflect.Type, special func(reflect.Type) *Layout) (*Layout, error) {
	if special != nil {
		if l := special(t); l != nil {
			return l, nil
		}
	}
	if form.HoldsTime(t) {
		return &instant, nil
	}
	switch t.Kind() {
	case reflect.Bool:
		return &truth, nil
	case reflect.Int8, reflect.Uint8:
		return octets(1), nil
	case reflect.Int16, reflect.Uint16:
		return number[uint16](), nil
	case reflect.Int32, reflect.Uint32, reflect.Float32:
		return number[uint32](), nil
	case reflect.Int64, reflect.Uint64, reflect.Float64:
		return number[uint64](), nil
	case reflect.Int:
		return word[int, int64](), nil
	case reflect.Uint:
		return word[uint, uint64](), nil
	case reflect.Array:
		return array(t, special)
	case reflect.Struct:
		return structure(t, special)
	default:
		return nil, fmt.Errorf("%v has no fixed size", t)
	}
}

type unsigned interface{ uint16 | uint32 | uint64 }

func number[N unsigned]() *Layout {
	size := int(unsafe.Sizeof(N(0)))
	return &Layout{
		Size:   size,
		Put:    func(dst []byte, p unsafe.Pointer) error { putNumbers[N](dst[:size], p); return nil },
		Get:    func(src []byte, p unsafe.Pointer) error { getNumbers[N](src[:size], p); return nil },
		PutAll: putNumbers[N],
		GetAll: getNumbers[N],
	}
}

func putNumbers[N unsigned](dst []byte, p unsafe.Pointer) {
	size := int(unsafe.Sizeof(N(0)))
	for i, n := range unsafe.Slice((*N)(p), len(dst)/size) {
		switch slot := dst[i*size:]; size {
		case 2:
			binary.BigEndian.PutUint16(slot, uint16(n))
		case 4:
			binary.BigEndian.PutUint32(slot, uint32(n))
		default:
			binary.BigEndian.PutUint64(slot, uint64(n))
		}
	}
}

func getNumbers[N unsigned](src []byte, p unsafe.Pointer) {
	size := int(unsafe.Sizeof(N(0)))
	numbers := unsafe.Slice((*N)(p), len(src)/size)
	for i := range numbers {
		switch slot := src[i*size:]; size {
		case 2:
			numbers[i] = N(binary.BigEndian.Uint16(slot))
		case 4:
			numbers[i] = N(binary.BigEndian.Uint32(slot))
		default:
			numbers[i] = N(binary.BigEndian.Uint64(slot))
		}
	}
}

// word stores an int or a uint in eight bytes on every platform.
func word[N int | uint, Wide int64 | uint64]() *Layout {
	if unsafe.Sizeof(N(0)) == 8 {
		return number[uint64]()
	}
	return &Layout{
		Size: 8,
		Put: func(dst []byte, p unsafe.Pointer) error {
			binary.BigEndian.PutUint64(dst, uint64(*(*N)(p)))
			return nil
		},
		Get: func(src []byte, p unsafe.Pointer) error {
			wide := Wide(binary.BigEndian.Uint64(src))
			if Wide(N(wide)) != wide {
				return fmt.Errorf("%d is out of range for %T", wide, N(0))
			}
			*(*N)(p) = N(wide)
			return nil
		},
	}
}

func octets(n int) *Layout {
	return &Layout{
		Size: n,
		Put:  func(dst []byte, p unsafe.Pointer) error { copy(dst, unsafe.Slice((*byte)(p), n)); return nil },
		Get:  func(src []byte, p unsafe.Pointer) error { copy(unsafe.Slice((*byte)(p), n), src); return nil },
	}
}

var truth = Layout{
	Size: 1,
	Put:  octets(1).Put,
	Get: func(src []byte, p unsafe.Pointer) error {
		if src[0] > 1 {
			return fmt.Errorf("%d is not a bool", src[0])
		}
		*(*bool)(p) = src[0] == 1
		return nil
	},
}

// instant stores seconds and nanoseconds since the zero time, and reads in UTC.
var instant = Layout{
	Size: 12,
	Put: func(dst []byte, p unsafe.Pointer) error {
		t := *(*time.Time)(p)
		binary.BigEndian.PutUint64(dst, uint64(t.Unix()-time.Time{}.Unix()))
		binary.BigEndian.PutUint32(dst[8:], uint32(t.Nanosecond()))
		return nil
	},
	Get: func(src []byte, p unsafe.Pointer) error {
		seconds, nanos := int64(binary.BigEndian.Uint64(src)), int64(binary.BigEndian.Uint32(src[8:]))
		if nanos >= int64(time.Second) {
			return fmt.Errorf("a time has %d nanoseconds", nanos)
		}
		*(*time.Time)(p) = time.Unix(seconds+time.Time{}.Unix(), nanos).UTC()
		return nil
	},
}

// A part is a run of values of one layout inside a struct or an array.
type part struct {
	*Layout
	offset, stride uintptr
	count          int
}

func array(t reflect.Type, special func(reflect.Type) *Layout) (*Layout, error) {
	if t.Elem().Kind() == reflect.Uint8 {
		return octets(t.Len()), nil
	}
	elem, err := build(t.Elem(), special)
	if err != nil {
		return nil, err
	}
	return join([]part{{Layout: elem, stride: t.Elem().Size(), count: t.Len()}}), nil
}

func structure(t reflect.Type, special func(reflect.Type) *Layout) (*Layout, error) {
	var parts []part
	for f := range t.Fields() {
		switch {
		case skipped(f):
			continue
		case !f.IsExported() && !f.Anonymous:
			return nil, fmt.Errorf("%v has the unexported field %s", t, f.Name)
		}
		l, err := build(f.Type, special)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", f.Name, err)
		}
		parts = append(parts, part{Layout: l, offset: f.Offset, count: 1})
	}
	return join(parts), nil
}

func skipped(f reflect.StructField) bool {
	return f.Name == "_" || f.Tag.Get("tyke") == "-" || f.Type.Size() == 0
}

func join(parts []part) *Layout {
	each := func(convert func(*Layout) func([]byte, unsafe.Pointer) error) func([]byte, unsafe.Pointer) error {
		return func(data []byte, p unsafe.Pointer) error {
			for _, part := range parts {
				for i := range uintptr(part.count) {
					if err := convert(part.Layout)(data, unsafe.Add(p, part.offset+i*part.stride)); err != nil {
						return err
					}
					data = data[part.Size:]
				}
			}
			return nil
		}
	}
	l := &Layout{
		Put: each(func(l *Layout) func([]byte, unsafe.Pointer) error { return l.Put }),
		Get: each(func(l *Layout) func([]byte, unsafe.Pointer) error { return l.Get }),
	}
	for _, part := range parts {
		l.Size += part.Size * part.count
	}
	return l
}
