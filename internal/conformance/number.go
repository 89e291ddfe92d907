package conformance

import (
	"math"

	"github.com/tyke-kv/tyke"
)

func init() {
	s := newSchema()
	n := tyke.Key[tyke.Number[int64]](s, "n")
	counters := tyke.Key[tyke.Counters[string, int64]](s, "counters")
	x := tyke.Key[tyke.Number[float64]](s, "x")
	x32 := tyke.Key[tyke.Number[float32]](s, "x32")
	text := tyke.Key[tyke.Value[string]](newSchema(), "n")

	topic("Number", cases{
		"in a key":  everyWay(func(t *T) { exerciseNumber(t, n) }),
		"in a hash": everyWay(func(t *T) { exerciseNumber(t, counters.At("a")) }),

		"an increment that would leave the type's range changes nothing": func(t *T) {
			keepsRange[int8](t, math.MinInt8, math.MaxInt8)
			keepsRange[int16](t, math.MinInt16, math.MaxInt16)
			keepsRange[int32](t, math.MinInt32, math.MaxInt32)
			keepsRange[int64](t, math.MinInt64, math.MaxInt64)
			keepsRange[uint8](t, 0, math.MaxUint8)
			keepsRange[uint16](t, 0, math.MaxUint16)
			keepsRange[uint32](t, 0, math.MaxUint32)
			keepsRange[uint64](t, 0, math.MaxUint64)
		},
		"integers beyond 2^53 stay exact": everyWay(func(t *T) {
			const big = 1<<53 + 1
			for _, n := range []tyke.Number[int64]{n, counters.At("a")} {
				want(t, n.Incr(big), big)
				want(t, n.Incr(2), big+2)
				t.do(n.MustEqual(big+2), n.AtLeast(big+2), n.AtMost(big+2))
				t.fails(n.AtLeast(big+3), tyke.ErrCheckFailed)
				t.fails(n.AtMost(big+1), tyke.ErrCheckFailed)
				want(t, n.Decr(math.MaxInt64), big+2-math.MaxInt64)
				want(t, n.Decr(math.MinInt64), big+3)
				want(t, n.Get(), big+3)
			}
		}),
		"floats add as they do in Go": everyWay(func(t *T) {
			sum, sum32 := 0.0, float32(0)
			for _, by := range []float64{1e-20, 0.1, 0.2, -1e15, 1e30} {
				sum, sum32 = sum+by, sum32+float32(by)
				want(t, x.Incr(by), sum)
				want(t, x32.Incr(float32(by)), sum32)
			}
			t.do(x.MustEqual(sum), x32.MustEqual(sum32), x.Set(math.MaxFloat64), x32.Set(-math.MaxFloat32))
			t.fails(x.Incr(math.MaxFloat64), tyke.ErrOverflow)
			t.fails(x32.Decr(math.MaxFloat32), tyke.ErrOverflow)
			t.fails(x.Incr(math.NaN()), tyke.ErrInvalid)
			t.fails(x.Set(math.Inf(1)), tyke.ErrInvalid)
			want(t, x.Get(), math.MaxFloat64)
		}),
		"text that is no number is reported and kept": everyWay(func(t *T) {
			for _, stored := range []string{"", "1.5", " 1", "0x1"} {
				t.do(text.Set(stored))
				e := undecodable(t, n.Incr(1))
				equal(t, "the key and the bytes", []string{e.Key, string(e.Raw)}, []string{n.Key(), stored})
				want(t, text.Get(), stored)
			}
		}),
		"an increment sees the earlier writes of its step": func(t *T) {
			for _, n := range []tyke.Number[int64]{n, counters.At("a")} {
				sumAfter := func(ops ...tyke.Op) tyke.Command[int64] {
					return tyke.Collect(func(sum *int64) []tyke.Op { return append(ops, n.Incr(1).Into(sum)) })
				}
				want(t, sumAfter(n.Incr(1), n.Incr(1)), 3)
				want(t, sumAfter(n.Set(10)), 11)
				want(t, sumAfter(n.SetIfAbsent(50)), 12)
				want(t, sumAfter(n.DeleteIfEqual(99)), 13)
				want(t, sumAfter(n.DeleteIfEqual(13), n.SetIfAbsent(50)), 51)
				t.fails(sumAfter(n.Set(math.MaxInt64)), tyke.ErrOverflow)
				t.fails(sumAfter(n.Incr(math.MaxInt64-51)), tyke.ErrOverflow)
				want(t, n.Swap(math.MaxInt64), 51)
				want(t, sumAfter(n.Delete()), 1)
			}
			var sum int64
			t.do(tyke.Atomic(counters.Set(map[string]int64{"b": 1}), counters.At("a").Incr(7).Into(&sum)))
			equal(t, "after the hash was replaced", sum, 7)
			t.do(tyke.Atomic(counters.SetMany(map[string]int64{"a": 20}), counters.At("a").Incr(1).Into(&sum)))
			equal(t, "after SetMany", sum, 21)
		},
	})
}

// exerciseNumber checks every operation of a missing Number, wherever it is stored.
func exerciseNumber(t *T, n tyke.Number[int64]) {
	want(t, n.Get(), 0)
	want(t, n.Take(), 0)
	t.do(n.MustEqual(0), n.AtLeast(0), n.AtMost(0), n.MustNotExist())
	t.blames(t.fails(n.AtLeast(1), tyke.ErrCheckFailed), n)

	want(t, n.Incr(5), 5)
	want(t, n.Decr(7), -2)
	want(t, n.Decr(-12), 10)
	t.do(n.MustEqual(10), n.AtLeast(9), n.AtMost(100))
	t.fails(n.MustEqual(9), tyke.ErrCheckFailed)
	t.fails(n.AtMost(9), tyke.ErrCheckFailed)

	want(t, n.SetIfAbsent(1), false)
	want(t, n.Swap(3), 10)
	want(t, n.DeleteIfEqual(4), false)
	want(t, n.Take(), 3)
	want(t, n.Incr(0), 0)
	want(t, n.DeleteIfEqual(0), true)
	want(t, n.Exists(), false)
}

func keepsRange[N tyke.Numeric](t *T, lowest, highest N) {
	type inHash struct {
		tyke.Composite
		N tyke.Number[N]
	}
	s := newSchema()
	for _, n := range []tyke.Number[N]{tyke.Key[tyke.Number[N]](s, "n"), tyke.Key[inHash](s, "h").N} {
		t.do(n.Set(highest - 1))
		want(t, n.Incr(1), highest)
		t.blames(t.fails(n.Incr(1), tyke.ErrOverflow), n)
		want(t, n.Swap(lowest+1), highest)
		want(t, n.Decr(1), lowest)
		t.fails(n.Decr(1), tyke.ErrOverflow)
		want(t, n.Get(), lowest)
	}
}
