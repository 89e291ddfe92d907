package tyke

import (
	"errors"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/driver/cache"
)

const defaultCacheSize = 64 << 20

// Cached lets the query be answered from the DB's own memory, with no round trip.
// Redis tells the DB of each write, so the answer is stale only while that news
// travels, and never by more than two seconds. It always shows the DB's own
// writes, no key past its deadline, and one snapshot if the query promises one.
// A missing key is cached too. A miss costs two round trips.
//
// It has no effect in a read phase, in a step with anything that is not Cached,
// on a query that reads the clock, or on a backend other than Redis with client
// tracking. To cache a [View], call Cached on the View.
func (q Query[T]) Cached() Query[T] {
	return Query[T]{read: cached(q.read)}
}

//go:noinline
func cached(p plan) plan {
	build := p.build
	if build == nil {
		p.cmd.Flags |= driver.Cached
		return p
	}
	return plan{build: func(s *step) result {
		if !s.nested && s.reruns == 0 { // a View that met stale data turns to the server
			s.cachedPhases = true
		}
		first := len(s.Commands)
		out := build(s)
		for i := first; i < len(s.Commands); i++ {
			s.Commands[i].Flags |= driver.Cached
		}
		return out
	}}
}

// CacheSize bounds the memory that [Query.Cached] takes for each instance. The
// default is 64 MiB, and 0 turns the cache off.
func CacheSize(bytes int64) Option {
	return Option{func(c *config) {
		if c.cacheSize = bytes; bytes < 0 {
			c.err = errors.New("the cache size is negative")
		}
	}}
}

// cacheFor returns a cache to put before d, if d can keep one fresh.
func (c *config) cacheFor(d driver.Driver) *cache.Cache {
	if source, ok := d.(cache.Source); ok && c.cacheSize > 0 {
		return cache.New(source, uint64(c.cacheSize))
	}
	return nil
}
