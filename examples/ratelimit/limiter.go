// Package ratelimit is a shape of a user's own: a sliding-window rate limiter,
// written on Tyke's public API. It runs on every backend.
package ratelimit

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/tyke-kv/tyke"
)

// ErrLimited means that the window is full.
var ErrLimited = errors.New("rate limit exceeded")

// A Rate allows so many Events in any Window. Give it to a declaration with tyke.With.
type Rate struct {
	Events int
	Window time.Duration
}

// Declare refuses a declaration without a usable rate.
func (r *Rate) Declare() error {
	if r.Events <= 0 || r.Window <= 0 {
		return errors.New("a limiter needs tyke.With(ratelimit.Rate{...}), with both numbers positive")
	}
	return nil
}

type events = tyke.SortedSet[string]

// A Limiter remembers the events in its window, by the server's clock.
type Limiter struct {
	events
	rate tyke.Setting[Rate]
}

// Allow counts one event, or stops its step with [ErrLimited]. It takes one round
// trip, and composes with other operations: they happen only if it is allowed.
func (l Limiter) Allow() tyke.Action {
	rate := l.rate.Get()
	return tyke.Transact(func(context.Context, tyke.Reader) (tyke.Op, error) {
		// Each run names its own event, so that the operation can be reused.
		return tyke.Atomic(
			tyke.MustCount(l.Used(), 0, rate.Events-1).Else(ErrLimited),
			l.RemoveRange(tyke.Between(tyke.Bound{}, tyke.FromNow(-rate.Window))),
			l.AddFromNow(rand.Text(), 0),
			l.Expire(rate.Window),
		), nil
	})
}

// Used returns the number of events in the window.
func (l Limiter) Used() tyke.Query[int] {
	return l.Count(tyke.Between(tyke.FromNow(-l.rate.Get().Window).Exclusive(), tyke.Bound{}))
}
