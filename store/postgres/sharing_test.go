package postgres_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testserver"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/postgres"
)

func incrAll(ids []int) tyke.Action {
	return tyke.ForEach(ids, func(id int) tyke.Command[int] { return counter(id).Incr(1) })
}

// The steps name their keys in any order, and some are large enough to lock the
// whole schema. A deadlock would fail one of them.
func TestRivalsNeitherDeadlockNorLoseWrites(t *testing.T) {
	const keys, rivals, rounds = 100, 8, 30
	address := newSchema(t)
	var all sync.WaitGroup
	var want [keys]int
	for rival := range rivals {
		db, random := open(t, address), mathrand.New(mathrand.NewPCG(1, uint64(rival)))
		var steps []tyke.Action
		for range rounds {
			ids := random.Perm(keys)[:1+random.IntN(80)]
			for _, id := range ids {
				want[id]++
			}
			steps = append(steps, incrAll(ids))
		}
		all.Go(func() {
			for _, step := range steps {
				equal(t, "a step's error", step.Do(t.Context(), db), nil)
			}
		})
	}
	all.Wait()
	got := must(tyke.Each(upTo(keys), func(id int) tyke.Query[int] { return counter(id).Get() }).Do(t.Context(), open(t, address)))(t)
	equal(t, "the counts", [keys]int(got), want)
}

func TestOtherKeysAndOtherSchemasDoNotWait(t *testing.T) {
	address := newSchema(t)
	s, neighbour, stranger := openStore(t, address), open(t, address), open(t, newSchema(t))
	check(t, holding(t, s, "v", func() {
		check(t, incr(t, neighbour))
		equal(t, "a read of the locked row", held(t, s), "")
		check(t, incrAll(upTo(200)).Do(t.Context(), stranger))
	}))
}

// The server's lock table has room for about 20,000.
func TestAStepOnAHundredThousandKeys(t *testing.T) {
	ids, db := upTo(100_000), open(t, newSchema(t))
	check(t, incrAll(ids).Do(t.Context(), db))
	check(t, tyke.ForEach(ids, func(id int) tyke.Action { return counter(id).MustEqual(1) }).Do(t.Context(), db))
}

func TestTheClockIsTheServers(t *testing.T) {
	// A function in front of pg_catalog's puts this database's clock a year ahead.
	address := testserver.SharedPostgres(t).NewDatabase(t)
	must(newPool(t, address).Exec(t.Context(), `CREATE FUNCTION public.clock_timestamp() RETURNS timestamptz
		LANGUAGE sql AS $$ SELECT pg_catalog.clock_timestamp() + '8760 hours' $$`))(t)
	present, future := open(t, address), open(t, address+"&search_path=public,pg_catalog")

	if ahead := time.Until(must(tyke.Now(text).Do(t.Context(), future))(t)); (ahead - 8760*time.Hour).Abs() > patience {
		t.Errorf("the clock is %v ahead", ahead)
	}
	check(t, text.Set("v", tyke.ExpireIn(time.Hour)).Do(t.Context(), present))
	check(t, text.MustExist().Do(t.Context(), present))
	check(t, text.MustNotExist().Do(t.Context(), future))
}

func TestNotificationsOnlyWhereSomeoneWaitsOrPublishes(t *testing.T) {
	proxy, address := proxied(t)
	ctx, db := bounded(t), open(t, proxy.URL(address)+unnamed)
	used := []<-chan struct{}{proxy.CutNext(testserver.BeforeRequest, "LISTEN"), proxy.CutNext(testserver.BeforeRequest, "pg_notify")}
	waiter := open(t, address)
	must(news.Subscribe(ctx, waiter))(t)
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	queue.AwaitFront().Go(waiting, waiter)
	eventually(t, "the queue is watched", func() bool {
		return sql(t, "SELECT count(*) FROM "+tableAt(t, address)+" WHERE key = '"+queue.Key()+"'") == "1"
	})

	check(t, tyke.Atomic(counter(0).Incr(1), members.Add(1), text.Set("v", tyke.ExpireIn(time.Hour))).Do(ctx, db))
	for _, sprung := range used {
		select {
		case <-sprung:
			t.Fatal("a write that nobody waits for used LISTEN or NOTIFY")
		default:
		}
	}
	if _, err := queue.PushBack(1).Do(ctx, db); !errors.Is(err, tyke.ErrOutcomeUnknown) {
		t.Errorf("a write that is waited for did not notify: %v", err)
	}
}

func TestMessagesOfAnySize(t *testing.T) {
	sizes := []int{0, 1, 5945, 5946, 5947, 8000, 11_898, 5 << 20}
	if os.Getenv("TYKE_SOAK") != "" {
		sizes = append(sizes, 64<<20)
	}
	address := newSchema(t)
	ctx, db := bounded(t), open(t, address)
	sub := must(news.Subscribe(ctx, open(t, address)))(t)
	for _, size := range sizes {
		message := make([]byte, size)
		rand.Read(message)
		check(t, news.Publish(string(message)).Do(ctx, db))
		if got := must(sub.Next(ctx))(t); got != string(message) {
			t.Errorf("a message of %d bytes came as one of %d", size, len(got))
		}
	}
}

func TestListenURL(t *testing.T) {
	proxy, address := proxied(t)
	db := open(t, address+"&listen_url="+escape(proxy.URL(address)))
	equal(t, "connections before subscribing", proxy.Connections(), 0)
	sub := must(news.Subscribe(t.Context(), db))(t)
	check(t, news.Publish("heard").Do(t.Context(), db))
	equal(t, "the message", must(sub.Next(bounded(t)))(t), "heard")
	equal(t, "connections", proxy.Connections(), 1)
}

// Listening on another database is as deaf as listening through a transaction pooler.
func TestADeafListenerIsReportedAndWaitersPoll(t *testing.T) {
	address := newSchema(t)
	ctx, db := bounded(t), open(t, address+"&listen_url="+escape(testserver.SharedPostgres(t).NewDatabase(t)))
	popped := queue.AwaitFront().Go(ctx, db)
	if _, err := news.Subscribe(ctx, db); !strings.Contains(fmt.Sprint(err), "set listen_url") {
		t.Errorf("subscribing gave %v", err)
	}
	must(queue.PushBack(7).Do(ctx, open(t, address)))(t)
	equal(t, "the element", must(popped.Wait())(t), 7)
}

func TestTheListenerUsesThePoolsHookButNotItsHandler(t *testing.T) {
	config := must(pgxpool.ParseConfig(strings.Replace(testserver.SharedPostgres(t).URL(), "tyke@", "nobody@", 1)))(t)
	config.BeforeConnect = func(_ context.Context, c *pgx.ConnConfig) error {
		c.User = "tyke"
		return nil
	}
	config.ConnConfig.OnNotification = func(*pgconn.PgConn, *pgconn.Notification) { t.Error("the caller's handler was called") }
	pool := must(pgxpool.NewWithConfig(t.Context(), config))(t)
	defer pool.Close()
	s := must(postgres.New(t.Context(), pool, postgres.Schema(rand.Text())))(t)
	defer s.Close()
	must(s.(store.Shared).Listen(t.Context(), func(string) {}, func() {}))(t)()
}

// Releases that differed in these would neither exclude nor hear each other.
func TestLocksAndChannelArePinned(t *testing.T) {
	address := testserver.SharedPostgres(t).NewDatabase(t)
	s, conn := openStore(t, address), must(pgx.Connect(t.Context(), address))(t)
	defer conn.Close(t.Context())
	var locks string
	check(t, holding(t, s, "v", func() {
		check(t, conn.QueryRow(t.Context(), `SELECT string_agg(concat_ws(' ', classid, objid, mode), ', ' ORDER BY objsubid)
			FROM pg_locks l, pg_database d WHERE locktype = 'advisory' AND l.database = d.oid AND datname = current_database()`).Scan(&locks))
	}))
	equal(t, "the locks", locks, "1923286126 2947134579 ExclusiveLock, 1954114405 1902497783 ShareLock")

	must(conn.Exec(t.Context(), "LISTEN tyke_e2cb9fef3012a22a"))(t)
	check(t, s.Update(t.Context(), nil, func(store.Tx) (store.Batch, error) { return store.Batch{Notices: []string{"hi"}}, nil }))
	equal(t, "the payload", must(conn.WaitForNotification(bounded(t)))(t).Payload, ".0 aGk=")
}
