package conformance_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/internal/testserver"
)

func TestAPlainRedisWriteCausesARerun(t *testing.T) {
	data := testbackend.Redis.New(t)
	n := tyke.Key[tyke.Number[int]](tyke.NewSchema(""), "n")
	var seen []int
	sum, err := tyke.Compute(func(ctx context.Context, r tyke.Reader) (int, tyke.Op, error) {
		x, err := n.Get().Do(ctx, r)
		if seen = append(seen, x); err == nil && len(seen) == 1 {
			_, err = testserver.SharedRedis(t).Do("SET", data.Prefix+":n", "41")
		}
		return x + 1, n.Set(x + 1), err
	}).Do(t.Context(), data.Open(t))
	if err != nil || sum != 42 || !slices.Equal(seen, []int{0, 41}) {
		t.Errorf("the runs saw %v and gave %d, %v; want [0 41] and 42", seen, sum, err)
	}
}

func TestAFlushedScriptCacheLosesAndRepeatsNothing(t *testing.T) {
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	db := testbackend.Backend{Name: "redis", URL: func(testing.TB) string { return server.URL() }}.New(t).Open(t)
	s := tyke.NewSchema("")
	n, log := tyke.Key[tyke.Number[int]](s, "n"), tyke.Key[tyke.List[int]](s, "log")
	step := tyke.Atomic(n.Incr(1), log.PushBack(1))
	const rounds, callers = 20, 8
	for range rounds {
		if _, err := server.Do("SCRIPT", "FLUSH"); err != nil {
			t.Fatal(err)
		}
		var futures []*tyke.Future[struct{}]
		for i := range callers {
			futures = append(futures, []tyke.Action{step, tyke.Pipeline(n.AtLeast(0), n.Get(), step)}[i%2].Go(t.Context(), db))
		}
		for _, f := range futures {
			if _, err := f.Wait(); err != nil {
				t.Fatal(err)
			}
		}
	}
	const steps = rounds * callers
	if err := tyke.Atomic(n.MustEqual(steps), tyke.MustCount(log.Len(), steps, steps)).Do(t.Context(), db); err != nil {
		t.Errorf("%d steps were not each applied once: %v", steps, err)
	}
}

func TestEachDatabaseHasItsOwnChannels(t *testing.T) {
	if testserver.IsKvrocks() {
		t.Skip("Kvrocks has one database")
	}
	ctx, server := t.Context(), testserver.NewRedis(t, testserver.RedisOptions{})
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{server.Addr}, SelectDB: 1, DisableCache: true})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	room := tyke.Key1[int, tyke.Channel[int]](tyke.NewSchema(""), "room:<id>")
	at := func(database string) tyke.Backend { return tyke.URL("redis://" + server.Addr + "/" + database) }
	var (
		dbs  []*tyke.DB
		subs []*tyke.Subscription[tyke.Message[int, int]]
	)
	for _, backend := range []tyke.Backend{at("0"), at("1"), at("2"), tyke.Redis(client)} {
		db, err := tyke.New(ctx, backend)
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		sub, errAll := tyke.SubscribeAll(ctx, db, room)
		_, errOne := room(7).Subscribe(ctx, db)
		if err := errors.Join(errAll, errOne); err != nil {
			t.Fatal(err)
		}
		dbs, subs = append(dbs, db), append(subs, sub)
	}
	for i, want := range []int{1, 2, 1} {
		var n int
		if err := tyke.Atomic(room(7).Publish(i), room(7).Subscribers().Into(&n)).Do(ctx, dbs[i]); err != nil || n != want {
			t.Errorf("database %d has %d subscribers, %v; want %d", i, n, err, want)
		}
	}
	for i, want := range []int{0, 1, 2, 1} {
		if m, err := subs[i].Next(ctx); err != nil || m.Params != 7 || m.Value != want {
			t.Errorf("DB %d first heard %v, %v; want the message of database %d", i, m, err, want)
		}
	}
	if _, err := server.Do("PUBLISH", "__db2__:room:8", "9"); err != nil {
		t.Fatal(err)
	}
	if m, err := subs[2].Next(ctx); err != nil || m.Params != 8 {
		t.Errorf("under the documented name, it heard %v, %v", m, err)
	}
}
