package tyketest

import (
	"errors"
	"log/slog"
	"sync"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/jobs"
)

// RunJobs runs a queue's due jobs with the methods of h, one at a time, and then
// those that they enqueue. It returns the errors of the attempts that failed,
// joined. Jobs that are due later stay, as retries do: see [Advance].
//
// The worker logs to the test. If it cannot work, as in an outage, the test fails.
func RunJobs[H any](t testing.TB, db *tyke.DB, q jobs.Queue[H], h H) error {
	t.Helper()
	var (
		mu       sync.Mutex
		failures []error
	)
	// A worker tells of a failed attempt only in its log.
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if err, ok := a.Value.Any().(error); ok {
			mu.Lock()
			defer mu.Unlock()
			failures = append(failures, err)
		}
		return a
	}}))
	if err := q.Drain(t.Context(), db, h, jobs.Concurrency(1), jobs.Logger(log)); err != nil {
		t.Fatalf("tyketest: running jobs: %v", err)
	}
	mu.Lock()
	defer mu.Unlock()
	return errors.Join(failures...)
}
