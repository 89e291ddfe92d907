// Package description is the JSON that says what a schema stores. It writes
// that text, finds the declaration of a stored key, and compares versions.
package description

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tyke-kv/tyke/internal/pattern"
)

// Format is the version of the text.
const Format = 1

// A Description holds the declarations of one or more schemas, sorted. Only [New]
// makes a valid one.
type Description struct {
	Format       int           `json:"format"`
	Declarations []Declaration `json:"declarations"`
}

// A Declaration is a key or a family of keys.
type Declaration struct {
	Pattern    string   `json:"pattern"` // with the schema's prefix, but not the DB's
	Instance   string   `json:"instance,omitempty"`
	Parameters []string `json:"parameters,omitempty"` // the stored form of each
	TTL        string   `json:"ttl,omitempty"`        // as time.ParseDuration reads it
	Sliding    bool     `json:"sliding,omitempty"`
	Partitions int      `json:"partitions,omitempty"` // if any, they take one more placeholder
	Placement  string   `json:"placement,omitempty"`  // the partition hash of a few texts
	Parts      []Part   `json:"parts"`

	pattern *pattern.Pattern
}

// A Part is a key of a declaration, a field of its hash, or a channel.
type Part struct {
	Suffix  string `json:"suffix,omitempty"`  // follows the pattern in the key's name
	Field   string `json:"field,omitempty"`   // in a composite's hash
	Type    string `json:"type"`              // of the key, as Redis's TYPE names it, or "channel"
	Shape   string `json:"shape"`             // such as "SortedSet", or [Load]
	Compact bool   `json:"compact,omitempty"` // the key is a page, with its number for the id

	// Stores gives the stored form of "key", "member" or "value", and of what lies
	// within a value, such as "value.Tags[]".
	Stores map[string]string `json:"stores,omitempty"`
}

const (
	// Load is the shape of the key beside a Loadable one. It has a deadline of its own.
	Load = "Load"
	// Channel is the shape of a part that is no key.
	Channel = "Channel"
)

// shapes gives each shape's Redis type, and the shape whose data it can read.
var shapes = map[string]struct{ typ, like string }{
	"Value": {"string", "Value"}, "Number": {"string", "Value"}, "Sequence": {"string", "Value"},
	"Hash": {"hash", "Hash"}, "Counters": {"hash", "Hash"}, "Record": {"hash", "Record"},
	"Set": {"set", "Set"}, "SortedSet": {"zset", "SortedSet"}, "List": {"list", "List"},
	"Array": {"string", "Array"}, "HyperLogLog": {"string", "HyperLogLog"},
	Load: {"string", Load}, Channel: {"channel", Channel},
}

// TypeOf returns the type of a key that holds a shape.
func TypeOf(shape string) string { return shapes[shape].typ }

// New checks and sorts declarations, which it keeps. One that comes twice, as from
// two schemas, must be the same both times.
func New(declarations []Declaration) (*Description, error) {
	for i := range declarations {
		d := &declarations[i]
		if err := d.prepare(); err != nil {
			return nil, fmt.Errorf("%v: %w", d, err)
		}
	}
	slices.SortStableFunc(declarations, func(a, b Declaration) int {
		return cmp.Or(strings.Compare(a.pattern.Unnamed(), b.pattern.Unnamed()), strings.Compare(a.Instance, b.Instance))
	})
	out := &Description{Format: Format, Declarations: make([]Declaration, 0, len(declarations))}
	for i, d := range declarations {
		if i == 0 || d.identity() != declarations[i-1].identity() {
			out.Declarations = append(out.Declarations, d)
		} else if !reflect.DeepEqual(d, declarations[i-1]) {
			return nil, fmt.Errorf("%v is declared twice, in different ways", &d)
		}
	}
	return out, nil
}

// Marshal returns the description as indented JSON, with a final newline.
func (d *Description) Marshal() ([]byte, error) {
	var text bytes.Buffer
	e := json.NewEncoder(&text)
	e.SetEscapeHTML(false)
	e.SetIndent("", "  ")
	err := e.Encode(d)
	return text.Bytes(), err
}

// String names the declaration in a message.
func (d *Declaration) String() string {
	if d.Instance != "" {
		return fmt.Sprintf("%.200q on the instance %.200q", d.Pattern, d.Instance)
	}
	return fmt.Sprintf("%.200q", d.Pattern)
}

// An identity is what decides which keys a declaration reaches.
type identity struct{ pattern, instance string }

func (d *Declaration) identity() identity { return identity{d.pattern.Unnamed(), d.Instance} }

// prepare checks the declaration, parses its pattern and sorts its parts.
func (d *Declaration) prepare() (err error) {
	if d.pattern, err = pattern.Parse(d.Pattern); err != nil {
		return err
	}
	ttl, _ := time.ParseDuration(d.TTL)
	switch placeholders := len(d.Parameters) + min(d.Partitions, 1); {
	case d.Pattern == "":
		return errors.New(`a declaration needs a "pattern"`)
	case !utf8.ValidString(d.Pattern) || !utf8.ValidString(d.Instance):
		return errNotText
	case len(d.Parameters) > 3:
		return errors.New(`a family has at most three "parameters"`)
	case d.Partitions < 0:
		return errors.New(`"partitions" is negative`)
	case d.pattern.Placeholders() != placeholders:
		return fmt.Errorf(`the pattern has %d placeholders, but "parameters" and "partitions" fill %d`, d.pattern.Placeholders(), placeholders)
	case ttl <= 0 && (d.TTL != "" || d.Sliding):
		return fmt.Errorf(`"ttl" is %.40q, not a positive duration such as "1h30m"`, d.TTL)
	case len(d.Parts) == 0:
		return errors.New(`a declaration needs "parts"`)
	}
	slices.SortStableFunc(d.Parts, func(a, b Part) int {
		return cmp.Or(strings.Compare(a.Suffix, b.Suffix), strings.Compare(a.Field, b.Field))
	})
	for i := range d.Parts {
		p := &d.Parts[i]
		if err := p.check(); err != nil {
			return fmt.Errorf("%v: %w", p, err)
		}
		if i > 0 && p.Suffix == d.Parts[i-1].Suffix && (d.Parts[i-1].Field == "" || d.Parts[i-1].Field == p.Field) {
			return fmt.Errorf("%v is stored in the same place as another part", p)
		}
	}
	return nil
}

var errNotText = errors.New("a name is not valid UTF-8, which JSON cannot hold")

// String names the part in a message.
func (p *Part) String() string {
	switch {
	case p.Field != "":
		return fmt.Sprintf("the field %.200q", p.Field)
	case p.Suffix != "":
		return fmt.Sprintf("the part %.200q", p.Suffix)
	}
	return "the key"
}

func (p *Part) check() error {
	typ := TypeOf(p.Shape)
	if p.Field != "" {
		typ = "hash"
	}
	switch {
	case TypeOf(p.Shape) == "":
		return fmt.Errorf("%.40q is not a shape", p.Shape)
	case !utf8.ValidString(p.Suffix) || !utf8.ValidString(p.Field):
		return errNotText
	case strings.ContainsAny(p.Suffix, "{}<>"):
		return errors.New("a suffix takes no brace or placeholder")
	case p.Field != "" && (p.Suffix != "" || p.Compact):
		return errors.New("a field has no suffix and is not compact")
	case (p.Field != "" || p.Compact) && p.Shape != "Value" && p.Shape != "Number":
		return fmt.Errorf("a %s needs a key of its own", p.Shape)
	case p.Type != typ:
		return fmt.Errorf("the type of this %s is %q, not %.40q", p.Shape, typ, p.Type)
	case p.Shape != Load && p.Stores["value"] == "" && p.Stores["member"] == "":
		return errors.New(`"stores" needs a "value" or a "member"`)
	}
	return nil
}
