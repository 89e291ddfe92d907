package conformance

import (
	"time"

	"github.com/tyke-kv/tyke"
)

type visitor struct {
	tyke.Composite
	Name   tyke.Value[string] `tyke:"n"`
	Clicks tyke.Number[int]
	Songs  tyke.Set[int]
	Recent tyke.List[int]
	Home   visitorHome
}

type visitorHome struct {
	tyke.Composite
	City tyke.Value[string]
	Keys tyke.Set[int]
}

// fill writes every part.
func (v visitor) fill() tyke.Action {
	return tyke.Atomic(v.Name.Set("ada"), v.Clicks.Incr(1), v.Songs.Add(1), v.Recent.PushBack(1), v.Home.City.Set("Oslo"), v.Home.Keys.Add(1))
}

// sharesDeadline checks that all parts expire at one instant, about d from now.
func (v visitor) sharesDeadline(t *T, d time.Duration, rule string) {
	t.Helper()
	t.lives(v, d, rule)
	left := get(t, tyke.Each([]expiring{v, v.Name, v.Songs, v.Recent, v.Home.Keys}, expiring.TTL))
	equal(t, rule+": the parts' times to live", left, upTo(len(left), func(int) time.Duration { return left[0] }))
}

func init() {
	const hour, day = time.Hour, 24 * time.Hour
	declare := func(options ...tyke.KeyOption) tyke.Family[int, visitor] {
		return tyke.Key1[int, visitor](newSchema(), "visitor:<id>", options...)
	}
	v, neighbour := declare()(1), declare()(2)

	topic("Composite", cases{
		"Exists and Delete cover every part": everyWay(func(t *T) {
			t.do(neighbour.fill())
			for _, write := range []tyke.Op{v.Clicks.Incr(1), v.Recent.PushBack(1), v.Home.Keys.Add(1), v.fill()} {
				t.do(v.MustNotExist(), write, v.MustExist())
				t.fails(v.MustNotExist(), tyke.ErrCheckFailed)
				want(t, v.Exists(), true)
				want(t, v.Delete(), true)
				want(t, v.Exists(), false)
			}
			want(t, v.Delete(), false)
			want(t, v.Home.Keys.Len(), 0)
			want(t, neighbour.Name.Get(), "ada")
		}),
		"a nested composite covers its own parts only": everyWay(func(t *T) {
			t.do(v.fill(), v.Home.MustExist())
			want(t, v.Home.Delete(), true)
			want(t, v.Home.Exists(), false)
			t.blames(t.fails(v.Home.MustExist(), tyke.ErrCheckFailed), v.Home)
			misses(t, v.Home.City.Get())
			want(t, v.Name.Get(), "ada")
			t.do(v.Home.City.Set("Rome"), v.Home.MustExist())
		}),
		"the parts share a slot without a hash tag in the pattern": func(t *T) {
			visitors := tyke.Key1[string, visitor](tyke.NewSchema("untagged"), "visitor:<id>", tyke.TTL(day))
			for _, id := range []string{"1", "", "}", "{a}"} {
				t.do(visitors(id).fill())
				want(t, visitors(id).Delete(), true)
			}
		},
		"parts first written later get the deadline of the first": func(t *T) {
			v := declare(tyke.TTL(day))(1)
			t.do(v.Recent.PushBack(1))
			t.lives(v, day, "the first write sets it")
			t.do(v.Expire(hour), v.fill())
			v.sharesDeadline(t, hour, "later writes keep it")
			t.do(v.Songs.Set([]int{2}), v.Recent.Take(), v.Recent.PushBack(2), v.Home.Keys.StoreUnion(v.Songs))
			v.sharesDeadline(t, hour, "replaced parts keep it")
			t.do(v.Delete(), v.fill())
			v.sharesDeadline(t, day, "a new composite starts afresh")
		},
		"a write to any part slides them all": func(t *T) {
			v := declare(tyke.SlidingTTL(day))(1)
			t.do(v.fill(), v.fill())
			for _, renew := range []tyke.Op{v.Clicks.Incr(1), v.Songs.Add(2), v.Recent.PopFront(), v.Clicks.Delete(), v.Touch()} {
				t.do(v.Expire(hour), renew)
				v.sharesDeadline(t, day, "a write renews it")
			}
			t.do(v.Expire(hour), v.Home.Delete())
			t.lives(v, day, "deleting a nested composite is a write")
		},
		"an Expirable composite has a deadline only when given one": func(t *T) {
			v := declare(tyke.Expirable())(1)
			want(t, v.Expire(hour), false)
			t.do(v.Songs.Add(1))
			t.lives(v, tyke.Forever, "at first")
			want(t, v.Expire(hour), true)
			t.do(v.fill())
			v.sharesDeadline(t, hour, "after Expire")
			want(t, v.Persist(), true)
			v.sharesDeadline(t, tyke.Forever, "after Persist")
			t.do(v.Expire(time.Millisecond))
			t.eventually("every part expires", func() bool { return !get(t, v.Exists()) })
		},
		"no part expires by itself": func(t *T) {
			expirable := declare(tyke.Expirable())(1)
			for _, op := range []tyke.Op{v.Expire(hour), expirable.Songs.Expire(hour), expirable.Home.Persist(), expirable.Name.Set("x", tyke.ExpireIn(hour))} {
				t.fails(op, tyke.ErrInvalid)
			}
		},
		"a stored handle reads back live": func(t *T) {
			s := newSchema()
			friends := tyke.Key[tyke.Set[visitor]](s, "friends")
			visitors := tyke.Key1[string, visitor](s, "visitor:<id>")
			t.do(visitors("a:b").fill(), friends.Add(visitors("a:b")))
			if got := get(t, friends.Get()); len(got) != 1 || got[0] != visitors("a:b") {
				t.Errorf("read back %d handles, or another one", len(got))
			}
			want(t, tyke.Key[tyke.Set[string]](newSchema(), "friends").Get(), []string{"a:b"})
		},
	})
}
