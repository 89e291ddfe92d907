package record_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"

	"github.com/tyke-kv/tyke/internal/record"
)

type hash map[string]string

func (h hash) pairs() (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		pairs = append(pairs, name, h[name])
	}
	return pairs
}

func (h hash) apply(c record.Change) hash {
	for pair := range slices.Chunk(c.Set, 2) {
		h[pair[0]] = pair[1]
	}
	for _, name := range c.Delete {
		delete(h, name)
	}
	return h
}

type (
	celsius float64
	shape   interface{ area() int }
	square  struct{ Side int }
	address struct {
		City string `tyke:"c"`
		Zip  *int
	}
	audit struct{ By string }
	chain struct {
		N    int
		Next *chain
	}
)

func (s square) area() int { return s.Side * s.Side }

var (
	noon  = time.Date(2024, 2, 29, 12, 0, 0, 0, time.UTC)
	types = record.Types{Named: map[string]reflect.Type{
		"celsius": reflect.TypeFor[celsius](),
		"square":  reflect.TypeFor[square](),
	}}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type mapping[T any] struct{ *record.Mapping }

func mappingOf[T any]() mapping[T] { return mapping[T]{must(record.New(reflect.TypeFor[T](), types))} }

func (m mapping[T]) encode(v T) (hash, error) {
	pairs, err := m.Encode(unsafe.Pointer(&v))
	return hash{}.apply(record.Change{Set: pairs}), err
}

func (m mapping[T]) decode(h hash) (v T, err error) {
	err = m.Decode(h.pairs(), unsafe.Pointer(&v))
	return v, err
}

func stored[T any](t *testing.T, v T, want hash) {
	t.Helper()
	m := mappingOf[T]()
	if got, err := m.encode(v); err != nil || !maps.Equal(got, want) {
		t.Errorf("%+v: %v, stored (-want +got):\n%s", v, err, cmp.Diff(want, got))
	}
	if back, err := m.decode(want); err != nil || !reflect.DeepEqual(back, v) {
		t.Errorf("%#v read back as %#v, %v", v, back, err)
	}
}

func fails(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || len(err.Error()) > 400 {
		t.Errorf("got the error %.500v; want a short one with %q", err, cause)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// These forms are in users' databases. A change here strands their data.
func TestStoredForms(t *testing.T) {
	type user struct {
		audit
		Name    string `redis:"name"`
		Age     int    `tyke:"a" redis:"age"`
		Admin   bool   `redis:"admin,omitempty"`
		Secret  string `redis:"-"`
		ID      uuid.UUID
		Seen    time.Time
		Home    address
		Work    *address
		Avatar  []byte
		Tags    []string
		Past    []address
		Visits  map[time.Time]int
		Friends map[string]*int
	}
	stored(t, user{
		audit: audit{"root"}, Name: "ada", Age: 36, Seen: noon,
		Home: address{"London", new(0)}, Work: &address{}, Avatar: []byte{255},
		Tags: []string{"<a>", "\xff"}, Past: []address{{City: "Bath"}},
		Visits: map[time.Time]int{noon: 2}, Friends: map[string]*int{"": nil, "a.b": new(1)},
	}, hash{
		"By": "root", "name": "ada", "a": "36", "ID": "00000000-0000-0000-0000-000000000000",
		"Seen": "2024-02-29T12:00:00Z", "Home.c": "London", "Home.Zip": "0", "Work.c": "",
		"Avatar": "\xff", "Tags": `["<a>",{"base64":"/w=="}]`, "Past": `[{"Zip":null,"c":"Bath"}]`,
		"Visits.2024-02-29T12:00:00Z": "2", "Friends.": "null", "Friends.a.b": "1",
	})

	type sparse struct {
		Inner  *struct{ P *int }
		List   []int
		Bytes  []byte
		Counts map[string]int
		Any    any
	}
	stored(t, sparse{}, hash{".": "{}"})
	stored(t, sparse{&struct{ P *int }{}, []int{}, []byte{}, map[string]int{}, ""},
		hash{"Inner.": "{}", "List": "[]", "Bytes": "", "Counts": "{}", "Any": `""`})

	type dated struct {
		time.Time
		Name string
	}
	stored(t, struct{ D dated }{dated{noon, "x"}}, hash{"D.Time": "2024-02-29T12:00:00Z", "D.Name": "x"})
	stored(t, struct{ *audit }{&audit{"x"}}, hash{"By": "x"})
	stored(t, chain{1, &chain{N: 2}}, hash{"N": "1", "Next": `{"N":2,"Next":null}`})
	stored(t, struct{ S shape }{square{2}}, hash{"S": `{"$square":{"Side":2}}`})

	stored(t, map[string]any(nil), hash{".": "null"})
	stored(t, map[string]any{}, hash{".": "{}"})
	stored(t, map[string]any{"": nil, ".": "{}", "a.b": int64(1)}, hash{"": "null", "..": `"{}"`, "a.b": "1"})
	stored(t, map[int]string{1: "a"}, hash{"1": "a"})
}

var dynamicForms = map[string]any{
	`true`:                                 true,
	`"1"`:                                  "1",
	`9007199254740993`:                     int64(1<<53 + 1),
	`1.0`:                                  1.0,
	`1e+21`:                                1e21,
	`[]`:                                   []any{},
	`{}`:                                   map[string]any{},
	`[null,{"$a":1,"b":[0.5]}]`:            []any{nil, map[string]any{"$a": int64(1), "b": []any{0.5}}},
	`{"$int":1}`:                           1,
	`{"$uint8":1}`:                         uint8(1),
	`{"$float32":0.1}`:                     float32(0.1),
	`{"$float64":"+Inf"}`:                  math.Inf(1),
	`{"$string":{"base64":"/w=="}}`:        "\xff",
	`{"$bytes":"YQ=="}`:                    []byte("a"),
	`{"$bytes":null}`:                      []byte(nil),
	`{"$time":"2024-02-29T12:00:00Z"}`:     noon,
	`{"$duration":1000000000}`:             time.Second,
	`{"$bigint":"1180591620717411303424"}`: new(big.Int).Lsh(big.NewInt(1), 70),
	`{"$[]any":null}`:                      []any(nil),
	`{"$[]string":["a"]}`:                  []string{"a"},
	`{"$map[string]int":{"a":1}}`:          map[string]int{"a": 1},
	`{"$map[string]any":{"$int":1}}`:       map[string]any{"$int": int64(1)},
	`{"$map[string]any":[{"/w==":1}]}`:     map[string]any{"\xff": int64(1)},
	`{"$map[int]any":{"1":"a"}}`:           map[int]any{1: "a"},
	`{"$map[any]any":{"\"1\"":2,"1":1}}`:   map[any]any{int64(1): int64(1), "1": int64(2)},
	`{"$celsius":21.5}`:                    celsius(21.5),
	`{"$[]square":[{"Side":1}]}`:           []square{{1}},
}

func TestInterfacesKeepTheirTypes(t *testing.T) {
	for text, v := range dynamicForms {
		stored(t, struct{ V any }{v}, hash{"V": text})
	}
}

func TestUnknownFieldsAreIgnored(t *testing.T) {
	type small struct {
		N    int
		Work *address
		Past []address
	}
	got := must(mappingOf[small]().decode(hash{"N": "1", "M": "x", "Work.Floor": "2", "Past": `[{"c":"Bath","Floor":2}]`}))
	if want := (small{N: 1, Past: []address{{City: "Bath"}}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func unmappable[T any](t *testing.T, cause string) {
	t.Helper()
	fails(t, errorOf(record.New(reflect.TypeFor[T](), types)), cause)
}

func TestTypesThatCannotBeMapped(t *testing.T) {
	unmappable[int](t, "neither a struct nor a map")
	unmappable[time.Time](t, "unexported field wall")
	unmappable[struct{ L []struct{ n int } }](t, "unexported field n")
	unmappable[struct{ C map[string]chan int }](t, "field C: chan int cannot be stored")
	unmappable[struct{ E error }](t, "no type that implements")
	unmappable[map[*big.Int]int](t, "would not read back equal")
	unmappable[struct {
		audit
		By int
	}](t, `"By" is also that of audit.By`)
	unmappable[struct {
		L []struct {
			A int
			B int `tyke:"A"`
		}
	}](t, `"A" is also`)
	unmappable[struct {
		M map[string]int
		N int `tyke:"M.n"`
	}](t, "could also be an entry")
	unmappable[struct {
		N int `tyke:"n,omitemtpy"`
	}](t, "unknown tag option")
}

func TestValuesThatAreRefused(t *testing.T) {
	m := mappingOf[map[string]any]()
	fails(t, errorOf(m.encode(map[string]any{"k": audit{}})), `field "k": an interface holds a record_test.audit`)
	fails(t, errorOf(m.encode(map[string]any{"k": noon.AddDate(9000, 0, 0)})), "year 11024")
	fails(t, errorOf(mappingOf[struct{ P *[]int }]().encode(struct{ P *[]int }{new([]int(nil))})), "pointer to nil")
	twice := map[time.Time]int{noon: 1, noon.In(time.FixedZone("", 3600)): 2}
	fails(t, errorOf(mappingOf[map[time.Time]int]().encode(twice)), "two keys")

	loop := map[string]any{}
	loop["a"], loop["b"] = loop, loop
	if _, err := m.encode(loop); !errors.Is(err, record.ErrTooDeep) {
		t.Errorf("a cycle gave %v", err)
	}
}

func TestWhatIsWrittenAtAnyDepthReadsBack(t *testing.T) {
	m := mappingOf[map[string]any]()
	var v any = 1
	for depth := range record.MaxDepth {
		h, err := m.encode(map[string]any{"": v})
		if errors.Is(err, record.ErrTooDeep) && depth >= 100 {
			return
		}
		if back := must(m.decode(must(h, err))); !reflect.DeepEqual(back[""], v) {
			t.Fatalf("changed at depth %d", depth)
		}
		v = []any{v}
	}
	t.Error("no limit was met")
}

type everything struct {
	Small  int8
	Opt    uint16 `tyke:",omitempty"`
	Text   *string
	Pair   [2]bool
	Work   *nested
	Counts map[int16]string
	Lists  map[string][]float32
}

type nested struct {
	P     *int
	N     int `tyke:",omitempty"`
	Inner *struct{ List []string }
	Marks map[bool]int
}

type loose struct {
	everything
	Any   any
	Shape shape
	Keys  map[any]int
}

func TestDamagedFields(t *testing.T) {
	for _, c := range [][3]string{
		{"Small", "128", "out of range"},
		{"Small", strings.Repeat("x", 1<<20), "1048576 bytes"},
		{"Pair", "[true]", "does not fit [2]bool"},
		{"Pair", "[true,null]", "does not fit bool"},
		{"Pair", "[true,true] 1", "is not JSON"},
		{"Counts.x", "", "invalid syntax"},
		{"Counts", `{"1":"a"}`, "a field per key"},
		{"Any", `{"$rocket":1}`, `"rocket" is not registered`},
		{"Any", "9223372036854775808", "out of range"},
		{"Any", strings.Repeat("[", 500) + strings.Repeat("]", 500), "deep"},
		{"Any", strings.Repeat("[", 1<<20), "is not JSON"},
		{"Shape", "1", "does not fit"},
		{"Keys.[]", "1", "cannot be a map's key"},
	} {
		_, err := mappingOf[loose]().decode(hash{c[0]: c[1]})
		fails(t, err, fmt.Sprintf("field %q", c[0]))
		fails(t, err, c[2])
	}
}

// Whatever decodes must be stored in a way that is stable from then on.
func FuzzDecode(f *testing.F) {
	for text := range dynamicForms {
		f.Add("Any", text)
		f.Add("Keys."+text, "1")
	}
	f.Add("Work.Inner.List", `["a"]`)
	f.Add("Lists.a", "[1.5]")
	f.Add("Shape", `{"$square":{"Side":1}}`)
	m := mappingOf[loose]()
	f.Fuzz(func(t *testing.T, name, text string) {
		v, err := m.decode(hash{name: text})
		if err != nil {
			return
		}
		first, err := m.encode(v)
		if err != nil {
			return // such as two spellings of one key
		}
		if second := must(m.encode(must(m.decode(first)))); !maps.Equal(first, second) {
			t.Errorf("%q became %q", first, second)
		}
	})
}

func BenchmarkRecord(b *testing.B) {
	type profile struct {
		ID, Karma, Visits       int64
		Name, Email, City, Note string
		Admin                   bool
		Score                   float64
		Joined                  time.Time
	}
	m, v := mappingOf[profile](), profile{123456, 78, 9012, "ada", "ada@example.org", "London", "", true, 1.25, noon}
	pairs := must(m.Encode(unsafe.Pointer(&v)))
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			must(m.Encode(unsafe.Pointer(&v)))
		}
	})
	b.Run("decode", func(b *testing.B) {
		for b.Loop() {
			must(0, m.Decode(pairs, unsafe.Pointer(new(profile))))
		}
	})
}
