package documents

import (
	"slices"
	"testing"
)

// FuzzEntries checks that damaged entries still give Repair the same keys, however
// they are read or written back.
func FuzzEntries(f *testing.F) {
	f.Add("created\x01a1\x00\x02tag\x01a\x00\x01b\x00\x02\x021 2 3")
	f.Add("\x02\x01\x01\x02")
	f.Fuzz(func(t *testing.T, text string) {
		e, _ := entriesCodec{}.Decode(text)
		stored, _ := entriesCodec{}.Encode(e)
		again, _ := entriesCodec{}.Decode(stored)
		if !slices.Equal(again.all(), e.all()) || !again.signedAs(e) {
			t.Errorf("%+v came back as %+v", e, again)
		}
		if kept := e.keeping(func(indexKey) bool { return true }); !slices.Equal(kept.all(), e.all()) {
			t.Errorf("keeping all of %q gave %q", e.all(), kept.all())
		}
		if e.created() == "" {
			t.Errorf("%q has no key in the order of creation", text)
		}
	})
}
