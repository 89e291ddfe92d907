package tyketest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/driver"
)

// A Fault is a way in which a write fails.
type Fault int

const (
	// NotSent applies nothing, and gives [tyke.ErrUnavailable].
	NotSent Fault = iota + 1
	// Full applies nothing, and gives [tyke.ErrFull].
	Full
	// RequestLost applies nothing, and gives [tyke.ErrOutcomeUnknown].
	RequestLost
	// ReplyLost applies the write, and gives [tyke.ErrOutcomeUnknown]. It waits
	// for a write that succeeds.
	ReplyLost
)

var causes = map[Fault]error{
	NotSent: tyke.ErrUnavailable, Full: tyke.ErrFull, RequestLost: tyke.ErrOutcomeUnknown, ReplyLost: tyke.ErrOutcomeUnknown,
}

func injected(cause error) error { return fmt.Errorf("%w (injected by tyketest)", cause) }

// Inject makes one write of a DB from [Open] fail: the next atomic step that writes
// a key or a channel whose name contains text, which may be empty. Several faults
// strike in the order of the calls. The test fails if one never does.
func Inject(t testing.TB, db *tyke.DB, fault Fault, text string) {
	t.Helper()
	r := rigOf(t, db)
	if causes[fault] == nil {
		t.Fatalf("tyketest: %d is not a Fault", fault)
	}
	waiting := &trap{fault: fault, prefix: r.prefix, text: text}
	r.faults.mu.Lock()
	defer r.faults.mu.Unlock()
	r.faults.traps = append(r.faults.traps, waiting)
	t.Cleanup(func() {
		t.Helper()
		if !waiting.sprung.Swap(true) && !t.Skipped() {
			t.Errorf("tyketest: the fault for a key that contains %q met no write", text)
		}
	})
}

// Disconnect makes every read and write of a DB from [Open] fail with
// [tyke.ErrUnavailable], as do new scans and subscriptions, until reconnect is
// called or the test ends.
func Disconnect(t testing.TB, db *tyke.DB) (reconnect func()) {
	t.Helper()
	outages := &rigOf(t, db).faults.outages
	outages.Add(1)
	reconnect = sync.OnceFunc(func() { outages.Add(-1) })
	t.Cleanup(reconnect)
	return reconnect
}

// A trap is a fault that waits for its write.
type trap struct {
	fault        Fault
	prefix, text string
	sprung       atomic.Bool
}

func (p *trap) awaits(step *driver.Step) bool {
	named := func(key string) bool { return strings.Contains(strings.TrimPrefix(key, p.prefix), p.text) }
	return slices.ContainsFunc(step.Commands, func(c driver.Command) bool {
		return c.Op.Writes() && (named(c.Key) || slices.ContainsFunc(c.Others(), named))
	})
}

// faults holds what is to go wrong with one DB.
type faults struct {
	outages atomic.Int32
	mu      sync.Mutex
	traps   []*trap
}

func (f *faults) outage() error {
	if f.outages.Load() > 0 {
		return injected(tyke.ErrUnavailable)
	}
	return nil
}

// spring returns the first trap that waits for the step, if any.
func (f *faults) spring(step *driver.Step) *trap {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.traps {
		if !p.sprung.Load() && p.awaits(step) && !p.sprung.Swap(true) {
			return p
		}
	}
	return nil
}

// do runs on d the steps that no fault stops.
func (f *faults) do(ctx context.Context, d driver.Driver, steps []*driver.Step) error {
	if err := f.outage(); err != nil {
		return err
	}
	var sent []*driver.Step
	unanswered := map[*driver.Step]*trap{}
	for _, step := range steps {
		switch p := f.spring(step); {
		case p == nil:
			sent = append(sent, step)
		case p.fault == ReplyLost:
			sent, unanswered[step] = append(sent, step), p
		default:
			step.Err = injected(causes[p.fault])
		}
	}
	if len(sent) == 0 {
		return nil
	}
	err := d.Do(ctx, sent)
	for step, p := range unanswered {
		if err != nil || step.Err != nil {
			p.sprung.Store(false)
			continue
		}
		clear(step.Replies)
		step.Err = injected(causes[p.fault])
	}
	return err
}
