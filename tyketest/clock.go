package tyketest

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/driver"
)

const (
	longestWait = 5 * time.Second
	longestJump = 200 * 365 * 24 * time.Hour // in all, so that it fits a Duration
)

// Advance moves the clock of a DB from [Open] forward by d: keys and leases expire,
// and jobs fall due. The program's own time, with its timers, does not move. To
// move both, sleep in a [testing/synctest] bubble.
//
// If all of the DB is in memory, it returns at once. Other backends have a clock
// that cannot be set, so there it waits for d or, if d is over five seconds, skips
// the rest of the test. Call it from the test's goroutine.
func Advance(t testing.TB, db *tyke.DB, d time.Duration) {
	t.Helper()
	r := rigOf(t, db)
	switch {
	case d < 0:
		t.Fatalf("tyketest: the clock cannot go back by %v", -d)
	case d > longestJump-time.Duration(r.clock.offset.Load()):
		t.Fatal("tyketest: the clock cannot be advanced by over 200 years")
	case r.realTime && d > longestWait:
		t.Skipf("tyketest: only memory has a clock that can be set, and %v is too long to wait", d)
	case r.realTime:
		time.Sleep(d + 2*time.Millisecond) // a server rounds up, and keeps a key through its last millisecond
		return
	}
	// Steps get times of their own, which run ahead of a clock that stands still.
	var lead time.Duration
	for _, p := range r.taps {
		lead = max(lead, p.lead(t))
	}
	r.clock.offset.Add(int64(d + lead))
	for _, wake := range r.clock.sleepers.Range {
		wake.(func())()
	}
}

// A clock runs with the program's, but ahead of it.
type clock struct {
	offset   atomic.Int64
	sleepers sync.Map // a func() for each caller that waits for a write
}

func (c *clock) now() time.Time { return time.Now().Add(time.Duration(c.offset.Load())) }

// lead returns how far the backend's time is ahead of the rig's clock.
func (p *tap) lead(t testing.TB) time.Duration {
	t.Helper()
	replies, err := p.each(context.Background(), driver.Command{Op: driver.Time})
	if err != nil {
		t.Fatalf("tyketest: reading the clock: %v", err)
	}
	return time.UnixMicro(replies[0].Int).Sub(p.rig.clock.now())
}
