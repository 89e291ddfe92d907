package conformance

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/tyke-kv/tyke"
)

func init() {
	s := newSchema()
	values := tyke.Key1[int, tyke.Value[int]](s, "value:<i>")
	n := tyke.Key[tyke.Number[int]](s, "number")
	l := tyke.Key[tyke.List[int]](s, "list")
	asText := tyke.Key1[int, tyke.Value[string]](newSchema(), "value:<i>")
	asSet := tyke.Key1[int, tyke.Set[int]](newSchema(), "value:<i>")
	asNumber := tyke.Key1[int, tyke.Number[int]](newSchema(), "value:<i>")
	errMine := errors.New("the caller's own error")
	direct := func(i int) tyke.Query[int] { return values(i).Get() }
	viewed := func(i int) tyke.Query[int] { return tyke.View(direct(i).Do) }

	// What values(0) to values(3) hold after plant.
	const present, missing, garbled, mistyped = 0, 1, 2, 3
	plant := tyke.Atomic(values(present).Set(7), asText(garbled).Set("x"), asSet(mistyped).Add(1))

	topic("Batch", cases{
		"a miss hides no other result": func(t *T) {
			t.do(plant)
			for _, read := range []func(int) tyke.Query[int]{direct, viewed} {
				all, err := try(t, tyke.Each([]int{missing, present, missing}, read))
				t.is(err, tyke.ErrNotFound)
				equal(t, "Each", all, []int{0, 7, 0})
				want(t, tyke.Each([]int{missing, present}, func(i int) tyke.Query[int] { return read(i).Or(-1) }), []int{-1, 7})
				for _, batch := range []func(...tyke.Op) tyke.Action{tyke.Atomic, tyke.Pipeline} {
					got := []int{-1, -1, -1}
					t.fails(batch(n.Delete(), read(missing).Into(&got[0]), read(present).Into(&got[1]), n.Incr(1).Into(&got[2])), tyke.ErrNotFound)
					equal(t, "Into", got, []int{-1, 7, 1})
				}
			}
		},
		"a miss that goes Into nothing is no error": func(t *T) {
			v := values(missing)
			for _, batch := range []func(...tyke.Op) tyke.Action{tyke.Atomic, tyke.Pipeline} {
				t.do(batch(v.Get(), l.PopFront(), l.MoveTo(l, tyke.Front, tyke.Back), v.Swap(1), v.Take(), v.Take()))
			}
		},
		"a batch reports each failure, so a miss cannot pass for the only one": func(t *T) {
			t.do(plant)
			each := tyke.Each([]int{missing, garbled, present}, direct)
			all, err := try(t, each)
			t.is(err, tyke.ErrNotFound)
			equal(t, "the results", all, []int{0, 0, 7})
			_ = undecodable(t, each.Or(nil))
		},
		"a key of the wrong type fails a snapshot": everyWay(func(t *T) {
			t.do(plant)
			_, err := try(t, tyke.Each([]int{present, missing, mistyped}, direct))
			t.is(err, tyke.ErrWrongType)
			t.blames(err, values(mistyped))
		}),
		"Or and Optional handle a miss and nothing else": everyWay(func(t *T) {
			t.do(plant)
			for _, read := range []func(int) tyke.Query[int]{direct, viewed} {
				want(t, read(present).Or(-1), 7)
				want(t, read(missing).Or(-1), -1)
				want(t, tyke.Optional(read(present)), new(7))
				want(t, tyke.Optional(read(missing)), nil)
				_ = undecodable(t, read(garbled).Or(-1))
				t.fails(tyke.Optional(read(mistyped)), tyke.ErrWrongType)
			}
			want(t, l.PopFront().Or(-1), -1)
			want(t, tyke.OptionalCommand(values(missing).Take()), nil)
		}),
		"Transform converts a result, and an error skips it": everyWay(func(t *T) {
			text := func(n int) (string, error) { return strconv.Itoa(n), nil }
			want(t, tyke.TransformCommand(n.Incr(5), text), "5")
			want(t, tyke.Transform(n.Get(), text), "5")
			misses(t, tyke.Transform(direct(missing), text))
			t.fails(tyke.TransformCommand(n.Incr(1), func(int) (int, error) { return 0, errMine }), errMine)
			want(t, n.Get(), 6)
		}),
		"what Catch or Or recovers reaches Into and Transform": func(t *T) {
			t.do(plant)
			absent := tyke.Compute(func(context.Context, tyke.Reader) (int, tyke.Op, error) { return 0, nil, tyke.ErrNotFound })
			caught := direct(mistyped).Catch(func(error) (int, error) { return 1, nil })
			var got [2]int
			t.do(tyke.Pipeline(caught.Into(&got[0]), absent.Or(2).Into(&got[1])))
			equal(t, "Into", got, [2]int{1, 2})
			want(t, tyke.Transform(caught, func(n int) (int, error) { return -n, nil }), -1)
		},
		"Catch within a step sees its own errors, and cannot save the step": func(t *T) {
			t.do(plant)
			swallow := func(error) error { return nil }
			t.do(n.AtLeast(1).Catch(swallow))
			t.fails(tyke.Atomic(n.AtLeast(1).Catch(swallow), l.PushBack(1)), tyke.ErrInvalid)
			t.fails(tyke.Atomic(n.AtLeast(0).Else(errors.New("not this one")), n.AtLeast(1).Else(errMine), l.PushBack(1)), errMine)
			t.fails(tyke.Atomic(n.AtLeast(0).Else(errMine), l.MustExist()), tyke.ErrCheckFailed)
			t.fails(tyke.Atomic(n.Set(0), n.AtLeast(1).Else(errMine)), errMine)
			want(t, l.Exists(), false)
			var got int
			t.do(tyke.Atomic(direct(garbled).Catch(func(error) (int, error) { return 9, nil }).Into(&got), l.PushBack(1)))
			equal(t, "a caught decode error", got, 9)
		},
		"Or within a step withdraws a part that ends in a miss": func(t *T) {
			runs := 0
			double := tyke.Compute(func(ctx context.Context, r tyke.Reader) (int, tyke.Op, error) {
				x, err := direct(missing).Do(ctx, r)
				if runs++; runs == 2 { // the miss must be checked like any read
					t.ok(values(missing).Set(4).Do(t.ctx, t.db)) //tykevet:ignore a rival's write
				}
				return 2 * x, values(missing).Set(2 * x), err
			})
			part := tyke.Collect(func(x *int) []tyke.Op { return []tyke.Op{l.MustExist(), n.Incr(10), double.Into(x)} })
			var got int
			t.do(tyke.Atomic(part.Or(-1).Into(&got), n.AtMost(0), n.Incr(1)))
			equal(t, "the fallback", got, -1)
			t.do(tyke.Atomic(double.Or(-1).Into(&got), n.Incr(1)))
			equal(t, "the result after a rival's write", got, 8)
			want(t, n.Get(), 2)

			t.do(values(missing).Delete())
			renamed := double.Catch(func(error) (int, error) { return 0, errMine })
			t.fails(tyke.Atomic(renamed.Or(-1), n.Incr(1)), errMine)
			checked := tyke.Collect(func(*int) []tyke.Op { return []tyke.Op{l.MustExist().Else(tyke.ErrNotFound)} })
			t.fails(tyke.Atomic(checked.Or(-1), n.Incr(1)), tyke.ErrInvalid)
			want(t, n.Get(), 2)
		},
		"a pipeline goes on after a failure, in order": func(t *T) {
			t.do(plant)
			var got [3]int
			double := tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
				x, err := n.Get().Do(ctx, r)
				return n.Set(2 * x), err
			})
			err := t.run(tyke.Pipeline(
				n.Set(1), direct(mistyped).Into(&got[0]), n.Incr(1), n.AtLeast(9), n.Expire(0), double,
				asNumber(garbled).Incr(1), n.Incr(1).Into(&got[1]), direct(present).Into(&got[2]), values(present).Set(8)))
			for _, cause := range []error{tyke.ErrWrongType, tyke.ErrCheckFailed, tyke.ErrInvalid} {
				t.is(err, cause)
			}
			equal(t, "the results", got, [3]int{0, 5, 7})
		},
		"an operation with nothing to send does not split a pipeline": func(t *T) {
			var first, firstWhenLastIsAdded int
			last := tyke.Collect(func(*int) []tyke.Op {
				firstWhenLastIsAdded = first
				return []tyke.Op{n.Incr(1)}
			})
			t.fails(tyke.Pipeline(n.Incr(1).Into(&first), asSet(0).Add(), n.Expire(0), last), tyke.ErrInvalid)
			equal(t, "the first result, before and after sending", []int{firstWhenLastIsAdded, first}, []int{0, 1})
			want(t, n.Get(), 2)
		},
		"a long pipeline keeps its order": func(t *T) {
			got := make([]int, 3000)
			t.do(tyke.Pipeline(upTo(2*len(got), func(i int) tyke.Op {
				if i%2 == 0 {
					return n.Set(i / 2)
				}
				return n.Get().Into(&got[i/2])
			})...))
			equal(t, "the results", got, upTo(len(got), itself))
		},
		"concurrent callers each get their own result or error": func(t *T) {
			t.do(plant)
			t.together(64, func(i int) error {
				own := 100 + i
				for round := range 10 {
					got, wanted, cause := 0, 0, error(nil)
					var op tyke.Op
					switch (i + round) % 8 {
					case 0:
						op, wanted = direct(present).Into(&got), 7
					case 1:
						op, cause = direct(missing).Into(&got), tyke.ErrNotFound
					case 2:
						op, cause = direct(mistyped).Into(&got), tyke.ErrWrongType
					case 3:
						op, cause = tyke.Each([]int{present, mistyped}, direct), tyke.ErrWrongType
					case 4:
						op = values(own).Set(own)
					case 5:
						op, wanted = tyke.Atomic(values(own).Set(own), asNumber(own).Incr(round).Into(&got)), own+round
					case 6:
						op, cause = tyke.Atomic(n.Incr(1), asNumber(mistyped).Incr(1)), tyke.ErrWrongType
					case 7:
						op, cause = tyke.Atomic(values(missing).MustExist(), n.Incr(1)), tyke.ErrCheckFailed
					}
					if err := run(t.ctx, t.db, op); got != wanted || !errors.Is(err, cause) {
						return fmt.Errorf("caller %d got %d and %q; want %d and %q", i, got, fmt.Sprint(err), wanted, fmt.Sprint(cause))
					}
				}
				return nil
			})
			want(t, n.Get(), 0)
		},
		"futures run at once, and one operation can be shared": func(t *T) {
			incr := n.Incr(1)
			futures := upTo(300, func(int) *tyke.Future[int] { return incr.Go(t.ctx, t.db) })
			sums := upTo(len(futures), func(i int) int {
				<-futures[i].Done()
				sum, err := futures[i].Wait()
				t.ok(err)
				return sum - 1
			})
			equal(t, "the sums", sums, upTo(len(futures), itself), anyOrder)
			_, err := n.AtMost(0).Go(t.ctx, t.db).Wait()
			t.is(err, tyke.ErrCheckFailed)
		},
		"an operation keeps nothing of its caller's slices": func(t *T) {
			items := []int{1, 2}
			push, ops := l.PushBack(items...), []tyke.Op{n.Incr(1)}
			step := tyke.Atomic(ops...)
			items[0], ops[0] = 9, n.Incr(9)
			t.do(push, step)
			want(t, l.Get(), []int{1, 2})
			want(t, n.Get(), 1)
		},
	})
}
