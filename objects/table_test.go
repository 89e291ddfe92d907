package objects_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/internal/testserver"
	"github.com/tyke-kv/tyke/objects"
)

func TestLifeOfAnObject(t *testing.T) {
	bothLayouts(t, func(f fixture, layout objects.Option) {
		posts, _ := forum(layout)
		lists(f, posts)
		first := run(f, posts.Create(func(p post) tyke.Op { return tyke.Atomic(p.Title.Set("How?"), p.Score.Incr(2), p.Tags.Add("go")) }))
		equal(f, first, posts.At(1))
		equal(f, get(f, first.Title.Get()), "How?")
		empty := run(f, posts.Create(nil))
		equal(f, get(f, empty.Exists()), true)

		stray := posts.At(-7)
		equal(f, get(f, stray.Exists()), false)
		f.do(stray.Score.Incr(1), stray.MustNotExist())
		equal(f, get(f, stray.HasData()), true)
		lists(f, posts, 1, 2)
		f.do(posts.Insert(-7, nil), stray.Score.MustEqual(1))
		f.fails(tyke.ErrExists, posts.Insert(-7, func(p post) tyke.Op { return p.Score.Incr(1) }))
		f.fails(tyke.ErrOverflow, posts.Create(func(p post) tyke.Op { return tyke.Atomic(p.Score.Set(math.MaxInt32), p.Score.Incr(1)) }))
		lists(f, posts, -7, 1, 2)

		equal(f, run(f, first.Delete()), true)
		equal(f, run(f, first.Delete()), false)
		f.do(first.MustNotExist())
		lists(f, posts, -7, 2)
		f.fails(nil, stray.Delete(), posts.Insert(-7, func(p post) tyke.Op { return p.Score.Incr(5) }))
		equal(f, get(f, stray.Score.Get()), 5)
		lists(f, posts, -7, 2)
	})
}

func TestALateWriteRevivesNothing(t *testing.T) {
	everywhere(t, func(f fixture) {
		table := visits(objects.SlidingTTL(time.Hour))
		deleted, expired := run(f, table.Create(nil)), run(f, table.Create(nil))
		f.do(deleted.MustExist(), deleted.Delete(), expired.ExpireAt(time.Unix(1, 0)))
		for _, v := range []visit{deleted, expired} {
			f.fails(tyke.ErrCheckFailed, v.MustExist(), v.Page.Set("/"))
			equal(f, get(f, v.HasData()), false)
			f.do(v.Page.Set("/"), v.Trail.PushBack("/"), v.Touch(), v.MustNotExist())
			equal(f, get(f, v.Exists()), false)
			f.fails(tyke.ErrCheckFailed, v.MustExist())
		}
		lists(f, table)
	})
}

func TestRisingIDsPassGivenOnes(t *testing.T) {
	bothLayouts(t, func(f fixture, layout objects.Option) {
		posts, _ := forum(layout)
		f.do(posts.At(1).Score.Incr(1), posts.At(2).Tags.Add("stray"))
		for id := range int64(18) {
			f.do(posts.Insert(3+id, nil))
		}
		if p := run(f, posts.Create(nil)); p.ID() <= 20 {
			f.Fatalf("the id %d was taken", p.ID())
		}
		equal(f, get(f, posts.Len()), 19)
	})
}

func TestRacingCreationsDoNotCollide(t *testing.T) {
	bothLayouts(t, func(f fixture, layout objects.Option) {
		posts, _ := forum(layout)
		var (
			rivals sync.WaitGroup
			mu     sync.Mutex
			ids    []int64
		)
		fill := func(p post) tyke.Op { return p.Score.Incr(1) }
		dbs := []*tyke.DB{f.db, f.data.Open(f)}
		for i := range 6 {
			rivals.Go(func() {
				for n := range int64(8) {
					create := posts.Create(fill)
					if i%3 == 0 {
						create = posts.Insert(1+4*n, fill)
					}
					p, err := create.Do(f.ctx, dbs[i%2])
					mu.Lock()
					if err == nil {
						ids = append(ids, p.ID())
					} else if i%3 != 0 || !errors.Is(err, tyke.ErrExists) {
						f.Error(err)
					}
					mu.Unlock()
				}
			})
		}
		rivals.Wait()
		slices.Sort(ids)
		lists(f, posts, ids...)
		for _, id := range ids {
			equal(f, get(f, posts.At(id).Score.Get()), 1)
		}
	})
}

func TestCreationsCompose(t *testing.T) {
	everywhere(t, func(f fixture) {
		app := tyke.NewSchema("{app}")
		posts, people := objects.Define[int64, post](app, "post"), objects.Define[int64, person](app, "person")
		var ada person
		f.fails(nil, posts.Create(nil), people.Create(func(author person) tyke.Op {
			return posts.Create(func(p post) tyke.Op { return tyke.Atomic(p.Author.Set(author), author.Posts.Add(p)) })
		}).Into(&ada))
		lists(f, posts, 1, 2)
		equal(f, get(f, get(f, ada.Posts.Get())[0].Author.Get()), ada)
	})
}

func TestListingMergesPages(t *testing.T) {
	t.Parallel()
	for _, n := range []int{1, 3, 256} {
		f := newFixture(t, testbackend.MemorySlots.New(t))
		posts, _ := forum(objects.Partitions(n))
		ids := []int64{math.MinInt64}
		for id := range int64(2000) {
			ids = append(ids, 256*id-5000)
		}
		for _, id := range append(ids, math.MaxInt64) {
			f.do(posts.Insert(id, nil))
		}
		lists(f, posts, append(ids, math.MaxInt64)...)
		for p, err := range posts.Scan(f.ctx, f.db) { // deleting moves no cursor
			f.is(err, nil)
			if p.ID() == math.MaxInt64 {
				break
			}
			f.do(p.Delete())
		}
		lists(f, posts, math.MaxInt64)
	}
}

func TestKindsOfID(t *testing.T) {
	t.Parallel()
	f, app := newFixture(t, testbackend.MemorySlots.New(t)), tyke.NewSchema("app")

	named := visits(objects.Partitions(3))
	odd := []string{"", "%", "1", "a:Trail", "a:b", "{x}", "\xff"}
	for _, id := range odd[3:] {
		f.do(named.Insert(id, nil))
	}
	f.do(named.Insert("", nil), named.Insert("%", nil), named.Create(nil))
	lists(f, named, odd...)

	type token struct{ objects.Identity[uuid.UUID] }
	tokens := objects.Define[uuid.UUID, token](app, "token")
	a, b := run(f, tokens.Create(nil)), run(f, tokens.Create(nil))
	equal(f, a.ID().Version(), 7)
	lists(f, tokens, a.ID(), b.ID())

	type seat struct{ objects.Identity[uint8] }
	seats := objects.Define[uint8, seat](app, "seat")
	for range math.MaxUint8 {
		f.do(seats.Create(nil))
	}
	f.fails(tyke.ErrOverflow, seats.Create(nil))
	equal(f, get(f, seats.Len()), math.MaxUint8)
}

func TestReferences(t *testing.T) {
	bothLayouts(t, func(f fixture, layout objects.Option) {
		posts, people := forum(layout)
		p, ada := posts.At(42), people.At(0)
		equal(f, get(f, p.Editor.Get()), person{})
		f.do(p.Author.Set(ada), p.Editor.Set(ada), ada.Posts.Add(p), ada.Votes.At(p).Set(1), ada.Pinned.Append(p))
		equal(f, get(f, p.Author.Get()), ada)
		equal(f, get(f, p.Editor.Get()), ada)
		equal(f, get(f, ada.Posts.Get())[0], p)
		equal(f, get(f, ada.Votes.Get())[posts.At(42)], 1)
		equal(f, get(f, ada.Pinned.At(0).Get()), p)

		others, _ := forum(layout)
		equal(f, p == others.At(42), false)
		f.fails(tyke.ErrInvalid, ada.Posts.Add(others.At(42)))
		f.fails(tyke.ErrInvalid, ada.Posts.Add(post{}))
		f.fails(tyke.ErrInvalid, post{}.Delete())
		equal(f, post{}.ID(), 0)
	})
}

func TestTenants(t *testing.T) {
	everywhere(t, func(f fixture) {
		type page struct {
			objects.Identity[int64]
			Views tyke.Number[int32] `tyke:",compact"`
			Link  tyke.Value[page]
		}
		pagesOf := objects.DefinePer[string, int64, page](tyke.NewSchema("app"), "page:<site>")
		a, b := pagesOf("a:1"), pagesOf("")
		target := run(f, a.Create(func(p page) tyke.Op { return p.Views.Incr(3) }))
		f.do(a.Create(nil), b.Create(func(p page) tyke.Op { return p.Link.Set(target) }))
		equal(f, get(f, b.At(1).Link.Get()), pagesOf("a:1").At(1))
		equal(f, get(f, b.At(1).Views.Get()), 0)
		f.do(b.At(2).Delete(), target.Delete())
		lists(f, a, 2)
		lists(f, b, 1)
		if f.data.Backend.Cluster {
			f.fails(tyke.ErrCrossSlot, a.At(1).Views.Incr(1), b.At(1).Views.Incr(1))
		}
	})
}

func TestTenantsArePartitionedAndListed(t *testing.T) {
	type page struct {
		objects.Identity[int64]
		Views tyke.Number[int32] `tyke:",compact"`
		Link  tyke.Value[page]
	}
	program := func(options ...objects.Option) objects.Tenants[string, int64, page] {
		return objects.DefinePer[string, int64, page](tyke.NewSchema("app"), "page:<site>", options...)
	}
	bothLayouts(t, func(f fixture, layout objects.Option) {
		pagesOf, sites := program(layout), []string{"", "a", "a:1", "a}:1"}
		for _, site := range sites {
			for _, id := range []int64{10, -1, 2, -10} {
				f.do(pagesOf(site).Insert(id, func(p page) tyke.Op { return p.Link.Set(pagesOf("a:1").At(id)) }))
			}
			f.do(pagesOf(site).Create(func(p page) tyke.Op { return p.Views.Incr(1) }), pagesOf(site).At(2).Delete())
			lists(f, pagesOf(site), -10, -1, 1, 10)
			equal(f, get(f, pagesOf(site).At(1).Views.Get()), 1)
			equal(f, get(f, pagesOf(site).At(-10).Link.Get()), pagesOf("a:1").At(-10))
		}
		var found []string
		for site, err := range pagesOf.Scan(f.ctx, f.db) {
			f.is(err, nil)
			found = append(found, site)
		}
		equal(f, fmt.Sprintf("%q", slices.Compact(slices.Sorted(slices.Values(found)))), fmt.Sprintf("%q", sites))
		f.fails(objects.ErrPartitions, program(objects.Partitions(2))("a").At(1).Views.Get())
	})
}

func TestAnotherNumberOfPartitionsIsRefused(t *testing.T) {
	everywhere(t, func(f fixture) {
		posts, _ := forum(objects.Partitions(4))
		f.do(posts.At(1).Title.Set("kept"))
		for _, n := range []int{1, 8} {
			wrong, _ := forum(objects.Partitions(n))
			p := wrong.At(1)
			for _, op := range []tyke.Op{p.Title.Get(), p.Score.Incr(1), p.Title.MustNotExist(), p.Delete(), wrong.Create(nil), wrong.Len()} {
				f.fails(objects.ErrPartitions, op)
			}
			var errs []error
			for _, err := range wrong.Scan(f.ctx, f.db) {
				errs = append(errs, err)
			}
			f.is(errors.Join(errs...), objects.ErrPartitions)
		}
		equal(f, get(f, posts.At(1).Title.Get()), "kept")
	})
}

func TestRoundTrips(t *testing.T) {
	if testserver.IsKvrocks() {
		t.Skip("Kvrocks cannot reset its statistics")
	}
	t.Parallel()
	data := testbackend.Redis.New(t)
	proxy := testserver.NewProxy(t, testserver.SharedRedis(t).Addr)
	data.URL = proxy.URL(data.URL)
	f := newFixture(t, data)
	posts, _ := forum()
	p, ids := posts.At(1), make([]int64, 10_000)
	for i := range ids {
		ids[i] = int64(i)
	}
	for name, c := range map[string]struct {
		op    tyke.Op
		trips int
	}{
		"several fields":       {tyke.Atomic(p.Title.Get().Or(""), p.Score.Get(), p.Tags.Get()), 1},
		"a checked increment":  {tyke.Atomic(p.Score.AtLeast(0), p.Score.Incr(1), p.Score.Incr(1)), 1},
		"a delete, a creation": {tyke.Atomic(p.Delete(), posts.Insert(1, nil)), 1},
		"a count":              {posts.Len(), 1},
		"a new id":             {posts.Create(nil), 3},
	} {
		f.do(posts.Create(nil), c.op) // the scripts are loaded, and the partitions known
		fewest := math.MaxInt         // the client's own pings may come between
		for range 3 {
			before := proxy.RoundTrips()
			f.do(c.op)
			fewest = min(fewest, proxy.RoundTrips()-before)
		}
		if fewest != c.trips {
			t.Errorf("%s: %d round trips, want %d", name, fewest, c.trips)
		}
	}

	// A request this long reaches the proxy in pieces, so count the server's steps.
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	data = testbackend.Redis.New(t)
	data.URL = server.URL()
	f = newFixture(t, data)
	f.do(posts.At(9999).Score.Set(7), p.Score.Get())
	_, err := server.Do("CONFIG", "RESETSTAT")
	f.is(err, nil)
	scores := get(f, tyke.Each(ids, func(id int64) tyke.Query[int32] { return posts.At(id).Score.Get() }))
	equal(f, scores[9999], 7)
	stats, err := server.Do("INFO", "commandstats")
	if f.is(err, nil); !strings.Contains(fmt.Sprint(stats), "cmdstat_exec:calls=1,") {
		t.Errorf("10,000 reads were not one step: %v", stats)
	}
}

//tykevet:ignore the mistakes must panic too
func TestMistakesPanicAtDeclaration(t *testing.T) {
	t.Parallel()
	type (
		clashing struct {
			objects.Identity[int64]
			Title tyke.Value[string] `tyke:"t"`
			Total tyke.Number[int32] `tyke:"t,compact"`
		}
		nesting struct {
			objects.Identity[int64]
			Author person
		}
		compactText struct {
			objects.Identity[int64]
			Title tyke.Value[string] `tyke:",compact"`
		}
		compactSet struct {
			objects.Identity[int64]
			Tags tyke.Set[string] `tyke:",compact"`
		}
		compactByName struct {
			objects.Identity[string]
			Score tyke.Number[int32] `tyke:",compact"`
		}
		byFloat struct{ objects.Identity[float64] }
		plain   struct {
			tyke.Composite
			Score tyke.Number[int32] `tyke:",compact"`
		}
	)
	for cause, declare := range map[string]func(*tyke.Schema){
		`stored name "t"`:       func(s *tyke.Schema) { objects.Define[int64, clashing](s, "table") },
		"must be a tyke.Value":  func(s *tyke.Schema) { objects.Define[int64, nesting](s, "table") },
		"no fixed size":         func(s *tyke.Schema) { objects.Define[int64, compactText](s, "table") },
		"cannot be compact":     func(s *tyke.Schema) { objects.Define[int64, compactSet](s, "table") },
		"is an integer, stored": func(s *tyke.Schema) { objects.Define[string, compactByName](s, "table") },
		"not float64":           func(s *tyke.Schema) { objects.Define[float64, byFloat](s, "table") },
		"needs objects.Define":  func(s *tyke.Schema) { tyke.Key1[string, visit](s, "table:<id>") },
		"a hash tag and then":   func(s *tyke.Schema) { tyke.Key1[int64, plain](s, "table:<id>") },
		"cannot expire":         func(s *tyke.Schema) { objects.Define[int64, post](s, "table", objects.Expirable()) },
		"0 partitions":          func(s *tyke.Schema) { objects.Define[int64, post](s, "table", objects.Partitions(0)) },
		"on one slot":           func(s *tyke.Schema) { objects.Define[int64, post](s, "{table}", objects.Partitions(2)) },
		"0 placeholders":        func(s *tyke.Schema) { objects.DefinePer[int, int64, post](s, "table") },
		"overlaps": func(s *tyke.Schema) {
			objects.Define[int64, post](s, "table")
			tyke.Key[tyke.Value[string]](s, "{table}:3:Score:page")
		},
		"in an Array": func(s *tyke.Schema) {
			objects.Define[int64, person](s, "person")
			objects.DefinePer[int, int64, post](s, "table:<t>")
		},
	} {
		t.Run(cause, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, cause) || !strings.Contains(got, "table") {
					t.Errorf("the panic %q should name the table and the cause", got)
				}
			}()
			declare(tyke.NewSchema("app"))
		})
	}
}
