package tyke

import (
	"context"
	"errors"
	"time"

	"github.com/tyke-kv/tyke/internal/turns"
)

const (
	// slowPoll backs the server's wake-ups, which are only hints.
	slowPoll = time.Second

	// Without wake-ups, the pause between polls doubles from one of these to the other.
	minBlindPoll = 2 * time.Millisecond
	maxBlindPoll = 100 * time.Millisecond
)

// Await calls try until it is done or fails, or ctx ends. In between, it sleeps
// until any process writes one of the shapes, or for the time that try names if
// that is positive, and never for more than a second. try may be called without
// cause, so it must look for itself.
//
// Writers need do nothing, and pay nothing while nobody waits.
func Await(ctx context.Context, db *DB, try func(context.Context) (done bool, within time.Duration, err error), shapes ...Shape) error {
	if err := outsidePhase(ctx); err != nil {
		return err
	}
	w := watcher{db: db, blindPoll: minBlindPoll}
	for _, shape := range shapes {
		at := shape.handle().orNowhere()
		w.keys = append(w.keys, at.keys()...)
		for _, field := range at.decl.slots {
			w.keys = append(w.keys, at.slot(field))
		}
	}
	return w.await(ctx, try)
}

type watcher struct {
	db        *DB
	keys      []place
	cancels   []func()
	woken     chan none // nil unless the keys are being watched
	poll      time.Duration
	blindPoll time.Duration
}

func (w *watcher) await(ctx context.Context, try func(context.Context) (bool, time.Duration, error)) error {
	defer w.stop()
	for ctx.Err() == nil {
		done, within, err := try(ctx)
		if done || err != nil {
			return err
		}
		if w.woken == nil {
			// A write may have come before the watch, so look again once it stands.
			if err := w.start(ctx); err != nil {
				return err
			}
			continue
		}
		if within <= 0 || within > w.poll {
			within = w.poll
		}
		select {
		case <-w.woken:
			w.stop()
		case <-time.After(within):
			if w.poll < slowPoll {
				w.stop()
			}
		case <-ctx.Done():
		case <-w.db.closed:
			return errClosed
		}
	}
	return ctx.Err()
}

func (w *watcher) start(ctx context.Context) error {
	woken := make(chan none, 1)
	wake := func() {
		select {
		case woken <- none{}:
		default:
		}
	}
	w.woken, w.poll = woken, slowPoll
	for _, at := range w.keys {
		key := w.db.prefix + at.name()
		route, err := w.db.route(at.decl.instance)
		if err = errors.Join(at.err, err); err != nil {
			return w.db.blame(key, err)
		}
		if cancel, err := route.driver.Watch(ctx, key, wake); err == nil {
			w.cancels = append(w.cancels, cancel)
		} else {
			w.poll = w.blindPoll
		}
	}
	if w.poll < slowPoll {
		w.blindPoll = min(2*w.blindPoll, maxBlindPoll)
	}
	return nil
}

func (w *watcher) stop() {
	for _, cancel := range w.cancels {
		cancel()
	}
	w.cancels, w.woken = w.cancels[:0], nil
}

// blocking repeats a pop until it finds an element, if it is a step of its own.
//
//go:noinline
func blocking(at place, pop plan) plan {
	return plan{build: func(s *step) result {
		if s.nested {
			return pop.deferred(s)
		}
		s.goSolo()
		v, err := awaitPop(s.ctx, s.db, at.orNowhere(), &pop)
		return func() (any, error) { return v, err }
	}}
}

func awaitPop(ctx context.Context, db *DB, at place, pop *plan) (v any, err error) {
	try := func(ctx context.Context) (bool, time.Duration, error) {
		// Once a pop is sent, only its reply holds the element, so it is awaited.
		popped, err := run[any](newStep(context.WithoutCancel(ctx), db), pop)
		if errors.Is(err, ErrNotFound) {
			return false, 0, nil
		}
		v = popped
		return true, 0, err
	}
	if ctx.Err() == nil {
		if done, _, err := try(ctx); done {
			return v, err
		}
	}
	// Of this DB's waiters only the first watches, so a push wakes one, not all.
	var hand turns.Hand[none]
	if route := db.routes[at.decl.instance]; route != nil {
		hand.Take(ctx, &route.poppers, []turns.ID{{Key: at.name()}}, Forever)
	}
	defer hand.Release()
	w := watcher{db: db, keys: []place{at}, blindPoll: minBlindPoll}
	if err = w.await(ctx, try); err != nil && errors.Is(err, ctx.Err()) {
		err = blame(at.name(), err)
	}
	return v, err
}
