package tyke

import (
	"context"
	"errors"
	"strconv"

	"github.com/tyke-kv/tyke/internal/driver"
)

// Else gives err in place of [ErrCheckFailed], so that a caller can tell which
// check stopped a step.
func (a Action) Else(err error) Action {
	return a.Catch(func(cause error) error {
		if errors.Is(cause, ErrCheckFailed) {
			return err
		}
		return cause
	})
}

// MustCount stops its step with [ErrCheckFailed] unless count gives a number from
// least to most. For a collection's Len or Count it takes no round trip of its own.
func MustCount(count Query[int], least, most int) Action {
	switch p := count.read; p.cmd.Op {
	case driver.HLen, driver.SCard, driver.LLen, driver.ZCard, driver.ZCount:
		return require(p.at, driver.Check{Command: p.cmd, Test: driver.Within, Min: strconv.Itoa(least), Max: strconv.Itoa(most)})
	default:
		return expect(p.at, count, func(n int) bool { return least <= n && n <= most })
	}
}

// require is a check that the server makes.
//
//go:noinline
func require(at place, check driver.Check) Action {
	at = at.orNowhere()
	return requiring(func(s *step) { s.require(&at, check) })
}

//go:noinline
func requiring(add func(*step)) Action {
	return Action{plan{build: func(s *step) result {
		add(s)
		return settled(s, nil)
	}}}
}

// expect is a check that needs a read phase.
//
//go:noinline
func expect[T any](at place, q Query[T], holds func(T) bool) Action {
	return Transact(func(ctx context.Context, r Reader) (Op, error) {
		v, err := q.Do(ctx, r)
		if err == nil && !holds(v) {
			err = blame(at.name(), ErrCheckFailed)
		}
		return nil, err
	})
}

// presence checks whether a command finds something: a count above 0, or a score.
func presence(cmd driver.Command, want bool) driver.Check {
	check := driver.Check{Command: cmd, Want: driver.Reply{Nil: cmd.Op.Form() != driver.Integer}}
	if want {
		check.Test = driver.Differs
	}
	return check
}
