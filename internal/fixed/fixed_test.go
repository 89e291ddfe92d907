package fixed_test

import (
	"encoding/hex"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/google/uuid"

	"github.com/tyke-kv/tyke/internal/fixed"
)

func layout[T any](t *testing.T) *fixed.Layout {
	t.Helper()
	l, err := fixed.New(reflect.TypeFor[T](), nil)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func stored[T comparable](t *testing.T, v T, want string) {
	t.Helper()
	l := layout[T](t)
	data := make([]byte, l.Size)
	var zero, back T
	if err := l.Get(data, unsafe.Pointer(&back)); err != nil || back != zero {
		t.Errorf("zeros read as %v, %v", back, err)
	}
	if err := l.Put(data, unsafe.Pointer(&v)); err != nil || hex.EncodeToString(data) != strings.ReplaceAll(want, " ", "") {
		t.Errorf("%v is stored as %x, %v; want %s", v, data, err, want)
	}
	if err := l.Get(data, unsafe.Pointer(&back)); err != nil || back != v {
		t.Errorf("%v read back as %v, %v", v, back, err)
	}
}

// These forms are in users' databases. A change here strands their data.
func TestStoredForms(t *testing.T) {
	type reading struct {
		OK    bool
		_     int64
		Level [2]int16
		Skip  string `tyke:"-"`
		At    time.Time
	}
	stored(t, true, "01")
	stored(t, int8(-1), "ff")
	stored(t, uint16(258), "0102")
	stored(t, int32(-2), "fffffffe")
	stored(t, -2, "fffffffffffffffe")
	stored(t, uint(1), "0000000000000001")
	stored(t, uint64(math.MaxUint64), "ffffffffffffffff")
	stored(t, float32(1), "3f800000")
	stored(t, -2.0, "c000000000000000")
	stored(t, uuid.UUID{0: 1, 15: 2}, "01000000000000000000000000000002")
	stored(t, time.Unix(0, 1).UTC(), "0000000e7791f700 00000001")
	stored(t, time.Time{}.Add(-time.Second), "ffffffffffffffff 00000000")
	stored(t, reading{OK: true, Level: [2]int16{1, -1}}, "01 0001ffff 000000000000000000000000")
}

func TestTypesWithoutALayout(t *testing.T) {
	for typ, cause := range map[reflect.Type]string{
		reflect.TypeFor[string]():               "string has no fixed size",
		reflect.TypeFor[[2]*int]():              "*int has no fixed size",
		reflect.TypeFor[struct{ Tags []int }](): "field Tags",
		reflect.TypeFor[netip.Addr]():           "unexported field",
		reflect.TypeFor[struct{}]():             "holds nothing",
	} {
		if _, err := fixed.New(typ, nil); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%v: got %v, want %q", typ, err, cause)
		}
	}
}

func TestForeignBytesAreRefused(t *testing.T) {
	junk := []byte(strings.Repeat("\xff", 12))
	if layout[[1]bool](t).Get(junk, unsafe.Pointer(new([1]bool))) == nil {
		t.Error("255 was read as a bool")
	}
	if layout[time.Time](t).Get(junk, unsafe.Pointer(new(time.Time))) == nil {
		t.Error("4294967295 was read as nanoseconds")
	}
}
