package record

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"
)

// A Change is a partial write. Set comes first, so that the hash is never empty
// in between and keeps its deadline.
type Change struct {
	Set    []string // names and texts
	Delete []string
}

// Diff returns the change that makes a hash that reads as the value at from
// read as the value at to, and touches no field in which the two agree.
func (m *Mapping) Diff(from, to unsafe.Pointer) (Change, error) {
	before, err := m.Encode(from)
	if err != nil {
		return Change{}, err
	}
	after, err := m.Encode(to)
	if err != nil {
		return Change{}, err
	}
	c := diff(before, after)
	if len(c.Delete) == 0 {
		return c, nil
	}
	// Writes of single fields can leave a hash with more or fewer names than
	// Encode gives, so what is nil now, and what is not, must be spelt out.
	for _, f := range m.fields {
		switch g := f.parent; {
		case f.present(to):
		case !g.present(to):
			if g.present(from) {
				c.Delete = append(c.Delete, f.Name)
			}
		case f.present(from):
			c.Delete = append(c.Delete, f.Name)
			if g != m.root {
				c.Set = append(c.Set, g.Name, emptyMarker)
			}
		}
	}
	if len(c.Set) == 0 && m.root.Key == nil {
		c.Set = []string{rootMarker, emptyMarker}
	}
	c.Delete = slices.DeleteFunc(c.Delete, func(name string) bool {
		f := m.byName[name]
		return f != nil && f.Form == nil && f.present(to) // a group's marker does no harm
	})
	slices.Sort(c.Delete)
	c.Delete = slices.Compact(c.Delete)
	return c, nil
}

func diff(before, after []string) Change {
	var c Change
	// The two mostly have the same names in the same order.
	for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
		if before[1] != after[1] {
			c.Set = append(c.Set, after[0], after[1])
		}
		before, after = before[2:], after[2:]
	}
	old := index(before)
	for pair := range slices.Chunk(after, 2) {
		if text, had := old[pair[0]]; !had || text != pair[1] {
			c.Set = append(c.Set, pair...)
		}
		delete(old, pair[0])
	}
	for name := range old {
		c.Delete = append(c.Delete, name)
	}
	return c
}

func index(pairs []string) map[string]string {
	if len(pairs) == 0 {
		return nil
	}
	texts := make(map[string]string, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		texts[pair[0]] = pair[1]
	}
	return texts
}

// A Choice is a set of a mapping's fields that are written together.
type Choice struct {
	mapping *Mapping
	paths   []Path
	fields  []*Field
}

// Choose returns the fields at or inside the paths.
func (m *Mapping) Choose(paths ...Path) (Choice, error) {
	c := Choice{mapping: m, paths: paths}
	for _, path := range paths {
		inside := func(f *Field) bool { return path.contains(f.Path) }
		if path != "" && !slices.ContainsFunc(m.fields, inside) {
			return Choice{}, fmt.Errorf("%s is stored as part of another field", path)
		}
	}
	for _, f := range m.Fields() {
		if c.has(f) {
			c.fields = append(c.fields, f)
		}
	}
	return c, nil
}

func (c Choice) has(f *Field) bool {
	return slices.ContainsFunc(c.paths, func(p Path) bool { return p.contains(f.Path) })
}

// Open reports whether names that the type does not fix can go stale: a map's
// entries, or those that another program keeps behind a pointer. The caller
// must then show [Choice.Change] what is stored.
func (c Choice) Open() bool {
	return slices.ContainsFunc(c.fields, func(f *Field) bool { return f.Key != nil || f.Form == nil })
}

// Change returns the write that gives the chosen fields the values that they
// have at p, and leaves all other stored fields.
func (c Choice) Change(p unsafe.Pointer, stored []string) (Change, error) {
	var e encoder
	var gone []string // the prefixes of the chosen groups that are nil
	for _, f := range c.fields {
		if f.Form == nil && !f.present(p) {
			gone = append(gone, f.Name)
		}
		if err := c.encode(&e, f, f.find(p)); err != nil {
			return Change{}, err
		}
	}
	if len(e.pairs) == 0 {
		e.add(rootMarker, emptyMarker)
	}

	change, settled := Change{Set: e.pairs}, index(e.pairs)
	remove := func(name string) {
		if _, ok := settled[name]; !ok {
			settled[name] = ""
			change.Delete = append(change.Delete, name)
		}
	}
	for _, f := range c.fields {
		remove(f.Name)
	}
	for pair := range slices.Chunk(stored, 2) {
		name := pair[0]
		behind := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		if f := c.mapping.owner(name); f != nil && c.has(f) || f == nil && slices.ContainsFunc(gone, behind) {
			remove(name)
		}
	}
	return change, nil
}

// encode adds a field unless the group around it, also chosen, does.
func (c Choice) encode(e *encoder, f *Field, at unsafe.Pointer) error {
	g := f.parent
	switch {
	case g == nil: // the record is a map
		var err error
		e.pairs, err = c.mapping.Encode(at)
		return err
	case at == nil, g.parent != nil && c.has(g):
		return nil
	}
	before := len(e.pairs)
	err := e.field(f, at)
	if len(e.pairs) == before && g.parent != nil && !slices.Contains(e.pairs, g.Name) {
		e.add(g.Name, emptyMarker) // or the group could turn nil with its last field
	}
	return err
}

// find returns the field's address, or nil if a group around it is nil.
func (f *Field) find(record unsafe.Pointer) unsafe.Pointer {
	if g := f.parent; g != nil && g.parent != nil {
		at := g.find(record)
		if at == nil || isNil(at) {
			return nil
		}
		record = *(*unsafe.Pointer)(at)
	}
	return unsafe.Add(record, f.offset)
}

// present reports whether the field is stored, given the record's address.
func (f *Field) present(record unsafe.Pointer) bool {
	at := f.find(record)
	return at != nil && !f.omits(at)
}
