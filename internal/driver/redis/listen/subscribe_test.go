package listen

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/testserver"
)

func eachProtocol(t *testing.T, test func(*testing.T, *testserver.Redis, *Listener)) {
	t.Parallel()
	for _, protocol := range []string{"2", "3"} {
		t.Run("RESP"+protocol, func(t *testing.T) {
			r := testserver.NewRedis(t, testserver.RedisOptions{})
			test(t, r, listener(t, r.URL()+"?protocol="+protocol))
		})
	}
}

func wantSubscribers(t *testing.T, l *Listener, channel string, want int64) {
	t.Helper()
	if got, err := l.Subscribers(t.Context(), channel); got != want || err != nil {
		t.Errorf("Subscribers(%q) = %d, %v; want %d", channel, got, err, want)
	}
}

func TestSubscribersShareASubscription(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *testserver.Redis, l *Listener) {
		a, b, family, star := subscribe(t, l, "c:1"), subscribe(t, l, "c:1"), subscribe(t, l, "c:", ""), subscribe(t, l, "c:*")
		if n := do(t, r, "PUBLISH", "c:1", "\x00\xff"); n != int64(2) {
			t.Errorf("the server has %d subscriptions, want the channel and the pattern", n)
		}
		do(t, r, "PUBLISH", "c:*", "")
		for _, in := range []inbox{a, b, family} {
			in.want("c:1", "\x00\xff")
		}
		family.want("c:*", "")
		star.want("c:*", "")
		wantSubscribers(t, l, "c:1", 2)
		wantSubscribers(t, listener(t, r.URL()), "c:1", 1)
		wantSubscribers(t, l, "c:2", 0)

		a.cancel()
		a.cancel()
		do(t, r, "PUBLISH", "c:1", "later")
		b.want("c:1", "later")
		if len(a.messages) > 0 {
			t.Error("a message came after cancel")
		}
		b.cancel()
		family.cancel()
		eventually(t, "the server to be told", func() bool { return do(t, r, "PUBLISH", "c:1", "") == int64(0) })
	})
}

func TestGapAfterReconnect(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *testserver.Redis, l *Listener) {
		inboxes := []inbox{subscribe(t, l, "c"), subscribe(t, l, "c"), subscribe(t, l, "", "")}
		for i := range 3 {
			do(t, r, "CLIENT", "KILL", "TYPE", "pubsub")
			for _, in := range inboxes {
				in.wantGap()
			}
			do(t, r, "PUBLISH", "c", fmt.Sprint(i))
			for _, in := range inboxes {
				in.want("c", fmt.Sprint(i))
			}
		}
	})
}

// Subscribing races with the last subscriber's leaving.
func TestActiveOnReturn(t *testing.T) {
	eachProtocol(t, func(t *testing.T, _ *testserver.Redis, l *Listener) {
		var wg sync.WaitGroup
		for g := range 4 {
			wg.Go(func() {
				for i := range 150 {
					channel, payload := fmt.Sprint(g%2), fmt.Sprint(g, i)
					got := make(chan driver.Message, 1)
					cancel, err := l.Subscribe(t.Context(), []string{channel}, func(m driver.Message) {
						if m.Gap || m.Payload == payload {
							got <- m
						}
					})
					check(t, err)
					check(t, l.client.Do(t.Context(), l.client.B().Publish().Channel(channel).Message(payload).Build()).Error())
					if receive(t, "its own message", got).Gap {
						t.Error("a gap without cause")
					}
					cancel()
				}
			})
		}
		wg.Wait()
		eventually(t, "the feeds to go", func() bool {
			l.channels.mu.Lock()
			defer l.channels.mu.Unlock()
			return len(l.channels.feeds) == 0
		})
	})
}

func TestRefusedChannelHarmsNoOther(t *testing.T) {
	t.Parallel()
	r := testserver.NewRedis(t, testserver.RedisOptions{Users: []string{"ada on >secret &a &b +@all"}})
	l := listener(t, "redis://ada:secret@"+r.Addr)
	a, b := subscribe(t, l, "a"), subscribe(t, l, "b")
	if _, err := l.Subscribe(t.Context(), []string{"c"}, func(driver.Message) {}); err == nil || !strings.Contains(err.Error(), "NOPERM") {
		t.Errorf("Subscribe: %v", err)
	}
	do(t, r, "PUBLISH", "a", "1")
	a.want("a", "1")

	do(t, r, "ACL", "SETUSER", "ada", "resetchannels", "&a") // closes the connection
	a.wantGap()
	do(t, r, "PUBLISH", "a", "2")
	a.want("a", "2")
	do(t, r, "ACL", "SETUSER", "ada", "&b")
	b.wantGap()
	do(t, r, "PUBLISH", "b", "3")
	b.want("b", "3")
}
