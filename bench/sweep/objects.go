package main

import (
	"strings"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/objects"
)

// The raw clients use Tyke's hashes, pages and lists of ids. They keep no count of
// what has expired.
type (
	player struct {
		objects.Identity[int]
		Name  tyke.Value[string]
		Score tyke.Number[int64]
		Level tyke.Number[int32] `tyke:",compact"`
	}
	guest struct {
		objects.Identity[int]
		Name tyke.Value[string]
	}
)

var (
	players = objects.DefinePer[int, int, player](schema, "players:<id>")
	guests  = objects.DefinePer[int, int, guest](schema, "guests:<id>", objects.SlidingTTL(time.Hour))
	writers = objects.Define[int, guest](schema, "writers")
)

func (p player) fill() tyke.Op { return p.Name.Set(element) }
func (g guest) fill() tyke.Op  { return g.Name.Set(element) }

// tablesOf describes a table for each id, whose size is its length. The key of a call
// is what the names of the table's keys start with.
func tablesOf[T objects.Object[int]](name string, tables objects.Tenants[int, int, T], fill func(T) tyke.Op) *family {
	return &family{
		prefix: "{" + name + ":", suffix: "}:",
		fill: func(id, from, to int) tyke.Op {
			return tyke.Atomic(span(from+1, to+1, func(i int) tyke.Op { return tables(id).Insert(i, fill) })...)
		},
		remove: func(*call) tyke.Op { return nil },
		size:   func(c *call) int { return get(c, tables(c.id).Len()) },
	}
}

var (
	teams, parties = tablesOf("players", players, player.fill), tablesOf("guests", guests, guest.fill)

	// The size of a writer is that of its name.
	names = familyOf(writers.At, func(g guest) tyke.Query[string] { return g.Name.Get() },
		func(g guest, _, to int) tyke.Op { return g.Name.Set(strings.Repeat("x", to)) })
)

func (c *call) player() player    { return players(c.id).At(c.drawn()) }
func (c *call) objectKey() string { return c.key() + itoa(c.drawn()) }
func (c *call) idsKey() string    { return c.key() + ":ids" }

// enrolByHand makes an object, and deletes it.
func (c *call) enrolByHand(id int, expiring bool) int {
	key := c.key() + itoa(id)
	creation := []command{status("HSET", key, "#", "1", "Name", element), status("ZADD", c.idsKey(), "0", itoa(id))}
	if expiring {
		creation = append(creation, status("EXPIRE", key, hour))
	}
	c.multi(creation...)
	return c.multi(number("UNLINK", key), status("ZREM", c.idsKey(), itoa(id)))
}

func (c *call) nextByHand() int { return c.send(number("INCR", c.key()+":last")) }

func (c *call) idsByHand() (n int) {
	for from := "-"; ; {
		page := c.fetch(texts("ZRANGE", c.idsKey(), from, "+", "BYLEX", "LIMIT", "0", "1000")).texts
		if n += len(page); len(page) < 1000 {
			return n
		}
		from = "(" + page[len(page)-1]
	}
}

var objectOperations = []operation{
	{"objects.field.Get", byBytes, names.shared(), sizes(1),
		func(c *call) int { return get(c, writers.At(c.id).Name.Get()) },
		func(c *call) int { return c.send(text("HGET", c.key(), "Name")) }},
	{"objects.field.Set", byBytes, names.written(), nil,
		func(c *call) int { return act(c, writers.At(c.id).Name.Set(c.fresh())) },
		func(c *call) int { return c.send(status("HSET", c.key(), "Name", c.fresh())) }},
	{"objects.field.Incr", anySizeCrowded, teams.shared(), is(1),
		func(c *call) int { return min(1, put(c, c.player().Score.Incr(1))) },
		func(c *call) int { return min(1, c.send(number("HINCRBY", c.objectKey(), "Score", "1"))) }},
	{"objects.field.Incr:compact", anySize, teams.shared(), is(1),
		func(c *call) int { return min(1, put(c, c.player().Level.Incr(1))) },
		func(c *call) int {
			return 1 + c.send(status("BITFIELD", c.key()+itoa(c.drawn()/1000)+":Level:page", "OVERFLOW", "FAIL", "INCRBY", "i32", "#"+itoa(c.drawn()%1000), "1"))
		}},
	{"objects.Each:field", byElements, teams.shared(), sizes(1),
		func(c *call) int {
			team := players(c.id)
			return get(c, tyke.Each(c.ids(), func(i int) tyke.Query[string] { return team.At(i + 1).Name.Get() }))
		},
		func(c *call) int {
			prefix := c.key()
			return c.pipeline(span(1, c.size+1, func(id int) command { return text("HGET", prefix+itoa(id), "Name") })...) / width
		}},
	{"objects.Exists", anySize, teams.shared(), is(1),
		func(c *call) int { return get(c, c.player().Exists()) },
		func(c *call) int { return c.send(number("EXISTS", c.objectKey())) }},
	{"objects.Len", anySize, teams.shared(), sizes(1), teams.size,
		func(c *call) int { return c.send(number("ZCARD", c.idsKey())) }},
	{"objects.Len:ttl", anySize, parties.shared(), sizes(1), parties.size,
		func(c *call) int {
			return c.multi(status("ZCOUNT", c.key()+":due", "0", "1"), number("ZCARD", c.idsKey()))
		}},
	{"objects.Scan", wholly, teams.shared(), sizes(1),
		func(c *call) int { return walk(c, players(c.id).Scan) },
		(*call).idsByHand},
	{"objects.Insert+Delete", anySize, teams.shared(), is(1),
		func(c *call) int { return put(c, commit(c, players(c.id).Insert(c.unused(), player.fill)).Delete()) },
		func(c *call) int { return c.enrolByHand(c.unused(), false) }},
	{"objects.Create+Delete", few, teams.emptied(), is(1),
		func(c *call) int { return put(c, commit(c, players(c.id).Create(player.fill)).Delete()) },
		func(c *call) int { return c.enrolByHand(c.nextByHand(), false) }},
	{"objects.Create+Delete:ttl", few, parties.emptied(), is(1),
		func(c *call) int { return put(c, commit(c, guests(c.id).Create(guest.fill)).Delete()) },
		func(c *call) int { return c.enrolByHand(c.nextByHand(), true) }},
	{"objects.Touch", anySize, parties.shared(), is(1),
		func(c *call) int { return put(c, guests(c.id).At(c.drawn()).Touch()) },
		func(c *call) int { return c.send(number("EXPIRE", c.objectKey(), hour)) }},
	{"objects.Expire", anySize, parties.shared(), is(1),
		func(c *call) int { return put(c, guests(c.id).At(c.drawn()).Expire(time.Hour)) },
		func(c *call) int { return c.send(number("EXPIRE", c.objectKey(), hour)) }},
}
