package tyke

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A Range selects members of a [SortedSet], from low to high unless it is Desc.
// The zero Range selects all.
type Range struct {
	low, high   Bound
	byRank      bool
	start, stop int
	desc        bool
	limited     bool
	skip, limit int
}

// A Bound is one end of a [Range]. It is included, unless it is Exclusive. The
// zero Bound is no end at all.
type Bound struct {
	by    driver.RangeKind // ByRank stands for no end
	bound driver.Bound
	err   error
}

// Ranks selects by position, from start to stop, both included. Positions count
// from 0 in the range's direction, or from -1 at its far end.
func Ranks(start, stop int) Range { return Range{byRank: true, start: start, stop: stop} }

// Top selects the n members with the highest scores, highest first.
func Top(n int) Range {
	switch {
	case n < 0:
		return Range{}.Limit(n) // which is refused
	case n == 0:
		return Ranks(1, 0)
	}
	return Ranks(0, n-1).Desc()
}

// Scores selects by score, from low to high, both included.
func Scores(low, high float64) Range { return Between(Score(low), Score(high)) }

// Between selects from low to high. Both are scores, or both come from [SortedSet.Member].
func Between(low, high Bound) Range { return Range{low: low, high: high} }

// Score is a bound at a score.
func Score(score float64) Bound {
	return Bound{driver.ByScore, driver.Bound{Score: score}, checkScore(score)}
}

// FromNow is a bound at the server's time plus d, for scores that are Unix
// microseconds, as [SortedSet.AddFromNow] and [time.Time.UnixMicro] give them.
func FromNow(d time.Duration) Bound {
	return Bound{by: driver.ByScore, bound: driver.Bound{Score: float64(d.Microseconds()), FromNow: true}}
}

// Exclusive leaves the end itself out.
func (b Bound) Exclusive() Bound {
	b.bound.Open = true
	return b
}

// Desc walks the range from high to low.
func (r Range) Desc() Range {
	r.desc = true
	return r
}

// Skip passes over the first n members, in time that grows with n. It is not for Ranks.
func (r Range) Skip(n int) Range {
	r.skip = n
	return r
}

// Limit stops after n members. It is not for Ranks.
func (r Range) Limit(n int) Range {
	r.limited, r.limit = true, n
	return r
}

func (r Range) paged() bool { return r.limited || r.skip != 0 }

func (r Range) resolve() (*driver.Extra, error) {
	out := driver.Range{Reverse: r.desc, Start: int64(r.start), Stop: int64(r.stop), Offset: int64(r.skip), Limit: -1}
	if r.limited {
		out.Limit = int64(r.limit)
	}
	if !r.byRank {
		out.By, out.Min, out.Max = cmp.Or(r.low.by, r.high.by, driver.ByScore), r.low.resolve(), r.high.resolve()
	}
	err := cmp.Or(r.low.err, r.high.err)
	switch {
	case r.skip < 0 || r.limit < 0:
		err = errors.New("a range's Skip or Limit is negative")
	case r.byRank && r.paged():
		err = errors.New("a range of Ranks takes no Skip or Limit")
	case !r.byRank && !out.Max.Unbounded && r.high.by != out.By:
		err = errors.New("a range has a score at one end and a member at the other")
	}
	return &driver.Extra{Range: out}, err
}

func (b Bound) resolve() driver.Bound {
	if b.by == driver.ByRank {
		return driver.Bound{Unbounded: true}
	}
	return b.bound
}

func checkScore(score float64) error {
	if math.IsNaN(score) {
		return errors.New("a score cannot be NaN")
	}
	return nil
}
