package engine

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/stores"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/memory"
)

var update = flag.Bool("update", false, "rewrite the golden file")

// sample returns the rows of one key of each layout.
func sample(t *testing.T) (rows []store.Row) {
	synctest.Test(t, func(t *testing.T) {
		p := newProbe(t, store.Local, new(clock).now)
		c := open(t, &peerStore{probe: p})
		c.peers.id = "engine"
		c.must(stores.CheckFormat(t.Context(), p))
		big := strings.Repeat("x", maxPackedBytes)
		c.do(
			set("string", "text"),
			expiring(set("expiring", "text"), driver.Renew, 1000),
			set(strings.Repeat("k", maxPlainKey+1), "text"),
			command{Op: driver.SetRange, Key: "array", N: 2*chunkSize + 1, Value: "text"},
			command{Op: driver.PFAdd, Key: "hyperloglog", Args: []string{"a"}},
			command{Op: driver.HSet, Key: "hash", Args: []string{"a", "1", "b", "2"}},
			command{Op: driver.SAdd, Key: "set", Args: []string{"a", "b"}},
			command{Op: driver.LPush, Key: "list", Args: []string{"b", "a"}, Flags: driver.Front},
			command{Op: driver.ZAdd, Key: "zset", Args: []string{"-1.5", "a", "2", "b"}},
			command{Op: driver.LPush, Key: "spilled", Args: []string{"a", big}},
		)
		c.do(command{Op: driver.ZAdd, Key: "spilled", Args: []string{"1", "a", "2", big}, Flags: driver.Replace})
		c.fanOut = fanOut{rows: 2, branches: 4}
		c.do(command{Op: driver.ZAdd, Key: "ranked", Args: []string{"1", "a", "1", "b", "2", "c", "3", "d", "4", big}})
		c.watch("watched")
		c.subscribe("channel")
		rows = p.rows()
	})
	return rows
}

// abridge quotes text, with long runs of one byte counted.
func abridge(text string) string {
	var parts []string
	for from, i := 0, 0; from < len(text); {
		n := len(text[i:]) - len(strings.TrimLeft(text[i:], "x"))
		if n == 0 {
			n = len(text[i:]) - len(strings.TrimLeft(text[i:], "k"))
		}
		switch {
		case i == len(text):
			parts, from = append(parts, fmt.Sprintf("%+q", text[from:])), i
		case n > 16:
			parts = append(parts, fmt.Sprintf("%+q %d*%q", text[from:i], n, text[i]))
			from, i = i+n, i+n
		default:
			i++
		}
	}
	return strings.Join(parts, " ")
}

func TestFormatIsPinned(t *testing.T) {
	path := fmt.Sprintf("testdata/format-%d.golden", stores.FormatVersion)
	var got strings.Builder
	for _, row := range sample(t) {
		fmt.Fprintf(&got, "%s\n\t= %s\n", abridge(row.Key), abridge(row.Value))
	}
	if *update {
		if err := os.WriteFile(path, []byte(got.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || got.String() != string(want) {
		t.Errorf("the rows differ from %s (%v), so they need a new format version:\n%s", path, err, &got)
	}
}

func sealed(key, content string) store.Row {
	return store.Row{Key: key, Value: seal(key, nil, content)}
}

func packed(key, value string) string {
	return string(appendRow(nil, store.Row{Key: key, Value: value}))
}

func TestOpenChecksTheFormat(t *testing.T) {
	for version, want := range map[string]error{"1": nil, "2": store.ErrNewerFormat, "one": store.ErrCorrupt} {
		p := newProbe(t, store.Local, nil)
		p.plant(stores.FormatKey, version)
		d, err := Open(t.Context(), p)
		if is(t, "opening version "+version, err, want); err == nil {
			is(t, "closing", d.Close(), nil)
		}
		is(t, "the store afterwards", p.View(t.Context(), true, nil), store.ErrClosed)
	}
}

// FuzzRows gives a key any head and any one page, with checksums that fit. No
// command may panic, and a head that parses must survive being written again.
func FuzzRows(f *testing.F) {
	for _, value := range []string{
		"", "\x01text", "\x21\x01text", "\x07", "\x09\x00\xff\x1f", "\x0c\x00\x02\x01", "\x0d\x00\x02",
		"\x02\x01\x02ma\x011", "\x05\x01\x02sa\x00", "\x04\x03\x00\x09", "\x01HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x7f",
	} {
		f.Add(value, memberTag, packed("m"+strings.Repeat("x", keptOfSubkey), "\x05ab"))
		f.Add(value, scoreTag, packed("s", ""))
		f.Add(value, indexTag, packed("i", "ab")+packed("", "")+"\x05")
	}
	f.Add("\x0d\x00\x02\x01\x01\x01\x02sa\x01\x01", nodeTag, packed(nodeKey(1), "\x01\x01")) // a tree with a cycle
	f.Fuzz(func(t *testing.T, value, fence, content string) {
		var h, again head
		row := sealed("k", value)
		if h.decode(row) && (!again.decode(store.Row{Key: "k", Value: h.encode("k")}) || again != h) {
			t.Fatalf("%+v reads back as %+v", h, again)
		}
		if h.size > 1<<16 {
			return // too slow to fuzz
		}
		page := sealed(pagesOf("k", h.generation)+clip(fence, 300), content)
		damaged := store.Batch{Writes: []store.Write{{Key: row.Key, Value: row.Value}, {Key: page.Key, Value: page.Value}}}
		c := open(t, memory.New(nil))
		for op := driver.Exists; int(op) < len(commands); op++ {
			c.must(c.store.Update(t.Context(), nil, func(store.Tx) (store.Batch, error) { return damaged, nil }))
			extra := &driver.Extra{Keys: []string{"k"}, Range: driver.Range{Stop: 1}}
			err := c.try(t.Context(), command{Op: op, Key: "k", Field: "1", Value: "1", Args: []string{"1", "1"}, N: 1, M: 2, Extra: extra})
			if _, failed := errors.AsType[*driver.Failure](err); err != nil && !failed && !errors.Is(err, store.ErrCorrupt) {
				t.Fatalf("%v: %v", op, err)
			}
		}
	})
}
