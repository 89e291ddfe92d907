package jobs

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/tyke-kv/tyke"
)

// MaxPage is the most jobs that a page can hold.
const MaxPage = 10_000

// A Page is a stretch of the jobs in one state.
type Page struct {
	Items []Job

	// Next is the cursor of the following page, or empty if there is none. It is
	// safe in a URL, and never expires.
	Next string
}

// Page describes the next size jobs in a state, or all that are left. Waiting jobs
// come in the order in which they will run, and ended ones by when they expire. The
// cursor is empty, or the Next of a page of the same state; any other is
// [tyke.ErrInvalid]. It takes three round trips, however deep the cursor is.
//
// A walk from page to page gives each job once that keeps its state throughout. One
// that moves on may be left out, so a page can be short although more follow.
func (q Admin) Page(state State, cursor string, size int) tyke.Query[Page] {
	return tyke.Glance(func(ctx context.Context, r tyke.Reader) (page Page, _ error) {
		from, ok := openCursor(state, cursor)
		switch {
		case !slices.Contains(states[:], state):
			return page, q.blame(invalid("no state is named %.40q", state))
		case !ok:
			return page, q.blame(invalid("the cursor is damaged, or belongs to another state"))
		case size < 1:
			return page, q.blame(invalid("a page holds at least one job"))
		case size > MaxPage:
			return page, q.blame(fmt.Errorf("%w: %d jobs in a page; the limit is %d", tyke.ErrTooLarge, size, MaxPage))
		}
		entries, err := following(ctx, r, q.index(state), from, size+1)
		if err != nil {
			return page, err
		}
		if len(entries) > size {
			entries, page.Next = entries[:size], cursorAt(state, entries[size-1])
		}
		hash := q.live
		if state.ended() {
			hash = q.ended
		}
		records, err := hash.GetMany(idsOf(entries)...).Do(ctx, r)
		page.Items = make([]Job, 0, len(records))
		for _, e := range entries {
			if text, ok := records[e.Member]; ok {
				page.Items = append(page.Items, found{decode(text), state, e.Score}.job(e.Member))
			}
		}
		return page, err
	})
}

// Scan yields the jobs in a state, in order, by walking its pages. An error ends it.
func (q Admin) Scan(ctx context.Context, db *tyke.DB, state State) iter.Seq2[Job, error] {
	return func(yield func(Job, error) bool) {
		for cursor := ""; ; {
			page, err := q.Page(state, cursor, batchSize).Do(ctx, db)
			if err != nil {
				yield(Job{}, err)
				return
			}
			for _, job := range page.Items {
				if !yield(job, nil) {
					return
				}
			}
			if cursor = page.Next; cursor == "" {
				return
			}
		}
	}
}

// A position is a place in a sorted set. The zero one is before all members.
type position = tyke.Scored[ID]

func cursorAt(state State, p position) string {
	return fmt.Sprintf("%s_%x_%s", state, math.Float64bits(p.Score), p.Member)
}

func openCursor(state State, cursor string) (p position, ok bool) {
	const longest = 100
	if cursor == "" || len(cursor) > longest {
		return p, cursor == ""
	}
	var bits uint64
	_, err := fmt.Sscanf(strings.TrimPrefix(cursor, string(state)), "_%x_%s", &bits, &p.Member)
	p.Score = math.Float64frombits(bits)
	return p, err == nil && !math.IsNaN(p.Score) && !p.Member.created().IsZero() && cursorAt(state, p) == cursor
}

func compare(a, b position) int {
	return cmp.Or(cmp.Compare(a.Score, b.Score), cmp.Compare(a.Member, b.Member))
}

// following returns the first n entries after a position. Any number of jobs can
// share a score, so it reads by rank. Ranks shift while workers take jobs, so it
// widens its window until that is seen to hold the position.
func following(ctx context.Context, r tyke.Reader, set tyke.SortedSet[ID], from position, n int) ([]position, error) {
	if from.Member == "" {
		return set.RangeScored(tyke.Ranks(0, n-1)).Do(ctx, r)
	}
	for slack := 1; ; slack *= 8 {
		rank, err := rankAfter(ctx, r, set, from)
		if err != nil {
			return nil, err
		}
		first, last := max(rank-slack, 0), rank+n+slack
		window, err := set.RangeScored(tyke.Ranks(first, last)).Do(ctx, r)
		if err != nil {
			return nil, err
		}
		passed := sort.Search(len(window), func(i int) bool { return compare(window[i], from) > 0 })
		if rest := window[passed:]; (passed > 0 || first == 0) && (len(rest) >= n || len(window) <= last-first) {
			return rest[:min(len(rest), n)], nil
		}
	}
}

// rankAfter returns how many entries are not after a position.
func rankAfter(ctx context.Context, r tyke.Reader, set tyke.SortedSet[ID], p position) (int, error) {
	type ranks struct{ below, upTo, own int }
	at, err := tyke.Gather(func(at *ranks) []tyke.ReadOp {
		return []tyke.ReadOp{
			set.Count(tyke.Between(tyke.Bound{}, tyke.Score(p.Score).Exclusive())).Into(&at.below),
			set.Count(tyke.Between(tyke.Bound{}, tyke.Score(p.Score))).Into(&at.upTo),
			set.Rank(p.Member).Or(-1).Into(&at.own),
		}
	}).Do(ctx, r)
	if err != nil || at.below <= at.own && at.own < at.upTo {
		return at.own + 1, err
	}
	// The job has left, so its place is sought among those with the same score.
	ties := sort.Search(at.upTo-at.below, func(i int) bool {
		var entry []position
		if err == nil {
			entry, err = set.RangeScored(tyke.Ranks(at.below+i, at.below+i)).Do(ctx, r)
		}
		return len(entry) == 0 || compare(entry[0], p) > 0
	})
	return at.below + ties, err
}
