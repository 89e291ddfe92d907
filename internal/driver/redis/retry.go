package redis

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
)

const (
	// retryWindow bounds how long a call retries steps that were not applied.
	retryWindow = 2 * time.Second

	// migrationWindow is how long it waits for a slot to finish moving.
	migrationWindow = time.Minute

	// hastyRetries is how many retries can go without a pause: enough to leave a
	// merged command, and then follow a MOVED and an ASK.
	hastyRetries = 3
)

func (d *Driver) Do(ctx context.Context, steps []*driver.Step) error {
	var b backoff
	for rest := steps; ; {
		if err := d.dispatch(ctx, rest, b.retries > 0); err != nil {
			if len(rest) < len(steps) {
				return interrupted(steps, err)
			}
			return err
		}
		if rest = repeatable(rest); len(rest) == 0 || !b.wait(ctx, rest) {
			d.countSubscribers(ctx, steps)
			return nil
		}
	}
}

// dispatch sends the steps once. If they failed before, that is with care.
func (d *Driver) dispatch(ctx context.Context, steps []*driver.Step, again bool) error {
	if d.cluster != nil {
		return d.cluster.dispatch(ctx, steps, again)
	}
	for i := 0; again && i < len(steps); i++ {
		forget(steps[i])
	}
	return d.server.queue.submit(ctx, steps, manner{careful: again})
}

func forget(s *driver.Step) {
	s.Err = nil
	clear(s.Replies)
}

// interrupted returns the error of a call that ended after some of its steps were sent.
func interrupted(steps []*driver.Step, cause error) error {
	if !errors.Is(cause, driver.ErrOutcomeUnknown) && slices.ContainsFunc(steps, (*driver.Step).Writes) {
		return fmt.Errorf("%w: %w", driver.ErrOutcomeUnknown, cause)
	}
	return cause
}

// A backoff paces the retries of one call.
type backoff struct {
	retries       int
	pause         time.Duration
	began, giveUp time.Time
}

// wait pauses before the steps are sent again, and reports whether they should be.
func (b *backoff) wait(ctx context.Context, steps []*driver.Step) bool {
	migrating := slices.ContainsFunc(steps, func(s *driver.Step) bool { return errors.Is(s.Err, errMigrating) })
	cause, _ := errors.AsType[transient](steps[0].Err)
	if b.next(ctx, cause.atOnce, migrating) {
		return true
	}
	for _, s := range steps {
		if s.Err != nil && ctx.Err() != nil {
			s.Err = fmt.Errorf("%w (%w)", s.Err, ctx.Err())
		}
	}
	return false
}

func (b *backoff) next(ctx context.Context, atOnce, migrating bool) bool {
	now := time.Now()
	if b.retries++; b.retries == 1 {
		b.began, b.pause = now, time.Millisecond
	}
	if b.retries == 1 || migrating && now.Sub(b.began) < migrationWindow {
		b.giveUp = now.Add(retryWindow)
	}
	if atOnce && b.retries <= hastyRetries {
		return true
	}
	if b.giveUp.Sub(now) < b.pause {
		return false
	}
	select {
	case <-time.After(b.pause):
	case <-ctx.Done():
		return false
	}
	b.pause = min(2*b.pause, retryWindow/8)
	return true
}

func mayFareBetter(s *driver.Step) bool {
	_, ok := errors.AsType[transient](s.Err)
	return ok
}

// repeatable returns the steps to send again: those that may fare better, and
// the later ones that should have seen their writes. Steps that share a key keep
// their order, so none is repeated after a later one has written there.
func repeatable(steps []*driver.Step) []*driver.Step {
	first := slices.IndexFunc(steps, mayFareBetter)
	switch {
	case first < 0:
		return nil
	case len(steps) == 1:
		return steps
	case steps[0].Unordered:
		return slices.DeleteFunc(slices.Clone(steps), func(s *driver.Step) bool { return !mayFareBetter(s) })
	}
	steps = steps[first:]
	final, sealed := make([]bool, len(steps)), keySet{}
	for i, s := range slices.Backward(steps) {
		applied := s.Err == nil || errors.Is(s.Err, driver.ErrOutcomeUnknown) || errors.Is(s.Err, driver.ErrPartial)
		if final[i] = applied && s.Writes() || sealed.meets(s); final[i] && !mayFareBetter(s) {
			sealed.add(s)
		}
	}
	var again []*driver.Step
	stale := keySet{}
	for i, s := range steps {
		if !final[i] && (mayFareBetter(s) || stale.meets(s)) {
			if again = append(again, s); s.Writes() {
				stale.add(s)
			}
		}
	}
	return again
}

// A keySet holds keys and channels.
type keySet map[string]bool

func (n keySet) add(s *driver.Step) {
	for name := range keysAndChannels(s) {
		n[name] = true
	}
}

func (n keySet) meets(s *driver.Step) bool {
	for name := range keysAndChannels(s) {
		if n[name] {
			return true
		}
	}
	return false
}

func keysAndChannels(s *driver.Step) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range s.Commands {
			if c := &s.Commands[i]; c.Op.Keyless() && !yield(c.Key) {
				return
			}
		}
		s.Keys(yield)
	}
}
