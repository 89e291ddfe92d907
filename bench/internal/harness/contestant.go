package harness

import (
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Contestant does a row's work with one library. [Load.By], [Drain] and
// [Size] make the three kinds.
type Contestant struct {
	name  string
	round func(round) (score float64, err error)
	fixed bool // the amount of work is fixed, and not the time
	cost  bool // a lower score is better
}

// A round is one turn of one contestant.
type round struct {
	length  time.Duration
	profile *Profile // nil unless this round is profiled
	follows bool     // the round before was the same contestant's

	latencies *[]time.Duration // nil unless each operation is timed
}

// A Load is work that goroutines repeat for as long as a round lasts. Its score
// is operations a second.
type Load struct {
	Goroutines int
	// Reset, if set, restores the data before each round, off the clock.
	Reset func()
	// Check looks at the data after each round, and fails unless every
	// operation had its effect. Only a load of reads, whose operations check
	// their own results, may leave it nil.
	Check func(Done) error
}

// By returns the contestant that does the load with op. Each call in a round
// gets its own number n, from which [Draw] picks its keys, so that Check can
// tell what the round did.
func (l Load) By(name string, op func(n int) error) Contestant {
	return l.Among(name, func(t Turn) (Done, error) { return t.Repeat(op) })
}

// Among returns the contestant that does the load in several processes at once.
// Each function has its process take the turn, and reports what that did.
func (l Load) Among(name string, processes ...func(Turn) (Done, error)) Contestant {
	return Contestant{name: name, round: func(r round) (float64, error) {
		if l.Reset != nil {
			l.Reset()
		}
		turn := Turn{Goroutines: l.Goroutines, Length: r.length, Timed: r.latencies != nil}
		shares, errs := make([]Done, len(processes)), make([]error, len(processes))
		elapsed, err := r.timed(func() error {
			var all sync.WaitGroup
			for i, take := range processes {
				all.Go(func() { shares[i], errs[i] = take(turn) })
			}
			all.Wait()
			return errors.Join(errs...)
		})
		var done Done
		for _, share := range shares {
			done.Calls = append(done.Calls, share.Calls...)
			if turn.Timed {
				*r.latencies = append(*r.latencies, slices.Concat(share.Latencies...)...)
			}
		}
		if err == nil && l.Check != nil {
			err = verdict(l.Check(done))
		}
		return float64(done.Count()) / elapsed.Seconds(), err
	}}
}

// A Turn is one process's part in a round of a [Load].
type Turn struct {
	Goroutines int
	Length     time.Duration
	Timed      bool // whether each operation's latency is kept
}

// Repeat takes the turn: each goroutine calls op until the time is over, and at
// least once.
func (t Turn) Repeat(op func(n int) error) (Done, error) {
	var (
		done    = Done{Calls: make([]int, t.Goroutines), Latencies: make([][]time.Duration, t.Goroutines)}
		start   = time.Now()
		over    atomic.Bool
		failure atomic.Pointer[error]
		workers sync.WaitGroup
	)
	defer time.AfterFunc(t.Length, func() { over.Store(true) }).Stop()
	for g := range t.Goroutines {
		workers.Go(func() {
			var latencies []time.Duration
			calls, began := 0, time.Since(start)
			for calls == 0 || !over.Load() {
				if err := op(calls*t.Goroutines + g); err != nil {
					failure.CompareAndSwap(nil, new(err))
					over.Store(true)
					break
				}
				calls++
				if t.Timed {
					now := time.Since(start)
					latencies, began = append(latencies, now-began), now
				}
			}
			done.Calls[g], done.Latencies[g] = calls, latencies
		})
	}
	workers.Wait()
	if err := failure.Load(); err != nil {
		return done, *err
	}
	return done, nil
}

// Done tells which operations a round completed.
type Done struct {
	Calls     []int             // by goroutine
	Latencies [][]time.Duration // likewise, of a timed turn
}

// Count returns the number of operations.
func (d Done) Count() (total int) {
	for _, calls := range d.Calls {
		total += calls
	}
	return total
}

// All yields the number of each operation, one goroutine after another, each in
// its own order.
func (d Done) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for g, calls := range d.Calls {
			for call := range calls {
				if !yield(call*len(d.Calls) + g) {
					return
				}
			}
		}
	}
}

// Before reports whether operation m is known to have ended before n began:
// one goroutine did both, m first.
func (d Done) Before(m, n int) bool { return m < n && (n-m)%len(d.Calls) == 0 }

// Draw returns a number in [0, among) that looks random, and is always the same
// for one n.
func Draw(n, among int) int {
	var source rand.PCG
	source.Seed(uint64(n), uint64(n))
	return int(source.Uint64() % uint64(among))
}

// Drain returns a contestant whose score is amount divided by the seconds that
// drain takes. fill runs before and check after, both off the clock.
func Drain(name string, amount int, fill, drain, check func() error) Contestant {
	return Contestant{name: name, fixed: true, round: func(r round) (float64, error) {
		if err := fill(); err != nil {
			return 0, err
		}
		elapsed, err := r.timed(drain)
		if err != nil {
			return 0, err
		}
		return float64(amount) / elapsed.Seconds(), verdict(check())
	}}
}

// Size returns a contestant whose score is the bytes that measure reports.
// Fewer is better, so the row's ratio is the inverse one.
func Size(name string, measure func() (bytes int64, err error)) Contestant {
	return Contestant{name: name, fixed: true, cost: true, round: func(round) (float64, error) {
		bytes, err := measure()
		return float64(bytes), err
	}}
}

// ErrWorkNotDone means that a check found a contestant's work missing or wrong.
var ErrWorkNotDone = errors.New("the work was not done")

func verdict(err error) error {
	if err != nil {
		return fmt.Errorf("%w: %w", ErrWorkNotDone, err)
	}
	return nil
}

// Want fails unless got is want.
func Want[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}
