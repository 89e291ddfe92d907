package interop

import (
	"fmt"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/codec"
)

type account struct {
	Name    string        `redis:"name"`
	Admin   bool          `redis:"admin"`
	Logins  int           `redis:"stats.logins"`
	Rating  float32       `redis:"rating"`
	Joined  time.Time     `redis:"joined"`
	Timeout time.Duration `redis:"timeout"`
	Avatar  []byte        `redis:"avatar"`
	Age     *int          `redis:"age"`
	Level   level         `redis:"level"`
	Home    point         `redis:"home"`
	Bio     string        `redis:"bio,omitempty"`
	Scratch string        `redis:"-"`
}

func TestTaggedStructs(t *testing.T) {
	p := connect(t)
	schema := tyke.NewSchema("", tyke.TypeCodec(codec.Binary[level]()), tyke.TypeCodec(codec.Binary[point]()))
	accounts := tyke.Key1[int, tyke.Record[account]](schema, "account:<id>")
	want := account{"Ada", true, 3, 0.5, moment.UTC(), time.Minute, []byte{0, 255}, new(36), 200, point{1, 2}, "", ""}
	written := want
	written.Scratch = "not stored"

	p.ok(p.peer.HSet(ctx, "account:1", written).Err())
	p.equal(read(p, accounts(1).Get()), want)

	var back account
	p.do(accounts(2).Set(written))
	p.ok(p.peer.HGetAll(ctx, "account:2").Scan(&back))
	p.equal(back, want)
	p.equal(p.peer.HGetAll(ctx, "account:2").Val(), p.peer.HGetAll(ctx, "account:1").Val())
}

func TestWhereStructsDiffer(t *testing.T) {
	type sparse struct {
		Age      *int `redis:"age"`
		Untagged string
	}
	p := connect(t)
	record := tyke.Key[tyke.Record[sparse]](p.schema, "k")
	p.ok(p.peer.HSet(ctx, "k", sparse{Untagged: "a"}).Err())
	p.equal(read(p, record.Get()), sparse{Age: new(0)})

	p.ok(p.peer.HSet(ctx, "k", "other", "x").Err())
	p.do(record.Save(sparse{Untagged: "a"}))
	p.equal(p.peer.HGetAll(ctx, "k").Val(), map[string]string{"Untagged": "a", "other": "x"})
	p.do(record.Set(sparse{Untagged: "a"}))
	p.equal(p.peer.HGetAll(ctx, "k").Val(), map[string]string{"Untagged": "a"})
}

func TestANestedStructKeepsItsBinaryForm(t *testing.T) {
	type place struct {
		Home point `redis:"home"`
	}
	p := connect(t)
	record := tyke.Key[tyke.Record[place]](p.schema, "k")
	p.ok(p.peer.HSet(ctx, "k", place{point{1, 2}}).Err())
	p.equal(read(p, record.Get()), place{point{1, 2}})
	p.do(record.Set(place{point{1, 2}}))
	p.equal(p.peer.HGetAll(ctx, "k").Val(), map[string]string{"home": `{"X":1,"Y":2}`})
}

func Example() {
	type User struct {
		Name  string `redis:"name"`
		Karma int    `redis:"karma"`
	}
	legacy := tyke.NewSchema("") // no prefix
	users := tyke.Key1[int, tyke.Record[User]](legacy, "user:<id>")
	seen := tyke.Key1[string, tyke.Value[time.Time]](legacy, "seen:<url...>")

	fmt.Println(users(7).Key(), seen("https://example.org").Key())
	// Output: user:7 seen:https://example.org
}
