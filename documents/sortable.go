package documents

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// An index key is a row of parts, each of which ends in endOfPart. Keys compare
// as bytes in the order of their values. The lowest four bytes are punctuation,
// which a part holds only as escape and a digit.
const (
	endOfPart      = "\x00"
	betweenKeys    = "\x01"
	betweenIndexes = "\x02"
	escape         = '\x03'
)

var unescaper = strings.NewReplacer("\x030", "\x00", "\x031", "\x01", "\x032", "\x02", "\x033", "\x03")

// A part encodes one field of an index key.
type part struct {
	kind   string // is in the index's stored name, so another type is another index
	path   []int  // of the field within the key
	append func([]byte, reflect.Value) []byte
}

const textKind = "text"

// partsOf returns the parts of keys of type t.
func partsOf(t reflect.Type, path []int) ([]part, error) {
	one := func(kind string, f func([]byte, reflect.Value) []byte) ([]part, error) {
		return []part{{kind, path, f}}, nil
	}
	timeType := reflect.TypeFor[time.Time]()
	switch zero, kind := reflect.Zero(t), t.Kind(); {
	case zero.CanInt():
		return one("int", func(b []byte, v reflect.Value) []byte { return appendInt(b, v.Int()) })
	case zero.CanUint():
		return one("int", func(b []byte, v reflect.Value) []byte { return appendUint(b, v.Uint()) })
	case zero.CanFloat():
		return one("float"+strconv.Itoa(t.Bits()), func(b []byte, v reflect.Value) []byte { return appendFloat(b, v.Float()) })
	case kind == reflect.Bool:
		return one("bool", func(b []byte, v reflect.Value) []byte { return strconv.AppendBool(b, v.Bool()) })
	case kind == reflect.String:
		return one(textKind, func(b []byte, v reflect.Value) []byte { return appendText(b, v.String()) })
	case (kind == reflect.Slice || kind == reflect.Array) && t.Elem().Kind() == reflect.Uint8:
		return one(textKind, func(b []byte, v reflect.Value) []byte { return appendText(b, string(v.Bytes())) })
	case kind == reflect.Struct && t.ConvertibleTo(timeType):
		return one("time", func(b []byte, v reflect.Value) []byte {
			at, _ := reflect.TypeAssert[time.Time](v.Convert(timeType))
			return fmt.Appendf(appendInt(b, at.Unix()), ".%09d", at.Nanosecond())
		})
	case kind != reflect.Struct || t.NumField() == 0:
		return nil, fmt.Errorf("%v has no order; use numbers, text, bytes, times, booleans or a struct of those", t)
	}
	var parts []part
	for f := range t.Fields() {
		if !f.IsExported() {
			return nil, fmt.Errorf("%v has the unexported field %s", t, f.Name)
		}
		inner, err := partsOf(f.Type, append(path[:len(path):len(path)], f.Index...))
		if err != nil {
			return nil, err
		}
		parts = append(parts, inner...)
	}
	return parts, nil
}

// encodeKey returns the given parts of the value that pointer leads to.
func encodeKey(parts []part, pointer any) string {
	return string(appendKey(make([]byte, 0, 32), parts, pointer))
}

func appendKey(b []byte, parts []part, pointer any) []byte {
	for _, p := range parts {
		v := reflect.ValueOf(pointer).Elem()
		for _, i := range p.path {
			v = v.Field(i)
		}
		b = append(p.append(b, v), endOfPart...)
	}
	return b
}

func appendText(b []byte, text string) []byte {
	for _, c := range []byte(text) {
		if c <= escape {
			b, c = append(b, escape), c+'0'
		}
		b = append(b, c)
	}
	return b
}

// appendUint writes the digits after a letter that counts them: a7, b42.
func appendUint(b []byte, n uint64) []byte {
	at := len(b)
	b = strconv.AppendUint(append(b, 'a'), n, 10)
	b[at] += byte(len(b) - at - 2)
	return b
}

// appendInt mirrors appendUint for negative numbers: -7 is Z2, and -42 is Y57.
func appendInt(b []byte, n int64) []byte {
	if n >= 0 {
		return appendUint(b, uint64(n))
	}
	at := len(b)
	b = appendUint(b, -uint64(n))
	b[at] = 'Z' - (b[at] - 'a')
	mirror(b[at+1:])
	return b
}

// mirror reverses the order of each digit.
func mirror(text []byte) {
	for i, c := range text {
		if '0' <= c && c <= '9' {
			text[i] = '9' - (c - '0')
		}
	}
}

// appendFloat orders as cmp.Compare does: NaN is lowest, and -0 is 0.
func appendFloat(b []byte, x float64) []byte {
	bits := math.Float64bits(x) | 1<<63
	switch {
	case math.IsNaN(x):
		bits = 0
	case x < 0:
		bits = ^bits
	}
	return fmt.Appendf(b, "%016x", bits)
}

// beyond returns the least text above all that start with prefix, or "" if there is none.
func beyond(prefix string) string {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return prefix[:i] + string([]byte{prefix[i] + 1})
		}
	}
	return ""
}
