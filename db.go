package tyke

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/driver/cache"
	"github.com/tyke-kv/tyke/internal/turns"
)

// A DB runs operations. It is safe for concurrent use, and faster for it: open
// one and share it.
type DB struct {
	prefix  string
	main    *route // for schemas that name no instance
	routes  map[string]*route
	futures futures
	closed  chan none
	close   func() error

	tracing  *tracing // nil without a tracer
	counters counters

	succeeded sync.Map // holds the conditions of [Provided] that need not run again
}

// A route leads to the backend of one instance.
type route struct {
	instance string
	driver   driver.Driver
	cache    *cache.Cache // within driver; nil without one
	sharded  bool
	database int // its number on Redis
	rivals   turns.Table[committed]
	poppers  turns.Table[none]
}

var errClosed = fmt.Errorf("tyke: %w", ErrClosed)

func newDB(prefix string, routes map[string]*route) *DB {
	db := &DB{prefix: prefix, main: routes[""], routes: routes, closed: make(chan none)}
	db.futures.running, db.futures.convoys = make(chan none, maxFutures), map[convoy][]launch{}
	db.close = sync.OnceValue(func() (err error) {
		close(db.closed)
		for _, r := range routes {
			err = errors.Join(err, r.driver.Close())
		}
		return err
	})
	return db
}

// Close ends waiting calls and subscriptions, and frees connections and files.
// Later calls fail with [ErrClosed]. A client or pool of the caller's stays open.
func (db *DB) Close() error { return db.close() }

// Closed is closed when the DB is, for code of your own that waits.
func (db *DB) Closed() <-chan struct{} { return db.closed }

func (db *DB) begin(ctx context.Context) (*step, error) {
	if err := outsidePhase(ctx); err != nil {
		return nil, err
	}
	return newStep(ctx, db), nil
}

func (db *DB) route(instance string) (*route, error) {
	if instance == "" {
		return db.main, nil
	}
	if r := db.routes[instance]; r != nil {
		return r, nil
	}
	return nil, fmt.Errorf("%w for the instance %q; give Open a tyke.Route", ErrNoRoute, instance)
}

// enter returns an instance's route, for a call that is no step.
func (db *DB) enter(ctx context.Context, instance string) (*route, error) {
	if err := outsidePhase(ctx); err != nil {
		return nil, err
	}
	return db.route(instance)
}
