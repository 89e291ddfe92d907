package conformance

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tyke-kv/tyke"
)

// giving returns a loader that has its answer at once.
func giving[V any](v V, err error) func(context.Context) (V, error) {
	return func(context.Context) (V, error) { return v, err }
}

type loadable[V any] interface {
	GetOrLoad(context.Context, *tyke.DB, func(context.Context) (V, error)) (V, error)
}

// loads checks what GetOrLoad returns if the source holds offered.
func loads[V any](t *T, key loadable[V], offered, wanted V) {
	t.Helper()
	got, err := key.GetOrLoad(t.ctx, t.db, giving(offered, nil))
	t.ok(err)
	equal(t, "GetOrLoad", got, wanted)
}

func init() {
	type user struct {
		Name  string
		Karma int
	}
	const lease = 300 * time.Millisecond
	s := tyke.NewSchema("load") // without a hash tag
	var (
		name   = tyke.Key1[int, tyke.Value[string]](s, "name:<id>", tyke.TTL(time.Hour), tyke.Loadable(tyke.MissTTL(time.Hour), tyke.LeaseTime(time.Hour)))
		brief  = tyke.Key[tyke.Value[string]](s, "brief", tyke.Loadable(tyke.MissTTL(50*time.Millisecond)))
		leased = tyke.Key[tyke.Value[string]](s, "leased", tyke.Loadable(tyke.LeaseTime(lease)))
		users  = tyke.Key1[int, tyke.Record[user]](s, "user:<id>", tyke.Loadable(tyke.LeaseTime(time.Hour)))
		plain  = tyke.Key[tyke.Value[string]](s, "plain")
		karma  = tyke.NumberField(func(u *user) *int { return &u.Karma })

		// The same keys, as a client sees them that knows nothing of loading.
		foreign = tyke.Key1[string, tyke.Value[string]](tyke.NewSchema(""), "<key...>")
	)
	errSource := errors.New("the source is down")
	missing := func(t *T, key tyke.Value[string], offered string, answer error) {
		t.Helper()
		_, err := key.GetOrLoad(t.ctx, t.db, giving(offered, answer))
		t.is(err, tyke.ErrNotFound)
	}
	// overtaken runs a load during which another DB writes.
	overtaken := func(t *T, key tyke.Value[string], answer error, writes ...tyke.Op) {
		t.Helper()
		other := t.another()
		got, err := key.GetOrLoad(t.ctx, t.db, func(ctx context.Context) (string, error) {
			for _, write := range writes {
				t.ok(run(ctx, other, write))
			}
			return "stale", answer
		})
		t.is(err, answer)
		equal(t, "the loader's own result", got, "stale")
	}

	topic("GetOrLoad", cases{
		"it loads once, and stores under the declared TTL": func(t *T) {
			loads(t, name(1), "ada", "ada")
			loads(t, name(1), "bob", "ada")
			want(t, name(1).Get(), "ada")
			if ttl := get(t, name(1).TTL()); ttl > time.Hour {
				t.Errorf("the TTL is %v", ttl)
			}
			loads(t, users(1), user{"ada", 1}, user{"ada", 1})
			loads(t, users(1), user{"bob", 2}, user{"ada", 1})
			want(t, foreign("load:{name:1}").Get(), "ada")
			want(t, foreign("load:{name:1}:load").Exists(), false)
		},
		"it refuses a key that is not Loadable": func(t *T) {
			for _, key := range []tyke.Value[string]{plain, {}, tyke.Field(func(u *user) *string { return &u.Name })(users(1))} {
				_, err := key.GetOrLoad(t.ctx, t.db, giving("ada", nil))
				t.is(err, tyke.ErrInvalid)
			}
		},
		"of many callers on several DBs, one loads": func(t *T) {
			var calls atomic.Int32
			var callers sync.WaitGroup
			for _, db := range []*tyke.DB{t.db, t.another(), t.another()} {
				for range 8 {
					callers.Go(func() {
						got, err := users(1).GetOrLoad(t.ctx, db, func(context.Context) (user, error) {
							time.Sleep(50 * time.Millisecond)
							return user{"ada", int(calls.Add(1))}, nil
						})
						if err != nil || got != (user{"ada", 1}) {
							t.Errorf("got %v, %v", got, err)
						}
					})
				}
			}
			callers.Wait()
			equal(t, "loads", calls.Load(), 1)
		},
		"a miss is remembered until a write or a delete, and only GetOrLoad sees that": func(t *T) {
			missing(t, name(1), "", tyke.ErrNotFound)
			missing(t, name(1), "ada", nil)
			want(t, foreign("load:{name:1}:load").Get(), "missing")
			t.fails(name(1).Get(), tyke.ErrNotFound)
			want(t, name(1).Exists(), false)
			for id, err := range name.Scan(t.ctx, t.db) {
				t.Errorf("Scan yields %v, %v", id, err)
			}
			want(t, name(1).Delete(), false)
			loads(t, name(1), "ada", "ada")

			missing(t, name(2), "", tyke.ErrNotFound)
			t.do(name(2).Set("bob"), foreign(name(2).Key()).Delete())
			loads(t, name(2), "eve", "eve")
		},
		"a miss is remembered no longer than MissTTL": func(t *T) {
			missing(t, brief, "", tyke.ErrNotFound)
			time.Sleep(60 * time.Millisecond)
			loads(t, brief, "ada", "ada")
			missing(t, leased, "", tyke.ErrNotFound)
			loads(t, leased, "ada", "ada")
		},
		"a delete during the load wins, though there is nothing to delete": func(t *T) {
			overtaken(t, name(1), nil, name(1).Delete())
			t.fails(name(1).Get(), tyke.ErrNotFound)
			overtaken(t, name(1), tyke.ErrNotFound, tyke.Pipeline(name(1).Delete()))
			loads(t, name(1), "ada", "ada")
		},
		"a write during the load wins": func(t *T) {
			overtaken(t, name(1), nil, name(1).Set("new"))
			overtaken(t, name(2), nil, foreign(name(2).Key()).Set("new"))
			overtaken(t, name(3), nil, name(3).Set("new"), foreign(name(3).Key()).Delete())
			want(t, tyke.Each([]int{1, 2, 3}, func(id int) tyke.Query[string] { return name(id).Get().Or("") }), []string{"new", "new", ""})
			want(t, foreign("load:{name:2}:load").Exists(), false)

			_, err := users(1).GetOrLoad(t.ctx, t.db, func(ctx context.Context) (user, error) {
				return user{"stale", 0}, tyke.Atomic(karma(users(1)).Delete()).Do(ctx, t.db)
			})
			t.ok(err)
			t.fails(users(1).Get(), tyke.ErrNotFound)
		},
		"a part of a record does not pass for a loaded one": func(t *T) {
			ada := users(1)
			userName := tyke.Field(func(u *user) *string { return &u.Name })
			setKarma := tyke.Fields(func(u *user) []any { return []any{&u.Karma} })
			parts := []tyke.Op{
				karma(ada).Incr(1), karma(ada).Set(5), karma(ada).Swap(6), userName(ada).SetIfAbsent("x"),
				ada.Patch(user{}, user{Karma: 7}), setKarma(ada, user{Karma: 8}),
			}
			for _, part := range parts {
				t.fails(tyke.Atomic(part), tyke.ErrCheckFailed)
			}
			t.do(tyke.Atomic(ada.Patch(user{}, user{}), users(2).Save(user{"bob", 1}), karma(users(2)).Incr(1)))
			want(t, users(2).Get(), user{"bob", 2})

			got, err := ada.GetOrLoad(t.ctx, t.db, func(context.Context) (user, error) { return user{"ada", 3}, nil })
			t.ok(err)
			equal(t, "the loaded record", got, user{"ada", 3})
			want(t, karma(ada).Incr(1), 4)
			t.do(tyke.Atomic(parts...))
			want(t, ada.Get(), user{"ada", 8})
			t.fails(tyke.Atomic(ada.Delete(), karma(ada).Incr(1)).Else(errSource), errSource)
			t.do(tyke.Atomic(karma(ada).Delete(), karma(ada).Incr(1)))
			want(t, ada.Get(), user{"ada", 1})
		},
		"a loader that was overtaken leaves the next one's lease alone": func(t *T) {
			_, err := name(1).GetOrLoad(t.ctx, t.db, func(context.Context) (string, error) {
				t.do(name(1).Delete(), foreign("load:{name:1}:load").Set("the next token"))
				return "stale", nil
			})
			t.ok(err)
			want(t, foreign("load:{name:1}:load").Get(), "the next token")
			want(t, name(1).Exists(), false)
		},
		"an error, a panic or a cancellation frees the lease": func(t *T) {
			_, err := name(1).GetOrLoad(t.ctx, t.db, giving("", errSource))
			t.is(err, errSource)
			func() {
				defer func() { equal(t, "the panic", recover(), any("boom")) }()
				_, _ = name(1).GetOrLoad(t.ctx, t.db, func(context.Context) (string, error) { panic("boom") })
			}()
			ctx, cancel := context.WithCancel(t.ctx)
			got, err := name(1).GetOrLoad(ctx, t.db, func(context.Context) (string, error) { cancel(); return "late", nil })
			t.is(err, context.Canceled)
			equal(t, "the result that could not be stored", got, "late")
			loads(t, name(1), "ada", "ada")
		},
		"a waiter honours its context": func(t *T) {
			t.do(foreign("load:{name:1}:load").Set("a token"))
			ctx, cancel := context.WithTimeout(t.ctx, 30*time.Millisecond)
			defer cancel()
			_, err := name(1).GetOrLoad(ctx, t.db, giving("ada", nil))
			t.is(err, context.DeadlineExceeded)
		},
		"the lease of a crashed loader runs out": func(t *T) {
			if t.backend.Exclusive {
				t.Skip("no other DB outlives this one")
			}
			other := t.another()
			_, err := leased.GetOrLoad(t.ctx, other, func(context.Context) (string, error) { return "lost", other.Close() })
			t.is(err, tyke.ErrClosed)
			loads(t, leased, "ada", "ada")
		},
		"a live loader renews its lease": func(t *T) {
			state := foreign("load:{leased}:load")
			renewed := false
			for !renewed && t.ctx.Err() == nil { // a starved process can lose its lease, and tries again
				_, err := leased.GetOrLoad(t.ctx, t.db, func(context.Context) (string, error) {
					time.Sleep(lease * 3 / 2)
					renewed = get(t, state.Exists())
					return "", errSource
				})
				t.is(err, errSource)
			}
		},
	})
}
