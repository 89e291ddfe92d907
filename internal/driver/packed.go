package driver

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

// CountBits returns how many bits of a text are set.
func CountBits(text string) (n int64) {
	for i := range len(text) {
		n += int64(bits.OnesCount8(text[i]))
	}
	return n
}

// Width returns the size in bytes of a slot that holds the type.
func (n Number) Width() int { return n.Bits() / 8 }

// Pack returns the slot for a decimal number in the type's range: big-endian
// two's complement, or IEEE 754.
func (n Number) Pack(text string) string {
	var word uint64
	switch x, _ := strconv.ParseFloat(text, 64); {
	case n == Float64:
		word = math.Float64bits(x)
	case n == Float32:
		word = uint64(math.Float32bits(float32(x)))
	case n >= Uint64:
		word, _ = strconv.ParseUint(text, 10, 64)
	default:
		signed, _ := strconv.ParseInt(text, 10, 64)
		word = uint64(signed)
	}
	return string(binary.BigEndian.AppendUint64(nil, word)[8-n.Width():])
}

// Unpack returns a slot's number in decimal. Bytes that are missing count as
// zeros. A float that is not finite gives a text that is no number.
func (n Number) Unpack(slot string) string {
	var data [8]byte
	copy(data[:n.Width()], slot)
	word, spare := binary.BigEndian.Uint64(data[:]), 64-n.Bits()
	x := math.Float64frombits(word)
	switch {
	case n < Uint64:
		return strconv.FormatInt(int64(word)>>spare, 10)
	case !n.Float():
		return strconv.FormatUint(word>>spare, 10)
	case n == Float32:
		x = float64(math.Float32frombits(uint32(word >> spare)))
	}
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return "not finite"
	}
	return n.FormatFloat(x)
}

// AddPacked is Add for a slot, and returns the new slot.
func (n Number) AddPacked(slot, addend string) (string, error) {
	sum, err := n.Add(n.Unpack(slot), addend)
	return n.Pack(sum), err
}
