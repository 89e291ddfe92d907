package objects_test

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/seeded"
	"github.com/tyke-kv/tyke/objects"
)

type gauge struct {
	objects.Identity[int64]
	I8  tyke.Number[int8]    `tyke:",compact"`
	U16 tyke.Number[uint16]  `tyke:",compact"`
	I32 tyke.Number[int32]   `tyke:",compact"`
	I64 tyke.Number[int64]   `tyke:",compact"`
	U64 tyke.Number[uint64]  `tyke:",compact"`
	F32 tyke.Number[float32] `tyke:",compact"`
	F64 tyke.Number[float64] `tyke:",compact"`
	Log struct {
		tyke.Composite
		Seen tyke.Value[time.Time] `tyke:",compact"`
	}
}

var gauges = objects.Define[int64, gauge](tyke.NewSchema("app"), "gauge")

func TestCompactNumbersAgreeWithGo(t *testing.T) {
	everywhere(t, func(f fixture) {
		agree(f, func(g gauge) tyke.Number[int8] { return g.I8 }, math.MinInt8, math.MaxInt8, -1, 100)
		agree(f, func(g gauge) tyke.Number[uint16] { return g.U16 }, math.MaxUint16, 255, 1<<15)
		agree(f, func(g gauge) tyke.Number[int32] { return g.I32 }, math.MinInt32, math.MaxInt32, -1, -70000)
		agree(f, func(g gauge) tyke.Number[int64] { return g.I64 }, math.MinInt64, math.MaxInt64, -1, 1<<53+1, -1e10, 1e10-1)
		agree(f, func(g gauge) tyke.Number[uint64] { return g.U64 }, math.MaxUint64, 1<<63, 1<<53+1, 1e19)
		agree(f, func(g gauge) tyke.Number[float32] { return g.F32 }, math.MaxFloat32, -math.MaxFloat32, 0.1, 1e-40)
		agree(f, func(g gauge) tyke.Number[float64] { return g.F64 }, math.MaxFloat64, -math.MaxFloat64, 0.1, 1e-310)
	})
}

// agree runs random steps on neighbouring slots, and on a map.
func agree[N tyke.Numeric](f fixture, field func(gauge) tyke.Number[N], edges ...N) {
	ids := []int64{0, 1, -1}
	stored := map[int64]N{}
	seeded.Check(f.T, 25, func(r *rapid.T) {
		var (
			ops       []tyke.Op
			causes    []error
			got, want [6]N
		)
		next, hidden, settled := maps.Clone(stored), map[int64]bool{}, map[int64]bool{}
		for i := range rapid.IntRange(1, len(got)).Draw(r, "operations") {
			id, x := rapid.SampledFrom(ids).Draw(r, "id"), rapid.SampledFrom(append(edges, 0, 1)).Draw(r, "operand")
			n, old := field(gauges.At(id)), next[id]
			add := func(c tyke.Command[N], sum N, up, down bool) {
				if up && sum < old || down && sum > old || math.IsInf(float64(sum), 0) {
					causes = append(causes, tyke.ErrOverflow)
				}
				ops, want[i], next[id], hidden[id] = append(ops, c.Into(&got[i])), sum, sum, !settled[id]
			}
			check := func(a tyke.Action, holds bool) {
				if ops = append(ops, a); hidden[id] {
					causes = append(causes, tyke.ErrReadAfterWrite)
				} else if !holds {
					causes = append(causes, tyke.ErrCheckFailed)
				}
			}
			put := func(c tyke.Command[N], v N) {
				ops, want[i], next[id], hidden[id], settled[id] = append(ops, c.Into(&got[i])), old, v, false, true
			}
			rapid.SampledFrom([]func(){
				func() { add(n.Incr(x), old+x, x > 0, x < 0) },
				func() { add(n.Decr(x), old-x, x < 0, x > 0) },
				func() { put(n.Swap(x), x) },
				func() { put(n.Take(), 0) },
				func() { check(n.AtLeast(x), old >= x) },
				func() { check(n.MustEqual(old), true) },
			}).Draw(r, "operation")()
		}
		switch err := tyke.Atomic(ops...).Do(f.ctx, f.db); {
		case err == nil && len(causes) == 0 && got == want:
			stored = next
		case !slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) }) &&
			(!slices.Contains(causes, tyke.ErrOverflow) || !errors.Is(err, tyke.ErrReadAfterWrite)): // an overflow hides its slot
			r.Fatalf("from %v: got %v and %v, want %v and %v", stored, got, err, want, causes)
		}
		for _, id := range ids {
			equal(f, get(f, field(gauges.At(id)).Get()), stored[id])
		}
	})
}

func TestCompactFields(t *testing.T) {
	everywhere(t, func(f fixture) {
		g, next, noon := gauges.At(4_000_000_000), gauges.At(4_000_000_001), time.Date(2030, 1, 2, 12, 0, 0, 5, time.UTC)
		page := tyke.Key[tyke.Array[int32]](tyke.NewSchema("app"), "{gauge}:4000000:I32:page")
		equal(f, run(f, next.Delete()), false)
		equal(f, get(f, page.Exists()), false)
		f.do(g.I32.Set(7), g.Log.Seen.Set(noon), g.Log.Seen.MustEqual(noon), g.Log.MustExist(), next.MustNotExist(), next.Delete())
		equal(f, get(f, page.Len()), 1)
		equal(f, run(f, g.I32.SetIfAbsent(8)), false)
		equal(f, run(f, next.I32.SetIfAbsent(8)), true)
		f.fails(tyke.ErrCheckFailed, g.I32.AtMost(6))
		f.fails(tyke.ErrInvalid, g.F64.Set(math.NaN()))
		f.fails(tyke.ErrInvalid, g.I32.Expire(time.Hour))
		equal(f, run(f, g.Delete()), true)
		equal(f, get(f, g.Log.Seen.Get()), time.Time{})
		equal(f, get(f, next.I32.Get()), 8)
		equal(f, run(f, next.I32.DeleteIfEqual(8)), true)
		equal(f, get(f, page.Exists()), false)

		foreign := tyke.NewSchema("app")
		f.do(tyke.Key[tyke.Set[string]](foreign, "{gauge}:0:I32:page").Add("x"), tyke.Key[tyke.Array[float64]](foreign, "{gauge}:0:F64:page").Append(math.NaN()))
		zero := gauges.At(0)
		for _, op := range []tyke.Op{zero.I32.Incr(1), zero.I32.AtLeast(0), zero.Delete()} {
			f.fails(tyke.ErrWrongType, g.I8.Incr(1), op)
			f.fails(tyke.ErrWrongType, op)
		}
		for _, op := range []tyke.Op{zero.F64.Incr(1), zero.F64.AtLeast(0)} {
			if _, ok := errors.AsType[*tyke.DecodeError](tyke.Atomic(g.I8.Incr(1), op).Do(f.ctx, f.db)); !ok {
				f.Error("a stored NaN was taken for a number")
			}
		}
		equal(f, get(f, g.I8.Get()), 0)
	})
}

func TestCompactIncrementsAreAtomic(t *testing.T) {
	everywhere(t, func(f fixture) {
		var rivals sync.WaitGroup
		for i, db := range slices.Repeat([]*tyke.DB{f.db, f.data.Open(f)}, 4) {
			rivals.Go(func() {
				for range 10 {
					if _, err := gauges.At(int64(i/4)).I32.Incr(1).Do(f.ctx, db); err != nil {
						f.Error(err)
					}
				}
			})
		}
		rivals.Wait()
		f.do(gauges.At(0).I32.MustEqual(40), gauges.At(1).I32.MustEqual(40))
	})
}

func TestPartitionsKeepSlotsApartAndPagesFull(t *testing.T) {
	t.Parallel()
	f, _ := timed(t)
	posts, _ := forum(objects.Partitions(3))
	ids := []int64{math.MinInt64, math.MaxInt64}
	for id := range int64(3000) {
		ids = append(ids, id, -1-id%10)
	}
	for _, id := range ids {
		f.do(posts.At(id).Score.Set(int32(id % 1e9)))
	}
	pages := map[string]bool{}
	for _, id := range ids {
		if equal(f, get(f, posts.At(id).Score.Get()), int32(id%1e9)); id >= 0 && id < 3000 {
			pages[posts.At(id).Score.Key()] = true
		}
	}
	equal(f, len(pages), 3)
}

type dial[N tyke.Numeric] struct {
	objects.Identity[int64]
	Inner struct {
		tyke.Composite
		Level tyke.Number[N] `tyke:"l,compact"`
	}
}

func dials[N tyke.Numeric]() objects.Table[int64, dial[N]] {
	return objects.Define[int64, dial[N]](tyke.NewSchema("app"), "dial")
}

func TestACompactFieldOfAnotherTypeIsRefused(t *testing.T) {
	everywhere(t, func(f fixture) {
		f.do(dials[int64]().At(1).Inner.Level.Set(7))
		f.fails(objects.ErrCompactType, dials[int32]().At(1).Inner.Level.Get())
		f.fails(objects.ErrCompactType, dials[float64]().At(1).Inner.Level.Incr(1))
		equal(f, get(f, dials[int]().At(1).Inner.Level.Get()), 7) // is stored alike
	})
}

func TestAwaitOnACompactField(t *testing.T) {
	everywhere(t, func(f fixture) {
		g := gauges.At(1042)
		for i, shape := range []tyke.Shape{g.I32, g} {
			// The slow poll would also end each wait, so at least one must end sooner.
			var waits []time.Duration
			for range 5 {
				tries, start := 0, time.Now()
				f.is(tyke.Await(f.ctx, f.db, func(context.Context) (bool, time.Duration, error) {
					if tries++; tries == 2 { // the watch stands
						start = time.Now()
						f.do(g.I32.Incr(1))
					}
					return tries == 3, 0, nil
				}, shape), nil)
				waits = append(waits, time.Since(start))
			}
			if slices.Min(waits) >= time.Second {
				f.Errorf("shape %d: the waits took %v", i, waits)
			}
		}
	})
}
