package main

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/tyke-kv/tyke"
)

// schema has no prefix, so that Tyke and the raw clients use the very same keys.
var schema = tyke.NewSchema("")

const hour = "3600" // in Redis's seconds

type profile struct {
	Name   string
	Note   string // has the case's size
	Visits int64
	Rating float64
}

func newProfile(note string) profile { return profile{Name: "Ada", Note: note, Rating: 4.5} }

func (c *call) saveProfile() command {
	p := newProfile(c.fresh())
	return status("HSET", c.key(), "Name", p.Name, "Note", p.Note, "Visits", decimal(p.Visits), "Rating", strconv.FormatFloat(p.Rating, 'f', -1, 64))
}

func (c *call) profile(r reply) profile {
	rating, _ := strconv.ParseFloat(r.table["Rating"], 64) // a missing one is 0
	return profile{Name: r.table["Name"], Note: r.table["Note"], Visits: int64(c.parse(r.table["Visits"])), Rating: rating}
}

type visitor struct {
	tyke.Composite
	Name   tyke.Value[string]
	Clicks tyke.Number[int64]
	Songs  tyke.Set[string]
}

var (
	value        = tyke.Key1[int, tyke.Value[string]](schema, "value:<id>")
	valueTTL     = tyke.Key1[int, tyke.Value[string]](schema, "value-ttl:<id>", tyke.TTL(time.Hour))
	valueSliding = tyke.Key1[int, tyke.Value[string]](schema, "value-sliding:<id>", tyke.SlidingTTL(time.Hour))
	loadable     = tyke.Key1[int, tyke.Value[string]](schema, "loadable:<id>", tyke.Loadable(), tyke.TTL(time.Hour))
	document     = tyke.Key1[int, tyke.Value[profile]](schema, "json:<id>")

	counter        = tyke.Key1[int, tyke.Number[int64]](schema, "counter:<id>")
	counterTTL     = tyke.Key1[int, tyke.Number[int64]](schema, "counter-ttl:<id>", tyke.TTL(time.Hour))
	counterSliding = tyke.Key1[int, tyke.Number[int64]](schema, "counter-sliding:<id>", tyke.SlidingTTL(time.Hour))
	narrow         = tyke.Key1[int, tyke.Number[int32]](schema, "int32:<id>")
	fraction       = tyke.Key1[int, tyke.Number[float64]](schema, "float:<id>")
	sequence       = tyke.Key1[int, tyke.Sequence](schema, "sequence:<id>")

	record        = tyke.Key1[int, tyke.Record[profile]](schema, "record:<id>")
	recordSliding = tyke.Key1[int, tyke.Record[profile]](schema, "record-sliding:<id>", tyke.SlidingTTL(time.Hour))
	recordMap     = tyke.Key1[int, tyke.Record[map[string]int64]](schema, "record-map:<id>")
	note          = tyke.Field(func(p *profile) *string { return &p.Note })
	visits        = tyke.NumberField(func(p *profile) *int64 { return &p.Visits })
	nameAndNote   = tyke.Fields(func(p *profile) []any { return []any{&p.Name, &p.Note} })
	tally         = tyke.NumberMapField(func(m *map[string]int64) *map[string]int64 { return m })

	composite        = tyke.Key1[int, visitor](schema, "visitor:<id>")
	compositeSliding = tyke.Key1[int, visitor](schema, "visitor-sliding:<id>", tyke.SlidingTTL(time.Hour))
)

// A handle is a shape that stores something.
type handle interface {
	tyke.Shape
	Delete() tyke.Command[bool]
}

// familyOf describes a declaration, whose size is the digest of a query.
func familyOf[S handle, T any](f tyke.Family[int, S], size func(S) tyke.Query[T], fill func(s S, from, to int) tyke.Op) *family {
	prefix, suffix, _ := strings.Cut(f(987).Key(), "987")
	return &family{
		prefix: prefix, suffix: suffix,
		fill:   func(id, from, to int) tyke.Op { return fill(f(id), from, to) },
		remove: func(c *call) tyke.Op { return f(c.id).Delete() },
		size:   func(c *call) int { return get(c, size(f(c.id)).Or(*new(T))) },
	}
}

func valuesOf(f tyke.Family[int, tyke.Value[string]]) *family {
	return familyOf(f, tyke.Value[string].Get, func(v tyke.Value[string], _, to int) tyke.Op { return v.Set(strings.Repeat("x", to)) })
}

func numbersOf[N tyke.Numeric](f tyke.Family[int, tyke.Number[N]]) *family {
	return familyOf(f, tyke.Number[N].Get, func(n tyke.Number[N], _, to int) tyke.Op { return n.Set(N(to)) })
}

func recordsOf(f tyke.Family[int, tyke.Record[profile]]) *family {
	return familyOf(f, tyke.Record[profile].Get, func(r tyke.Record[profile], _, to int) tyke.Op { return r.Set(newProfile(strings.Repeat("x", to))) })
}

func compositesOf(f tyke.Family[int, visitor]) *family {
	return familyOf(f, func(v visitor) tyke.Query[int64] { return v.Clicks.Get() }, func(v visitor, from, to int) tyke.Op {
		return tyke.Atomic(v.Name.Set(element), v.Clicks.Set(int64(to)), v.Songs.Add(span(from, to, member)...))
	})
}

var (
	values, valuesTTL, valuesSliding, loadables = valuesOf(value), valuesOf(valueTTL), valuesOf(valueSliding), valuesOf(loadable)
	counters, countersTTL, countersSliding      = numbersOf(counter), numbersOf(counterTTL), numbersOf(counterSliding)
	narrows, fractions                          = numbersOf(narrow), numbersOf(fraction)
	records, recordsSliding                     = recordsOf(record), recordsOf(recordSliding)
	composites, compositesSliding               = compositesOf(composite), compositesOf(compositeSliding)

	jsonValues = familyOf(document, tyke.Value[profile].Get, func(v tyke.Value[profile], _, to int) tyke.Op {
		return v.Set(newProfile(strings.Repeat("x", to)))
	})
	recordMaps = familyOf(recordMap, tyke.Record[map[string]int64].Get, func(r tyke.Record[map[string]int64], _, to int) tyke.Op {
		return r.Set(entries(0, to, int64(1)))
	})
	sequences = familyOf(sequence, func(s tyke.Sequence) tyke.Query[int64] { return s.Last().Get() }, nil)
)

var (
	deleteIfEqual = script(`if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end return 0`)
	setIfEqual    = script(`if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end redis.call('SET', KEYS[1], ARGV[1]) return 1`)
	incrUpTo      = script(`if tonumber(redis.call('GET', KEYS[1]) or 0) > tonumber(ARGV[1]) then return 0 end return redis.call('INCR', KEYS[1])`)
)

func (c *call) getOrLoad() int {
	v, err := loadable(c.id).GetOrLoad(ctx, c.db, func(context.Context) (string, error) { return c.text(), nil })
	c.note(err)
	return len(v)
}

var valueOperations = []operation{
	{"Value.Get", crowded(byBytes), values.shared(), sizes(1),
		func(c *call) int { return get(c, value(c.id).Get()) },
		func(c *call) int { return c.send(text("GET", c.key())) }},
	{"Value.Get:missing", small, values.own(), is(0),
		func(c *call) int { return get(c, value(c.id).Get().Or("")) },
		func(c *call) int { return c.send(text("GET", c.key())) }},
	{"Value.Get:cached", byBytes, values.shared(), sizes(1),
		func(c *call) int { return get(c, value(c.id).Get().Cached()) },
		func(c *call) int { return c.send(cached(text("GET", c.key()))) }},
	{"Value.Get:json", byBytes, jsonValues.shared(), sizes(1),
		func(c *call) int { return get(c, document(c.id).Get()) },
		func(c *call) int {
			var p profile
			c.note(json.Unmarshal([]byte(c.fetch(text("GET", c.key())).text), &p))
			return digest(p)
		}},
	{"Value.Set", crowded(byBytes), values.written(), nil,
		func(c *call) int { return act(c, value(c.id).Set(c.text())) },
		func(c *call) int { return c.send(status("SET", c.key(), c.text())) }},
	{"Value.Set:json", byBytes, jsonValues.written(), nil,
		func(c *call) int { return act(c, document(c.id).Set(newProfile(c.text()))) },
		func(c *call) int {
			encoded, err := json.Marshal(newProfile(c.text()))
			c.note(err)
			return c.send(status("SET", c.key(), string(encoded)))
		}},
	{"Value.Set:ExpireIn", small, values.written(), nil,
		func(c *call) int { return act(c, value(c.id).Set(c.text(), tyke.ExpireIn(time.Hour))) },
		func(c *call) int { return c.send(status("SET", c.key(), c.text(), "EX", hour)) }},
	{"Value.Set:ttl", byBytes, valuesTTL.written(), nil,
		func(c *call) int { return act(c, valueTTL(c.id).Set(c.text())) },
		func(c *call) int {
			return c.multi(status("SET", c.key(), c.text(), "KEEPTTL"), status("EXPIRE", c.key(), hour, "NX"))
		}},
	{"Value.Set:sliding", byBytes, valuesSliding.written(), nil,
		func(c *call) int { return act(c, valueSliding(c.id).Set(c.text())) },
		func(c *call) int { return c.send(status("SET", c.key(), c.text(), "EX", hour)) }},
	{"Value.Set+Get:cached", few, values.written(), sizes(1),
		func(c *call) int { return act(c, value(c.id).Set(c.text())) + get(c, value(c.id).Get().Cached()) },
		func(c *call) int { return c.send(status("SET", c.key(), c.text()), text("GET", c.key())) }},
	{"Value.Swap", byBytes, values.shared(), sizes(1),
		func(c *call) int { return put(c, value(c.id).Swap(c.text())) },
		func(c *call) int { return c.send(text("SET", c.key(), c.text(), "GET")) }},
	{"Value.SetIfAbsent+Take", byBytes, values.emptied(), func(c *call) int { return 1 + c.size },
		func(c *call) int { return put(c, value(c.id).SetIfAbsent(c.text())) + put(c, value(c.id).Take()) },
		func(c *call) int { return c.send(number("SETNX", c.key(), c.text()), text("GETDEL", c.key())) }},
	{"Value.Set+Delete", small, values.emptied(), is(1),
		func(c *call) int { return act(c, value(c.id).Set(c.text())) + put(c, value(c.id).Delete()) },
		func(c *call) int { return c.send(status("SET", c.key(), c.text()), number("UNLINK", c.key())) }},
	{"Value.Set+DeleteIfEqual", byBytes, values.emptied(), is(1),
		func(c *call) int {
			return act(c, value(c.id).Set(c.text())) + put(c, value(c.id).DeleteIfEqual(c.text()))
		},
		func(c *call) int {
			return c.send(status("SET", c.key(), c.text()), number("EVALSHA", deleteIfEqual, "1", c.key(), c.text()))
		}},
	{"Value.MustEqual+Set", byBytes, values.shared(), is(1),
		func(c *call) int {
			return 1 + act(c, tyke.Atomic(value(c.id).MustEqual(c.text()), value(c.id).Set(c.text())))
		},
		func(c *call) int { return c.send(number("EVALSHA", setIfEqual, "1", c.key(), c.text())) }},
	{"Value.Exists", anySize, values.shared(), is(1),
		func(c *call) int { return get(c, value(c.id).Exists()) },
		func(c *call) int { return c.send(number("EXISTS", c.key())) }},
	{"Value.Expire", anySize, values.shared(), is(1),
		func(c *call) int { return put(c, value(c.id).Expire(time.Hour)) },
		func(c *call) int { return c.send(number("EXPIRE", c.key(), hour)) }},
	{"Value.Set+ExpireAt+Persist", small, values.written(), is(2),
		func(c *call) int {
			v := value(c.id)
			return act(c, v.Set(c.text())) + put(c, v.ExpireAt(time.Now().Add(time.Hour))) + put(c, v.Persist())
		},
		func(c *call) int {
			return c.send(status("SET", c.key(), c.text()), number("EXPIREAT", c.key(), decimal(time.Now().Unix()+3600)), number("PERSIST", c.key()))
		}},
	{"Value.TTL", anySize, valuesSliding.shared(), is(1),
		func(c *call) int { return min(1, get(c, valueSliding(c.id).TTL())) },
		func(c *call) int { return min(1, c.send(number("PTTL", c.key()))) }},
	{"Value.Touch", anySize, valuesSliding.shared(), is(1),
		func(c *call) int { return put(c, valueSliding(c.id).Touch()) },
		func(c *call) int { return c.send(number("EXPIRE", c.key(), hour)) }},
	{"Value.GetOrLoad:hit", byBytes, loadables.shared(), sizes(1), (*call).getOrLoad,
		func(c *call) int { return c.send(text("GET", c.key())) }},
	{"Value.Delete+GetOrLoad", byBytes, loadables.written(), sizes(1),
		func(c *call) int { return act(c, tyke.Atomic(loadable(c.id).Delete())) + c.getOrLoad() },
		func(c *call) int { // with a lease, so that one caller loads
			lease := c.key() + ":lease"
			return len(c.text()) + c.send(status("UNLINK", c.key(), lease), text("GET", c.key()), status("SET", lease, c.novel, "NX", "EX", "10")) +
				c.multi(status("SET", c.key(), c.text(), "EX", hour), status("DEL", lease))
		}},
}

var numberOperations = []operation{
	{"Number.Get", small, counters.shared(), sizes(1),
		func(c *call) int { return get(c, counter(c.id).Get()) },
		func(c *call) int { return c.parse(c.fetch(text("GET", c.key())).text) }},
	{"Number.Incr", crowds, counters.counted(), turns,
		func(c *call) int { return put(c, counter(c.id).Incr(1)) },
		func(c *call) int { return c.send(number("INCR", c.key())) }},
	{"Number.Incr:hot", rivalry, counters.hot(), nil,
		func(c *call) int { return put(c, counter(c.id).Incr(1)) },
		func(c *call) int { return c.send(number("INCR", c.key())) }},
	{"Number.Decr", small, counters.counted(), turns,
		func(c *call) int { return put(c, counter(c.id).Decr(-1)) },
		func(c *call) int { return c.send(number("DECRBY", c.key(), "-1")) }},
	{"Number.Incr:int32", crowds, narrows.counted(), turns,
		func(c *call) int { return put(c, narrow(c.id).Incr(1)) },
		func(c *call) int { return c.send(number("INCR", c.key())) }},
	{"Number.Incr:float", few, fractions.counted(), turns,
		func(c *call) int { return put(c, fraction(c.id).Incr(1)) },
		func(c *call) int { return c.send(float("INCRBYFLOAT", c.key(), "1")) }},
	{"Number.Incr:ttl", crowds, countersTTL.counted(), turns,
		func(c *call) int { return put(c, counterTTL(c.id).Incr(1)) },
		func(c *call) int { return c.multi(number("INCR", c.key()), status("EXPIRE", c.key(), hour, "NX")) }},
	{"Number.Incr:sliding", small, countersSliding.counted(), turns,
		func(c *call) int { return put(c, counterSliding(c.id).Incr(1)) },
		func(c *call) int { return c.multi(number("INCR", c.key()), status("EXPIRE", c.key(), hour)) }},
	{"Number.AtMost+Incr:hot", rivalry, counters.hot(), nil,
		func(c *call) int { return act(c, tyke.Atomic(counter(c.id).AtMost(1e9), counter(c.id).Incr(1))) },
		func(c *call) int { return c.send(number("EVALSHA", incrUpTo, "1", c.key(), "1000000000")) }},
	{"Sequence.Next", few, sequences.hot(), nil,
		func(c *call) int { return get(c, sequence(c.id).Next()) },
		func(c *call) int { return c.send(number("INCR", c.key())) }},
}

func (c *call) tallies(r reply) map[string]int64 {
	m := make(map[string]int64, len(r.table))
	for field, text := range r.table {
		m[field] = int64(c.parse(text))
	}
	return m
}

func (c *call) visit() int {
	return put(c, record(c.id).Update(func(p *profile) error {
		p.Visits++
		return nil
	}))
}

var recordOperations = []operation{
	{"Record.Get", crowded(byBytes), records.shared(), sizes(1),
		func(c *call) int { return get(c, record(c.id).Get()) },
		func(c *call) int { return digest(c.profile(c.fetch(table("HGETALL", c.key())))) }},
	{"Record.Get:cached", small, records.shared(), sizes(1),
		func(c *call) int { return get(c, record(c.id).Get().Cached()) },
		func(c *call) int { return digest(c.profile(c.fetch(cached(table("HGETALL", c.key()))))) }},
	{"Record.Set", crowded(byBytes), records.written(), nil,
		func(c *call) int { return act(c, record(c.id).Set(newProfile(c.fresh()))) },
		func(c *call) int { return c.multi(status("DEL", c.key()), c.saveProfile()) }},
	{"Record.Set:sliding", small, recordsSliding.written(), nil,
		func(c *call) int { return act(c, recordSliding(c.id).Set(newProfile(c.fresh()))) },
		func(c *call) int {
			return c.multi(status("DEL", c.key()), c.saveProfile(), status("EXPIRE", c.key(), hour))
		}},
	{"Record.Save", byBytes, records.written(), nil,
		func(c *call) int { return act(c, record(c.id).Save(newProfile(c.fresh()))) },
		func(c *call) int { return c.send(c.saveProfile()) }},
	{"Record.Patch", small, records.written(), nil,
		func(c *call) int { return act(c, record(c.id).Patch(newProfile(""), newProfile(c.fresh()))) },
		func(c *call) int { return c.send(status("HSET", c.key(), "Note", c.fresh())) }},
	{"Record.Save+Take", small, records.emptied(), sizes(1),
		func(c *call) int {
			return act(c, record(c.id).Save(newProfile(c.fresh()))) + put(c, record(c.id).Take())
		},
		func(c *call) int {
			return c.send(c.saveProfile()) + digest(c.profile(c.batch(true, table("HGETALL", c.key()), status("DEL", c.key()))[0]))
		}},
	{"Record.Update", byBytes, data{family: records, scope: ownKey, leaves: func(c *call) int { return c.size + turns(c) }}, nil,
		func(c *call) int {
			if c.turn == 0 {
				act(c, record(c.id).Save(newProfile(c.fresh())))
			}
			return c.visit()
		},
		func(c *call) int {
			if c.turn == 0 {
				c.send(c.saveProfile())
			}
			return c.watch([]string{c.key()}, table("HGETALL", c.key()), func(r reply) []command {
				return []command{status("HSET", c.key(), "Visits", decimal(c.profile(r).Visits+1))}
			})
		}},
	{"Record.Field.Get", small, records.shared(), sizes(1),
		func(c *call) int { return get(c, note(record(c.id)).Get()) },
		func(c *call) int { return c.send(text("HGET", c.key(), "Note")) }},
	{"Record.Field.Set", small, records.written(), nil,
		func(c *call) int { return act(c, note(record(c.id)).Set(c.fresh())) },
		func(c *call) int { return c.send(status("HSET", c.key(), "Note", c.fresh())) }},
	{"Record.Fields", small, records.written(), nil,
		func(c *call) int { return act(c, nameAndNote(record(c.id), newProfile(c.fresh()))) },
		func(c *call) int { return c.send(status("HSET", c.key(), "Name", "Ada", "Note", c.fresh())) }},
	{"Record.NumberField.Incr", small, records.counted(), turns,
		func(c *call) int { return put(c, visits(record(c.id)).Incr(1)) },
		func(c *call) int { return c.send(number("HINCRBY", c.key(), "Visits", "1")) }},
	{"Record.MapField.Get", small, recordMaps.shared(), is(1),
		func(c *call) int { return get(c, tally(recordMap(c.id), c.member()).Get()) },
		func(c *call) int { return c.parse(c.fetch(text("HGET", c.key(), c.member())).text) }},
	{"Record.Get:map", byElements, recordMaps.shared(), sizes(1),
		func(c *call) int { return get(c, recordMap(c.id).Get()) },
		func(c *call) int { return len(c.tallies(c.fetch(table("HGETALL", c.key())))) }},
	{"Record.Save:map", byElements, recordMaps.written(), nil,
		func(c *call) int { return act(c, recordMap(c.id).Save(c.counts()[c.turn%2])) },
		func(c *call) int {
			return c.multi(status("UNLINK", c.key()), withFields(status("HSET", c.key()), c.counts()[c.turn%2], decimal))
		}},
}

func (c *call) songs() string { return c.key() + ":Songs" }

var compositeOperations = []operation{
	{"Composite.Field.Get", small, composites.shared(), is(width),
		func(c *call) int { return get(c, composite(c.id).Name.Get()) },
		func(c *call) int { return c.send(text("HGET", c.key(), "Name")) }},
	{"Composite.Field.Incr", small, composites.counted(), turns,
		func(c *call) int { return put(c, composite(c.id).Clicks.Incr(1)) },
		func(c *call) int { return c.send(number("HINCRBY", c.key(), "Clicks", "1")) }},
	{"Composite.Field.Incr:sliding", few, compositesSliding.counted(), turns,
		func(c *call) int { return put(c, compositeSliding(c.id).Clicks.Incr(1)) },
		func(c *call) int {
			return c.multi(number("HINCRBY", c.key(), "Clicks", "1"), status("EXPIRE", c.key(), hour), status("EXPIRE", c.songs(), hour))
		}},
	{"Composite.Exists", small, composites.shared(), is(1),
		func(c *call) int { return get(c, composite(c.id).Exists()) },
		func(c *call) int { return min(1, c.send(number("EXISTS", c.key(), c.songs()))) }},
	{"Composite.Touch", small, compositesSliding.shared(), is(1),
		func(c *call) int { return put(c, compositeSliding(c.id).Touch()) },
		func(c *call) int { return c.multi(status("EXPIRE", c.key(), hour), number("EXPIRE", c.songs(), hour)) }},
	{"Composite.Atomic+Delete", small, composites.emptied(), is(1),
		func(c *call) int {
			v := composite(c.id)
			return act(c, tyke.Atomic(v.Name.Set(element), v.Clicks.Set(1), v.Songs.Add(element))) + put(c, v.Delete())
		},
		func(c *call) int {
			return c.multi(status("HSET", c.key(), "Name", element, "Clicks", "1"), status("SADD", c.songs(), element)) +
				c.send(number("UNLINK", c.key(), c.songs()))/2
		}},
	{"Composite.Gather", crowds, composites.shared(), func(c *call) int { return width + 2*c.size },
		func(c *call) int {
			var name string
			var clicks int64
			var songs []string
			v := composite(c.id)
			get(c, tyke.Gather(func(*int) []tyke.ReadOp {
				return []tyke.ReadOp{v.Name.Get().Into(&name), v.Clicks.Get().Into(&clicks), v.Songs.Get().Into(&songs)}
			}))
			return len(name) + int(clicks) + len(songs)
		},
		func(c *call) int {
			r := c.batch(true, texts("HMGET", c.key(), "Name", "Clicks"), texts("SMEMBERS", c.songs()))
			if c.err != nil {
				return 0
			}
			return len(r[0].texts[0]) + c.parse(r[0].texts[1]) + r[1].digest
		}},
}
