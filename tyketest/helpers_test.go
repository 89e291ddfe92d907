package tyketest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

func TestMain(m *testing.M) {
	_, _ = os.Unsetenv("TYKE_TEST_URL"), os.Unsetenv("TYKE_ACCEPT_SCHEMA") // these tests set them
	goleak.VerifyTestMain(m)
}

// onEachBackend runs test with TYKE_TEST_URL set to each backend in turn.
func onEachBackend(t *testing.T, test func(t *testing.T, data *testbackend.Data)) {
	testbackend.Each(t, func(t *testing.T, data *testbackend.Data) {
		t.Setenv("TYKE_TEST_URL", data.URL)
		test(t, data)
	})
}

// An outcome is a test whose end is noted, not reported.
type outcome struct {
	testing.TB
	failed, skipped bool
	said            strings.Builder
	cleanups        []func()
}

func try(test func(t testing.TB)) *outcome {
	o := new(outcome)
	var done sync.WaitGroup
	done.Go(func() { test(o) })
	done.Wait()
	for _, cleanup := range slices.Backward(o.cleanups) {
		cleanup()
	}
	return o
}

func (o *outcome) Helper()                           {}
func (o *outcome) Context() context.Context          { return context.Background() }
func (o *outcome) Output() io.Writer                 { return &o.said }
func (o *outcome) Skipped() bool                     { return o.skipped }
func (o *outcome) Cleanup(f func())                  { o.cleanups = append(o.cleanups, f) }
func (o *outcome) Logf(format string, args ...any)   { fmt.Fprintf(&o.said, format+"\n", args...) }
func (o *outcome) Errorf(format string, args ...any) { o.Logf(format, args...); o.failed = true }
func (o *outcome) Fatalf(format string, args ...any) { o.Errorf(format, args...); runtime.Goexit() }
func (o *outcome) Fatal(args ...any)                 { o.Fatalf("%s", fmt.Sprint(args...)) }

func (o *outcome) Skipf(format string, args ...any) {
	o.Logf(format, args...)
	o.skipped = true
	runtime.Goexit()
}

// expect checks whether the test failed, and what it said.
func (o *outcome) expect(t *testing.T, failed bool, words ...string) {
	t.Helper()
	if o.failed != failed || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(o.said.String(), w) }) {
		t.Errorf("failed: %v, want %v with %q; it said:\n%s", o.failed, failed, words, &o.said)
	}
}

func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func reads[T comparable](t testing.TB, db *tyke.DB, q tyke.Query[T], want T) {
	t.Helper()
	if got, err := q.Do(t.Context(), db); got != want || err != nil {
		t.Fatalf("read %v, %v; want %v", got, err, want)
	}
}
