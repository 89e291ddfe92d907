package engine

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/memory"
)

// elementCommands each concern a few elements of what fill made.
func elementCommands(n int) []command {
	middle, tail := nth(n/2), int64(n-10)
	scores := driver.Range{By: driver.ByScore, Min: driver.Bound{Score: float64(n / 2)}, Max: driver.Bound{Score: float64(n/2 + 9)}, Limit: -1}
	page := driver.Range{By: driver.ByMember, Min: driver.Bound{Member: middle}, Max: driver.Bound{Unbounded: true}, Limit: 10}
	return []command{
		{Op: driver.HGet, Key: "hash", Field: "7"},
		{Op: driver.HPut, Key: "hash", Field: "new", Value: "v"},
		{Op: driver.HScan, Key: "hash", N: 10},
		{Op: driver.SAdd, Key: "set", Args: []string{"new"}},
		{Op: driver.SRem, Key: "set", Args: []string{middle}},
		{Op: driver.SCard, Key: "set"},
		{Op: driver.LPush, Key: "list", Args: []string{"new"}},
		{Op: driver.LPop, Key: "list", N: 2},
		{Op: driver.LPop, Key: "list", N: 2, Flags: driver.Front},
		{Op: driver.LRange, Key: "list", N: -3, M: -1},
		{Op: driver.LTrim, Key: "list", N: 1, M: tail},
		{Op: driver.LMove, Key: "other", Extra: &driver.Extra{Keys: []string{"list"}}},
		{Op: driver.ZIncr, Key: "zset", Field: nth(5), Value: "1"},
		{Op: driver.ZPop, Key: "zset", N: 1},
		ranged(driver.ZRange, "zset", driver.Range{Stop: 9, Reverse: true}),
		ranged(driver.ZRange, "zset", page),
		ranged(driver.ZCount, "zset", scores),
		ranged(driver.ZRemRange, "zset", scores),
		{Op: driver.GetRange, Key: "array", N: 8 * int64(n/2), M: 8},
		{Op: driver.SetRange, Key: "array", N: 8 * int64(n/2), Value: "12345678"},
		{Op: driver.Append, Key: "array", Value: "12345678"},
	}
}

func filled(t *testing.T, kind store.Kind, n int) (client, *probe) {
	p := newProbe(t, kind, nil)
	c := open(t, p)
	c.fill(n)
	c.do(command{Op: driver.Append, Key: "array", Value: strings.Repeat("abcdefgh", n)})
	return c, p
}

func costDoesNotGrow(t *testing.T) {
	n := 5000
	if soak {
		n = 1_000_000
	}
	c, p := filled(t, store.Local, n)
	for _, command := range append(elementCommands(n),
		command{Op: driver.LRange, Key: "list", N: int64(n / 2), M: int64(n / 2)},
		command{Op: driver.LRem, Key: "list", N: 1, Value: nth(9)},
		command{Op: driver.ZRank, Key: "zset", Field: nth(9)},
		command{Op: driver.ZRank, Key: "zset", Field: nth(n - 9)},
		command{Op: driver.ZRank, Key: "zset", Field: nth(n / 3)},
		ranged(driver.ZRange, "zset", driver.Range{Start: int64(n / 3), Stop: int64(n/3 + 9)}),
		ranged(driver.ZCount, "zset", driver.Range{By: driver.ByScore, Min: driver.Bound{Score: 20}, Max: driver.Bound{Score: float64(n / 3)}}),
		command{Op: driver.LTrim, Key: "list", M: 9},
		ranged(driver.ZRemRange, "zset", driver.Range{Stop: -1}),
		set("hash", "v"),
	) {
		p.rowsRead.Store(0)
		p.rowsWritten.Store(0)
		c.do(command)
		if read, written := p.rowsRead.Load(), p.rowsWritten.Load(); read > 20 || written > 10 {
			t.Errorf("%v read %d rows and wrote %d", command.Op, read, written)
		}
	}
}

// These run in bubbles, whose clock stands still, to keep the reclaimer out of the counts.
func TestCostDoesNotGrowWithTheCollection(t *testing.T) { synctest.Test(t, costDoesNotGrow) }
func TestARemoteGroupReadsOnce(t *testing.T)            { synctest.Test(t, remoteGroupReadsOnce) }

func remoteGroupReadsOnce(t *testing.T) {
	c, p := filled(t, store.Remote, 2000)
	var group []*driver.Step
	for _, command := range elementCommands(2000) {
		p.reads.Store(0)
		c.do(command)
		if command.Key == "zset" && command.Op.Writes() { // one index tells which pages of the other change
			equal(t, "reads for "+command.Op.String(), p.reads.Load(), 2)
			continue
		}
		equal(t, "reads for "+command.Op.String(), p.reads.Load(), 1)
		if command.Key != "list" {
			group = append(group, newStep(command), newStep(command))
		}
	}
	p.reads.Store(0)
	c.must(c.Do(t.Context(), group))
	equal(t, "reads for a group", p.reads.Load(), 1)
}

func TestPopsInOneStepDoNotWalkEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 1000
		c, p := filled(t, store.Local, 2*n+1)
		pop := command{Op: driver.ZPop, Key: "zset", N: 1}
		lowest := slices.Repeat([]command{pop}, n)
		pop.Flags = driver.Highest
		add := command{Op: driver.ZAdd, Key: "zset", Args: []string{"inf", "late"}}
		p.rowsRead.Store(0)
		last := c.do(slices.Concat(lowest, slices.Repeat([]command{pop}, n), []command{add, pop})...)
		equal(t, "a member added among the popped", last.List[0], "late")
		if read := p.rowsRead.Load(); read > n/5 {
			t.Errorf("%d pops read %d rows", 2*n, read)
		}
	})
}

func TestALoneStepAllocatesOnlyWhatItStores(t *testing.T) {
	c := open(t, memory.New(nil))
	for want, command := range []command{get("k"), set("k", "1")} {
		steps := []*driver.Step{newStep(command)}
		least := 100.0
		for range 20 { // the race detector makes pools forget at random
			least = min(least, testing.AllocsPerRun(1, func() { c.must(c.Do(context.Background(), steps)) }))
		}
		equal(t, "allocations of "+command.Op.String(), least, float64(want))
	}
}
