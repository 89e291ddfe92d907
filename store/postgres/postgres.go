// Package postgres keeps Tyke's data in a PostgreSQL table, which any number of
// processes can share. Importing it makes tyke.Open accept postgres:// and
// postgresql:// URLs:
//
//	import _ "github.com/tyke-kv/tyke/store/postgres"
//
// [New] takes a pool of the caller's own instead. docs/postgres.md covers
// privileges, poolers and limits.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tyke-kv/tyke/internal/stores"
	"github.com/tyke-kv/tyke/store"
)

func init() {
	store.Register("postgres", Open)
	store.Register("postgresql", Open)
}

// Open connects to the database at url, on a pool that Close closes. The URL
// takes pgx's parameters, and schema, timeout and listen_url as in each [Option].
// It creates the table if it is missing.
func Open(ctx context.Context, url string) (store.Store, error) {
	config, settings, err := parseURL(url)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	s, err := open(ctx, pool, settings, pool.Close)
	if err != nil {
		pool.Close()
	}
	return s, err
}

// New returns a store on the caller's pool, for tyke.Store. It creates the table
// if it is missing. It changes no setting of the pool's sessions, and Close
// leaves the pool open.
func New(ctx context.Context, pool *pgxpool.Pool, options ...Option) (store.Store, error) {
	if pool == nil {
		return nil, errors.New("postgres: the pool is nil")
	}
	var s settings
	for _, o := range options {
		if o.apply != nil {
			o.apply(&s)
		}
	}
	return open(ctx, pool, s, func() {})
}

type database struct {
	settings
	pool     *pgxpool.Pool
	config   *pgxpool.Config // the pool's
	listenOn *pgxpool.Config
	sql      statements
	prepares bool // statements may be prepared by name

	foundDeaf atomic.Pointer[time.Time] // when Listen last heard nothing

	mu        sync.RWMutex // read-locked by each call in progress
	closed    bool
	closePool func()
}

var (
	_ store.Shared      = (*database)(nil)
	_ stores.Overwriter = (*database)(nil)
)

func open(ctx context.Context, pool *pgxpool.Pool, s settings, closePool func()) (store.Store, error) {
	d := &database{settings: s, pool: pool, config: pool.Config(), closePool: closePool}
	err := d.complete()
	if d.listenOn = d.config; err == nil && d.listenURL != "" {
		if d.listenOn, _, err = parseURL(d.listenURL); err != nil {
			err = fmt.Errorf("listen_url: %w", err)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	_, chosen := d.config.ConnConfig.RuntimeParams["synchronous_commit"]
	d.sql = newStatements(d.schema, d.timeout, !chosen)
	d.prepares = d.config.ConnConfig.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement
	if err := d.setUp(ctx); err != nil {
		return nil, err
	}
	return d, nil
}

func (*database) Kind() store.Kind { return store.Remote }

func (d *database) View(ctx context.Context, once bool, fn func(store.Tx) error) error {
	return d.withSession(ctx, func(s *session) error {
		return fn(&tx{session: s, once: once})
	})
}

func (d *database) Update(ctx context.Context, locks []string, fn func(store.Tx) (store.Batch, error)) error {
	return d.withSession(ctx, func(s *session) error {
		t := &tx{session: s, write: true, locks: locks}
		batch, err := fn(t)
		if err != nil {
			return err
		}
		return t.apply(batch)
	})
}

func (d *database) Overwrite(ctx context.Context, rows []store.Row, done []bool) error {
	var keys, values, locks array
	places := make(map[string]int, len(rows))
	for i, row := range rows {
		places[row.Key] = i
		keys.add(row.Key)
		values.add(row.Value)
		locks.addInt(int64(hash(d.schema, row.Key)))
	}
	return d.withSession(ctx, func(s *session) error {
		// A connection that is already dead must not be found out by a commit.
		if clear(done); !isQuiet(s.conn.Conn().PgConn().Conn()) {
			return nil
		}
		s.queue(beginUpdate)
		s.ask(func(cols [][]byte) { done[places[string(cols[0])]] = true }, d.sql.overwrite, keys.bytea(), values.bytea(), locks.of(pgtype.Int8OID))
		s.queue(commit)
		return refusedWrite(s.send())
	})
}

// withSession calls fn with a connection. If that turns out to be dead before a
// commit is sent, as all of the pool's are after a restart, it tries another.
func (d *database) withSession(ctx context.Context, fn func(*session) error) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if d.closed {
		return store.ErrClosed
	}
	for retries := d.config.MaxConns; ; retries-- {
		s := session{database: d}
		if err := s.run(ctx, fn); err == nil || !s.retry || retries == 0 {
			return err
		}
	}
}

func (d *database) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	d.closePool()
	return nil
}
