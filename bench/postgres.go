package main

import (
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tyke-kv/tyke/bench/internal/harness"
	_ "github.com/tyke-kv/tyke/store/postgres"
)

func init() {
	harness.Add("postgres-set-1", 0.6, postgresSet(1))
	harness.Add("postgres-set-64", 3, postgresSet(64))
	harness.Add("postgres-get-64", 3, postgresGet)
}

const (
	createPlain = "CREATE TABLE plain (key text PRIMARY KEY, value bigint NOT NULL)"
	getPlain    = "SELECT value FROM plain WHERE key = $1"
	setPlain    = "INSERT INTO plain VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET value = excluded.value"
)

func postgresSet(goroutines int) harness.Contest {
	return func(e *harness.Env) []harness.Contestant {
		url := e.Postgres().URL()
		db := open(e, url)
		return append(
			[]harness.Contestant{by(overwriting(goroutines, tykeValues(db)), harness.Tyke, db, setWays.tyke)},
			byPools(e, url, overwriting(goroutines, plainTable(e, url)), func(pool *pgxpool.Pool, n int) error {
				_, err := pool.Exec(ctx, setPlain, key("value:", harness.Draw(n, keyCount)), n)
				return err
			})...)
	}
}

func postgresGet(e *harness.Env) []harness.Contestant {
	url := e.Postgres().URL()
	db, load := open(e, url), harness.Load{Goroutines: 64}
	tykeValues(db).store(initialValues(keyCount))
	plainTable(e, url).store(initialValues(keyCount))
	return append(
		[]harness.Contestant{by(load, harness.Tyke, db, getWays(keyCount).tyke)},
		byPools(e, url, load, func(pool *pgxpool.Pool, n int) error {
			id, got := harness.Draw(n, keyCount), int64(0)
			if err := pool.QueryRow(ctx, getPlain, key("value:", id)).Scan(&got); err != nil {
				return err
			}
			return harness.Want(got, initialValue(id))
		})...)
}

// byPools returns pgx with its default pool and, for many goroutines, larger ones.
func byPools(e *harness.Env, url string, load harness.Load, op func(*pgxpool.Pool, int) error) []harness.Contestant {
	all := []harness.Contestant{by(load, "pgx", newPool(e, url), op)}
	for size := 16; size <= load.Goroutines; size *= 4 {
		all = append(all, by(load, fmt.Sprintf("pgx-%dconns", size), newPool(e, fmt.Sprint(url, "&pool_max_conns=", size)), op))
	}
	return all
}

func newPool(e *harness.Env, url string) *pgxpool.Pool {
	pool := harness.Must(pgxpool.New(ctx, url))
	e.Defer(pool.Close)
	return pool
}

// plainTable creates the peers' table.
func plainTable(e *harness.Env, url string) numbers {
	admin := newPool(e, url)
	harness.Must(admin.Exec(ctx, createPlain))
	keys := func(count int) []string { return tabulate(count, func(id int) string { return key("value:", id) }) }
	return numbers{
		store: func(values []int64) {
			harness.Must(admin.Exec(ctx, `INSERT INTO plain SELECT unnest($1::text[]), unnest($2::bigint[])
				ON CONFLICT (key) DO UPDATE SET value = excluded.value`, keys(len(values)), values))
		},
		load: func(count int) []int64 {
			rows := harness.Must(admin.Query(ctx, `SELECT coalesce(value, 0)
				FROM unnest($1::text[]) WITH ORDINALITY k(key, n) LEFT JOIN plain USING (key) ORDER BY n`, keys(count)))
			return harness.Must(pgx.CollectRows(rows, pgx.RowTo[int64]))
		},
	}
}
