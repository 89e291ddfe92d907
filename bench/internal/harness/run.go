package harness

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"
)

// MinRounds is the fewest rounds of which a median is taken. It is also the
// number for fixed amounts of work, and for a part of a row.
const MinRounds = 3

// Options says how to run a row.
type Options struct {
	Time    time.Duration // shared by a row's rounds; a worst-of row takes half as long again
	Rounds  int
	Profile *Profile // if set, collects Tyke's rounds, which then last at least a second

	Latency bool          // time each operation, for [Score.P99]
	Limit   time.Duration // if set, no round starts after it, and a warm-up that outlasts it counts
}

// A Score is what one contestant reached.
type Score struct {
	Median float64       // of its rounds
	P99    time.Duration // of all its operations, with [Options.Latency]
}

// A Result holds each contestant's median score.
type Result struct {
	Row   string             `json:"row"`
	Tyke  float64            `json:"tyke"`
	Peers map[string]float64 `json:"peers"`
	Ratio float64            `json:"ratio"`

	target float64
	best   string   // the peer behind Ratio
	parts  []Result // of a worst-of row
}

// Run sets the row up, measures it, and stops what it started.
func (row Row) Run(opts Options) (Result, error) {
	if row.parts != nil {
		return row.worst(opts)
	}
	result := Result{Row: row.Name, target: row.Target}
	err := WithEnv(func(e *Env) error { return result.measure(row.contest(e), opts) })
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", row.Name, err)
	}
	return result, nil
}

func (row Row) worst(opts Options) (Result, error) {
	opts.Time, opts.Rounds = opts.Time*3/2/time.Duration(len(row.parts)), MinRounds
	var parts []Result
	for _, part := range row.parts {
		result, err := part.Run(opts)
		if err != nil {
			return Result{}, err
		}
		parts = append(parts, result)
	}
	worst := slices.MinFunc(parts, func(a, b Result) int { return cmp.Compare(a.Ratio, b.Ratio) })
	worst.Row, worst.parts = row.Name, parts
	return worst, nil
}

func (r *Result) measure(contestants []Contestant, opts Options) error {
	scores, err := Measure(contestants, opts)
	if err != nil {
		return err
	}
	r.Peers = map[string]float64{}
	for name, score := range scores {
		r.Peers[name] = score.Median
	}
	r.Tyke = r.Peers[Tyke]
	delete(r.Peers, Tyke)
	if r.Tyke <= 0 || len(r.Peers) == 0 || len(scores) != len(contestants) {
		return errors.New("a row needs Tyke and peers, each with a name of its own")
	}
	for name, score := range r.Peers {
		ratio := r.Tyke / score
		if contestants[0].cost {
			ratio = 1 / ratio
		}
		if r.best == "" || ratio < r.Ratio {
			r.best, r.Ratio = name, ratio
		}
	}
	return nil
}

// Measure gives the contestants turns, a different one going first in each
// round, and returns their scores by name.
func Measure(contestants []Contestant, opts Options) (map[string]Score, error) {
	// Round -1 warms up connections and caches, in half the time, and is not scored.
	first, rounds := -1, opts.Rounds
	if contestants[0].fixed {
		first, rounds = 0, MinRounds
	}
	length := 2 * opts.Time / time.Duration((2*rounds+1)*len(contestants))
	start := time.Now()
	scores, latencies := map[string][]float64{}, map[string][]time.Duration{}
	for i := first; i < rounds; i++ {
		if i > first && opts.Limit > 0 && time.Since(start) > opts.Limit {
			break
		}
		if i == 0 {
			clear(scores)
			clear(latencies)
		}
		for turn := range contestants {
			c := contestants[(turn+i+1)%len(contestants)]
			r := round{length: length}
			if i < 0 {
				r.length /= 2
			} else if c.name == Tyke && opts.Profile != nil {
				r = round{length: max(length, time.Second), profile: opts.Profile}
			}
			r.follows = len(contestants) == 1 && i > first
			timings := latencies[c.name]
			if opts.Latency {
				r.latencies = &timings
			}
			score, err := c.round(r)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			scores[c.name], latencies[c.name] = append(scores[c.name], score), timings
		}
	}
	summary := map[string]Score{}
	for name := range scores {
		summary[name] = summarize(scores[name], latencies[name])
	}
	return summary, nil
}

func summarize(rounds []float64, latencies []time.Duration) (s Score) {
	slices.Sort(rounds)
	s.Median = (rounds[(len(rounds)-1)/2] + rounds[len(rounds)/2]) / 2
	if len(latencies) > 0 {
		slices.Sort(latencies)
		s.P99 = latencies[len(latencies)*99/100]
	}
	return s
}

// timed runs work on the clock.
func (r round) timed(work func() error) (time.Duration, error) {
	if !r.follows {
		runtime.GC() // nobody pays for another's garbage
	}
	if r.profile != nil {
		defer r.profile.record()()
	}
	start := time.Now()
	err := work()
	return time.Since(start), err
}
