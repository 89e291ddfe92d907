package conformance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tyke-kv/tyke"
)

// An asked is a query of any type, with its outcome as text.
type asked func(context.Context, tyke.Reader) string

func ask[V any](q tyke.Query[V]) asked {
	return func(ctx context.Context, r tyke.Reader) string { return fmt.Sprint(q.Do(ctx, r)) }
}

// meddler returns a function that runs op on another DB, the first time that it is called.
func (t *T) meddler(op tyke.Op) func() {
	db, done := t.another(), false
	return func() {
		if !done {
			done = true
			t.ok(run(t.ctx, db, op))
		}
	}
}

func init() {
	s := newSchema()
	a, b := tyke.Key[tyke.Number[int]](s, "a"), tyke.Key[tyke.Number[int]](s, "b")
	v := tyke.Key[tyke.Value[string]](s, "value")
	h := tyke.Key[tyke.Hash[string, string]](s, "hash")
	set, set2 := tyke.Key[tyke.Set[int]](s, "set"), tyke.Key[tyke.Set[int]](s, "set2")
	l := tyke.Key[tyke.List[int]](s, "list")
	z := tyke.Key[tyke.SortedSet[string]](s, "sorted")
	log := tyke.Key[tyke.HyperLogLog[int]](s, "log")
	guest := tyke.Key[visitor](s, "visitor")
	seq := tyke.Key[tyke.Sequence](s, "sequence")
	valueAsSet := tyke.Key[tyke.Set[int]](newSchema(), "value")
	errMine := errors.New("the caller's own error")

	// runs counts the runs of a transaction whose read is followed by an outside write.
	runs := func(t *T, read asked, outside tyke.Op) (n int) {
		t.Helper()
		meddle := t.meddler(outside)
		t.do(tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
			n++
			read(ctx, r)
			meddle()
			return company.Incr(1), nil
		}))
		return n
	}

	// torn reads a and b, which are always equal, with a write to both in between.
	torn := func(t *T, onTear func() (tyke.Op, error)) tyke.Command[int] {
		meddle := t.meddler(tyke.Atomic(a.Incr(1), b.Incr(1)))
		return tyke.Compute(func(ctx context.Context, r tyke.Reader) (int, tyke.Op, error) {
			x, errA := a.Get().Do(ctx, r)
			meddle()
			y, errB := b.Get().Do(ctx, r)
			if x != y {
				op, err := onTear()
				return -1, op, err
			}
			return x, nil, errors.Join(errA, errB)
		})
	}

	topic("Transaction", cases{
		"an outside write that changes any read's answer causes a rerun": func(t *T) {
			for i, c := range []struct {
				read    asked
				outside tyke.Op
			}{
				{ask(v.Get()), v.Set("")}, {ask(v.Get()), v.Set("x")}, {ask(v.TTL()), v.Expire(time.Hour)},
				{ask(v.TTL()), v.Expire(2 * time.Hour)}, {ask(v.Exists()), v.Delete()},
				{ask(a.Get()), a.Set(1 << 53)}, {ask(a.Get()), a.Incr(1)},
				{ask(h.Get()), h.At("a").Set("b")}, {ask(h.Get()), h.Set(map[string]string{"b": "a"})}, {ask(h.Len()), h.At("c").Set("")},
				{ask(h.GetMany("b", "c")), h.Remove("c")}, {ask(h.GetMany("b", "c")), h.At("c").Set("")}, {ask(h.At("b").Get()), h.At("b").Set("z")},
				{ask(set.Contains(1)), set.Add(1)}, {ask(set.Get()), set.Set([]int{2})}, {ask(set.ContainsMany(2, 3)), set.Add(3)},
				{ask(set.Intersection(set2)), set2.Add(2)}, {ask(set.Len()), set.Remove(2)},
				{ask(l.Len()), l.PushBack(1, 2)}, {ask(l.Get()), l.MoveTo(l, tyke.Front, tyke.Back)}, {ask(l.Back()), l.PopBack()},
				{ask(z.Range(tyke.Scores(1, 5))), z.Add("phantom", 3)}, {ask(z.Score("phantom")), z.Incr("phantom", 1e-15)},
				{ask(z.Rank("phantom")), z.Add("first", 0)}, {ask(z.Get()), z.Add("first", 1)}, {ask(z.Count(tyke.Scores(0, 1))), z.Remove("first")},
				{ask(tyke.Union(z.Times(2)).Get()), z.Add("phantom", 9)},
				{ask(log.Count()), log.Add(1)}, {ask(guest.Exists()), guest.Home.Keys.Add(1)}, {ask(guest.Home.Exists()), guest.Delete()},
				{ask(tyke.View(b.Get().Do)), b.Incr(1)},
			} {
				equal(t, fmt.Sprintf("runs of transaction %d", i), runs(t, c.read, c.outside), 2)
			}
		},
		"a key of the wrong type fails a transaction, even one that ignores it": func(t *T) {
			meddle := t.meddler(valueAsSet.Add(1))
			t.fails(tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
				ask(v.Get())(ctx, r)
				meddle()
				return a.Incr(1), nil
			}), tyke.ErrWrongType)
			want(t, a.Get(), 0)
		},
		"a write that leaves the answer as it was causes none": func(t *T) {
			t.do(v.Set("x", tyke.ExpireIn(time.Hour)), set.Set(upTo(600, itself)), h.At("a").Set("x"))
			for i, c := range []struct {
				read    asked
				outside tyke.Op
			}{
				{ask(v.TTL()), v.Set("x", tyke.KeepTTL())}, {ask(tyke.Now(v)), v.Set("x")}, {ask(h.At("a").Get()), h.At("b").Set("y")},
				{ask(set.Get()), set.Set(upTo(600, func(i int) int { return 599 - i }))}, {ask(set.Contains(1)), set.Remove(2)},
				{ask(z.Range(tyke.Scores(1, 5))), z.Add("outside", 6)}, {ask(seq.Next()), seq.Next()},
			} {
				equal(t, fmt.Sprintf("runs of transaction %d", i), runs(t, c.read, c.outside), 1)
			}
		},
		"a key that expires between read and commit causes a rerun": func(t *T) {
			t.do(v.Set("x"))
			want(t, tyke.Compute(func(ctx context.Context, r tyke.Reader) (bool, tyke.Op, error) {
				found, err := v.Exists().Do(ctx, r)
				t.do(v.Expire(time.Millisecond))
				t.eventually("the key expires", func() bool { return !get(t, v.Exists()) })
				return found, a.Incr(1), err
			}), false)
			want(t, a.Get(), 1)
		},
		"whatever comes of a torn read does not count": func(t *T) {
			for i, onTear := range []func() (tyke.Op, error){
				func() (tyke.Op, error) { return nil, nil },
				func() (tyke.Op, error) { return nil, errMine },
				func() (tyke.Op, error) { panic("torn") },
				func() (tyke.Op, error) { return v.Set("torn"), nil },
				func() (tyke.Op, error) { return v.MustExist(), nil },
				func() (tyke.Op, error) { return v.Expire(0), nil },
				func() (tyke.Op, error) { return tyke.Value[int]{}.Set(1), nil },
				func() (tyke.Op, error) { return tyke.Collect(func(*int) []tyke.Op { panic("torn") }), nil },
				func() (tyke.Op, error) {
					return tyke.Key[tyke.Value[int]](tyke.NewSchema("{elsewhere}"), "x").Set(1), nil
				},
				func() (tyke.Op, error) {
					return tyke.Key[tyke.Value[int]](newSchema(tyke.Instance("unknown")), "x").Set(1), nil
				},
			} {
				want(t, torn(t, onTear), i+1)
			}
			want(t, v.Exists(), false)
		},
		"an error or a panic on valid reads counts, and applies nothing": func(t *T) {
			ending := func(end func() error) tyke.Action {
				return tyke.Atomic(v.Set("x"), tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
					ask(a.Get())(ctx, r)
					ask(b.Get())(ctx, r)
					return a.Incr(1), end()
				}))
			}
			t.fails(ending(func() error { return errMine }), errMine)
			t.fails(ending(func() error { return tyke.ErrNotFound }), tyke.ErrNotFound)
			func() {
				defer func() { equal(t, "the panic", recover(), any("valid")) }()
				t.do(ending(func() error { panic("valid") }))
			}()
			t.do(a.MustNotExist(), v.MustNotExist())
		},
		"Into is filled only by the run that commits": func(t *T) {
			meddle := t.meddler(a.Incr(1))
			sum, seen := -1, []int{}
			t.do(tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
				x, err := a.Get().Do(ctx, r)
				meddle()
				seen = append(seen, sum)
				return b.Incr(10 + x).Into(&sum), err
			}))
			equal(t, "the variable in each run, and afterwards", append(seen, sum), []int{-1, -1, 11})
		},
		//tykevet:ignore the misuse must fail at run time too
		"a read phase cannot use the DB, nor its Reader afterwards": func(t *T) {
			var leaked tyke.Reader
			var phase context.Context
			t.do(tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
				leaked, phase = r, ctx
				derived, cancel := context.WithCancel(ctx)
				defer cancel()
				for _, op := range []tyke.Op{a.Get(), a.Incr(1), tyke.Pipeline(a.Incr(1)), l.AwaitFront()} {
					t.is(run(derived, t.db, op), tyke.ErrReadPhase)
				}
				_, err := a.Incr(1).Go(ctx, t.db).Wait()
				t.is(err, tyke.ErrReadPhase)
				for _, err = range set.All(ctx, t.db) {
					break
				}
				t.is(err, tyke.ErrReadPhase)
				return nil, nil
			}))
			for _, q := range []tyke.Query[int64]{seq.Last().Get(), seq.Next()} {
				_, err := q.Do(t.ctx, leaked)
				t.is(err, tyke.ErrReadPhase)
			}
			t.ok(a.MustNotExist().Do(phase, t.db))
		},
		"a Reader serves several goroutines": func(t *T) {
			meddle := t.meddler(h.At("7").Set("x"))
			want(t, tyke.View(func(ctx context.Context, r tyke.Reader) ([]string, error) {
				values := make([]string, 8)
				t.together(len(values), func(i int) (err error) {
					values[i], err = h.At(fmt.Sprint(i)).Get().Or("").Do(ctx, r)
					return err
				})
				meddle()
				return values[7:], nil
			}), []string{"x"})
		},
		"a transaction that always conflicts ends with its context": func(t *T) {
			ctx, cancel := context.WithCancel(t.ctx)
			defer cancel()
			t.is(tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
				_, err := a.Get().Do(ctx, r)
				if get(t, a.Incr(1)) == 10 {
					cancel()
				}
				return b.Incr(1), err
			}).Do(ctx, t.db), context.Canceled)
			want(t, b.Get(), 0)
		},
		"a sequence rises, and is never rolled back": func(t *T) {
			want(t, seq.Next(), 1)
			want(t, seq.Reserve(10), 2)
			t.fails(tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
				_, err := seq.Next().Do(ctx, r)
				return v.MustExist(), err
			}), tyke.ErrCheckFailed)
			want(t, tyke.Each([]tyke.Sequence{seq, seq}, tyke.Sequence.Next), []int64{13, 14})
			t.fails(seq.Reserve(0), tyke.ErrInvalid)
			t.do(seq.Last().Set(1<<63 - 1))
			t.fails(seq.Next(), tyke.ErrOverflow)
		},
		"a step sees one time, and a later step a later one": func(t *T) {
			times := make([]time.Time, 200)
			t.do(tyke.Pipeline(upTo(len(times)/2, func(i int) tyke.Op {
				return tyke.Atomic(tyke.Now(a).Into(&times[2*i]), a.Incr(1), tyke.Now(a).Into(&times[2*i+1]))
			})...))
			for i := 0; i < len(times); i += 2 {
				if !times[i].Equal(times[i+1]) || i > 0 && !times[i].After(times[i-1]) || time.Since(times[i]).Abs() > patience {
					t.Fatalf("step %d saw %v and %v, after %v", i/2, times[i], times[i+1], times[max(i-1, 0)])
				}
			}
		},
	})
}
