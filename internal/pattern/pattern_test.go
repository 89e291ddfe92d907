package pattern

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/seeded"
)

func mustParse(t testing.TB, text string) *Pattern {
	t.Helper()
	p, err := Parse(text)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return p
}

func TestParseRefuses(t *testing.T) {
	for text, cause := range map[string]string{
		"a:<x><y>":         "separator",
		"a:<x>to<y>":       "separator",
		"a:<x>%<y>":        "separator",
		"a:<x":             "is written <name>",
		"a:<>":             "is written <name>",
		"a:<my id>":        "is written <name>",
		"<x...>:<y...>":    "only one",
		"a:{}:b":           "braces",
		"a:{b":             "braces",
		"a:}b{":            "braces",
		"a:{{b}}":          "braces",
		"a:{<x>}:{":        "braces",
		"a:<x...><y>:tail": "separator",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want an error about %q", text, err, cause)
		}
	}
}

func TestOverlaps(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{"user:<id>", "user:count", true},
		{"user:<id>", "user:<name>", true},
		{"user:<id>", "<kind>:7", true},
		{"user:<id>", "user:<id>:posts", false},
		{"user:<id>", "users:<id>", false},
		{"user:<id>", "user:", false},
		{"user:<id>", "user:{<id>}", false},
		{"user:<id...>", "user:<id>:posts", true},
		{"user:<id...>", "user:", true},
		{"f:<name>.json", "f:<name>", true},
		{"f:<name>.json", "f:<name>.xml", false},
		{"d:<a>-<b>", "d:<c>", true},
		{"d:<a>-<b>", "d:<a>-<b>-<c>", false},
	} {
		a, b := mustParse(t, c.a), mustParse(t, c.b)
		if a.Overlaps(b) != c.want || b.Overlaps(a) != c.want {
			t.Errorf("%q and %q: want overlap %v", c.a, c.b, c.want)
		}
	}
}

var samples = []string{
	"u:<a>", "u:{<a>}:x", "u:<a>.json", "<a>:<b>", "<a>-<b>", "<a>ab-c<b>", "{<a>}<b>", "u:<a>:<b>:<c>",
	"u:<a...>", "u:<a...>:<b>", "<a>/<b...>/x.<c>", "u:x", "u:<a>:x",
}

func drawParams(t *rapid.T, p *Pattern) []string {
	piece := rapid.SampledFrom([]string{"", "a", "x", "c", ":", "-", "/", ".", "%", "%3A", "{", "}", "\xff", "é", "json"})
	param := rapid.Map(rapid.SliceOfN(piece, 0, 3), func(pieces []string) string { return strings.Join(pieces, "") })
	return rapid.SliceOfN(param, p.Placeholders(), p.Placeholders()).Draw(t, "params")
}

// A name leads back to its parameters, so no two share one; and a name fits
// another pattern only if Overlaps says so.
func TestNamesAreReversibleAndApart(t *testing.T) {
	seeded.Check(t, 3000, func(rt *rapid.T) {
		p := mustParse(t, rapid.SampledFrom(samples).Draw(rt, "pattern"))
		params := drawParams(rt, p)
		name := p.Format(params...)
		if got, err := p.Match(name); err != nil || !slices.Equal(got, params) {
			rt.Fatalf("%q gives %q, %v", name, got, err)
		}
		other := mustParse(t, rapid.SampledFrom(samples).Draw(rt, "other"))
		if _, err := other.Match(name); err == nil && !p.Overlaps(other) {
			rt.Fatalf("%q fits both", name)
		}
		if p.Tagged() && driver.Slot(name) != driver.Slot(name+":part") {
			rt.Fatalf("%q has lost its hash tag", name)
		}
	})
}

func FuzzPattern(f *testing.F) {
	for _, text := range samples {
		f.Add(text, "u:a%3Ab", "a:b")
	}
	f.Fuzz(func(t *testing.T, text, name, param string) {
		p, err := Parse(text)
		if err != nil || len(text) > 100 {
			return
		}
		if params, err := p.Match(name); err == nil && p.Format(params...) != name {
			t.Errorf("%q matched as %q", name, params)
		}
		params := slices.Repeat([]string{param}, p.Placeholders())
		if got, err := p.Match(p.Format(params...)); err != nil || !slices.Equal(got, params) {
			t.Errorf("%q came back as %q, %v", params, got, err)
		}
		if !p.Overlaps(p) {
			t.Error("a pattern must overlap itself")
		}
	})
}
