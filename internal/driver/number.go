package driver

import (
	"math"
	"math/big"
	"strconv"
	"strings"
)

// A Number is a numeric type: it fixes the range and rounding of an increment.
type Number uint8

// The numeric types.
const (
	Int64 Number = iota
	Int32
	Int16
	Int8
	Uint64
	Uint32
	Uint16
	Uint8
	Float64
	Float32
)

// Float reports whether the type is a floating-point one.
func (n Number) Float() bool { return n >= Float64 }

// Bits returns the type's width.
func (n Number) Bits() int { return 64 >> (n % 4) }

// Range returns an integer type's lowest and highest values.
func (n Number) Range() (lowest int64, highest uint64) {
	if n >= Uint64 {
		return 0, math.MaxUint64 >> (64 - n.Bits())
	}
	return math.MinInt64 >> (64 - n.Bits()), math.MaxInt64 >> (64 - n.Bits())
}

// Add returns the sum of two decimal numbers. It fails with [ErrNotNumber] if
// stored is not a finite float or, for an integer type, a plain integer of at
// most 20 digits, and with [ErrOverflow] if the sum is outside the type.
func (n Number) Add(stored, addend string) (string, error) {
	if n.Float() {
		return n.addFloats(stored, addend)
	}
	if !plainInteger(stored) {
		return "", ErrNotNumber
	}
	lowest, highest := n.Range()
	if len(stored) <= 18 && len(addend) <= 18 {
		x, _ := strconv.ParseInt(stored, 10, 64)
		y, _ := strconv.ParseInt(addend, 10, 64)
		if sum := x + y; sum < lowest || sum > 0 && uint64(sum) > highest {
			return "", ErrOverflow
		}
		return strconv.FormatInt(x+y, 10), nil
	}
	sum := new(big.Int).Add(bigInteger(stored), bigInteger(addend))
	if sum.Cmp(big.NewInt(lowest)) < 0 || sum.Cmp(new(big.Int).SetUint64(highest)) > 0 {
		return "", ErrOverflow
	}
	return sum.String(), nil
}

func (n Number) addFloats(stored, addend string) (string, error) {
	x, err := n.ParseFloat(stored)
	if err != nil {
		return "", err
	}
	y, _ := n.ParseFloat(addend)
	sum := n.round(x + y)
	if math.IsInf(sum, 0) || math.IsNaN(sum) {
		return "", ErrOverflow
	}
	return n.FormatFloat(sum), nil
}

// FormatFloat returns the one text of a finite value of the type: the first of
// printf's %.15g to %.17g (%.6g to %.9g for Float32) that reads back equal. The
// Redis script can write that too.
func (n Number) FormatFloat(x float64) string {
	if x == 0 {
		return "0"
	}
	digits := 15
	if n == Float32 {
		digits = 6
	}
	for ; ; digits++ {
		text := strconv.FormatFloat(x, 'g', digits, 64)
		if back, _ := strconv.ParseFloat(text, 64); n.round(back) == x {
			return text
		}
	}
}

func (n Number) within(text, lowest, highest string) (bool, error) {
	if n.Float() {
		x, err := n.ParseFloat(text)
		lo, _ := n.ParseFloat(lowest)
		hi, _ := n.ParseFloat(highest)
		return (lowest == "" || lo <= x) && (highest == "" || x <= hi), err
	}
	if !plainInteger(text) {
		return false, ErrNotNumber
	}
	x := bigInteger(text)
	return (lowest == "" || bigInteger(lowest).Cmp(x) <= 0) && (highest == "" || x.Cmp(bigInteger(highest)) <= 0), nil
}

// ParseFloat reads a finite decimal number, and rounds it to the type.
func (n Number) ParseFloat(text string) (float64, error) {
	x, err := strconv.ParseFloat(text, 64)
	if err != nil || strings.Trim(text, "-+.0123456789eE") != "" || math.IsInf(n.round(x), 0) {
		return 0, ErrNotNumber
	}
	return n.round(x), nil
}

func (n Number) round(x float64) float64 {
	if n == Float32 {
		return float64(float32(x))
	}
	return x
}

// plainInteger reports whether text is an integer as Redis writes one: no plus
// sign, no leading zero and no negative zero.
func plainInteger(text string) bool {
	if text == "0" {
		return true
	}
	if text != "" && text[0] == '-' {
		text = text[1:]
	}
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return false
		}
	}
	return text != "" && text[0] != '0' && len(text) <= 20
}

func bigInteger(text string) *big.Int {
	x, _ := new(big.Int).SetString(text, 10)
	return x
}

// FormatScore returns the text of a sorted set's score.
func FormatScore(score float64) string {
	switch {
	case math.IsInf(score, 1):
		return "inf"
	case math.IsInf(score, -1):
		return "-inf"
	case score == math.Trunc(score) && math.Abs(score) < 1<<53:
		return strconv.FormatInt(int64(score), 10)
	}
	return strconv.FormatFloat(score, 'g', -1, 64)
}
