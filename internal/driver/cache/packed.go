package cache

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A packed is a reply in one block of memory. A hit is mostly a wait for memory,
// and a reply as it arrives is scattered over it.
type packed struct {
	elements string // each after its length, in four bytes
	count    int
	str      string
	number   int64
	isNil    bool
	found    []bool
}

// pack also returns a copy of key that lies just before the reply.
func pack(key string, r *driver.Reply) (string, packed) {
	b := make([]byte, 0, len(key)+r.Size()+4*len(r.List))
	b = append(append(b, key...), r.Str...)
	for _, element := range r.List {
		b = append(binary.LittleEndian.AppendUint32(b, uint32(len(element))), element...)
	}
	block := unsafe.String(unsafe.SliceData(b), len(b))
	rest := block[len(key):]
	return block[:len(key)], packed{
		str: rest[:len(r.Str)], elements: rest[len(r.Str):], count: len(r.List),
		number: r.Int, isNil: r.Nil, found: slices.Clone(r.Found),
	}
}

// unpack returns a reply that shares only strings, so its user may change it. Its
// List takes room, if that is large enough.
func (p *packed) unpack(room []string) driver.Reply {
	r := driver.Reply{Nil: p.isNil, Int: p.number, Str: p.str, Found: slices.Clone(p.found)}
	if p.count > 0 {
		r.List = slices.Grow(room, p.count)[:p.count]
	}
	rest := p.elements
	for i := range r.List {
		end := 4 + int(binary.LittleEndian.Uint32([]byte(rest[:4])))
		r.List[i], rest = rest[4:end], rest[end:]
	}
	return r
}

func (p *packed) size() int { return len(p.elements) + len(p.str) + len(p.found) }
