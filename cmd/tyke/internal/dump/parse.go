package dump

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
	"github.com/tyke-kv/tyke/internal/driver"
)

// A line holds the fields of any of the three kinds of line.
type line struct {
	fields fields

	format  string
	version int64

	keyspace.Record
	shape shape
	crc   uint32

	isEnd bool
	end   End
}

// fields has a bit for each of fieldNames.
type fields uint16

var fieldNames = []string{"key", "type", "crc", "value", "expires", "more", "void", "format", "version", "end", "keys", "problems"}

func fieldsNamed(names ...string) (f fields) {
	for _, name := range names {
		f |= 1 << slices.Index(fieldNames, name)
	}
	return f
}

var (
	headerFields   = fieldsNamed("format", "version")
	neededByRecord = fieldsNamed("key", "type", "crc")
	recordFields   = neededByRecord | fieldsNamed("value", "expires", "more", "void")
	endFields      = fieldsNamed("end", "keys", "problems", "crc")
)

// A shape is the form of a record's value.
type shape uint8

const (
	oneText shape = 1 << iota
	texts
	pairs
)

func shapeOf(r *keyspace.Record) shape {
	switch {
	case r.Type == driver.StringType:
		return oneText
	case r.Width() == 1:
		return texts
	}
	return pairs
}

// A parser reads lines by token, which is several times faster than by reflection.
// After the first error, its methods return zero values.
type parser struct {
	line    line
	input   bytes.Buffer
	decoder jsontext.Decoder
	err     error
}

var repeatsAllowed = jsontext.AllowDuplicateNames(true) // field refuses them at less cost

func (p *parser) parse(data []byte) error {
	p.line, p.input, p.err = line{}, *bytes.NewBuffer(data), nil
	p.decoder.Reset(&p.input, repeatsAllowed)
	for p.token('{'); p.within('}'); {
		p.field(p.token('"').String())
	}
	if p.err == nil && p.decoder.InputOffset() != int64(len(data)) {
		return errors.New("something follows the line's object")
	}
	return p.err
}

func (p *parser) field(name string) {
	l, index := &p.line, slices.Index(fieldNames, name)
	if index < 0 || l.fields&(1<<index) != 0 {
		p.fail(fmt.Errorf("the field %.40q is unknown or repeated", name))
		return
	}
	switch l.fields |= 1 << index; name {
	case "key":
		l.Key = p.text()
	case "type":
		var known bool
		if l.Type, known = keyspace.TypeNamed(p.token('"').String()); !known {
			p.fail(errors.New("the type is unknown"))
		}
	case "crc":
		l.crc = uint32(p.number(math.MaxUint32))
	case "value":
		p.value()
	case "expires":
		l.Deadline = p.number(math.MaxInt64)
	case "more":
		l.More = p.token('t').Kind() == 't'
	case "void":
		l.Void = p.token('t').Kind() == 't'
	case "format":
		l.format = p.text()
	case "version":
		l.version = p.number(math.MaxInt64)
	case "end":
		l.isEnd = p.token('t').Kind() == 't'
	case "keys":
		l.end.Keys = p.number(math.MaxInt64)
	case "problems":
		l.end.Problems = p.number(math.MaxInt64)
	}
}

func (p *parser) value() {
	l := &p.line
	if p.decoder.PeekKind() != '[' {
		l.shape, l.Items = oneText, []string{p.text()}
		return
	}
	l.Items = make([]string, 0, 8)
	for p.token('['); p.within(']'); {
		if p.decoder.PeekKind() != '[' {
			l.shape, l.Items = l.shape|texts, append(l.Items, p.text())
			continue
		}
		p.token('[')
		l.shape, l.Items = l.shape|pairs, append(l.Items, p.text(), p.text())
		p.token(']')
	}
}

func (p *parser) text() string {
	if p.decoder.PeekKind() != '{' {
		return p.token('"').String()
	}
	if p.token('{'); p.token('"').String() != "base64" {
		p.fail(errors.New(`bytes must be written {"base64":"…"}`))
	}
	decoded, err := base64.StdEncoding.Strict().DecodeString(p.token('"').String())
	p.fail(err)
	p.token('}')
	return string(decoded)
}

func (p *parser) number(most int64) int64 {
	token := p.token('0')
	if p.err != nil {
		return 0
	}
	n, err := token.Int()
	if err != nil || n < 0 || n > most {
		p.fail(fmt.Errorf("the number %.40s is out of range", token))
	}
	return n
}

// within reports whether more follows in an object or an array, and else reads its end.
func (p *parser) within(end jsontext.Kind) bool {
	if p.err == nil && p.decoder.PeekKind() != end {
		return true
	}
	p.token(end)
	return false
}

func (p *parser) token(kind jsontext.Kind) jsontext.Token {
	if p.err != nil {
		return jsontext.Null
	}
	token, err := p.decoder.ReadToken()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = fmt.Errorf("at byte %d: %w", syntax.ByteOffset+1, syntax.Err)
	} else if err == nil && token.Kind() != kind {
		err = fmt.Errorf("at byte %d: want %v, found %v", p.decoder.InputOffset(), kind, token.Kind())
	}
	if p.err = err; err != nil {
		return jsontext.Null
	}
	return token
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}
