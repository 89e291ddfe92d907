package engine

import (
	"context"
	"slices"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

// maxOverwrites bounds a group that skips its read. A larger one gains little.
const maxOverwrites = 64

// runUnordered runs writes that may be applied in any order. If all are plain
// Sets, it tries them without reading their keys: a head with the same first byte
// has no pages, deadline or watcher to take care of.
func (e *Engine) runUnordered(ctx context.Context, steps []*driver.Step) error {
	if e.overwriter == nil || len(steps) > maxOverwrites || slices.ContainsFunc(steps, needsRead) {
		return e.run(ctx, steps, true)
	}
	rest, err := e.overwrite(ctx, steps)
	switch {
	case err != nil && (len(steps) == 1 || ctx.Err() != nil || standsForAll(err)):
		return err
	case len(rest) == len(steps):
		return e.run(ctx, steps, true)
	case len(rest) > 0:
		failAll(rest, e.run(ctx, rest, true))
	}
	return nil
}

func needsRead(step *driver.Step) bool {
	if len(step.Checks) > 0 || len(step.Commands) != 1 {
		return true
	}
	c := &step.Commands[0]
	return !c.PlainSet() || len(c.Value) > maxInline || nameOf(c.Key) != c.Key
}

// overwrite returns the steps that are not done. Of those with one key, the
// first counts as the last, so the others' values need not be written.
func (e *Engine) overwrite(ctx context.Context, steps []*driver.Step) (rest []*driver.Step, err error) {
	t := e.begin()
	defer t.release()
	t.rows, t.done = t.rows[:0], t.done[:0]
	for _, step := range steps {
		if c := &step.Commands[0]; !slices.Contains(t.names, c.Key) {
			h := head{typ: driver.StringType, body: c.Value}
			t.names, t.rows, t.done = append(t.names, c.Key), append(t.rows, store.Row{Key: c.Key, Value: h.encode(c.Key)}), append(t.done, false)
		}
	}
	if err := e.overwriter.Overwrite(ctx, t.rows, t.done); err != nil {
		return steps, e.translate(err)
	}
	for _, step := range steps {
		key := step.Commands[0].Key
		if !t.done[slices.Index(t.names, key)] {
			rest = append(rest, step)
			continue
		}
		step.Replies[0], step.Err = driver.Reply{Int: 1}, nil
		if e.hub.watching.Load() > 0 {
			e.hub.wake(key)
		}
	}
	return rest, nil
}
