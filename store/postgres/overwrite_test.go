package postgres_test

import (
	"errors"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/stores"
	"github.com/tyke-kv/tyke/internal/testserver"
	"github.com/tyke-kv/tyke/store"
)

func TestOverwriteLeavesTheRestToAnUpdate(t *testing.T) {
	s := openStore(t, newSchema(t))
	overwrite := func(value string) bool {
		done := make([]bool, 2)
		check(t, s.(stores.Overwriter).Overwrite(bounded(t), []store.Row{{Key: "k", Value: value}, {Key: "free", Value: "v"}}, done))
		equal(t, "the row beside it", done[1], true)
		return done[0]
	}
	equal(t, "an absent row", overwrite("a1"), true)
	equal(t, "a row that begins otherwise", overwrite("b2"), false)
	equal(t, "the row", held(t, s), "a1")
	check(t, holding(t, s, "a3", func() { equal(t, "a locked row", overwrite("a4"), false) }))
	equal(t, "a row that begins alike", overwrite("a5"), true)
	equal(t, "the row", held(t, s), "a5")
}

func TestALoneSetSurvivesACrashOfTheServer(t *testing.T) {
	t.Parallel()
	server := newServer(t, "-c", "synchronous_commit=off", "-c", "wal_writer_delay=10s")
	ctx, db := bounded(t), open(t, server.URL())
	check(t, counter(0).Set(7).Do(ctx, db))
	server.Stop()
	check(t, server.Start())
	equal(t, "the number", count(t, db), 7)
}

func TestALoneSetOnALostConnection(t *testing.T) {
	proxy, address := proxied(t)
	ctx, db := bounded(t), open(t, proxy.URL(address)+unnamed)
	check(t, counter(0).Set(1).Do(ctx, db))
	proxy.CutAll()
	eventually(t, "the connections are closed", func() bool { return proxy.Connections() == 0 })
	time.Sleep(50 * time.Millisecond)
	check(t, counter(0).Set(2).Do(ctx, db))

	proxy.CutNext(testserver.BeforeReply, "COMMIT\x00")
	if err := counter(0).Set(3).Do(ctx, db); !errors.Is(err, tyke.ErrOutcomeUnknown) {
		t.Errorf("a lost reply gave %v", err)
	}
}
