package conformance

import (
	"time"

	"github.com/tyke-kv/tyke"
)

// expiring is what every shape can do with its deadline.
type expiring interface {
	tyke.Shape
	Exists() tyke.Query[bool]
	Delete() tyke.Command[bool]
	TTL() tyke.Query[time.Duration]
	Expire(time.Duration) tyke.Command[bool]
	ExpireAt(time.Time) tyke.Command[bool]
	Persist() tyke.Command[bool]
	Touch() tyke.Command[bool]
}

// lives checks that a shape's deadline was set d from a moment within the case.
func (t *T) lives(shape expiring, d time.Duration, rule string) {
	t.Helper()
	if left := get(t, shape.TTL()); left > d || left < d-patience || d == tyke.Forever && left != d {
		t.Errorf("%s: %s has %v to live; want %v", rule, shape.Key(), left, d)
	}
}

// A specimen is a shape with two writes that create it.
type specimen struct {
	expiring
	partial tyke.Op
	whole   func(...tyke.WriteOption) tyke.Action
}

func specimens(options ...tyke.KeyOption) []specimen {
	s := newSchema()
	n := tyke.Key[tyke.Number[int]](s, "number", options...)
	x := tyke.Key[tyke.Number[float64]](s, "float", options...)
	h := tyke.Key[tyke.Counters[int, int]](s, "hash", options...)
	set := tyke.Key[tyke.Set[int]](s, "set", options...)
	l := tyke.Key[tyke.List[int]](s, "list", options...)
	z := tyke.Key[tyke.SortedSet[string]](s, "sorted", options...)
	return []specimen{
		{n, n.Incr(1), setTo(n.Set, 1)},
		{x, x.Incr(1), setTo(x.Set, 1)},
		{h, h.At(1).Set(1), setTo(h.Set, map[int]int{2: 2})},
		{set, set.Add(1), setTo(set.Set, []int{2})},
		{l, l.PushBack(1), setTo(l.Set, []int{2})},
		{z, z.Incr("a", 1), setTo(z.Set, []scored{at("b", 2)})},
	}
}

func setTo[V any](set func(V, ...tyke.WriteOption) tyke.Action, v V) func(...tyke.WriteOption) tyke.Action {
	return func(options ...tyke.WriteOption) tyke.Action { return set(v, options...) }
}

// onSpecimens makes a case of a test of each specimen, alone and within a step.
func onSpecimens(test func(t *T, s specimen), options ...tyke.KeyOption) func(*T) {
	return func(t *T) {
		for _, t.way = range []way{alone, inAtomic} {
			for _, s := range specimens(options...) {
				test(t, s)
				t.do(s.Delete())
			}
		}
	}
}

func init() {
	const hour, day = time.Hour, 24 * time.Hour
	s := newSchema()
	v := tyke.Key[tyke.Value[string]](s, "value")
	hash := tyke.Key[tyke.Hash[int, int]](s, "hash")
	fixedLists := tyke.Key1[int, tyke.List[int]](s, "fixed:<i>", tyke.TTL(day))
	slidingLists := tyke.Key1[int, tyke.List[int]](s, "sliding:<i>", tyke.SlidingTTL(day))
	fixedSets := tyke.Key1[int, tyke.Set[int]](s, "sets:<i>", tyke.TTL(day))

	topic("Expiry", cases{
		"a deadline is set, read and removed": everyWay(func(t *T) {
			misses(t, v.TTL())
			want(t, v.Expire(hour), false)
			want(t, v.Persist(), false)
			want(t, v.Touch(), false)
			t.do(v.Set("x"))
			want(t, v.TTL(), tyke.Forever)
			want(t, v.Touch(), true)
			want(t, v.Expire(hour), true)
			t.lives(v, hour, "Expire")
			want(t, v.ExpireAt(get(t, tyke.Now(v)).Add(day).Truncate(time.Millisecond)), true)
			t.lives(v, day, "ExpireAt")
			want(t, v.Persist(), true)
			want(t, v.Persist(), false)
			want(t, v.ExpireAt(time.Unix(1, 0)), true)
			want(t, v.Exists(), false)
		}),
		"without a declaration, only a whole write replaces the deadline": onSpecimens(func(t *T, s specimen) {
			t.do(s.whole(tyke.ExpireIn(hour)), s.partial, s.Touch())
			t.lives(s, hour, "a partial write keeps it")
			t.do(s.whole(tyke.KeepTTL()))
			t.lives(s, hour, "KeepTTL keeps it")
			t.do(s.whole())
			t.lives(s, tyke.Forever, "a whole write removes it")
		}),
		"Extend only postpones a deadline, or sets a first one": onSpecimens(func(t *T, s specimen) {
			t.do(tyke.Extend(s, hour))
			want(t, s.Exists(), false)
			t.do(s.partial, tyke.Extend(s, hour))
			t.lives(s, hour, "a key without a deadline gets one")
			t.do(tyke.Extend(s, day), tyke.Extend(s, hour))
			t.lives(s, day, "the later deadline stands")
		}),
		"TTL counts from creation": onSpecimens(func(t *T, s specimen) {
			t.do(s.partial)
			t.lives(s, day, "a partial write that creates the key sets it")
			t.do(s.Expire(hour), s.partial, s.whole(), s.Touch())
			t.lives(s, hour, "later writes keep it")
			t.do(s.Persist(), s.partial, s.whole())
			t.lives(s, tyke.Forever, "later writes keep its absence")
			t.do(s.Delete(), s.whole(tyke.KeepTTL()))
			t.lives(s, day, "a whole write that creates the key sets it")
		}, tyke.TTL(day)),
		"SlidingTTL counts from each write or Touch": onSpecimens(func(t *T, s specimen) {
			for _, renew := range []tyke.Op{s.partial, s.whole(), s.Touch()} {
				t.do(renew)
				t.lives(s, day, "a write renews it")
				t.do(s.Expire(hour))
			}
			t.do(s.Exists(), s.whole(tyke.KeepTTL()))
			t.lives(s, hour, "a read and KeepTTL keep it")
		}, tyke.SlidingTTL(day)),
		"SetIfAbsent sets a deadline only when it writes": everyWay(func(t *T) {
			want(t, v.SetIfAbsent("x", tyke.ExpireIn(hour)), true)
			want(t, v.SetIfAbsent("y", tyke.ExpireIn(day)), false)
			want(t, v.SetIfAbsent("y"), false)
			t.lives(v, hour, "SetIfAbsent")
		}),
		"the zero WriteOption is no option": func(t *T) {
			var none tyke.WriteOption
			declared := tyke.Key[tyke.Value[int]](newSchema(), "declared", tyke.TTL(hour))
			want(t, declared.SetIfAbsent(1, none), true)
			t.lives(declared, hour, "the declared TTL")
			t.do(declared.Set(2, tyke.ExpireIn(day), none))
			t.lives(declared, day, "the option before it")
		},
		"moves and stores follow the declaration": func(t *T) {
			t.do(slidingLists(1).PushBack(1, 2), slidingLists(1).Expire(hour), slidingLists(1).MoveTo(fixedLists(1), tyke.Front, tyke.Back))
			t.lives(slidingLists(1), day, "the source was written")
			t.lives(fixedLists(1), day, "the destination is new")
			t.do(fixedLists(1).Expire(hour), fixedLists(1).MoveTo(fixedLists(1), tyke.Front, tyke.Back))
			t.lives(fixedLists(1), hour, "rotating one element creates nothing")
			t.do(fixedSets(1).Add(1), fixedSets(2).StoreUnion(fixedSets(1)))
			t.lives(fixedSets(2), day, "the destination is new")
			t.do(fixedSets(2).Expire(hour), fixedSets(2).StoreUnion(fixedSets(1)))
			t.lives(fixedSets(2), hour, "the destination existed")
		},
		"an expired key is gone, and a new one has nothing of it": func(t *T) {
			for _, s := range specimens() {
				t.do(s.whole(tyke.ExpireIn(time.Nanosecond)))
				t.eventually(s.Key()+" expires", func() bool { return !get(t, s.Exists()) })
				t.do(s.partial)
				t.lives(s, tyke.Forever, "the new key")
			}
			want(t, hash.Get(), map[int]int{1: 1})
		},
		"a duration that is not positive is refused": func(t *T) {
			t.do(v.Set("x"))
			for _, op := range []tyke.Op{v.Expire(0), v.Expire(-hour), v.Set("y", tyke.ExpireIn(0)), v.ExpireAt(time.Time{})} {
				t.fails(op, tyke.ErrInvalid)
			}
			want(t, v.Get(), "x")
		},
		"the longest durations and latest deadlines are kept": func(t *T) {
			for _, op := range []tyke.Op{v.Expire(tyke.Forever), v.ExpireAt(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))} {
				t.do(v.Set("x"), tyke.Atomic(op, company.Incr(1)))
				if left := get(t, v.TTL()); left < 200*365*day {
					t.Errorf("%v to live; want centuries", left)
				}
			}
		},
		"a field cannot change its hash's deadline": func(t *T) {
			field := hash.At(1)
			t.do(field.Set(1), hash.Expire(hour))
			for _, op := range []tyke.Op{field.Expire(day), field.ExpireAt(time.Unix(1, 0)), field.Persist(), field.Set(2, tyke.ExpireIn(day))} {
				t.fails(op, tyke.ErrInvalid)
			}
			t.lives(hash, hour, "the hash")
		},
		"a failed write leaves the deadline alone": func(t *T) {
			foreign := tyke.Key[tyke.Value[string]](newSchema(), "sliding:1")
			t.do(foreign.Set("x"))
			t.fails(slidingLists(1).PushBack(1), tyke.ErrWrongType)
			t.lives(foreign, tyke.Forever, "the foreign key")
		},
	})
}
