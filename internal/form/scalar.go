package form

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"
	"unsafe"
)

// A Scalar is the form of a number, bool, string, byte slice or time. Called
// directly, its methods do not make p escape, so the value stays on the stack.
type Scalar struct {
	kind      reflect.Kind
	canonical bool
}

const (
	bytesKind = reflect.Slice
	timeKind  = reflect.Struct
)

// ByKind returns the form of t's underlying type, whatever methods t has.
func ByKind(t reflect.Type) (Scalar, bool) {
	k := t.Kind()
	isBytes := k == reflect.Slice && t.Elem().Kind() == reflect.Uint8
	return Scalar{kind: k}, isBytes || k == reflect.String || reflect.Bool <= k && k <= reflect.Float64 && k != reflect.Uintptr
}

// String names the form. Integers of all widths share one, as do floats.
func (s Scalar) String() string {
	switch s.kind {
	case reflect.Bool:
		return "bool"
	case reflect.String, bytesKind:
		return "raw"
	case reflect.Float32, reflect.Float64:
		return "float"
	case timeKind:
		return "time"
	default:
		return "integer"
	}
}

// Numeric reports whether the text is a decimal number.
func (s Scalar) Numeric() bool { return reflect.Int <= s.kind && s.kind <= reflect.Float64 }

// Raw reports whether the text is the value's own bytes.
func (s Scalar) Raw() bool { return s.kind == reflect.String || s.kind == bytesKind }

// Encode returns the text of the value at p.
func (s Scalar) Encode(p unsafe.Pointer) (string, error) {
	switch s.kind {
	case reflect.String:
		return *(*string)(p), nil
	case bytesKind:
		return string(*(*[]byte)(p)), nil
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return strconv.FormatInt(s.signed(p), 10), nil
	default:
		var buf [40]byte
		text, err := s.Append(buf[:0], p)
		return string(text), err
	}
}

// Append appends the text of the value at p, which is not [Scalar.Raw].
func (s Scalar) Append(dst []byte, p unsafe.Pointer) ([]byte, error) {
	switch s.kind {
	case reflect.Bool:
		if *(*bool)(p) {
			return append(dst, '1'), nil
		}
		return append(dst, '0'), nil
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return strconv.AppendUint(dst, s.unsigned(p), 10), nil
	case reflect.Float32:
		return s.appendFloat(dst, float64(*(*float32)(p)), 32)
	case reflect.Float64:
		return s.appendFloat(dst, *(*float64)(p), 64)
	case timeKind:
		return s.appendTime(dst, *(*time.Time)(p))
	default:
		return strconv.AppendInt(dst, s.signed(p), 10), nil
	}
}

func (s Scalar) signed(p unsafe.Pointer) int64 {
	switch s.kind {
	case reflect.Int8:
		return int64(*(*int8)(p))
	case reflect.Int16:
		return int64(*(*int16)(p))
	case reflect.Int32:
		return int64(*(*int32)(p))
	case reflect.Int:
		return int64(*(*int)(p))
	default:
		return *(*int64)(p)
	}
}

func (s Scalar) unsigned(p unsafe.Pointer) uint64 {
	switch s.kind {
	case reflect.Uint8:
		return uint64(*(*uint8)(p))
	case reflect.Uint16:
		return uint64(*(*uint16)(p))
	case reflect.Uint32:
		return uint64(*(*uint32)(p))
	case reflect.Uint:
		return uint64(*(*uint)(p))
	default:
		return *(*uint64)(p)
	}
}

func (s Scalar) appendFloat(dst []byte, x float64, bits int) ([]byte, error) {
	if s.canonical && math.IsNaN(x) {
		return dst, errNaN
	}
	if s.canonical && x == 0 {
		return append(dst, '0'), nil
	}
	format := byte('f')
	if size := math.Abs(x); size != 0 && (size < 1e-6 || size >= 1e21) {
		format = 'e'
	}
	return strconv.AppendFloat(dst, x, format, -1, bits), nil
}

func (s Scalar) appendTime(dst []byte, t time.Time) ([]byte, error) {
	// RFC 3339 has no room for an offset's seconds, which old local times have.
	const day = 24 * 60 * 60
	if _, offset := t.Zone(); s.canonical || offset%60 != 0 || offset <= -day || offset >= day {
		t = t.UTC()
	}
	if year := t.Year(); year < 0 || year > 9999 {
		return dst, fmt.Errorf("the year %d is outside RFC 3339, which covers 0 to 9999", year)
	}
	return t.AppendFormat(dst, time.RFC3339Nano), nil
}

// Decode parses text into the value at p.
func (s Scalar) Decode(text string, p unsafe.Pointer) error {
	var err error
	switch s.kind {
	case reflect.String:
		*(*string)(p) = text
	case bytesKind:
		*(*[]byte)(p) = []byte(text)
	case reflect.Bool:
		*(*bool)(p), err = strconv.ParseBool(text)
	case reflect.Int:
		*(*int)(p), err = strconv.Atoi(text)
	case reflect.Int8:
		err = parse[int8](text, p, strconv.ParseInt)
	case reflect.Int16:
		err = parse[int16](text, p, strconv.ParseInt)
	case reflect.Int32:
		err = parse[int32](text, p, strconv.ParseInt)
	case reflect.Int64:
		*(*int64)(p), err = strconv.ParseInt(text, 10, 64)
	case reflect.Uint:
		err = parse[uint](text, p, strconv.ParseUint)
	case reflect.Uint8:
		err = parse[uint8](text, p, strconv.ParseUint)
	case reflect.Uint16:
		err = parse[uint16](text, p, strconv.ParseUint)
	case reflect.Uint32:
		err = parse[uint32](text, p, strconv.ParseUint)
	case reflect.Uint64:
		*(*uint64)(p), err = strconv.ParseUint(text, 10, 64)
	case reflect.Float32:
		var x float64
		x, err = strconv.ParseFloat(text, 32)
		*(*float32)(p) = float32(x)
	case reflect.Float64:
		*(*float64)(p), err = strconv.ParseFloat(text, 64)
	default:
		if *(*time.Time)(p), err = time.ParseInLocation(time.RFC3339Nano, text, time.UTC); err != nil {
			return fmt.Errorf("%s is not an RFC 3339 time", Quote(text))
		}
		if s.canonical {
			*(*time.Time)(p) = (*time.Time)(p).UTC()
		}
	}
	if err != nil {
		return fmt.Errorf("reading %s as %v: %w", Quote(text), s.kind, errors.Unwrap(err))
	}
	return nil
}

func parse[N int8 | int16 | int32 | uint | uint8 | uint16 | uint32, Wide int64 | uint64](
	text string, p unsafe.Pointer, wide func(text string, base, bits int) (Wide, error),
) error {
	n, err := wide(text, 10, 8*int(unsafe.Sizeof(N(0))))
	*(*N)(p) = N(n)
	return err
}
