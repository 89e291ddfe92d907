package description_test

import (
	"encoding/json"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/internal/description"
)

func key[S tyke.Shape](options ...tyke.KeyOption) *tyke.Schema {
	return family[int, S]("k:<id>", options...)
}

func family[A any, S tyke.Shape](pattern string, options ...tyke.KeyOption) *tyke.Schema {
	s := tyke.NewSchema("app")
	tyke.Key1[A, S](s, pattern, options...)
	return s
}

func with(declare func(*tyke.Schema), options ...tyke.SchemaOption) *tyke.Schema {
	s := tyke.NewSchema("app", options...)
	declare(s)
	return s
}

func named(name string) tyke.KeyOption {
	return tyke.Codec(codec.New(name, func(int) ([]byte, error) { return nil, nil }, func([]byte) (int, error) { return 0, nil }))
}

type (
	id  int
	xy  struct{ X, Y int32 }
	yx  struct{ Y, X int32 }
	xz  struct{ X, Z int32 }
	xyz struct{ X, Y, Z int32 }
	// twin is an xy under other Go names.
	twin struct {
		Left int32 `json:"X" tyke:"X"`
		Top  int32 `json:"Y" tyke:"Y"`
	}
	xText struct {
		X string
		Y int32
	}
	xOptional struct {
		X *int32
		Y int32
	}
	xOmitted struct {
		X int32 `json:",omitempty"`
		Y int32
	}
	shadowed struct {
		xText
		X int32
	}
	tree[T any] struct {
		Value T
		Kids  []tree[T]
	}
	box[T any] struct{ In T }

	person struct {
		tyke.Composite
		Age  tyke.Number[int]
		Tags tyke.Set[string]
	}
	samePerson struct {
		tyke.Composite
		Labels tyke.Set[string] `tyke:"Tags"`
		Years  tyke.Number[int] `tyke:"Age"`
		Extra  tyke.Value[bool]
	}
	compactPerson struct {
		tyke.Composite
		Age    tyke.Number[int] `tyke:",compact"`
		Labels tyke.Set[string]
	}

	// moody has a text that is never the same, and touchy none for its zero value.
	moody  struct{ json.Number }
	touchy struct{ text *string }

	unnamed struct{ codec.Codec[int] }
)

func (moody) MarshalText() ([]byte, error)    { return []byte(uuid.NewString()), nil }
func (*moody) UnmarshalText([]byte) error     { return nil }
func (t touchy) MarshalText() ([]byte, error) { return []byte(*t.text), nil }
func (*touchy) UnmarshalText([]byte) error    { return nil }

func TestBreaks(t *testing.T) {
	type (
		integer = tyke.Value[int]
		record  = tyke.Record[box[any]]
	)
	pair := func(pattern string) *tyke.Schema {
		return with(func(s *tyke.Schema) { tyke.Key2[int, int, integer](s, pattern) })
	}
	plain := func(s *tyke.Schema) { tyke.Key[integer](s, "k") }
	dynamic := func(s *tyke.Schema) { tyke.Key[record](s, "k") }
	refers := func(toPerson bool, placeholder string) *tyke.Schema {
		return with(func(s *tyke.Schema) {
			if toPerson {
				tyke.Key[tyke.Set[person]](s, "k")
			} else {
				tyke.Key[tyke.Set[address]](s, "k")
			}
			tyke.Key1[int, person](s, "person:"+placeholder)
			tyke.Key1[int, address](s, "address:"+placeholder)
		})
	}
	const split = "{k:<partition>}:<id>"
	for _, c := range []struct {
		name      string
		old, next *tyke.Schema
		want      []string // a part of each line; none if the change is harmless
	}{
		{"nothing", shop(), shop(), nil},
		{"all added", tyke.NewSchema(""), shop(), nil},
		{"Go types renamed", key[integer](), family[id, tyke.Value[id]]("k:<id>"), nil},
		{"placeholder renamed", key[integer](), family[int, integer]("k:<user>"), nil},
		{"target's placeholder renamed", refers(true, "<id>"), refers(true, "<n>"), nil},
		{"TTL", key[integer](tyke.TTL(time.Hour)), key[integer](tyke.SlidingTTL(time.Minute)), nil},
		{"Value to Number", key[integer](), key[tyke.Number[int]](), nil},
		{"Hash to Counters", key[tyke.Hash[string, int]](), key[tyke.Counters[string, int]](), nil},
		{"wider", key[tyke.Value[uint32]](), key[integer](), nil},
		{"string to bytes", key[tyke.Value[string]](), key[tyke.Value[[]byte]](), nil},
		{"JSON with other Go names", key[tyke.Value[xy]](), key[tyke.Value[twin]](), nil},
		{"JSON reordered", key[tyke.Value[xy]](), key[tyke.Value[yx]](), nil},
		{"JSON field added", key[tyke.Value[xy]](), key[tyke.Value[xyz]](), nil},
		{"JSON field optional", key[tyke.Value[xy]](), key[tyke.Value[xOptional]](), nil},
		{"JSON field omitted", key[tyke.Value[xy]](), key[tyke.Value[xOmitted]](), nil},
		{"JSON field embedded or hidden", key[tyke.Value[xy]](), key[tyke.Value[shadowed]](), nil},
		{"JSON tree", key[tyke.Value[tree[xy]]](), key[tyke.Value[tree[xyz]]](), nil},
		{"member with other Go names", key[tyke.Set[xy]](), key[tyke.Set[twin]](), nil},
		{"record with other Go names", key[tyke.Record[xy]](), key[tyke.Record[twin]](), nil},
		{"record field added", key[tyke.Record[xy]](), key[tyke.Record[xyz]](), nil},
		{"array with other Go names", key[tyke.Array[xy]](), key[tyke.Array[twin]](), nil},
		{"composite with other Go names", key[person](), key[samePerson](), nil},
		{"channel removed", key[tyke.Channel[int]](), tyke.NewSchema("app"), nil},
		{"tagged key no longer Loadable", key[integer](tyke.Loadable()), family[int, integer]("{k:<id>}"), nil},
		{"marshaler that varies", key[tyke.Value[moody]](), key[tyke.Value[moody]](), nil},
		{"marshaler that panics", key[tyke.Value[touchy]](), key[tyke.Value[touchy]](), nil},
		{"dynamic type added", with(dynamic), with(dynamic, tyke.DynamicType[xy]("xy")), nil},

		{"removed", key[integer](), tyke.NewSchema("app"), []string{`"app:k:<id>": it was removed`}},
		{"pattern", key[integer](), family[int, integer]("key:<id>"), []string{"its pattern has changed"}},
		{"escaping", key[integer](), family[int, integer]("k:<id...>"), []string{"its pattern has changed"}},
		{"made Loadable", key[integer](), key[integer](tyke.Loadable()), []string{"its pattern has changed"}},
		{"placeholders swapped", pair("<from>:<to>"), pair("<to>:<from>"), []string{"<from> has moved"}},
		{"parameter", key[integer](), family[time.Time, integer]("k:<id>"), []string{"parameter 1 was int64, and is time"}},
		{"instance", with(plain), with(plain, tyke.Instance("cache")), []string{`the instance was "", and is "cache"`}},
		{"partitions", family[int, integer](split, byRemainder(4)), family[int, integer](split, byRemainder(8)), []string{"had 4 partitions, and has 8"}},
		{
			"partition hash", family[int, integer](split, byRemainder(4)),
			family[int, integer](split, tyke.Partitioned(4, func(text string) int { return len(text) % 4 })), []string{"hash"},
		},
		{"shape", key[tyke.Set[int]](), key[tyke.List[int]](), []string{"was Set, and is List"}},
		{"shape of the same type", key[integer](), key[tyke.Array[int]](), []string{"was Value, and is Array"}},
		{"type", key[tyke.Value[string]](), key[integer](), []string{"value was raw, and is int64"}},
		{"narrower", key[integer](), key[tyke.Value[int32]](), []string{"was int64, and is int32"}},
		{"unsigned", key[tyke.Value[int8]](), key[tyke.Value[uint64]](), []string{"was int8, and is uint64"}},
		{"signed", key[tyke.Value[uint64]](), key[integer](), []string{"was uint64, and is int64"}},
		{"unit", key[integer](), key[tyke.Value[time.Duration]](), []string{"is duration"}},
		{"marshaler", key[tyke.Value[uuid.UUID]](), key[tyke.Value[netip.Addr]](), []string{`was text like "00000000-`}},
		{"codec", key[integer](named("v1")), key[integer](named("v2")), []string{`was codec "v1", and is codec "v2"`}},
		{"codec without a name", key[integer](), key[integer](tyke.Codec[int](&unnamed{})), []string{"is codec unnamed"}},
		{"schema's codec", with(plain), with(plain, tyke.TypeCodec(codec.JSON[int]())), []string{"is json int64"}},
		{"hash key", key[tyke.Hash[string, int]](), key[tyke.Hash[int, int]](), []string{"key was raw"}},
		{"message", key[tyke.Channel[string]](), key[tyke.Channel[int]](), []string{"value was raw"}},
		{"JSON field renamed", key[tyke.Value[xy]](), key[tyke.Value[xz]](), []string{"value.Y (json int32) was removed"}},
		{"JSON field's type", key[tyke.Value[xy]](), key[tyke.Value[xText]](), []string{"value.X was json int32, and is json string"}},
		{"JSON field required", key[tyke.Value[xOptional]](), key[tyke.Value[xy]](), []string{"was json int32 or null"}},
		{"JSON replaced whole", key[tyke.Value[tree[xy]]](), key[integer](), []string{"value was json object"}},
		{"deep in JSON", key[tyke.Value[map[string][]xy]](), key[tyke.Value[map[string][]xz]](), []string{"value[][].Y"}},
		{"member's field added", key[tyke.Set[xy]](), key[tyke.Set[xyz]](), []string{"member was"}},
		{"member reordered", key[tyke.Set[xy]](), key[tyke.Set[yx]](), []string{"member was"}},
		{"member's field omitted", key[tyke.Set[xy]](), key[tyke.Set[xOmitted]](), []string{".X,omitempty"}},
		{"record field renamed", key[tyke.Record[xy]](), key[tyke.Record[xz]](), []string{"value.Y (int32) was removed"}},
		{"deep in a record", key[tyke.Record[tree[xy]]](), key[tyke.Record[tree[xz]]](), []string{"value.Kids[].Value.Y", "value.Value.Y"}},
		{"record of a map", key[tyke.Record[map[string]int]](), key[tyke.Record[map[int]int]](), []string{"value[key] was raw"}},
		{"dynamic type removed", with(dynamic, tyke.DynamicType[xy]("xy")), with(dynamic), []string{"value.In(xy)"}},
		{"array wider", key[tyke.Array[int32]](), key[tyke.Array[int]](), []string{"was binary int32"}},
		{"array's field added", key[tyke.Array[xy]](), key[tyke.Array[xyz]](), []string{"is binary int32, int32, int32"}},
		{"array's fields swapped", key[tyke.Array[xy]](), key[tyke.Array[yx]](), []string{"value.X was position 1", "value.Y was position 2"}},
		{"parts moved", family[int, person]("{k}:<id>"), family[int, compactPerson]("{k}:<id>"), []string{`the field "Age"`, `the part ":Tags"`}},
		{"reference's target", refers(true, "<id>"), refers(false, "<id>"), []string{"is reference to app:{address:<>}"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := description.Breaks(describe(t, c.old), describe(t, c.next))
			ok := len(got) == len(c.want)
			for i := 0; ok && i < len(got); i++ {
				ok = strings.Contains(got[i], c.want[i])
			}
			if !ok {
				t.Errorf("got %q, want lines with %q", got, c.want)
			}
		})
	}
}

func TestTheOrderOfDeclarationsDoesNotShow(t *testing.T) {
	text := func(order ...int) string {
		s := tyke.NewSchema("")
		for _, n := range order {
			tyke.Key[tyke.Sequence](s, strconv.Itoa(n))
		}
		text, _ := s.MarshalJSON()
		return string(text)
	}
	if a, b := text(1, 2, 3), text(3, 1, 2); a != b || a == "" {
		t.Errorf("%s\ndiffers from\n%s", a, b)
	}
}
