package keyspace

import (
	"context"
	"errors"
	"slices"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/text"
	"github.com/tyke-kv/tyke/internal/driver"
)

func newStep(commands ...driver.Command) *driver.Step {
	step := &driver.Step{Commands: commands, Replies: make([]driver.Reply, len(commands))}
	for i := range commands {
		c := &commands[i]
		step.Size += len(c.Key) + len(c.Value) + sizeOf(c.Args)
	}
	return step
}

// do runs one step, whose first command names the key.
func (s *Space) do(ctx context.Context, step *driver.Step) error {
	err := s.driver.Do(ctx, []*driver.Step{step})
	if err == nil && step.Err != nil {
		return text.Blame(step.Commands[0].Key, step.Err)
	}
	return err
}

// So many steps, joined, keep Redis from its other clients for a few milliseconds.
const joinedReads, joinedWrites = 1200, 250

// doAll runs steps that do not depend on each other, and leaves each its replies
// or its error. Where it can it joins them, since a step of several commands costs a
// MULTI on Redis, and any a share of a commit elsewhere.
func (s *Space) doAll(ctx context.Context, steps []*driver.Step) error {
	if len(steps) == 0 {
		return nil
	}
	if len(steps) == 1 || s.driver.Sharded() || s.isRedis() && len(steps[0].Checks)+len(steps[0].Commands) == 1 {
		return s.driver.Do(ctx, steps)
	}
	// Reads go one joined step to a call, which Redis runs without a script. Writes
	// go in one call, which is one commit elsewhere.
	perStep, perCall := joinedReads, 1
	if steps[0].Writes() {
		perStep, perCall = joinedWrites, len(steps)
	}
	groups := slices.Collect(slices.Chunk(steps, perStep))
	joined := make([]*driver.Step, len(groups))
	for i, group := range groups {
		joined[i] = join(group)
	}
	for call := range slices.Chunk(joined, perCall) {
		if err := s.driver.Do(ctx, call); err != nil {
			return err
		}
	}
	var again []*driver.Step
	for i, whole := range joined {
		switch {
		case whole.Err == nil:
			for _, step := range groups[i] {
				whole.Replies = whole.Replies[copy(step.Replies, whole.Replies):]
			}
		case isAny(whole.Err, driver.ErrOutcomeUnknown, driver.ErrPartial, driver.ErrUnavailable):
			return whole.Err
		default: // nothing was applied, and one of the group may be why
			again = append(again, groups[i]...)
		}
	}
	if len(again) == 0 {
		return nil
	}
	return s.driver.Do(ctx, again)
}

func join(steps []*driver.Step) *driver.Step {
	whole := &driver.Step{
		Checks:   make([]driver.Check, 0, len(steps)*len(steps[0].Checks)),
		Commands: make([]driver.Command, 0, len(steps)*len(steps[0].Commands)),
	}
	for _, step := range steps {
		whole.Checks = append(whole.Checks, step.Checks...)
		whole.Commands = append(whole.Commands, step.Commands...)
		whole.Size += step.Size
	}
	whole.Replies = make([]driver.Reply, len(whole.Commands))
	return whole
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
