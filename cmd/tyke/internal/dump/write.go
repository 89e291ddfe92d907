// Package dump writes and reads records as JSON Lines, in the format that
// docs/command.md specifies.
package dump

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strconv"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/text"
	"github.com/tyke-kv/tyke/internal/driver"
)

const (
	format  = "tyke-dump"
	version = 1
)

// An End is what the last line of a dump says.
type End struct {
	Keys     int64 `json:"keys"`
	Problems int64 `json:"problems"` // that were reported while it was made
}

// A checksum covers what all lines so far mean, not how their JSON is spelled.
type checksum struct {
	crc     uint32
	scratch []byte
}

func (c *checksum) add(texts ...string) {
	b := c.scratch[:0]
	for _, s := range texts {
		b = append(binary.BigEndian.AppendUint32(b, uint32(len(s))), s...)
	}
	c.crc, c.scratch = crc32.Update(c.crc, crc32.IEEETable, b), b
}

func (c *checksum) addRecord(r *keyspace.Record) {
	sequel := ""
	if r.More {
		sequel = "more"
	} else if r.Void {
		sequel = "void"
	}
	c.add(r.Key, r.Type.String(), strconv.FormatInt(r.Deadline, 10), sequel)
	c.add(r.Items...)
}

func (c *checksum) addEnd(end End) {
	c.add(strconv.FormatInt(end.Keys, 10), strconv.FormatInt(end.Problems, 10))
}

// A Writer writes one dump.
type Writer struct {
	out  *bufio.Writer
	line []byte
	sum  checksum
	keys int64
}

// NewWriter starts a dump, which is not valid before [Writer.End].
func NewWriter(w io.Writer) *Writer {
	out := bufio.NewWriterSize(w, 64<<10)
	fmt.Fprintf(out, `{"format":%q,"version":%d}`+"\n", format, version)
	return &Writer{out: out}
}

// Write adds valid records.
func (w *Writer) Write(records []keyspace.Record) error {
	for i := range records {
		r := &records[i]
		if !r.More && !r.Void {
			w.keys++
		}
		w.sum.addRecord(r)
		if err := w.finishLine(appendFields(append(w.line[:0], '{'), r)); err != nil {
			return err
		}
	}
	return nil
}

// End writes the last line, and flushes.
func (w *Writer) End(problems int64) (End, error) {
	end := End{w.keys, problems}
	w.sum.addEnd(end)
	if err := w.finishLine(fmt.Appendf(nil, `{"end":true,"keys":%d,"problems":%d`, end.Keys, end.Problems)); err != nil {
		return end, err
	}
	return end, w.out.Flush()
}

func (w *Writer) finishLine(line []byte) error {
	w.line = append(strconv.AppendUint(append(line, `,"crc":`...), uint64(w.sum.crc), 10), "}\n"...)
	_, err := w.out.Write(w.line)
	return err
}

// appendFields appends the fields of a record's JSON object, without a checksum.
func appendFields(b []byte, r *keyspace.Record) []byte {
	b = text.AppendJSON(append(b, `"key":`...), r.Key)
	b = append(append(append(b, `,"type":"`...), r.Type.String()...), '"')
	if r.Deadline != 0 {
		b = strconv.AppendInt(append(b, `,"expires":`...), r.Deadline, 10)
	}
	switch {
	case r.Void:
		return append(b, `,"void":true`...)
	case r.Type == driver.StringType:
		b = text.AppendJSON(append(b, `,"value":`...), r.Items[0])
	default:
		b = append(AppendElements(append(b, `,"value":[`...), r), ']')
	}
	if r.More {
		b = append(b, `,"more":true`...)
	}
	return b
}

// AppendElements appends a collection's elements, with commas between them.
func AppendElements(b []byte, r *keyspace.Record) []byte {
	start := len(b)
	for element := range slices.Chunk(r.Items, r.Width()) {
		if len(b) > start {
			b = append(b, ',')
		}
		if len(element) == 1 {
			b = text.AppendJSON(b, element[0])
		} else {
			b = text.AppendJSON(append(b, '['), element[0])
			b = append(text.AppendJSON(append(b, ','), element[1]), ']')
		}
	}
	return b
}
