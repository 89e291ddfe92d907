package cache

import (
	"context"
	"errors"
	"testing"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A refusingSource is unavailable to the last command of each step.
type refusingSource struct{ Source }

func (refusingSource) Do(_ context.Context, steps []*driver.Step) error {
	for _, s := range steps {
		s.Err = &driver.Failure{Index: len(s.Commands) - 1, Err: driver.ErrUnavailable}
	}
	return nil
}

func (refusingSource) Watch(context.Context, string, func()) (func(), error) { return func() {}, nil }
func (refusingSource) CatchUp(context.Context) error                         { return nil }
func (refusingSource) Close() error                                          { return nil }

func TestAFailureNamesNoAddedCommand(t *testing.T) {
	c := New(refusingSource{}, 1<<20)
	defer c.Close()
	s := &driver.Step{Commands: []driver.Command{{Op: driver.Get, Key: "k", Flags: driver.Cached}}, Replies: make([]driver.Reply, 1)}
	if err := c.Do(t.Context(), []*driver.Step{s}); err != nil || !errors.Is(s.Err, driver.ErrUnavailable) {
		t.Fatalf("got %v, and %v for the step", err, s.Err)
	}
	if failure, ok := errors.AsType[*driver.Failure](s.Err); ok && failure.Index >= len(s.Commands) {
		t.Errorf("the failure names command %d of %d", failure.Index, len(s.Commands))
	}
}
