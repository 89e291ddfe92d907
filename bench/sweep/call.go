package main

import (
	"cmp"
	"context"
	"iter"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/bench/internal/harness"
)

// A call is what one goroutine knows while it repeats an operation. Helpers keep
// the first error in it, so that the tables need not handle any.
type call struct {
	*input
	family *family
	db     *tyke.DB
	raw    client

	id    int    // of the operation's key
	own   int    // an id that no other goroutine has
	novel string // a member that no other goroutine has, nor any stored collection
	next  func() (string, error)

	n, turn int // the call's number among all, and among the goroutine's
	err     error
}

// input is what operations write at one size. It is made on first use, which is
// in the warm-up.
type input struct {
	size    int
	text    func() string
	other   func() string // another text
	ids     func() []int
	members func() []string
	fields  func() map[string]string
	counts  func() [2]map[string]int64
	scored  func() []tyke.Scored[string]
	ones    func() []int32
}

func newInput(size int) *input {
	return &input{
		size:    size,
		text:    sync.OnceValue(func() string { return strings.Repeat("x", size) }),
		other:   sync.OnceValue(func() string { return strings.Repeat("y", size) }),
		ids:     sync.OnceValue(func() []int { return span(0, size, func(i int) int { return i }) }),
		members: sync.OnceValue(func() []string { return span(0, size, member) }),
		fields:  sync.OnceValue(func() map[string]string { return entries(0, size, element) }),
		counts: sync.OnceValue(func() [2]map[string]int64 {
			return [...]map[string]int64{entries(0, size, int64(1)), entries(0, size, int64(2))}
		}),
		scored: sync.OnceValue(func() []tyke.Scored[string] { return span(0, size, scoredMember) }),
		ones:   sync.OnceValue(func() []int32 { return span(0, size, one) }),
	}
}

// Every member, and element, has this width.
const (
	width   = 8
	element = "abcdefgh"
)

func member(i int) string { return strconv.Itoa(10_000_000 + i) }

func scoredMember(i int) tyke.Scored[string] {
	return tyke.Scored[string]{Member: member(i), Score: float64(i)}
}

func one(int) int32 { return 1 }

func span[T any](from, to int, f func(int) T) []T {
	all := make([]T, to-from)
	for i := range all {
		all[i] = f(from + i)
	}
	return all
}

func entries[V any](from, to int, value V) map[string]V {
	m := make(map[string]V, to-from)
	for i := from; i < to; i++ {
		m[member(i)] = value
	}
	return m
}

// fresh differs from what the last call wrote, since a store may skip an equal value.
func (c *call) fresh() string {
	if c.turn%2 == 1 {
		return c.other()
	}
	return c.text()
}

// index draws a position in the collection, and member the member there.
func (c *call) index() int     { return harness.Draw(c.n, c.size) }
func (c *call) member() string { return member(c.index()) }

// page draws the first of ten positions.
func (c *call) page() int { return harness.Draw(c.n, c.size-9) }

func (c *call) key() string { return c.keyOf(c.id) }

func (c *call) keyOf(id int) string { return c.family.prefix + strconv.Itoa(id) + c.family.suffix }

func (c *call) note(err error) { c.err = cmp.Or(c.err, err) }

// get, put and act run an operation, and return its digest.
func get[T any](c *call, q tyke.Query[T]) int {
	v, err := q.Do(ctx, c.db)
	c.note(err)
	return digest(v)
}

func put[T any](c *call, cmd tyke.Command[T]) int {
	v, err := cmd.Do(ctx, c.db)
	c.note(err)
	return digest(v)
}

func act(c *call, ops ...tyke.Action) int {
	for _, op := range ops {
		c.note(op.Do(ctx, c.db))
	}
	return 0
}

// walk counts what an iterator yields.
func walk[T any](c *call, all func(context.Context, *tyke.DB) iter.Seq2[T, error]) (n int) {
	for _, err := range all(ctx, c.db) {
		c.note(err)
		n++
	}
	return n
}

// meanwhile runs other on a goroutine of its own while it runs f.
func (c *call) meanwhile(other, f func(*call) int) int {
	twin, digests := *c, make(chan int)
	go func() { digests <- other(&twin) }()
	n := f(c) + <-digests
	c.note(twin.err)
	return n
}

func digest(result any) (n int) {
	switch v := result.(type) {
	case bool:
		if v {
			return 1
		}
	case int:
		return v
	case int32:
		return int(v)
	case int64:
		return int(v)
	case time.Duration:
		return int(v)
	case float64:
		return int(v)
	case string:
		return len(v)
	case tyke.Scored[string]:
		return len(v.Member)
	case profile:
		return len(v.Note) + int(v.Visits)
	case []bool:
		for _, yes := range v {
			n += digest(yes)
		}
	case []string:
		return len(v)
	case []int32:
		return len(v)
	case []tyke.Scored[string]:
		return len(v)
	case map[string]string:
		return len(v)
	case map[string]int64:
		return len(v)
	default:
		panic("a result has no digest")
	}
	return n
}
