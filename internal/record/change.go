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

	cleared []*Field // the maps that it replaces, and the groups that it makes nil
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

// Change returns the write that gives the chosen fields the values that they
// have at p, and leaves all other stored fields.
func (c Choice) Change(p unsafe.Pointer) (Change, error) {
	var (
		e      encoder
		change Change
	)
	for _, f := range c.fields {
		if err := c.encode(&e, f, f.find(p)); err != nil {
			return Change{}, err
		}
		absent := !f.present(p)
		if f.Key != nil || f.Form == nil && absent {
			change.cleared = append(change.cleared, f)
		}
		if absent && f.parent != nil {
			change.Delete = append(change.Delete, f.Name)
		}
	}
	if change.Set = e.pairs; len(e.pairs) == 0 {
		change.Set = []string{rootMarker, emptyMarker}
	}
	return change, nil
}

// Open reports whether the change needs a [Mapping.Sweep], as names that the
// type does not fix may have gone stale: a map's entries, or those that
// another program keeps behind a pointer that is now nil.
func (c Change) Open() bool { return len(c.cleared) > 0 }

// Sweep returns the change with the stale ones among the stored names added to
// Delete. It is given the hash's names and texts.
func (m *Mapping) Sweep(c Change, stored []string) Change {
	fresh := index(c.Set)
	c.Delete = slices.Clip(c.Delete)
	for pair := range slices.Chunk(stored, 2) {
		name := pair[0]
		if _, written := fresh[name]; written {
			continue
		}
		owner := m.owner(name)
		if slices.ContainsFunc(c.cleared, func(f *Field) bool {
			return owner == f || owner == nil && f.Form == nil && strings.HasPrefix(name, f.Name)
		}) {
			c.Delete = append(c.Delete, name)
		}
	}
	return c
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
