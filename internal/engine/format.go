package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"math"
	"strings"
	"unsafe"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

// This file is the stored format, as docs/engine-format.md describes it. A
// change to it needs a new stores.FormatVersion.

// The prefixes of the store's keys. Any other key is a logical key itself.
const (
	reserved      = "\xff"
	channelPrefix = reserved + "c"
	duePrefix     = reserved + "d"
	hashedPrefix  = reserved + "k"
	pagePrefix    = reserved + "p"
)

// The first byte of a subkey, which names one row of an entry.
const (
	indexTag  = "i" // a list's element or a string's chunk, by position
	memberTag = "m" // a hash's field or a set's member
	nodeTag   = "n" // a node of a sorted set's rank tree, by number
	scoreTag  = "s" // a sorted set's member, by score
)

const (
	maxPlainKey  = 128  // a longer key is named by its hash
	keptOfKey    = 96   // how much of it the name keeps, for scans
	keptOfSubkey = 300  // how much of a subkey the store's key keeps, for order
	chunkSize    = 1920 // with a short key, fits half a page of LMDB and PostgreSQL's inline limit
)

// nameOf returns the store's key for a logical key's head.
func nameOf(key string) string {
	if key != "" && len(key) <= maxPlainKey && key[0] != reserved[0] {
		return key
	}
	return hashedPrefix + clip(key, keptOfKey) + digest(key)
}

func channelName(channel string) string { return channelPrefix + digest(channel) }

func clip(s string, n int) string { return s[:min(len(s), n)] }

func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return string(sum[:])
}

// after returns the least string that is greater than all with the prefix,
// which must have a byte other than 0xff.
func after(prefix string) string {
	end := []byte(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return string(end)
}

// pagesOf returns the prefix of the pages of one generation of a key.
func pagesOf(name string, generation uint32) string {
	b := append(make([]byte, 0, 160), pagePrefix...)
	b = append(append(b, byte(len(name))), name...)
	return string(binary.BigEndian.AppendUint32(b, generation))
}

func dueKey(due int64, name string) string { return duePrefix + sortable(uint64(due)) + name }

func parseDueKey(key string) (due int64, name string, ok bool) {
	const nameAt = len(duePrefix) + 8
	if len(key) <= nameAt {
		return 0, "", false
	}
	return int64(unsortable(key[len(duePrefix):])), key[nameAt:], true
}

func sortable(n uint64) string {
	var b [8]byte
	binary.BigEndian.PutUint64(b[:], n)
	return string(b[:])
}

func unsortable(s string) uint64 {
	var b [8]byte
	copy(b[:], s)
	return binary.BigEndian.Uint64(b[:])
}

const signBit = 1 << 63

func indexKey(position int64) string { return indexTag + sortable(uint64(position)^signBit) }

func indexOf(subkey string) int64 { return int64(unsortable(subkey[len(indexTag):]) ^ signBit) }

func nodeKey(node uint64) string { return nodeTag + sortable(node) }

func scoreKey(score, member string) string { return scoreTag + score + member }

// scoreBits maps scores to integers of the same order. Zero has no sign.
func scoreBits(score float64) uint64 {
	if score < 0 {
		return ^math.Float64bits(score)
	}
	return math.Float64bits(score) | signBit
}

func scoreOf(sorted string) float64 {
	bits := unsortable(sorted)
	if bits&signBit == 0 {
		return math.Float64frombits(^bits)
	}
	return math.Float64frombits(bits &^ signBit)
}

// shortKey fits a subkey to the store. Those that it shortens keep their place
// in the order, except among themselves.
func shortKey(subkey string) string {
	if len(subkey) <= keptOfSubkey {
		return subkey
	}
	return subkey[:keptOfSubkey] + digest(subkey)
}

// shortValue returns the value to store under shortKey.
func shortValue(subkey, value string) string {
	if len(subkey) <= keptOfSubkey {
		return value
	}
	return string(appendText(nil, subkey[keptOfSubkey:])) + value
}

// restore undoes shortKey and shortValue.
func restore(row store.Row) (_ store.Row, ok bool) {
	if len(row.Key) <= keptOfSubkey {
		return row, true
	}
	p := parser{rest: row.Value}
	key := row.Key[:keptOfSubkey] + p.text()
	return store.Row{Key: key, Value: p.rest}, !p.failed && len(key) > keptOfSubkey
}

const checksumSize = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum covers the key too, so that a value cannot pass for another row's.
func checksum(key, content string) uint32 {
	var sum uint32
	for _, s := range [...]string{key, content} {
		sum = crc32.Update(sum, castagnoli, unsafe.Slice(unsafe.StringData(s), len(s))) // which only reads
	}
	return sum
}

// seal returns the value of a head or a page: both parts, and their checksum.
func seal(key string, front []byte, rest string) string {
	var value strings.Builder
	value.Grow(len(front) + len(rest) + checksumSize)
	value.Write(front)
	value.WriteString(rest)
	value.Write(binary.BigEndian.AppendUint32(make([]byte, 0, checksumSize), checksum(key, value.String())))
	return value.String()
}

// unseal returns what was sealed, and whether the checksum fits.
func unseal(row store.Row) (content string, ok bool) {
	n := len(row.Value) - checksumSize
	if n < 0 {
		return "", false
	}
	return row.Value[:n], binary.BigEndian.Uint32([]byte(row.Value[n:])) == checksum(row.Key, row.Value[:n])
}

// A head is the one row that every key has.
type head struct {
	typ        driver.Type // AnyType if the key does not exist
	spilled    bool        // the content is in pages, not in body
	garbage    bool        // pages of earlier generations remain
	generation uint32
	deadline   int64  // Unix milliseconds, or 0
	watched    int64  // until when some process may be waiting for a write, or 0
	key        string // if the name is a hash
	size       int64  // elements, or a string's bytes
	first      int64  // the position of a list's first element
	body       string // a string, a collection's packed rows, or the root of a rank tree
}

// The first byte of a head is its type and these flags.
const (
	isSpilled = 8 << iota
	hasGarbage
	hasDeadline
	isWatched
	hasKey

	typeMask = isSpilled - 1
)

func (h *head) exists() bool { return h.typ != driver.AnyType }

func (h *head) expired(now int64) bool { return h.deadline != 0 && h.deadline <= now }

// counted reports whether the size is stored, rather than being the body's.
func (h *head) counted() bool { return h.spilled || h.typ > driver.StringType }

// due returns when the reclaimer next has work on the key, or 0 for never.
func (h *head) due() int64 {
	switch {
	case h.garbage:
		return 1
	case h.exists():
		return h.deadline
	}
	return h.watched
}

// encode returns the value of the head's row.
func (h *head) encode(name string) string {
	b := append(make([]byte, 0, 64), byte(h.typ))
	if h.spilled {
		b[0] |= isSpilled
	}
	if h.garbage {
		b[0] |= hasGarbage
	}
	if h.spilled || h.garbage {
		b = binary.AppendUvarint(b, uint64(h.generation))
	}
	if h.deadline != 0 {
		b[0] |= hasDeadline
		b = binary.AppendUvarint(b, uint64(h.deadline))
	}
	if h.watched != 0 {
		b[0] |= isWatched
		b = binary.AppendUvarint(b, uint64(h.watched))
	}
	if h.key != "" {
		b[0] |= hasKey
		b = appendText(b, h.key)
	}
	if h.counted() {
		b = binary.AppendUvarint(b, uint64(h.size))
	}
	if h.typ == driver.ListType {
		b = binary.AppendVarint(b, h.first)
	}
	return seal(name, b, h.body)
}

// decode fills a zero head, as far as it can even if the row is damaged.
func (h *head) decode(row store.Row) (ok bool) {
	value, ok := unseal(row)
	if value == "" {
		return false
	}
	flags, p := value[0], parser{rest: value[1:]}
	h.typ, h.spilled, h.garbage = driver.Type(flags&typeMask), flags&isSpilled != 0, flags&hasGarbage != 0
	if h.spilled || h.garbage {
		h.generation = uint32(p.number(math.MaxUint32))
	}
	if flags&hasDeadline != 0 {
		h.deadline = int64(p.number(math.MaxInt64))
	}
	if flags&isWatched != 0 {
		h.watched = int64(p.number(math.MaxInt64))
	}
	if flags&hasKey != 0 {
		h.key = p.text()
	}
	switch {
	case !h.counted():
		h.size = int64(len(p.rest))
	case h.typ == driver.StringType:
		h.size = int64(p.number(driver.MaxArray))
	default:
		h.size = int64(p.number(1 << 60))
	}
	if h.typ == driver.ListType {
		zigzag := p.number(1 << 62)
		h.first = int64(zigzag>>1) ^ -int64(zigzag&1)
	}
	h.body = p.rest
	return ok && !p.failed && h.typ <= driver.SortedSetType && (h.exists() || !h.spilled && h.body == "")
}

// unpack returns the rows in a collection's body.
func unpack(body string, rows []store.Row) (_ []store.Row, ok bool) {
	p := parser{rest: body}
	for p.rest != "" {
		row := p.row()
		if p.failed || len(rows) > 0 && rows[len(rows)-1].Key >= row.Key {
			return nil, false
		}
		rows = append(rows, row)
	}
	return rows, true
}

// encodeNode returns b followed by a node of a rank tree.
func encodeNode(b []byte, branches []branch) string {
	for i, branch := range branches {
		if i > 0 {
			b = appendText(b, branch.fence)
		}
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(branch.count)), branch.node)
	}
	return string(b)
}

func decodeNode(node string, branches []branch) (_ []branch, ok bool) {
	p, fence := parser{rest: node}, scoreTag
	for {
		branches = append(branches, branch{fence, int64(p.number(1 << 60)), p.number(math.MaxInt64)})
		if p.rest == "" {
			return branches, !p.failed
		}
		previous := fence
		if fence = p.text(); fence <= previous || fence[0] != scoreTag[0] {
			return nil, false
		}
	}
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func appendRow(b []byte, row store.Row) []byte { return appendText(appendText(b, row.Key), row.Value) }

// A parser takes fields from the front of a value.
type parser struct {
	rest   string
	failed bool
}

func (p *parser) number(most uint64) uint64 {
	if p.rest != "" && p.rest[0] < 0x80 && uint64(p.rest[0]) <= most { // most are this short
		n := p.rest[0]
		p.rest = p.rest[1:]
		return uint64(n)
	}
	n, width := binary.Uvarint([]byte(clip(p.rest, binary.MaxVarintLen64)))
	if width <= 0 || n > most {
		*p = parser{failed: true}
		return 0
	}
	p.rest = p.rest[width:]
	return n
}

func (p *parser) row() store.Row {
	if s := p.rest; s != "" { // most have two lengths of one byte
		if k := 1 + int(s[0]); k <= 0x80 && k < len(s) {
			if v := k + 1 + int(s[k]); s[k] < 0x80 && v <= len(s) {
				p.rest = s[v:]
				return store.Row{Key: s[1:k], Value: s[k+1 : v]}
			}
		}
	}
	return store.Row{Key: p.text(), Value: p.text()}
}

func (p *parser) text() (text string) {
	n := p.number(math.MaxInt32)
	if n > uint64(len(p.rest)) {
		*p = parser{failed: true}
		return ""
	}
	text, p.rest = p.rest[:n], p.rest[n:]
	return text
}
