package redis_test

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testserver"
)

// tagOn returns a tag that starts with name, and whose slot is on a shard.
func tagOn(t *testing.T, c *testserver.Cluster, shard int, name string) string {
	t.Helper()
	for n := 0; ; n++ {
		tag := name + strconv.Itoa(n)
		got, err := c.Shard(tag)
		if ok(t, err); got == shard {
			return tag
		}
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	c := testserver.NewCluster(t, testserver.ClusterOptions{})
	for name, test := range map[string]func(*testing.T, *testserver.Cluster, *tyke.DB){
		"a step across slots is refused":       refusesAcrossSlots,
		"pipelines and Each fan out":           fansOut,
		"a stalled node holds up only its own": outlivesAStalledNode,
		"a migration delays only what it must": servesDuringAMigration,
		"a migration splits no step":           splitsNoStep,
	} {
		t.Run(name, func(t *testing.T) { test(t, c, open(t, c.URL())) })
	}
}

func refusesAcrossSlots(t *testing.T, _ *testserver.Cluster, db *tyke.DB) {
	s := tyke.NewSchema("")
	name, age := tyke.Key[tyke.Value[int]](s, "user:7:name"), tyke.Key[tyke.Value[int]](s, "user:7:age")
	err := tyke.Atomic(name.Set(1), age.Set(1)).Do(t.Context(), db)
	is(t, err, tyke.ErrCrossSlot)
	for _, text := range []string{"user:7:name", "user:7:age", "user:{7}:name"} {
		mentions(t, err, text)
	}
	want(t, db, name.Exists(), false)
}

func fansOut(t *testing.T, c *testserver.Cluster, db *tyke.DB) {
	tags := upTo(1000, func(n int) string { return "fan" + strconv.Itoa(n) })
	var ops []tyke.Op
	for n := range 2 {
		for _, tag := range tags {
			ops = append(ops, tyke.Atomic(counter(tag).MustEqual(int32(n)), counter(tag).Incr(1)), value(tag, 0).Set(n))
		}
	}
	for _, node := range c.Nodes {
		admin(t, node, "SCRIPT", "FLUSH")
		admin(t, node, "CONFIG", "RESETSTAT")
	}
	ok(t, tyke.Pipeline(ops...).Do(t.Context(), db))
	for _, node := range c.Nodes {
		if n := calls(t, node, "eval"); n != 1 {
			t.Errorf("%s got the script's text %d times", node.Addr, n)
		}
	}
	got, err := tyke.Each(tags, func(tag string) tyke.Query[int] { return value(tag, 0).Get() }).Do(t.Context(), db)
	if ok(t, err); !slices.Equal(got, slices.Repeat([]int{1}, len(tags))) {
		t.Errorf("got %v", got)
	}
}

func outlivesAStalledNode(t *testing.T, c *testserver.Cluster, _ *tyke.DB) {
	db := open(t, c.URL()+"?timeout=1h")
	stalled, healthy := tagOn(t, c, 1, "stall"), tagOn(t, c, 2, "stall")
	admin(t, c.Nodes[1], "CLIENT", "PAUSE", "600000", "WRITE")
	var stuck sync.WaitGroup
	for n := range 100 {
		stuck.Go(func() { is(t, value(stalled, n).Set(n).Do(t.Context(), db), nil) })
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		is(t, value(healthy, n).Set(n).Do(ctx, db), nil)
		cancel()
	}
	admin(t, c.Nodes[1], "CLIENT", "UNPAUSE")
	stuck.Wait()
}

func servesDuringAMigration(t *testing.T, c *testserver.Cluster, db *tyke.DB) {
	const tag, stays, moved, absent = "migrating", 0, 1, 2
	do(t, db, value(tag, stays).Set(0), value(tag, moved).Set(0), counter(tag).Incr(1))
	m, err := c.BeginMigration(tag)
	ok(t, err)
	ok(t, m.Move(value(tag, moved).Key(), counter(tag).Key()))
	began := time.Now()
	both := tyke.Atomic(value(tag, stays).Set(1), list(tag).PushBack(1)).Go(t.Context(), db)

	var callers sync.WaitGroup
	for i := range 30 {
		callers.Go(func() {
			key := value(tag, []int{stays, moved, absent + i}[i%3])
			for range 10 {
				is(t, key.Set(1).Do(t.Context(), db), nil)
				want(t, db, key.Get(), 1)
				is(t, tyke.Atomic(counter(tag).Incr(1)).Do(t.Context(), db), nil)
			}
		})
	}
	callers.Wait()
	ok(t, tyke.Pipeline(value(tag, moved).Set(2), value(tag, stays).Set(2), value(tag, moved).Set(3), counter(tag).Incr(1)).Do(t.Context(), db))
	want(t, db, value(tag, moved).Get(), 3)
	want(t, db, counter(tag).Get(), 302)

	time.Sleep(3*time.Second - time.Since(began)) // longer than other refusals are retried
	ok(t, m.Finish())
	_, err = both.Wait()
	ok(t, err)
	want(t, db, list(tag).Len(), 1)
}

// Within a script, Redis refuses a key of a migrating slot as soon as it is deleted.
func splitsNoStep(t *testing.T, c *testserver.Cluster, db *tyke.DB) {
	const tag = "emptied"
	do(t, db, list(tag).PushBack(1))
	m, err := c.BeginMigration(tag)
	ok(t, err)
	step := tyke.Atomic(list(tag).PopFront(), list(tag).PushBack(2)).Go(t.Context(), db)
	time.Sleep(100 * time.Millisecond)
	ok(t, m.Finish())
	_, err = step.Wait()
	ok(t, err)
	want(t, db, list(tag).Front(), 2)
}

func TestClusterChangesUnderLoad(t *testing.T) {
	t.Parallel()
	c := testserver.NewCluster(t, testserver.ClusterOptions{Replicas: true})
	db, idle := open(t, c.URL()), open(t, c.URL())
	scanned := tyke.Key1[int, tyke.Value[int]](tyke.NewSchema(""), "scanned:<n>")
	ok(t, tyke.Pipeline(upTo(100, func(n int) tyke.Op { return scanned(n).Set(n) })...).Do(t.Context(), db))
	scans := func() {
		t.Helper()
		found := map[int]bool{}
		for n, err := range scanned.Scan(t.Context(), idle) {
			ok(t, err)
			found[n] = true
		}
		if len(found) != 100 {
			t.Errorf("a scan found %d keys of 100", len(found))
		}
	}
	sub, err := news.Subscribe(t.Context(), db)
	ok(t, err)
	l := startLoad(t, db)

	for _, tag := range []string{bank, "0", "1-piped", "2-plain"} {
		ok(t, c.Migrate(tag))
		l.resumes()
	}
	hears(t, db, sub, 1)
	shard, err := c.Shard(bank)
	ok(t, err)
	ok(t, c.Failover(shard))
	hears(t, db, sub, 2)
	scans()
	l.audit()

	l = startLoad(t, open(t, c.URL(), tyke.Prefix("second")))
	l.losing(func() {
		primary, err := c.Primary(shard)
		ok(t, err)
		primary.Stop()
		ok(t, c.Settle())
	})
	hears(t, db, sub, 3)
	l.audit()

	c.Nodes[3+(shard+1)%3].Stop() // a replica
	scans()
}
