package description

import (
	"slices"
	"strings"

	"github.com/tyke-kv/tyke/internal/pattern"
)

// A Finder leads from stored keys to their declarations. It is safe for
// concurrent use.
type Finder struct {
	byStart map[string][]candidate // by the text before the first placeholder
	lengths []int                  // of those texts, ascending
}

type candidate struct {
	declaration *Declaration
	part        *Part
	pattern     *pattern.Pattern
	end         string // the text after the last placeholder
}

// Finder returns a finder for the declarations of some instances, of which ""
// is the default one, or for all if none is named.
func (d *Description) Finder(instances ...string) *Finder {
	f := &Finder{byStart: map[string][]candidate{}}
	for i := range d.Declarations {
		declaration := &d.Declarations[i]
		if len(instances) > 0 && !slices.Contains(instances, declaration.Instance) {
			continue
		}
		for j := range declaration.Parts {
			part := &declaration.Parts[j]
			if part.Shape == Channel || j > 0 && part.Field != "" {
				continue
			}
			p := declaration.pattern.Suffixed(part.Suffix)
			literals := p.Literals()
			f.byStart[literals[0]] = append(f.byStart[literals[0]], candidate{declaration, part, p, literals[len(literals)-1]})
			f.lengths = append(f.lengths, len(literals[0]))
		}
	}
	slices.Sort(f.lengths)
	f.lengths = slices.Compact(f.lengths)
	return f
}

// Find returns the declaration and the part that a key belongs to, or nil twice.
// The key comes without the DB's prefix. For a composite's hash, the part is its
// first field. The types of parameters are not checked.
func (f *Finder) Find(key string) (*Declaration, *Part) {
	for _, n := range slices.Backward(f.lengths) {
		if n > len(key) {
			continue
		}
		for _, c := range f.byStart[key[:n]] {
			if !strings.HasSuffix(key, c.end) {
				continue
			}
			if _, err := c.pattern.Match(key); err == nil {
				return c.declaration, c.part
			}
		}
	}
	return nil, nil
}
