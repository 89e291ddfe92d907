package main

import (
	"encoding/binary"
	"strconv"
	"time"

	"github.com/tyke-kv/tyke"
)

var (
	hash       = tyke.Key1[int, tyke.Hash[string, string]](schema, "hash:<id>")
	tallies    = tyke.Key1[int, tyke.Counters[string, int64]](schema, "counters:<id>")
	talliesTTL = tyke.Key1[int, tyke.Counters[string, int32]](schema, "counters-ttl:<id>", tyke.TTL(time.Hour))
	set        = tyke.Key1[int, tyke.Set[string]](schema, "set:<id>")
	setSliding = tyke.Key1[int, tyke.Set[string]](schema, "set-sliding:<id>", tyke.SlidingTTL(time.Hour))
	list       = tyke.Key1[int, tyke.List[string]](schema, "list:<id>")
	board      = tyke.Key1[int, tyke.SortedSet[string]](schema, "sorted:<id>")
	array      = tyke.Key1[int, tyke.Array[int32]](schema, "array:<id>")
	sketch     = tyke.Key1[int, tyke.HyperLogLog[string]](schema, "sketch:<id>")
)

var (
	hashes = familyOf(hash, tyke.Hash[string, string].Len, func(h tyke.Hash[string, string], from, to int) tyke.Op {
		return h.SetMany(entries(from, to, element))
	})
	tallyTables = familyOf(tallies, tyke.Counters[string, int64].Len, func(t tyke.Counters[string, int64], from, to int) tyke.Op {
		return t.SetMany(entries(from, to, int64(1)))
	})
	tallyTablesTTL    = familyOf(talliesTTL, tyke.Counters[string, int32].Len, nil)
	sets, setsSliding = familyOf(set, tyke.Set[string].Len, fillSet), familyOf(setSliding, tyke.Set[string].Len, fillSet)
	lists             = familyOf(list, tyke.List[string].Len, func(l tyke.List[string], from, to int) tyke.Op {
		return l.PushBack(span(from, to, member)...)
	})
	boards = familyOf(board, tyke.SortedSet[string].Len, func(z tyke.SortedSet[string], from, to int) tyke.Op {
		return z.AddMany(span(from, to, scoredMember))
	})
	arrays = familyOf(array, tyke.Array[int32].Len, func(a tyke.Array[int32], from, to int) tyke.Op {
		return a.Append(span(from, to, one)...)
	})
	sketches = func() *family {
		f := familyOf(sketch, func(h tyke.HyperLogLog[string]) tyke.Query[int] { return h.Count() }, func(h tyke.HyperLogLog[string], from, to int) tyke.Op {
			return h.Add(span(from, to, member)...)
		})
		estimate := f.size
		f.size = func(c *call) int { return c.rounded(estimate(c)) }
		return f
	}()
)

func fillSet(s tyke.Set[string], from, to int) tyke.Op { return s.Add(span(from, to, member)...) }

// rounded returns the case's size in place of an estimate within a tenth of it.
func (c *call) rounded(estimate int) int {
	if max(estimate-c.size, c.size-estimate) <= c.size/10 {
		return c.size
	}
	return estimate
}

func (c *call) twin() string { return c.keyOf(c.id + 1) }

func pairs(page []string) int { return len(page) / 2 }

var hashOperations = []operation{
	{"Hash.At.Get", crowded(anySize), hashes.shared(), is(width),
		func(c *call) int { return get(c, hash(c.id).At(c.member()).Get()) },
		func(c *call) int { return c.send(text("HGET", c.key(), c.member())) }},
	{"Hash.At.Exists", anySize, hashes.shared(), is(1),
		func(c *call) int { return get(c, hash(c.id).At(c.member()).Exists()) },
		func(c *call) int { return c.send(number("HEXISTS", c.key(), c.member())) }},
	{"Hash.At.Set+Remove", anySize, hashes.shared(), is(1),
		func(c *call) int {
			return act(c, hash(c.id).At(c.novel).Set(element)) + put(c, hash(c.id).Remove(c.novel))
		},
		func(c *call) int {
			return c.send(status("HSET", c.key(), c.novel, element), number("HDEL", c.key(), c.novel))
		}},
	{"Hash.At.SetIfAbsent+Take", anySize, hashes.shared(), is(1 + width),
		func(c *call) int {
			return put(c, hash(c.id).At(c.novel).SetIfAbsent(element)) + put(c, hash(c.id).At(c.novel).Take())
		},
		func(c *call) int {
			return c.send(number("HSETNX", c.key(), c.novel, element)) + c.multi(text("HGET", c.key(), c.novel), status("HDEL", c.key(), c.novel))
		}},
	{"Hash.At.Swap", small, hashes.shared(), is(width),
		func(c *call) int { return put(c, hash(c.id).At(c.member()).Swap(member(c.n))) },
		func(c *call) int {
			return c.multi(text("HGET", c.key(), c.member()), status("HSET", c.key(), c.member(), member(c.n)))
		}},
	{"Hash.Len", anySize, hashes.shared(), sizes(1),
		func(c *call) int { return get(c, hash(c.id).Len()) },
		func(c *call) int { return c.send(number("HLEN", c.key())) }},
	{"Hash.Get", toAMillion, hashes.shared(), sizes(1),
		func(c *call) int { return get(c, hash(c.id).Get()) },
		func(c *call) int { return c.send(table("HGETALL", c.key())) }},
	{"Hash.GetMany", byElements, hashes.shared(), sizes(1),
		func(c *call) int { return get(c, hash(c.id).GetMany(c.members()...)) },
		func(c *call) int {
			m := make(map[string]string, c.size)
			for i, v := range c.fetch(texts("HMGET", c.key()).with(c.members())).texts {
				m[c.members()[i]] = v
			}
			return len(m)
		}},
	{"Hash.All", byElements, hashes.shared(), sizes(1),
		func(c *call) int { return walk(c, hash(c.id).All) },
		func(c *call) int { return c.scan(pairs, []string{"HSCAN", c.key()}) }},
	{"Hash.Set", byElements, hashes.written(), nil,
		func(c *call) int { return act(c, hash(c.id).Set(c.fields())) },
		func(c *call) int {
			return c.multi(status("UNLINK", c.key()), withFields(status("HSET", c.key()), c.fields(), plain))
		}},
	{"Hash.SetMany+Take", byElements, hashes.emptied(), sizes(2),
		func(c *call) int { return put(c, hash(c.id).SetMany(c.fields())) + put(c, hash(c.id).Take()) },
		func(c *call) int {
			return c.send(withFields(number("HSET", c.key()), c.fields(), plain)) + c.multi(table("HGETALL", c.key()), status("UNLINK", c.key()))
		}},
	{"Counters.At.Incr", few, tallyTables.own(), turns,
		func(c *call) int { return put(c, tallies(c.id).At(element).Incr(1)) },
		func(c *call) int { return c.send(number("HINCRBY", c.key(), element, "1")) }},
	{"Counters.At.Incr:int32:ttl", few, tallyTablesTTL.own(), turns,
		func(c *call) int { return put(c, talliesTTL(c.id).At(element).Incr(1)) },
		func(c *call) int {
			return c.multi(number("HINCRBY", c.key(), element, "1"), status("EXPIRE", c.key(), hour, "NX"))
		}},
	{"Counters.Get", byElements, tallyTables.shared(), sizes(1),
		func(c *call) int { return get(c, tallies(c.id).Get()) },
		func(c *call) int { return len(c.tallies(c.fetch(table("HGETALL", c.key())))) }},
}

var addIfMember = script(`if redis.call('SISMEMBER', KEYS[1], ARGV[1]) == 0 then return 0 end return redis.call('SADD', KEYS[1], ARGV[2])`)

var setOperations = []operation{
	{"Set.Contains", anySize, sets.shared(), is(1),
		func(c *call) int { return get(c, set(c.id).Contains(c.member())) },
		func(c *call) int { return c.send(number("SISMEMBER", c.key(), c.member())) }},
	{"Set.Add+Remove", crowded(anySize), sets.shared(), is(2),
		func(c *call) int { return put(c, set(c.id).Add(c.novel)) + put(c, set(c.id).Remove(c.novel)) },
		func(c *call) int { return c.send(number("SADD", c.key(), c.novel), number("SREM", c.key(), c.novel)) }},
	{"Set.Add:sliding", small, setsSliding.counted(), is(1),
		func(c *call) int { return put(c, setSliding(c.id).Add(member(c.turn))) },
		func(c *call) int {
			return c.multi(number("SADD", c.key(), member(c.turn)), status("EXPIRE", c.key(), hour))
		}},
	{"Set.MustContain+Add+Remove", anySize, sets.shared(), is(1),
		func(c *call) int {
			return act(c, tyke.Atomic(set(c.id).MustContain(c.member()), set(c.id).Add(c.novel))) + put(c, set(c.id).Remove(c.novel))
		},
		func(c *call) int {
			return c.send(status("EVALSHA", addIfMember, "1", c.key(), c.member(), c.novel), number("SREM", c.key(), c.novel))
		}},
	{"Set.Len", anySize, sets.shared(), sizes(1),
		func(c *call) int { return get(c, set(c.id).Len()) },
		func(c *call) int { return c.send(number("SCARD", c.key())) }},
	{"Set.Expire", anySize, sets.shared(), is(1),
		func(c *call) int { return put(c, set(c.id).Expire(time.Hour)) },
		func(c *call) int { return c.send(number("EXPIRE", c.key(), hour)) }},
	{"Set.Get", toAMillion, sets.shared(), sizes(1),
		func(c *call) int { return get(c, set(c.id).Get()) },
		func(c *call) int { return c.send(texts("SMEMBERS", c.key())) }},
	{"Set.Get:cached", byElements, sets.shared(), sizes(1),
		func(c *call) int { return get(c, set(c.id).Get().Cached()) },
		func(c *call) int { return c.send(cached(texts("SMEMBERS", c.key()))) }},
	{"Set.All", byElements, sets.shared(), sizes(1),
		func(c *call) int { return walk(c, set(c.id).All) },
		func(c *call) int {
			return c.scan(func(page []string) int { return len(page) }, []string{"SSCAN", c.key()})
		}},
	{"Set.ContainsMany", byElements, sets.shared(), sizes(1),
		func(c *call) int { return get(c, set(c.id).ContainsMany(c.members()...)) },
		func(c *call) int { return c.send(flags("SMISMEMBER", c.key()).with(c.members())) }},
	{"Set.Add+Remove:many", byElements, sets.emptied(), sizes(2),
		func(c *call) int {
			return put(c, set(c.id).Add(c.members()...)) + put(c, set(c.id).Remove(c.members()...))
		},
		func(c *call) int {
			return c.send(number("SADD", c.key()).with(c.members()), number("SREM", c.key()).with(c.members()))
		}},
	{"Set.Set+Take", byElements, sets.emptied(), sizes(1),
		func(c *call) int { return act(c, set(c.id).Set(c.members())) + put(c, set(c.id).Take()) },
		func(c *call) int {
			return c.multi(status("UNLINK", c.key()), status("SADD", c.key()).with(c.members())) + c.multi(texts("SMEMBERS", c.key()), status("UNLINK", c.key()))
		}},
	{"Set.Union", byElements, sets.twins(), sizes(1),
		func(c *call) int { return get(c, set(c.id).Union(set(c.id+1))) },
		func(c *call) int { return c.send(texts("SUNION", c.key(), c.twin())) }},
	{"Set.Intersection", byElements, sets.twins(), sizes(1),
		func(c *call) int { return get(c, set(c.id).Intersection(set(c.id+1))) },
		func(c *call) int { return c.send(texts("SINTER", c.key(), c.twin())) }},
	{"Set.Difference", byElements, sets.twins(), is(0),
		func(c *call) int { return get(c, set(c.id).Difference(set(c.id+1))) },
		func(c *call) int { return c.send(texts("SDIFF", c.key(), c.twin())) }},
	{"Set.Add+Intersection:one", anySize, sets.shared(), is(1),
		func(c *call) int {
			return act(c, set(c.own).Set([]string{c.member()})) + get(c, set(c.id).Intersection(set(c.own)))
		},
		func(c *call) int {
			own := c.keyOf(c.own)
			return c.multi(status("UNLINK", own), status("SADD", own, c.member())) + c.send(texts("SINTER", c.key(), own))
		}},
	{"Set.StoreUnion", byElements, sets.twins(), sizes(1),
		func(c *call) int { return put(c, set(c.own).StoreUnion(set(c.id), set(c.id+1))) },
		func(c *call) int { return c.send(number("SUNIONSTORE", c.keyOf(c.own), c.key(), c.twin())) }},
	{"Set.StoreIntersection", small, sets.twins(), sizes(1),
		func(c *call) int { return put(c, set(c.own).StoreIntersection(set(c.id), set(c.id+1))) },
		func(c *call) int { return c.send(number("SINTERSTORE", c.keyOf(c.own), c.key(), c.twin())) }},
	{"Set.StoreDifference", small, sets.twins(), is(0),
		func(c *call) int { return put(c, set(c.own).StoreDifference(set(c.id), set(c.id+1))) },
		func(c *call) int { return c.send(number("SDIFFSTORE", c.keyOf(c.own), c.key(), c.twin())) }},
}

var listOperations = []operation{
	{"List.PushBack+PopFront", crowded(anySize), lists.shared(), is(1 + width),
		func(c *call) int { return min(1, put(c, list(c.id).PushBack(element))) + put(c, list(c.id).PopFront()) },
		func(c *call) int {
			return min(1, c.send(number("RPUSH", c.key(), element))) + c.send(text("LPOP", c.key()))
		}},
	{"List.PushFront+PopBack:bytes", byBytes, lists.emptied(), func(c *call) int { return 1 + c.size },
		func(c *call) int { return put(c, list(c.id).PushFront(c.text())) + put(c, list(c.id).PopBack()) },
		func(c *call) int { return c.send(number("LPUSH", c.key(), c.text()), text("RPOP", c.key())) }},
	{"List.PushBack:hot", rivalry, lists.hot(), nil,
		func(c *call) int { return put(c, list(c.id).PushBack(element)) },
		func(c *call) int { return c.send(number("RPUSH", c.key(), element)) }},
	{"List.PushFront+KeepFirst", anySize, lists.shared(), func(c *call) int { return c.size + 1 },
		func(c *call) (length int) {
			act(c, tyke.Atomic(list(c.id).PushFront(element).Into(&length), list(c.id).KeepFirst(c.size)))
			return length
		},
		func(c *call) int {
			return c.multi(number("LPUSH", c.key(), element), status("LTRIM", c.key(), "0", itoa(c.size-1)))
		}},
	{"List.PushFront+Remove", anySize, lists.shared(), is(2),
		func(c *call) int {
			return min(1, put(c, list(c.id).PushFront(c.novel))) + put(c, list(c.id).RemoveFirst(c.novel, 1))
		},
		func(c *call) int {
			return min(1, c.send(number("LPUSH", c.key(), c.novel))) + c.send(number("LREM", c.key(), "1", c.novel))
		}},
	{"List.Remove:absent", byElements, lists.shared(), is(0),
		func(c *call) int { return put(c, list(c.id).Remove(c.novel)) },
		func(c *call) int { return c.send(number("LREM", c.key(), "0", c.novel)) }},
	{"List.MoveTo", anySize, lists.shared(), is(width),
		func(c *call) int { return put(c, list(c.id).MoveTo(list(c.id), tyke.Front, tyke.Back)) },
		func(c *call) int { return c.send(text("LMOVE", c.key(), c.key(), "LEFT", "RIGHT")) }},
	{"List.Front+Back+Len", anySize, lists.shared(), func(c *call) int { return 2*width + c.size },
		func(c *call) int {
			return get(c, list(c.id).Front()) + get(c, list(c.id).Back()) + get(c, list(c.id).Len())
		},
		func(c *call) int {
			return c.send(text("LINDEX", c.key(), "0"), text("LINDEX", c.key(), "-1"), number("LLEN", c.key()))
		}},
	{"List.Index", anySize, lists.shared(), is(width),
		func(c *call) int { return get(c, list(c.id).Index(c.index())) },
		func(c *call) int { return c.send(text("LINDEX", c.key(), itoa(c.index()))) }},
	{"List.Range", anySize, lists.shared(), is(10),
		func(c *call) int { return get(c, list(c.id).Range(-10, -1)) },
		func(c *call) int { return c.send(texts("LRANGE", c.key(), "-10", "-1")) }},
	{"List.Get", toAMillion, lists.shared(), sizes(1),
		func(c *call) int { return get(c, list(c.id).Get()) },
		func(c *call) int { return c.send(texts("LRANGE", c.key(), "0", "-1")) }},
	{"List.PushBack+PopMany", byElements, lists.emptied(), sizes(2),
		func(c *call) int {
			return put(c, list(c.id).PushBack(c.members()...)) + put(c, list(c.id).PopManyFront(c.size))
		},
		func(c *call) int {
			return c.send(number("RPUSH", c.key()).with(c.members()), texts("LPOP", c.key(), itoa(c.size)))
		}},
	{"List.Set+Take", byElements, lists.emptied(), sizes(1),
		func(c *call) int { return act(c, list(c.id).Set(c.members())) + put(c, list(c.id).Take()) },
		func(c *call) int {
			return c.multi(status("UNLINK", c.key()), status("RPUSH", c.key()).with(c.members())) +
				c.multi(texts("LRANGE", c.key(), "0", "-1"), status("UNLINK", c.key()))
		}},
}

var moveLowest = script(`local r = redis.call('ZRANGE', KEYS[1], 0, -1, 'WITHSCORES')
for i = 1, #r, 2 do redis.call('ZADD', KEYS[2], r[i+1], r[i]) end redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -1) return r`)

func (c *call) both() tyke.Combination[string] {
	return tyke.Union(board(c.id).Times(1), board(c.id+1).Times(2))
}

var sortedSetOperations = []operation{
	{"SortedSet.Score", anySize, boards.shared(), (*call).index,
		func(c *call) int { return get(c, board(c.id).Score(c.member())) },
		func(c *call) int { return c.send(float("ZSCORE", c.key(), c.member())) }},
	{"SortedSet.Contains+Len", small, boards.shared(), func(c *call) int { return 1 + c.size },
		func(c *call) int { return get(c, board(c.id).Contains(member(1))) + get(c, board(c.id).Len()) },
		func(c *call) int { return c.send(float("ZSCORE", c.key(), member(1)), number("ZCARD", c.key())) }},
	{"SortedSet.Rank", anySize, boards.shared(), (*call).index,
		func(c *call) int { return get(c, board(c.id).Rank(c.member())) },
		func(c *call) int { return c.send(number("ZRANK", c.key(), c.member())) }},
	{"SortedSet.RankDesc", anySize, boards.shared(), func(c *call) int { return c.size - 1 - c.index() },
		func(c *call) int { return get(c, board(c.id).RankDesc(c.member())) },
		func(c *call) int { return c.send(number("ZREVRANK", c.key(), c.member())) }},
	{"SortedSet.Count", anySize, boards.shared(), func(c *call) int { return c.index() + 1 },
		func(c *call) int { return get(c, board(c.id).Count(tyke.Scores(0, float64(c.index())))) },
		func(c *call) int { return c.send(number("ZCOUNT", c.key(), "0", itoa(c.index()))) }},
	{"SortedSet.Range:ranks", anySize, boards.shared(), is(10),
		func(c *call) int { return get(c, board(c.id).Range(tyke.Ranks(c.page(), c.page()+9))) },
		func(c *call) int { return c.send(texts("ZRANGE", c.key(), itoa(c.page()), itoa(c.page()+9))) }},
	{"SortedSet.Range:scores", anySize, boards.shared(), is(10),
		func(c *call) int { return get(c, board(c.id).Range(tyke.Scores(float64(c.page()), 1e9).Limit(10))) },
		func(c *call) int {
			return c.send(texts("ZRANGE", c.key(), itoa(c.page()), "1e9", "BYSCORE", "LIMIT", "0", "10"))
		}},
	{"SortedSet.RangeScored:top", crowded(anySize), boards.shared(), is(10),
		func(c *call) int { return get(c, board(c.id).RangeScored(tyke.Top(10))) },
		func(c *call) int { return c.send(scored("ZRANGE", c.key(), "0", "9", "REV", "WITHSCORES")) }},
	{"SortedSet.Add+Remove", anySize, boards.shared(), is(2),
		func(c *call) int {
			return put(c, board(c.id).Add(c.novel, float64(c.index()))) + put(c, board(c.id).Remove(c.novel))
		},
		func(c *call) int {
			return c.send(number("ZADD", c.key(), itoa(c.index()), c.novel), number("ZREM", c.key(), c.novel))
		}},
	{"SortedSet.Add:OnlyHigher", small, boards.own(), is(1),
		func(c *call) int { return put(c, board(c.id).Add(element, float64(c.turn), tyke.OnlyHigher())) },
		func(c *call) int { return c.send(number("ZADD", c.key(), "GT", "CH", itoa(c.turn), element)) }},
	{"SortedSet.AddFromNow", small, boards.counted(), is(1),
		func(c *call) int { return put(c, board(c.id).AddFromNow(member(c.turn), time.Hour)) },
		func(c *call) int { // by the client's clock
			return c.send(number("ZADD", c.key(), decimal(time.Now().Add(time.Hour).UnixMicro()), member(c.turn)))
		}},
	{"SortedSet.Incr", few, boards.own(), turns,
		func(c *call) int { return put(c, board(c.id).Incr(element, 1)) },
		func(c *call) int { return c.send(float("ZINCRBY", c.key(), "1", element)) }},
	{"SortedSet.Add+PopLowest", anySize, boards.shared(), is(1 + width),
		func(c *call) int {
			return put(c, board(c.id).Add(member(2e7+c.n), -1)) + put(c, board(c.id).PopLowest())
		},
		func(c *call) int {
			return c.send(number("ZADD", c.key(), "-1", member(2e7+c.n))) + width*c.send(scored("ZPOPMIN", c.key(), "1"))
		}},
	{"SortedSet.Get", toAMillion, boards.shared(), sizes(1),
		func(c *call) int { return get(c, board(c.id).Get()) },
		func(c *call) int { return c.send(scored("ZRANGE", c.key(), "0", "-1", "WITHSCORES")) }},
	{"SortedSet.All", byElements, boards.shared(), sizes(1),
		func(c *call) int { return walk(c, board(c.id).All) },
		func(c *call) int {
			return c.scan(func(page []string) int {
				for i := 1; i < len(page); i += 2 {
					_, err := strconv.ParseFloat(page[i], 64)
					c.note(err)
				}
				return pairs(page)
			}, []string{"ZSCAN", c.key()})
		}},
	{"SortedSet.AddMany+PopManyHighest", byElements, boards.emptied(), sizes(2),
		func(c *call) int {
			return put(c, board(c.id).AddMany(c.scored())) + put(c, board(c.id).PopManyHighest(c.size))
		},
		func(c *call) int {
			return c.send(number("ZADD", c.key()).withScores(c.scored()), scored("ZPOPMAX", c.key(), itoa(c.size)))
		}},
	{"SortedSet.AddMany+RemoveRange", byElements, boards.emptied(), sizes(2),
		func(c *call) int {
			return put(c, board(c.id).AddMany(c.scored())) + put(c, board(c.id).RemoveRange(tyke.Scores(0, 1e9)))
		},
		func(c *call) int {
			return c.send(number("ZADD", c.key()).withScores(c.scored()), number("ZREMRANGEBYSCORE", c.key(), "0", "1e9"))
		}},
	{"SortedSet.Set+Take", byElements, boards.emptied(), sizes(1),
		func(c *call) int { return act(c, board(c.id).Set(c.scored())) + put(c, board(c.id).Take()) },
		func(c *call) int {
			return c.multi(status("UNLINK", c.key()), status("ZADD", c.key()).withScores(c.scored())) +
				c.multi(scored("ZRANGE", c.key(), "0", "-1", "WITHSCORES"), status("UNLINK", c.key()))
		}},
	{"SortedSet.AddMany+MoveTo", byElements, boards.emptied(), sizes(2),
		func(c *call) int {
			return put(c, board(c.id).AddMany(c.scored())) + put(c, board(c.id).MoveTo(board(c.id-1e6), tyke.Range{}))
		},
		func(c *call) int {
			return c.send(number("ZADD", c.key()).withScores(c.scored())) + c.send(texts("EVALSHA", moveLowest, "2", c.key(), c.keyOf(c.id-1e6)))/2
		}},
	{"SortedSet.Union", byElements, boards.twins(), sizes(1),
		func(c *call) int { return get(c, c.both().Get()) },
		func(c *call) int {
			return c.send(scored("ZUNION", "2", c.key(), c.twin(), "WEIGHTS", "1", "2", "WITHSCORES"))
		}},
	{"SortedSet.Store:intersection", byElements, boards.twins(), sizes(1),
		func(c *call) int {
			return put(c, board(c.own).Store(tyke.Intersection(board(c.id).Times(1), board(c.id+1).Times(1))))
		},
		func(c *call) int { return c.send(number("ZINTERSTORE", c.keyOf(c.own), "2", c.key(), c.twin())) }},
}

func pack(values ...int32) string {
	packed := make([]byte, 0, 4*len(values))
	for _, v := range values {
		packed = binary.BigEndian.AppendUint32(packed, uint32(v))
	}
	return string(packed)
}

func unpack(r reply) []int32 {
	packed := []byte(r.text)
	values := make([]int32, len(packed)/4)
	for i := range values {
		values[i] = int32(binary.BigEndian.Uint32(packed[4*i:]))
	}
	return values
}

func (c *call) slots(from, n int) []int32 {
	return unpack(c.fetch(text("GETRANGE", c.key(), itoa(4*from), itoa(4*(from+n)-1))))
}

var arrayOperations = []operation{
	{"Array.At.Get", anySize, arrays.shared(), is(1),
		func(c *call) int { return get(c, array(c.id).At(c.index()).Get()) },
		func(c *call) int { return len(c.slots(c.index(), 1)) }},
	{"Array.At.Swap", anySize, arrays.shared(), is(1),
		func(c *call) int { return put(c, array(c.id).At(c.index()).Swap(1)) },
		func(c *call) int {
			at := 4 * c.index()
			return c.multi(text("GETRANGE", c.key(), itoa(at), itoa(at+3)), status("SETRANGE", c.key(), itoa(at), pack(1))) / 4
		}},
	{"Array.At.Set", small, arrays.counted(), nil,
		func(c *call) int { return act(c, array(c.id).At(c.turn).Set(1)) },
		func(c *call) int { return c.send(status("SETRANGE", c.key(), itoa(4*c.turn), pack(1))) }},
	{"Array.Append", small, arrays.counted(), turns,
		func(c *call) int { return put(c, array(c.id).Append(1)) },
		func(c *call) int { return c.send(number("APPEND", c.key(), pack(1))) / 4 }},
	{"Array.Range+Len", anySize, arrays.shared(), func(c *call) int { return 10 + c.size },
		func(c *call) int { return get(c, array(c.id).Range(c.page(), c.page()+9)) + get(c, array(c.id).Len()) },
		func(c *call) int { return len(c.slots(c.page(), 10)) + c.send(number("STRLEN", c.key()))/4 }},
	{"Array.Get", toAMillion, arrays.shared(), sizes(1),
		func(c *call) int { return get(c, array(c.id).Get()) },
		func(c *call) int { return len(unpack(c.fetch(text("GET", c.key())))) }},
	{"Array.SetRange", toAMillion, arrays.written(), nil,
		func(c *call) int { return act(c, array(c.id).SetRange(0, c.ones()...)) },
		func(c *call) int { return c.send(status("SETRANGE", c.key(), "0", pack(c.ones()...))) }},
	{"Array.Set+Take", toAMillion, arrays.emptied(), sizes(1),
		func(c *call) int { return act(c, array(c.id).Set(c.ones())) + put(c, array(c.id).Take()) },
		func(c *call) int {
			return c.send(status("SET", c.key(), pack(c.ones()...))) + len(unpack(c.fetch(text("GETDEL", c.key()))))
		}},
}

var sketchOperations = []operation{
	{"HyperLogLog.Add", small, data{family: sketches, scope: ownKey, leaves: func(c *call) int { return min(turns(c), 5) }}, nil,
		func(c *call) int { return act(c, sketch(c.id).Add(member(c.turn%5))) },
		func(c *call) int { return c.send(status("PFADD", c.key(), member(c.turn%5))) }},
	{"HyperLogLog.Count", anySize, sketches.shared(), sizes(1),
		func(c *call) int { return c.rounded(get(c, sketch(c.id).Count())) },
		func(c *call) int { return c.rounded(c.send(number("PFCOUNT", c.key()))) }},
	{"HyperLogLog.Add+Take", byElements, sketches.emptied(), sizes(1),
		func(c *call) int {
			return act(c, sketch(c.id).Add(c.members()...)) + c.rounded(put(c, sketch(c.id).Take()))
		},
		func(c *call) int {
			return c.send(status("PFADD", c.key()).with(c.members())) + c.rounded(c.multi(number("PFCOUNT", c.key()), status("UNLINK", c.key())))
		}},
	{"HyperLogLog.Merge+Take", anySize, sketches.shared(), sizes(1),
		func(c *call) int {
			return act(c, sketch(c.own).Merge(sketch(c.id))) + c.rounded(put(c, sketch(c.own).Take()))
		},
		func(c *call) int {
			own := c.keyOf(c.own)
			return c.send(status("PFMERGE", own, c.key())) + c.rounded(c.multi(number("PFCOUNT", own), status("UNLINK", own)))
		}},
}
