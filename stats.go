package tyke

import (
	"errors"
	"slices"
	"sync/atomic"
)

// Stats counts what a [DB] has done since it was opened.
type Stats struct {
	Operations uint64 // one for each [Event] that a tracer would get
	Failures   uint64 // operations that failed, in the sense of [Event.Failed]
	Unknown    uint64 // failures with [ErrOutcomeUnknown]
	Retries    uint64 // times that a transaction's function ran again
	Loads      uint64 // times that GetOrLoad called its function

	CacheHits      uint64 // steps of [Query.Cached] that were answered from memory
	CacheMisses    uint64 // those that went to the server
	CacheEvictions uint64 // replies dropped to keep within [CacheSize]
	CacheBytes     uint64 // the estimated size of the cache now
}

// Stats returns the counters. It does no I/O.
func (db *DB) Stats() Stats {
	c := &db.counters
	s := Stats{Failures: c.failures.Load(), Unknown: c.unknown.Load(), Retries: c.retries.Load(), Loads: c.loads.Load()}
	for i := range c.operations {
		s.Operations += c.operations[i].Load()
	}
	for _, r := range db.routes {
		if c := r.cache; c != nil {
			more := c.Stats()
			s.CacheHits += more.Hits
			s.CacheMisses += more.Misses
			s.CacheEvictions += more.Evictions
			s.CacheBytes += more.Bytes
		}
	}
	return s
}

type counters struct {
	// A step keeps its stripe, and its pool keeps it on one processor, so
	// processors seldom write to the same cache line.
	operations [stripes]struct {
		_ [56]byte
		atomic.Uint64
	}
	failures, unknown, retries, loads atomic.Uint64
}

const stripes = 64

// finish counts and traces the operation that s has run.
func (s *step) finish(err error) {
	// A phase's read is a part of its transaction. A blocking pop and a draw from
	// a sequence run steps of their own, which count instead.
	if s.phase != nil || s.solo && s.title == "" && s.route == nil {
		return
	}
	c := &s.db.counters
	c.operations[s.stripe].Add(1)
	if s.reruns > 0 {
		c.retries.Add(uint64(s.reruns))
	}
	if err != nil && !s.declined && failed(err) {
		if c.failures.Add(1); errors.Is(err, ErrOutcomeUnknown) {
			c.unknown.Add(1)
		}
	}
	if s.trace != nil {
		s.trace.emit(s, err)
	}
}

// failed reports whether err is more than an answer: a miss, a taken id, or a
// check's "no".
func failed(err error) bool {
	if batch, ok := withoutApplied(err).(batchError); ok { //nolint:errorlint // as in onlyMisses
		return slices.ContainsFunc(batch, failed)
	}
	return err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrExists) && !errors.Is(err, ErrCheckFailed)
}
