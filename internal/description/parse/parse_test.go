package parse_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tyke-kv/tyke/internal/description"
	"github.com/tyke-kv/tyke/internal/description/parse"
)

const (
	part        = `{"type": "set", "shape": "Set", "stores": {"member": "raw"}}`
	declaration = `{"pattern": "k:<id>", "parameters": ["raw"], "ttl": "1h",` + "\n" + `"parts": [` + part + `]}`
	small       = "{\n" + `"format": 1,` + "\n" + `"declarations": [` + declaration + "]\n}\n"
)

func edited(old, replacement string) string { return strings.Replace(small, old, replacement, 1) }

var mistakes = map[string]string{
	" \n":                                      "is empty",
	"[]":                                       "line 1: a description must be an object",
	"{}":                                       `needs "format": 1`,
	`{"format": 1}`:                            `"declarations"`,
	small + "{}":                               "line 6: invalid character",
	small[:len(small)-3]:                       "line 4: unexpected end",
	strings.Repeat("[", 1e5):                   "max depth",
	`{"format": 2, "other": true}`:             "has format 2",
	edited(`1,`, `1.5,`):                       `line 2: "format" must be a whole number`,
	edited(`"1h"`, `3600`):                     `line 3: "ttl" must be a string`,
	edited(`"1h"`, `null`):                     `line 3: "ttl" must be a string`,
	edited(`"1h"`, `"1 hour"`):                 `"k:<id>": "ttl" is "1 hour"`,
	edited(`"1h"`, `"1h", "ttl": "2h"`):        `line 3: "ttl" comes twice`,
	edited(`"ttl"`, `"TTL"`):                   `line 3: "TTL" is unknown; a declaration has pattern, instance,`,
	edited(`"ttl": "1h"`, `"sliding": true`):   `"ttl" is ""`,
	edited(`"ttl": "1h"`, `"partitions": -1`):  "negative",
	edited(`["raw"]`, `[]`):                    "has 1 placeholders",
	edited(`["raw"]`, `["", "", "", ""]`):      "at most three",
	edited(`["raw"]`, `[1]`):                   `each of "parameters" must be a string`,
	edited(`k:<id>`, `{k:<id>`):                "braces",
	edited(`k:<id>`, ``):                       `needs a "pattern"`,
	edited(`k:<id>`, "caf\xe9:<id>"):           "not UTF-8",
	edited(part, ``):                           `needs "parts"`,
	edited(part, part+`,`):                     "line 4: invalid character",
	edited(part, part+`,`+part):                "same place",
	edited(`"set"`, `"zset"`):                  `the type of this Set is "set", not "zset"`,
	edited(`"Set"`, `"Bag"`):                   `"Bag" is not a shape`,
	edited(`"member"`, `"members"`):            `"stores" needs`,
	edited(`"type"`, `"field": "f", "type"`):   "needs a key of its own",
	edited(`"type"`, `"suffix": "{", "type"`):  "no brace",
	edited(declaration, declaration+`,`+other): "declared twice",
}

var other = strings.Replace(declaration, "1h", "2h", 1)

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range mistakes {
		if _, err := parse.Description([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q, for %.300s", err, want, text)
		}
	}
	if _, err := parse.Description(make([]byte, parse.MaxSize+1)); err == nil || !strings.Contains(err.Error(), "at most") {
		t.Errorf("a large text gave %v", err)
	}
}

func readGolden(t testing.TB) []byte {
	t.Helper()
	text, err := os.ReadFile("../testdata/shop.json")
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestAFileReadsAlikeHoweverItIsSaved(t *testing.T) {
	clean := readGolden(t)
	windows := bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n\r\n"))
	marked, _ := unicode.UTF8BOM.NewEncoder().Bytes(clean)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(windows)
	for name, text := range map[string][]byte{"clean": clean, "CRLF": windows, "BOM": marked, "UTF-16": wide} {
		d, err := parse.Description(text)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if again, _ := d.Marshal(); !bytes.Equal(again, clean) {
			t.Errorf("%s reads as\n%s", name, again)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(readGolden(f), "shop:visits:a/b")
	f.Add([]byte(small), "k:1")
	for text := range mistakes {
		if len(text) < 1000 {
			f.Add([]byte(text), "k:%")
		}
	}
	base, _ := parse.Description([]byte(small))
	f.Fuzz(func(t *testing.T, text []byte, key string) {
		d, err := parse.Description(text)
		if err != nil {
			return
		}
		first, _ := d.Marshal()
		again, err := parse.Description(first)
		if err != nil {
			t.Fatalf("%v in its own text:\n%s", err, first)
		}
		if second, _ := again.Marshal(); !bytes.Equal(first, second) {
			t.Errorf("%s\nbecame\n%s", first, second)
		}
		if breaks := description.Breaks(d, again); breaks != nil {
			t.Errorf("it breaks itself: %q", breaks)
		}
		description.Breaks(base, d)
		description.Breaks(d, base)
		if found, part := d.Finder().Find(key); found != nil && !strings.HasSuffix(key, part.Suffix) {
			t.Errorf("%q was found in %v", key, part)
		}
	})
}
