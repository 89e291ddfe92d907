package engine

import (
	"context"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/bolt"
	"github.com/tyke-kv/tyke/store/memory"
)

func expire(key string, millis int64) command {
	return command{Op: driver.Expire, Key: key, N: millis, Flags: driver.FromNow}
}

func expiring(c command, mode driver.ExpiryMode, millis int64, parts ...string) command {
	c.Expiry, c.Extra = driver.Expiry{Mode: mode, Millis: millis}, &driver.Extra{Parts: parts}
	return c
}

// lifetime returns a key's deadline in milliseconds after the epoch, or -1 or -2.
func (c client) lifetime(key string) int64 {
	deadline := c.do(command{Op: driver.Deadline, Key: key}).Int
	if deadline < 0 {
		return deadline
	}
	return deadline - epoch.UnixMilli()
}

func TestDeadlines(t *testing.T) {
	var clock clock
	c := open(t, memory.New(clock.now))
	add := command{Op: driver.SAdd, Key: "b", Args: []string{"x"}}

	c.do(expiring(set("a", "1"), driver.Keep, 100, "a", "b"))
	clock.advance(30 * time.Millisecond)
	c.do(expiring(set("a", "2"), driver.Keep, 100, "a", "b"), expiring(add, driver.Keep, 100, "a", "b"))
	equal(t, "a kept deadline", c.lifetime("a"), 100)
	equal(t, "a part written later", c.lifetime("b"), 100)

	c.do(expiring(add, driver.Renew, 100, "a", "b", "c"))
	equal(t, "a part renewed by a write that changes nothing", c.lifetime("a"), 130)
	equal(t, "a missing part", c.lifetime("c"), -2)

	c.do(incr("a"))
	equal(t, "after a partial write", c.lifetime("a"), 130)
	c.do(set("a", "1"))
	equal(t, "after a whole write", c.lifetime("a"), -1)
	c.do(expiring(incr("a"), driver.Keep, 100))
	equal(t, "a kept lack of a deadline", c.lifetime("a"), -1)
	equal(t, "expiring now", c.do(expire("a", 0), command{Op: driver.Exists, Key: "a"}).Int, 0)

	clock.advance(99 * time.Millisecond)
	equal(t, "just before the deadline", c.lifetime("b"), 130)
	clock.advance(time.Millisecond)
	equal(t, "at the deadline", c.lifetime("b"), -2)
	equal(t, "a new type in an expired key", c.do(incr("b")).Str, "1")
	equal(t, "its deadline", c.lifetime("b"), -1)

	c.do(command{Op: driver.LPush, Key: "l", Args: []string{"1", "2", "3"}}, expire("l", 70))
	c.do(command{Op: driver.LTrim, Key: "l"}, command{Op: driver.LMove, Key: "l", Extra: &driver.Extra{Keys: []string{"l"}}})
	equal(t, "a list trimmed to one element and rotated", c.lifetime("l"), 200)
	equal(t, "persisting", c.do(command{Op: driver.Persist, Key: "l"}).Int, 1)
	equal(t, "a persisted key", c.lifetime("l"), -1)
}

func TestAFrozenClockStillOrdersSteps(t *testing.T) {
	c := open(t, memory.New(new(clock).now))
	for i := range int64(3000) {
		equal(t, "the step's time", c.do(command{Op: driver.Time}, incr("n"), command{Op: driver.Time}).Int, epoch.UnixMicro()+i)
	}
	c.do(expire("n", 1))
	equal(t, "a deadline, which does not drift", c.lifetime("n"), 1)
}

func TestMoveWhatIsDue(t *testing.T) {
	var clock clock
	c := open(t, memory.New(clock.now))
	c.do(command{Op: driver.ZAdd, Key: "later", Flags: driver.FromNow, Args: []string{"10", "a", "20", "b", "30", "c"}})
	clock.advance(25 * time.Microsecond)
	due := driver.Range{By: driver.ByScore, Min: driver.Bound{Unbounded: true}, Max: driver.Bound{FromNow: true}, Limit: 5}
	moved := c.do(command{Op: driver.ZMove, Key: "ready", Value: "100", Flags: driver.FromNow, Extra: &driver.Extra{Keys: []string{"later"}, Range: due}})
	at := func(micros int64) string { return strconv.FormatInt(epoch.UnixMicro()+micros, 10) }
	equal(t, "the moved members", strings.Join(moved.List, " "), "a "+at(10)+" b "+at(20))
	equal(t, "a new score", c.do(command{Op: driver.ZScore, Key: "ready", Field: "b"}).Str, at(125))
	equal(t, "members left", c.do(command{Op: driver.ZCard, Key: "later"}).Int, 1)
}

func TestUnreadKeysAreFreedInBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProbe(t, store.Volatile, nil)
		c := open(t, p)
		c.fill(3000)
		for _, key := range []string{"hash", "set", "list", "zset"} {
			c.do(expire(key, time.Hour.Milliseconds()))
		}
		for i := range 2000 {
			c.do(expiring(set(nth(i), "v"), driver.Renew, 5000))
		}
		c.do(set("kept", "v"))
		p.largestBatch.Store(0)

		time.Sleep(time.Hour - time.Second)
		equal(t, "the set, before its deadline", c.do(command{Op: driver.SCard, Key: "set"}).Int, 3000)
		time.Sleep(3 * time.Second)
		equal(t, "rows left", len(p.rows()), 1)
		if largest := p.largestBatch.Load(); largest > reclaimRows+2*reclaimKeys {
			t.Errorf("a batch had %d rows", largest)
		}
	})
}

func TestANewGenerationIgnoresGarbage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProbe(t, store.Remote, nil)
		c := open(t, p)
		c.fill(2000)
		p.rowsWritten.Store(0)
		c.do(command{Op: driver.Delete, Key: "hash", Extra: &driver.Extra{Keys: []string{"set", "list", "zset"}}})
		equal(t, "rows written by the deletion: a head and a due row each", p.rowsWritten.Load(), 8)

		c.fill(200)
		for range 2 {
			equal(t, "members", len(c.do(command{Op: driver.SMembers, Key: "set"}).List), 200)
			equal(t, "an old member", c.do(command{Op: driver.SIsMember, Key: "set", Field: nth(500)}).Int, 0)
			time.Sleep(3 * time.Second)
		}
		fresh := newProbe(t, store.Remote, nil)
		open(t, fresh).fill(200)
		equal(t, "rows left", len(p.rows()), len(fresh.rows()))
	})
}

func TestARenewedKeyIsNeverMissing(t *testing.T) {
	for name, found := range map[string]func(client) bool{
		"by a read": func(c client) bool { return !c.do(get("lease")).Nil },
		"by a scan": func(c client) (found bool) {
			c.must(c.Scan(c.t.Context(), []string{"l", ""}, func(keys []string) bool { found = keys[0] == "lease"; return true }))
			return found
		},
	} {
		for _, kind := range []store.Kind{store.Local, store.Remote} {
			synctest.Test(t, func(t *testing.T) {
				file, err := bolt.Open(t.Context(), filepath.Join(t.TempDir(), "db")) // its Views pass a commit
				if err != nil {
					t.Fatal(err)
				}
				p := &probe{Store: file, t: t, kind: kind}
				c := open(t, p)
				c.do(expiring(set("lease", "mine"), driver.Renew, 100))
				p.beforeCommit = func(context.Context, store.Batch) error { time.Sleep(150 * time.Millisecond); return nil }

				renewed := make(chan error, 1)
				go func() { renewed <- c.try(t.Context(), expire("lease", 600)) }()
				time.Sleep(120 * time.Millisecond)
				equal(t, "found while the renewal commits, "+name, found(c), true)
				c.must(<-renewed)
				time.Sleep(600 * time.Millisecond)
				equal(t, "found after the new deadline, "+name, found(c), false)
			})
		}
	}
}

func TestDamageDoesNotStopReclamation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProbe(t, store.Volatile, nil)
		c := open(t, p)
		c.fill(3000)
		c.do(expire("set", 100), command{Op: driver.Delete, Key: "hash", Extra: &driver.Extra{Keys: []string{"list", "zset"}}})
		for i := range 600 {
			c.do(expiring(set(nth(i), "v"), driver.Renew, 100))
		}
		damage := []store.Write{{Key: nth(0)}, {Key: nth(300)}, {Key: duePrefix + "\x00"}}
		c.must(p.Update(t.Context(), nil, func(store.Tx) (store.Batch, error) { return store.Batch{Writes: damage}, nil }))

		time.Sleep(5 * time.Second)
		equal(t, "rows left: the damaged ones, and the due rows of two", len(p.rows()), 5)
	})
}
