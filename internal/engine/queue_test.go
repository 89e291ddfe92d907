package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

// A stall is an engine whose every commit waits to be told how it ends.
type stall struct {
	client
	probe   *probe
	outcome chan error
}

func newStall(t *testing.T) stall {
	s := stall{probe: newProbe(t, store.Local, nil), outcome: make(chan error)}
	s.probe.beforeCommit = func(ctx context.Context, batch store.Batch) error {
		if slices.ContainsFunc(batch.Writes, func(w store.Write) bool { return w.Key == "huge" }) {
			return store.ErrFull
		}
		select {
		case err := <-s.outcome:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	s.client = open(t, s.probe)
	return s
}

// start returns once the step is waiting, in the queue or for its commit.
func (s stall) start(ctx context.Context, commands ...command) <-chan error {
	done := make(chan error, 1)
	go func() { done <- s.try(ctx, commands...) }()
	synctest.Wait()
	return done
}

func is(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func incr(key string) command { return command{Op: driver.Incr, Key: key, Value: "1"} }

func TestWritersShareACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStall(t)
		var good []<-chan error
		for range 20 {
			good = append(good, s.start(t.Context(), incr("n")))
		}
		bad := s.start(t.Context(), incr("n"), command{Op: driver.SAdd, Key: "n", Args: []string{"x"}})
		good = append(good, s.start(t.Context(), incr("n")))
		close(s.outcome)

		for _, done := range good {
			is(t, "a sound step", <-done, nil)
		}
		failure, _ := errors.AsType[*driver.Failure](<-bad)
		equal(t, "the failure", *failure, driver.Failure{Index: 1, Err: driver.ErrWrongType})
		equal(t, "the sum", s.do(get("n")).Str, "21")
		equal(t, "commits: the lone caller's and the group's", s.probe.updates.Load(), 2)
	})
}

func TestAStepThatDoesNotFitFailsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStall(t)
		good := []<-chan error{s.start(t.Context(), incr("n")), s.start(t.Context(), incr("n"))}
		huge := s.start(t.Context(), incr("n"), set("huge", "x"))
		good = append(good, s.start(t.Context(), incr("n")))
		close(s.outcome)

		is(t, "the huge step", <-huge, driver.ErrFull)
		for _, done := range good {
			is(t, "a small step", <-done, nil)
		}
		equal(t, "the sum", s.do(get("n")).Str, "3")
	})
}

func TestAnUnconfirmedCommitIsNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStall(t)
		lone, a, b := s.start(t.Context(), incr("n")), s.start(t.Context(), incr("n")), s.start(t.Context(), incr("n"))
		s.outcome <- store.ErrUnavailable
		s.outcome <- store.ErrOutcomeUnknown
		is(t, "the lone caller", <-lone, driver.ErrUnavailable)
		is(t, "the first of the group", <-a, driver.ErrOutcomeUnknown)
		is(t, "the second", <-b, driver.ErrOutcomeUnknown)
		equal(t, "commits", s.probe.updates.Load(), 2)
	})
}

func TestCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStall(t)
		early, cancelEarly := context.WithCancel(t.Context())
		late, cancelLate := context.WithCancel(t.Context())
		s.start(t.Context(), set("first", "1"))
		unsent, sent := s.start(early, set("unsent", "1")), s.start(late, set("sent", "1"))
		other := s.start(t.Context(), set("other", "1"))

		cancelEarly()
		equal(t, "cancelled in the queue", <-unsent, context.Canceled)
		s.outcome <- nil
		synctest.Wait()
		cancelLate()
		is(t, "cancelled during the commit", <-sent, driver.ErrOutcomeUnknown)
		s.outcome <- nil
		is(t, "the rest of its group", <-other, nil)
		equal(t, "the unsent key is missing", s.do(get("unsent")).Nil, true)
	})
}

func TestCloseEndsWaitingCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStall(t)
		woken := false
		_, err := s.Watch(t.Context(), "k", func() { woken = true })
		s.must(err)
		running, queued := s.start(t.Context(), incr("n")), s.start(t.Context(), incr("n"))
		s.must(s.Close())

		is(t, "the running call", <-running, driver.ErrClosed)
		is(t, "the queued call", <-queued, driver.ErrClosed)
		is(t, "a later write", s.try(t.Context(), incr("n")), driver.ErrClosed)
		is(t, "a later read", s.try(t.Context(), get("n")), driver.ErrClosed)
		_, err = s.Watch(t.Context(), "k", func() {})
		is(t, "a later watch", err, driver.ErrClosed)
		equal(t, "the watcher was woken", woken, true)
	})
}

func TestConcurrentCallersLoseNothing(t *testing.T) {
	for _, kind := range []store.Kind{store.Volatile, store.Local, store.Remote} {
		c := open(t, newProbe(t, kind, nil))
		var wg sync.WaitGroup
		for range 16 {
			wg.Go(func() {
				for range 50 {
					is(t, "a write", c.try(t.Context(), incr("a"), incr("b")), nil)
					step := newStep(get("a"), get("b"))
					is(t, "a read", c.Do(t.Context(), []*driver.Step{step}), nil)
					equal(t, "two keys in one step", step.Replies[0].Str, step.Replies[1].Str)
				}
			})
		}
		wg.Wait()
		pipeline := make([]*driver.Step, 3*maxSteps)
		for i := range pipeline {
			pipeline[i] = newStep(incr("a"))
		}
		c.must(c.Do(t.Context(), pipeline))
		equal(t, "the last of a long pipeline", pipeline[len(pipeline)-1].Replies[0].Str, "2336")
	}
}

func TestThoseBehindAnOutageShareItsError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStall(t)
		waiting := []<-chan error{s.start(t.Context(), incr("n"))}
		for range 2 * maxSteps {
			waiting = append(waiting, s.start(t.Context(), incr("n")))
		}
		s.outcome <- store.ErrUnavailable // the lone caller's commit
		synctest.Wait()
		late := s.start(t.Context(), incr("n"))
		s.outcome <- store.ErrUnavailable // the first group's
		close(s.outcome)

		for _, done := range waiting {
			is(t, "a caller from before the attempt", <-done, driver.ErrUnavailable)
		}
		is(t, "a later caller", <-late, nil)
	})
}

func TestAPipelineStopsAtAnOutage(t *testing.T) {
	p := newProbe(t, store.Local, nil)
	p.beforeCommit = func(context.Context, store.Batch) error { return store.ErrUnavailable }
	c, steps := open(t, p), make([]*driver.Step, 8*maxSteps)
	for i := range steps {
		steps[i] = newStep(incr("n"))
	}
	c.must(c.Do(t.Context(), steps))
	for _, step := range steps {
		is(t, "a step", step.Err, driver.ErrUnavailable)
	}
	equal(t, "attempts", p.updates.Load(), 1)
}

func TestAnotherProcessReadsALaterTimeThanAWholeGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProbe(t, store.Local, time.Now)
		one, other := open(t, &peerStore{probe: p}), open(t, &peerStore{probe: p})
		steps := make([]*driver.Step, maxSteps)
		for i := range steps {
			steps[i] = newStep(incr("n"), command{Op: driver.Time})
		}
		one.must(one.Do(t.Context(), steps))
		if last, next := steps[maxSteps-1].Replies[1].Int, other.do(incr("n"), command{Op: driver.Time}).Int; next <= last {
			t.Errorf("the time went from %d to %d", last, next)
		}
	})
}
