package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/tyke-kv/tyke/bench/internal/harness"
)

const (
	// leastRatio is the share of the raw client's throughput that Tyke should reach.
	leastRatio = 0.9
	// mostGrowth leaves room for deeper trees and colder caches.
	mostGrowth = 3
)

// A result is one operation at one point.
type result struct {
	backend string
	op      *operation
	point
	tyke, raw harness.Score
	peer      string // the fastest raw client, or "" if there is none

	// growth is the cost of a unit of work, over that of the next smaller case.
	// It is 0 if there is no such case.
	growth float64
}

func (r result) ratio() float64 { return r.tyke.Median / r.raw.Median }

// gap tells by what factor the result misses its bounds. Up to 1, it keeps them.
func (r result) gap() float64 {
	if r.peer != "" {
		return leastRatio / r.ratio()
	}
	return r.growth / mostGrowth
}

// pace is the units of work done in a second.
func (r result) pace() float64 {
	if r.Linear {
		return r.tyke.Median * float64(r.Size)
	}
	return r.tyke.Median
}

// follows reports whether r is like an earlier result but for a larger size, or
// for more goroutines.
func (r result) follows(earlier result) bool {
	larger, busier := earlier.point, earlier.point
	larger.Size, busier.Goroutines = max(r.Size, larger.Size), max(r.Goroutines, busier.Goroutines)
	return r.backend == earlier.backend && r.op == earlier.op && (r.point == larger || r.point == busier)
}

type report struct {
	out     io.Writer
	results []result
}

const columns = "%-8s %-36s %8s %-11s %10s %9s %6s %6s %10s %9s %s\n"

func newReport(out io.Writer) *report {
	fmt.Fprintf(out, columns, "backend", "operation", "size", "goroutines", "tyke/s", "p99", "growth", "ratio", "raw/s", "p99", "raw client")
	return &report{out: out}
}

func (rep *report) add(r result) {
	for _, earlier := range rep.results {
		if r.follows(earlier) {
			r.growth = earlier.pace() / r.pace()
		}
	}
	rep.results = append(rep.results, r)
	rep.write(r)
}

func (rep *report) write(r result) {
	growth, ratio, rate, p99 := "-", "-", "-", "-"
	if r.growth > 0 {
		growth = fmt.Sprintf("%.2f", r.growth)
	}
	if r.growth > mostGrowth {
		growth += "!"
	}
	if r.peer != "" {
		ratio, rate, p99 = fmt.Sprintf("%.2f", r.ratio()), perSecond(r.raw), micros(r.raw.P99)
	}
	fmt.Fprintf(rep.out, columns, r.backend, r.op.name, strconv.Itoa(r.Size), r.callers(), perSecond(r.tyke), micros(r.tyke.P99), growth, ratio, rate, p99, r.peer)
}

// writeGaps repeats the results that miss their bounds, the worst last.
func (rep *report) writeGaps() {
	gaps := slices.DeleteFunc(slices.Clone(rep.results), func(r result) bool { return r.gap() <= 1 })
	slices.SortFunc(gaps, func(a, b result) int { return cmp.Compare(a.gap(), b.gap()) })
	fmt.Fprintf(rep.out, "\n%d of %d cases have a ratio below %v or, without a raw client, a growth above %v.\n", len(gaps), len(rep.results), leastRatio, mostGrowth)
	for _, r := range gaps {
		rep.write(r)
	}
}

func perSecond(s harness.Score) string { return fmt.Sprintf("%.1f", s.Median) }

func micros(d time.Duration) string { return fmt.Sprint(d.Microseconds(), "µs") }
