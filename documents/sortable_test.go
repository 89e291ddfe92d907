package documents

import (
	"bytes"
	"cmp"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tyke-kv/tyke/internal/seeded"
)

func TestKeysSortAsTheirValues(t *testing.T) {
	t.Parallel()
	type key struct {
		Bytes []byte
		Int   int64
		Uint  uint64
		Float float64
		Time  time.Time
		Array [1]byte
	}
	parts, err := partsOf(reflect.TypeFor[key](), nil)
	if err != nil {
		t.Fatal(err)
	}
	keys := rapid.Custom(func(t *rapid.T) key {
		return key{
			rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 2, 3, 4, '0', 0xff}), 0, 3).Draw(t, "bytes"),
			rapid.Int64().Draw(t, "int"),
			rapid.Uint64().Draw(t, "uint"),
			rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 0})).Draw(t, "float"),
			time.Unix(rapid.Int64Range(-1<<40, 1<<40).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanoseconds")),
			[1]byte{rapid.Byte().Draw(t, "byte")},
		}
	})
	seeded.Check(t, 1000, func(t *rapid.T) {
		a, b := keys.Draw(t, "a"), keys.Draw(t, "b")
		orders := []int{
			bytes.Compare(a.Bytes, b.Bytes), cmp.Compare(a.Int, b.Int), cmp.Compare(a.Uint, b.Uint),
			cmp.Compare(a.Float, b.Float), a.Time.Compare(b.Time), bytes.Compare(a.Array[:], b.Array[:]),
		}
		for i := range parts {
			x, y := encodeKey(parts[i:], &a), encodeKey(parts[i:], &b)
			if got, want := strings.Compare(x, y), cmp.Or(orders[i:]...); got != want {
				t.Fatalf("%q and %q compare as %d, want %d", x, y, got, want)
			}
		}
		l, id := layout{}, string(b.Bytes)
		if key, got := l.split(l.member(encodeKey(parts, &a), id)); got != id || key != encodeKey(parts, &a) {
			t.Fatalf("the id %q came back as %q", id, got)
		}
	})
}

func FuzzCursor(f *testing.F) {
	own, foreign := seal("own"), seal("own'")
	f.Add(own.cursor(position{1, "a7\x00a1"}), uint16(0))
	f.Add("AAAA\n", uint16(65535))
	f.Fuzz(func(t *testing.T, text string, group uint16) {
		if text == "" {
			return
		}
		if p, err := own.open(text); err == nil && own.cursor(p) != text {
			t.Fatalf("%q opens as %v, whose cursor is another", text, p)
		}
		want := position{int(group), text}
		if got, err := own.open(own.cursor(want)); err != nil || got != want {
			t.Fatalf("%v came back as %v, %v", want, got, err)
		}
		if _, err := foreign.open(own.cursor(want)); err == nil {
			t.Fatalf("another search took the cursor of %v", want)
		}
	})
}
