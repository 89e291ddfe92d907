package tyke

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tyke-kv/tyke/internal/driver"
)

// sameSlot returns [ErrCrossSlot] unless all the step's keys share a slot.
func (s *step) sameSlot(step *driver.Step) error {
	first, seen := "", false
	for key := range step.Keys {
		if !seen {
			first, seen = key, true
		} else if key != first && driver.Slot(key) != driver.Slot(first) {
			first, key = strings.TrimPrefix(first, s.db.prefix), strings.TrimPrefix(key, s.db.prefix)
			a, b := withCommonTag(first, key)
			return blame(key, fmt.Errorf("%w: %.200q is in another; give both one hash tag, as in %.200q and %.200q", ErrCrossSlot, first, a, b))
		}
	}
	return nil
}

// withCommonTag rewrites two keys so that they share a slot, by tagging the last
// segment that they have in common or, failing that, a new one.
func withCommonTag(a, b string) (string, string) {
	segments := func(key string) []string {
		return strings.Split(strings.NewReplacer("{", "", "}", "").Replace(key), ":")
	}
	as, bs := segments(a), segments(b)
	for i := len(as) - 1; i >= 0; i-- {
		for j := len(bs) - 1; j >= 0 && as[i] != ""; j-- {
			if as[i] == bs[j] {
				as[i] = "{" + as[i] + "}"
				bs[j] = as[i]
				return strings.Join(as, ":"), strings.Join(bs, ":")
			}
		}
	}
	return "{app}:" + a, "{app}:" + b
}

// sendBySlot runs a step of reads as one step per slot.
func (s *step) sendBySlot() {
	type share struct {
		driver.Step
		indexes []int
	}
	var shares []*share
	var raw []*driver.Step
	bySlot := map[uint16]*share{}
	for i, cmd := range s.Commands {
		slot := driver.Slot(cmd.Key)
		part := bySlot[slot]
		if part == nil {
			part = new(share)
			bySlot[slot], shares, raw = part, append(shares, part), append(raw, &part.Step)
		}
		part.Commands, part.indexes = append(part.Commands, cmd), append(part.indexes, i)
	}
	for _, part := range shares {
		if s.err = s.sameSlot(&part.Step); s.err != nil {
			return
		}
		part.Replies = make([]driver.Reply, len(part.Commands))
	}
	if err := s.route.driver.Do(s.ctx, raw); err != nil {
		s.settle(err)
		return
	}
	for _, part := range shares {
		if failure, ok := errors.AsType[*driver.Failure](part.Err); ok {
			failure.Index = part.indexes[failure.Index]
		}
		if s.Err == nil {
			s.Err = part.Err
		}
		for i, index := range part.indexes {
			s.Replies[index] = part.Replies[i]
		}
	}
	s.settle(nil)
}
