package postgres_test

import (
	"context"
	"math"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
)

func TestRoundTrips(t *testing.T) {
	proxy, address := proxied(t)
	ctx, db := t.Context(), open(t, proxy.URL(address)+"&pool_max_conns=1")
	board := tyke.Key[tyke.SortedSet[int]](app, "board")
	check(t, tyke.Atomic(members.Add(upTo(1000)...), queue.PushBack(upTo(1000)...),
		tyke.ForEach(upTo(1000), func(i int) tyke.Command[bool] { return board.Add(i, float64(i)) })).Do(ctx, db))

	for name, c := range map[string]struct {
		op   tyke.Op
		want int
	}{
		"get":                   {counter(0).Get(), 1},
		"get 1,000 keys":        {tyke.Each(upTo(1000), func(id int) tyke.Query[int] { return counter(id).Get() }), 1},
		"member of a large set": {members.Contains(500), 1},
		"all of a large set":    {members.Get(), 1},
		"top ten":               {board.Range(tyke.Top(10)), 1},
		"set":                   {counter(-1).Set(1), 1},
		"set with an expiry":    {text.Set("v", tyke.ExpireIn(time.Hour)), 2},
		"increment 1,000 keys":  {incrAll(upTo(1000)), 2},
		"add to a large set":    {members.Add(-1), 2},
		"add 500 neighbours":    {members.Add(upTo(1000)[500:]...), 2},
		"push to a long list":   {queue.PushBack(1), 2},
		"pop from a long list":  {queue.PopFront(), 2},
		"change a score":        {board.Incr(5, 1), 3},
		"publish":               {news.Publish("m"), 2},
		"all of those at once":  {tyke.Atomic(text.Set("v"), members.Remove(1), queue.PopFront(), board.Incr(5, 1), news.Publish("m")), 3},
		"transaction": {tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
			n, err := counter(0).Get().Do(ctx, r)
			return counter(1).Set(n), err
		}), 3},
	} {
		// Preparing a statement adds one, as may the reclaimer at any moment.
		least := math.MaxInt
		for range 6 {
			before := proxy.RoundTrips()
			check(t, tyke.Atomic(c.op).Do(ctx, db))
			least = min(least, proxy.RoundTrips()-before)
		}
		equal(t, name, least, c.want)
	}
}

func TestConcurrentCallersShareRoundTrips(t *testing.T) {
	const callers = 200
	proxy, address := proxied(t)
	db := open(t, proxy.URL(address))
	check(t, incr(t, db))
	proxy.SetDelay(10 * time.Millisecond)
	before := proxy.RoundTrips()
	var all sync.WaitGroup
	for id := range callers {
		all.Go(func() {
			equal(t, "a write's error", counter(id).Set(id).Do(t.Context(), db), nil)
			equal(t, "a read's error", counter(id).MustEqual(id).Do(t.Context(), db), nil)
		})
	}
	all.Wait()
	if trips := proxy.RoundTrips() - before; trips > callers {
		t.Errorf("%d writes and as many reads took %d round trips", callers, trips)
	}
}

// A plan that is made for a tiny table is kept while the table grows.
func TestNoStatementScansTheTable(t *testing.T) {
	address := newSchema(t)
	table := tableAt(t, address)
	check(t, open(t, address).Close())
	sql(t, "VACUUM ANALYZE "+table)
	ctx, db := t.Context(), open(t, address)
	const rounds = 20
	for range rounds {
		check(t, tyke.Atomic(text.Set("v"), counter(0).Incr(1), queue.PushBack(upTo(200)...)).Do(ctx, db))
		check(t, tyke.Atomic(text.Delete(), queue.PopBack()).Do(ctx, db))
		equal(t, "the back", must(queue.Back().Do(ctx, db))(t), 198)
	}
	check(t, db.Close())
	stat := func(what string) string {
		return sql(t, "SELECT "+what+" FROM pg_stat_user_tables WHERE relid = '"+table+"'::regclass")
	}
	eventually(t, "the statistics are in", func() bool { return stat("n_tup_del") == strconv.Itoa(rounds) })
	equal(t, "rows read by sequential scans", stat("seq_tup_read"), "0")
}

func TestTheTableStaysLevel(t *testing.T) {
	// A server of its own, so that no other test's snapshot keeps dead rows.
	address := newServer(t, "-c", "autovacuum=off").URL()
	ctx, db, pool := t.Context(), open(t, address), newPool(t, address)
	level := func(what string, round func()) {
		var sizes [3]int
		for i := range sizes {
			for range 4 {
				round()
			}
			check(t, pool.QueryRow(ctx, "SELECT pg_total_relation_size('tyke.tyke_rows')").Scan(&sizes[i]))
		}
		if t.Logf("%s: %v bytes", what, sizes); sizes[2] > sizes[0]*5/4 {
			t.Errorf("%s make the table grow", what)
		}
	}

	const keys, stride = 2000, 20
	check(t, incrAll(upTo(keys)).Do(ctx, db))
	level("overwrites, with no vacuum,", func() {
		for first := range stride {
			check(t, tyke.ForEach(upTo(keys/stride), func(i int) tyke.Command[int] { return counter(first + i*stride).Incr(1) }).Do(ctx, db))
		}
	})
	must(queue.PushBack(upTo(keys)...).Do(ctx, db))(t)
	level("a queue's elements, with vacuum,", func() {
		check(t, tyke.Atomic(queue.PushBack(upTo(keys)...), queue.PopManyFront(keys)).Do(ctx, db))
		must(pool.Exec(ctx, "VACUUM tyke.tyke_rows"))(t)
	})
}
