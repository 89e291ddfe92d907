package conformance

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tyke-kv/tyke"
)

// rewrite is a transaction that adds 1 to n by reading it and setting it.
func rewrite(n tyke.Number[int], meanwhile func()) tyke.Action {
	return tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
		x, err := n.Get().Do(ctx, r)
		meanwhile()
		return n.Set(x + 1), err
	})
}

// under runs f while eight goroutines repeat op on db, and returns how often they did.
func (t *T) under(db *tyke.DB, op func(i int) tyke.Action, f func() error) int {
	var count atomic.Int64
	var done atomic.Bool
	t.together(9, func(i int) (err error) {
		if i == 8 {
			defer done.Store(true)
			for count.Load() < 16 && t.ctx.Err() == nil {
				time.Sleep(time.Millisecond)
			}
			return f()
		}
		for ; err == nil && !done.Load(); count.Add(1) {
			err = op(i).Do(t.ctx, db)
		}
		return err
	})
	return int(count.Load())
}

func init() {
	s := newSchema()
	owner := tyke.Key[tyke.Value[int]](s, "owner")
	winners := tyke.Key[tyke.Set[int]](s, "winners")
	accounts := tyke.Key1[int, tyke.Number[int]](s, "account:<i>")
	tallies := tyke.Key[tyke.Counters[int, int]](s, "tallies")
	seats := tyke.Key[tyke.SortedSet[int]](s, "seats")
	hot := accounts(0)
	balance := func(i int) tyke.Query[int] { return accounts(i).Get() }
	fast := func(int) tyke.Action { return rewrite(hot, func() {}) }
	dawdle := func() { time.Sleep(30 * time.Millisecond) }

	topic("Contention", cases{
		"one of 100 racing claims wins": func(t *T) {
			dbs, errTaken := t.several(4), errors.New("taken")
			var won atomic.Int32
			t.together(100, func(i int) error {
				err := tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
					taken, err := owner.Exists().Do(ctx, r)
					if taken {
						return nil, errTaken
					}
					return tyke.Atomic(owner.Set(i), winners.Add(i)), err
				}).Do(t.ctx, dbs[i%4])
				if err == nil {
					won.Add(1)
				} else if !errors.Is(err, errTaken) {
					return err
				}
				return nil
			})
			equal(t, "winners", won.Load(), 1)
			want(t, winners.Get(), []int{get(t, owner.Get())})
		},
		"transfers keep their total, in every view": func(t *T) {
			dbs, ids := t.several(3), upTo(4, itself)
			t.do(tyke.ForEach(ids, func(i int) tyke.Op { return accounts(i).Set(10) }))
			total := tyke.View(func(ctx context.Context, r tyke.Reader) (sum int, _ error) {
				for _, id := range ids {
					x, err := balance(id).Do(ctx, r)
					if err != nil || x < 0 {
						return x, err
					}
					sum += x
				}
				return sum, nil
			})
			t.together(12, func(i int) error {
				for j := range 15 {
					from, to := (i+j)%4, (i+j+1+j%3)%4
					transfer := tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
						x, errX := balance(from).Do(ctx, r)
						y, errY := balance(to).Do(ctx, r)
						amount := min(x, 1+j%7)
						return tyke.Atomic(accounts(from).Set(x-amount), accounts(to).Set(y+amount)), errors.Join(errX, errY)
					})
					if i%4 == 0 {
						transfer = tyke.Atomic(accounts(from).AtLeast(3), accounts(from).Decr(3), accounts(to).Incr(3)).Else(nil)
					}
					sum := 40
					if j%5 == 0 {
						transfer = tyke.Pipeline(transfer, total.Into(&sum))
					}
					if err := transfer.Do(t.ctx, dbs[i%3]); err != nil || sum != 40 {
						return errors.Join(fmt.Errorf("the total is %d", sum), err)
					}
				}
				return nil
			})
			want(t, total, 40)
		},
		"write skew is impossible": func(t *T) {
			dbs, ids := t.several(3), upTo(12, itself)
			t.do(tyke.ForEach(ids, func(i int) tyke.Op { return accounts(i).Set(1) }))
			onCall := tyke.Transform(tyke.Each(ids, balance), func(all []int) (n int, _ error) {
				for _, x := range all {
					n += x
				}
				return n, nil
			})
			t.together(len(ids), func(i int) error {
				return tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
					n, err := onCall.Do(ctx, r)
					if time.Sleep(time.Millisecond); n <= 1 {
						return nil, err
					}
					return accounts(i).Set(0), err
				}).Do(t.ctx, dbs[i%3])
			})
			want(t, onCall, 1)
		},
		"phantoms are impossible": func(t *T) {
			dbs := t.several(3)
			t.together(20, func(i int) error {
				return tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
					taken, err := seats.Range(tyke.Scores(0, 100)).Do(ctx, r)
					if time.Sleep(time.Millisecond); len(taken) >= 3 {
						return nil, err
					}
					return seats.Add(i, float64(i)), err
				}).Do(t.ctx, dbs[i%3])
			})
			want(t, seats.Len(), 3)
		},
		"no update of a hot key is lost": func(t *T) {
			dbs := t.several(4)
			t.together(32, func(i int) (err error) {
				for j := 0; j < 8 && err == nil; j++ {
					err = fast(i).Do(t.ctx, dbs[i%4])
				}
				return err
			})
			want(t, hot.Get(), 32*8)
		},
		"a crowd on a hot key does not starve another DB": func(t *T) {
			other := t.another()
			n := t.under(t.db, fast, func() error { return tyke.Pipeline(fast(0), fast(0), fast(0)).Do(t.ctx, other) })
			want(t, hot.Get(), n+3)
		},
		"fast transactions do not starve a slow one": func(t *T) {
			n := t.under(t.db, fast, func() error { return rewrite(hot, dawdle).Do(t.ctx, t.db) })
			want(t, hot.Get(), n+1)
		},
		"transactions on elements do not starve one that reads their whole collection": func(t *T) {
			t.under(t.db, func(i int) tyke.Action { return rewrite(tallies.At(i), func() {}) }, func() error {
				return tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
					all, err := tallies.Get().Do(ctx, r)
					dawdle()
					return owner.Set(len(all)), err
				}).Do(t.ctx, t.db)
			})
		},
		"transactions on a whole collection do not starve one on an element": func(t *T) {
			n := t.under(t.db, func(int) tyke.Action {
				return tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
					all, err := tallies.Get().Do(ctx, r)
					return tallies.At(0).Set(all[0] + 1), err
				})
			}, func() error { return rewrite(tallies.At(0), dawdle).Do(t.ctx, t.db) })
			want(t, tallies.At(0).Get(), n+1)
		},
		"a stuck transaction holds up its rivals only for a while": func(t *T) {
			runs := 0
			t.do(rewrite(hot, func() {
				if runs++; runs <= 2 { // the second run holds the key's turn
					t.do(fast(0))
				}
			}))
			want(t, hot.Get(), 3)
		},
	})
}
