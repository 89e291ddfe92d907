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
	c["MustExist"] = func() move { return acting(pick(g, "check", shape.MustExist, shape.MustNotExist)()) }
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

// cell is what a Value and a Number have in common.
type cell[V any] interface {
	Get() tyke.Query[V]
	Take() tyke.Command[V]
	Set(V, ...tyke.WriteOption) tyke.Action
	SetIfAbsent(V, ...tyke.WriteOption) tyke.Command[bool]
	Swap(V, ...tyke.WriteOption) tyke.Command[V]
	DeleteIfEqual(V) tyke.Command[bool]
	MustEqual(V) tyke.Action
	Exists() tyke.Query[bool]
	Delete() tyke.Command[bool]
}

func noOptions() []tyke.WriteOption { return nil }

func cellChoices[V any](c cell[V], value func() V, options func() []tyke.WriteOption) choices {
	return choices{
		"cell Get":           func() move { return reading(c.Get()) },
		"cell Exists":        func() move { return reading(c.Exists()) },
		"cell Take":          func() move { return writing(c.Take()) },
		"cell Delete":        func() move { return writing(c.Delete()) },
		"cell Set":           func() move { return acting(c.Set(value(), options()...)) },
		"cell SetIfAbsent":   func() move { return writing(c.SetIfAbsent(value(), options()...)) },
		"cell Swap":          func() move { return writing(c.Swap(value(), options()...)) },
		"cell DeleteIfEqual": func() move { return writing(c.DeleteIfEqual(value())) },
		"cell MustEqual":     func() move { return acting(c.MustEqual(value())) },
	}
}

func numberChoices[N tyke.Numeric](g *generator, n tyke.Number[N], options func() []tyke.WriteOption, pool ...N) choices {
	value := func() N { return pick(g, "number", append(pool[:len(pool):len(pool)], 0)...) }
	c := cellChoices(n, value, options)
	for _, name := range []string{"", " too", " again"} {
		c["Incr"+name] = func() move { return writing(n.Incr(value())) }
		c["Decr"+name] = func() move { return writing(n.Decr(value())) }
	}
	c["AtLeast"] = func() move { return acting(n.AtLeast(value())) }
	c["AtMost"] = func() move { return acting(n.AtMost(value())) }
	return c
}

func (c choices) with(more choices) choices {
	maps.Copy(c, more)
	return c
}

func (g *generator) value() choices {
	v := key(g, func(v tyke.Value[string]) move { return reading(v.Get()) })
	return cellChoices(v, g.text, g.options).and(g, v)
}

func numbers[N tyke.Numeric](pool ...N) func(*generator) choices {
	return func(g *generator) choices {
		n := key(g, func(n tyke.Number[N]) move { return reading(n.Get()) })
		return numberChoices(g, n, g.options, pool...).and(g, n)
	}
}

func (g *generator) hash() choices {
	h := key(g, func(h tyke.Counters[string, int64]) move { return reading(h.Get()) })
	entries := func() map[string]int64 {
		m, value := map[string]int64{}, pick(g, "value", int64(1), math.MaxInt64)
		for _, field := range g.texts() {
			m[field] = value
		}
		return m
	}
	return numberChoices(g, h.At(g.text()), noOptions, 1, -3, math.MaxInt64).with(choices{
		"Get":       func() move { return reading(h.Get()) },
		"GetMany":   func() move { return reading(h.GetMany(g.texts()...)) },
		"Len":       func() move { return reading(h.Len()) },
		"MustCount": func() move { return g.within(h.Len()) },
		"Set":       func() move { return acting(h.Set(entries(), g.options()...)) },
		"SetMany":   func() move { return writing(h.SetMany(entries())) },
		"Remove":    func() move { return writing(h.Remove(g.texts()...)) },
		"Take":      func() move { return writing(h.Take()) },
	}).and(g, h)
}

func inOrder(members []string) ([]string, error) { return slices.Sorted(slices.Values(members)), nil }

func readingSorted(q tyke.Query[[]string]) move { return reading(tyke.Transform(q, inOrder)) }

func setChoices(g *generator, s tyke.Set[string], options func() []tyke.WriteOption, other func() tyke.Set[string]) choices {
	others := func() []tyke.Set[string] {
		return upTo(g.between("others", 0, 2), func(int) tyke.Set[string] { return other() })
	}
	return choices{
		"Members":           func() move { return readingSorted(s.Get()) },
		"Count":             func() move { return reading(s.Len()) },
		"Contains":          func() move { return reading(s.Contains(g.text())) },
		"ContainsEach":      func() move { return reading(s.ContainsEach(g.texts()...)) },
		"MustContain":       func() move { return acting(pick(g, "check", s.MustNotContain, s.MustContain)(g.text())) },
		"Replace":           func() move { return acting(s.Set(g.texts(), options()...)) },
		"Add":               func() move { return writing(s.Add(g.texts()...)) },
		"Add one":           func() move { return writing(s.Add(g.text())) },
		"Remove":            func() move { return writing(s.Remove(g.texts()...)) },
		"Take":              func() move { return writing(tyke.TransformCommand(s.Take(), inOrder)) },
		"Union":             func() move { return readingSorted(s.Union(others()...)) },
		"Intersection":      func() move { return readingSorted(s.Intersection(others()...)) },
		"Difference":        func() move { return readingSorted(s.Difference(others()...)) },
		"StoreUnion":        func() move { return writing(s.StoreUnion(other(), others()...)) },
		"StoreIntersection": func() move { return writing(s.StoreIntersection(other(), others()...)) },
		"StoreDifference":   func() move { return writing(s.StoreDifference(other(), others()...)) },
	}
}

func (g *generator) set() choices {
	draw := func() tyke.Set[string] { return key(g, func(s tyke.Set[string]) move { return readingSorted(s.Get()) }) }
	s := draw()
	return setChoices(g, s, g.options, draw).and(g, s)
}

func listChoices(g *generator, l tyke.List[string], options func() []tyke.WriteOption, other func() tyke.List[string]) choices {
	return choices{
		"Range":     func() move { return reading(l.Range(g.index(), g.index())) },
		"Index":     func() move { return reading(l.Index(g.index())) },
		"Len":       func() move { return reading(l.Len()) },
		"MustCount": func() move { return g.within(l.Len()) },
		"Set":       func() move { return acting(l.Set(g.texts(), options()...)) },
		"PushBack":  func() move { return writing(l.PushBack(g.texts()...)) },
		"PushFront": func() move { return writing(l.PushFront(g.texts()...)) },
		"PopFront":  func() move { return writing(l.PopFront()) },
		"PopMany":   func() move { return writing(l.PopMany(g.end(), g.count())) },
		"MoveTo":    func() move { return writing(l.MoveTo(other(), g.end(), g.end())) },
		"Cut":       func() move { return writing(l.Remove(g.text(), g.index())) },
		"Trim":      func() move { return acting(l.Trim(g.index(), g.index())) },
	}
}

func (g *generator) list() choices {
	draw := func() tyke.List[string] { return key(g, func(l tyke.List[string]) move { return reading(l.Get()) }) }
	l := draw()
	return listChoices(g, l, g.options, draw).and(g, l)
}

func (g *generator) score() float64 {
	return pick(g, "score", 1, 0, -1, 2, 0.1, 7, 1<<53, -math.MaxFloat64, math.Inf(1), math.Inf(-1))
}

func (g *generator) scored() []scored {
	score, texts := g.score(), g.texts()
	return upTo(len(texts), func(i int) scored { return at(texts[i], score+float64(i%9)) })
}

// span draws a range between two bounds.
func (g *generator) span(bound func() tyke.Bound) tyke.Range {
	end := func() tyke.Bound {
		switch pick(g, "bound", "closed", "none", "open") {
		case "closed":
			return bound()
		case "open":
			return bound().Exclusive()
		}
		return tyke.Bound{}
	}
	return g.directed(tyke.Between(end(), end()))
}

func (g *generator) directed(r tyke.Range) tyke.Range {
	if g.flip("descending") {
		return r.Desc()
	}
	return r
}

func (g *generator) paged(r tyke.Range) tyke.Range {
	if g.flip("paged") {
		return r.Skip(g.between("skip", 0, 3)).Limit(g.count())
	}
	return r
}

func (g *generator) sortedKey() tyke.SortedSet[string] {
	return key(g, func(z tyke.SortedSet[string]) move { return reading(z.Get()) })
}

func (g *generator) sortedSet() choices {
	z := g.sortedKey()
	scores := func() tyke.Range { return g.span(func() tyke.Bound { return tyke.Score(g.score()) }) }
	ranks := func() tyke.Range { return g.directed(tyke.Ranks(g.index(), g.index())) }
	either := func() tyke.Range {
		if g.flip("by rank") {
			return ranks()
		}
		return g.paged(scores())
	}
	options := func() []tyke.AddOption {
		return map[string][]tyke.AddOption{
			"new": {tyke.OnlyNew()}, "existing": {tyke.OnlyExisting()}, "higher": {tyke.OnlyHigher()}, "existing, lower": {tyke.OnlyExisting(), tyke.OnlyLower()},
		}[pick(g, "only", "", "", "new", "existing", "higher", "existing, lower")]
	}
	combination := func() tyke.Combination[string] { // of two sets, as Redis adds more in an order of its own
		weighted := func() tyke.Weighted[string] { return g.sortedKey().Times(pick(g, "weight", 1, -1, 0.5, 0)) }
		c := pick(g, "combine", tyke.Union[string], tyke.Intersection[string])(weighted(), weighted())
		return map[string]tyke.Combination[string]{"sum": c, "min": c.Min(), "max": c.Max()}[pick(g, "by", "sum", "min", "max")]
	}
	return choices{
		"Len":          func() move { return reading(z.Len()) },
		"Score":        func() move { return reading(z.Score(g.text())) },
		"Rank":         func() move { return reading(pick(g, "rank", z.Rank, z.RankDesc)(g.text())) },
		"RangeScored":  func() move { return reading(z.RangeScored(either())) },
		"Range":        func() move { return reading(z.Range(either())) },
		"Count":        func() move { return reading(z.Count(scores())) },
		"MustCount":    func() move { return g.within(z.Count(scores())) },
		"MustContain":  func() move { return acting(pick(g, "check", z.MustNotContain, z.MustContain)(g.text())) },
		"MustScore":    func() move { return acting(z.MustScore(g.text(), g.score())) },
		"Set":          func() move { return acting(z.Set(g.scored(), g.options()...)) },
		"Add":          func() move { return writing(z.Add(g.text(), g.score(), options()...)) },
		"AddMany":      func() move { return writing(z.AddMany(g.scored(), options()...)) },
		"AddMany too":  func() move { return writing(z.AddMany(g.scored())) },
		"Incr":         func() move { return writing(z.Incr(g.text(), g.score())) },
		"Remove":       func() move { return writing(z.Remove(g.texts()...)) },
		"RemoveScores": func() move { return writing(z.RemoveRange(scores())) },
		"RemoveRanks":  func() move { return writing(z.RemoveRange(ranks())) },
		"Pop":          func() move { return writing(pick(g, "pop", z.PopManyLowest, z.PopManyHighest)(g.count())) },
		"MoveTo":       func() move { return writing(z.MoveTo(g.sortedKey(), either())) },
		"MoveAs":       func() move { return writing(z.MoveAs(g.sortedKey(), either(), g.score())) },
		"Combine":      func() move { return reading(combination().Get()) },
		"Store":        func() move { return writing(z.Store(combination())) },
	}.and(g, z)
}

// memberOrder keeps all scores equal, as ranges of members need.
func (g *generator) memberOrder() choices {
	z := g.sortedKey()
	members := func() tyke.Range { return g.span(func() tyke.Bound { return z.Member(g.text()) }) }
	return choices{
		"Add": func() move {
			texts := g.texts()
			return writing(z.AddMany(upTo(len(texts), func(i int) scored { return at(texts[i], 0) })))
		},
		"Add one":     func() move { return writing(z.Add(g.text(), 0)) },
		"Range":       func() move { return reading(z.Range(g.paged(members()))) },
		"Count":       func() move { return reading(z.Count(members())) },
		"RemoveRange": func() move { return writing(z.RemoveRange(members())) },
	}
}

// hyperLogLog adds so few items that every estimate is exact.
func (g *generator) hyperLogLog() choices {
	draw := func() tyke.HyperLogLog[int] {
		return key(g, func(h tyke.HyperLogLog[int]) move { return reading(h.Count()) })
	}
	h := draw()
	return choices{
		"Add":         func() move { return acting(h.Add(g.index(), g.index())) },
		"Count":       func() move { return reading(h.Count()) },
		"Count union": func() move { return reading(h.Count(draw())) },
		"Merge":       func() move { return acting(h.Merge(draw())) },
		"Take":        func() move { return writing(h.Take()) },
	}.and(g, h)
}

func (g *generator) array() choices {
	a := key(g, func(a tyke.Array[int16]) move { return reading(a.Get()) })
	slot := func() int { return pick(g, "slot", 0, 1, 3, 511, 512, 2100) }
	value := func() int16 { return pick(g, "element", int16(1), 0, -1, '1') }
	values := func() []int16 { return slices.Repeat([]int16{value()}, pick(g, "elements", 1, 0, 2, 600)) }
	return cellChoices(a.At(slot()), value, noOptions).with(choices{
		"Len":      func() move { return reading(a.Len()) },
		"Range":    func() move { return reading(a.Range(g.index(), g.index())) },
		"Set":      func() move { return acting(a.Set(values(), g.options()...)) },
		"SetRange": func() move { return acting(a.SetRange(slot(), values()...)) },
		"Append":   func() move { return writing(a.Append(values()...)) },
		"Take":     func() move { return writing(a.Take()) },
	}).and(g, a)
}

type drawnRecord struct {
	Name   string `tyke:"a"`
	Clicks int8   `tyke:"b"`
	Tags   map[string]int
}

var drawnClicks = tyke.NumberField(func(r *drawnRecord) *int8 { return &r.Clicks })

func (g *generator) record() choices {
	r := key(g, func(r tyke.Record[drawnRecord]) move { return reading(r.Get()) })
	value := func() drawnRecord {
		return pick(g, "record", drawnRecord{}, drawnRecord{"x", 127, map[string]int{"p": 1}}, drawnRecord{"y", 1, map[string]int{"q": 2, "": 0}})
	}
	return numberChoices(g, drawnClicks(r), noOptions, 1, 127).with(choices{
		"Get":   func() move { return reading(r.Get()) },
		"Set":   func() move { return acting(r.Set(value(), g.options()...)) },
		"Save":  func() move { return acting(r.Save(value())) },
		"Patch": func() move { return acting(r.Patch(value(), value())) },
		"Take":  func() move { return writing(r.Take()) },
		"Update": func() move {
			return writing(r.Update(func(r *drawnRecord) error { r.Clicks, r.Tags = r.Clicks+1, nil; return nil }))
		},
	}).and(g, r)
}

type drawnComposite struct {
	tyke.Composite
	Clicks tyke.Number[int8]
	Songs  tyke.Set[string]
	Inner  struct {
		tyke.Composite
		Name   tyke.Value[string]
		Recent tyke.List[string]
	}
}

func (g *generator) composite() choices {
	draw := func() drawnComposite {
		return key(g, func(c drawnComposite) move {
			g.wholes = append(g.wholes, reading(c.Clicks.Get()), readingSorted(c.Songs.Get()), reading(c.Inner.Recent.Get()),
				hours(c.Clicks), hours(c.Songs), hours(c.Inner.Recent))
			return reading(c.Inner.Name.Get())
		})
	}
	c := draw()
	switch pick(g, "part", "whole", "Clicks", "Songs", "Name", "Recent") {
	case "Clicks":
		return numberChoices(g, c.Clicks, noOptions, 1, 127)
	case "Songs":
		return setChoices(g, c.Songs, noOptions, func() tyke.Set[string] { return draw().Songs })
	case "Name":
		return cellChoices(c.Inner.Name, g.text, noOptions)
	case "Recent":
		return listChoices(g, c.Inner.Recent, noOptions, func() tyke.List[string] { return draw().Inner.Recent })
	}
	return choices{
		"inner Exists": func() move { return reading(c.Inner.Exists()) },
		"inner Delete": func() move { return writing(c.Inner.Delete()) },
	}.and(g, c)
}
