package tyke

import (
	"errors"
	"math"
	"math/bits"
	"reflect"
	"strconv"
	"strings"

	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/internal/driver"
)

// Numeric is any integer or floating-point type.
type Numeric interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr | ~float32 | ~float64
}

// A Number is a [Value] that can be incremented, and is 0 while it is missing.
// It is stored in decimal unless it is compact, and refuses NaN and the infinities.
type Number[T Numeric] struct{ cell[T] }

func (n *Number[T]) declare(p *part) *place {
	p.values = decimalOf{reflect.TypeFor[T]()}
	if n.kind = numberKind[T](); p.compact {
		n.kind.number = p.slotNumber(reflect.TypeFor[T](), n.kind.number)
		n.kind.codec = packed[T]{n.kind.codec, n.kind.number}
	}
	return &n.place
}

// Incr adds by, and returns the sum. If that would leave T's range, it fails with
// [ErrOverflow] and changes nothing.
func (n Number[T]) Incr(by T) Command[T] { return n.add(by, false) }

// Decr subtracts by, as Incr adds. It serves unsigned types too.
func (n Number[T]) Decr(by T) Command[T] { return n.add(by, true) }

func (n Number[T]) add(by T, negate bool) (c Command[T]) {
	kind := n.kind.orNone()
	c.write.onCell(&n.place, driver.Incr, driver.HIncr, kind.one).carrying(n.kind.encode(by)).adds(kind.number, negate && by != 0)
	return c
}

// adds completes the plan of an increment.
//
//go:noinline
func (p *plan) adds(number driver.Number, negate bool) {
	cmd := &p.cmd
	if cmd.Number, cmd.Value = number, p.at.operand(number, cmd.Value); negate {
		cmd.Value = strings.TrimPrefix("-"+cmd.Value, "--")
	}
	p.writes()
}

// MustEqual stops its step with [ErrCheckFailed] unless the number is want.
func (n Number[T]) MustEqual(want T) Action { return n.bounded(want, true, true) }

// AtLeast stops its step with [ErrCheckFailed] if the number is below least. Put
// it before the increment that it guards.
func (n Number[T]) AtLeast(least T) Action { return n.bounded(least, true, false) }

// AtMost stops its step with [ErrCheckFailed] if the number is above most.
func (n Number[T]) AtMost(most T) Action { return n.bounded(most, false, true) }

func (n Number[T]) bounded(bound T, below, above bool) Action {
	text, err := n.kind.encode(bound)
	check := driver.Check{Command: n.place.on(driver.Get, driver.HGet), Test: driver.Within}
	check.Number = n.kind.orNone().number
	if text = n.place.operand(check.Number, text); below {
		check.Min = text
	}
	if above {
		check.Max = text
	}
	return require(n.place.failing(err), check)
}

func numberKind[T Numeric]() *kind[T] {
	t := reflect.TypeFor[T]()
	number := driver.Number(bits.TrailingZeros(uint(64 / t.Bits())))
	switch zero := reflect.Zero(t); {
	case zero.CanFloat():
		number += driver.Float64
	case zero.CanUint():
		number += driver.Uint64
	}
	k := newKind(codec.Codec[T](decimal[T]{number}))
	k.number = number
	k.one = func(r *driver.Reply) (T, error) {
		if r.Nil {
			return 0, nil
		}
		return k.decode(r.Str, nil)
	}
	return k
}

// decimal is the codec of a Number, whatever marshalers T has.
type decimal[T Numeric] struct{ typ driver.Number }

func (decimal[T]) String() string { return "decimal" }

func (d decimal[T]) Encode(n T) (string, error) {
	switch {
	case d.typ.Float() && (math.IsNaN(float64(n)) || math.IsInf(float64(n), 0)):
		return "", errors.New("a Number must be finite")
	case d.typ.Float():
		return d.typ.FormatFloat(float64(n)), nil
	case n < 0:
		return strconv.FormatInt(int64(n), 10), nil
	}
	return strconv.FormatUint(uint64(n), 10), nil
}

func (d decimal[T]) Decode(text string) (T, error) {
	switch {
	case d.typ.Float():
		x, err := d.typ.ParseFloat(text)
		return T(x), err
	case d.typ >= driver.Uint64:
		x, err := strconv.ParseUint(text, 10, d.typ.Bits())
		return T(x), err
	}
	x, err := strconv.ParseInt(text, 10, d.typ.Bits())
	return T(x), err
}
