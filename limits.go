package tyke

import (
	"fmt"

	"github.com/tyke-kv/tyke/internal/driver"
)

// measure refuses a command that is past a size limit, or takes the step past its own.
func (s *step) measure(c *driver.Command) {
	const overhead = 16
	s.Size += len(c.Key) + len(c.Field) + len(c.Value) + overhead
	value := len(c.Value)
	for _, arg := range c.Args {
		s.Size += len(arg) + overhead
		value = max(value, len(arg))
	}
	if s.Size <= driver.MaxKey && c.Extra == nil {
		return // under every limit
	}
	key, member := len(c.Key), 0
	for _, other := range c.Others() {
		key = max(key, len(other))
	}
	for element := range c.Elements {
		member = max(member, len(element))
	}
	for _, limit := range [...]struct {
		what       string
		size, most int
	}{
		{"bytes in a key", key, driver.MaxKey},
		{"bytes in a member or field name", member, driver.MaxMember},
		{"bytes in a value", value, driver.MaxValue},
		{"further keys in an operation", len(c.Others()), driver.MaxKeys},
		{"bytes in a step", s.Size, driver.MaxStep},
	} {
		if limit.size > limit.most {
			s.refuse(blame(c.Key, fmt.Errorf("%w: %d %s; the limit is %d", ErrTooLarge, limit.size, limit.what, limit.most)))
		}
	}
}
