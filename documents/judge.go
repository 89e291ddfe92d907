package documents

import "slices"

// A test is a condition, flattened so that a long chain of Or costs a binary search.
type test struct {
	all      bool // each operand must hold, rather than any operand or scan
	scans    scans
	operands []test
}

func (s *search) compile(c condition) test {
	t := test{all: c.join == allOf}
	for rest := []condition{c}; len(rest) > 0; {
		next := rest[len(rest)-1]
		switch rest = rest[:len(rest)-1]; {
		case t.all == (next.join == allOf) && (t.all || next.join == anyOf):
			rest = append(rest, next.operands...)
		case t.all || next.join == allOf:
			t.operands = append(t.operands, s.compile(next))
		default:
			t.scans = append(t.scans, s.scanOf(next.own()))
		}
	}
	t.scans = t.scans.united()
	return t
}

// met reports whether a document with those keys in each group passes the test.
func (t test) met(keys [][]string) bool {
	if t.all {
		return !slices.ContainsFunc(t.operands, func(o test) bool { return !o.met(keys) })
	}
	_, _, held := t.scans.lowest(keys)
	return held || slices.ContainsFunc(t.operands, func(o test) bool { return o.met(keys) })
}

// A judge tells which hits of one window are results.
type judge struct {
	*search
	profiles map[string]profile // by id
	scratch  []byte
}

// A profile is what a search makes of a document, however many entries that has.
type profile struct {
	keys  [][]string // by group
	met   bool       // it meets the condition
	group int        // of its lowest key among the scans
	key   string
}

func (s *search) profileOf(doc any) profile {
	p := profile{keys: make([][]string, len(s.needs))}
	for group, x := range s.needs {
		p.keys[group] = x.keys(doc)
	}
	p.group, p.key, p.met = s.scans.lowest(p.keys)
	p.met = p.met && (s.test == nil || s.test.met(p.keys))
	return p
}

func (p profile) has(group int, key string) bool {
	_, found := slices.BinarySearch(p.keys[group], key)
	return found
}

// keyOf returns a hit's key as a filter sees it.
func (s *search) keyOf(h hit) string {
	if s.needs[h.group] == creation {
		return ""
	}
	return h.key
}

// selects reports whether a hit is a result: its document meets the condition, and
// has no lower position among the scans. A hit is sound if the document has its key.
func (j *judge) selects(h hit) (selected, sound bool) {
	source, key := j.needs[h.group], j.keyOf(h)
	if j.plain() {
		sound = h.proven || source == creation || key != "" && source.gives(h.doc, key, &j.scratch)
		return sound, sound
	}
	p, found := j.profiles[h.id]
	if !found {
		if j.profiles == nil {
			j.profiles = map[string]profile{}
		}
		p = j.profileOf(h.doc)
		j.profiles[h.id] = p
	}
	sound = p.has(h.group, key)
	return sound && p.met && p.group == h.group && p.key == key, sound
}
