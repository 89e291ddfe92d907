// Package redis is the driver for Redis and the servers that speak its protocol.
//
// Calls wait in a queue (queue.go), from which a few senders take all that is
// there. Each such flight (flight.go) merges its steps into few commands: MGET,
// MSET, and calls of one script (commit.lua) that runs many steps, each only if
// nothing in it can fail (program.go). A step that needs none of that goes as
// the plain Redis commands (words.go).
package redis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/driver/redis/dial"
	"github.com/tyke-kv/tyke/internal/driver/redis/listen"
)

// retryWindow bounds how long a call retries steps that were not applied.
const retryWindow = 2 * time.Second

// A Driver implements [driver.Driver].
type Driver struct {
	*listen.Listener
	client  rueidis.Client
	owned   bool
	cluster bool
	queue   queue

	// wary counts the flights to go that expect misses, and so ask for the
	// means to tell them from keys of another type.
	wary atomic.Int32
}

// Open connects to the server at url.
func Open(ctx context.Context, url string) (driver.Driver, error) {
	client, err := dial.Open(ctx, url)
	if err != nil {
		return nil, err
	}
	d := New(client)
	d.owned = true
	return d, nil
}

// New returns a driver on a client that stays the caller's to close.
func New(client rueidis.Client) *Driver {
	d := &Driver{Listener: listen.New(client), client: client, cluster: client.Mode() == rueidis.ClientModeCluster}
	d.queue.driver = d
	return d
}

func (d *Driver) Sharded() bool { return d.cluster }

func (d *Driver) Close() error {
	d.queue.close()
	d.Listener.Close()
	d.queue.drain()
	if d.owned {
		d.client.Close()
	}
	return nil
}

func (d *Driver) Do(ctx context.Context, steps []*driver.Step) error {
	var (
		careful bool
		giveUp  time.Time
		pause   = time.Millisecond
	)
	for rest := steps; ; {
		if err := d.queue.submit(ctx, rest, careful); err != nil {
			if applied := steps[:len(steps)-len(rest)]; slices.ContainsFunc(applied, (*driver.Step).Writes) {
				return fmt.Errorf("%w: %w", driver.ErrOutcomeUnknown, err)
			}
			return err
		}
		if rest = repeatable(rest); len(rest) == 0 {
			d.countSubscribers(ctx, steps)
			return nil
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(retryWindow)
		}
		if cause, _ := errors.AsType[transient](rest[0].Err); careful || !cause.atOnce {
			if time.Until(giveUp) < pause {
				return nil
			}
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				rest[0].Err = fmt.Errorf("%w (%w)", rest[0].Err, ctx.Err())
				return nil
			}
			pause = min(2*pause, retryWindow/8)
		}
		careful = true
		for _, s := range rest {
			s.Err = nil
			clear(s.Replies)
		}
	}
}

// repeatable returns the steps to send again: from the first that may fare
// better, provided that no later one has written, which would break their order.
func repeatable(steps []*driver.Step) []*driver.Step {
	from := len(steps)
	if from == 1 && steps[0].Err == nil {
		return nil
	}
	for i, s := range slices.Backward(steps) {
		if _, ok := errors.AsType[transient](s.Err); ok {
			from = i
		} else if s.Writes() {
			break
		}
	}
	return steps[from:]
}

// countSubscribers answers the commands that concern every node, and so cannot
// be a part of their step.
func (d *Driver) countSubscribers(ctx context.Context, steps []*driver.Step) {
	for _, s := range steps {
		for i := 0; i < len(s.Commands) && s.Err == nil; i++ {
			if c := &s.Commands[i]; c.Op == driver.Subscribers {
				if s.Replies[i].Int, s.Err = d.Subscribers(ctx, c.Key); s.Err != nil && s.Writes() {
					s.Err = fmt.Errorf("%w: all but the count of subscribers: %s", driver.ErrPartial, s.Err.Error())
				}
			}
		}
	}
}
