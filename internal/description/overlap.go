package description

import (
	"fmt"
	"slices"

	"github.com/tyke-kv/tyke/internal/pattern"
)

// CheckOverlap returns an error if one key or channel could fit two declarations.
// A schema rules that out for its own, so it concerns those of different schemas.
func (d *Description) CheckOverlap() error {
	type claim struct {
		owner   *Declaration
		pattern *pattern.Pattern
		channel bool
	}
	var claims []claim
	for i := range d.Declarations {
		owner, earlier := &d.Declarations[i], claims
		for j, part := range owner.Parts {
			if j > 0 && part.Field != "" {
				continue
			}
			c := claim{owner, owner.pattern.Suffixed(part.Suffix), part.Shape == Channel}
			if k := slices.IndexFunc(earlier, func(other claim) bool {
				return other.owner.Instance == owner.Instance && other.channel == c.channel && other.pattern.Overlaps(c.pattern)
			}); k >= 0 {
				return fmt.Errorf("%v overlaps %v: one key could fit both", owner, earlier[k].owner)
			}
			claims = append(claims, c)
		}
	}
	return nil
}
