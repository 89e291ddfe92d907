// Package storetest checks that a store keeps the contract of package store.
package storetest

import (
	"testing"
	"time"

	"github.com/tyke-kv/tyke/store"
)

// Open opens the store at one place, such as a file or a schema. The suite
// calls it again after Close unless the store is [store.Volatile], and while
// the store is open if it is [store.Shared].
type Open func() (store.Store, error)

// Run runs the suite as subtests. Each calls place for a new, empty place.
func Run(t *testing.T, place func(*testing.T) Open) {
	t.Helper()
	for _, test := range []struct {
		name string
		run  func(*subject)
	}{
		{"ReadsMatchAModel", readsMatchAModel},
		{"LargeBatch", largeBatch},
		{"FailedUpdateAppliesNothing", failedUpdateAppliesNothing},
		{"LocksExclude", locksExclude},
		{"ViewIsASnapshot", viewIsASnapshot},
		{"ClockFollowsLocks", clockFollowsLocks},
		{"Cancelled", cancelled},
		{"Closed", closed},
		{"Reopen", reopen},
		{"Notices", notices},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(newSubject(t, place(t))) })
	}
}

const patience = 30 * time.Second

// A subject is an open store under test.
type subject struct {
	*testing.T
	store.Store
	open Open
}

func newSubject(t *testing.T, open Open) *subject {
	t.Helper()
	opened, err := open()
	s := &subject{t, opened, open}
	s.must(err)
	t.Cleanup(func() { _ = s.Close() }) // some tests have closed it already
	return s
}

// peer returns a second handle on a shared store, or else the same one.
func (s *subject) peer() *subject {
	if _, shared := s.Store.(store.Shared); shared {
		return newSubject(s.T, s.open)
	}
	return s
}

func (s *subject) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *subject) commit(batch store.Batch) {
	s.Helper()
	s.must(s.Update(s.Context(), []string{"lock"}, func(store.Tx) (store.Batch, error) { return batch, nil }))
}

func (s *subject) get(key string) (value string) {
	s.Helper()
	s.must(s.View(s.Context(), true, func(tx store.Tx) (err error) {
		value, err = get(tx, key)
		return err
	}))
	return value
}

// get returns a row's value, or "" if there is no such row.
func get(tx store.Tx, key string) (string, error) {
	spans := []store.Span{{Start: key}}
	if err := tx.Read(spans); err != nil || len(spans[0].Rows) == 0 {
		return "", err
	}
	return spans[0].Rows[0].Value, nil
}

// set returns the batch that gives each key, in order, the one value.
func set(value string, keys ...string) store.Batch {
	var batch store.Batch
	for _, key := range keys {
		batch.Writes = append(batch.Writes, store.Write{Key: key, Value: value})
	}
	return batch
}
