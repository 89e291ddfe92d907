//go:build unix

package locks_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/locks"
)

const holderVariable = "TYKE_TEST_HOLDER"

var (
	contested = tyke.Key[locks.Mutex](app, "contested", locks.LeaseTime(300*time.Millisecond))
	writes    = tyke.Key[tyke.List[int64]](app, "writes") // the token of each guarded write
	holderPID = tyke.Key[tyke.Value[int]](app, "holder")
)

func TestMain(m *testing.M) {
	if os.Getenv(holderVariable) != "" {
		holdAsProcess(os.Args[1], os.Args[2])
	}
	goleak.VerifyTestMain(m)
}

// holdAsProcess takes the lock again and again, until its parent is gone.
func holdAsProcess(url, prefix string) {
	var orphaned atomic.Bool
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		orphaned.Store(true)
	}()
	ctx := context.Background()
	db := must(tyke.Open(ctx, url, tyke.Prefix(prefix)))
	for !orphaned.Load() {
		_ = contested.With(ctx, db, func(_ context.Context, l locks.Lease) error {
			token, err := l.Token(ctx, fence)
			if err != nil {
				return err
			}
			// A careless holder: it ignores its context, and goes on after errors.
			check := l.MustHold()
			for range 20 {
				_ = tyke.Atomic(check, writes.PushBack(token), holderPID.Set(os.Getpid())).Do(ctx, db)
				time.Sleep(2 * time.Millisecond)
			}
			return nil
		})
	}
	os.Exit(0)
}

func TestGuardedWritesUnderKillsAndPauses(t *testing.T) {
	for _, backend := range []testbackend.Backend{testbackend.Redis, testbackend.Cluster, testbackend.Postgres} {
		t.Run(backend.Name, func(t *testing.T) {
			data := backend.New(t)
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			db := data.Open(t)
			holders := map[int]*exec.Cmd{}
			start := func() {
				cmd := exec.Command(os.Args[0], data.URL, data.Prefix)
				cmd.Env, cmd.Stderr = append(os.Environ(), holderVariable+"=1"), os.Stderr
				must(cmd.StdinPipe())
				must(0, cmd.Start())
				holders[cmd.Process.Pid] = cmd
				t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
			}
			// nextHolder waits for a write by another process than pid.
			nextHolder := func(pid int) (next int) {
				must(0, tyke.Await(ctx, db, func(ctx context.Context) (done bool, _ time.Duration, err error) {
					next, err = holderPID.Get().Or(pid).Do(ctx, db)
					return next != pid, 5 * time.Millisecond, err
				}))
				return next
			}
			for range 3 {
				start()
			}
			pid := nextHolder(0)
			for round := range 8 {
				victim := holders[pid].Process
				if round%4 == 3 {
					must(0, victim.Kill())
					start()
					pid = nextHolder(pid)
					continue
				}
				must(0, victim.Signal(syscall.SIGSTOP))
				pid = nextHolder(pid)
				must(0, victim.Signal(syscall.SIGCONT))
			}
			tokens := must(writes.Get().Do(ctx, db))
			for i := 1; i < len(tokens); i++ {
				if tokens[i] < tokens[i-1] {
					t.Fatalf("write %d came from a holder that had been replaced", i)
				}
			}
		})
	}
}
