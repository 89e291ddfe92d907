package interop

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tyke-kv/tyke"
)

// In each case go-redis writes, Tyke reads and writes on, and go-redis reads.
func TestShapes(t *testing.T) {
	for name, test := range map[string]func(pair){
		"Value": func(p pair) {
			v := tyke.Key[tyke.Value[string]](p.schema, "k")
			p.ok(p.peer.Set(ctx, "k", "a", 0).Err())
			p.equal(read(p, v.Get()), "a")
			p.do(v.Set("b"))
			p.equal(must(p.peer.Get(ctx, "k").Result()), "b")
		},
		"Number": func(p pair) {
			n, f := tyke.Key[tyke.Number[int64]](p.schema, "n"), tyke.Key[tyke.Number[float64]](p.schema, "f")
			p.ok(errors.Join(p.peer.IncrBy(ctx, "n", -7).Err(), p.peer.IncrByFloat(ctx, "f", 0.25).Err()))
			p.equal(read(p, n.Get()), int64(-7))
			p.equal(read(p, f.Get()), 0.25)
			p.do(n.Incr(10), f.Incr(1))
			p.equal(must(p.peer.Incr(ctx, "n").Result()), int64(4))
			p.equal(must(p.peer.IncrByFloat(ctx, "f", 1).Result()), 2.25)
		},
		"Sequence": func(p pair) {
			p.ok(p.peer.Incr(ctx, "k").Err())
			p.equal(read(p, tyke.Key[tyke.Sequence](p.schema, "k").Next()), int64(2))
			p.equal(must(p.peer.Incr(ctx, "k").Result()), int64(3))
		},
		"Hash": func(p pair) {
			h := tyke.Key[tyke.Hash[int, string]](p.schema, "k")
			p.ok(p.peer.HSet(ctx, "k", 1, "a").Err())
			p.equal(read(p, h.Get()), map[int]string{1: "a"})
			p.do(h.At(2).Set("b"))
			p.equal(must(p.peer.HGetAll(ctx, "k").Result()), map[string]string{"1": "a", "2": "b"})
		},
		"Counters": func(p pair) {
			c := tyke.Key[tyke.Counters[string, int]](p.schema, "k")
			p.ok(p.peer.HIncrBy(ctx, "k", "a:b", 2).Err())
			p.equal(read(p, c.Get()), map[string]int{"a:b": 2})
			p.do(c.At("a:b").Incr(3))
			p.equal(must(p.peer.HIncrBy(ctx, "k", "a:b", 1).Result()), int64(6))
		},
		"Set": func(p pair) {
			s := tyke.Key[tyke.Set[int]](p.schema, "k")
			p.ok(p.peer.SAdd(ctx, "k", 1).Err())
			p.equal(read(p, s.Get()), []int{1})
			p.do(s.Add(1, 2))
			p.equal(slices.Sorted(slices.Values(must(p.peer.SMembers(ctx, "k").Result()))), []string{"1", "2"})
		},
		"List": func(p pair) {
			l := tyke.Key[tyke.List[string]](p.schema, "k")
			p.ok(p.peer.LPush(ctx, "k", "a", "b").Err())
			p.equal(read(p, l.Get()), []string{"b", "a"})
			p.do(l.PushFront("c", "d"), l.PushBack("z"))
			p.equal(must(p.peer.LRange(ctx, "k", 0, -1).Result()), []string{"d", "c", "b", "a", "z"})
		},
		"SortedSet": func(p pair) {
			z := tyke.Key[tyke.SortedSet[string]](p.schema, "k")
			p.ok(p.peer.ZAdd(ctx, "k", redis.Z{Member: "a", Score: 0.1}).Err())
			p.equal(read(p, z.Get()), []tyke.Scored[string]{{Member: "a", Score: 0.1}})
			p.do(z.Add("b", -1e21))
			p.equal(must(p.peer.ZRangeWithScores(ctx, "k", 0, -1).Result()), []redis.Z{{Member: "b", Score: -1e21}, {Member: "a", Score: 0.1}})
		},
		"Array": func(p pair) {
			a := tyke.Key[tyke.Array[int16]](p.schema, "k")
			p.ok(p.peer.BitField(ctx, "k", "SET", "i16", "#1", -300).Err())
			p.equal(read(p, a.Get()), []int16{0, -300})
			p.do(a.Append(-2))
			p.equal(must(p.peer.BitField(ctx, "k", "GET", "i16", "#2").Result()), []int64{-2})
		},
		"HyperLogLog": func(p pair) {
			h := tyke.Key[tyke.HyperLogLog[int]](p.schema, "k")
			p.ok(p.peer.PFAdd(ctx, "k", 1, 2).Err())
			p.equal(read(p, h.Count()), 2)
			p.do(h.Add(2, 3))
			p.equal(must(p.peer.PFCount(ctx, "k").Result()), int64(3))
		},
		"Channel": func(p pair) {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			c := tyke.Key[tyke.Channel[int]](p.schema, "k")
			ours := must(c.Subscribe(ctx, p.db))
			defer ours.Close()
			p.ok(p.peer.Publish(ctx, "k", 1).Err())
			p.equal(must(ours.Next(ctx)), 1)

			theirs := p.peer.Subscribe(ctx, "k")
			defer theirs.Close()
			must(theirs.Receive(ctx)) // the confirmation
			p.do(c.Publish(2))
			p.equal(must(theirs.ReceiveMessage(ctx)).Payload, "2")
		},
		"Composite": func(p pair) {
			type member struct {
				tyke.Composite
				Karma   tyke.Number[int] `tyke:"karma"`
				Friends tyke.Set[int]    `tyke:"friends"`
			}
			m := tyke.Key1[int, member](p.schema, "member:{<id>}")(1)
			p.ok(errors.Join(p.peer.HSet(ctx, "member:{1}", "karma", 5).Err(), p.peer.SAdd(ctx, "member:{1}:friends", 2).Err()))
			p.equal(read(p, m.Karma.Get()), 5)
			p.equal(read(p, m.Friends.Get()), []int{2})
			p.do(m.Karma.Incr(1), m.Friends.Add(3))
			p.equal(must(p.peer.HGet(ctx, "member:{1}", "karma").Int()), 6)
			p.equal(must(p.peer.SIsMember(ctx, "member:{1}:friends", 3).Result()), true)
		},
		"expiry": func(p pair) {
			v := tyke.Key[tyke.Value[string]](p.schema, "k")
			p.ok(p.peer.Set(ctx, "k", "a", 100*time.Hour).Err())
			p.equal(read(p, v.TTL()).Round(time.Hour), 100*time.Hour)
			p.do(v.Set("b", tyke.ExpireIn(50*time.Hour)))
			p.equal(must(p.peer.TTL(ctx, "k").Result()).Round(time.Hour), 50*time.Hour)
		},
	} {
		t.Run(name, func(t *testing.T) { test(connect(t)) })
	}
}

func TestKeyNames(t *testing.T) {
	p := connect(t)
	raw := tyke.Key1[string, tyke.Value[int]](p.schema, "seen:<url...>")
	for i, url := range []string{"https://a/{b}%20", ""} {
		p.ok(p.peer.Set(ctx, "seen:"+url, i, 0).Err())
		p.equal(read(p, raw(url).Get()), i)
	}
	p.equal(tyke.Key1[string, tyke.Value[int]](p.schema, "escaped:<url>")("https://a").Key(), "escaped:https%3A//a")
	p.equal(tyke.Key1[int, tyke.Value[int]](p.schema, "loaded:<id>", tyke.Loadable())(1).Key(), "{loaded:1}")
}
