package redis

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver/redis/dial"
)

// laneLease is how long a lane keeps a connection before it asks the client
// again, which replaces one that has died or leads to a former primary.
const laneLease = 10 * time.Millisecond

// A lane carries one flight at a time. It borrows a connection, on which the
// sender writes and reads by itself; the client's shared one would pass each
// flight through two more goroutines, and could not WATCH.
type lane struct {
	since  time.Time
	nested bool // a reply has come in a form that RESP2 would make cheaper
	lone   [1]rueidis.RedisResult

	mu      sync.Mutex // against close; only the flight changes conn
	conn    rueidis.DedicatedClient
	release func()
	closed  bool
}

// swap replaces the lane's connection, and returns the old one unless close has it.
func (l *lane) swap(conn rueidis.DedicatedClient, release func()) (rueidis.DedicatedClient, func(), bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, nil, false
	}
	l.conn, l.release, conn, release = conn, release, l.conn, l.release
	return conn, release, true
}

// close ends the lane's connection, and so any flight on it.
func (l *lane) close() {
	l.mu.Lock()
	conn := l.conn
	l.closed = true
	l.mu.Unlock()
	if conn != nil {
		conn.Close()
	}
}

// connect gives the flight's lane a connection whose lease runs.
func (f *flight) connect() error {
	l := f.lane
	if l.conn != nil && f.began.Sub(l.since) <= laneLease && !f.closed.Load() {
		return nil
	}
	if _, release, open := l.swap(nil, nil); !open {
		return rueidis.ErrClosing
	} else if release != nil {
		release()
	}
	client, err := f.reach(context.Background(), routingKey(f.calls[0].steps[0]))
	if err != nil {
		return err
	}
	conn, release := client.Dedicate()
	if _, _, open := l.swap(conn, release); !open {
		release()
		return rueidis.ErrClosing
	}
	l.since = f.began
	return nil
}

// packFlattening turns the lane's connection to RESP2 for good. rueidis reads a
// hash or a sorted set with fewer allocations when it is one flat array, and in
// order. A client that starts in RESP2 would dial each connection twice.
func (f *flight) packFlattening() {
	f.ExpectRESP2()
	f.send([]string{"HELLO", "2"}, nil)
	f.parcels = append(f.parcels, parcel{bundle: f.newBundle(manner{}), method: stepless, commands: 1})
}

// hangUp drops a connection that has failed.
func (f *flight) hangUp() {
	if conn, _, _ := f.lane.swap(nil, nil); conn != nil {
		f.tasks.Go(conn.Close) // on RESP2, rueidis dials before it lets go
	}
	f.doubt()
}

// exchange sends the commands that are waiting, and returns a result for each. No
// caller's context may end a flight that others share; the client's timeout bounds it.
func (f *flight) exchange() []rueidis.RedisResult {
	commands := f.commands
	f.commands = commands[:0]
	defer clear(commands)
	for f.broken == nil {
		if !f.used {
			if f.broken = f.connect(); f.broken != nil {
				f.doubt()
				break
			}
		}
		began, results := dial.Now(), f.lane.lone[:]
		if len(commands) == 1 {
			results[0] = f.lane.conn.Do(context.Background(), commands[0])
		} else {
			results = f.lane.conn.DoMulti(context.Background(), commands...)
		}
		if f.broken = results[len(results)-1].NonRedisError(); f.broken == nil {
			f.used = true
			return results
		}
		if f.hangUp(); results[0].NonRedisError() == nil || !f.neverSent(f.broken, began) {
			return results
		}
		if !f.used && errors.Is(f.broken, dial.ErrHungUp) { // it died while idle, so take the next
			f.broken = nil
		}
	}
	f.broken = dial.Impersonal(f.broken)
	results := make([]rueidis.RedisResult, len(commands))
	for i := range results {
		results[i] = rueidis.NewErrorResult(unsent{f.broken})
	}
	return results
}

// neverSent reports whether a connection's error shows that it took nothing of an exchange.
func (f *flight) neverSent(err error, began dial.Instant) bool {
	op, _ := errors.AsType[*net.OpError](err)
	_, refused := rueidis.IsRedisErr(err) // in the handshake, since it is no command's reply
	return dial.UnusedSince(err, began) || refused || op != nil && op.Op == "dial" ||
		errors.Is(err, context.DeadlineExceeded) && f.owned || // a handshake's; a caller's client may add others
		errors.Is(err, rueidis.ErrClosing) && !f.closed.Load() // only Close closes a borrowed connection
}
