package turns

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

var a, b = ID{Key: "a"}, ID{Key: "b"}

func TestTurnsPassInOrderWithTheirNotes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table Table[int]
		var first Hand[int]
		first.Take(t.Context(), &table, []ID{a, b}, time.Second)
		var seen []int
		for i := range 3 {
			go func() {
				var h Hand[int]
				defer h.Release()
				h.Take(t.Context(), &table, []ID{b, a, b}, time.Second)
				seen = append(seen, *h.Note(a))
				time.Sleep(900 * time.Millisecond) // together, longer than anyone's patience
				h.Annotate(func(ID) *int { return new(i + 1) })
			}()
			synctest.Wait()
		}
		first.Annotate(func(ID) *int { return new(0) })
		first.Release()
		time.Sleep(time.Minute)
		if !slices.Equal(seen, []int{0, 1, 2}) {
			t.Errorf("the holders saw the notes %v", seen)
		}
		for i := range table.shards {
			if n := len(table.shards[i].turns); n > 0 {
				t.Errorf("%d turns are left", n)
			}
		}
	})
}

func TestWaitsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table Table[int]
		var stuck, waiter Hand[int]
		stuck.Take(t.Context(), &table, []ID{a}, time.Second)

		start := time.Now()
		if !waiter.Take(t.Context(), &table, []ID{a}, time.Hour) || time.Since(start) != time.Second || len(waiter.held) > 0 {
			t.Errorf("waited %v for a holder with a second's patience, and holds %d turns", time.Since(start), len(waiter.held))
		}

		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		start = time.Now()
		if waiter.Take(ctx, &table, []ID{a}, time.Hour); time.Since(start) != time.Millisecond {
			t.Errorf("waited %v past the context's end", time.Since(start))
		}
	})
}
