package conformance

import (
	"maps"
	"math"
	"slices"

	"github.com/tyke-kv/tyke"
)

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
		"ContainsMany":      func() move { return reading(s.ContainsMany(g.texts()...)) },
		"MustContain":       func() move { return acting(toss(g, "contains", s.MustContain, s.MustNotContain)(g.text())) },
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
	draw := func() tyke.Set[string] {
		return key(g, func(s tyke.Set[string]) move { return readingSorted(s.Get()) })
	}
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
		"PopMany":   func() move { return writing(pick(g, "end", l.PopManyFront, l.PopManyBack)(g.count())) },
		"MoveTo":    func() move { return writing(l.MoveTo(other(), g.end(), g.end())) },
		"Cut":       func() move { return writing(pick(g, "end", l.RemoveFirst, l.RemoveLast)(g.text(), g.count())) },
		"CutAll":    func() move { return writing(l.Remove(g.text())) },
		"Keep":      func() move { return acting(pick(g, "end", l.KeepFirst, l.KeepLast)(g.count())) },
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

func (g *generator) directed(r tyke.Range) tyke.Range { return toss(g, "descending", r.Desc(), r) }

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
		c := toss(g, "union", tyke.Union[string], tyke.Intersection[string])(weighted(), weighted())
		return map[string]tyke.Combination[string]{"sum": c, "min": c.Min(), "max": c.Max()}[pick(g, "by", "sum", "min", "max")]
	}
	return choices{
		"Len":          func() move { return reading(z.Len()) },
		"Score":        func() move { return reading(z.Score(g.text())) },
		"Rank":         func() move { return reading(toss(g, "descending", z.RankDesc, z.Rank)(g.text())) },
		"RangeScored":  func() move { return reading(z.RangeScored(either())) },
		"Range":        func() move { return reading(z.Range(either())) },
		"Count":        func() move { return reading(z.Count(scores())) },
		"MustCount":    func() move { return g.within(z.Count(scores())) },
		"MustContain":  func() move { return acting(toss(g, "contains", z.MustContain, z.MustNotContain)(g.text())) },
		"MustScore":    func() move { return acting(z.MustScore(g.text(), g.score())) },
		"Set":          func() move { return acting(z.Set(g.scored(), g.options()...)) },
		"Add":          func() move { return writing(z.Add(g.text(), g.score(), options()...)) },
		"AddMany":      func() move { return writing(z.AddMany(g.scored(), options()...)) },
		"AddMany too":  func() move { return writing(z.AddMany(g.scored())) },
		"Incr":         func() move { return writing(z.Incr(g.text(), g.score())) },
		"Remove":       func() move { return writing(z.Remove(g.texts()...)) },
		"RemoveScores": func() move { return writing(z.RemoveRange(scores())) },
		"RemoveRanks":  func() move { return writing(z.RemoveRange(ranks())) },
		"Pop":          func() move { return writing(toss(g, "lowest", z.PopManyLowest, z.PopManyHighest)(g.count())) },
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
