package tyke_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testserver"
)

// What Redis holds is a format that users' data depends on. See docs/storage.md.
func TestStoredFormat(t *testing.T) {
	type address struct {
		tyke.Composite
		City tyke.Value[string]
		Past tyke.List[string]
	}
	type member struct {
		tyke.Composite
		Name    tyke.Value[string] `tyke:"n"`
		Karma   tyke.Number[int32]
		Friends tyke.Set[member]
		Home    address
	}
	app := tyke.NewSchema("app")
	var (
		owner   = tyke.Key1[string, tyke.Value[int]](app, "owner:<name>")
		edge    = tyke.Key2[string, int, tyke.Value[bool]](app, "edge:{<from>}-<to>")
		file    = tyke.Key1[string, tyke.Value[[]byte]](app, "file:<path...>")
		daily   = tyke.Key1[time.Time, tyke.Counters[int, float64]](app, "daily:<day>")
		ratio   = tyke.Key[tyke.Number[float32]](app, "ratio")
		big     = tyke.Key[tyke.Number[uint64]](app, "big")
		queue   = tyke.Key[tyke.List[time.Duration]](app, "queue")
		board   = tyke.Key[tyke.SortedSet[string]](app, "board")
		ids     = tyke.Key[tyke.Sequence](app, "ids")
		members = tyke.Key1[int, member](app, "member:<id>")
	)
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	db, err := tyke.Open(t.Context(), server.URL(), tyke.Prefix("prod"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	ada, day := members(1), time.Date(2024, 2, 29, 1, 0, 0, 0, time.FixedZone("", 3600))
	err = tyke.Atomic(
		owner("ada").Set(1), owner("").Set(2), owner("a:b{c}%é-").Set(3),
		edge("x-y", -1).Set(true), file("a:b/{c}").Set([]byte{0, 255}),
		daily(day).At(7).Incr(0.1), daily(day).At(7).Incr(0.2), ratio.Incr(0.1), big.Incr(1<<64-1),
		queue.PushBack(time.Second, time.Millisecond), board.Add("ada", 1.5), ids.Next(),
		ada.Name.Set("Ada"), ada.Karma.Decr(2), ada.Friends.Add(members(2)),
		ada.Home.City.Set("London"), ada.Home.Past.PushBack("Kent"),
	).Do(t.Context(), db)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		`prod:app:big string "18446744073709551615"`,
		`prod:app:board zset ["ada" "1.5"]`,
		`prod:app:daily:2024-02-29T00%3A00%3A00Z hash ["7" "0.30000000000000004"]`,
		`prod:app:edge:{x%2Dy}-%2D1 string "1"`,
		`prod:app:file:a:b/{c} string "\x00\xff"`,
		`prod:app:ids string "1"`,
		`prod:app:owner:% string "2"`,
		`prod:app:owner:a%3Ab%7Bc%7D%25é- string "3"`,
		`prod:app:owner:ada string "1"`,
		`prod:app:queue list ["1000000000" "1000000"]`,
		`prod:app:ratio string "0.1"`,
		`prod:app:{member:1} hash ["Home.City" "London" "Karma" "-2" "n" "Ada"]`,
		`prod:app:{member:1}:Friends set ["2"]`,
		`prod:app:{member:1}:Home.Past list ["Kent"]`,
	}
	if diff := cmp.Diff(want, dump(t, server)); diff != "" {
		t.Error(diff)
	}
}

// dump returns a line for each key, in order.
func dump(t *testing.T, server *testserver.Redis) (lines []string) {
	do := func(args ...string) any {
		reply, err := server.Do(args...)
		if err != nil {
			t.Fatal(err)
		}
		return reply
	}
	reads := map[any]string{"string": "GET", "hash": "HGETALL", "set": "SMEMBERS", "list": "LRANGE 0 -1", "zset": "ZRANGE 0 -1 WITHSCORES"}
	for _, key := range do("KEYS", "*").([]any) {
		kind := do("TYPE", key.(string))
		value := do(slices.Insert(strings.Fields(reads[kind]), 1, key.(string))...)
		if kind == "hash" {
			value = slices.Concat(slices.SortedFunc(slices.Chunk(value.([]any), 2), func(a, b []any) int {
				return strings.Compare(a[0].(string), b[0].(string))
			})...)
		}
		lines = append(lines, fmt.Sprintf("%s %s %q", key, kind, value))
	}
	slices.Sort(lines)
	return lines
}
