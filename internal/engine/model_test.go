package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

// TestManyPagesAgreeWithAModel grows each type to thousands of elements of mixed
// sizes and shrinks it to nothing, in groups of steps among which some fail.
func TestManyPagesAgreeWithAModel(t *testing.T) {
	seeds := uint64(2)
	if soak {
		seeds = 60
	}
	for name, start := range map[string]func() model{
		"hash":       func() model { return &membersModel{hash: true, values: map[string]string{}} },
		"set":        func() model { return &membersModel{values: map[string]string{}} },
		"list":       func() model { return new(listModel) },
		"sorted set": func() model { return &scoresModel{scores: map[string]int{}} },
		"array":      func() model { return new(arrayModel) },
	} {
		for seed := range seeds {
			t.Run(fmt.Sprint(name, "/seed", seed), func(t *testing.T) { followModel(t, start, seed) })
		}
	}
}

// A model is what the key "k" should hold.
type model interface {
	// write makes a change, and returns it as a command.
	write(g generator, grow bool) expectation
	read(g generator) expectation
	whole() expectation
	size() int
}

type expectation struct {
	command
	want reply
}

func followModel(t *testing.T, start func() model, seed uint64) {
	var now clock
	p := newProbe(t, []store.Kind{store.Local, store.Remote}[seed%2], now.now)
	c, g, m := open(t, p), generator{Rand: rand.New(rand.NewPCG(seed, 1))}, start()
	if seed/2%2 == 1 {
		c.fanOut = tinyFanOut
	}
	turn := func(grow bool) {
		var steps []*driver.Step
		var wanted []*expectation
		add := func(x expectation) { steps, wanted = append(steps, newStep(x.command)), append(wanted, &x) }
		for range 1 + g.IntN(4) {
			if add(m.write(g, grow != (g.IntN(5) == 0))); g.IntN(4) == 0 {
				doomed := newStep(start().write(g, true).command, set("text", "text"), command{Op: driver.Incr, Key: "text", Value: "1"})
				steps, wanted = append(steps, doomed), append(wanted, nil)
			}
			add(m.read(g))
		}
		for group := range 4 { // the reads of the later ones find only what is stored
			if group == 3 && g.IntN(10) == 0 {
				add(m.whole())
			} else if group > 0 {
				add(m.read(g))
			}
			c.must(c.Do(t.Context(), steps))
			for i, x := range wanted {
				if x == nil && errors.Is(steps[i].Err, driver.ErrNotNumber) {
					continue
				}
				c.must(steps[i].Err)
				if got := steps[i].Replies[0]; got.Int != x.want.Int || got.Str != x.want.Str || !slices.Equal(got.List, x.want.List) {
					t.Fatalf("%v with %d elements:\n got %.12v\nwant %.12v", x.Op, m.size(), got, x.want)
				}
			}
			steps, wanted = nil, nil
		}
	}
	// Later rounds are in later generations, with garbage before them.
	for _, end := range []string{"shrink", "expire", "overwrite"} {
		for m.size() < 3000 {
			turn(true)
		}
		if pages := len(p.rows()); pages < 50 {
			t.Errorf("only %d pages", pages)
		}
		switch _, array := m.(*arrayModel); {
		case end == "shrink" && !array:
			for m.size() > 0 {
				turn(false)
			}
		case end == "overwrite":
			c.do(set("k", "text"))
			c.do(command{Op: driver.Delete, Key: "k"})
		default:
			c.do(command{Op: driver.Expire, Key: "k", N: 1, Flags: driver.FromNow})
			now.advance(time.Second)
		}
		m = start()
	}
	c.reclaim()
	equal(t, "rows left", len(p.rows()), 0)
}

// element returns the i'th of an ascending series. Some are long, and differ
// only before, or only after, the cut of a subkey.
func element(i int) string {
	switch i / 8 % 16 {
	case 0:
		return nth(i/8*8) + strings.Repeat("x", 280+i/128%30) + nth(i)
	case 1:
		return nth(i) + strings.Repeat("\xff", i%8*400)
	}
	return nth(i)
}

func (g generator) batch() int { return 1 + g.IntN(oneOf(g, 2, 40, 300)) }

func (g generator) value() string {
	return strconv.Itoa(g.IntN(100)) + strings.Repeat("v", g.IntN(oneOf(g, 1, 1, 1, 1, 1, 1, 30, 30, 300, 3*pageBytes)))
}

// elements returns neighbours or scattered ones.
func (g generator) elements() (picked []string) {
	from, stride := g.IntN(8000), oneOf(g, 1, 1, 3, 97)
	for i := range g.batch() {
		picked = append(picked, element((from+i*stride)%8000))
	}
	return picked
}

// window returns the bounds of a few of n elements, often at either end.
func (g generator) window(n int) (from, to int) {
	width := min(g.batch(), n)
	from = oneOf(g, 0, n-width, g.IntN(n-width+1), g.IntN(n-width+1))
	return from, from + width
}

type membersModel struct {
	hash   bool
	values map[string]string
	sorted []string
}

func (m *membersModel) size() int { return len(m.values) }

func (m *membersModel) op(hash, set driver.Op) expectation {
	if m.hash {
		set = hash
	}
	return expectation{command: command{Op: set, Key: "k"}}
}

func (m *membersModel) listed(members []string) (list []string) {
	for _, member := range members {
		if list = append(list, member); m.hash {
			list = append(list, m.values[member])
		}
	}
	return list
}

func (m *membersModel) write(g generator, grow bool) expectation {
	x, members, before := m.op(driver.HDel, driver.SRem), g.elements(), m.size()
	if grow {
		x = m.op(driver.HSet, driver.SAdd)
		for _, member := range members {
			m.values[member] = g.value()
		}
		x.Args = m.listed(members)
	} else {
		from, to := g.window(before)
		x.Args = append(members, m.sorted[from:to]...)
		for _, member := range x.Args {
			delete(m.values, member)
		}
	}
	m.sorted = slices.Sorted(maps.Keys(m.values))
	x.want.Int = int64(max(m.size()-before, before-m.size()))
	return x
}

func (m *membersModel) read(g generator) expectation {
	member := element(g.IntN(8000))
	from, found := slices.BinarySearch(m.sorted, member)
	if g.IntN(3) == 0 {
		x := m.op(driver.HExists, driver.SIsMember)
		if x.Field = member; found {
			x.want.Int = 1
		}
		return x
	}
	x := m.op(driver.HScan, driver.SScan)
	x.Value, x.N = memberTag+member, int64(g.batch())
	to := min(from+int(x.N), m.size())
	for to < m.size() && sameRun(memberTag+m.sorted[to-1], memberTag+m.sorted[to]) {
		to++
	}
	if x.want.List = m.listed(m.sorted[from:to]); to < m.size() {
		x.want.Str = memberTag + m.sorted[to]
	}
	return x
}

func (m *membersModel) whole() expectation {
	x := m.op(driver.HGetAll, driver.SMembers)
	x.want.List = m.listed(m.sorted)
	return x
}

type listModel struct{ values []string }

func (m *listModel) size() int { return len(m.values) }

func (m *listModel) write(g generator, grow bool) (x expectation) {
	if x.Key = "k"; g.IntN(2) == 0 {
		x.Flags = driver.Front
		slices.Reverse(m.values)
		defer func() { slices.Reverse(m.values) }()
	}
	switch n := g.batch(); {
	case grow:
		for range n {
			x.Args = append(x.Args, g.value())
		}
		m.values = append(m.values, x.Args...)
		x.Op, x.want.Int = driver.LPush, int64(m.size())
	case g.IntN(4) == 0:
		x.Op, x.Value, x.N = driver.LRem, strconv.Itoa(g.IntN(100)), -int64(n)
		if x.Has(driver.Front) {
			x.Flags, x.N = 0, int64(n)
		}
		for i := m.size() - 1; i >= 0 && x.want.Int < int64(n); i-- {
			if m.values[i] == x.Value {
				m.values = slices.Delete(m.values, i, i+1)
				x.want.Int++
			}
		}
	default:
		left := max(m.size()-n, 0)
		x.Op, x.N, x.want.List = driver.LPop, int64(n), slices.Clone(m.values[left:])
		slices.Reverse(x.want.List)
		m.values = m.values[:left]
	}
	return x
}

func (m *listModel) part(from, to int) expectation {
	return expectation{command{Op: driver.LRange, Key: "k", N: int64(from), M: int64(to - 1)}, reply{List: slices.Clone(m.values[from:to])}}
}

func (m *listModel) read(g generator) expectation { return m.part(g.window(m.size())) }
func (m *listModel) whole() expectation           { return m.part(0, m.size()) }

type scoresModel struct {
	scores map[string]int
	ranked []scored
}

type scored struct {
	score  int
	member string
}

func (m *scoresModel) size() int { return len(m.scores) }

func (m *scoresModel) listed(from, to int, reverse bool) (list []string) {
	part := slices.Clone(m.ranked[from:to])
	if reverse {
		slices.Reverse(part)
	}
	for _, s := range part {
		list = append(list, s.member, strconv.Itoa(s.score))
	}
	return list
}

func (m *scoresModel) write(g generator, grow bool) (x expectation) {
	before := m.size()
	from, to := g.window(before)
	switch {
	case grow:
		x.command = command{Op: driver.ZAdd, Key: "k"}
		lowest, spread := g.IntN(200)-100, oneOf(g, 1, 1, 200)
		for _, member := range g.elements() {
			m.scores[member] = lowest + g.IntN(spread)
			x.Args = append(x.Args, strconv.Itoa(m.scores[member]), member)
		}
		from, x.want.Int = to, int64(m.size()-before)
	case from == 0 || to == before:
		x.command = command{Op: driver.ZPop, Key: "k", N: int64(max(to-from, 1))}
		if x.want.List = m.listed(from, to, from > 0); from > 0 {
			x.Flags = driver.Highest
		}
	default:
		x.command, x.want.Int = ranged(driver.ZRemRange, "k", driver.Range{Start: int64(from), Stop: int64(to - 1)}), int64(to-from)
	}
	for _, s := range m.ranked[from:to] {
		delete(m.scores, s.member)
	}
	m.ranked = m.ranked[:0]
	for member, score := range m.scores {
		m.ranked = append(m.ranked, scored{score, member})
	}
	slices.SortFunc(m.ranked, func(a, b scored) int { return cmp.Or(a.score-b.score, strings.Compare(a.member, b.member)) })
	return x
}

func (m *scoresModel) part(from, to int, reverse bool) expectation {
	r := driver.Range{Start: int64(from), Stop: int64(to - 1), Reverse: reverse}
	if reverse {
		r.Start, r.Stop = int64(m.size()-to), int64(m.size()-from-1)
	}
	x := expectation{ranged(driver.ZRange, "k", r), reply{List: m.listed(from, to, reverse)}}
	x.Flags = driver.WithScores
	return x
}

func (m *scoresModel) read(g generator) expectation {
	from, to := g.window(m.size())
	choice, reverse := g.IntN(4), g.IntN(2) == 0
	switch {
	case choice == 0 || from == to:
		return m.part(from, to, reverse)
	case choice == 1:
		return expectation{command{Op: driver.ZRank, Key: "k", Field: m.ranked[from].member}, reply{Int: int64(from)}}
	}
	lowest, highest := m.ranked[from].score, m.ranked[to-1].score
	from, _ = slices.BinarySearchFunc(m.ranked, lowest, func(s scored, score int) int { return s.score - score })
	to, _ = slices.BinarySearchFunc(m.ranked, highest+1, func(s scored, score int) int { return s.score - score })
	r := driver.Range{By: driver.ByScore, Min: driver.Bound{Score: float64(lowest)}, Max: driver.Bound{Score: float64(highest)}, Limit: -1}
	if choice == 2 {
		return expectation{ranged(driver.ZCount, "k", r), reply{Int: int64(to - from)}}
	}
	x := m.part(from, to, reverse)
	r.Reverse = reverse
	x.Range = r
	return x
}

func (m *scoresModel) whole() expectation { return m.part(0, m.size(), false) }

// An arrayModel has holes, and counts its writes as 15 elements each.
type arrayModel struct {
	bytes  []byte
	writes int
}

func (m *arrayModel) size() int { return 15 * m.writes }

func (m *arrayModel) write(g generator, _ bool) expectation {
	offset, value := g.IntN(400)*chunkSize+oneOf(g, 0, g.IntN(20), g.IntN(chunkSize)), g.value()
	m.bytes = append(m.bytes, make([]byte, max(offset+len(value)-len(m.bytes), 0))...)
	copy(m.bytes[offset:], value)
	m.writes++
	return expectation{command: command{Op: driver.SetRange, Key: "k", N: int64(offset), Value: value}}
}

func (m *arrayModel) read(g generator) expectation {
	from, length := g.IntN(len(m.bytes)), g.batch()*g.batch()
	return expectation{command{Op: driver.GetRange, Key: "k", N: int64(from), M: int64(length)}, reply{Str: clip(string(m.bytes[from:]), length)}}
}

func (m *arrayModel) whole() expectation { return expectation{get("k"), reply{Str: string(m.bytes)}} }
