package dump

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
	"github.com/tyke-kv/tyke/cmd/tyke/internal/text"
	"github.com/tyke-kv/tyke/internal/driver"
)

const (
	maxHeader = 64 << 10
	maxLine   = 512 << 20 // the largest value, escaped at six bytes for one, and a piece before it

	batchRecords = 1000
	batchBytes   = 1 << 20
)

var errNoDump = errors.New("it is no dump of tyke's")

// A LineError says where a dump is damaged.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

// Is reports whether r starts as a dump does, of any version.
func Is(r io.Reader) bool {
	d := newReader(r)
	return d.next() == nil && d.parser.line.format == format
}

// Read passes a dump's records to emit, in batches. Each is valid and as it was
// written, but only the end shows that the dump is whole.
func Read(ctx context.Context, r io.Reader, emit func([]keyspace.Record) error) (End, error) {
	d := newReader(r)
	if err := d.header(); err != nil {
		return End{}, err
	}
	var batch []keyspace.Record
	for size := 0; ; {
		err := d.next()
		if errors.Is(err, io.EOF) {
			err = d.damage(errors.New("the dump is cut short after this line"))
		}
		if err != nil {
			return End{}, err
		}
		l := &d.parser.line
		if l.isEnd {
			end := l.end
			if err := d.finish(l); err != nil {
				return End{}, err
			}
			return end, emit(batch)
		}
		if err := d.admit(l); err != nil {
			return End{}, d.damage(err)
		}
		batch, size = append(batch, l.Record), size+len(d.lines.Bytes())
		if len(batch) == batchRecords || size >= batchBytes {
			if err := errors.Join(ctx.Err(), emit(batch)); err != nil {
				return End{}, err
			}
			batch, size = make([]keyspace.Record, 0, len(batch)), 0
		}
	}
}

type reader struct {
	lines   *bufio.Scanner
	number  int
	started bool // the header is read
	parser  parser

	sum      checksum
	keys     int64
	previous keyspace.Record
	length   int64 // of the latest string, over all its pieces
}

func newReader(r io.Reader) *reader {
	d := &reader{lines: bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))}
	d.lines.Buffer(make([]byte, maxHeader), maxLine)
	searched := 0 // a long line arrives in many reads
	d.lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if atEOF || bytes.IndexByte(data[searched:], '\n') >= 0 {
			searched = 0
			return bufio.ScanLines(data, atEOF)
		}
		if searched = len(data); !d.started && searched >= maxHeader {
			return 0, nil, bufio.ErrTooLong
		}
		return 0, nil, nil
	})
	return d
}

func (d *reader) damage(err error) error { return &LineError{max(d.number, 1), err} }

// next parses the next line that is not blank, or returns io.EOF.
func (d *reader) next() error {
	for d.lines.Scan() {
		d.number++
		if line := bytes.TrimSpace(d.lines.Bytes()); len(line) > 0 {
			if err := d.parser.parse(line); err != nil {
				return d.refuse(err)
			}
			return nil
		}
	}
	switch err := d.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		d.number++
		return d.refuse(errors.New("the line is too long"))
	case err != nil:
		return err
	}
	return io.EOF
}

// refuse returns the error of a line that cannot be parsed.
func (d *reader) refuse(cause error) error {
	if err := d.lines.Err(); err != nil && !errors.Is(err, bufio.ErrTooLong) {
		return err // which cut the line short
	}
	if !d.started {
		return d.damage(fmt.Errorf("%w, which starts with the line {\"format\":%q,\"version\":%d}; unpack it if it is compressed", errNoDump, format, version))
	}
	return d.damage(fmt.Errorf("the dump is damaged or cut short: %s", cause.Error())) // not wrapped: it may be io.EOF
}

func (d *reader) header() error {
	err, l := d.next(), &d.parser.line
	switch {
	case errors.Is(err, io.EOF):
		return d.damage(errors.New("the dump is empty"))
	case l.format == format && l.version > version: // whose other fields may be unknown
		return d.damage(fmt.Errorf("the dump has version %d, and this tyke reads version %d; use a newer one", l.version, version))
	case err != nil:
		return err
	case l.format != format || l.version != version || l.fields != headerFields:
		return d.refuse(nil)
	}
	d.started = true
	return nil
}

var errChecksum = errors.New("the checksum is wrong: the line was changed, or the one before it is missing")

// admit checks a record, and its place in the dump.
func (d *reader) admit(l *line) error {
	r, previous := &l.Record, &d.previous
	if l.fields&^recordFields != 0 || l.fields&neededByRecord != neededByRecord {
		return errors.New(`a record must have "key", "type" and "crc", and no field of the first or last line`)
	}
	if d.sum.addRecord(r); d.sum.crc != l.crc {
		return errChecksum
	}
	if !previous.More {
		d.length = 0
	}
	if r.Type == driver.StringType {
		d.length += r.Bytes()
	}
	switch {
	case !r.Void && l.shape != shapeOf(r):
		return text.Blame(r.Key, fmt.Errorf("its value is not that of a %v", r.Type))
	case previous.More && (r.Key != previous.Key || r.Type != previous.Type || r.Deadline != previous.Deadline):
		return text.Blame(previous.Key, errors.New("its next piece is missing"))
	case r.Void && !previous.More:
		return text.Blame(r.Key, errors.New("it is void before it has begun"))
	case r.Type == driver.StringType && (r.More || previous.More) && !r.Void && r.Items[0] == "":
		return text.Blame(r.Key, errors.New("a piece of it is empty"))
	case d.length > driver.MaxArray:
		return text.Blame(r.Key, fmt.Errorf("it has more than %d bytes", driver.MaxArray))
	}
	if err := r.Validate(); err != nil {
		return text.Blame(r.Key, err)
	}
	if *previous = *r; !r.More && !r.Void {
		d.keys++
	}
	return nil
}

// finish checks the last line, and that it is the last.
func (d *reader) finish(l *line) error {
	switch d.sum.addEnd(l.end); {
	case d.sum.crc != l.crc:
		return d.damage(errChecksum)
	case l.fields != endFields || l.end.Keys != d.keys || d.previous.More:
		return d.damage(errors.New("the last line does not fit the records before it"))
	}
	err := d.next()
	if errors.Is(err, io.EOF) {
		return nil
	}
	if _, damaged := errors.AsType[*LineError](err); err != nil && !damaged {
		return err
	}
	return d.damage(errors.New("something follows the end of the dump"))
}
