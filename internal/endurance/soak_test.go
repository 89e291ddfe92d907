package endurance

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/jobs"
)

const (
	soakTime   = 20 * time.Minute
	soakPace   = 200 * time.Millisecond // between the rounds of an activity
	sampleTime = 5 * time.Second

	childVariable = "TYKE_SOAK_CHILD"
)

func TestWorkload(t *testing.T) {
	eachPlace(func(name string) {
		t.Run(name, func(t *testing.T) {
			defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
			url, gauges := places[name](t)
			work(t, url, 30, time.Millisecond, func(done <-chan struct{}) {
				<-done
				for _, g := range slices.Concat(processGauges, gauges) {
					if _, err := g.read(); err != nil {
						t.Errorf("%s: %v", g.name, err)
					}
				}
			})
		})
	})
}

// TestSoak runs on all backends at once, each in a process with a heap of its own.
func TestSoak(t *testing.T) {
	if os.Getenv("TYKE_SOAK") == "" {
		t.Skip("set TYKE_SOAK=1")
	}
	if name := os.Getenv(childVariable); name != "" {
		soak(t, name)
		return
	}
	var children sync.WaitGroup
	eachPlace(func(name string) {
		children.Go(func() {
			t.Run(name, func(t *testing.T) {
				child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestSoak$", "-test.v", fmt.Sprint("-test.timeout=", soakTime+5*time.Minute))
				child.Env = append(os.Environ(), childVariable+"="+name)
				child.Stdout, child.Stderr = t.Output(), t.Output()
				if err := child.Run(); err != nil {
					t.Error(err)
				}
			})
		})
	})
	children.Wait()
}

func eachPlace(f func(name string)) {
	for _, b := range testbackend.All() {
		if places[b.Name] != nil {
			f(b.Name)
		}
	}
}

func soak(t *testing.T, name string) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	url, gauges := places[name](t)
	gauges = slices.Concat(processGauges, gauges)
	const count, perMinute = int(soakTime / sampleTime), int(time.Minute / sampleTime)
	samples := make([][count]int, len(gauges))
	work(t, url, -1, soakPace, func(<-chan struct{}) {
		tick := time.Tick(sampleTime)
		for n := range count {
			<-tick
			line := ""
			for i, g := range gauges {
				var err error
				if samples[i][n], err = g.read(); err != nil {
					t.Errorf("%s: %v", g.name, err)
				}
				if (n+1)%perMinute == 0 {
					line += fmt.Sprintf(" %s=%d", g.name, slices.Min(samples[i][n+1-perMinute:n+1]))
				}
			}
			if line != "" {
				t.Logf("%s, minute %d:%s", name, (n+1)/perMinute, line)
			}
		}
	})
	for i, g := range gauges {
		if early, late, level := g.levelsOff(samples[i][:]); !level {
			t.Errorf("%s: %s does not level off: it rose from %d to %d", name, g.name, early, late)
		}
	}
}

// work runs every activity, a worker and a subscriber for as long as watch does.
// The channel is closed once each activity has done its rounds; -1 is no end.
func work(t *testing.T, url string, rounds int, pace time.Duration, watch func(done <-chan struct{})) {
	ctx := t.Context()
	db, err := tyke.Open(ctx, url, tyke.CacheSize(512<<10)) // full within the first minutes
	if err != nil {
		t.Fatal(err)
	}
	everyRoom, err := tyke.SubscribeAll(ctx, db, room, tyke.Backlog(100, 1<<20)) // never read
	if err != nil {
		t.Error(err)
	} else {
		defer everyRoom.Close()
	}

	var worker, running sync.WaitGroup
	working, stopWorker := context.WithCancel(ctx)
	worker.Go(func() {
		if err := queue.Work(working, db, struct{}{}, jobs.Logger(slog.New(slog.DiscardHandler))); except(err, context.Canceled) != nil {
			t.Errorf("the worker: %v", err)
		}
	})
	active, stop := context.WithCancel(ctx)
	for name, do := range activities {
		running.Go(func() {
			tick := time.Tick(pace)
			for n := 0; n != rounds && active.Err() == nil; n++ {
				round, cancel := context.WithTimeout(ctx, time.Minute)
				if err := do(round, db, n); err != nil {
					t.Errorf("%s, round %d: %v", name, n, err)
				}
				cancel()
				<-tick
			}
		})
	}
	done := make(chan struct{})
	go func() { running.Wait(); close(done) }()

	watch(done)
	stop()
	<-done
	stopWorker()
	worker.Wait()
	t.Logf("%+v", db.Stats())
	if err := db.Close(); err != nil {
		t.Error(err)
	}
}
