package tyke

import (
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/internal/form"
	"github.com/tyke-kv/tyke/internal/pattern"
)

// A Schema is a set of key declarations that cannot collide. It is safe for
// concurrent use.
type Schema struct {
	prefix   string
	instance string
	codecs   map[reflect.Type]any       // a codec.Codec of each type
	forms    map[reflect.Type]form.Form // the same, for record fields
	dynamic  map[string]reflect.Type    // what their interfaces may hold

	mu           sync.Mutex // held during a declaration
	declarations []*declaration
	patterns     []*pattern.Pattern
	references   map[reflect.Type]*reference
}

// A SchemaOption configures [NewSchema].
type SchemaOption struct{ apply func(*Schema) }

// NewSchema returns a schema whose keys start with prefix and a colon. The
// prefix may be empty; in braces, it keeps the schema on one Cluster slot.
func NewSchema(prefix string, options ...SchemaOption) *Schema {
	text, err := keyPrefix(prefix)
	if err != nil {
		panic(fmt.Sprintf("tyke: schema %q: %v", prefix, err))
	}
	s := &Schema{prefix: text, codecs: map[reflect.Type]any{}, references: map[reflect.Type]*reference{}}
	s.forms, s.dynamic = map[reflect.Type]form.Form{}, map[string]reflect.Type{}
	for _, o := range options {
		if o.apply != nil {
			o.apply(s)
		}
	}
	return s
}

// Instance puts a schema's keys on the server that [Route] gives that name.
func Instance(name string) SchemaOption {
	return SchemaOption{func(s *Schema) { s.instance = name }}
}

// TypeCodec makes c the codec of T throughout a schema: for values, elements,
// record fields and key parameters, but not for a [Number]. Where T is a member,
// a hash key or a parameter, c must give equal values the same text.
func TypeCodec[T any](c codec.Codec[T]) SchemaOption {
	return SchemaOption{func(s *Schema) {
		t := reflect.TypeFor[T]()
		s.codecs[t], s.forms[t] = c, form.Untyped[T]{Name: storedForm(c), Codec: c}
	}}
}

// keyPrefix checks a prefix, and adds its colon.
func keyPrefix(prefix string) (string, error) {
	if prefix == "" {
		return "", nil
	}
	p, err := pattern.Parse(prefix)
	if err == nil && p.Placeholders() > 0 {
		err = invalid("a prefix takes no placeholder")
	}
	return strings.TrimSuffix(prefix, ":") + ":", err
}

// claim reserves the names that fit the patterns, or none of them.
func (s *Schema) claim(patterns []*pattern.Pattern) error {
	all := s.patterns
	for _, p := range patterns {
		for _, other := range all {
			if p.Overlaps(other) {
				return fmt.Errorf("%q overlaps %q: one key could fit both", p, other)
			}
		}
		all = append(all, p)
	}
	s.patterns = all
	return nil
}
