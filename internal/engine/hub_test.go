package engine

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/memory"
)

func publish(channel, payload string) command {
	return command{Op: driver.Publish, Key: channel, Value: payload}
}

func (c client) subscribe(literals ...string) (inbox *[]driver.Message, cancel func()) {
	inbox = new([]driver.Message)
	cancel, err := c.Subscribe(c.t.Context(), literals, func(m driver.Message) { *inbox = append(*inbox, m) })
	c.must(err)
	return inbox, cancel
}

func (c client) watch(key string) (wakes *atomic.Int64, cancel func()) {
	wakes = new(atomic.Int64)
	cancel, err := c.Watch(c.t.Context(), key, func() { wakes.Add(1) })
	c.must(err)
	return wakes, cancel
}

func (c client) subscribers(channel string) int64 {
	return c.do(command{Op: driver.Subscribers, Key: channel}).Int
}

// nearAndFar runs a test with one engine as both parties, and with two on a shared store.
func nearAndFar(t *testing.T, test func(t *testing.T, p *probe, listener, writer client)) {
	for _, name := range []string{"near", "far"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if p := newProbe(t, store.Local, nil); name == "far" {
					test(t, p, open(t, &peerStore{probe: p}), open(t, &peerStore{probe: p}))
				} else {
					c := open(t, p)
					test(t, p, c, c)
				}
			})
		})
	}
}

func TestMessagesFollowTheirCommit(t *testing.T) {
	nearAndFar(t, func(t *testing.T, p *probe, listener, writer client) {
		long := "room:" + strings.Repeat("\xff", driver.MaxKey-10) + ":news"
		exact, cancel := listener.subscribe(long)
		family, _ := listener.subscribe("room:", ":news")
		equal(t, "subscribers", writer.subscribers(long), 1)

		writer.do(publish(long, "\x00"), publish("room:news", "no match"), publish("room::news", "2"))
		is(t, "a failing step", writer.try(t.Context(), publish(long, "failed"), set("k", "x"), incr("k")), driver.ErrNotNumber)
		p.beforeCommit = func(context.Context, store.Batch) error { return store.ErrFull }
		is(t, "a failing commit", writer.try(t.Context(), publish(long, "refused"), set("k", "x")), driver.ErrFull)
		p.beforeCommit = nil
		cancel()
		synctest.Wait()
		equal(t, "subscribers after cancelling", writer.subscribers(long), 0)
		writer.do(publish(long, "3"))

		want := []driver.Message{{Channel: long, Payload: "\x00"}, {Channel: "room::news", Payload: "2"}, {Channel: long, Payload: "3"}}
		if !slices.Equal(*exact, want[:1]) || !slices.Equal(*family, want) {
			t.Errorf("the channel got %.20v and the family %.20v", *exact, *family)
		}
	})
}

func TestWatch(t *testing.T) {
	nearAndFar(t, func(t *testing.T, p *probe, listener, writer client) {
		key := strings.Repeat("k", 1000)
		wakes, cancel := listener.watch(key)
		equal(t, "a watched key exists", writer.do(command{Op: driver.Exists, Key: key}).Int, 0)
		equal(t, "keys", len(writer.keys("", "")), 0)
		writer.do(set("other", "v"), get(key))
		equal(t, "notices for a key that nobody watches", p.notices.Load(), 0)

		time.Sleep(10 * leaseTime)
		equal(t, "wakes without a write", wakes.Load(), 0)
		writer.do(set(key, "v"))
		equal(t, "wakes", wakes.Load(), 1)
		equal(t, "the key, as scanned", strings.Join(writer.keys("k", ""), ""), key)
		writer.do(command{Op: driver.Delete, Key: key})
		equal(t, "wakes after a deletion", wakes.Load(), 2)

		cancel()
		time.Sleep(leaseTime + 2*time.Second)
		equal(t, "rows once the watch has lapsed", len(p.rows()), 1)
		p.notices.Store(0)
		writer.do(set(key, "v"))
		equal(t, "wakes after cancelling", wakes.Load(), 2)
		equal(t, "notices after cancelling", p.notices.Load(), 0)
	})
}

func TestSubscribersOfOtherProcesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProbe(t, store.Remote, nil)
		doomed := &peerStore{probe: p}
		crashes, closes, stays := open(t, doomed), open(t, &peerStore{probe: p}), open(t, &peerStore{probe: p})
		for _, c := range []client{crashes, crashes, closes, stays} {
			c.subscribe("news")
		}
		time.Sleep(10 * leaseTime)
		equal(t, "subscribers", stays.subscribers("news"), 4)
		closes.must(closes.Close())
		equal(t, "after one engine closed", stays.subscribers("news"), 3)
		doomed.dead.Store(true)
		time.Sleep(leaseTime)
		equal(t, "after one died", stays.subscribers("news"), 1)
	})
}

func TestAGapReachesEveryListener(t *testing.T) {
	s := &peerStore{probe: newProbe(t, store.Remote, nil)}
	c := open(t, s)
	inbox, _ := c.subscribe("news")
	wakes, _ := c.watch("k")
	s.gap()
	equal(t, "told of the gap", slices.Equal(*inbox, []driver.Message{{Gap: true}}), true)
	equal(t, "wakes", wakes.Load(), 1)
}

func TestAWakeSeesTheWrite(t *testing.T) {
	c := open(t, memory.New(nil))
	var seen string
	cancel, err := c.Watch(t.Context(), "k", func() { seen = c.do(get("k")).Str })
	c.must(err)
	defer cancel()
	c.do(set("k", "v"))
	equal(t, "the value when woken", seen, "v")
}
