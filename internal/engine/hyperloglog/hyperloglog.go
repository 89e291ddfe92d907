// Package hyperloglog counts distinct elements in strings of Redis's format,
// with its hash and its estimator, so that a key copied from one backend to
// another goes on counting the same elements once.
package hyperloglog

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strings"
)

const (
	indexBits = 14
	registers = 1 << indexBits
	rankBits  = 64 - indexBits

	// A header is the magic, the encoding, padding, and a cached count marked stale.
	denseHeader  = "HYLL\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80"
	sparseHeader = "HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80"
	headerSize   = len(denseHeader)
	denseSize    = headerSize + registers*6/8
	maxSparse    = 3000

	// The sparse encoding is runs: 00nnnnnn and 01nnnnnn nnnnnnnn of zeros, and
	// 1vvvvvnn of another value. Each field is one less than what it stands for.
	longZeros, valueRun = 0x40, 0x80
)

// Empty is the string that has counted nothing.
const Empty = sparseHeader + "\x7f\xff"

// A Sketch is the registers, unpacked. The zero value is empty.
type Sketch [registers]uint8

// Add returns text with the elements counted, or false if it is no HyperLogLog.
func Add(text string, elements []string) (_ string, ok bool) {
	if isDense(text) {
		return addDense(text, elements), true
	}
	var s Sketch
	if !s.Merge(text) {
		return "", false
	}
	for _, element := range elements {
		i, rank := place(element)
		s[i] = max(s[i], rank)
	}
	return s.String(), true
}

func addDense(text string, elements []string) string {
	var changed []byte
	for _, element := range elements {
		if i, rank := place(element); rank > register(text, i) {
			if changed == nil {
				changed = append([]byte(denseHeader), text[headerSize:]...)
			}
			raise(changed, i, rank)
		}
	}
	if changed == nil {
		return text
	}
	return string(changed)
}

func isDense(text string) bool {
	return len(text) == denseSize && strings.HasPrefix(text, denseHeader[:5])
}

// register reads a dense string, whose registers are six bits each, low bits first.
func register[T string | []byte](text T, i int) uint8 {
	at, shift := headerSize+i*6/8, i*6%8
	value := text[at] >> shift
	if shift > 2 {
		value |= text[at+1] << (8 - shift)
	}
	return value & 63
}

func raise(dense []byte, i int, rank uint8) {
	at, shift := headerSize+i*6/8, i*6%8
	old := register(dense, i)
	flip := old ^ max(old, rank)
	dense[at] ^= flip << shift
	if shift > 2 {
		dense[at+1] ^= flip >> (8 - shift)
	}
}

// Merge adds what text has counted, and reports whether it is a HyperLogLog.
func (s *Sketch) Merge(text string) (ok bool) {
	if isDense(text) {
		for i := range s {
			s[i] = max(s[i], register(text, i))
		}
		return true
	}
	if len(text) < headerSize || !strings.HasPrefix(text, sparseHeader[:5]) {
		return false
	}
	i := 0
	for at := headerSize; at < len(text) && i <= registers; at++ {
		switch code := text[at]; {
		case code >= valueRun:
			end := i + int(code&3) + 1
			for ; i < min(end, registers); i++ {
				s[i] = max(s[i], code>>2&31+1)
			}
			i = end
		case code < longZeros:
			i += int(code) + 1
		case at+1 == len(text):
			return false
		default:
			at++
			i += int(code&63)<<8 + int(text[at]) + 1
		}
	}
	return i == registers
}

// String encodes the sketch, sparsely while that is short.
func (s *Sketch) String() string {
	text := []byte(sparseHeader)
	for i, n := 0, 0; i < registers; i += n {
		value := s[i]
		for n = 1; i+n < registers && s[i+n] == value && (value == 0 || n < 4); {
			n++
		}
		switch {
		case value > 32 || len(text) > maxSparse:
			return s.dense()
		case value > 0:
			text = append(text, valueRun|(value-1)<<2|byte(n-1))
		case n <= 64:
			text = append(text, byte(n-1))
		default:
			text = append(text, longZeros|byte((n-1)>>8), byte(n-1))
		}
	}
	return string(text)
}

func (s *Sketch) dense() string {
	text := slices.Grow([]byte(denseHeader), denseSize)[:denseSize]
	for i, rank := range s {
		raise(text, i, rank)
	}
	return string(text)
}

// Count estimates the number of distinct elements, by Otmar Ertl's improved
// estimator. Its standard error is 0.81%.
func (s *Sketch) Count() int64 {
	var histogram [64]float64
	for _, rank := range s {
		histogram[rank]++
	}
	z := registers * tau(1-histogram[rankBits+1]/registers)
	for rank := rankBits; rank >= 1; rank-- {
		z = (z + histogram[rank]) / 2
	}
	z += registers * sigma(histogram[0]/registers)
	return int64(min(math.Round(registers*registers/(2*math.Ln2)/z), 1<<62))
}

func sigma(x float64) float64 {
	if x == 1 {
		return math.Inf(1)
	}
	sum := x
	for y, previous := 1.0, -1.0; sum != previous; y *= 2 {
		x *= x
		previous, sum = sum, sum+x*y
	}
	return sum
}

func tau(x float64) float64 {
	if x == 0 {
		return 0
	}
	sum := 1 - x
	for y, previous := 0.5, -1.0; sum != previous; y /= 2 {
		x = math.Sqrt(x)
		previous, sum = sum, sum-(1-x)*(1-x)*y
	}
	return sum / 3
}

// place returns an element's register, and the value that it raises it to.
func place(element string) (i int, rank uint8) {
	hash := murmur(element)
	return int(hash % registers), uint8(bits.TrailingZeros64(hash>>indexBits|1<<rankBits) + 1)
}

// murmur is MurmurHash64A with Redis's seed.
func murmur(text string) uint64 {
	const seed, multiplier, shift = 0xadc83b19, 0xc6a4a7935bd1e995, 47
	hash := seed ^ uint64(len(text))*multiplier
	for text != "" {
		var block [8]byte
		n := copy(block[:], text)
		word := binary.LittleEndian.Uint64(block[:])
		if text = text[n:]; n == len(block) {
			word *= multiplier
			word = (word ^ word>>shift) * multiplier
		}
		hash = (hash ^ word) * multiplier
	}
	hash = (hash ^ hash>>shift) * multiplier
	return hash ^ hash>>shift
}
