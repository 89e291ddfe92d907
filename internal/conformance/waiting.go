package conformance

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

func init() {
	s := newSchema()
	l := tyke.Key[tyke.List[int]](s, "list")
	z := tyke.Key[tyke.SortedSet[string]](s, "sorted")
	n := tyke.Key[tyke.Number[int]](s, "number")
	guest := tyke.Key[visitor](s, "visitor")

	topic("Waiting", cases{
		"a blocking pop waits for another DB, and holds up nobody": func(t *T) {
			front, lowest := l.AwaitFront().Go(t.ctx, t.db), z.AwaitLowest().Go(t.ctx, t.db)
			for i := range 20 {
				want(t, n.Incr(1), i+1)
			}
			t.ok(tyke.Atomic(l.PushBack(1, 2), z.Add("a", 1)).Do(t.ctx, t.another()))
			element, errList := front.Wait()
			member, errSorted := lowest.Wait()
			t.ok(errors.Join(errList, errSorted))
			equal(t, "the element", element, 1)
			equal(t, "the member", member, at("a", 1))
		},
		"each element reaches one of many waiters": func(t *T) {
			dbs := t.several(2)
			futures := upTo(30, func(i int) *tyke.Future[int] { return l.AwaitBack().Go(t.ctx, dbs[i%2]) })
			t.do(l.PushBack(0), l.PushBack(upTo(29, func(i int) int { return i + 1 })...))
			equal(t, "the elements", upTo(30, func(i int) int {
				element, err := futures[i].Wait()
				t.ok(err)
				return element
			}), upTo(30, itself), anyOrder)
		},
		"a blocking pop does not queue behind its namesake on another instance": func(t *T) {
			db, err := tyke.Open(t.ctx, "mem:", tyke.Prefix(t.data.Prefix+"r"), tyke.Route("other", t.backend.New(t).Target(t)))
			t.ok(err)
			defer db.Close()
			namesake := tyke.Key[tyke.List[int]](newSchema(tyke.Instance("other")), "list")
			var waiter *tyke.Future[int]
			for _, list := range []tyke.List[int]{l, namesake} {
				before := db.Stats().Operations
				waiter = list.AwaitFront().Go(t.ctx, db)
				t.eventually("it has found the list empty", func() bool { return db.Stats().Operations >= before+3 })
			}
			t.ok(run(t.ctx, db, namesake.PushBack(1)))
			element, err := waiter.Wait()
			t.ok(err)
			equal(t, "the element", element, 1)
		},
		"a blocking pop ends with its context": func(t *T) {
			ctx, cancel := context.WithTimeout(t.ctx, 20*time.Millisecond)
			defer cancel()
			t.together(3, func(int) error {
				t.is(run(ctx, t.db, l.AwaitFront()), context.DeadlineExceeded)
				return nil
			})
			t.do(l.PushBack(1))
			t.is(run(ctx, t.db, l.AwaitFront()), context.DeadlineExceeded)
			want(t, l.Len(), 1)
		},
		"cancellation drops no element": func(t *T) {
			const elements = 150
			var mu sync.Mutex
			var popped []int
			var pushed atomic.Bool
			t.together(5, func(i int) (err error) {
				if i == 0 {
					defer pushed.Store(true)
					for element := 0; element < elements && err == nil; element++ {
						err = run(t.ctx, t.db, l.PushBack(element))
					}
					return err
				}
				for j := 0; !pushed.Load(); j++ {
					ctx, cancel := context.WithTimeout(t.ctx, time.Duration(j%20)*30*time.Microsecond)
					element, err := l.AwaitFront().Do(ctx, t.db)
					if cancel(); err == nil {
						mu.Lock()
						popped = append(popped, element)
						mu.Unlock()
					} else if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, tyke.ErrOutcomeUnknown) {
						return err
					}
				}
				return nil
			})
			equal(t, "popped and remaining elements", append(popped, get(t, l.Get())...), upTo(elements, itself), anyOrder)
		},
		"inside a step a blocking pop does not wait": func(t *T) {
			t.fails(tyke.Atomic(l.AwaitFront().Into(new(int)), n.Incr(1)), tyke.ErrNotFound)
			want(t, n.Get(), 1)
		},
		"a write wakes Await without waiting for its poll": func(t *T) {
			t.needs(testbackend.WakeUps)
			const rounds = 100 // too many for one poll a second, within the case's patience
			dbs := t.several(2)
			t.together(2, func(i int) error {
				for turn := i; turn < rounds; turn += 2 {
					err := tyke.Await(t.ctx, dbs[i], func(ctx context.Context) (bool, time.Duration, error) {
						length, err := guest.Recent.Len().Do(ctx, dbs[i])
						return length == turn, 0, err
					}, n, guest)
					if err = errors.Join(err, run(t.ctx, dbs[i], guest.Recent.PushBack(turn))); err != nil {
						return err
					}
				}
				return nil
			})
		},
		"Await tries again when told to, and ends on an error": func(t *T) {
			tries, errMine := 0, errors.New("the caller's own error")
			t.is(tyke.Await(t.ctx, t.db, func(context.Context) (bool, time.Duration, error) {
				if tries++; tries == 100 {
					return false, 0, errMine
				}
				return false, time.Microsecond, nil
			}, n), errMine)
		},
		"Await ends with its context": func(t *T) {
			ctx, cancel := context.WithTimeout(t.ctx, 20*time.Millisecond)
			defer cancel()
			t.is(tyke.Await(ctx, t.db, func(context.Context) (bool, time.Duration, error) { return false, 0, nil }, n), context.DeadlineExceeded)
		},
	})
}
