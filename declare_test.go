package tyke_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/codec"
)

type (
	profile struct {
		tyke.Composite
		Name  tyke.Value[string]
		Songs tyke.Set[int]
	}
	clashing struct {
		tyke.Composite
		A tyke.Value[int] `tyke:"x"`
		B tyke.Set[int]   `tyke:"x"`
	}
	strayField struct {
		tyke.Composite
		Name string
	}
	badTag struct {
		tyke.Composite
		A tyke.Value[int] `tyke:"a,compressed"`
	}
	noParts      struct{ tyke.Composite }
	notComposite struct {
		tyke.Value[int]
		More tyke.Set[int]
	}
	opaque  struct{ hidden int } //nolint:unused // it is what makes the type unstorable
	permits int
	gate    struct {
		tyke.Set[string]
		Permits tyke.Setting[permits]
	}
)

func (p *permits) Declare() error {
	if *p <= 0 {
		return errors.New("a gate needs permits")
	}
	return nil
}

//tykevet:ignore the mistakes must panic too
func TestMistakesPanicAtDeclaration(t *testing.T) {
	type value = tyke.Value[int]
	for name, c := range map[string]struct {
		declare func(*tyke.Schema)
		cause   string
	}{
		"the same pattern": {func(s *tyke.Schema) { tyke.Key[value](s, "k"); tyke.Key[tyke.Set[int]](s, "k") }, "overlaps"},
		"a literal within a family": {func(s *tyke.Schema) {
			tyke.Key1[string, value](s, "k:<id>")
			tyke.Key[value](s, "k:count")
		}, `"app:k:count" overlaps "app:k:<id>"`},
		"a composite's inner key": {func(s *tyke.Schema) {
			tyke.Key1[int, profile](s, "k:{<id>}")
			tyke.Key1[int, value](s, "k:{<id>}:Songs")
		}, "overlaps"},
		"too few placeholders":   {func(s *tyke.Schema) { tyke.Key2[int, int, value](s, "k:<a>") }, "1 placeholders for 2"},
		"too many placeholders":  {func(s *tyke.Schema) { tyke.Key[value](s, "k:<a>") }, "1 placeholders for 0"},
		"no separator":           {func(s *tyke.Schema) { tyke.Key2[int, int, value](s, "k:<a><b>") }, "separator"},
		"a raw composite":        {func(s *tyke.Schema) { tyke.Key1[string, profile](s, "k:<a...>") }, "<name...>"},
		"one stored name twice":  {func(s *tyke.Schema) { tyke.Key[clashing](s, "k") }, `stored name "x"`},
		"a field of plain data":  {func(s *tyke.Schema) { tyke.Key[strayField](s, "k") }, "field Name"},
		"an unknown tag option":  {func(s *tyke.Schema) { tyke.Key[badTag](s, "k") }, "compressed"},
		"no parts":               {func(s *tyke.Schema) { tyke.Key[noParts](s, "k") }, "at least one part"},
		"parts but no Composite": {func(s *tyke.Schema) { tyke.Key[notComposite](s, "k") }, "must embed tyke.Composite"},
		"a pointer to a shape":   {func(s *tyke.Schema) { tyke.Key[*value](s, "k") }, "not a shape"},
		"nested collections":     {func(s *tyke.Schema) { tyke.Key[tyke.List[tyke.Set[int]]](s, "k") }, "inside another shape"},
		"an unstorable type":     {func(s *tyke.Schema) { tyke.Key[tyke.Value[opaque]](s, "k") }, "hidden"},
		"a map as a member":      {func(s *tyke.Schema) { tyke.Key[tyke.Set[map[string]int]](s, "k") }, "map"},
		"a TTL of zero":          {func(s *tyke.Schema) { tyke.Key[value](s, "k", tyke.TTL(0)) }, "not positive"},
		"two TTLs": {func(s *tyke.Schema) {
			tyke.Key[value](s, "k", tyke.TTL(time.Hour), tyke.SlidingTTL(time.Hour))
		}, "one TTL"},
		"a codec of another type": {func(s *tyke.Schema) { tyke.Key[value](s, "k", tyke.Codec(codec.JSON[string]())) }, "no use"},
		"a codec for a Number": {func(s *tyke.Schema) {
			tyke.Key[tyke.Number[int]](s, "k", tyke.Codec(codec.JSON[int]()))
		}, "no use"},
		"a setting without a field": {func(s *tyke.Schema) { tyke.Key[value](s, "k", tyke.With(permits(1))) }, "no use"},
		"a refused setting":         {func(s *tyke.Schema) { tyke.Key[gate](s, "k") }, "needs permits"},
		"a reference, then two tables": {func(s *tyke.Schema) {
			tyke.Key[tyke.Set[profile]](s, "fans")
			tyke.Key1[int, profile](s, "a:<id>")
			tyke.Key1[int, profile](s, "k:<id>")
		}, "could mean"},
		"two tables, then a reference": {func(s *tyke.Schema) {
			tyke.Key1[int, profile](s, "a:<id>")
			tyke.Key1[int, profile](s, "b:<id>")
			tyke.Key[tyke.Set[profile]](s, "k")
		}, "could mean"},
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, c.cause) || !strings.Contains(got, `declaring "app:k`) {
					t.Errorf("the panic %q should name the pattern and %q", got, c.cause)
				}
			}()
			c.declare(tyke.NewSchema("app"))
		})
	}
}

func TestHandlesCompare(t *testing.T) {
	app := tyke.NewSchema("app")
	profiles := tyke.Key1[int, profile](app, "profile:<id>")
	scores := tyke.Key[tyke.Hash[string, int]](app, "scores")
	if one, again := profiles(1), profiles(1); one != again || one == profiles(2) {
		t.Error("composites must be equal by key")
	}
	if one, again := scores.At("a"), scores.At("a"); one != again || one == scores.At("b") {
		t.Error("entries must be equal by key")
	}
}

func TestACompositeServesFamiliesOfAnyParameter(t *testing.T) {
	app := tyke.NewSchema("app")
	byID, byName := tyke.Key1[int, profile](app, "id:<id>"), tyke.Key1[string, profile](app, "name:<name>")
	if got := byID(7).Key() + " " + byName("ada").Key(); got != "app:{id:7} app:{name:ada}" {
		t.Errorf("got the keys %s", got)
	}
}

func TestSettingsReachEveryHandle(t *testing.T) {
	gates := tyke.Key1[int, gate](tyke.NewSchema(""), "gate:<id>", tyke.With(permits(3)))
	if g := gates(7); g.Permits.Get() != 3 || g.Key() != "gate:7" {
		t.Errorf("got %v permits on %q", g.Permits.Get(), g.Key())
	}
}

func TestOpenRefuses(t *testing.T) {
	for url, cause := range map[string]string{
		"":                        "must start with",
		"localhost:6379":          "must start with",
		"ada:secret@localhost":    "must start with",
		"mem:secret":              "nothing may follow",
		"redis://:secret@[::1/0":  "",
		"redis://:secret@h?tls=1": "tls",
	} {
		_, err := tyke.Open(t.Context(), url)
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want an error about %q, without the password", url, err, cause)
		}
	}
	//tykevet:ignore the mistakes must fail at run time too
	for name, option := range map[string]tyke.Option{
		"an empty hash tag": tyke.Prefix("{}"),
		"a placeholder":     tyke.Prefix("<env>"),
		"a second main":     tyke.Route("", tyke.URL("mem:")),
		"a zero backend":    tyke.Route("cache", tyke.Backend{}),
	} {
		if _, err := tyke.Open(t.Context(), "mem:", option); !errors.Is(err, tyke.ErrInvalid) {
			t.Errorf("%s: got %v, want ErrInvalid", name, err)
		}
	}
}
