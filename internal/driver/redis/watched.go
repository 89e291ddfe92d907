package redis

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
)

// conflictWindow bounds how long a step is tried while others write its keys.
const conflictWindow = 10 * time.Second

var errConflict = errors.New("other clients kept writing the step's keys, and the server lacks EVAL")

// commitWatched runs a step without the script. It watches the step's keys,
// reads what a [rehearsal] asks, and sends the resulting commands within MULTI.
func (f *flight) commitWatched(s *driver.Step) error {
	if err := f.noMulti.Load(); err != nil {
		return *err
	}
	for began, attempt := time.Now(), 0; time.Since(began) < conflictWindow && !f.closed.Load(); attempt++ {
		clear(s.Replies)
		if err := f.tryWatched(s); !errors.Is(err, errConflict) {
			return err
		}
		time.Sleep(rand.N(time.Duration(1+min(attempt, 20)) * 50 * time.Microsecond))
	}
	if f.closed.Load() {
		return driver.ErrClosed
	}
	return unavailable(errConflict)
}

// tryBulky gives WATCH one try at a step that the script could run. Whatever stops
// it, other than a failed check, is left for the script to meet or to get past.
func (f *flight) tryBulky(s *driver.Step) error {
	err := f.tryWatched(s)
	if err == nil || f.broken != nil || errors.Is(err, driver.ErrCheckFailed) ||
		errors.Is(err, driver.ErrOutcomeUnknown) || errors.Is(err, driver.ErrPartial) {
		return err
	}
	return errUnclear
}

func (f *flight) tryWatched(s *driver.Step) error {
	r := rehearsal{step: s, writes: s.Writes(), answers: map[string]*rueidis.RedisMessage{}}
	var watch []string
	if r.writes { // reads have a snapshot from their own MULTI, so writers cannot starve them
		watch = slices.Compact(slices.Sorted(s.Keys))
	}
	verdict, watching := r.run(), false
	for ; len(r.questions) > 0; verdict = r.run() {
		if len(watch) > 0 && !watching {
			f.send([]string{"WATCH"}, watch)
			watching = true
		}
		if err := f.answer(&r); err != nil {
			if watching {
				_, _ = f.exec(nil, false) // the next borrower must not inherit the watch
			}
			return err
		}
	}
	if verdict != nil || !r.writes {
		if watching { // a refusal counts only if it rests on one state of the data
			if _, err := f.exec(nil, false); err != nil {
				return err
			}
		}
		return verdict
	}
	if f.cluster != nil && watching { // EXEC then makes sure that no key has left the node
		r.orders = append(r.orders, order{words: append([]string{"EXISTS"}, watch...)})
	}
	replies, err := f.exec(r.orders, true)
	for i := range replies {
		o := &r.orders[i]
		if err := replyError(&replies[i]); err != nil {
			return &driver.Failure{Index: o.origin, Err: fmt.Errorf("%w: all but its command %d (%v), which Redis refused: %s",
				driver.ErrPartial, o.origin+1, s.Commands[o.origin].Op, err.Error())}
		}
		if o.answers {
			absorb(s, &s.Replies[o.origin], &s.Commands[o.origin], &replies[i])
		}
	}
	return err
}

// answer puts the rehearsal's questions to the server, after any WATCH that is waiting to go.
func (f *flight) answer(r *rehearsal) error {
	var replies []rueidis.RedisMessage
	if !r.writes {
		var err error
		if replies, err = f.exec(r.questions, false); err != nil {
			return err
		}
	} else {
		watches := len(f.commands)
		for _, q := range r.questions {
			f.send(q.words, nil)
		}
		for i, result := range f.exchange() {
			if err := result.Error(); result.NonRedisError() != nil || i < watches && err != nil {
				return failure(err, false)
			}
			if reply, _ := result.ToMessage(); i >= watches {
				replies = append(replies, reply)
			}
		}
	}
	for i, q := range r.questions {
		r.answers[q.id()] = &replies[i]
	}
	return nil
}

// exec sends commands within MULTI and EXEC, which also ends any watch.
func (f *flight) exec(orders []order, writes bool) ([]rueidis.RedisMessage, error) {
	f.transaction(func() {
		for _, o := range orders {
			f.send(o.words, nil)
		}
	})
	replies, err := f.executed(f.exchange())
	switch {
	case rueidis.IsRedisNil(err):
		return nil, errConflict
	case err != nil:
		return nil, failure(err, writes)
	}
	return replies, nil
}
