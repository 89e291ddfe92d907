// Package tyketest helps to test a program that uses Tyke. It gives each test a
// database of its own, whose clock it can advance and whose writes it can make
// fail; it runs pending jobs; and it guards stored data against schema changes.
package tyketest

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/driver"
)

const (
	urlVariable = "TYKE_TEST_URL"
	memoryURL   = "mem:"

	// patience bounds each thing that this package itself asks of a server.
	patience = time.Minute
)

// Open returns an empty DB that no other test sees. It is in memory or, if the
// environment variable TYKE_TEST_URL is set, at that URL. Inside a
// [testing/synctest] bubble it is always in memory.
//
// Its keys have a random prefix, and are deleted when it is closed, which happens
// when the test ends at the latest. On Redis that walks the whole database.
//
// The options are those of [tyke.Open], such as [tyke.EnforceSlots] and
// [tyke.Route]; but [tyke.Prefix] and [tyke.Clock] have no effect.
func Open(t testing.TB, options ...tyke.Option) *tyke.DB {
	t.Helper()
	url := cmp.Or(strings.TrimSpace(os.Getenv(urlVariable)), memoryURL)
	if url != memoryURL && inBubble() {
		t.Logf("tyketest: using memory and not %s, as a connection would stop the clock of synctest", urlVariable)
		url = memoryURL
	}
	r := &rig{prefix: "tyketest-" + strings.ToLower(rand.Text()[:12]) + ":"}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	db, err := tyke.Open(driver.Intercept(ctx, r.tap), url, slices.Concat(options, []tyke.Option{tyke.Prefix(r.prefix), tyke.Clock(r.clock.now)})...)
	if err != nil {
		if url != memoryURL {
			t.Fatalf("tyketest: with %s set: %v", urlVariable, err)
		}
		t.Fatalf("tyketest: %v", err)
	}
	rigs.Store(db, r)
	t.Cleanup(func() {
		rigs.Delete(db)
		if err := db.Close(); err != nil {
			t.Errorf("tyketest: %v", err)
		}
	})
	return db
}

// inBubble reports whether the caller runs under testing/synctest, whose times
// alone have no monotonic reading.
func inBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal ignores that reading
}

// A rig is what this package controls of one DB.
type rig struct {
	prefix   string
	realTime bool   // a backend keeps its own
	taps     []*tap // one for each instance
	clock    clock
	faults   faults
}

// rigs holds the rig of each open DB, so that tests need only the DB.
var rigs sync.Map

func rigOf(t testing.TB, db *tyke.DB) *rig {
	t.Helper()
	r, ok := rigs.Load(db)
	if !ok {
		t.Fatal("tyketest: the DB is not from tyketest.Open, or its test has ended")
	}
	return r.(*rig)
}
