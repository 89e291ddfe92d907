package description_test

import (
	"encoding/json"
	"errors"
	"flag"
	"net/netip"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/internal/description"
	"github.com/tyke-kv/tyke/internal/description/parse"
)

var update = flag.Bool("update", false, "rewrite the golden file")

const golden = "testdata/shop.json"

type (
	point struct {
		X int32
		Y int32 `json:"y,omitempty"`
	}
	comment struct {
		point
		Text    string `json:"the text"`
		Likes   int    `json:",string"`
		At      time.Time
		Data    []byte
		From    netip.Addr
		Extra   json.RawMessage
		Votes   map[int][2]bool
		Replies []*comment
		Ignored func() `json:"-"`
	}
	profile struct {
		Name   string `tyke:"n"`
		Home   point
		Work   *point
		Tags   map[string]time.Duration
		Trail  []*point
		Friend member
		Token  uuid.UUID
		Misc   any
	}
	address struct {
		tyke.Composite
		City tyke.Value[string]
		Past tyke.List[string]
	}
	member struct {
		tyke.Composite
		Karma   tyke.Number[int]
		Score   tyke.Number[int16] `tyke:"s,compact"`
		Place   tyke.Value[point]  `tyke:",compact"`
		Home    address
		Friends tyke.Set[member]
		News    tyke.Channel[string]
	}
)

func byRemainder(n int) tyke.KeyOption {
	return tyke.Partitioned(n, func(text string) int { id, _ := strconv.Atoi(text); return id % n })
}

// shop has every shape and every kind of stored form.
func shop() *tyke.Schema {
	s := tyke.NewSchema("shop", tyke.TypeCodec(codec.Binary[uuid.UUID]()), tyke.DynamicType[point]("point"))
	tyke.Key1[string, tyke.Record[profile]](s, "profile:<name>", tyke.Loadable(), tyke.TTL(time.Hour))
	tyke.Key1[int, member](s, "{member:<partition>}:<id>", byRemainder(4))
	tyke.Key[tyke.List[comment]](s, "comments", tyke.SlidingTTL(90*time.Second))
	tyke.Key2[time.Time, netip.Addr, tyke.Counters[point, float64]](s, "visits:<day>/<from>")
	tyke.Key[tyke.Hash[uuid.UUID, []byte]](s, "files")
	tyke.Key[tyke.SortedSet[uint8]](s, "ranks")
	tyke.Key[tyke.HyperLogLog[bool]](s, "seen")
	tyke.Key[tyke.Sequence](s, "ids")
	tyke.Key[tyke.Array[struct {
		Owner member
		Path  [2]point
		At    time.Time
	}]](s, "trips")
	tyke.Key1[string, tyke.Value[string]](s, "old:<path...>", tyke.Codec(codec.JSON[string]()))
	tyke.Key[tyke.Channel[int]](s, "prices")
	return s
}

func describe(t testing.TB, s *tyke.Schema) *description.Description {
	t.Helper()
	text, err := s.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	d, err := parse.Description(text)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return d
}

func readGolden(t testing.TB) []byte {
	t.Helper()
	text, err := os.ReadFile(golden)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// People commit this text, so a change to it needs a new description.Format.
func TestTheTextIsPinned(t *testing.T) {
	text, err := shop().MarshalJSON()
	if err == nil && *update {
		err = os.WriteFile(golden, text, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(readGolden(t)), string(text)); diff != "" {
		t.Error(diff)
	}
}

func TestANameThatJSONCannotHoldIsRefused(t *testing.T) {
	s := tyke.NewSchema("")
	tyke.Key[tyke.Sequence](s, "\xff")
	if _, err := s.MarshalJSON(); !errors.Is(err, tyke.ErrInvalid) {
		t.Errorf("got %v, want ErrInvalid", err)
	}
}

func TestFind(t *testing.T) {
	finder := describe(t, shop()).Finder()
	for key, want := range map[string]string{
		"shop:ids":                     "shop:ids string Sequence",
		"shop:{profile:a%3Ab}":         "shop:{profile:<name>} hash Record",
		"shop:{profile:%}:load":        "shop:{profile:<name>} string Load",
		"shop:{member:1}:5":            "shop:{member:<partition>}:<id> hash Value",
		"shop:{member:1}:5:Friends":    "shop:{member:<partition>}:<id> set Set",
		"shop:{member:1}:5:Home.Past":  "shop:{member:<partition>}:<id> list List",
		"shop:{member:1}:0:s:page":     "shop:{member:<partition>}:<id> string Number",
		"shop:visits:today/10.0.0.1":   "shop:visits:<day>/<from> hash Counters",
		"shop:old:a:{b}:\xff":          "shop:old:<path...> string Value",
		"shop:{member:1}:5:News":       "",
		"shop:{member:1}:5:Karma":      "",
		"shop:{profile:a:b}":           "",
		"shop:prices":                  "",
		"shop:ids:1":                   "",
		"shop:visits:today/10.0.0.1/8": "",
		"":                             "",
	} {
		got := ""
		if d, part := finder.Find(key); d != nil {
			got = d.Pattern + " " + part.Type + " " + part.Shape
		}
		if got != want {
			t.Errorf("Find(%q) = %q, want %q", key, got, want)
		}
	}
}

func TestFindKeepsToItsInstances(t *testing.T) {
	s := tyke.NewSchema("", tyke.Instance("cache"))
	tyke.Key[tyke.Sequence](s, "ids")
	d := describe(t, s)
	if found, _ := d.Finder("").Find("ids"); found != nil {
		t.Errorf("found %v on the default instance", found)
	}
	if found, _ := d.Finder("", "cache").Find("ids"); found == nil {
		t.Error("found nothing on its own instance")
	}
}

func BenchmarkFind(b *testing.B) {
	s := tyke.NewSchema("app")
	for i := range 1000 {
		tyke.Key1[int, address](s, "table"+strconv.Itoa(i)+":<id>")
	}
	finder := describe(b, s).Finder()
	for b.Loop() {
		if d, _ := finder.Find("app:{table500:123456}:Past"); d == nil {
			b.Fatal("not found")
		}
	}
}
