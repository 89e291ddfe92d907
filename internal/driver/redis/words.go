package redis

import (
	"cmp"
	"math"
	"strconv"

	"github.com/tyke-kv/tyke/internal/driver"
)

// words is a Redis command: head and then tail. A long tail can be split over
// several commands with the same head.
type words struct {
	head, tail []string
	keyed      bool    // head[1] is the command's Key
	clocks     []clock // words to which the script must add the server's time
}

type clock struct {
	word   int
	millis bool // rather than microseconds
}

// names holds the commands that take Key, and then Field, Value, Keys or Args, as they are.
var names = [...]string{
	driver.Publish: "PUBLISH", driver.Exists: "EXISTS", driver.TypeOf: "TYPE", driver.Delete: "UNLINK",
	driver.Deadline: "PEXPIRETIME", driver.Persist: "PERSIST",
	driver.Get: "GET", driver.Incr: "INCRBY", driver.StrLen: "STRLEN", driver.Append: "APPEND",
	driver.PFAdd: "PFADD", driver.PFCount: "PFCOUNT", driver.PFMerge: "PFMERGE",
	driver.HGet: "HGET", driver.HExists: "HEXISTS", driver.HMGet: "HMGET", driver.HGetAll: "HGETALL",
	driver.HLen: "HLEN", driver.HScan: "HSCAN", driver.HSet: "HSET", driver.HDel: "HDEL", driver.HIncr: "HINCRBY",
	driver.SIsMember: "SISMEMBER", driver.SMIsMember: "SMISMEMBER", driver.SMembers: "SMEMBERS",
	driver.SCard: "SCARD", driver.SScan: "SSCAN", driver.SAdd: "SADD", driver.SRem: "SREM",
	driver.SUnion: "SUNION", driver.SInter: "SINTER", driver.SDiff: "SDIFF",
	driver.SUnionStore: "SUNIONSTORE", driver.SInterStore: "SINTERSTORE", driver.SDiffStore: "SDIFFSTORE",
	driver.LLen: "LLEN", driver.LRange: "LRANGE", driver.LTrim: "LTRIM",
	driver.ZScore: "ZSCORE", driver.ZCard: "ZCARD", driver.ZScan: "ZSCAN", driver.ZRem: "ZREM",
	driver.ZUnion: "ZUNION", driver.ZInter: "ZINTER", driver.ZUnionStore: "ZUNIONSTORE", driver.ZInterStore: "ZINTERSTORE",
}

func itoa(n int64) string { return strconv.FormatInt(n, 10) }

// count writes a count or an index of elements, which Kvrocks limits to 32 bits.
func count(n int64) string { return itoa(min(max(n, -math.MaxInt32), math.MaxInt32)) }

// pick chooses by a flag.
func pick(c *driver.Command, flag driver.Flags, with, without string) string {
	if c.Has(flag) {
		return with
	}
	return without
}

func (w *words) bare(name string) *words {
	*w = words{head: append(w.head[:0], name), clocks: w.clocks[:0]}
	return w
}

func (w *words) start(name, key string, rest ...string) *words {
	w.bare(name).keyed = true
	w.head = append(append(w.head, key), rest...)
	return w
}

func (w *words) add(more ...string) { w.head = append(w.head, more...) }

func (w *words) addIf(c *driver.Command, flag driver.Flags, more ...string) {
	if c.Has(flag) {
		w.add(more...)
	}
}

// expireIn is a PEXPIRE. In the script, it counts from the step's one clock reading.
func (w *words) expireIn(key string, millis int64, scripted bool) *words {
	if !scripted {
		return w.start("PEXPIRE", key, itoa(millis))
	}
	w.start("PEXPIREAT", key, itoa(millis))
	w.clocks = append(w.clocks, clock{2, true})
	return w
}

// of translates c, but for Replace and any expiry that [needsExpiry].
func (w *words) of(c *driver.Command, scripted bool) *words {
	switch c.Op {
	case driver.Get:
		w.start("GET", c.Key)
	case driver.Set:
		w.start("SET", c.Key, c.Value).addIf(c, driver.IfAbsent, "NX")
		switch option := setExpiry(c); option {
		case "PX":
			w.add(option, itoa(c.Expiry.Millis))
		case "KEEPTTL":
			w.add(option)
		}
	case driver.Expire:
		if c.Has(driver.FromNow) {
			w.expireIn(c.Key, c.N, scripted).addIf(c, driver.IfAbsent, "NX")
			w.addIf(c, driver.IfHigher, "GT")
			return w
		}
		w.start("PEXPIREAT", c.Key, itoa(c.N))
	case driver.Publish:
		w.start(names[c.Op], c.Key, c.Value).keyed = false
	case driver.Incr, driver.Append:
		w.start(names[c.Op], c.Key, c.Value)
	case driver.GetRange:
		w.start("GETRANGE", c.Key, itoa(c.N), itoa(c.N+c.M-1))
	case driver.BitCount:
		w.start("BITCOUNT", c.Key, itoa(c.N), itoa(c.N+c.M-1))
	case driver.SetRange:
		w.start("SETRANGE", c.Key, itoa(c.N), c.Value)
	case driver.HGet, driver.HExists, driver.SIsMember, driver.ZScore:
		w.start(names[c.Op], c.Key, c.Field)
	case driver.HPut:
		w.start(pick(c, driver.IfAbsent, "HSETNX", "HSET"), c.Key, c.Field, c.Value)
	case driver.HIncr:
		w.start(names[c.Op], c.Key, c.Field, c.Value)
	case driver.HScan, driver.SScan, driver.ZScan:
		w.start(names[c.Op], c.Key, cmp.Or(c.Value, "0"), "COUNT", itoa(c.N))
	case driver.LRange, driver.LTrim:
		w.start(names[c.Op], c.Key, count(c.N), count(c.M))
	case driver.LPush:
		w.start(pick(c, driver.Front, "LPUSH", "RPUSH"), c.Key).tail = c.Args
	case driver.LPop:
		w.start(pick(c, driver.Front, "LPOP", "RPOP"), c.Key, count(c.N))
	case driver.LRem:
		w.start("LREM", c.Key, count(c.N), c.Value)
	case driver.LMove:
		w.start("LMOVE", c.Keys[0], c.Key, pick(c, driver.FromFront, "LEFT", "RIGHT"), pick(c, driver.Front, "LEFT", "RIGHT")).keyed = false
	case driver.ZRank:
		w.start(pick(c, driver.Highest, "ZREVRANK", "ZRANK"), c.Key, c.Field)
	case driver.ZPop:
		w.start(pick(c, driver.Highest, "ZPOPMAX", "ZPOPMIN"), c.Key, count(c.N))
	case driver.ZIncr:
		w.start("ZINCRBY", c.Key, c.Value, c.Field)
	case driver.ZAdd:
		w.zadd(c)
	case driver.ZCount:
		w.start([...]string{driver.ByScore: "ZCOUNT", "ZLEXCOUNT"}[c.Range.By], c.Key).bounds(&c.Range)
	case driver.ZRemRange:
		w.start([...]string{"ZREMRANGEBYRANK", "ZREMRANGEBYSCORE", "ZREMRANGEBYLEX"}[c.Range.By], c.Key).bounds(&c.Range)
	case driver.ZRange:
		w.zrange(c.Key, &c.Range).addIf(c, driver.WithScores, "WITHSCORES")
	case driver.ZUnion, driver.ZInter:
		w.start(names[c.Op], itoa(int64(len(c.Args))), c.Key).combine(c).add("WITHSCORES")
		w.keyed = false
	case driver.ZUnionStore, driver.ZInterStore:
		w.start(names[c.Op], c.Key, itoa(int64(len(c.Args)))).combine(c)
	default:
		w.start(names[c.Op], c.Key, c.Others()...).tail = c.Args
	}
	return w
}

// setExpiry returns the option of SET that does what c's expiry asks, or "".
func setExpiry(c *driver.Command) string {
	switch e := c.Expiry; {
	case e.Mode == driver.Natural || len(c.Group()) > 0:
	case e.Mode == driver.Keep && e.Millis == 0:
		return "KEEPTTL"
	case (e.Mode == driver.Keep) == c.Has(driver.IfAbsent):
		return "PX"
	}
	return ""
}

func (w *words) zadd(c *driver.Command) {
	w.start("ZADD", c.Key)
	w.addIf(c, driver.IfAbsent, "NX")
	w.addIf(c, driver.IfPresent, "XX")
	w.addIf(c, driver.IfHigher, "GT")
	w.addIf(c, driver.IfLower, "LT")
	w.addIf(c, driver.IfPresent|driver.IfHigher|driver.IfLower, "CH")
	if !c.Has(driver.FromNow) {
		w.tail = c.Args
		return
	}
	for i := 0; i < len(c.Args); i += 2 {
		w.clocks = append(w.clocks, clock{word: len(w.head) + i})
	}
	w.add(c.Args...)
}

func (w *words) zrange(key string, r *driver.Range) *words {
	w.start("ZRANGE", key).bounds(r)
	if r.By != driver.ByRank {
		w.add([...]string{driver.ByScore: "BYSCORE", "BYLEX"}[r.By], "LIMIT", count(r.Offset), count(r.Limit))
	}
	if r.Reverse {
		w.add("REV")
	}
	return w
}

func (w *words) bounds(r *driver.Range) {
	switch {
	case r.By == driver.ByRank:
		w.add(count(r.Start), count(r.Stop))
	case inverted(r): // which Kvrocks refuses
		w.add("(0", "(0")
	case r.Reverse:
		w.bound(r.By, &r.Max, "+")
		w.bound(r.By, &r.Min, "-")
	default:
		w.bound(r.By, &r.Min, "-")
		w.bound(r.By, &r.Max, "+")
	}
}

// inverted reports whether a range of scores is known to start above its end.
func inverted(r *driver.Range) bool {
	return r.By == driver.ByScore && !r.Min.Unbounded && !r.Max.Unbounded && r.Min.FromNow == r.Max.FromNow && r.Min.Score > r.Max.Score
}

func (w *words) bound(by driver.RangeKind, b *driver.Bound, sign string) {
	text, closed := driver.FormatScore(b.Score), ""
	if by == driver.ByMember {
		text, closed = b.Member, "["
	}
	switch {
	case b.Unbounded && by == driver.ByMember:
		w.add(sign)
	case b.Unbounded:
		w.add(sign + "inf")
	case b.Open:
		w.add("(" + text)
	default:
		w.add(closed + text)
	}
	if b.FromNow {
		w.clocks = append(w.clocks, clock{word: len(w.head) - 1})
	}
}

func (w *words) combine(c *driver.Command) *words {
	w.add(c.Keys...)
	w.add("WEIGHTS")
	w.add(c.Args...)
	w.addIf(c, driver.KeepMin, "AGGREGATE", "MIN")
	w.addIf(c, driver.KeepMax, "AGGREGATE", "MAX")
	return w
}
