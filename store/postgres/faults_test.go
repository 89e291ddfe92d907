package postgres_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testserver"
	"github.com/tyke-kv/tyke/store"
)

// unnamed makes a request carry its SQL, for the proxy to find.
const unnamed = "&default_query_exec_mode=exec"

func TestALostConnection(t *testing.T) {
	for name, c := range map[string]struct {
		cut     testserver.Cut
		at      string
		want    error
		applied int
	}{
		"before the locks is retried":      {testserver.BeforeRequest, "BEGIN", nil, 1},
		"with the locks held is retried":   {testserver.BeforeReply, "BEGIN", nil, 1},
		"before the commit is not retried": {testserver.BeforeRequest, "COMMIT\x00", tyke.ErrOutcomeUnknown, 0},
		"within the commit is not retried": {testserver.MidRequest, "COMMIT\x00", tyke.ErrOutcomeUnknown, 0},
		"after the commit is not retried":  {testserver.BeforeReply, "COMMIT\x00", tyke.ErrOutcomeUnknown, 1},
	} {
		t.Run(name, func(t *testing.T) {
			proxy, address := proxied(t)
			db := open(t, proxy.URL(address)+unnamed)
			cut := proxy.CutNext(c.cut, c.at)
			if err := incr(t, db); !errors.Is(err, c.want) {
				t.Errorf("got the error %v, want %v", err, c.want)
			}
			<-cut
			equal(t, "the next increment", must(counter(0).Incr(1).Do(t.Context(), db))(t), c.applied+1)
		})
	}
}

func TestAReadIsRetriedWithinABound(t *testing.T) {
	proxy, address := proxied(t)
	db := open(t, proxy.URL(address)+unnamed+"&pool_max_conns=2")
	check(t, incr(t, db))
	proxy.CutNext(testserver.BeforeReply, counter(0).Key())
	equal(t, "the count", count(t, db), 1)

	for range 3 {
		proxy.CutNext(testserver.BeforeReply, counter(0).Key())
	}
	_, err := counter(0).Get().Do(t.Context(), db)
	refused(t, err, tyke.ErrUnavailable)
}

func TestACrashOfTheServer(t *testing.T) {
	t.Parallel()
	// Left to these settings, the server would lose the last ten seconds.
	server := newServer(t, "-c", "synchronous_commit=off", "-c", "wal_writer_delay=10s")
	ctx, db, other := bounded(t), open(t, server.URL()), open(t, server.URL())
	sub := must(news.Subscribe(ctx, other))(t)
	waiter := open(t, server.URL())
	popped := queue.AwaitFront().Catch(func(err error) (int, error) {
		for errors.Is(err, tyke.ErrUnavailable) || errors.Is(err, tyke.ErrOutcomeUnknown) { // it looked during the crash
			var element int
			if element, err = queue.AwaitFront().Do(ctx, waiter); err == nil {
				return element, nil
			}
		}
		return 0, err
	}).Go(ctx, waiter)
	for range 20 {
		check(t, incr(t, db))
	}

	server.Stop()
	refused(t, incr(t, other), tyke.ErrUnavailable)
	check(t, server.Start())

	equal(t, "the first call afterwards", must(counter(0).Incr(1).Do(ctx, db))(t), 21)
	_, err := sub.Next(ctx)
	refused(t, err, tyke.ErrGap)
	check(t, tyke.Atomic(news.Publish("back"), queue.PushBack(7)).Do(ctx, db))
	equal(t, "the message", must(sub.Next(ctx))(t), "back")
	equal(t, "the element", must(popped.Wait())(t), 7)
}

func TestAStalledServer(t *testing.T) {
	t.Parallel()
	proxy, address := proxied(t)
	direct := openStore(t, address)
	address = proxy.URL(address) + "&timeout=1s"
	db, s := open(t, address), openStore(t, address)
	sub := must(news.Subscribe(t.Context(), db))(t)

	check(t, holding(t, s, "prepared", func() {}))
	var resume func()
	err := holding(t, s, "lost", func() { resume = proxy.Stall() })
	if !errors.Is(err, store.ErrOutcomeUnknown) || !strings.Contains(err.Error(), "no answer within 1s") {
		t.Errorf("a commit gave %v", err)
	}
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() { refused(t, incr(t, db), tyke.ErrUnavailable) })
		calls.Go(func() { refused(t, counter(0).MustEqual(0).Do(bounded(t), db), tyke.ErrUnavailable) })
	}
	calls.Go(func() {
		_, err := tyke.Open(bounded(t), address)
		refused(t, err, store.ErrUnavailable)
	})
	calls.Go(func() {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		refused(t, s.View(ctx, true, func(tx store.Tx) error { return tx.Read(nil) }), context.DeadlineExceeded)
	})
	calls.Wait()

	// To the server the stalled client is frozen, and must not keep its lock.
	check(t, holding(t, direct, "taken over", func() {}))
	time.Sleep(2 * time.Second) // for the listener to find out
	resume()
	eventually(t, "it recovers", func() bool { return incr(t, db) == nil })
	equal(t, "the row", held(t, direct), "taken over")
	_, err = sub.Next(bounded(t))
	refused(t, err, tyke.ErrGap)
}

func TestASlowStepKeepsItsLocks(t *testing.T) {
	t.Parallel()
	address := newSchema(t)
	slow, impatient := openStore(t, address+"&timeout=4s"), openStore(t, address+"&timeout=1s")
	var attempts int
	check(t, holding(t, slow, "slow", func() {
		attempts++
		refused(t, holding(t, impatient, "impatient", func() {}), store.ErrUnavailable)
		time.Sleep(2 * time.Second) // in all, more than the silence that is allowed
	}))
	equal(t, "attempts", attempts, 1)
	equal(t, "the row", held(t, slow), "slow")
}

func TestAFullDisk(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip(err)
	}
	// Large elements go to a second file, which is made to have no room.
	address := newSchema(t)
	check(t, open(t, address).Close())
	file := filepath.Join(sql(t, "SHOW data_directory"),
		sql(t, "SELECT pg_relation_filepath(reltoastrelid) FROM pg_class WHERE oid = '"+tableAt(t, address)+"'::regclass"))
	check(t, errors.Join(os.Rename(file, file+"_kept"), os.Symlink("/dev/full", file)))

	list := tyke.Key[tyke.List[string]](tyke.NewSchema("full"), "list")
	db, large := open(t, address), strings.Repeat("x", 100_000)
	var callers sync.WaitGroup
	for range 10 {
		callers.Go(func() {
			refused(t, tyke.Atomic(counter(0).Incr(100), list.PushBack(large)).Do(t.Context(), db), tyke.ErrFull)
		})
		callers.Go(func() { equal(t, "a write that fits", incr(t, db), nil) })
	}
	callers.Wait()
	equal(t, "the count", count(t, db), 10)
	check(t, db.Close())

	check(t, os.Rename(file+"_kept", file))
	db = open(t, address)
	equal(t, "the length", must(list.PushBack(large).Do(t.Context(), db))(t), 1)
	equal(t, "the element", must(list.Front().Do(t.Context(), db))(t), large)
}

func TestAStandby(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	db := open(t, server.URL())
	check(t, incr(t, db))
	check(t, os.WriteFile(filepath.Join(must(server.Query("SHOW data_directory"))(t), "standby.signal"), nil, 0o644))
	check(t, server.Restart())

	refused(t, incr(t, db), store.ErrReadOnly)
	equal(t, "the count", count(t, open(t, server.URL())), 1)
	_, err := news.Subscribe(t.Context(), db)
	refused(t, err, store.ErrReadOnly)
	_, err = tyke.Open(t.Context(), server.URL()+"&schema=new")
	refused(t, err, store.ErrReadOnly)

	must(server.Query("SELECT pg_promote()"))(t)
	check(t, incr(t, db))
}
