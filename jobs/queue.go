package jobs

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tyke-kv/tyke"
)

// A Queue is a shape that holds jobs, whose handlers are the methods of H. Declare
// it with [tyke.Key]; it takes no TTL. Its keys share one Cluster slot.
type Queue[H any] struct {
	Admin
	catalog tyke.Setting[catalog[H]]
}

// Admin is the part of a [Queue] that needs no handler type: it inspects and
// administers jobs. A tool declares it with the queue's schema prefix and
// pattern, and so reaches the same keys.
type Admin struct {
	_ tyke.OwnDeadline
	composite

	// A job that has yet to end is in live and in exactly one of the sorted sets.
	live      tyke.Hash[ID, raw] `tyke:"live"`
	scheduled tyke.SortedSet[ID] `tyke:"scheduled"` // by when it is due
	ready     tyke.SortedSet[ID] `tyke:"ready"`     // by since when, less its priority's head start
	running   tyke.SortedSet[ID] `tyke:"running"`   // by the token of its claim

	// So is one that has ended, by when it expires.
	ended    tyke.Hash[ID, raw] `tyke:"ended"`
	done     tyke.SortedSet[ID] `tyke:"done"`
	canceled tyke.SortedSet[ID] `tyke:"canceled"`
	dead     tyke.SortedSet[ID] `tyke:"dead"`

	unique  tyke.Hash[raw, raw]     `tyke:"unique"`  // a turn for each key
	ticks   tyke.Hash[raw, instant] `tyke:"ticks"`   // up to when each schedule has fired
	workers tyke.SortedSet[badge]   `tyke:"workers"` // by the end of its lease
	paused  tyke.Value[flag]        `tyke:"paused"`
	revoked tyke.Number[int64]      `tyke:"revoked"` // rises to wake the workers when a running job is taken away

	deadLimit  tyke.Setting[deadLimit]
	propagator tyke.Setting[Propagator]
	waitGroups tyke.Setting[waitGroups]
}

// These keep a schema's [tyke.TypeCodec] from changing the queue's own layout.
type (
	raw     string
	instant time.Time
	flag    bool
)

// composite hides Expire and the like, which would lose jobs.
type composite = tyke.Opaque[tyke.Composite]

// DeadLimit has a queue's workers remove the dead jobs beyond n that are the next to
// expire. Without it, dead jobs are kept for 90 days, however many they are.
func DeadLimit(n int) tyke.KeyOption { return tyke.With(deadLimit{&n}) }

type deadLimit struct{ n *int }

func (l *deadLimit) Declare() error {
	if l.n != nil && *l.n < 1 {
		return errors.New("a queue's DeadLimit must be above 0")
	}
	return nil
}

// excess returns by how many so many dead jobs are too many.
func (l deadLimit) excess(dead int) int {
	if l.n == nil {
		return 0
	}
	return dead - *l.n
}

// Propagate has p carry trace context from a queue's Enqueue to the handler.
func Propagate(p Propagator) tyke.KeyOption { return tyke.With(p) }

// A Propagator moves values, such as a trace's ids, between a context and text.
// With OpenTelemetry, each method is one call with a propagation.MapCarrier.
type Propagator interface {
	Inject(ctx context.Context, carrier map[string]string)
	Extract(ctx context.Context, carrier map[string]string) context.Context
}

// A catalog holds what has been defined on one declaration of a queue.
type catalog[H any] struct {
	handlers  *sync.Map // of handler[H], by kind
	schedules *sync.Map // of *Schedule, by name
}

// A handler runs one kind of job, from stored arguments to stored result.
type handler[H any] func(h H, ctx context.Context, args string) (string, error)

func (c *catalog[H]) Declare() error {
	c.handlers, c.schedules = new(sync.Map), new(sync.Map)
	return nil
}
