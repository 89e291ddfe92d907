package redis

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
)

const (
	// A flight takes its lane's share of the calls that are under way, within
	// these bounds. If it took them all, client and server would work by turns.
	minShare, maxCalls = 16, 256

	// Few flights at a time make large ones: one at the server, one at the client
	// and one between. A distant server needs more, or callers would wait a whole
	// round trip for their turn.
	minLanes, maxLanes = 3, 16
	latencyPerLane     = 100 * time.Microsecond
)

// A call is one caller's steps, on their way.
type call struct {
	steps []*driver.Step // nil once it is withdrawn
	manner
}

func (c call) stands() bool { return c.steps != nil }

// A manner says how a call is sent.
type manner struct {
	// A careful call shares no command, sends scripts as text rather than by
	// hash, and takes no short cut whose failure would be unclear.
	careful bool

	// An asking call follows an ASK to the node that is importing its slot.
	asking bool
}

// A signal wakes a flight's callers. It is closed, unless there is only one, who
// gets a value instead and can then reuse the signal.
type signal chan struct{}

var signals = sync.Pool{New: func() any { return make(signal, 1) }}

// A queue holds the flights that wait for a lane, and callers join the last. A
// sender takes the first as soon as it has a lane, and never waits for it to fill.
type queue struct {
	node *node
	wake chan bool // gives a parked sender the argument of send

	mu          sync.Mutex
	waiting     []*flight
	lanes, idle []*lane
	flying      int           // lanes in use
	parked      int           // senders
	underWay    int           // calls, waiting or sent
	boarding    bool          // a sender is about to take a flight
	crowded     bool          // the latest flight had company
	latency     time.Duration // of a small flight
	closed      bool
}

// submit sends steps and waits for their results, as Do does, but only once.
func (q *queue) submit(ctx context.Context, steps []*driver.Step, how manner) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	cancelled := ctx.Done()

	q.mu.Lock()
	if q.closed {
		q.mu.Unlock()
		return driver.ErrClosed
	}
	f := q.nextFlight()
	seat, landed := len(f.calls), f.landed
	f.calls = append(f.calls, call{steps, how})
	q.underWay++
	if cancelled == nil && q.flying == 0 && !q.crowded {
		// A lone caller who cannot be cancelled is its own sender.
		q.flying++
		q.node.tasks.Add(1)
		q.fly()
		q.flying--
		q.node.tasks.Done()
	}
	q.launch()
	q.mu.Unlock()

	var alone bool
	if cancelled == nil {
		_, alone = <-landed
	} else {
		select {
		case _, alone = <-landed:
		case <-cancelled:
			return q.abandon(steps, landed, seat, ctx.Err())
		}
	}
	if alone {
		signals.Put(landed)
	}
	return nil
}

// nextFlight returns a waiting flight with room for a call.
func (q *queue) nextFlight() *flight {
	share := min(max(q.underWay/q.width()+1, minShare), maxCalls)
	if n := len(q.waiting); n == 0 || len(q.waiting[n-1].calls) >= share {
		f := newFlight(q.node)
		f.landed = signals.Get().(signal)
		q.waiting = append(q.waiting, f)
	}
	return q.waiting[len(q.waiting)-1]
}

// launch starts a sender if there are calls and a lane for one.
func (q *queue) launch() {
	if len(q.waiting) == 0 || q.boarding || q.flying >= q.width() {
		return
	}
	q.flying++
	q.boarding = true
	if q.parked == 0 { // senders are kept, since a new one must first grow its stack
		q.parked++
		q.node.tasks.Go(func() {
			for crowded := range q.wake {
				q.send(crowded)
			}
		})
	}
	q.parked--
	q.wake <- q.crowded
}

// width returns how many lanes may be in use.
func (q *queue) width() int { return min(max(int(q.latency/latencyPerLane), minLanes), maxLanes) }

func (q *queue) send(crowded bool) {
	if crowded {
		runtime.Gosched() // callers that can run are about to join
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.boarding = false; len(q.waiting) > 0 && !q.boarding; {
		if q.fly(); q.crowded && !q.boarding && !q.wellFilled() { // so are those that it has just woken
			q.boarding = true
			q.mu.Unlock()
			runtime.Gosched()
			q.mu.Lock()
			q.boarding = false
		}
	}
	q.flying--
	q.parked++
}

// wellFilled reports whether the first waiting flight has its share of the calls.
func (q *queue) wellFilled() bool {
	return len(q.waiting) > 1 || len(q.waiting) == 1 && len(q.waiting[0].calls) >= q.underWay/q.width()
}

// fly sends the first waiting flight. It gives up q.mu meanwhile.
func (q *queue) fly() {
	f := q.waiting[0]
	q.waiting = slices.Delete(q.waiting, 0, 1)
	n := f.closeDoors()
	f.latency, q.crowded = q.latency, n > 1 || q.flying > 1
	l := q.lane()
	q.launch()
	q.mu.Unlock()

	start := time.Now()
	f.run(l, start)
	broken, used := f.broken, f.used
	took := time.Since(start)
	f.land()

	q.mu.Lock()
	q.idle, q.underWay = append(q.idle, l), q.underWay-n
	switch {
	case timedOut(broken): // those behind it would only wait as long again
		q.fail(unavailable(broken))
	case broken != nil || !used: // that says nothing of the distance
	case took < q.latency || q.latency == 0:
		q.latency = took
	case n <= 8:
		q.latency += (min(took, 2*q.latency) - q.latency) / 16
	}
}

func (q *queue) lane() (l *lane) {
	n := len(q.idle) - 1
	if n < 0 {
		q.lanes = append(q.lanes, new(lane))
		return q.lanes[len(q.lanes)-1]
	}
	l, q.idle = q.idle[n], q.idle[:n]
	return l
}

// abandon withdraws a call whose context has ended, unless it has been sent.
func (q *queue) abandon(steps []*driver.Step, landed signal, seat int, cause error) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if i := slices.IndexFunc(q.waiting, func(f *flight) bool { return f.landed == landed }); i >= 0 {
		f := q.waiting[i]
		f.calls[seat] = call{}
		if q.underWay--; !slices.ContainsFunc(f.calls, call.stands) {
			q.waiting = slices.Delete(q.waiting, i, i+1)
		}
		return cause
	}
	select {
	case <-landed:
		return nil
	default:
	}
	return interrupted(steps, cause)
}

// fail ends the waiting calls, none of which was sent.
func (q *queue) fail(err error) {
	for _, f := range q.waiting {
		q.underWay -= f.closeDoors()
		for _, c := range f.calls {
			for _, s := range c.steps {
				s.Err = err
			}
		}
		f.land()
	}
	q.waiting = nil
}

// close fails the waiting calls, and ends the flights that are under way.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return
	}
	q.closed = true
	close(q.wake)
	q.fail(driver.ErrClosed)
	for _, l := range q.lanes {
		q.node.tasks.Go(l.close)
	}
}
