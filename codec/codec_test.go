package codec_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/big"
	"net/netip"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/tyke-kv/tyke/codec"
)

type (
	userID  int64
	name    string
	stamp   time.Time
	wrapped struct{ time.Time }
	date    struct{ time.Time }
	point   struct{ X, Y float64 }
	event   struct {
		At   time.Time
		Size float32
	}
	chain struct{ Next *chain }
)

func (d date) MarshalText() ([]byte, error) { return d.AppendFormat(nil, time.DateOnly), nil }

func (d *date) UnmarshalText(text []byte) (err error) {
	d.Time, err = time.Parse(time.DateOnly, string(text))
	return err
}

var (
	noon  = time.Date(2024, 2, 29, 12, 0, 0, 5, time.UTC)
	india = time.FixedZone("", 5*3600+1800)
	old   = time.FixedZone("LMT", 3208)
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func encodes[T any](t *testing.T, c codec.Codec[T], v T, want string) {
	t.Helper()
	if got, err := c.Encode(v); got != want || err != nil {
		t.Errorf("%T %v is stored as %q, %v; want %q", v, v, got, err, want)
	}
}

func storedBy[T any](t *testing.T, c codec.Codec[T], v T, text string) {
	t.Helper()
	encodes(t, c, v, text)
	if got, err := c.Decode(text); err != nil || !reflect.DeepEqual(got, v) {
		t.Errorf("%q reads as %#v, %v; want %#v", text, got, err, v)
	}
}

func stored[T any](t *testing.T, v T, text string) {
	t.Helper()
	storedBy(t, must(codec.For[T]()), v, text)
}

func fails(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || len(err.Error()) > 400 {
		t.Errorf("got the error %.500v; want a short one with %q", err, cause)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func refused[T any](t *testing.T, v T, cause string) {
	t.Helper()
	fails(t, errorOf(must(codec.For[T]()).Encode(v)), cause)
}

func unreadable[T any](t *testing.T, text, cause string) {
	t.Helper()
	v, err := must(codec.For[T]()).Decode(text)
	fails(t, err, cause)
	if !reflect.ValueOf(&v).Elem().IsZero() {
		t.Errorf("%v came with an error", v)
	}
}

// These forms are in users' databases. A change here strands their data.
func TestStoredForms(t *testing.T) {
	stored(t, int8(-128), "-128")
	stored(t, int16(-32768), "-32768")
	stored(t, int32(math.MaxInt32), "2147483647")
	stored(t, int64(math.MinInt64), "-9223372036854775808")
	stored(t, -7, "-7")
	stored(t, uint8(255), "255")
	stored(t, uint16(65535), "65535")
	stored(t, uint32(math.MaxUint32), "4294967295")
	stored(t, uint64(math.MaxUint64), "18446744073709551615")
	stored(t, uint(7), "7")
	stored(t, userID(42), "42")
	stored(t, 1500*time.Millisecond, "1500000000")
	stored(t, 0.1, "0.1")
	stored(t, float32(0.1), "0.1")
	stored(t, 1e6, "1000000")
	stored(t, 1e21, "1e+21")
	stored(t, 1e-7, "1e-07")
	stored(t, math.Copysign(0, -1), "-0")
	stored(t, math.Inf(-1), "-Inf")
	stored(t, true, "1")
	stored(t, false, "0")
	stored(t, name("a\xff\x00"), "a\xff\x00")
	stored(t, []byte{0, 255}, "\x00\xff")
	stored(t, []byte{}, "")
	stored(t, json.RawMessage(`{ "a": 1 }`), `{ "a": 1 }`)
	stored(t, noon, "2024-02-29T12:00:00.000000005Z")
	stored(t, time.Time{}, "0001-01-01T00:00:00Z")
	stored(t, stamp(noon), "2024-02-29T12:00:00.000000005Z")
	stored(t, date{noon.Truncate(24 * time.Hour)}, "2024-02-29")
	stored(t, new(0), "0")
	stored(t, &noon, "2024-02-29T12:00:00.000000005Z")
	stored(t, slog.LevelWarn, "WARN")
	stored(t, uuid.UUID{15: 1}, "00000000-0000-0000-0000-000000000001")
	stored(t, netip.MustParseAddr("2001:db8::1"), "2001:db8::1")
	stored(t, new(big.Int).Lsh(big.NewInt(1), 70), "1180591620717411303424")
	stored(t, point{1, 2.5}, `{"X":1,"Y":2.5}`)
	stored(t, (*point)(nil), "null")
	stored(t, []string(nil), "null")
	stored(t, []string{}, "[]")
	stored(t, []string{"<é>", "\ufffd", `\ufffd`}, `["<é>","`+"\ufffd"+`","\\ufffd"]`)
	stored(t, map[string]any{"b": 1.0, "a": nil}, `{"a":null,"b":1}`)
	stored(t, map[int]event{1: {At: noon}}, `{"1":{"At":"2024-02-29T12:00:00.000000005Z","Size":0}}`)
	stored(t, struct{ point }{point{1, 2}}, `{"X":1,"Y":2}`)

	times := must(codec.For[time.Time]())
	encodes(t, times, noon.In(india), "2024-02-29T17:30:00.000000005+05:30")
	encodes(t, times, noon.In(old), "2024-02-29T12:00:00.000000005Z")
	encodes(t, must(codec.For[float64]()), math.NaN(), "NaN")

	storedBy(t, codec.JSON[string](), "a", `"a"`)
	storedBy(t, codec.Binary[uuid.UUID](), uuid.UUID{15: 1}, strings.Repeat("\x00", 15)+"\x01")
	storedBy(t, codec.Binary[url.URL](), url.URL{Scheme: "a", Host: "b"}, "a://b")
}

func TestLossyValuesAreRefused(t *testing.T) {
	refused(t, (*int)(nil), "nil *int")
	refused(t, (*big.Int)(nil), "nil *big.Int")
	refused(t, noon.AddDate(8000, 0, 0), "year 10024")
	refused(t, noon.AddDate(-3000, 0, 0), "year -976")
	refused(t, []string{"ok", "\xff"}, "[1] is not valid UTF-8")
	refused(t, map[string]int{strings.Repeat("\xff", 1000): 1}, "key that would change")
	refused(t, map[string]any{"n": 1}, `["n"] would turn from int into float64`)
	refused(t, point{X: math.NaN()}, "NaN")
	refused(t, event{At: noon.In(old)}, ".At would move")
	refused(t, new([]int(nil)), "nil and empty")
	refused(t, []json.Number{""}, "[0] would change")
	refused(t, struct {
		List []int `json:",omitempty"`
	}{[]int{}}, "nil and empty")
	refused(t, struct {
		point
		X int
	}{point: point{X: 1}}, ".point.X would change")

	loop := &chain{}
	loop.Next = loop
	refused(t, loop, "contains itself")
	var deep *chain
	for range 10_001 {
		deep = &chain{deep}
	}
	refused(t, deep, "nested more than 10000 deep")
}

func TestTypesThatCannotBeStored(t *testing.T) {
	type secret struct{ hidden int }
	type dated struct {
		time.Time
		Name string
	}
	type self *self
	fails(t, errorOf(codec.For[[]secret]()), "unexported field hidden")
	fails(t, errorOf(codec.For[chan int]()), "chan int cannot")
	fails(t, errorOf(codec.For[struct{ F func() }]()), "field F: func() cannot")
	fails(t, errorOf(codec.For[complex128]()), "complex128 cannot")
	fails(t, errorOf(codec.For[self]()), "cannot be stored")
	fails(t, errorOf(codec.For[error]()), "interface")
	fails(t, errorOf(codec.For[map[point]int]()), "keys")
	fails(t, errorOf(codec.For[dated]()), "embeds time.Time")
	fails(t, errorOf(codec.For[struct{ *big.Int }]()), "embeds *big.Int")
	fails(t, errorOf(codec.For[struct {
		A int
		B int `json:"A"`
	}]()), "two fields")

	defer func() { fails(t, fmt.Errorf("%v", recover()), "unexported field hidden") }()
	_, _ = codec.JSON[secret]().Encode(secret{hidden: 1})
}

func TestCanonical(t *testing.T) {
	minusZero := math.Copysign(0, -1)
	encodes(t, must(codec.Canonical[float64]()), minusZero, "0")
	encodes(t, must(codec.Canonical[time.Time]()), noon.In(india), "2024-02-29T12:00:00.000000005Z")
	encodes(t, must(codec.Canonical[wrapped]()), wrapped{noon.In(india)}, "2024-02-29T12:00:00.000000005Z")
	encodes(t, must(codec.Canonical[date]()), date{time.Date(2024, 3, 1, 0, 0, 0, 0, india)}, "2024-03-01")
	encodes(t, must(codec.Canonical[*big.Int]()), big.NewInt(5), "5")
	encodes(t, must(codec.Canonical[[1]event]()), [1]event{{noon.In(india), float32(minusZero)}},
		`[{"At":"2024-02-29T12:00:00.000000005Z","Size":0}]`)

	fails(t, errorOf(must(codec.Canonical[float32]()).Encode(float32(math.NaN()))), "NaN")
	fails(t, errorOf(codec.Canonical[*int]()), "no canonical form")
	fails(t, errorOf(codec.Canonical[[]int]()), "no canonical form")
	fails(t, errorOf(codec.Canonical[struct{ V any }]()), "no canonical form")
	fails(t, errorOf(codec.Canonical[struct {
		V int `json:"-"`
	}]()), "differ in V")
}

func TestDecodingIsStrict(t *testing.T) {
	huge := strings.Repeat("x", 1<<20)
	unreadable[int8](t, "128", "out of range")
	unreadable[int64](t, "9223372036854775808", "out of range")
	unreadable[uint16](t, "65536", "out of range")
	unreadable[uint](t, "-1", "invalid syntax")
	unreadable[int](t, "1.0", "invalid syntax")
	unreadable[int](t, "", "invalid syntax")
	unreadable[float32](t, "1e39", "out of range")
	unreadable[bool](t, "2", "invalid syntax")
	unreadable[point](t, `{"X":1,"Y":"a"}`, "cannot unmarshal")
	unreadable[*int](t, huge, "1048576 bytes")
	unreadable[time.Time](t, huge, "RFC 3339")
	unreadable[netip.Addr](t, huge, "ParseAddr")
	unreadable[[]int](t, "["+strings.Repeat("9", 1<<20)+"]", "cannot unmarshal")

	if _, err := must(codec.For[int8]()).Decode("300"); !errors.Is(err, strconv.ErrRange) {
		t.Errorf("got %v, want strconv.ErrRange", err)
	}
}

func TestDecodedBytesAreACopy(t *testing.T) {
	text := strings.Repeat("a", 3)
	must(must(codec.For[[]byte]()).Decode(text))[0] = 'b'
	if text != "aaa" {
		t.Errorf("the stored text became %q", text)
	}
}

func allocates[T any](t *testing.T, v T, most float64) {
	t.Helper()
	c := must(codec.For[T]())
	if n := testing.AllocsPerRun(100, func() { must(c.Decode(must(c.Encode(v)))) }); n > most {
		t.Errorf("a round trip of %T allocates %v times, want at most %v", v, n, most)
	}
}

func TestAllocations(t *testing.T) {
	allocates(t, userID(123456), 1)
	allocates(t, uint32(123456), 1)
	allocates(t, 1.25, 1)
	allocates(t, noon, 1)
	allocates(t, name("ada"), 0)
	allocates(t, true, 0)
}

func TestRoundTrip(t *testing.T) {
	type mixed struct {
		Small  int8
		Large  uint64
		Ratio  float32
		Text   *string
		Lists  [][]byte
		Scores map[string]float64
	}
	t.Run("int16", roundTrip[int16])
	t.Run("uint64", roundTrip[uint64])
	t.Run("float32", roundTrip[float32])
	t.Run("float64", roundTrip[float64])
	t.Run("struct", roundTrip[mixed])
}

func roundTrip[T any](t *testing.T) {
	c, values := must(codec.For[T]()), rapid.Make[T]()
	for seed := range 200 {
		v := values.Example(seed)
		if back := must(c.Decode(must(c.Encode(v)))); !reflect.DeepEqual(back, v) {
			t.Fatalf("%#v read back as %#v", v, back)
		}
	}
}

type (
	level     int
	writeOnly struct{ X int }
)

func (l level) MarshalBinary() ([]byte, error) { return strconv.AppendInt(nil, int64(l), 8), nil }

func (l *level) UnmarshalBinary(data []byte) error {
	n, err := strconv.ParseInt(string(data), 8, 0)
	*l = level(n)
	return err
}

func (writeOnly) MarshalBinary() ([]byte, error) { return []byte("{}"), nil }

func TestABinaryMarshalerHasItsOwnForm(t *testing.T) {
	stored(t, level(8), "10")
	stored(t, new(level(8)), "10")
	stored(t, []level{8}, "[8]") // as encoding/json has it
	fails(t, errorOf(codec.For[writeOnly]()), "no UnmarshalBinary")
	fails(t, errorOf(codec.For[*writeOnly]()), "no UnmarshalBinary")
	storedBy(t, codec.JSON[writeOnly](), writeOnly{1}, `{"X":1}`)
}

func TestTheMachinesZoneDoesNotShow(t *testing.T) {
	defer func(zone *time.Location) { time.Local = zone }(time.Local)
	time.Local = time.FixedZone("IST", 5*3600+1800)
	type nest struct {
		Events []event
		Last   *wrapped
		ByName map[string]event
		ByTime map[time.Time]int
	}
	at := noon.In(time.Local)
	plain, nested := must(codec.For[time.Time]()), must(codec.For[nest]())
	n := must(nested.Decode(strings.ReplaceAll(
		`{"Events":[{"At":"@"}],"Last":"@","ByName":{"a":{"At":"@"}},"ByTime":{"@":1}}`, "@", at.Format(time.RFC3339Nano))))
	times := []time.Time{must(plain.Decode(must(plain.Encode(at)))), n.Events[0].At, n.Last.Time, n.ByName["a"].At}
	for key := range n.ByTime {
		times = append(times, key)
	}
	for i, got := range times {
		if got.String() != noon.In(india).String() {
			t.Errorf("time %d reads as %v", i, got)
		}
	}
}

// A thread links its replies to itself as it is read.
type thread struct {
	At      time.Time
	Replies []*thread
	Parent  *thread `json:"-"`
}

func (p *thread) UnmarshalJSON(data []byte) error {
	type plain thread
	err := json.Unmarshal(data, (*plain)(p))
	for _, reply := range p.Replies {
		reply.Parent = p
	}
	return err
}

func TestAFieldThatJSONSkipsMayLeadBack(t *testing.T) {
	c := must(codec.For[thread]())
	got := must(c.Decode(must(c.Encode(thread{At: noon, Replies: []*thread{{At: noon}}}))))
	if got.Replies[0].Parent == nil {
		t.Error("the reply lost its parent")
	}
}

// A zoned is a time whose JSON names its zone.
type zoned struct{ time.Time }

var zonesByName = map[string]*time.Location{"Local": time.Local, "GMT": time.FixedZone("GMT", 0)}

func (z zoned) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]int64{z.Location().String(): z.Unix()})
}

func (z *zoned) UnmarshalJSON(data []byte) error {
	var seconds map[string]int64
	err := json.Unmarshal(data, &seconds)
	for name, n := range seconds {
		z.Time = time.Unix(n, 0).In(zonesByName[name])
	}
	return err
}

func TestATimeWithItsOwnJSONKeepsItsZone(t *testing.T) {
	c := must(codec.For[[]zoned]())
	for name, zone := range zonesByName {
		text, err := c.Encode([]zoned{{noon.In(zone)}})
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := must(c.Decode(text))[0].Location(); got != zone {
			t.Errorf("%s reads as %v", name, got)
		}
	}
}
