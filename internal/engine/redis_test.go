package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/testserver"
	"github.com/tyke-kv/tyke/store"
)

// TestAgreesWithRedis concentrates on where the engine's rows differ from
// Redis's: collections on both sides of the packing limit, long members with a
// common start, chunked strings, and groups in which some steps roll back.
func TestAgreesWithRedis(t *testing.T) {
	if testserver.IsKvrocks() {
		t.Skip("the reference is Redis")
	}
	redis, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{testserver.NewRedis(t, testserver.RedisOptions{}).Addr},
		AlwaysRESP2: true, DisableCache: true, ForceSingleClient: true,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer redis.Close()
	seeds := uint64(4)
	if soak {
		seeds = 200
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { agree(t, redis, seed) })
	}
}

func agree(t *testing.T, redis rueidis.Client, seed uint64) {
	p := newProbe(t, []store.Kind{store.Local, store.Remote}[seed%2], nil)
	c := open(t, p)
	c.fanOut = tinyFanOut
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0)), prefix: fmt.Sprint(seed, strings.Repeat("k", int(seed/2%2*600)))}
	broken := []command{set("broken", "text"), {Op: driver.Incr, Key: "broken", Value: "1"}}
	for range 400 {
		var steps []*driver.Step
		var twins [][]twin
		for range 1 + g.IntN(3) {
			var commands []command
			twins = append(twins, nil)
			for range 1 + g.IntN(2) {
				next := g.next()
				commands, twins[len(steps)] = append(commands, next.command), append(twins[len(steps)], next)
			}
			if g.IntN(8) == 0 {
				commands, twins[len(steps)] = append(commands, broken...), nil
			}
			steps = append(steps, newStep(commands...))
		}
		c.must(c.Do(t.Context(), steps))
		for i, step := range steps {
			if twins[i] == nil && errors.Is(step.Err, driver.ErrNotNumber) {
				continue
			}
			c.must(step.Err)
			for j, twin := range twins[i] {
				answer, err := redis.Do(t.Context(), redis.B().Arbitrary(twin.words...).Build()).ToAny()
				if !rueidis.IsRedisNil(err) {
					c.must(err)
				}
				if got, want := step.Replies[j], asReply(twin.Op, answer); !twin.SameReply(&got, &want) {
					t.Fatalf("%.20q:\n got %.20v\nwant %.20v", twin.words, got, want)
				}
			}
		}
		if g.IntN(20) == 0 {
			c.reclaim()
		}
	}

	c.must(c.Scan(t.Context(), []string{g.prefix, ""}, func(keys []string) bool {
		c.do(command{Op: driver.Delete, Key: keys[0], Extra: &driver.Extra{Keys: keys}})
		return true
	}))
	c.reclaim()
	equal(t, "rows left after deleting every key", len(p.rows()), 0)
}

func asReply(op driver.Op, answer any) (r reply) {
	if op.Form() == driver.NoReply {
		return r
	}
	switch answer := answer.(type) {
	case nil:
		r.Nil = op != driver.LPop
	case int64:
		r.Int = answer
	case string:
		if r.Str = answer; op == driver.Set {
			return reply{Int: 1}
		}
	case []any:
		for _, item := range answer {
			text, found := item.(string)
			if r.List = append(r.List, text); op == driver.HMGet {
				r.Found = append(r.Found, found)
			}
		}
	}
	return r
}

// A twin is a command and the same in Redis's words.
type twin struct {
	command
	words []string
}

func pair(c command, parts ...any) twin {
	var words []string
	for _, part := range parts {
		if list, ok := part.([]string); ok {
			words = append(words, list...)
		} else {
			words = append(words, fmt.Sprint(part))
		}
	}
	return twin{c, words}
}

type generator struct {
	*rand.Rand
	prefix string
}

func oneOf[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) key(kind string) string { return g.prefix + kind + oneOf(g, "1", "2") }
func (g generator) index() int64           { return oneOf(g, 0, -1, g.Int64N(20)-10, g.Int64N(600)-300) }
func (g generator) score() string {
	return oneOf(g, "0", "1", "-1.5", "inf", "-inf", "1e300", strconv.Itoa(g.IntN(50)), strconv.Itoa(g.IntN(50)))
}

// member sometimes ends just before, at or after the cut in either index.
func (g generator) member() string {
	if g.IntN(5) > 0 {
		return strconv.Itoa(g.IntN(400))
	}
	return strings.Repeat(oneOf(g, "2", "\xff"), oneOf(g, 0, 290, 291, 298, 299, 600)) + oneOf(g, "", "\x00", "a", "b", "ab", "\xff")
}

// several returns a few or many groups of operands.
func (g generator) several(operands ...func() string) (args []string) {
	for range 1 + g.IntN(oneOf(g, 3, 3, 250)) {
		for _, operand := range operands {
			args = append(args, operand())
		}
	}
	return args
}

func (g generator) next() twin {
	if g.IntN(60) == 0 {
		key := g.key(oneOf(g, "h", "s", "l", "z", "x", "a"))
		return pair(command{Op: driver.Delete, Key: key}, "DEL", key)
	}
	return oneOf(g, g.hash, g.set, g.list, g.sortedSet, g.sortedSet, g.lexical, g.text)()
}

func (g generator) hash() twin {
	k, field, fields, pairs := g.key("h"), g.member(), g.several(g.member), g.several(g.member, g.member)
	return oneOf(g,
		pair(command{Op: driver.HSet, Key: k, Args: pairs}, "HSET", k, pairs),
		pair(command{Op: driver.HPut, Key: k, Field: field, Flags: driver.IfAbsent}, "HSETNX", k, field, ""),
		pair(command{Op: driver.HDel, Key: k, Args: fields}, "HDEL", k, fields),
		pair(command{Op: driver.HMGet, Key: k, Args: fields}, "HMGET", k, fields),
		pair(command{Op: driver.HGet, Key: k, Field: field}, "HGET", k, field),
		pair(command{Op: driver.HGetAll, Key: k}, "HGETALL", k),
		pair(command{Op: driver.HLen, Key: k}, "HLEN", k),
	)
}

func (g generator) set() twin {
	k, members, others := g.key("s"), g.several(g.member), &driver.Extra{Keys: []string{g.key("s"), g.key("s")}}
	op := oneOf(g, driver.SUnion, driver.SInter, driver.SDiff, driver.SUnionStore, driver.SInterStore, driver.SDiffStore)
	return oneOf(g,
		pair(command{Op: driver.SAdd, Key: k, Args: members}, "SADD", k, members),
		pair(command{Op: driver.SRem, Key: k, Args: members[:1+len(members)/2]}, "SREM", k, members[:1+len(members)/2]),
		pair(command{Op: driver.SMembers, Key: k}, "SMEMBERS", k),
		pair(command{Op: op, Key: k, Extra: others}, op, k, others.Keys),
	)
}

func (g generator) list() twin {
	k, from, values, n, m, count := g.key("l"), g.key("l"), g.several(g.score), g.index(), g.index(), 1+g.Int64N(20)
	front, fromFront := g.IntN(2), g.IntN(2)
	flags, sides := driver.Front*driver.Flags(front), [...]string{"RIGHT", "LEFT"}
	push := pair(command{Op: driver.LPush, Key: k, Args: values, Flags: flags}, sides[front][:1]+"PUSH", k, values)
	return oneOf(g, push, push, push,
		pair(command{Op: driver.LPop, Key: k, N: count, Flags: flags}, sides[front][:1]+"POP", k, count),
		pair(command{Op: driver.LRange, Key: k, N: n, M: m}, "LRANGE", k, n, m),
		pair(command{Op: driver.LRange, Key: k, M: -1}, "LRANGE", k, 0, -1),
		pair(command{Op: driver.LRem, Key: k, N: n, Value: values[0]}, "LREM", k, n, values[0]),
		pair(command{Op: driver.LTrim, Key: k, N: count, M: m}, "LTRIM", k, count, m),
		pair(command{Op: driver.LMove, Key: k, Flags: flags | driver.FromFront*driver.Flags(fromFront), Extra: &driver.Extra{Keys: []string{from}}},
			"LMOVE", from, k, sides[fromFront], sides[front]),
	)
}

func (g generator) sortedSet() twin {
	k, member, pairs, count, way := g.key("z"), g.member(), g.several(g.score, g.member), 1+g.Int64N(20), g.IntN(2)
	highest := driver.Highest * driver.Flags(way)
	condition := g.IntN(4)
	flags := [...]driver.Flags{driver.IfAbsent, driver.IfPresent, driver.IfHigher, driver.IfLower}[condition]
	add := pair(command{Op: driver.ZAdd, Key: k, Args: pairs}, "ZADD", k, pairs)
	switch g.IntN(6) {
	case 0:
		return g.selection(k, driver.ByRank)
	case 1:
		return g.selection(k, driver.ByScore)
	}
	return oneOf(g, add, add, g.combination(k),
		pair(command{Op: driver.ZAdd, Key: k, Args: pairs, Flags: flags}, "ZADD", k, [...]string{"NX", "XX", "GT", "LT"}[condition], "CH", pairs),
		pair(command{Op: driver.ZIncr, Key: k, Field: member, Value: "0.1"}, "ZINCRBY", k, "0.1", member),
		pair(command{Op: driver.ZRem, Key: k, Args: pairs}, "ZREM", k, pairs),
		pair(command{Op: driver.ZRank, Key: k, Field: member, Flags: highest}, [...]string{"ZRANK", "ZREVRANK"}[way], k, member),
		pair(command{Op: driver.ZPop, Key: k, N: count, Flags: highest}, [...]string{"ZPOPMIN", "ZPOPMAX"}[way], k, count),
	)
}

func (g generator) combination(k string) twin {
	keys, weights, how := []string{g.key("z"), g.key("z")}, []string{oneOf(g, "1", "-0.3"), oneOf(g, "1", "2")}, g.IntN(3)
	c := command{Op: oneOf(g, driver.ZUnion, driver.ZInter), Key: keys[0], Args: weights, Extra: &driver.Extra{Keys: keys[1:]}}
	c.Flags = [...]driver.Flags{0, driver.KeepMin, driver.KeepMax}[how]
	operands := slices.Concat([]string{"2"}, keys, []string{"WEIGHTS"}, weights, []string{"AGGREGATE", [...]string{"SUM", "MIN", "MAX"}[how]})
	if g.IntN(2) == 0 {
		return pair(c, c.Op, operands, "WITHSCORES")
	}
	c.Op, c.Key, c.Keys = oneOf(g, driver.ZUnionStore, driver.ZInterStore), k, keys
	return pair(c, c.Op, k, operands)
}

func (g generator) lexical() twin {
	k, pairs := g.key("x"), g.several(func() string { return "7" }, g.member)
	return oneOf(g, pair(command{Op: driver.ZAdd, Key: k, Args: pairs}, "ZADD", k, pairs), g.selection(k, driver.ByMember))
}

func (g generator) bound(by driver.RangeKind, end string) (b driver.Bound, word string) {
	b.Open, b.Unbounded = g.IntN(2) == 0, g.IntN(5) == 0
	switch {
	case b.Unbounded && by == driver.ByMember:
		return b, end
	case b.Unbounded:
		return b, end + "inf"
	case b.Open:
		word = "("
	case by == driver.ByMember:
		word = "["
	}
	if by == driver.ByMember {
		b.Member = g.member()
		return b, word + b.Member
	}
	score := g.score()
	b.Score, _ = strconv.ParseFloat(score, 64)
	return b, word + score
}

func (g generator) selection(k string, by driver.RangeKind) twin {
	r := driver.Range{By: by, Start: g.index(), Stop: g.index()}
	ends := []string{fmt.Sprint(r.Start), fmt.Sprint(r.Stop)}
	if by != driver.ByRank {
		r.Min, ends[0] = g.bound(by, "-")
		r.Max, ends[1] = g.bound(by, "+")
	}
	name := [...]string{"RANK", "SCORE", "LEX"}[by]
	switch choice := g.IntN(8); {
	case choice == 0:
		return pair(ranged(driver.ZRemRange, k, r), "ZREMRANGEBY"+name, k, ends)
	case choice < 3 && by != driver.ByRank:
		return pair(ranged(driver.ZCount, k, r), [...]string{"", "ZCOUNT", "ZLEXCOUNT"}[by], k, ends)
	}
	var options []string
	if r.Reverse = g.IntN(2) == 0; r.Reverse {
		options = append(options, "REV")
	}
	if by != driver.ByRank {
		r.Offset, r.Limit = oneOf(g, 0, g.Int64N(30)), oneOf(g, -1, g.Int64N(30))
		options = append(options, "BY"+name, "LIMIT", fmt.Sprint(r.Offset), fmt.Sprint(r.Limit))
		if r.Reverse {
			slices.Reverse(ends)
		}
	}
	c := ranged(driver.ZRange, k, r)
	if by != driver.ByMember {
		c.Flags, options = driver.WithScores, append(options, "WITHSCORES")
	}
	return pair(c, "ZRANGE", k, ends, options)
}

func (g generator) text() twin {
	k, offset, length := g.key("a"), g.Int64N(oneOf[int64](g, 100, 4*chunkSize, 2*maxInline)), 1+g.Int64N(3*chunkSize)
	value := strings.Repeat(strconv.Itoa(g.IntN(1000)), oneOf(g, 1, 1, 1, chunkSize/2, maxInline/2))
	sketch, other, elements := g.key("p"), g.key("p"), g.several(func() string { return fmt.Sprint(g.Uint64() >> g.IntN(64)) })
	return oneOf(g,
		pair(set(k, value), "SET", k, value),
		pair(get(k), "GET", k),
		pair(command{Op: driver.Append, Key: k, Value: value}, "APPEND", k, value),
		pair(command{Op: driver.SetRange, Key: k, N: offset, Value: value}, "SETRANGE", k, offset, value),
		pair(command{Op: driver.GetRange, Key: k, N: offset, M: length}, "GETRANGE", k, offset, offset+length-1),
		pair(command{Op: driver.PFAdd, Key: sketch, Args: elements}, "PFADD", sketch, elements),
		pair(command{Op: driver.PFCount, Key: sketch}, "PFCOUNT", sketch),
		pair(command{Op: driver.PFMerge, Key: sketch, Extra: &driver.Extra{Keys: []string{other}}}, "PFMERGE", sketch, other),
	)
}
