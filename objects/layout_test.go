package objects_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/internal/testserver"
	"github.com/tyke-kv/tyke/objects"
)

var update = flag.Bool("update", false, "rewrite the golden file")

// dump describes what the shared Redis holds for the fixture, a key to a line.
func (f fixture) dump() string {
	var lines []string
	server := testserver.SharedRedis(f)
	for _, key := range f.words("KEYS", f.data.Prefix+":*") {
		kind, err := server.Do("TYPE", key)
		f.is(err, nil)
		var content any
		switch kind {
		case "hash":
			content = slices.SortedFunc(slices.Chunk(f.words("HGETALL", key), 2), slices.Compare)
		case "set":
			content = slices.Sorted(slices.Values(f.words("SMEMBERS", key)))
		case "zset":
			content = f.words("ZRANGE", key, "0", "-1", "WITHSCORES")
		default:
			content, err = server.Do("GET", key)
			f.is(err, nil)
		}
		lines = append(lines, fmt.Sprintf("%s %s %+q\n", strings.TrimPrefix(key, f.data.Prefix+":"), kind, content))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// TestStoredLayout pins what Redis holds. Objects that an older program stored
// must go on working, so the golden file may only grow.
func TestStoredLayout(t *testing.T) {
	t.Parallel()
	type token struct {
		objects.Identity[uuid.UUID]
		Visit tyke.Value[visit]
	}
	f, app := newFixture(t, testbackend.Redis.New(t)), tyke.NewSchema("app")
	posts, people := objects.Define[int64, post](app, "post", objects.Partitions(4)), objects.Define[int64, person](app, "person")
	tokens := objects.Define[uuid.UUID, token](app, "token", objects.Partitions(4))
	visitsOf := objects.DefinePer[string, string, visit](app, "visit:<site>", objects.Expirable())
	ada := run(f, people.Create(func(p person) tyke.Op { return p.Name.Set("Ada") }))
	p := run(f, posts.Insert(9, func(p post) tyke.Op {
		return tyke.Atomic(p.Title.Set("How?"), p.Score.Incr(258), p.Author.Set(ada), p.Editor.Set(ada), p.Tags.Add("go"))
	}))
	f.do(ada.Posts.Add(p), ada.Votes.At(p).Set(1), ada.Pinned.Append(p), posts.At(4_000_000_000).Score.Set(-2), posts.At(-5).Score.Set(1))
	f.do(objects.DefinePer[string, string, visit](tyke.NewSchema("app"), "guest:<site>", objects.Partitions(4))("a").Create(nil))
	v := run(f, visitsOf("a:b").Create(nil))
	f.do(tokens.Insert(uuid.UUID{15: 1}, func(t token) tyke.Op { return t.Visit.Set(v) }))

	got := f.dump()
	if *update {
		f.is(os.WriteFile("testdata/layout.golden", []byte(got), 0o644), nil)
	}
	want, err := os.ReadFile("testdata/layout.golden")
	f.is(err, nil)
	equal(f, got, string(want))
}

func TestNoPartIsLeftBehind(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testbackend.Redis.New(t))
	posts, people := forum()
	table := visits(objects.Expirable())
	p := run(f, posts.Insert(1, func(p post) tyke.Op {
		return tyke.Atomic(p.Title.Set("How?"), p.Score.Incr(1), p.Editor.Set(people.At(1)), p.Tags.Add("go"))
	}))
	v := run(f, table.Insert("v", func(v visit) tyke.Op { return tyke.Atomic(v.Expire(50*time.Millisecond), v.Trail.PushBack("/")) }))
	f.do(p.Delete(), posts.At(5000).Delete())
	f.await("the deadline", func() bool { return !get(f, v.Exists()) })
	lists(f, table)
	equal(f, f.dump(), `app:post:meta:format hash [["Score" "int32"] ["e" "reference"]]
app:post:meta:partitions string "1"
app:visit:meta:partitions string "1"
`)
}
