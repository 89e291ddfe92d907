package turns

import (
	"context"
	"fmt"
	"slices"
	"sync"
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
		synctest.Wait()
		if !slices.Equal(seen, []int{0, 1, 2}) {
			t.Errorf("the holders saw the notes %v", seen)
		}
		if n := len(table.turns); n > 0 {
			t.Errorf("%d turns are left", n)
		}
	})
}

func TestWaitsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table Table[int]
		var stuck, waiter Hand[int]
		stuck.Take(t.Context(), &table, []ID{a}, time.Second)

		start := time.Now()
		if !waiter.Take(t.Context(), &table, []ID{a}, time.Hour) || time.Since(start) != time.Second || len(waiter.turns) > 0 {
			t.Errorf("waited %v for a holder with a second's patience, and holds %d turns", time.Since(start), len(waiter.turns))
		}

		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		start = time.Now()
		if waiter.Take(ctx, &table, []ID{a}, time.Hour); time.Since(start) != time.Millisecond {
			t.Errorf("waited %v past the context's end", time.Since(start))
		}
	})
}

// Hands that want one turn each keep both turns busy, out of step with each other.
func TestAWideHandIsNotStarved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table Table[int]
		ctx, stop := context.WithCancel(t.Context())
		var narrow sync.WaitGroup
		for i, id := range []ID{a, a, b, b} {
			narrow.Go(func() {
				time.Sleep(time.Duration(i) * time.Microsecond)
				for ctx.Err() == nil {
					var h Hand[int]
					h.Take(ctx, &table, []ID{id}, time.Hour)
					time.Sleep(time.Millisecond)
					h.Release()
				}
			})
		}
		time.Sleep(time.Second / 10)
		deadline, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		var wide Hand[int]
		if wide.Take(deadline, &table, []ID{a, b}, time.Hour); len(wide.turns) != 2 {
			t.Error("it never got both turns")
		}
		wide.Release()
		stop()
		narrow.Wait()
	})
}

// If each freed turn cost a look at all the others, this would take many minutes.
func TestAHugeHandWaitsForTwoHolders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ids := make([]ID, 300_000)
		for i := range ids {
			ids[i].Key = fmt.Sprintf("%06d", i)
		}
		var table Table[int]
		var most, last, all Hand[int]
		most.Take(t.Context(), &table, ids[:len(ids)-1], time.Hour)
		last.Take(t.Context(), &table, ids[len(ids)-1:], time.Hour)
		go all.Take(t.Context(), &table, ids, time.Hour)
		synctest.Wait()
		most.Release()
		last.Release()
		synctest.Wait()
		if len(all.turns) != len(ids) || all.turns[0].holder != &all {
			t.Error("it did not get its turns")
		}
	})
}

func TestAHandMovesToAnotherTable(t *testing.T) {
	var first, second Table[int]
	var h Hand[int]
	h.Take(t.Context(), &first, []ID{a}, time.Hour)
	h.Take(t.Context(), &second, []ID{a}, time.Hour)
	if len(first.turns) != 0 || len(second.turns) != 1 {
		t.Errorf("it holds %d turns of the first table, and %d of the second", len(first.turns), len(second.turns))
	}
}
