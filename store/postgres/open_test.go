package postgres_test

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/durability"
	"github.com/tyke-kv/tyke/internal/testserver"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/postgres"
)

func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

func TestManyCreateTheTableAtOnce(t *testing.T) {
	const starters = 8
	for _, isolation := range []string{"read committed", "repeatable read", "serializable"} {
		address := newSchema(t) + "&default_transaction_isolation=" + escape(isolation)
		var all sync.WaitGroup
		for range starters {
			all.Go(func() {
				db, err := tyke.Open(t.Context(), address)
				if err == nil {
					err = incr(t, db)
					db.Close()
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		equal(t, isolation, count(t, open(t, address)), starters)
	}
}

func TestAnySchemaNameStaysText(t *testing.T) {
	address := testserver.SharedPostgres(t).NewDatabase(t)
	pool := newPool(t, address)
	for _, name := range []string{
		"", "public", "Mixed", "mixed", "two words", "a.b", "select", `"; DROP SCHEMA public; --`, `it's \ $1 $$ %d`,
		"línea\n二", strings.Repeat("n", 63),
	} {
		db := open(t, "postgresql"+strings.TrimPrefix(address, "postgres")+"&schema="+escape(name))
		sub := must(news.Subscribe(t.Context(), db))(t)
		check(t, tyke.Atomic(counter(0).Incr(1), members.Add(1), news.Publish(name)).Do(t.Context(), db))
		equal(t, "the count in "+name, count(t, db), 1)
		equal(t, "the message", must(sub.Next(bounded(t)))(t), name)
		check(t, db.Close())

		if name == "" {
			name = "tyke"
		}
		var tables int
		check(t, pool.QueryRow(t.Context(), "SELECT count(*) FROM pg_tables WHERE schemaname::text = $1", name).Scan(&tables))
		equal(t, "tables in "+name, tables, 1)
	}
}

func TestBadURLsAreRefusedWithoutTheirPassword(t *testing.T) {
	server := testserver.SharedPostgres(t)
	gone := testserver.NewProxy(t, server.Addr)
	gone.CutNext(testserver.BeforeRequest, "")
	good := "postgres://tyke:hunter2@HOST/postgres?sslmode=disable"
	for address, want := range map[string]string{
		good + "&schema=" + strings.Repeat("n", 64): "at most 63 bytes",
		good + "&schema=%ff":                        "UTF-8",
		good + "&schema=pg_mine":                    "unacceptable schema name",
		good + "&timeout=5":                         "such as 5s",
		good + "&timeout=-1s":                       "between 100ms and 24h",
		good + "&pool_max_conns=none":               "pool_max_conns",
		good + "&no_such_setting=1":                 "no_such_setting",
		good + "&listen_url=hunter2":                "listen_url",

		"postgres://tyke:hunter2@HOST/missing?sslmode=disable":                   `"missing" does not exist`,
		"postgres://nobody@HOST/postgres?sslmode=disable&password=hunter2":       `"nobody" does not exist`,
		"postgres://tyke:hunter2@HOST/postgres?sslmode=sometimes":                "invalid URL",
		"postgres://tyke:hunter2@HOST/postgres?sslmode=verify-ca&sslrootcert=no": "no such file",
		"postgres://tyke:hunter2@" + gone.Addr + "/postgres?sslmode=disable":     "unavailable",
		"postgres://tyke:a@hunter2@HOST/postgres":                                "percent-encoded",
		"postgres://tyke:1/hunter2@HOST/postgres":                                "percent-encoded",
		"postgres://tyke:1?hunter2=@HOST/postgres":                               "percent-encoded",
		"postgres://tyke:hunter2%zz@HOST/postgres":                               "invalid URL",
		"postgres://HOST/postgres?password=a&hunter2":                            "invalid URL",
		"postgres://tyke:hunter2":                                                "invalid URL",
		"postgres:tyke:hunter2":                                                  "invalid URL",
	} {
		_, err := tyke.Open(t.Context(), strings.Replace(address, "HOST", server.Addr, 1))
		if t.Log(err); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(fmt.Sprintf("%+v", err), "hunter2") {
			t.Errorf("%s gave %v, want %q and no password", address, err, want)
		}
	}
	if _, err := postgres.New(t.Context(), nil); err == nil {
		t.Error("a nil pool was accepted")
	}
}

func TestAForeignTableIsLeftAlone(t *testing.T) {
	for name, create := range map[string]string{
		"other columns":  "CREATE TABLE T (id int PRIMARY KEY); INSERT INTO T VALUES (1)",
		"other types":    "CREATE TABLE T (key text PRIMARY KEY, value text)",
		"no primary key": "CREATE TABLE T (key bytea, value bytea)",
		"a view":         "CREATE VIEW T AS SELECT 'k'::bytea AS key, 'v'::bytea AS value",
		"others' rows":   "CREATE TABLE T (key bytea PRIMARY KEY, value bytea); INSERT INTO T VALUES ('k', 'v')",
	} {
		t.Run(name, func(t *testing.T) {
			address := newSchema(t)
			table := tableAt(t, address)
			sql(t, "CREATE SCHEMA "+strings.TrimSuffix(table, ".tyke_rows")+"; "+strings.ReplaceAll(create, " T ", " "+table+" "))
			before := sql(t, "TABLE "+table)
			_, err := tyke.Open(t.Context(), address)
			if refused(t, err, store.ErrCorrupt); !strings.Contains(fmt.Sprint(err), "tyke_rows") {
				t.Errorf("%v does not name the table", err)
			}
			equal(t, "its rows", sql(t, "TABLE "+table), before)
		})
	}
}

func TestANewerFormatIsLeftAlone(t *testing.T) {
	address := newSchema(t)
	table := tableAt(t, address)
	check(t, incr(t, open(t, address)))
	sql(t, "UPDATE "+table+` SET value = '999' WHERE key = '\xff76'`)
	before := sql(t, "TABLE "+table)
	_, err := tyke.Open(t.Context(), address)
	refused(t, err, store.ErrNewerFormat)
	equal(t, "its rows", sql(t, "TABLE "+table), before)
}

func TestVersion1StillOpens(t *testing.T) {
	ctx, address := t.Context(), testserver.SharedPostgres(t).NewDatabase(t)
	pool := newPool(t, address)
	plant := func(script []byte) string {
		must(pool.Exec(ctx, string(script)))(t)
		return address
	}
	durability.Version1(t, plant, address, func() (script []byte) {
		check(t, pool.QueryRow(ctx, `SELECT 'CREATE SCHEMA tyke; CREATE TABLE tyke.tyke_rows (key bytea PRIMARY KEY, value bytea NOT NULL);'
			|| string_agg(format(E'\nINSERT INTO tyke.tyke_rows VALUES (%L, %L);', key, value), '' ORDER BY key) FROM tyke.tyke_rows`).Scan(&script))
		return script
	})
}

// The grants are those of docs/postgres.md.
func TestPrivileges(t *testing.T) {
	owner, role := newSchema(t), "r"+strings.ToLower(rand.Text())
	address, table := strings.Replace(owner, "tyke@", role+"@", 1), tableAt(t, owner)
	schema := strings.TrimSuffix(table, ".tyke_rows")
	sql(t, "CREATE ROLE "+role+" LOGIN")

	_, err := tyke.Open(t.Context(), address)
	refused(t, err, store.ErrReadOnly)

	check(t, incr(t, open(t, owner)))
	sql(t, "GRANT USAGE ON SCHEMA "+schema+" TO "+role+"; GRANT SELECT ON "+table+" TO "+role)
	db := open(t, address)
	refused(t, incr(t, db), store.ErrReadOnly)
	equal(t, "a reader's count", count(t, db), 1)

	sql(t, "GRANT INSERT, UPDATE, DELETE ON "+table+" TO "+role)
	check(t, incr(t, db))
	check(t, tyke.Atomic(counter(0).MustEqual(2), counter(0).Delete(), text.Set("new")).Do(t.Context(), db))
	check(t, db.Close())

	sql(t, "DROP TABLE "+table+"; GRANT CREATE ON SCHEMA "+schema+" TO "+role)
	check(t, incr(t, open(t, address)))
}

func TestTheCallersPoolIsLeftAsItWas(t *testing.T) {
	pool := newPool(t, testserver.SharedPostgres(t).URL()+"&pool_max_conns=1")
	state := func() (state string) {
		check(t, pool.QueryRow(t.Context(), `SELECT concat(pg_backend_pid(),
			(SELECT string_agg(setting, ' ') FROM pg_settings), ARRAY(SELECT pg_listening_channels()),
			(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()))`).Scan(&state))
		return state
	}
	before := state()
	s := must(postgres.New(t.Context(), pool, postgres.Schema(rand.Text())))(t)
	db := must(tyke.New(t.Context(), tyke.Store(s)))(t)
	sub := must(news.Subscribe(t.Context(), db))(t)
	check(t, tyke.Atomic(counter(0).Incr(1), news.Publish("one")).Do(t.Context(), db))
	refused(t, tyke.Atomic(counter(0).MustEqual(7), counter(0).Incr(1)).Do(t.Context(), db), tyke.ErrCheckFailed)
	equal(t, "the message", must(sub.Next(bounded(t)))(t), "one")
	check(t, db.Close())
	equal(t, "the session", state(), before)
}

func TestCloseLeavesNothing(t *testing.T) {
	proxy, address := proxied(t)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	db := open(t, proxy.URL(address))
	must(news.Subscribe(t.Context(), db))(t)
	proxy.CutAll()
	check(t, incr(t, db))
	check(t, db.Close())
	eventually(t, "the connections are closed", func() bool { return proxy.Connections() == 0 })
}

// These modes are for poolers that do not keep prepared statements.
func TestNoStatementIsPreparedIfThePoolSaysSo(t *testing.T) {
	for _, mode := range []string{"exec", "simple_protocol"} {
		pool := newPool(t, testserver.SharedPostgres(t).URL()+"&pool_max_conns=1&default_query_exec_mode="+mode)
		db := must(tyke.New(t.Context(), tyke.Store(must(postgres.New(t.Context(), pool, postgres.Schema(rand.Text())))(t))))(t)
		must(members.Add(upTo(500)...).Do(t.Context(), db))(t)
		equal(t, "members", len(must(members.Get().Do(t.Context(), db))(t)), 500)
		check(t, db.Close())
		var prepared int
		check(t, pool.QueryRow(t.Context(), "SELECT count(*) FROM pg_prepared_statements").Scan(&prepared))
		equal(t, "prepared statements", prepared, 0)
	}
}
