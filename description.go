package tyke

import (
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/tyke-kv/tyke/internal/description"
	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/fixed"
	"github.com/tyke-kv/tyke/internal/form"
)

// MarshalJSON describes what the schema's declarations store, for "tyke audit" and
// for package tyketest. It does no I/O. The text is indented, one fact to a line,
// and depends neither on the order of declarations nor on the names of Go types.
func (s *Schema) MarshalJSON() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var declarations []description.Declaration
	for _, d := range s.declarations {
		declarations = append(declarations, d.describe())
	}
	described, err := description.New(declarations)
	if err != nil {
		return nil, invalid("%w", err)
	}
	return described.Marshal()
}

func (d *declaration) describe() description.Declaration {
	out := description.Declaration{Pattern: d.pattern.String(), Instance: d.schema.instance, Partitions: int(d.partitions)}
	for _, c := range d.parameters {
		out.Parameters = append(out.Parameters, form.OfCodec(c).String())
	}
	if d.ttl.Mode != driver.Natural {
		out.TTL, out.Sliding = (time.Duration(d.ttl.Millis) * time.Millisecond).String(), d.ttl.Mode == driver.Renew
	}
	if d.partitions > 0 {
		out.Placement = form.Sample(func() (string, error) {
			var partitions []string
			for id := range 16 {
				partitions = append(partitions, strconv.Itoa(d.hash(strconv.Itoa(id))))
			}
			return strings.Join(partitions, " "), nil
		})
	}
	for _, p := range d.leaves {
		out.Parts = append(out.Parts, p.describe())
	}
	if d.loading != nil {
		out.Parts = append(out.Parts, description.Part{Suffix: loadSuffix, Shape: description.Load, Type: description.TypeOf(description.Load)})
	}
	return out
}

func (p *part) describe() description.Part {
	shape, _, _ := strings.Cut(p.leaf.Name(), "[")
	out := description.Part{Suffix: p.suffix, Shape: shape, Type: description.TypeOf(shape), Compact: p.compact, Stores: map[string]string{}}
	if p.storage == inField {
		out.Field, out.Type = p.field, driver.HashType.String()
	}
	if p.keys != nil {
		out.Stores["key"] = form.OfCodec(p.keys).String()
	}
	switch values := form.OfCodec(p.values); shape {
	case "Set", "SortedSet", "HyperLogLog":
		out.Stores["member"] = values.String()
	default:
		values.Flatten("value", out.Stores)
	}
	for name, c := range p.payloads {
		form.OfCodec(c).Flatten("payload"+form.Step(name), out.Stores)
	}
	return out
}

// binaryOf stands for the codec of an array's elements or of a compact field.
type binaryOf struct {
	schema *Schema
	typ    reflect.Type
}

func (b binaryOf) Outline() form.Outline {
	return fixed.Outline(b.typ, func(t reflect.Type) string {
		if !isShape(t) {
			return ""
		}
		return b.schema.reference(t).Outline().Name
	})
}

// decimalOf stands for the codec of a Number.
type decimalOf struct{ typ reflect.Type }

func (d decimalOf) Outline() form.Outline { return form.Outline{Name: form.NumberName(d.typ)} }

func (r *reference) Outline() form.Outline {
	if len(r.targets) == 0 {
		return form.Outline{Name: "reference"}
	}
	return form.Outline{Name: "reference to " + r.targets[0].pattern.Unnamed()}
}
