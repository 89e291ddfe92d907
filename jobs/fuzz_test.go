package jobs

import (
	"math"
	"strings"
	"testing"
)

func FuzzRecord(f *testing.F) {
	for _, seed := range []string{"", "\n", "{", "done a\nx", "live a null", `live a {"priority":3,"trace":{"a":"b"}}` + "\nb\n\xff", `dead a {"tick":"0000-01-01T00:00:00+24:00"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r := decode(raw(text))
		if _, body, _ := strings.Cut(text, "\n"); r.body != body && r.body != text {
			t.Fatalf("%q gave the body %q", text, r.body)
		}
		if again := decode(r.encode()); !strings.HasSuffix(again.body, r.body) {
			t.Fatalf("the body %q came back as %q", r.body, again.body)
		}
		if r.pause(r.Failures) < 0 && r.MinBackoff >= 0 && r.MaxBackoff >= 0 {
			t.Fatalf("%q gave a negative pause", text)
		}
	})
}

// A cursor that opens names one position, and only in its own state.
func FuzzCursor(f *testing.F) {
	for _, seed := range []string{"", "ready", "ready__", "ready_7ff8000000000001_x", cursorAt(Ready, position{Member: newID(), Score: parked})} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cursor string) {
		p, ok := openCursor(Ready, cursor)
		if !ok || cursor == "" {
			return
		}
		if again := cursorAt(Ready, p); again != cursor || math.IsNaN(p.Score) {
			t.Fatalf("%q opened as %v, whose cursor is %q", cursor, p, again)
		}
		if _, ok := openCursor(Dead, cursor); ok {
			t.Fatalf("%q opens in another state too", cursor)
		}
	})
}
