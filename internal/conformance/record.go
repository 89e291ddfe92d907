package conformance

import (
	"context"
	"errors"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/codec"
)

type (
	postal struct {
		City string `tyke:"c"`
		Zip  *int
	}
	profile struct {
		Name   string `redis:"name"`
		Clicks int8
		Home   *postal
		Tags   []string
		Visits map[string]int
		Extra  any
	}
	// slimProfile is what an older program knows of a profile.
	slimProfile struct {
		Name string `redis:"name"`
		Tags []string
	}
	permit int
	author struct {
		tyke.Composite
		Name tyke.Value[string]
	}
	article struct {
		By, Editor author
		Readers    []author
		Mode       permit
		Modes      []permit
		Meta       any
	}
)

var (
	profiles      = tyke.Key1[int, tyke.Record[profile]](newSchema(), "profile:<id>")
	storedProfile = tyke.Key[tyke.Hash[string, string]](newSchema(), "profile:1")

	profileCity   = tyke.Field(func(p *profile) *string { return &p.Home.City })
	profileTags   = tyke.Field(func(p *profile) *[]string { return &p.Tags })
	profileClicks = tyke.NumberField(func(p *profile) *int8 { return &p.Clicks })
	profileVisits = tyke.NumberMapField(func(p *profile) *map[string]int { return &p.Visits })
)

func fullProfile() profile {
	return profile{"ada", 3, &postal{"London", new(1)}, []string{"a"}, map[string]int{"mon": 1, "tue": 2}, map[string]any{"n": int64(1)}}
}

// wantExactly is want, but tells nil from empty.
func wantExactly[V any](t *T, op result[V], v V) {
	t.Helper()
	if got := get(t, op); !reflect.DeepEqual(got, v) {
		t.Errorf("got %#v, want %#v", got, v)
	}
}

// expires checks whether a key has a deadline.
func expires(t *T, ttl tyke.Query[time.Duration], expected bool) {
	t.Helper()
	equal(t, "whether there is a deadline", get(t, ttl) != tyke.Forever, expected)
}

func init() {
	ada := profiles(1)
	slim := tyke.Key[tyke.Record[slimProfile]](newSchema(), "profile:1")
	loose := tyke.Key[tyke.Record[map[string]any]](newSchema(), "loose")
	sparse := tyke.Key[tyke.Record[struct{ P *int }]](newSchema(), "sparse")

	topic("Record", cases{
		"a field write does not revive an expired record": func(t *T) {
			for _, lifetime := range []tyke.KeyOption{tyke.TTL(time.Hour), tyke.SlidingTTL(time.Hour)} {
				r := tyke.Key[tyke.Record[profile]](newSchema(), "expiring", lifetime)
				name := tyke.Fields(func(p *profile) []any { return []any{&p.Name} })
				t.do(tyke.Atomic(r.Save(profile{}), profileClicks(r).Incr(1)))
				t.do(tyke.Atomic(profileTags(r).Delete(), profileClicks(r).Incr(1)))
				wantExactly(t, r.Get(), profile{Clicks: 2})
				t.fails(tyke.Atomic(r.Delete(), profileClicks(r).Incr(1)), tyke.ErrCheckFailed)
				t.do(r.ExpireAt(time.Unix(1, 0)))
				for _, op := range []tyke.Op{
					profileClicks(r).Incr(1), profileCity(r).Set("Bath"), profileVisits(r, "mon").Incr(1), name(r, fullProfile()),
					r.Patch(profile{}, fullProfile()), tyke.Atomic(profileTags(r).Delete(), profileClicks(r).Incr(1)),
				} {
					t.fails(op, tyke.ErrCheckFailed)
				}
				want(t, r.Exists(), false)
			}
		},
		"a missing record is ErrNotFound": func(t *T) {
			t.fails(ada.Get(), tyke.ErrNotFound)
			t.fails(ada.Take(), tyke.ErrNotFound)
			t.fails(ada.Update(func(*profile) error { return nil }), tyke.ErrNotFound)
		},
		"it is a readable hash, and Set leaves nothing stale": func(t *T) {
			t.do(ada.Set(fullProfile()))
			wantExactly(t, ada.Get(), fullProfile())
			want(t, storedProfile.Get(), map[string]string{
				"name": "ada", "Clicks": "3", "Home.c": "London", "Home.Zip": "1",
				"Tags": `["a"]`, "Visits.mon": "1", "Visits.tue": "2", "Extra": `{"n":1}`,
			})
			for _, p := range []profile{{}, {Home: &postal{}, Tags: []string{}, Visits: map[string]int{}}} {
				t.do(ada.Set(p))
				wantExactly(t, ada.Take(), p)
				want(t, ada.Exists(), false)
				t.do(ada.Set(fullProfile()))
			}
		},
		"a record of nothing but nil exists": func(t *T) {
			t.do(sparse.Set(struct{ P *int }{}))
			want(t, sparse.Get(), struct{ P *int }{})
			t.do(sparse.Set(struct{ P *int }{new(1)}, tyke.ExpireIn(time.Hour)))
			t.do(sparse.Update(func(v *struct{ P *int }) error { v.P = nil; return nil }))
			want(t, sparse.Get(), struct{ P *int }{})
			expires(t, sparse.TTL(), true)
		},
		"a map keeps its keys and types": func(t *T) {
			m := map[string]any{"": nil, ".": []byte{0}, "a.b": time.Unix(1, 0).UTC(), "\xff": 1.0, "n": 1}
			t.do(loose.Set(m))
			wantExactly(t, loose.Get(), m)
			entry := tyke.MapField(func(m *map[string]any) *map[string]any { return m })
			wantExactly(t, entry(loose, ".").Get(), any([]byte{0}))
			t.do(loose.Save(map[string]any{"a": true}), entry(loose, "b").Set(uint8(1)))
			wantExactly(t, loose.Get(), map[string]any{"a": true, "b": uint8(1)})
		},
		"a value that cannot be stored writes nothing": func(t *T) {
			bad := profile{Extra: func() {}}
			for _, op := range []tyke.Op{ada.Set(bad), ada.Save(bad), ada.Patch(profile{}, bad)} {
				t.fails(tyke.Atomic(sparse.Set(struct{ P *int }{}), op), tyke.ErrInvalid)
			}
			want(t, sparse.Exists(), false)
		},
		"a field with a binary form is stored in it": func(t *T) {
			type page struct{ Link url.URL }
			pages := tyke.Key[tyke.Record[page]](newSchema(), "profile:1")
			t.do(storedProfile.Set(map[string]string{"Link": "/a?b"}))
			wantExactly(t, pages.Get(), page{url.URL{Path: "/a", RawQuery: "b"}})
		},
		"a damaged field loses nothing": func(t *T) {
			t.do(storedProfile.Set(map[string]string{"Clicks": "300", "name": "ada"}))
			_, err := try(t, ada.Take())
			e, ok := errors.AsType[*tyke.DecodeError](err)
			if !ok || string(e.Raw) != "300" || len(e.All) != 4 || !strings.Contains(e.Error(), `field "Clicks"`) {
				t.Errorf("got %v", err)
			}
		},
		"fields are values and numbers": func(t *T) {
			t.fails(profileCity(ada).Get(), tyke.ErrNotFound)
			want(t, profileClicks(ada).Incr(127), 127)
			t.fails(profileClicks(ada).Incr(1), tyke.ErrOverflow)
			t.do(tyke.Atomic(profileCity(ada).Set("Bath"), profileTags(ada).Set([]string{"x"}), profileVisits(ada, "a.b").Incr(2)))
			wantExactly(t, ada.Get(), profile{Clicks: 127, Home: &postal{City: "Bath"}, Tags: []string{"x"}, Visits: map[string]int{"a.b": 2}})
			t.fails(profileCity(ada).Expire(time.Hour), tyke.ErrInvalid)
			equal(t, "handles compare", profileCity(ada) == profileCity(profiles(1)), true)
			t.fails(tyke.Field(func(p *profile) **postal { return &p.Home })(ada).Get(), tyke.ErrInvalid)
		},
		"Fields writes the chosen fields only": func(t *T) {
			write := tyke.Fields(func(p *profile) []any { return []any{&p.Name, &p.Tags, &p.Visits} })
			t.do(ada.Set(fullProfile(), tyke.ExpireIn(time.Hour)), write(ada, profile{Name: "bob", Clicks: 9, Visits: map[string]int{"wed": 3}}))
			expected := fullProfile()
			expected.Name, expected.Tags, expected.Visits = "bob", nil, map[string]int{"wed": 3}
			wantExactly(t, ada.Get(), expected)
			expires(t, ada.TTL(), true)
		},
		"Save and Update keep the deadline and unknown fields": func(t *T) {
			t.do(ada.Set(fullProfile(), tyke.ExpireIn(time.Hour)), slim.Save(slimProfile{Name: "b"}))
			want(t, slim.Update(func(p *slimProfile) error { p.Name += "ob"; return nil }), slimProfile{Name: "bob"})
			expected := fullProfile()
			expected.Name, expected.Tags = "bob", nil
			wantExactly(t, ada.Get(), expected)
			t.do(ada.Save(profile{}))
			wantExactly(t, ada.Get(), profile{})
			expires(t, ada.TTL(), true)
			t.do(ada.Set(profile{}))
			expires(t, ada.TTL(), false)
		},
		"an older program keeps unknown fields inside slices and maps": olderProgramsKeepNestedFields,
		"Patch leaves a field that another writer changed": func(t *T) {
			after := fullProfile()
			after.Name, after.Home = "bob", nil
			t.do(ada.Set(fullProfile()), profileClicks(ada).Incr(1), ada.Patch(fullProfile(), after))
			after.Clicks++
			wantExactly(t, ada.Get(), after)
		},
		"Draft gives two values that share nothing": func(t *T) {
			t.do(ada.Set(fullProfile()))
			want(t, tyke.Compute(func(ctx context.Context, r tyke.Reader) ([2]int, tyke.Op, error) {
				d, err := ada.Draft().Do(ctx, r)
				if err != nil {
					return [2]int{}, nil, err
				}
				d.After.Visits["mon"]++
				return [2]int{d.Before.Visits["mon"], d.After.Visits["mon"]}, ada.Patch(d.Before, d.After), nil
			}), [2]int{1, 2})
			want(t, profileVisits(ada, "mon").Get(), 2)
		},
		"racing updates all count": func(t *T) {
			t.do(ada.Set(fullProfile()))
			var writers sync.WaitGroup
			for range 20 {
				writers.Go(func() {
					_, err := try(t, ada.Update(func(p *profile) error { p.Visits["mon"]++; return nil }))
					t.is(err, nil)
				})
			}
			writers.Wait()
			want(t, profileVisits(ada, "mon").Get(), 21)
		},
		"a map of 20,000 entries": func(t *T) {
			t.large()
			p := profile{Visits: map[string]int{}}
			for i := range 20_000 {
				p.Visits[strconv.Itoa(i)] = i
			}
			t.do(ada.Set(p))
			wantExactly(t, ada.Get(), p)
			t.do(ada.Save(fullProfile()))
			wantExactly(t, ada.Get(), fullProfile())
		},
		"the schema's codecs and references apply at any depth": recordsUseTheSchema,
		"the zero Record names no key": func(t *T) {
			var r tyke.Record[profile]
			for _, op := range []tyke.Op{
				r.Get(), r.Set(profile{}), r.Save(profile{}), r.Patch(profile{}, profile{}),
				r.Update(nil), profileCity(r).Set(""), profileVisits(r, "").Incr(1),
			} {
				t.fails(op, tyke.ErrInvalid)
			}
		},
	})
}

func recordsUseTheSchema(t *T) {
	octal := codec.New("octal",
		func(p permit) ([]byte, error) { return strconv.AppendInt(nil, int64(p), 8), nil },
		func(text []byte) (permit, error) {
			n, err := strconv.ParseInt(string(text), 8, 0)
			return permit(n), err
		})
	s := newSchema(tyke.TypeCodec(octal), tyke.DynamicType[permit]("permit"))
	post := tyke.Key[tyke.Record[article]](s, "profile:1")
	authors := tyke.Key1[int, author](s, "author:<id>")

	a := article{By: authors(7), Readers: []author{authors(8), {}}, Mode: 0o644, Modes: []permit{0o10}, Meta: permit(0o7)}
	t.do(post.Set(a))
	wantExactly(t, post.Get(), a)
	want(t, storedProfile.Get(), map[string]string{
		"By": "7", "Readers": `["8",null]`, "Mode": "644", "Modes": `["10"]`, "Meta": `{"$permit":"7"}`,
	})
	mode := func(a *article) *permit { return &a.Mode }
	want(t, tyke.Field(mode)(post).Get(), 0o644)
	t.fails(tyke.NumberField(mode)(post).Incr(1), tyke.ErrInvalid)
}

func olderProgramsKeepNestedFields(t *T) {
	type (
		item struct {
			Count int
			Note  string
		}
		slimItem struct{ Count int }
		order    struct {
			Items []item
			Gifts map[string]item
		}
		slimOrder struct {
			Items []slimItem
			Gifts map[string]slimItem
		}
	)
	newer := tyke.Key[tyke.Record[order]](newSchema(), "order")
	older := tyke.Key[tyke.Record[slimOrder]](newSchema(), "order")
	update := func(change func(*slimOrder)) tyke.Op {
		return older.Update(func(o *slimOrder) error { change(o); return nil })
	}
	o := order{[]item{{1, "a"}, {2, "b"}, {2, "c"}, {3, ""}}, map[string]item{"x": {1, "x"}, "y": {2, "y"}}}
	t.do(newer.Set(o))
	t.do(older.Save(get(t, older.Get())))
	wantExactly(t, newer.Get(), o)

	t.do(update(func(o *slimOrder) { o.Items, o.Gifts = o.Items[1:], map[string]slimItem{"x": {5}} }))
	t.do(update(func(o *slimOrder) { o.Items = append([]slimItem{{9}}, o.Items[0], o.Items[1], slimItem{4}) }))
	o = order{[]item{{9, ""}, {2, "b"}, {2, "c"}, {4, ""}}, map[string]item{"x": {5, "x"}}}
	wantExactly(t, newer.Get(), o)

	t.fails(update(func(o *slimOrder) { o.Items[1].Count++ }), tyke.ErrInvalid)
	wantExactly(t, newer.Get(), o)

	t.do(tyke.Atomic(newer.Set(o), older.Patch(slimOrder{}, slimOrder{Items: []slimItem{{2}}})))
	equal(t, "the items after two writes in a step", get(t, newer.Get()).Items, []item{{2, "b"}})
}
