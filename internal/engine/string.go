package engine

import (
	"iter"
	"strings"
	"unsafe"

	"github.com/tyke-kv/tyke/internal/driver"
)

// maxInline is the longest string that a whole write keeps in the head. A write
// to part of a string spills it as soon as it is longer than a chunk.
const maxInline = 64 << 10

func (c *call) get() { c.reply.Str, c.reply.Nil = c.e.text(), !c.e.exists() }

func (c *call) set() {
	if c.Has(driver.IfAbsent) && c.e.exists() {
		return
	}
	c.e.clear()
	c.e.setText(c.Value)
	c.reply.Int = 1
}

func (c *call) deleteIf() {
	if c.e.exists() && c.e.size == int64(len(c.Value)) && c.e.text() == c.Value {
		c.e.clear()
		c.reply.Int = 1
	}
}

func (c *call) incr() {
	if c.add(cell{c.e.text(), c.e.exists()}) {
		c.e.setText(c.reply.Str)
	}
}

// add makes the reply the sum of a stored number and the command's Value.
func (c *call) add(stored cell) (ok bool) {
	if !stored.present {
		stored.value = "0"
	}
	var err error
	if c.reply.Str, err = c.Number.Add(stored.value, c.Value); err != nil {
		c.failure = failureOver(err, stored.value)
	}
	return err == nil
}

func (c *call) getRange() { c.reply.Str = c.e.substring(c.N, c.M) }
func (c *call) setRange() { c.writeAt(c.N) }

func (c *call) bitCount() { c.reply.Int = driver.CountBits(c.e.substring(c.N, c.M)) }

func (c *call) incrSlot() {
	slot := c.e.substring(c.N, c.M)
	sum, err := c.Number.AddPacked(slot, c.Value)
	if err != nil {
		c.failure = failureOver(err, slot)
		return
	}
	c.e.overwrite(c.N, sum)
	c.reply.Str = sum
}

func (c *call) clearSlot() {
	if slot := c.e.substring(c.N, c.M); driver.CountBits(slot) > 0 {
		c.e.overwrite(c.N, strings.Repeat("\x00", len(slot)))
		c.reply.Int = 1
	}
	if driver.CountBits(c.e.text()) == 0 {
		c.e.clear()
	}
}

func (c *call) append() {
	c.writeAt(c.e.size)
	c.reply.Int = c.e.size
}

func (c *call) writeAt(offset int64) {
	if offset > driver.MaxArray-int64(len(c.Value)) {
		c.fail(driver.ErrTooLarge, c.Key)
		return
	}
	c.e.overwrite(offset, c.Value)
}

func (e *entry) text() string { return e.substring(0, e.size) }

// setText replaces a string, and keeps its deadline.
func (e *entry) setText(text string) {
	e.modify()
	if deadline := e.deadline; e.spilled {
		e.drop()
		e.deadline = deadline
	}
	e.typ, e.body, e.size = driver.StringType, text, int64(len(text))
	if len(text) > maxInline {
		e.spillText()
	}
}

func (e *entry) spillText() {
	text := e.body
	e.spill("")
	e.overwrite(0, text)
}

// chunks yields the key and the offset of each chunk that holds part of a range.
func chunks(offset, length int64) iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for at := offset - offset%chunkSize; at < offset+length; at += chunkSize {
			if !yield(indexKey(at/chunkSize), at) {
				return
			}
		}
	}
}

func chunkSpan(offset, length int64) span {
	return positions(offset/chunkSize, (offset+length-1)/chunkSize)
}

// substring reads a range. A chunk that is short or missing counts as zeros.
func (e *entry) substring(offset, length int64) string {
	if length = min(length, e.size-offset); length <= 0 {
		return ""
	}
	if !e.spilled {
		return e.body[offset : offset+length]
	}
	return e.joinChunks(offset, length)
}

func (e *entry) joinChunks(offset, length int64) string {
	text := make([]byte, length)
	for row := range e.scan(chunkSpan(offset, length)) {
		at := indexOf(row.Key)*chunkSize - offset
		if skip := max(-at, 0); at < length && 0 <= at+skip && skip < int64(len(row.Value)) {
			copy(text[at+skip:], row.Value[skip:])
		}
	}
	return unsafe.String(&text[0], length)
}

func (e *entry) overwrite(offset int64, text string) {
	end := offset + int64(len(text))
	if !e.spilled && max(end, e.size) <= chunkSize {
		e.setText(splice(e.body, offset, text))
		return
	}
	e.resize(driver.StringType, 0)
	if !e.spilled {
		e.spillText()
	}
	for key, at := range chunks(offset, int64(len(text))) {
		from, to := max(at, offset), min(at+chunkSize, end)
		chunk := text[from-offset : to-offset]
		if len(chunk) < chunkSize {
			chunk = splice(e.get(key).value, from-at, chunk)
		}
		e.put(key, chunk)
	}
	e.size = max(e.size, end)
}

// splice returns base with text written over it at offset, padded with zeros.
func splice(base string, offset int64, text string) string {
	b := make([]byte, max(int64(len(base)), offset+int64(len(text))))
	copy(b, base)
	copy(b[offset:], text)
	return string(b)
}
