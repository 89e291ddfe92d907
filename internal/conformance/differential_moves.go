package conformance

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/tyke-kv/tyke"
)

// A generator draws the operations of one sequence. It keeps to a few shapes,
// keys and arguments, so that they meet often.
type generator struct {
	*rapid.T
	round    int // in every key's name
	lifetime tyke.KeyOption
	shapes   []string

	// Each shape has two keys of its own, and all share an odd one. Within a step
	// only one uses it, as no schema can declare a key twice.
	shape, oddOwner string
	handles         map[string]tyke.Shape
	wholes          []move // reads of all that each key holds
}

// choices are the operations of one shape, by name. Each draws its arguments when called.
type choices map[string]func() move

// shapeChoices draws a key of each shape, and gives its operations.
var shapeChoices = map[string]func(*generator) choices{
	"Value": (*generator).value, "Hash": (*generator).hash, "Set": (*generator).set, "List": (*generator).list,
	"SortedSet": (*generator).sortedSet, "members": (*generator).memberOrder, "HyperLogLog": (*generator).hyperLogLog,
	"Array": (*generator).array, "Record": (*generator).record, "Composite": (*generator).composite,
	"int8":    numbers[int8](1, -1, 100, math.MinInt8, math.MaxInt8),
	"int64":   numbers[int64](1, -1, 1e14, 1<<53+1, -1e18, math.MinInt64, math.MaxInt64),
	"uint64":  numbers[uint64](1, 9_999_999_999, 1<<63, math.MaxUint64),
	"float32": numbers[float32](1, -0.1, 1<<24, math.SmallestNonzeroFloat32, math.MaxFloat32),
	"float64": numbers(1, -0.1, 1e-20, 1e15, 1.0/3, math.SmallestNonzeroFloat64, math.MaxFloat64),
}

func newGenerator(r *rapid.T, round int) *generator {
	g := &generator{T: r, round: round, handles: map[string]tyke.Shape{}}
	lifetimes := map[string]tyke.KeyOption{"none": tyke.Expirable(), "TTL": tyke.TTL(10 * time.Hour), "SlidingTTL": tyke.SlidingTTL(20 * time.Hour)}
	g.lifetime = lifetimes[pick(g, "declared", "none", "TTL", "SlidingTTL")]
	for range g.between("shapes", 1, 3) {
		g.shapes = append(g.shapes, evenly(g, "shape", shapeChoices))
	}
	return g
}

func pick[V any](g *generator, label string, from ...V) V {
	return rapid.SampledFrom(from).Draw(g.T, label)
}

// evenly draws one of a map's keys. Unlike pick, it does not favour the first.
func evenly[V any](g *generator, label string, from map[string]V) string {
	names := slices.Sorted(maps.Keys(from))
	return rapid.Custom(func(r *rapid.T) string {
		n := 0
		for range 8 {
			if n *= 2; rapid.Bool().Draw(r, "bit") {
				n++
			}
		}
		return names[n%len(names)]
	}).Draw(g.T, label)
}

func (g *generator) between(label string, low, high int) int {
	return rapid.IntRange(low, high).Draw(g.T, label)
}

func (g *generator) flip(label string) bool { return rapid.Bool().Draw(g.T, label) }

// toss draws one of two things that would not print well.
func toss[V any](g *generator, label string, yes, no V) V {
	if g.flip(label) {
		return yes
	}
	return no
}

func (g *generator) move() move {
	g.shape = pick(g, "of", g.shapes...)
	all := shapeChoices[g.shape](g)
	m := all[evenly(g, "operation", all)]()
	if g.between("unheard", 0, 7) == 7 {
		return acting(m.op)
	}
	return m
}

func (g *generator) moves(least, most int) []move {
	return upTo(g.between("moves", least, most), func(int) move { return g.move() })
}

func (g *generator) reads() []move {
	return slices.DeleteFunc(g.moves(2, 6), func(m move) bool { return m.read == nil })
}

// everything returns reads of each key that the sequence has named.
func (g *generator) everything() []move { return g.wholes }

// key draws a key of the current shape. whole reads all that it holds.
func key[S expiring](g *generator, whole func(S) move) S {
	name := pick(g, "key", "a", "b", "a", "odd")
	// These three depend on what is stored in ways that Redis leaves open.
	if name != "odd" || g.oddOwner != g.shape || g.shape == "HyperLogLog" || g.shape == "members" || g.shape == "Composite" {
		name = g.shape + ":" + strings.Replace(name, "odd", "b", 1)
	}
	shape, ok := g.handles[g.shape+name].(S)
	if !ok {
		shape = tyke.Key[S](newSchema(), fmt.Sprint(g.round, ":", name), g.lifetime)
		g.handles[g.shape+name], g.wholes = shape, append(g.wholes, whole(shape), hours(shape))
	}
	return shape
}

// and adds the operations that every key has.
func (c choices) and(g *generator, shape interface {
	expiring
	MustExist() tyke.Action
	MustNotExist() tyke.Action
},
) choices {
	c["Exists"] = func() move { return reading(shape.Exists()) }
	c["Delete"] = func() move { return writing(shape.Delete()) }
	c["MustExist"] = func() move { return acting(toss(g, "exists", shape.MustExist, shape.MustNotExist)()) }
	c["TTL"] = func() move { return hours(shape) }
	c["Expire"] = func() move { return writing(shape.Expire(pick(g, "for", 2*time.Hour, 50*time.Hour))) }
	c["change the deadline"] = func() move {
		switch pick(g, "by", "Persist", "Touch", "a future ExpireAt", "a past ExpireAt") {
		case "Persist":
			return writing(shape.Persist())
		case "Touch":
			return writing(shape.Touch())
		case "a future ExpireAt":
			return writing(shape.ExpireAt(time.Now().Add(5 * time.Hour)))
		}
		return writing(shape.ExpireAt(time.Unix(1, 0)))
	}
	return c
}

func (g *generator) options() []tyke.WriteOption {
	return map[string][]tyke.WriteOption{
		"KeepTTL": {tyke.KeepTTL()}, "ExpireIn": {tyke.ExpireIn(3 * time.Hour)},
	}[pick(g, "option", "none", "none", "KeepTTL", "ExpireIn")]
}

var (
	longText = strings.Repeat("m", 600)
	bulk     = upTo(150, func(i int) string { return fmt.Sprint("m", i) })
)

func (g *generator) text() string {
	text := pick(g, "text", "a", "b", "", "1", "-7", "a\x00", "\xff", "m7", "long", "long!", "9223372036854775807", "1e3", "01")
	return strings.Replace(text, "long", longText, 1)
}

// texts draws a few texts or, now and then, more than a compact collection holds.
func (g *generator) texts() []string {
	n := g.between("texts", 0, 5)
	if n == 5 {
		return bulk[:pick(g, "bulk", 40, len(bulk))]
	}
	return upTo(n, func(int) string { return g.text() })
}

func (g *generator) index() int {
	return pick(g, "index", 0, -1, 1, 2, -2, 5, -5, 70, -70, math.MaxInt, math.MinInt)
}

func (g *generator) count() int { return pick(g, "count", 1, 2, 0, 3, 100) }

func (g *generator) end() tyke.End { return pick(g, "end", tyke.Front, tyke.Back) }

func (g *generator) within(count tyke.Query[int]) move {
	return acting(tyke.MustCount(count, g.between("least", 0, 2), g.count()))
}
