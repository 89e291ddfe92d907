package engine

import (
	"context"
	"testing"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/stores"
	"github.com/tyke-kv/tyke/store"
)

// An overwritable probe lets the engine at the memory store's Overwrite.
type overwritable struct {
	*probe
	stores.Overwriter
}

func TestAGroupOfSetsSkipsItsRead(t *testing.T) {
	p := newProbe(t, store.Remote, nil)
	c := open(t, overwritable{p, p.Store.(stores.Overwriter)})
	c.do(expiring(set("timed", "old"), driver.Renew, 3_600_000), set("plain", "old"))
	group := func(callers int, commands ...command) (steps []*driver.Step) {
		for _, command := range commands {
			steps = append(steps, newStep(command))
		}
		p.updates.Store(0)
		c.must(c.runFor(t.Context(), callers, steps, true))
		return steps
	}

	for _, step := range group(3, set("plain", "a"), set("new", "b"), set("plain", "a")) {
		c.must(step.Err)
	}
	equal(t, "updates", p.updates.Load(), 0)
	equal(t, "the values", c.do(get("plain")).Str+c.do(get("new")).Str, "ab")

	group(1, set("plain", "first"), set("plain", "second"))
	equal(t, "one caller's last value", c.do(get("plain")).Str, "second")

	group(2, set("timed", "c"), set("plain", "d"))
	equal(t, "the values", c.do(get("timed")).Str+c.do(get("plain")).Str, "cd")
	equal(t, "the deadline", c.do(command{Op: driver.Deadline, Key: "timed"}).Int, -1)

	c.do(expire("timed", 3_600_000))
	p.beforeCommit = func(context.Context, store.Batch) error { return store.ErrUnavailable }
	steps := group(2, set("timed", "e"), set("plain", "f"))
	is(t, "the step that needed a read", steps[0].Err, driver.ErrUnavailable)
	is(t, "the step that was applied", steps[1].Err, nil)
	equal(t, "the values", c.do(get("timed")).Str+c.do(get("plain")).Str, "cf")
}
