package listen

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/testserver"
)

func primaryOf(t *testing.T, c *testserver.Cluster, key string) *testserver.Redis {
	t.Helper()
	shard, err := c.Shard(key)
	check(t, err)
	primary, err := c.Primary(shard)
	check(t, err)
	return primary
}

// wantWatchOn watches key until node has been read, which shows that the watch
// is there, and then wants a write to wake it.
func wantWatchOn(t *testing.T, l *Listener, node *testserver.Redis, key string, write func()) {
	t.Helper()
	do(t, node, "CONFIG", "RESETSTAT")
	woken := watch(t, l, key)
	wantReads(t, node, 1)
	write()
	receive(t, "a wake", woken)
}

// subscribedNode returns the node that holds the one subscription to channel.
func subscribedNode(t *testing.T, c *testserver.Cluster, channel string) (found *testserver.Redis) {
	t.Helper()
	eventually(t, "a subscription", func() bool {
		for _, node := range c.Nodes {
			if node.Running() && do(t, node, "PUBSUB", "NUMSUB", channel).([]any)[1] == int64(1) {
				found = node
			}
		}
		return found != nil
	})
	return found
}

func TestClusterResharding(t *testing.T) {
	t.Parallel()
	c := testserver.NewCluster(t, testserver.ClusterOptions{})
	l := listener(t, c.URL()+"?addr="+c.Nodes[1].Addr) // since one node will be taken out
	in := subscribe(t, l, "c")
	for i := range 10 {
		key := fmt.Sprint(i)
		node := primaryOf(t, c, key)
		wantWatchOn(t, l, node, key, func() { do(t, node, "SET", key, "") })
	}
	for _, node := range c.Nodes {
		if clients := do(t, node, "CLIENT", "LIST").(string); strings.Count(clients, "flags=t") != 1 {
			t.Errorf("want one tracking connection in\n%s", clients)
		}
	}
	takeTurns(t, l, "turn", 200)

	// The old node says nothing of a missing key whose slot leaves.
	missing := watch(t, l, "{0}missing")
	m, err := c.BeginMigration("0")
	check(t, err)
	receive(t, "a wake as the slot starts to move", missing)
	wantWatchOn(t, l, m.To, "{0}new", func() {
		check(t, l.client.Do(t.Context(), l.client.B().Set().Key("{0}new").Value("").Build()).Error())
	})
	present := watch(t, l, "0")
	check(t, m.Finish())
	receive(t, "a wake as the key moves", present)
	wantWatchOn(t, l, m.To, "{0}after", func() { do(t, m.To, "SET", "{0}after", "") })

	for _, node := range c.Nodes {
		do(t, node, "PUBLISH", "c", node.Addr)
		in.want("c", node.Addr)
	}
	for range 5 {
		subscribe(t, listener(t, c.URL()), "c")
	}
	wantSubscribers(t, l, "c", 6)

	// A node that is taken out keeps its connections, and hears nothing more.
	in = subscribe(t, l, "d")
	leaving := subscribedNode(t, c, "d")
	do(t, leaving, "FLUSHALL")
	do(t, leaving, "CLUSTER", "RESET", "HARD")
	in.wantGap()
	for _, node := range c.Nodes {
		if node != leaving {
			do(t, node, "PUBLISH", "d", "m")
			in.wantAfterGaps("d", "m")
		}
	}
}

func TestClusterFailover(t *testing.T) {
	t.Parallel()
	c := testserver.NewCluster(t, testserver.ClusterOptions{Replicas: true})
	l := listener(t, c.URL())
	in := subscribe(t, l, "c")
	shard, err := c.Shard("k")
	check(t, err)

	woken := watch(t, l, "k")
	check(t, c.Failover(shard))
	receive(t, "a wake by the planned failover", woken)
	primary := primaryOf(t, c, "k")
	wantWatchOn(t, l, primary, "k", func() { do(t, primary, "SET", "k", "") })

	woken = watch(t, l, "k")
	primary.Stop()
	receive(t, "a wake by the crash", woken)
	in.wantGap() // whichever node it was on
	check(t, c.Settle())
	primary = primaryOf(t, c, "k")
	wantWatchOn(t, l, primary, "k", func() { do(t, primary, "SET", "k", "") })

	// A message may yet fall in a gap.
	eventually(t, "a message", func() bool {
		do(t, primary, "PUBLISH", "c", "m")
		return !receive(t, "a message or a gap", in.messages).Gap
	})
	eventually(t, "a count", func() bool {
		n, err := l.Subscribers(t.Context(), "c")
		return n == 1 && err == nil
	})
}

func TestNoShortCountWhileANodeIsDown(t *testing.T) {
	t.Parallel()
	c := testserver.NewCluster(t, testserver.ClusterOptions{})
	l := listener(t, c.URL())
	c.Nodes[1].Stop()
	if n, err := l.Subscribers(t.Context(), "c"); !errors.Is(err, driver.ErrUnavailable) {
		t.Errorf("counted %d, %v", n, err)
	}
}

func TestViewOfAPartition(t *testing.T) {
	const whole = `a 127.0.0.1:1@2 myself,master - 0 100 1 connected 0-5460
b 127.0.0.1:3@4 master - 0 100 2 connected 5461-10922
c 127.0.0.1:5@6 master - 0 100 3 connected 10923-16383
d 127.0.0.1:7@8 slave,nofailover c 0 100 3 connected
`
	v := parseView(whole)
	if later := parseView(strings.ReplaceAll(whole, "0 100", "150 200")); later != v || !v.joined {
		t.Errorf("views of a healthy cluster: %+v, %+v", v, later)
	}
	if cut := parseView(strings.ReplaceAll(whole, " master", " master,fail?")); cut.joined || cut.peers != "a d" || cut.layout == v.layout {
		t.Errorf("view from the minority: %+v", cut)
	}
}

func FuzzParseView(f *testing.F) {
	f.Add("a 127.0.0.1:1@2 myself,master - 0 100 1 connected 0-5460 [7->-b]\nshort\n")
	f.Fuzz(func(t *testing.T, nodes string) {
		if v := parseView(nodes); v.joined && v.peers == "" {
			t.Errorf("joined without a peer: %+v", v)
		}
	})
}
