package documents

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"strconv"
)

// A position is a place in the order of a search. The zero position is its start.
type position struct {
	group  int    // which of the search's indexes
	member string // of that index
}

// A seal ties cursors to one search. It finds accidents, not forgery: a forged
// cursor only starts the same filter elsewhere.
type seal []byte

func (s *search) seal() seal {
	return s.condition.describe(strconv.AppendBool(strconv.AppendQuote(nil, s.key()), s.desc))
}

func (c condition) describe(b []byte) []byte {
	b = binary.AppendUvarint(append(b, byte(c.join)), uint64(len(c.operands)))
	for _, text := range [...]string{c.span.index, c.span.low, c.span.high} {
		b = append(binary.AppendUvarint(b, uint64(len(text))), text...)
	}
	for _, operand := range c.operands {
		b = operand.describe(b)
	}
	return b
}

// cursor returns the position, followed by a checksum of it and the seal.
func (s seal) cursor(p position) string {
	b := append(binary.BigEndian.AppendUint16(nil, uint16(p.group)), p.member...)
	sum := crc32.Update(crc32.ChecksumIEEE(s), crc32.IEEETable, b)
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(b, sum))
}

// maxCursor is above the length that the largest index key and id give.
const maxCursor = 2 << 20

// open returns the position of a cursor, which is the start if it is empty.
func (s seal) open(cursor string) (position, error) {
	const groupSize, sumSize = 2, 4
	if cursor == "" {
		return position{}, nil
	}
	if len(cursor) > maxCursor {
		return position{}, ErrCursor
	}
	if b, err := base64.RawURLEncoding.DecodeString(cursor); err == nil && len(b) > groupSize+sumSize {
		p := position{int(binary.BigEndian.Uint16(b)), string(b[groupSize : len(b)-sumSize])}
		if s.cursor(p) == cursor {
			return p, nil
		}
	}
	return position{}, ErrCursor
}
