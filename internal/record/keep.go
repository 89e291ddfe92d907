package record

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/tyke-kv/tyke/internal/form"
)

// A struct inside a slice, a map or an interface shares one field of JSON with
// others, which a write replaces whole. To keep what another program stores in such
// a struct, three trees are compared: the stored one, the part of it that the
// mapped type knows, and the wanted one.

var errUnknownFields = errors.New("a changed element of a slice would lose stored fields that its type lacks: give the type those fields, or replace the record")

// holdsStruct reports whether a value of t can have a struct that is taken apart.
func (c *compiler) holdsStruct(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] || c.leaf(t) != nil {
		return false
	}
	switch seen[t] = true; t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return c.holdsStruct(t.Elem(), seen)
	case reflect.Interface:
		for _, named := range c.types.Named {
			if c.holdsStruct(named, seen) {
				return true
			}
		}
		return false
	default:
		return t.Kind() == reflect.Struct
	}
}

// nesting returns the field that stores a name, if its JSON can hold structs.
func (m *Mapping) nesting(name string) *Field {
	if f := m.owner(name); f != nil && f.nests && (f.Key == nil || name != f.Name) {
		return f
	}
	return nil
}

// Nested lists the names that the change sets and that need [Mapping.Keep].
func (m *Mapping) Nested(c Change) (names []string) {
	for i := 0; m.nests && i < len(c.Set); i += 2 {
		if m.nesting(c.Set[i]) != nil {
			names = append(names, c.Set[i])
		}
	}
	return names
}

// Keep returns the change with what the mapped type lacks of the stored structs
// put back. It is given stored names and texts. It fails if it cannot tell which
// element of a slice such fields belong to.
func (m *Mapping) Keep(c Change, stored []string) (_ Change, err error) {
	if !m.nests {
		return c, nil
	}
	texts := index(stored)
	c.Set = slices.Clone(c.Set)
	for pair := range slices.Chunk(c.Set, 2) {
		name := pair[0]
		if text, f := texts[name], m.nesting(name); f != nil && text != "" && text != pair[1] {
			if pair[1], err = f.Form.(jsonForm).keep(text, pair[1]); err != nil {
				return Change{}, fieldError(name, err)
			}
		}
	}
	return c, nil
}

func (f jsonForm) keep(stored, wanted string) (string, error) {
	known, readable := f.known(stored)
	if !readable || known == stored {
		return wanted, nil
	}
	var trees [3]any
	for i, text := range []string{stored, known, wanted} {
		trees[i], _ = parseTree(text) // each has been read or written already
	}
	if err := f.node.merge(trees[0], trees[1], trees[2]); err != nil {
		return "", err
	}
	return form.Marshal(trees[2])
}

// known returns the text that is left of stored once it is read and written again.
func (f jsonForm) known(stored string) (text string, readable bool) {
	p := addressOf(newValue(f.typ))
	if f.Decode(stored, p) != nil {
		return "", false
	}
	text, err := f.Encode(p)
	return text, err == nil
}

// merge adds to wanted what the structs in stored have beyond their types.
func (n *node) merge(stored, known, wanted any) error {
	if stored == nil || known == nil || wanted == nil {
		return nil
	}
	switch c := n.converter.(type) {
	case pointer:
		return c.elem.merge(stored, known, wanted)
	case *dynamic:
		_, stored, _ := typeOf(stored) // perhaps by another name of its type
		was, known, _ := typeOf(known)
		if name, wanted, _ := typeOf(wanted); name == was {
			return c.byName[name].merge(stored, known, wanted)
		}
	case object:
		return mergeObject(stored, known, wanted, func(name string) *node { return c[name].node })
	case dictionary:
		if _, inBase64 := stored.([]any); inBase64 {
			return mergeList(stored, known, wanted)
		}
		return mergeObject(stored, known, wanted, func(string) *node { return c.elem })
	case list:
		return mergeList(stored, known, wanted)
	}
	return nil
}

// mergeObject is given the node for each name, which is nil if the type lacks it.
func mergeObject(storedTree, knownTree, wantedTree any, nodeOf func(name string) *node) error {
	stored, _ := storedTree.(map[string]any)
	known, _ := knownTree.(map[string]any)
	wanted, ok := wantedTree.(map[string]any)
	if !ok {
		return nil
	}
	for name, item := range stored {
		if n := nodeOf(name); n == nil {
			wanted[name] = item
		} else if err := n.merge(item, known[name], wanted[name]); err != nil {
			return err
		}
	}
	return nil
}

// mergeList recognizes the elements that have not changed, wherever they are now.
// Others have no identity: one that goes while another comes may have been edited.
func mergeList(storedTree, knownTree, wantedTree any) error {
	stored, _ := storedTree.([]any)
	known, _ := knownTree.([]any)
	wanted, _ := wantedTree.([]any)
	if len(known) != len(stored) {
		return nil
	}
	unmatched := map[string][]int{} // indexes, by the known text
	for i, item := range known {
		text, _ := form.Marshal(item)
		unmatched[text] = append(unmatched[text], i)
	}
	added := false
	for i, item := range wanted {
		text, _ := form.Marshal(item)
		if same := unmatched[text]; len(same) > 0 {
			wanted[i], unmatched[text] = stored[same[0]], same[1:]
		} else {
			added = true
		}
	}
	for _, gone := range unmatched {
		if added && slices.ContainsFunc(gone, func(i int) bool { return exceeds(stored[i], known[i]) }) {
			return errUnknownFields
		}
	}
	return nil
}

// exceeds reports whether stored has something that known lacks, and that is not zero.
func exceeds(stored, known any) bool {
	switch stored := stored.(type) {
	case map[string]any:
		known, _ := known.(map[string]any)
		for name, item := range stored {
			if exceeds(item, known[name]) {
				return true
			}
		}
		return false
	case []any:
		known, _ := known.([]any)
		for i, item := range stored {
			if i >= len(known) || exceeds(item, known[i]) {
				return true
			}
		}
		return false
	}
	return known == nil && !slices.Contains(zeros, stored)
}

var zeros = []any{nil, false, json.Number("0"), "", time.Time{}.Format(time.RFC3339)}
