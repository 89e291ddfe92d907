package main

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/tyke-kv/tyke/bench/internal/harness"
	"github.com/tyke-kv/tyke/internal/testserver"
)

func TestMain(m *testing.M) {
	harness.ServeHelper()
	m.Run()
}

// TestEveryOperationRuns runs each for a moment, at the small sizes. It judges no speed.
func TestEveryOperationRuns(t *testing.T) {
	testserver.SharedRedis(t) // skips if there is none
	for _, backend := range []string{"redis", "mem"} {
		var out strings.Builder
		if err := run([]string{"-backend", backend, "-time=100us", "-size=10,400", "-goroutines=1,2,4,16"}, &out); err != nil {
			t.Error(err)
		}
		for _, op := range operations {
			if !strings.Contains(out.String(), " "+op.name+" ") {
				t.Errorf("%s did not run on %s", op.name, backend)
			}
		}
	}
}

func TestWorkThatIsLeftOutIsNoticed(t *testing.T) {
	err := harness.WithEnv(func(e *harness.Env) error {
		b := start(e, "mem")
		for _, op := range operations {
			if op.want != nil && op.want(&call{input: newInput(10)}) == 0 {
				continue // rightly finds nothing
			}
			op.tyke = func(*call) int { return 0 }
			if _, err := b.measure(e, &op, small[0], settings{time: time.Microsecond}); err == nil {
				t.Errorf("%s passes without doing anything", op.name)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestGrowthIsByUnitOfWork(t *testing.T) {
	rep, op := newReport(io.Discard), new(operation)
	for i, p := range linear(2, 10, 100, 1000) {
		rep.add(result{op: op, point: p, tyke: harness.Score{Median: []float64{1000, 100, 1}[i]}})
	}
	if err := errors.Join(harness.Want(rep.results[1].growth, 1), harness.Want(rep.results[2].growth, 10)); err != nil {
		t.Error(err)
	}
}
