package tyke

import (
	"fmt"

	"github.com/tyke-kv/tyke/internal/driver"
)

// maxDepth keeps operations inside operations from overflowing the stack, which
// would end the process.
const maxDepth = 100_000

// descend adds an operation that may hold others.
func (s *step) descend(build func(*step) result) result {
	depth := s.depth
	if depth == maxDepth {
		s.refuse(fmt.Errorf("tyke: %w: operations are nested more than %d deep", ErrTooLarge, maxDepth))
		return settled(s, nil)
	}
	s.depth++
	out := build(s)
	s.depth = depth
	return out
}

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
	key, member := len(c.Key), len(c.Field)
	if c.Extra != nil {
		member = max(member, len(c.Range.Min.Member), len(c.Range.Max.Member))
	}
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
			s.refuse(s.db.blame(c.Key, fmt.Errorf("%w: %d %s; the limit is %d", ErrTooLarge, limit.size, limit.what, limit.most)))
		}
	}
}
