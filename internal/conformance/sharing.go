package conformance

import (
	"context"

	"github.com/tyke-kv/tyke"
)

// These cases are about operations that share a round trip, which none may notice.
func init() {
	s := newSchema()
	number := tyke.Key1[int, tyke.Number[int8]](s, "number:<i>")
	value := tyke.Key1[int, tyke.Value[int]](s, "value:<i>")
	planted := tyke.Key1[int, tyke.Set[int]](newSchema(), "value:<i>")

	topic("Sharing", cases{
		"each future has its own result, error and context": func(t *T) {
			ended, cancel := context.WithCancel(t.ctx)
			cancel()
			t.do(number(0).Set(127), value(0).Set(7), planted(1).Add(1))
			type round struct {
				sum, overflow, cancelled *tyke.Future[int8]
				hit, mistyped, miss      *tyke.Future[int]
			}
			rounds := upTo(200, func(i int) round {
				return round{
					number(1+i).Incr(2).Go(t.ctx, t.db), number(0).Incr(1).Go(t.ctx, t.db), number(-1).Incr(1).Go(ended, t.db),
					value(0).Get().Go(t.ctx, t.db), value(1).Get().Go(t.ctx, t.db), value(2).Get().Go(t.ctx, t.db),
				}
			})
			for _, r := range rounds {
				ends(t, r.sum, 2, nil)
				ends(t, r.overflow, 0, tyke.ErrOverflow)
				ends(t, r.cancelled, 0, context.Canceled)
				ends(t, r.hit, 7, nil)
				ends(t, r.mistyped, 0, tyke.ErrWrongType)
				ends(t, r.miss, 0, tyke.ErrNotFound)
			}
			want(t, number(-1).Get(), 0)
		},
		"a View of any length sees a write between two of its reads": func(t *T) {
			for reads := 2; reads <= 5; reads++ {
				for after := range reads - 1 {
					all := upTo(reads, itself)
					t.do(tyke.ForEach(all, func(i int) tyke.Action { return number(i).Set(1) }))
					meddle := t.meddler(tyke.ForEach(all, func(i int) tyke.Action { return number(i).Set(2) }))
					want(t, tyke.View(func(ctx context.Context, r tyke.Reader) (sum int, _ error) {
						for i := range reads {
							n, err := number(i).Get().Do(ctx, r)
							if sum += int(n); err != nil {
								return 0, err
							}
							if i == after {
								meddle()
							}
						}
						return sum, nil
					}), 2*reads)
				}
			}
		},
		"of many checks on values, the first that fails is named": func(t *T) {
			t.large()
			all := upTo(4100, itself)
			step := tyke.Atomic(
				tyke.ForEach(all, func(i int) tyke.Action { return value(i).MustEqual(i) }),
				tyke.ForEach(all, func(i int) tyke.Action { return value(i).Set(i) }))
			for _, i := range []int{1, 4001} {
				for cause, spoil := range map[error][]tyke.Op{
					tyke.ErrCheckFailed: {value(i).Set(-1), value(i).Delete()},
					tyke.ErrWrongType:   {planted(i).Set([]int{1})},
				} {
					t.do(tyke.ForEach(all, func(i int) tyke.Action { return value(i).Set(i) }), step)
					for _, op := range spoil {
						t.do(op)
						err := step.Do(t.ctx, t.db)
						t.is(err, cause)
						t.blames(err, value(i))
					}
				}
			}
		},
		"a read of a View does not get the error of an earlier one": func(t *T) {
			t.do(value(0).Set(1), value(1).Set(2))
			meddle := t.meddler(planted(0).Set([]int{1}))
			_, err := tyke.View(func(ctx context.Context, r tyke.Reader) (int, error) {
				if _, err := value(0).Get().Do(ctx, r); err != nil {
					return 0, err
				}
				meddle()
				n, err := value(1).Get().Do(ctx, r)
				t.ok(err)
				return n, nil
			}).Do(t.ctx, t.db)
			t.is(err, tyke.ErrWrongType)
			t.blames(err, value(0))
		},
	})
}

// ends checks a future's result and error.
func ends[V any](t *T, f *tyke.Future[V], want V, cause error) {
	t.Helper()
	got, err := f.Wait()
	t.is(err, cause)
	equal(t, "the result", got, want)
}
