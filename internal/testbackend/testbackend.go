// Package testbackend gives a test empty data of its own on a backend, or on
// every backend in turn:
//
//	testbackend.Each(t, func(t *testing.T, data *testbackend.Data) {
//		db, rival := data.Open(t), data.Open(t)
//		…
//	})
//
// It imports package tyke and every store, so their tests can use it only from
// an external test package. TYKE_BACKENDS=mem,redis narrows [All].
package testbackend

import (
	"crypto/rand"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tyke-kv/tyke"
)

// A Backend says how to reach a kind of storage, and what it can do.
type Backend struct {
	Name string

	// URL returns a place for one [Data], starting a server if need be. The
	// place may be in use by others, unless the backend is Exclusive.
	URL func(t testing.TB) string

	// Connect, if set, is used in place of [tyke.URL], once for each DB.
	Connect func(t testing.TB, url string) tyke.Backend

	// Options are given to every DB.
	Options []tyke.Option

	Exclusive bool // a place allows one DB only
	Cluster   bool // steps that span slots are refused
	Secondary bool // a variant of another backend, so large cases are left out
	Lacks     Feature
}

// A Feature is a set of abilities that some servers lack.
type Feature uint

const (
	// Messages is publishing and subscribing.
	Messages Feature = 1 << iota
	// WakeUps is being told of a write. Without it, waiting callers poll.
	WakeUps
	// Scripts is Lua on a Redis server.
	Scripts
)

// Needs skips the test unless the backend has all of f.
func (b Backend) Needs(t testing.TB, f Feature) {
	t.Helper()
	if b.Lacks&f != 0 {
		t.Skipf("%s lacks a feature that this test needs", b.Name)
	}
}

// Data is a set of keys, empty at first, that no other test sees. Unless the
// backend is Exclusive, a child process reaches it with
// tyke.Open(ctx, URL, tyke.Prefix(Prefix)).
type Data struct {
	Backend Backend
	URL     string
	Prefix  string

	owner testing.TB
	mu    sync.Mutex
	only  *tyke.DB
}

// New returns empty data that lasts as long as the test.
func (b Backend) New(t testing.TB) *Data {
	t.Helper()
	return &Data{Backend: b, URL: b.URL(t), Prefix: "t" + strings.ToLower(rand.Text()[:10]), owner: t}
}

// Open returns a new DB on the data, which is closed when the test ends. An
// Exclusive backend gives its first DB again, and then takes no options.
func (d *Data) Open(t testing.TB, options ...tyke.Option) *tyke.DB {
	t.Helper()
	if !d.Backend.Exclusive {
		return d.open(t, t, options)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.only == nil {
		d.only = d.open(t, d.owner, options)
	} else if len(options) > 0 {
		t.Fatalf("%s allows one DB, which is open already and cannot take options", d.Backend.Name)
	}
	return d.only
}

func (d *Data) open(t, owner testing.TB, options []tyke.Option) *tyke.DB {
	t.Helper()
	db, err := tyke.New(t.Context(), d.Target(t), slices.Concat([]tyke.Option{tyke.Prefix(d.Prefix)}, d.Backend.Options, options)...)
	if err != nil {
		t.Fatalf("opening %s: %v", d.Backend.Name, err)
	}
	owner.Cleanup(func() {
		if err := db.Close(); err != nil {
			owner.Errorf("closing %s: %v", d.Backend.Name, err)
		}
	})
	return db
}

// Target returns the data's place, for [tyke.New] or [tyke.Route].
func (d *Data) Target(t testing.TB) tyke.Backend {
	if d.Backend.Connect != nil {
		return d.Backend.Connect(t, d.URL)
	}
	return tyke.URL(d.URL)
}

// All returns every backend of this build.
func All() []Backend {
	wanted := os.Getenv("TYKE_BACKENDS")
	return slices.DeleteFunc(slices.Clone(all), func(b Backend) bool {
		return wanted != "" && !slices.Contains(strings.Split(wanted, ","), b.Name)
	})
}

// Each runs test as a subtest on each of [All], with empty data.
func Each(t *testing.T, test func(t *testing.T, data *Data)) {
	t.Helper()
	for _, b := range All() {
		t.Run(b.Name, func(t *testing.T) { test(t, b.New(t)) })
	}
}
