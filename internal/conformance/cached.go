package conformance

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tyke-kv/tyke"
)

// twice checks a query through the cache: as a miss and, where there is a cache, as a hit.
func twice[V any](t *T, q tyke.Query[V], v V) {
	t.Helper()
	for range 2 {
		want(t, q.Cached(), v, cmpopts.SortSlices(func(a, b string) bool { return a < b }))
	}
}

func init() {
	type profile struct {
		Name string
		Tags []string
	}
	s := newSchema()
	var (
		name    = tyke.Key[tyke.Value[string]](s, "name")
		blob    = tyke.Key[tyke.Value[[]byte]](s, "blob")
		count   = tyke.Key1[int, tyke.Number[int]](s, "count:<id>")
		spread  = tyke.Key1[int, tyke.Number[int]](tyke.NewSchema("spread"), "count:<id>")
		who     = tyke.Key[tyke.Record[profile]](s, "who")
		set     = tyke.Key1[int, tyke.Set[string]](s, "set:<id>")
		list    = tyke.Key1[int, tyke.List[int]](s, "list:<id>")
		hash    = tyke.Key[tyke.Hash[string, int]](s, "hash")
		board   = tyke.Key[tyke.SortedSet[int]](s, "board")
		ids     = tyke.Key[tyke.Sequence](s, "ids")
		nameSet = tyke.Key[tyke.Set[string]](newSchema(), "name")
	)
	countOf := func(id int) tyke.Query[int] { return count(id).Get() }
	viewOfBoth := tyke.View(func(ctx context.Context, r tyke.Reader) ([]int, error) {
		a, err := countOf(0).Do(ctx, r)
		if err != nil {
			return nil, err
		}
		b, err := countOf(1).Do(ctx, r)
		return []int{a, b}, err
	})

	topic("Cached", cases{
		"a DB reads its own writes": func(t *T) {
			for i := range 30 {
				twice(t, countOf(0), 4*i)
				t.do(count(0).Incr(1))
				twice(t, countOf(0), 4*i+1)
				t.do(tyke.Pipeline(count(1).Incr(1), count(0).Incr(1)))
				twice(t, countOf(0), 4*i+2)
				t.do(tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
					n, err := countOf(0).Cached().Do(ctx, r)
					return count(0).Set(n + 1), err
				}))
				twice(t, countOf(0), 4*i+3)
				var before, after int
				t.do(tyke.Pipeline(countOf(0).Cached().Into(&before), count(0).Incr(1), countOf(0).Cached().Into(&after)))
				equal(t, "around a pipeline's write", []int{before, after}, []int{4*i + 3, 4*i + 4})
			}
		},
		"a write to a second key of a command is seen": func(t *T) {
			t.do(list(0).PushBack(1), set(0).Add("a"))
			twice(t, list(0).Len(), 1)
			twice(t, set(0).Union(set(1)), []string{"a"})
			t.do(list(0).MoveTo(list(1), tyke.Front, tyke.Back), set(1).Add("b"))
			twice(t, list(0).Len(), 0)
			twice(t, set(0).Union(set(1)), []string{"a", "b"})
		},
		"another DB's write is seen, also of a key that was missing": func(t *T) {
			other := t.another()
			t.fails(name.Get().Cached(), tyke.ErrNotFound)
			for _, v := range []string{"ada", "bob"} {
				t.ok(name.Set(v).Do(t.ctx, other))
				t.eventually("the write shows", func() bool { return get(t, name.Get().Or("").Cached()) == v })
			}
		},
		"different reads of one key have their own answers": func(t *T) {
			t.do(list(0).PushBack(1, 2, 3), hash.Set(map[string]int{"a": 1, "b": 2, "ab": 3}), set(0).Add("a"), set(1).Add("b"))
			t.do(board.Add(1, 10), board.Add(2, 20), board.Add(3, 30))
			for range 2 {
				twice(t, list(0).Range(0, 0), []int{1})
				twice(t, list(0).Range(0, 1), []int{1, 2})
				twice(t, list(0).Range(1, 1), []int{2})
				twice(t, hash.At("a").Get(), 1)
				twice(t, hash.At("b").Get(), 2)
				twice(t, hash.GetMany("a", "b"), map[string]int{"a": 1, "b": 2})
				twice(t, hash.GetMany("ab"), map[string]int{"ab": 3})
				twice(t, set(0).Union(set(1)), []string{"a", "b"})
				twice(t, set(0).Union(set(2)), []string{"a"})
				twice(t, board.Rank(1), 0)
				twice(t, board.RankDesc(1), 2)
				twice(t, board.Range(tyke.Top(2)), []int{3, 2})
				twice(t, board.Range(tyke.Ranks(0, 1)), []int{1, 2})
				twice(t, board.Range(tyke.Scores(10, 20)), []int{1, 2})
				twice(t, board.Range(tyke.Scores(20, 30)), []int{2, 3})
				twice(t, board.Range(tyke.Scores(20, 30).Skip(1)), []int{3})
				twice(t, board.Range(tyke.Scores(20, 30).Limit(1)), []int{2})
				twice(t, board.RangeScored(tyke.Scores(20, 30).Limit(1)), []tyke.Scored[int]{{Member: 2, Score: 20}})
			}
		},
		"a read whose result was dropped spoils no later one": func(t *T) {
			t.do(name.Set("ada"), tyke.Atomic(name.Get().Cached()))
			twice(t, name.Get(), "ada")
		},
		"changing a result harms nobody": func(t *T) {
			t.do(hash.At("a").Set(1), who.Set(profile{Name: "eve"}))
			twice(t, hash.Get(), map[string]int{"a": 1})
			twice(t, who.Get(), profile{Name: "eve"})
			entries := get(t, hash.Get().Cached())
			twice(t, who.Get(), profile{Name: "eve"})
			equal(t, "an earlier result", entries, map[string]int{"a": 1})

			t.do(blob.Set([]byte("abc")), who.Set(profile{"ada", []string{"x"}}), set(0).Add("a"))
			for range 3 {
				bytes, p := get(t, blob.Get().Cached()), get(t, who.Get().Cached())
				members, found := get(t, set(0).Get().Cached()), get(t, set(0).ContainsMany("a").Cached())
				equal(t, "results", []any{string(bytes), p.Tags[0], members[0], found[0]}, []any{"abc", "x", "a", true})
				bytes[0], p.Tags[0], members[0], found[0] = '!', "!", "!", false
			}
		},
		"errors are those of a plain read": func(t *T) {
			t.do(nameSet.Add("a"))
			for range 2 {
				t.fails(name.Get().Cached(), tyke.ErrWrongType)
				t.fails(tyke.Each([]int{0, 1}, func(int) tyke.Query[string] { return name.Get() }).Cached(), tyke.ErrWrongType)
			}
			twice(t, nameSet.Len(), 1)
			ended, cancel := context.WithCancel(t.ctx)
			cancel()
			_, err := nameSet.Len().Cached().Do(ended, t.db)
			t.is(err, context.Canceled)
			t.ok(t.db.Close())
			t.fails(nameSet.Len().Cached(), tyke.ErrClosed)
		},
		"no key is read past its deadline": func(t *T) {
			t.do(name.Set("ada", tyke.ExpireIn(150*time.Millisecond)))
			deadline := time.Now().Add(152 * time.Millisecond) // at the latest
			for time.Now().Before(deadline) {
				get(t, name.Get().Or("").Cached())
				time.Sleep(time.Millisecond)
			}
			t.fails(name.Get().Cached(), tyke.ErrNotFound)
		},
		"the clock and sequences are not cached": func(t *T) {
			t.do(name.Set("ada", tyke.ExpireIn(time.Hour)))
			now, ttl := get(t, tyke.Now(name).Cached()), get(t, name.TTL().Cached())
			time.Sleep(5 * time.Millisecond)
			if !get(t, tyke.Now(name).Cached()).After(now) || get(t, name.TTL().Cached()) >= ttl {
				t.Error("time stands still")
			}
			for n := range int64(3) {
				want(t, ids.Next().Cached(), n+1)
			}
		},
		"a range that follows the clock is not cached": func(t *T) {
			t.do(board.AddFromNow(1, 100*time.Millisecond))
			due := board.Count(tyke.Between(tyke.Score(0), tyke.FromNow(0))).Cached()
			t.eventually("the member is due", func() bool { return get(t, due) == 1 })
		},
		"Each may span slots": func(t *T) {
			t.do(spread(2).Set(7))
			all := tyke.Each([]int{1, 2, 3, 2}, func(id int) tyke.Query[int] { return spread(id).Get() })
			twice(t, all, []int{0, 7, 0, 7})
			t.do(spread(3).Set(8))
			twice(t, all, []int{0, 7, 8, 7})
		},
		"Each and View stay snapshots while another DB writes": func(t *T) {
			other := t.another()
			var done atomic.Bool
			var readers sync.WaitGroup
			defer readers.Wait()
			defer done.Store(true)
			for _, both := range []tyke.Query[[]int]{tyke.Each([]int{0, 1}, countOf), tyke.Each([]int{1, 0}, countOf), viewOfBoth} {
				readers.Go(func() {
					for i := 0; !done.Load(); i++ {
						_, _ = countOf(i%2).Cached().Do(t.ctx, t.db) // an entry of another age
						if got, err := both.Cached().Do(t.ctx, t.db); err != nil || got[0] != got[1] {
							t.Errorf("read %v, %v; the two are always equal", got, err)
							return
						}
						time.Sleep(50 * time.Microsecond)
					}
				})
			}
			for range 100 {
				t.do(countOf(0).Cached())
				t.ok(tyke.Atomic(count(0).Incr(1), count(1).Incr(1)).Do(t.ctx, other))
			}
		},
	})
}
