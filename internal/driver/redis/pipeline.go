package redis

import "github.com/tyke-kv/tyke/internal/driver"

// boardInOrder adds a pipeline, of whose steps only neighbours are merged.
//
// A step cannot be sent again once a later one has written its key. If that can
// happen, all go with care, and a script goes as its text unless it comes last.
// So a script takes in the steps that follow it.
func (f *flight) boardInOrder(c *call) {
	careful := c.careful || c.asking || f.rewrites(c.steps)
	var loaded [methods]bool
	for rest := c.steps; len(rest) > 0; {
		class, b := f.classify(rest[0], careful), f.newBundle(manner{careful: careful, asking: c.asking}).add(rest[0])
		for rest = rest[1:]; len(rest) > 0 && class.method.merges() && !c.careful; rest = rest[1:] {
			m := f.method(rest[0], careful)
			fits := m == class.method
			if careful && class.method >= script {
				m = min(class.method, f.scriptFor(rest[0]))
				fits = m != watched
			}
			if !fits || b.size+rest[0].Size >= maxMerged || f.slot(rest[0]) != class.slot {
				break
			}
			class.method = m
			b.add(rest[0])
		}
		load := careful && !loaded[class.method] && (len(rest) > 0 || c.careful)
		loaded[class.method] = loaded[class.method] || load
		f.pack(class, b, load)
	}
}

// rewrites reports whether a step writes a key or a channel that an earlier one names.
func (f *flight) rewrites(steps []*driver.Step) bool {
	if f.named == nil {
		f.named = keySet{}
	}
	defer clear(f.named)
	for _, s := range steps {
		if f.named.meets(s) && s.Writes() {
			return true
		}
		f.named.add(s)
	}
	return false
}
