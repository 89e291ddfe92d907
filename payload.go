package tyke

import (
	"fmt"

	"github.com/tyke-kv/tyke/codec"
)

// Payload is for a library that wraps its users' values in text of its own. It
// declares that the shape in holds values of type T, under a name, and returns
// the codec that a [Value] of T would have in that schema: a [TypeCodec] applies,
// and a composite is stored as a reference. The schema's description then covers T.
//
// in is a handle on one key, of any parameters. Payload does no I/O. It fails
// with [ErrInvalid] if T cannot be stored or the name is taken.
func Payload[T any](in Shape, name string) (codec.Codec[T], error) {
	var c codec.Codec[T]
	err := in.handle().addPayload(name, func(d *declaration) any {
		c = schemaCodec(d, codec.For[T])
		return c
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (p place) addPayload(name string, choose func(*declaration) any) error {
	if p.decl == nil || p.decl.storage != inKey {
		return invalid("a payload needs a declared shape with a key of its own")
	}
	schema := p.decl.schema
	schema.mu.Lock()
	defer schema.mu.Unlock()
	d := &declaration{schema: schema} // collects the error
	c := choose(d)
	if p.decl.payloads[name] != nil {
		d.fail(fmt.Errorf("the name is taken by another payload, %.200q", name))
	}
	if d.err != nil {
		return invalid("%w", d.err)
	}
	if p.decl.payloads == nil {
		p.decl.payloads = map[string]any{}
	}
	p.decl.payloads[name] = c
	return nil
}
