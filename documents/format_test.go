package documents_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

// Users' data depends on this format, which docs/documents.md describes.
func TestStoredFormat(t *testing.T) {
	t.Parallel()
	type exotic struct {
		Flag  bool
		Float float64
		Time  time.Time
	}
	byExotic := documents.Ordered("x", func(User) exotic { return exotic{true, 1.5, time.Unix(1_700_000_000, 5)} }).Version(2)
	s, c := session{t, testbackend.Redis.New(t).Open(t)}, program(byEmail, byKarma, byTag, byExotic)
	s.do(c.Create(User{Email: "Ada", Karma: -42, Tags: []string{"go", "a\x00"}}), c.ExpireAt(1, time.Unix(4e9, 0)))
	teams := documents.DefinePer[string](tyke.NewSchema("app"), "users:<team>", userID, documents.Partitions[User](4))

	var (
		strs = tyke.Key1[string, tyke.Value[string]](tyke.NewSchema(""), "app:<key...>")
		maps = tyke.Key1[string, tyke.Hash[string, string]](tyke.NewSchema(""), "app:<key...>")
		sets = tyke.Key1[string, tyke.Set[string]](tyke.NewSchema(""), "app:<key...>")
		zets = tyke.Key1[string, tyke.SortedSet[string]](tyke.NewSchema(""), "app:<key...>")
	)
	got := []string{program(documents.Partitions[User](4)).Key(7), teams("acme").Key(7)}
	for key, err := range strs.Scan(t.Context(), s.db) {
		s.ok(err)
		var contents [4]any
		contents[0], _ = strs(key).Get().Do(t.Context(), s.db)
		contents[1], _ = maps(key).Get().Do(t.Context(), s.db)
		contents[2], _ = sets(key).Get().Do(t.Context(), s.db)
		contents[3], _ = zets(key).Get().Do(t.Context(), s.db)
		line := strings.NewReplacer("map[]", "", "[]", "", "\x00", "⁰", "\x01", "¹", "\x02", "²", "\x03", "³").Replace(fmt.Sprintf("%s = %v%v%v%v", key, contents[0], contents[1], contents[2], contents[3]))
		line = regexp.MustCompile(`#\w+`).ReplaceAllString(line, "#NAME")
		got = append(got, regexp.MustCompile(`p\d{16}`).ReplaceAllString(line, "NOW"))
	}
	slices.Sort(got)
	const signature = "created,email.text.unique,karma.int,tag.text.each,x.bool.float64.time.v2"
	want := []string{
		"app:{users:2}:7",
		"app:{users:acme.2}:7",
		"users:meta:partitions = 1",
		`{users}:1 = map[City: Email:Ada ID:1 Karma:-42 Tags:["go","a\u0000"]]`,
		"{users}:index:created = [{NOW⁰a0⁰a1 0}]",
		"{users}:index:karma.int = [{Y57⁰a1 0}]",
		"{users}:index:tag.text.each = [{a³0⁰a1 0} {go⁰a1 0}]",
		"{users}:index:x.bool.float64.time.v2 = [{true⁰bff8000000000000⁰j1700000000.000000005⁰a1 0}]",
		"{users}:indexed:" + signature + " = [1]",
		"{users}:meta:deadlines = [{1 4e+15}]",
		"{users}:meta:entries = map[1:created¹NOW⁰a0⁰²email.text.unique¹ada⁰²karma.int¹Y57⁰²tag.text.each¹a³0⁰¹go⁰" +
			"²x.bool.float64.time.v2¹true⁰bff8000000000000⁰j1700000000.000000005⁰²²0 0 31]",
		"{users}:meta:ids = 1",
		"{users}:meta:signatures = #NAME " + signature,
		"{users}:unique:email.text.unique = map[ada⁰:1]",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
