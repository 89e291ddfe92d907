package main

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/bench/internal/harness"
)

// An operation is a line of the tables. Both of its ways return a digest of
// their results: the sum of the numbers, of the lengths, and of 1 for true.
type operation struct {
	name   string
	points []point
	data   data
	want   func(*call) int // the digest, or nil if only what is left can be checked
	tyke   func(*call) int
	byHand func(*call) int
}

var operations = slices.Concat(valueOperations, numberOperations, recordOperations, compositeOperations,
	hashOperations, setOperations, listOperations, sortedSetOperations, arrayOperations, sketchOperations,
	stepOperations, messageOperations, documentOperations, objectOperations, lockOperations, jobOperations)

// Digests that operations want.
func is(n int) func(*call) int    { return func(*call) int { return n } }
func sizes(n int) func(*call) int { return func(c *call) int { return n * c.size } }
func turns(c *call) int           { return c.turn + 1 }

// A point is one case of an operation.
type point struct {
	Size       int // bytes of a value, elements of a collection, or keys of a batch
	Goroutines int
	Linear     bool // the work grows with the size
	Far        bool // the network takes 1 ms each way
	Rivals     bool // several processes have that many goroutines each
}

const (
	million        = 1_000_000
	rivalProcesses = 4
)

func (p point) callers() string {
	switch {
	case p.Far:
		return fmt.Sprint(p.Goroutines, "-far")
	case p.Rivals:
		return fmt.Sprint(rivalProcesses, "x", p.Goroutines)
	}
	return strconv.Itoa(p.Goroutines)
}

func linear(goroutines int, sizes ...int) (points []point) {
	for _, size := range sizes {
		points = append(points, point{Size: size, Goroutines: goroutines, Linear: true})
	}
	return points
}

// The points at which operations are timed.
var (
	small   = []point{{Size: 10, Goroutines: 16}}
	few     = []point{{Size: 10, Goroutines: 1}, {Size: 10, Goroutines: 16}}
	crowds  = slices.Concat(few, []point{{Size: 10, Goroutines: 2000}, {Size: 10, Goroutines: 16, Far: true}})
	anySize = []point{{Size: 10, Goroutines: 16}, {Size: million, Goroutines: 16}}
	rivalry = []point{{Size: 10, Goroutines: 16}, {Size: 10, Goroutines: 2000}, {Size: 10, Goroutines: 16, Far: true}, {Size: 10, Goroutines: 16, Rivals: true}}

	byBytes    = linear(16, 10, 10_000, 1<<20)
	byElements = slices.Concat(linear(16, 10), linear(2, 400, 20_000))
	toAMillion = slices.Concat(byElements, linear(2, million))
)

// crowded adds the crowds to points that begin with the small one.
func crowded(points []point) []point { return slices.Concat(crowds[:1], points, crowds[2:]) }

// A family is a declaration, as the sweep sets it up and checks it.
type family struct {
	prefix, suffix string // of a key, around its id

	fill   func(id, from, to int) tyke.Op // grows a key from one size to another
	remove func(c *call) tyke.Op
	size   func(c *call) int // of the call's key
}

type scope int

const (
	sharedKey scope = iota // filled once, and left at its size
	ownKey                 // one for each goroutine, deleted before each round
	hotKey                 // one for all, deleted before each round; each call adds 1 to its size
)

// data says which keys an operation works on.
type data struct {
	*family
	scope  scope
	leaves func(*call) int // the size of an own key after a round; nil leaves it unchecked

	second  bool // a shared key has a twin, with the next id
	blocks  bool // an auto-pipeliner cannot take the commands
	listens bool // each goroutine subscribes to a channel

	serve func(*harness.Env, call) // starts what a contestant's calls talk to
}

func (f *family) shared() data  { return data{family: f} }
func (f *family) twins() data   { return data{family: f, second: true} }
func (f *family) hot() data     { return data{family: f, scope: hotKey} }
func (f *family) own() data     { return data{family: f, scope: ownKey} }
func (f *family) written() data { return data{family: f, scope: ownKey, leaves: sizes(1)} }
func (f *family) counted() data { return data{family: f, scope: ownKey, leaves: turns} }
func (f *family) emptied() data { return data{family: f, scope: ownKey, leaves: is(0)} }
func (f *family) awaited() data { return data{family: f, scope: ownKey, leaves: is(0), blocks: true} }
