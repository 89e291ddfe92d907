package conformance

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/tyke-kv/tyke"
)

func init() {
	s := newSchema()
	n := tyke.Key[tyke.Number[int]](s, "number")
	l := tyke.Key[tyke.List[int]](s, "list")
	cached := tyke.Key[tyke.Number[int]](newSchema(tyke.Instance("cache")), "number")
	spread := tyke.Key1[int, tyke.Number[int]](tyke.NewSchema("spread"), "n:<i>")
	read := func(i int) tyke.Query[int] { return spread(i).Get() }
	copyTo := func(dst, src tyke.Number[int]) tyke.Action {
		return tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
			x, err := src.Get().Do(ctx, r)
			return dst.Set(x), err
		})
	}

	// counted increments n from several goroutines until each gets an error that
	// wraps end. It returns how many increments were acknowledged, and how many may have been applied.
	counted := func(t *T, ctx context.Context, end error, interrupt func()) (least, most int) {
		var sure, unknown atomic.Int64
		t.together(8, func(int) error {
			for {
				switch _, err := n.Incr(1).Do(ctx, t.db); {
				case err == nil:
					if sure.Add(1) == 50 {
						interrupt()
					}
				case errors.Is(err, tyke.ErrOutcomeUnknown):
					unknown.Add(1)
				case errors.Is(err, end):
					return nil
				default:
					return err
				}
			}
		})
		return int(sure.Load()), int(sure.Load() + unknown.Load())
	}

	topic("DB", cases{
		"an instance without a route is an error": func(t *T) {
			t.fails(cached.Get(), tyke.ErrNoRoute)
			t.fails(tyke.Pipeline(cached.Incr(1), n.Incr(1)), tyke.ErrNoRoute)
			want(t, n.Get(), 1)
		},
		"a route leads to its own backend, and only a pipeline spans two": func(t *T) {
			db, err := tyke.Open(t.ctx, "mem:", tyke.Prefix(t.data.Prefix+"r"), tyke.Route("cache", t.backend.New(t).Target(t)))
			t.ok(err)
			defer db.Close()
			t.db = db
			t.do(tyke.Pipeline(n.Incr(1), cached.Incr(2), n.Incr(10)))
			t.fails(tyke.Atomic(n.Incr(1), cached.Incr(1)), tyke.ErrCrossInstance)
			t.fails(tyke.Each([]tyke.Number[int]{n, cached}, tyke.Number[int].Get), tyke.ErrCrossInstance)
			t.fails(copyTo(n, cached), tyke.ErrCrossInstance)
			want(t, n.Get(), 11)
			want(t, cached.Get(), 2)
		},
		"Pipeline and a lone Each may span slots": func(t *T) {
			ids := upTo(100, itself)
			t.do(tyke.Pipeline(upTo(len(ids), func(i int) tyke.Op { return spread(i).Incr(i) })...))
			want(t, tyke.Each(append(ids, 100), read), append(ids, 0))
			asSet := tyke.Key[tyke.Set[int]](tyke.NewSchema("spread"), "n:70")
			t.do(asSet.Set([]int{1}))
			t.blames(t.fails(tyke.Each(ids, read), tyke.ErrWrongType), asSet)
		},
		"a step across slots is refused, with the keys and a fix": func(t *T) {
			if !t.backend.Cluster {
				t.Skip("the backend has no slots")
			}
			a, b := spread(1), spread(2)
			for _, op := range []tyke.Op{
				tyke.Atomic(a.Incr(1), b.Incr(1)), tyke.Atomic(a.MustNotExist(), b.Incr(1)), copyTo(b, a),
				tyke.Atomic(tyke.Each([]int{1, 2}, read)), tyke.Pipeline(tyke.Atomic(a.Incr(1), b.Incr(1))),
			} {
				if err := t.fails(op, tyke.ErrCrossSlot); err != nil {
					for _, part := range []string{a.Key(), b.Key(), "{n}"} {
						equal(t, err.Error()+" mentions "+part, strings.Contains(err.Error(), part), true)
					}
				}
			}
			t.do(a.MustNotExist(), b.MustNotExist())
		},
		"a context that has ended sends nothing": func(t *T) {
			ctx, cancel := context.WithCancel(t.ctx)
			cancel()
			for _, op := range []tyke.Op{n.Get(), n.Incr(1), tyke.Pipeline(n.Incr(1), n.Incr(1)), copyTo(n, n)} {
				if err := run(ctx, t.db, op); !errors.Is(err, context.Canceled) || errors.Is(err, tyke.ErrOutcomeUnknown) {
					t.Errorf("got the error %v; want only context.Canceled", err)
				}
			}
			t.do(n.MustNotExist())
		},
		"a cancelled write is applied only if its outcome is called unknown": func(t *T) {
			ctx, cancel := context.WithCancel(t.ctx)
			defer cancel()
			least, most := counted(t, ctx, context.Canceled, cancel)
			t.do(tyke.Atomic(n.AtLeast(least), n.AtMost(most)))
		},
		"Close ends calls in progress, and loses no acknowledged write": func(t *T) {
			pops := upTo(2, func(int) *tyke.Future[int] { return l.AwaitFront().Go(t.ctx, t.db) })
			least, most := counted(t, t.ctx, tyke.ErrClosed, func() { t.is(t.db.Close(), nil) })
			for _, pop := range pops {
				_, err := pop.Wait()
				t.is(err, tyke.ErrClosed)
			}
			if !t.backend.Exclusive {
				t.ok(tyke.Atomic(n.AtLeast(least), n.AtMost(most)).Do(t.ctx, t.another()))
			}
		},
		"a closed DB refuses every call": func(t *T) {
			t.ok(errors.Join(t.db.Close(), t.db.Close()))
			for _, op := range []tyke.Op{n.Get(), n.Incr(1), tyke.Pipeline(n.Incr(1), n.Get()), copyTo(n, n), l.AwaitFront()} {
				t.fails(op, tyke.ErrClosed)
			}
			var err error
			for _, err = range spread.Scan(t.ctx, t.db) {
				break
			}
			t.is(err, tyke.ErrClosed)
		},
	})
}
