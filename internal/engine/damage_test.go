package engine

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

func TestADamagedKeyCanBeDeleted(t *testing.T) {
	for _, kind := range []store.Kind{store.Volatile, store.Remote} {
		synctest.Test(t, func(t *testing.T) {
			p := newProbe(t, kind, nil)
			c := open(t, p)
			c.fill(300)
			c.do(command{Op: driver.Delete, Key: "set", Extra: &driver.Extra{Keys: []string{"hash", "list", "zset"}}})
			c.fill(200)
			c.do(command{Op: driver.Delete, Key: "hash", Extra: &driver.Extra{Keys: []string{"list", "zset"}}})
			c.do(expire("set", 60_000), set("text", "v"))
			damage := store.Batch{Writes: []store.Write{{Key: "set", Value: "\x07"}, {Key: "text"}}}
			c.must(p.Update(t.Context(), nil, func(store.Tx) (store.Batch, error) { return damage, nil }))

			read, remove := newStep(get("text")), newStep(command{Op: driver.Delete, Key: "set", Extra: &driver.Extra{Keys: []string{"text"}}})
			c.must(c.Do(t.Context(), []*driver.Step{read, remove}))
			is(t, "a read", read.Err, store.ErrCorrupt)
			c.must(remove.Err)
			equal(t, "keys deleted", remove.Replies[0].Int, 2)

			c.fill(150)
			equal(t, "an old member", c.do(command{Op: driver.SIsMember, Key: "set", Field: nth(199)}).Int, 0)
			c.do(command{Op: driver.Delete, Key: "set", Extra: &driver.Extra{Keys: []string{"hash", "list", "zset"}}})
			time.Sleep(2 * time.Minute)
			equal(t, "rows left", len(p.rows()), 0)
		})
	}
}
