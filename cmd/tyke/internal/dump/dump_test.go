package dump

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
	"github.com/tyke-kv/tyke/internal/driver"
)

type record = keyspace.Record

var sample = []record{
	{Key: "app:greeting", Type: driver.StringType, Items: []string{"héllo <\"world\">\n\x1b\u009b"}},
	{Key: "app:\xff", Type: driver.StringType, Deadline: 4102444800000, Items: []string{"\x00\xfe"}},
	{Key: "", Type: driver.StringType, Items: []string{""}},
	{Key: "app:user:1", Type: driver.HashType, Items: []string{"name", "Ada", "\x80", ""}},
	{Key: "app:tags", Type: driver.SetType, Items: []string{"go", "redis"}},
	{Key: "app:ranks", Type: driver.SortedSetType, Items: []string{"a", "-inf", "b", "0.1", "c", "1e+300"}},
	{Key: "app:log", Type: driver.ListType, Items: []string{"one", "two"}, More: true},
	{Key: "app:log", Type: driver.ListType, Items: []string{"three"}},
	{Key: "app:gone", Type: driver.SetType, Items: []string{"a"}, More: true},
	{Key: "app:gone", Type: driver.SetType, Void: true},
}

func write(t testing.TB, records []record) string {
	var out bytes.Buffer
	w := NewWriter(&out)
	err := w.Write(records)
	if _, ended := w.End(2); err != nil || ended != nil {
		t.Fatal(err, ended)
	}
	return out.String()
}

func read(text string) (records []record, end End, err error) {
	end, err = Read(context.Background(), strings.NewReader(text), func(batch []record) error {
		records = append(records, batch...)
		return nil
	})
	return records, end, err
}

func golden(t testing.TB) string {
	content, err := os.ReadFile("testdata/version-1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestGolden(t *testing.T) {
	if got := write(t, sample); got != golden(t) {
		t.Errorf("the format has changed, which takes a new version:\n%s", got)
	}
}

func TestSpellingDoesNotMatter(t *testing.T) {
	clean := golden(t)
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	var resaved []byte // with sorted fields and other escapes
	for line := range strings.Lines(clean) {
		var object map[string]any
		if err := json.Unmarshal([]byte(line), &object); err != nil {
			t.Fatal(err)
		}
		sorted, _ := json.Marshal(object)
		resaved = append(append(resaved, sorted...), '\n')
	}
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "CRLF": crlf, "UTF-16": utf16, "resaved": string(resaved),
		"blank lines": "\n" + strings.ReplaceAll(clean, "\n", " \n\n"), "no last newline": strings.TrimSpace(clean),
	} {
		if records, end, err := read(text); err != nil || end != (End{7, 2}) || !reflect.DeepEqual(records, sample) {
			t.Errorf("%s: got %v, %v, %v", name, records, end, err)
		}
	}
}

func lineOf(err error) int {
	if damage, ok := errors.AsType[*LineError](err); ok {
		return damage.Line
	}
	return 0
}

func TestEveryFlipAndCutIsFoundOnItsLine(t *testing.T) {
	clean := golden(t)
	for at := range len(clean) - 1 {
		line := 1 + strings.Count(clean[:at], "\n")
		if _, _, err := read(clean[:at]); lineOf(err) != line && (at == 0 || clean[at-1] != '\n' || lineOf(err) != line-1) {
			t.Fatalf("cut in line %d: %v", line, err)
		}
		for bit := range 8 {
			damaged := []byte(clean)
			damaged[at] ^= 1 << bit
			records, _, err := read(string(damaged))
			if harmless := err == nil && reflect.DeepEqual(records, sample); !harmless && lineOf(err) != line { // as is \u001B for \u001b
				t.Fatalf("bit %d of byte %d, in line %d: %v", bit, at, line, err)
			}
		}
	}
}

func TestRecordsThatNoBackendTakesAreRefused(t *testing.T) {
	list := record{Key: "a", Type: driver.ListType, Items: []string{"x"}, More: true}
	for want, records := range map[string][]record{
		"is no number":          {{Type: driver.SortedSetType, Items: []string{"a", "nan"}}},
		"its name has":          {{Key: strings.Repeat("k", driver.MaxKey+1), Type: driver.StringType, Items: []string{""}}},
		"an element of":         {{Type: driver.SetType, Items: []string{strings.Repeat("k", driver.MaxMember+1)}}},
		"is not that of a set":  {{Type: driver.SetType}},
		"out of range":          {{Type: driver.SetType, Items: []string{"a"}, Deadline: -5}},
		"next piece is missing": {list, sample[0]},
		"does not fit":          {list},
		"void before":           {{Type: driver.SetType, Void: true}},
		"piece of it is empty":  {{Type: driver.StringType, Items: []string{""}, More: true}},
	} {
		if _, _, err := read(write(t, records)); lineOf(err) == 0 || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for text, want := range map[string]string{
		`{"format":"tyke-dump","version":2,"new":1}`: "use a newer one",
		strings.Repeat("x", 2*maxHeader):             "no dump",
	} {
		if _, _, err := read(text); lineOf(err) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzRead wants a line for every refusal, and that what is accepted is written
// and read again as the same.
type endless struct{}

func (endless) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestEndlessLineIsRefused(t *testing.T) {
	if os.Getenv("TYKE_SOAK") == "" {
		t.Skip("set TYKE_SOAK=1: it takes 1 GiB")
	}
	header, _, _ := strings.Cut(golden(t), "\n")
	_, err := Read(t.Context(), io.MultiReader(strings.NewReader(header+"\n"), endless{}), nil)
	if lineOf(err) != 2 || !strings.Contains(err.Error(), "too long") {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(golden(f))
	f.Add(write(f, nil))
	for _, r := range sample[:6] {
		f.Add(write(f, []record{r}))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, text := range []string{text, resealed(text)} {
			records, _, err := read(text)
			if err != nil {
				if lineOf(err) == 0 {
					t.Fatalf("no line in: %v", err)
				}
			} else if again, _, err := read(write(t, records)); err != nil || !reflect.DeepEqual(again, records) {
				t.Fatalf("got %v and %v, want %v", again, err, records)
			}
		}
	})
}

// resealed gives the records in text right checksums and a last line, or a fuzzer
// would never get past those.
func resealed(text string) string {
	var out bytes.Buffer
	w := NewWriter(&out)
	for line := range strings.Lines(text) {
		var p parser
		before, _, found := strings.Cut(line, `,"crc":`)
		if found && p.parse([]byte(before+"}")) == nil && !p.line.isEnd {
			if w.sum.addRecord(&p.line.Record); !p.line.More && !p.line.Void {
				w.keys++
			}
			_ = w.finishLine([]byte(before))
		}
	}
	_, _ = w.End(0)
	return out.String()
}
