package conformance

import (
	"errors"
	"math"
	"time"

	"github.com/tyke-kv/tyke"
)

type (
	seat struct {
		tyke.Composite
		Name tyke.Value[string]
	}
	booking struct {
		Seat seat
		At   time.Time
	}
	meter struct {
		tyke.Composite
		Name     tyke.Value[string]
		Readings tyke.Array[int16]
	}
)

func init() {
	s := newSchema()
	a := tyke.Key[tyke.Array[int16]](s, "array")
	stored := tyke.Key[tyke.Value[string]](newSchema(), "array")
	brief := tyke.Key[tyke.Array[int16]](s, "brief", tyke.TTL(time.Hour))
	bookings := tyke.Key[tyke.Array[booking]](s, "bookings")
	seats := tyke.Key1[int64, seat](s, "seat:<id>")
	gas := tyke.Key[meter](s, "gas", tyke.TTL(time.Hour))

	topic("Array", cases{
		"a missing array is empty, and its slots are zero": func(t *T) {
			want(t, a.Get(), nil)
			want(t, a.Len(), 0)
			want(t, a.At(5).Get(), 0)
			want(t, a.At(5).Delete(), false)
			want(t, a.Append(), 0)
			t.do(a.SetRange(3))
			want(t, a.Exists(), false)
		},
		"it grows by itself": func(t *T) {
			t.do(a.At(2).Set(258))
			want(t, a.Append(-1, 4), 5)
			t.do(a.SetRange(4, 5, 6))
			want(t, a.Len(), 6)
			want(t, stored.Get(), "\x00\x00\x00\x00\x01\x02\xff\xff\x00\x05\x00\x06")
			want(t, a.Take(), []int16{0, 0, 258, -1, 5, 6})
			want(t, a.Exists(), false)
		},
		"ranges are those of a List": func(t *T) {
			list := tyke.Key[tyke.List[int16]](newSchema(), "list")
			t.do(a.Set([]int16{1, 2, 3}), list.Set([]int16{1, 2, 3}))
			ends := []int{math.MinInt32, -4, -3, -2, -1, 0, 2, 3, math.MaxInt}
			for _, start := range ends {
				for _, stop := range ends {
					want(t, a.Range(start, stop), get(t, list.Range(start, stop)))
				}
			}
		},
		"Set replaces all, and other writes keep the deadline": func(t *T) {
			t.do(a.Set([]int16{1, 2, 3}), a.Set([]int16{4}, tyke.ExpireIn(time.Hour)), a.Append(5), a.At(0).Set(6))
			want(t, a.Get(), []int16{6, 5})
			expires(t, a.TTL(), true)
			t.fails(a.At(0).Expire(time.Hour), tyke.ErrInvalid)
			t.do(a.Set(nil, tyke.KeepTTL()))
			want(t, a.Exists(), false)
			t.do(brief.At(1).Set(1), gas.Readings.At(1).Set(1))
			expires(t, brief.TTL(), true)
			expires(t, gas.TTL(), true)
		},
		"a slot is a value that exists while it is not zero": func(t *T) {
			slot := a.At(1)
			t.do(a.At(2).Set(9), slot.MustNotExist(), slot.MustEqual(0), a.At(7).MustEqual(0))
			want(t, slot.DeleteIfEqual(0), false)
			want(t, slot.SetIfAbsent(256), true)
			want(t, slot.SetIfAbsent(2), false)
			want(t, slot.Exists(), true)
			t.do(slot.MustExist(), slot.MustEqual(256))
			t.fails(tyke.Atomic(slot.MustEqual(1), a.Delete()), tyke.ErrCheckFailed)
			want(t, slot.Swap(3), 256)
			want(t, slot.DeleteIfEqual(4), false)
			want(t, slot.DeleteIfEqual(3), true)
			t.do(slot.Set(5))
			want(t, slot.Take(), 5)
			want(t, a.Get(), []int16{0, 0, 9})
		},
		"slots compose in one step": func(t *T) {
			t.do(tyke.Atomic(a.At(0).SetIfAbsent(1), a.At(1).SetIfAbsent(2)))
			want(t, a.Get(), []int16{1, 2})
		},
		"an index out of bounds is refused": func(t *T) {
			t.fails(a.At(-1).Get(), tyke.ErrInvalid)
			t.fails(a.At(-1).Delete(), tyke.ErrInvalid)
			t.fails(a.SetRange(-1, 1), tyke.ErrInvalid)
			t.fails(a.At(1<<28).Set(1), tyke.ErrTooLarge)
			t.fails(a.At(math.MaxInt).Get(), tyke.ErrTooLarge)
			t.fails(a.SetRange(1<<28-1, 1, 2), tyke.ErrTooLarge)
			want(t, a.At(1<<28-1).Get(), 0)
			want(t, a.Exists(), false)
		},
		"a string of another width is a DecodeError": func(t *T) {
			t.do(stored.Set("abc"))
			for _, op := range []tyke.Op{a.Get(), a.Len(), a.At(1).Get()} {
				if _, ok := errors.AsType[*tyke.DecodeError](run(t.ctx, t.db, op)); !ok {
					t.Errorf("a %T read 3 bytes as int16s", op)
				}
			}
		},
		"elements hold references and times": func(t *T) {
			all := []booking{{seats(0), time.Unix(1, 2).UTC()}, {}, {Seat: seats(-5)}}
			t.do(bookings.At(0).Set(all[0]), bookings.At(2).Set(all[2]))
			wantExactly(t, bookings.Get(), all)
			want(t, tyke.Key[tyke.Array[[20]byte]](newSchema(), "bookings").At(2).Get(),
				[20]byte{0x7f, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xfb})
			t.fails(bookings.Append(booking{Seat: seats(math.MinInt64)}), tyke.ErrInvalid)
		},
		"the zero Array names no key": func(t *T) {
			var z tyke.Array[int]
			for _, op := range []tyke.Op{z.Get(), z.Set([]int{1}), z.Len(), z.Append(1), z.At(0).Set(1), z.At(0).Take()} {
				t.fails(op, tyke.ErrInvalid)
			}
		},
	})
}
