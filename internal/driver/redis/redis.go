// Package redis is the driver for Redis and the servers that speak its protocol.
//
// Calls wait in the queue (queue.go) of their node (node.go, cluster.go), from
// which a few senders take what is there. Each such flight (flight.go) merges
// its steps into few commands: MGET, MSET, and calls of one script (commit.lua)
// that runs many steps, each only if nothing in it can fail (program.go). A step
// that needs none of that (method.go) goes as plain Redis commands (words.go,
// shortcut.go). Where the server has no scripts (features.go), WATCH stands in
// (watched.go). Steps that are known not to have been applied are sent again
// (retry.go).
package redis

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/driver/redis/dial"
	"github.com/tyke-kv/tyke/internal/driver/redis/listen"
)

// A Driver implements [driver.Driver].
type Driver struct {
	*listen.Listener
	features
	client rueidis.Client
	owned  bool

	// One of these is set.
	server  *node
	cluster *cluster

	closed atomic.Bool
	tasks  sync.WaitGroup // all goroutines but the Listener's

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
	return start(ctx, client, true)
}

// New returns a driver on a client that stays the caller's to close.
func New(ctx context.Context, client rueidis.Client) (driver.Driver, error) {
	return start(ctx, client, false)
}

func start(ctx context.Context, client rueidis.Client, owned bool) (_ driver.Driver, err error) {
	d := &Driver{Listener: listen.New(client), client: client, owned: owned}
	if client.Mode() == rueidis.ClientModeCluster {
		d.cluster = newCluster(d)
		client, err = d.cluster.load(ctx)
	} else {
		d.server = newNode(d, "")
	}
	if err == nil {
		err = d.probe(ctx, client)
	}
	if err != nil {
		if d.Close(); ctx.Err() != nil {
			return nil, unavailable(context.Cause(ctx))
		}
		return nil, unavailable(dial.Impersonal(err))
	}
	return d, nil
}

func (d *Driver) Sharded() bool { return d.cluster != nil }

func (d *Driver) Close() error {
	d.closed.Store(true)
	if d.cluster != nil {
		d.cluster.close()
	} else {
		d.server.queue.close()
	}
	d.Listener.Close()
	if d.owned {
		d.client.Close()
	}
	d.tasks.Wait()
	return nil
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
