package engine

import (
	"errors"
	"slices"
	"strings"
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
			p.plant("set", "\x07")
			p.plant("text", "")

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

func TestEveryFlippedByteIsNoticed(t *testing.T) {
	p := newProbe(t, store.Local, nil)
	c := open(t, p)
	c.do(set("text", "value"), command{Op: driver.LPush, Key: "list", Args: slices.Repeat([]string{"e"}, maxPackedRows+1)})
	for _, row := range p.rows() {
		for i := range len(row.Value) {
			flipped := []byte(row.Value)
			flipped[i] ^= 1
			p.plant(row.Key, string(flipped))
			is(t, "a read", c.try(t.Context(), get("text"), command{Op: driver.LRange, Key: "list", M: -1}), store.ErrCorrupt)
		}
		p.plant(row.Key, row.Value)
	}
}

func TestADamagedKeyHidesNoOtherFromAScan(t *testing.T) {
	p := newProbe(t, store.Local, nil)
	c, long := open(t, p), strings.Repeat("k", 2*maxPlainKey)
	c.do(set("ka", "v"), set("kb", "v"), set("kc", "v"), set(long, "v"))
	p.plant("kb", "")
	p.plant(nameOf(long), (&head{typ: driver.StringType, key: long}).encode("another name"))
	equal(t, "the keys", strings.Join(c.keys("k", ""), " "), "ka kb kc "+long)

	p.plant(nameOf(long), "")
	var found int
	is(t, "a key that is lost", c.Scan(t.Context(), []string{"k", ""}, func(keys []string) bool { found += len(keys); return true }), store.ErrCorrupt)
	equal(t, "keys found all the same", found, 3)
}

func (p *probe) plant(key, value string) {
	batch := store.Batch{Writes: []store.Write{{Key: key, Value: value}}}
	if err := p.Store.Update(p.t.Context(), nil, func(store.Tx) (store.Batch, error) { return batch, nil }); err != nil {
		p.t.Fatal(err)
	}
}

func TestADamagedPageThatIsReadAheadHarmsNoStep(t *testing.T) {
	for _, kind := range []store.Kind{store.Local, store.Remote} {
		p := newProbe(t, kind, nil)
		c := open(t, p)
		c.fill(1000)
		rows := p.rows()
		first, _ := search(rows, pagesOf("list", 0))
		page := rows[first+3]
		body, _ := unseal(page)
		lost, _ := unpack(body, nil)
		from, to := indexOf(lost[0].Key), indexOf(lost[len(lost)-1].Key)
		c.must(p.Update(t.Context(), nil, func(store.Tx) (store.Batch, error) {
			return store.Batch{Writes: []store.Write{{Key: page.Key, Value: page.Value + "x"}}}, nil
		}))

		for _, i := range []int64{0, from - 1, to + 1, 999} {
			equal(t, "an element of another page", c.do(command{Op: driver.LRange, Key: "list", N: i, M: i}).List[0], nth(int(i)))
		}
		for _, needy := range []command{
			{Op: driver.LRange, N: from, M: from}, {Op: driver.LRange, N: to, M: to}, {Op: driver.LRange, M: -1},
			{Op: driver.LPop, N: 1000 - to}, {Op: driver.LTrim, N: from + 1, M: -1},
		} {
			needy.Key = "list"
			if err := c.try(t.Context(), needy); !errors.Is(err, store.ErrCorrupt) {
				t.Errorf("%v of the damaged page: got %v", needy.Op, err)
			}
		}
		c.do(command{Op: driver.LRem, Key: "list", N: 1, Value: nth(int(from - 1))})
	}
}
