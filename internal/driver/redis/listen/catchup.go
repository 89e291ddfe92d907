package listen

import (
	"context"
	"maps"
	"slices"

	"github.com/redis/rueidis"
)

// CatchUp returns once the writes that preceded the call have woken their
// watches. It takes a round trip, to all watched nodes at once.
func (l *Listener) CatchUp(ctx context.Context) error {
	w := &l.watches
	w.mu.Lock()
	trackers := slices.Collect(maps.Keys(w.reporting))
	w.mu.Unlock()

	// A node answers after its earlier reports. A tracker that ends wakes everyone.
	answers := make([]chan struct{}, len(trackers))
	for i, t := range trackers {
		answers[i] = make(chan struct{})
		select {
		case t.probes <- answers[i]:
		case <-t.ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for i, t := range trackers {
		select {
		case <-answers[i]:
		case <-t.ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// probe makes a round trip, and checks that the node is still the one to ask.
// It returns the layout, as follow does.
func (t *tracker) probe(ctx context.Context, conn rueidis.DedicatedClient, layout string) (string, error) {
	switch l := t.watches.l; {
	case l.cluster:
		return t.follow(ctx, conn, layout)
	case l.nodes()[t.addr] == nil:
		return "", errNodeLeft
	}
	return "", conn.Do(ctx, conn.B().Ping().Build()).NonRedisError()
}

// setReporting records whether a tracker may hold watches.
func (w *watches) setReporting(t *tracker, reporting bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if reporting {
		w.reporting[t] = struct{}{}
	} else {
		delete(w.reporting, t)
	}
}
