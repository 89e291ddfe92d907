package listen

import (
	"context"
	"errors"
	"sync"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
)

// maxHops bounds the nodes that one Watch tries.
const maxHops = 6

// Watch is [driver.Driver.Watch], by the server's client tracking. It takes one
// round trip, or none if key has not been written since it was last watched.
//
// A watch ends with its first wake, which may come before Watch returns. Unless
// it has ended, wake is called after the next write, expiry or eviction of key,
// and whenever such news may have been lost: with the connection, a flush, a
// failover, Close or, within about a second, any change in a Cluster.
//
// If the server cannot track keys, the error wraps [errors.ErrUnsupported].
func (l *Listener) Watch(ctx context.Context, key string, wake func()) (cancel func(), err error) {
	w := &l.watches
	var addr string
	var asking bool
	var unreachable map[string]error
	for range maxHops {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		t, terr := w.tracker(key, addr, unreachable)
		if terr != nil {
			return nil, terr
		}
		if cancel, err = t.watch(ctx, key, asking, wake); err == nil {
			return cancel, nil
		}

		reply, _ := errors.AsType[*rueidis.RedisError](err)
		switch {
		case errors.Is(err, errJustLost), errors.Is(err, errNodeLeft):
			addr, asking = "", false
		case l.cluster && errors.Is(err, driver.ErrUnavailable):
			// Another node knows whether this one has been replaced.
			if unreachable == nil {
				unreachable = map[string]error{}
			}
			unreachable[t.addr] = err
			addr, asking = "", false
		case l.cluster && reply != nil:
			if addr, asking = w.redirect(ctx, key, reply); addr == "" {
				return nil, err
			}
		default:
			return nil, err
		}
	}
	return nil, unavailable(err)
}

// watches finds the tracker for a key.
type watches struct {
	l *Listener

	mu          sync.Mutex
	trackers    map[string]*tracker   // by address
	reporting   map[*tracker]struct{} // those that may hold watches, retired or not
	owners      []string              // in a Cluster, each slot's address, if known; a wrong one costs a redirection
	unsupported error
}

func (w *watches) init(l *Listener) {
	w.l = l
	w.trackers, w.reporting = map[string]*tracker{}, map[*tracker]struct{}{}
	if l.cluster {
		w.owners = make([]string, driver.Slots)
	}
}

// tracker returns the tracker for addr or, without one, for the best guess at
// key's node. It starts the tracker if need be.
func (w *watches) tracker(key, addr string, unreachable map[string]error) (*tracker, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.l.ctx.Err() != nil {
		return nil, driver.ErrClosed
	}
	if w.unsupported != nil {
		return nil, w.unsupported
	}
	if addr == "" {
		addr = w.guess(key, unreachable)
	}
	if err := unreachable[addr]; err != nil {
		return nil, err
	}
	t := w.trackers[addr]
	if t == nil {
		t = newTracker(w, addr)
		w.trackers[addr] = t
		w.l.spawn(func() { t.end(w.l.serve(addr, t)) })
	}
	return t, nil
}

// guess returns an unreachable address only if there is no other.
func (w *watches) guess(key string, unreachable map[string]error) (addr string) {
	if w.l.cluster {
		if addr = w.owners[driver.Slot(key)]; addr != "" && unreachable[addr] == nil {
			return addr
		}
		for addr = range w.trackers {
			if unreachable[addr] == nil {
				return addr
			}
		}
	}
	for addr = range w.l.nodes() {
		if unreachable[addr] == nil {
			break
		}
	}
	return addr
}

// redirect returns where reply sends key, if it is MOVED or ASK.
func (w *watches) redirect(ctx context.Context, key string, reply *rueidis.RedisError) (addr string, asking bool) {
	addr, moved := reply.IsMoved()
	if moved {
		slot := int64(driver.Slot(key))
		w.learn([]SlotRange{{First: slot, Last: slot, Addr: addr}})
	} else if addr, asking = reply.IsAsk(); !asking {
		return "", false
	}
	if client := w.l.client; client.Nodes()[addr] == nil {
		// The client learns of a new node by being redirected to it.
		client.Do(ctx, client.B().Exists().Key(key).Build())
	}
	return addr, asking
}

func (w *watches) learn(ranges []SlotRange) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range ranges {
		for slot := r.First; slot <= r.Last; slot++ {
			w.owners[slot] = r.Addr
		}
	}
}

// retire forgets a tracker that ended with err.
func (w *watches) retire(t *tracker, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.trackers, t.addr)
	for slot, addr := range w.owners {
		if addr == t.addr {
			w.owners[slot] = ""
		}
	}
	if errors.Is(err, errors.ErrUnsupported) {
		w.unsupported = err
	}
}
