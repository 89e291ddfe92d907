package tyke

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/driver/redis"
	"github.com/tyke-kv/tyke/internal/driver/redis/dial"
	"github.com/tyke-kv/tyke/internal/engine"
	"github.com/tyke-kv/tyke/store"
	"github.com/tyke-kv/tyke/store/memory"
)

// Open connects to the backend at url. ctx bounds only the connecting.
//
//	redis://host:6379    Redis, alone or as a Cluster; also rediss:, valkey:, valkeys:, unix:
//	mem:                 a new database in memory
//	bolt:app.db          a file, with import _ "github.com/tyke-kv/tyke/store/bolt"
//	lmdb:dir             files that processes share, with …/store/lmdb and the build tag lmdb
//	postgres://host/db   PostgreSQL, with …/store/postgres
func Open(ctx context.Context, url string, options ...Option) (*DB, error) {
	return New(ctx, URL(url), options...)
}

// New is [Open] for any [Backend].
func New(ctx context.Context, backend Backend, options ...Option) (*DB, error) {
	c := config{cacheSize: defaultCacheSize, backends: map[string]Backend{"": backend}}
	for _, o := range options {
		if o.apply != nil {
			o.apply(&c)
		}
	}
	if c.err != nil {
		return nil, fmt.Errorf("tyke: open: %w", invalid("%w", c.err))
	}
	routes := map[string]*route{}
	for instance, backend := range c.backends {
		d, database, err := backend.connect(ctx, &c)
		if err != nil {
			if instance != "" {
				err = fmt.Errorf("instance %q: %w", instance, err)
			}
			return nil, errors.Join(fmt.Errorf("tyke: open: %w", err), newDB("", routes).Close())
		}
		r := &route{instance: instance, database: database, sharded: c.slots || d.Sharded()}
		if r.cache = c.cacheFor(d); r.cache != nil {
			d = r.cache
		}
		r.driver, routes[instance] = driver.Intercepted(ctx, d), r
	}
	db := newDB(c.prefix, routes)
	if len(c.tracing.tracers) > 0 {
		db.tracing = &c.tracing
	}
	return db, nil
}

// A Backend is where a [DB] keeps its data.
type Backend struct {
	open     func(context.Context, *config) (driver.Driver, error)
	database func(context.Context) (int, error) // its number on Redis; may be nil
}

func (b Backend) connect(ctx context.Context, c *config) (d driver.Driver, database int, err error) {
	if b.open == nil {
		return nil, 0, invalid("the Backend is the zero value")
	}
	if b.database != nil {
		database, err = b.database(ctx)
	}
	if err == nil {
		d, err = b.open(ctx, c)
	}
	return d, database, storeError(err)
}

// URL is the backend at a URL that [Open] takes.
func URL(url string) Backend {
	url = strings.TrimSpace(url)
	return Backend{
		open:     func(ctx context.Context, c *config) (driver.Driver, error) { return c.openURL(ctx, url) },
		database: func(context.Context) (int, error) { return dial.Database(url), nil },
	}
}

// Redis is the backend behind the caller's own client, which Close leaves open.
// Its ConnLifetime must be zero, or it could send a write twice.
func Redis(client rueidis.Client) Backend {
	return Backend{
		open:     func(ctx context.Context, _ *config) (driver.Driver, error) { return redis.New(ctx, client) },
		database: func(ctx context.Context) (int, error) { return dial.Selected(ctx, client) },
	}
}

// Store is the backend that keeps its data in s, which Close closes.
func Store(s store.Store) Backend {
	return Backend{open: func(ctx context.Context, _ *config) (driver.Driver, error) { return engine.Open(ctx, s) }}
}

var urlScheme = regexp.MustCompile(`^[a-zA-Z][-+.a-zA-Z0-9]*:`)

func (c *config) openURL(ctx context.Context, url string) (driver.Driver, error) {
	scheme := strings.ToLower(strings.TrimSuffix(urlScheme.FindString(url), ":"))
	switch open, registered := store.Lookup(scheme); {
	case dial.Handles(scheme):
		return redis.Open(ctx, url)
	case scheme == "mem" && strings.Trim(url[len("mem:"):], "/") != "":
		return nil, invalid(`nothing may follow "mem:"`)
	case scheme == "mem":
		return engine.New(memory.New(c.now)), nil
	case registered:
		s, err := open(ctx, url)
		if err != nil {
			return nil, err
		}
		return engine.Open(ctx, s)
	case scheme == "bolt", scheme == "lmdb", scheme == "postgres", scheme == "postgresql":
		return nil, invalid(`%s: URLs need import _ "github.com/tyke-kv/tyke/store/%s"`, scheme, strings.TrimSuffix(scheme, "ql"))
	}
	// What stands before the colon may be a user name or a password, so it is not shown.
	return nil, invalid("the URL must start with redis://, rediss://, unix://, mem:, bolt:, lmdb: or postgres://")
}

// storeError adds this package's name for the cause to an error from opening a store.
func storeError(err error) error {
	switch {
	case errors.Is(err, store.ErrFull):
		return fmt.Errorf("%w: %w", ErrFull, err)
	case errors.Is(err, store.ErrUnavailable):
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return err
}

// An Option configures [Open] or [New].
type Option struct{ apply func(*config) }

type config struct {
	prefix    string
	backends  map[string]Backend
	now       func() time.Time
	slots     bool
	cacheSize int64
	tracing   tracing
	err       error
}

// Prefix puts prefix and a colon before every key and channel, to keep
// environments or tests apart on one server.
func Prefix(prefix string) Option {
	return Option{func(c *config) {
		var err error
		if c.prefix, err = keyPrefix(prefix); err != nil {
			c.err = fmt.Errorf("prefix %q: %w", prefix, err)
		}
	}}
}

// Route sends the keys of an [Instance] to a backend. Schemas that name no
// instance use the one that Open or New is given.
func Route(instance string, backend Backend) Option {
	return Option{func(c *config) {
		if _, taken := c.backends[instance]; taken {
			c.err = fmt.Errorf("the instance %q has a route already", instance)
		}
		c.backends[instance] = backend
	}}
}

// Clock gives "mem:" its time. Other backends keep their own.
func Clock(now func() time.Time) Option { return Option{func(c *config) { c.now = now }} }

// EnforceSlots refuses steps that span Cluster slots on any backend, so that a
// test finds them before a Cluster does.
func EnforceSlots() Option { return Option{func(c *config) { c.slots = true }} }
