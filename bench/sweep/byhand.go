package main

import (
	"errors"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/tyke-kv/tyke"
)

// This file is the vocabulary in which the tables write Redis's commands once,
// for every raw client.

// A command is what to send, and the type to read its reply into.
type command struct {
	kind             kind
	args             []string
	cached, blocking bool
}

type kind int

const (
	asStatus kind = iota // has the digest 0
	asNumber
	asFloat
	asText
	asTexts
	asFlags
	asTable
	asScored
	asPage
)

func status(args ...string) command { return command{kind: asStatus, args: args} }
func number(args ...string) command { return command{kind: asNumber, args: args} }
func float(args ...string) command  { return command{kind: asFloat, args: args} }
func text(args ...string) command   { return command{kind: asText, args: args} }
func texts(args ...string) command  { return command{kind: asTexts, args: args} }
func flags(args ...string) command  { return command{kind: asFlags, args: args} }
func table(args ...string) command  { return command{kind: asTable, args: args} }
func scored(args ...string) command { return command{kind: asScored, args: args} }

func cached(c command) command {
	c.cached = true
	return c
}

func blocking(c command) command {
	c.blocking = true
	return c
}

func (c command) with(args []string) command {
	c.args = slices.Concat(c.args, args)
	return c
}

func withFields[V any](c command, m map[string]V, format func(V) string) command {
	c.args = slices.Grow(c.args, 2*len(m))
	for field, value := range m {
		c.args = append(c.args, field, format(value))
	}
	return c
}

func (c command) withScores(members []tyke.Scored[string]) command {
	c.args = slices.Grow(c.args, 2*len(members))
	for _, m := range members {
		c.args = append(c.args, strconv.FormatFloat(m.Score, 'f', -1, 64), m.Member)
	}
	return c
}

func itoa(n int) string      { return strconv.Itoa(n) }
func decimal(n int64) string { return strconv.FormatInt(n, 10) }
func plain(s string) string  { return s }

// A reply holds a digest, and whichever other field suits the command's kind.
type reply struct {
	digest int
	text   string
	texts  []string
	table  map[string]string
	cursor uint64
}

func sum(replies []reply) (n int) {
	for i := range replies {
		n += replies[i].digest
	}
	return n
}

// scripts are loaded before the first case.
var scripts []string

func script(source string) (sha string) {
	scripts = append(scripts, source)
	return redis.NewScript(source).Hash()
}

func (c *call) fetch(cmd command) reply {
	r, err := c.raw.send(cmd)
	c.note(err)
	return r
}

// send sends each command in a round trip of its own.
func (c *call) send(cmds ...command) (digest int) {
	for _, cmd := range cmds {
		digest += c.fetch(cmd).digest
	}
	return digest
}

func (c *call) batch(atomic bool, cmds ...command) []reply {
	replies, err := c.raw.batch(atomic, cmds)
	c.note(err)
	return replies
}

func (c *call) multi(cmds ...command) int    { return sum(c.batch(true, cmds...)) }
func (c *call) pipeline(cmds ...command) int { return sum(c.batch(false, cmds...)) }

// watch is the optimistic loop of WATCH, a read and MULTI.
func (c *call) watch(keys []string, read command, write func(reply) []command) int {
	for {
		if replies, err := c.raw.watch(keys, read, write); !errors.Is(err, errChanged) {
			c.note(err)
			return sum(replies)
		}
	}
}

// scan sends head, a cursor and tail until the cursor ends, and sums up the pages.
func (c *call) scan(page func([]string) int, head []string, tail ...string) (n int) {
	for cursor := uint64(0); ; {
		r := c.fetch(command{kind: asPage, args: slices.Concat(head, []string{strconv.FormatUint(cursor, 10), "COUNT", "1000"}, tail)})
		n += page(r.texts)
		if cursor = r.cursor; cursor == 0 {
			return n
		}
	}
}

// parse reads a number, or 0 for a missing one.
func (c *call) parse(text string) int {
	if text == "" {
		return 0
	}
	n, err := strconv.Atoi(text)
	c.note(err)
	return n
}
