package main

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/bench/internal/harness"
)

var (
	cell    = tyke.Key2[int, int, tyke.Number[int64]](schema, "cell:<id>:<i>")
	channel = tyke.Key1[int, tyke.Channel[string]](schema, "channel:<id>")
)

// rows have many keys for one id, its cells. A row's size is the sum of its cells.
func rows(c *call) int {
	counts, err := tyke.Each(c.ids(), func(i int) tyke.Query[int64] { return cell(c.id, i).Get() }).Do(ctx, c.db)
	c.note(err)
	return total(counts)
}

func total(counts []int64) (n int) {
	for _, count := range counts {
		n += int(count)
	}
	return n
}

var cells = &family{
	prefix: "cell:", suffix: ":",
	fill: func(id, from, to int) tyke.Op {
		return tyke.Atomic(span(from, to, func(i int) tyke.Op { return cell(id, i).Set(1) })...)
	},
	remove: func(c *call) tyke.Op {
		return tyke.ForEach(c.ids(), func(i int) tyke.Op { return cell(c.id, i).Delete() })
	},
	size: rows,
}

// incremented are the cells of an operation that adds 1 to each.
var incremented = data{family: cells, scope: ownKey, leaves: func(c *call) int { return c.size * turns(c) }}

func (c *call) cellKeys() []string {
	row := c.key()
	return span(0, c.size, func(i int) string { return row + itoa(i) })
}

func (c *call) incrCells() []tyke.Op {
	return span(0, c.size, func(i int) tyke.Op { return cell(c.id, i).Incr(1) })
}

func (c *call) incrCommands() []command {
	keys := c.cellKeys()
	return span(0, c.size, func(i int) command { return number("INCR", keys[i]) })
}

func (c *call) mset(value func(i int) string) command {
	args := append(make([]string, 0, 1+2*c.size), "MSET")
	for i, key := range c.cellKeys() {
		args = append(args, key, value(i))
	}
	return status(args...)
}

func (c *call) readAndIncr() int {
	return act(c, tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
		n, err := counter(c.id).Get().Do(ctx, r)
		return counter(c.id).Set(n + 1), err
	}))
}

func (c *call) watchAndIncr() int {
	return c.watch([]string{c.key()}, text("GET", c.key()), func(r reply) []command {
		return []command{status("SET", c.key(), itoa(c.parse(r.text)+1))}
	})
}

// Optimistic rivals waste work by the square of their number, so a raw client
// cannot bear the largest crowd.
var optimists = []point{{Size: 10, Goroutines: 16}, {Size: 10, Goroutines: 4, Far: true}, {Size: 10, Goroutines: 16, Rivals: true}}

var stepOperations = []operation{
	{"Each", crowded(byElements), cells.shared(), sizes(1), rows,
		func(c *call) int {
			found := c.fetch(texts("MGET").with(c.cellKeys())).texts
			return total(span(0, len(found), func(i int) int64 { return int64(c.parse(found[i])) }))
		}},
	{"Each:entries", byElements, hashes.shared(), sizes(1),
		func(c *call) int {
			return get(c, tyke.Each(c.members(), func(m string) tyke.Query[string] { return hash(c.id).At(m).Get() }))
		},
		func(c *call) int { return c.send(texts("HMGET", c.key()).with(c.members())) }},
	{"ForEach:Set", byElements, cells.written(), nil,
		func(c *call) int {
			return act(c, tyke.ForEach(c.ids(), func(i int) tyke.Action { return cell(c.id, i).Set(1) }))
		},
		func(c *call) int { return c.send(c.mset(func(int) string { return "1" })) }},
	{"ForEach:Add+Delete", byElements, sets.emptied(), is(1),
		func(c *call) int {
			return act(c, tyke.ForEach(c.members(), func(m string) tyke.Command[int] { return set(c.id).Add(m) })) + put(c, set(c.id).Delete())
		},
		func(c *call) int {
			return c.multi(span(0, c.size, func(i int) command { return status("SADD", c.key(), c.members()[i]) })...) + c.send(number("UNLINK", c.key()))
		}},
	{"Atomic:Incr", crowded(byElements), incremented, nil,
		func(c *call) int { return act(c, tyke.Atomic(c.incrCells()...)) },
		func(c *call) int { return c.multi(c.incrCommands()...) }},
	{"Atomic:bytes", byBytes, values.written(), nil,
		func(c *call) int { return act(c, tyke.Atomic(value(c.id).Set(c.text()), counter(c.id).Incr(1))) },
		func(c *call) int {
			return c.multi(status("SET", c.key(), c.text()), number("INCR", "counter:"+itoa(c.id)))
		}},
	{"Collect", small, counters.counted(), turns,
		func(c *call) int {
			return put(c, tyke.Collect(func(n *int64) []tyke.Op { return []tyke.Op{counter(c.id).Incr(1).Into(n), value(c.id).Set(element)} }))
		},
		func(c *call) int {
			return c.multi(number("INCR", c.key()), status("SET", "value:"+itoa(c.id), element))
		}},
	{"Pipeline", crowded(byElements), incremented, nil,
		func(c *call) int { return act(c, tyke.Pipeline(c.incrCells()...)) },
		func(c *call) int { return c.pipeline(c.incrCommands()...) }},
	{"Go", byElements, incremented, nil,
		func(c *call) int {
			for _, f := range span(0, c.size, func(i int) *tyke.Future[int64] { return cell(c.id, i).Incr(1).Go(ctx, c.db) }) {
				_, err := f.Wait()
				c.note(err)
			}
			return 0
		},
		func(c *call) int { return c.pipeline(c.incrCommands()...) }},
	{"Transact", crowds, counters.counted(), nil, (*call).readAndIncr, (*call).watchAndIncr},
	{"Transact:hot", optimists, counters.hot(), nil, (*call).readAndIncr, (*call).watchAndIncr},
	{"Transact:Each", byElements, incremented, nil,
		func(c *call) int {
			return act(c, tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
				counts, err := tyke.Each(c.ids(), func(i int) tyke.Query[int64] { return cell(c.id, i).Get() }).Do(ctx, r)
				if err != nil {
					return nil, err
				}
				return tyke.ForEach(c.ids(), func(i int) tyke.Action { return cell(c.id, i).Set(counts[i] + 1) }), nil
			}))
		},
		func(c *call) int {
			keys := c.cellKeys()
			return c.watch(keys, texts("MGET").with(keys), func(r reply) []command {
				return []command{c.mset(func(i int) string { return itoa(c.parse(r.texts[i]) + 1) })}
			})
		}},
	{"Compute:Set.Get", byElements, sets.shared(), sizes(1),
		func(c *call) int {
			return put(c, tyke.Compute(func(ctx context.Context, r tyke.Reader) (int, tyke.Op, error) {
				members, err := set(c.id).Get().Do(ctx, r)
				return len(members), counter(c.own).Set(int64(len(members))), err
			}))
		},
		func(c *call) (n int) {
			c.watch([]string{c.key()}, texts("SMEMBERS", c.key()), func(r reply) []command {
				n = r.digest
				return []command{status("SET", "counter:"+itoa(c.own), itoa(n))}
			})
			return n
		}},
	{"View", crowded(byBytes), values.twins(), sizes(1),
		func(c *call) int { return get(c, tyke.View(c.follow)) },
		func(c *call) int {
			return c.watch([]string{c.key()}, text("GET", c.key()), func(r reply) []command { return []command{text("GET", c.keyOf(r.digest+1))} })
		}},
	{"Glance", small, values.twins(), sizes(1),
		func(c *call) int { return get(c, tyke.Glance(c.follow)) },
		func(c *call) int { return c.send(text("GET", c.keyOf(c.send(text("GET", c.key()))+1))) }},
	{"Now", small, values.shared(), is(1),
		func(c *call) int {
			now, err := tyke.Now(value(c.id)).Do(ctx, c.db)
			c.note(err)
			return digest(now.Unix() > 0)
		},
		func(c *call) int { return digest(c.send(texts("TIME")) == 2) }},
	{"Family.Scan", linear(2, 400, 20_000), cells.shared(), sizes(1),
		func(c *call) (n int) {
			for params, err := range cell.Scan(ctx, c.db) {
				c.note(err)
				n += digest(params.A == c.id)
			}
			return n
		},
		func(c *call) int {
			return c.scan(func(keys []string) (n int) {
				for _, key := range keys {
					id, i, _ := strings.Cut(strings.TrimPrefix(key, cells.prefix), ":")
					n += digest(c.parse(id) == c.id && c.parse(i) >= 0)
				}
				return n
			}, []string{"SCAN"}, "MATCH", "cell:*")
		}},
}

// follow reads a value, and then the one that its length points to.
func (c *call) follow(ctx context.Context, r tyke.Reader) (string, error) {
	first, err := value(c.id).Get().Do(ctx, r)
	if err != nil {
		return "", err
	}
	return value(len(first)+1).Get().Do(ctx, r)
}

var (
	channels     = &family{prefix: "channel:", remove: func(*call) tyke.Op { return nil }}
	listening    = data{family: channels, scope: ownKey, listens: true}
	channelsUsed atomic.Int64
)

// subscribe gives the call a channel that no other contestant listens to.
func (c *call) subscribe(e *harness.Env) {
	c.id = int(channelsUsed.Add(1))
	if c.raw != nil {
		c.next = c.raw.subscribe(e, c.key())
		return
	}
	sub := harness.Must(channel(c.id).Subscribe(ctx, c.db))
	e.Defer(sub.Close)
	c.next = func() (string, error) { return sub.Next(ctx) }
}

func (c *call) receive() int {
	if c.err != nil {
		return 0
	}
	message, err := c.next()
	c.note(err)
	return len(message)
}

var messageOperations = []operation{
	{"Channel.Publish+Next", append(linear(1, 10), byBytes...), listening, sizes(1),
		func(c *call) int { return act(c, channel(c.id).Publish(c.text())) + c.receive() },
		func(c *call) int { return c.send(status("PUBLISH", c.key(), c.text())) + c.receive() }},
	{"Channel.Subscribers", small, listening, is(1),
		func(c *call) int { return get(c, channel(c.id).Subscribers()) },
		func(c *call) int { return 1 + c.send(status("PUBSUB", "NUMSUB", c.key())) }},
	{"List.AwaitFront:ready", small, lists.awaited(), is(1 + width),
		func(c *call) int { return put(c, list(c.id).PushBack(element)) + put(c, list(c.id).AwaitFront()) },
		func(c *call) int {
			return c.send(number("RPUSH", c.key(), element)) + width*c.send(blocking(texts("BLPOP", c.key(), "0")))/2
		}},
	{"List.AwaitFront", few, lists.awaited(), is(1 + width),
		func(c *call) int {
			return c.meanwhile(func(c *call) int { return put(c, list(c.id).PushBack(element)) },
				func(c *call) int { return put(c, list(c.id).AwaitFront()) })
		},
		func(c *call) int {
			return c.meanwhile(func(c *call) int { return c.send(number("RPUSH", c.key(), element)) },
				func(c *call) int { return width * c.send(blocking(texts("BLPOP", c.key(), "0"))) / 2 })
		}},
	{"SortedSet.AwaitLowest", few, boards.awaited(), is(1 + width),
		func(c *call) int {
			return c.meanwhile(func(c *call) int { return put(c, board(c.id).Add(element, 1)) },
				func(c *call) int { return put(c, board(c.id).AwaitLowest()) })
		},
		func(c *call) int {
			return c.meanwhile(func(c *call) int { return c.send(number("ZADD", c.key(), "1", element)) },
				func(c *call) int { return width + c.send(blocking(status("BZPOPMIN", c.key(), "0"))) })
		}},
}
