package record

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tyke-kv/tyke/internal/form"
)

// Outline lists the hash's fields by their stored names.
func (m *Mapping) Outline() form.Outline {
	if m.root.Key != nil {
		return m.root.outline()
	}
	o := form.Outline{Name: "fields"}
	for _, f := range m.fields {
		var step string
		for name := range strings.SplitSeq(strings.TrimSuffix(f.Name, separator), separator) {
			step += form.Step(name)
		}
		if f.Form == nil { // a group's marker
			step += separator
		}
		o.Members = append(o.Members, form.Member{Step: step, Outline: f.outline()})
	}
	return o
}

func (f *Field) outline() form.Outline {
	switch {
	case f.Form == nil:
		return form.Outline{Name: "marker"}
	case f.Key != nil:
		return form.Map("a field for each key", form.Of(f.Key, f.Type.Key()), form.Of(f.Form, f.Type.Elem()))
	}
	return form.Of(f.Form, f.Type)
}

func (o Optional) Outline() form.Outline { return form.OfCodec(o.Form) }

func (f jsonForm) Outline() form.Outline { return f.node.outline(f.typ, "", form.Cycles[*node]{}) }

func (n *node) outline(t reflect.Type, path string, cycles form.Cycles[*node]) form.Outline {
	return cycles.Outline(n, path, func() (o form.Outline) {
		add := func(step string, n *node, t reflect.Type) {
			o.Members = append(o.Members, form.Member{Step: step, Outline: n.outline(t, path+step, cycles)})
		}
		switch c := n.converter.(type) {
		case leaf:
			o = form.InJSON(c.form, t)
		case pointer:
			o = c.elem.outline(t.Elem(), path, cycles).OrNull()
		case list:
			o = form.JSONArray(t, c.elem.outline(t.Elem(), path+"[]", cycles))
		case dictionary:
			o = form.Map("json map", form.Of(c.keys, t.Key()), c.elem.outline(t.Elem(), path+"[]", cycles))
		case object:
			o.Name = "json object"
			for _, name := range slices.Sorted(maps.Keys(c)) {
				add(form.Step(name), c[name].node, c[name].typ)
			}
		case *dynamic:
			o.Name = "json with its type"
			for _, name := range slices.Sorted(maps.Keys(c.byName)) {
				registered := builtIn[name] == nil && !strings.Contains(name, "[")
				if v := c.byName[name]; registered && v.typ.Implements(t) {
					add("("+name+")", v.node, v.typ)
				}
			}
		}
		return o
	})
}
