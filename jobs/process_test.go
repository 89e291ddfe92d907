package jobs_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/internal/testserver"
	"github.com/tyke-kv/tyke/jobs"
)

const workerVariable = "TYKE_TEST_WORKER"

var soak = os.Getenv("TYKE_SOAK") != ""

func TestMain(m *testing.M) {
	if os.Getenv(workerVariable) != "" {
		fmt.Fprintln(os.Stderr, workAsProcess(os.Args[1], os.Args[2]))
		os.Exit(1)
	}
	goleak.VerifyTestMain(m)
}

// workAsProcess runs jobs until it is killed, or its parent is gone.
func workAsProcess(url, prefix string) error {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	ctx := context.Background()
	db, err := tyke.Open(ctx, url, tyke.Prefix(prefix))
	for range 100 { // its connection may be cut
		if err != nil {
			db, err = tyke.Open(ctx, url, tyke.Prefix(prefix))
		}
	}
	if err != nil {
		return err
	}
	return queue.Work(ctx, db, func(ctx context.Context, arg string) (string, error) {
		switch arg {
		case "poison":
			time.Sleep(100 * time.Millisecond)
			os.Exit(0)
		case "bystander":
			time.Sleep(time.Second)
		}
		time.Sleep(rand.N(5 * time.Millisecond))
		if arg == "plain" {
			return arg, nil
		}
		return withEffect(echo)(ctx, arg)
	}, jobs.Concurrency(32), jobs.LeaseTime(time.Second), quiet)
}

// A process is a worker that can be killed.
type process struct {
	*os.Process
	exited chan struct{}
}

func (f *fixture) spawn(data *testbackend.Data) process {
	f.Helper()
	cmd := exec.Command(os.Args[0], data.URL, data.Prefix)
	cmd.Env, cmd.Stderr = append(os.Environ(), workerVariable+"=1", "GORACE=halt_on_error=1 atexit_sleep_ms=0"), os.Stderr
	_, err := cmd.StdinPipe()
	f.ok(err)
	f.ok(cmd.Start())
	p := process{cmd.Process, make(chan struct{})}
	go func() {
		defer close(p.exited)
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() > 0 {
			f.Errorf("a worker failed: %v", err)
		}
	}()
	f.Cleanup(p.kill)
	return p
}

func (p process) kill() {
	_ = p.Kill() // it may have ended
	<-p.exited
}

// onServers runs a test on Redis, Cluster and PostgreSQL. far is the data for the
// workers, and cut breaks their connections.
func onServers(t *testing.T, test func(f *fixture, far *testbackend.Data, cut func())) {
	for _, b := range []testbackend.Backend{testbackend.Redis, testbackend.Cluster, testbackend.Postgres} {
		t.Run(b.Name, func(t *testing.T) {
			t.Parallel()
			if !b.Cluster {
				f := newFixture(t, b.New(t))
				far, proxy := f.through(f.address())
				test(f, far, proxy.CutAll)
				return
			}
			// A Cluster names its nodes to clients, so no proxy can stand before it.
			// The workers log in as a user of their own, whom the nodes throw out.
			cluster := testserver.SharedCluster(t)
			f := newFixture(t, b.New(t))
			far, user := b.New(t), f.data.Prefix
			far.URL, far.Prefix = "redis://"+user+":secret@"+cluster.Nodes[0].Addr, f.data.Prefix
			onNodes := func(command ...string) {
				for _, node := range cluster.Nodes {
					_, err := node.Do(command...)
					f.ok(err)
				}
			}
			onNodes("ACL", "SETUSER", user, "on", ">secret", "~*", "&*", "+@all")
			test(f, far, func() { onNodes("CLIENT", "KILL", "USER", user) })
		})
	}
}

func TestNoJobIsLostAndEachEffectHappensOnce(t *testing.T) {
	n, faults := 1200, 12
	if soak {
		n, faults = 100_000, 60
	}
	onServers(t, func(f *fixture, far *testbackend.Data, cut func()) {
		if soak {
			f.ctx = f.Context()
		}
		// Among those with an effect go jobs without one, which are acknowledged in batches.
		plain := n / 4
		for first := 0; first < n; first += 200 {
			f.fill(first, first+200)
			f.do(tyke.ForEach(make([]int, 50), func(int) tyke.Op { return task.Enqueue("plain") }))
		}
		workers := []process{f.spawn(far), f.spawn(far), f.spawn(far)}
		crashed := map[jobs.ID]bool{}
		for i := range faults {
			f.eventually("more jobs are done", func() bool { return f.counts().Done >= (i+1)*n/(faults+1) })
			if victim := &workers[i/2%len(workers)]; i%2 == 0 {
				victim.kill()
				*victim = f.spawn(far)
			} else {
				cut()
			}
		}
		f.eventually("all have ended", func() bool { c := f.counts(); return c.Done+c.Dead == n+plain })
		for _, w := range workers {
			w.kill()
		}
		equal(f, f.counts(), jobs.Counts{Done: n + plain})
		counted := get(f, effects.Get())
		equal(f, len(counted), n)
		for i := range n {
			if times := counted[strconv.Itoa(i)]; times != 1 {
				f.Fatalf("job %d took effect %d times", i, times)
			}
		}
		for job, err := range queue.Scan(f.ctx, f.db, jobs.Done) {
			if f.ok(err); job.Crashes > 0 {
				crashed[job.ID] = true
			}
		}
		if f.Logf("%d jobs, %d kills and %d cuts; %d jobs outlived a worker", n+plain, faults/2, faults/2, len(crashed)); len(crashed) == 0 {
			f.Error("no kill met a running job")
		}
	})
}

func TestJobThatKillsItsWorkersEndsInTheDeadLetters(t *testing.T) {
	t.Parallel()
	onServers(t, func(f *fixture, far *testbackend.Data, _ func()) {
		ticket, bystander := f.enqueue("poison", jobs.Attempts(1)), f.enqueue("bystander")
		for range 5 {
			receive(f, f.spawn(far).exited)
		}
		f.spawn(far)
		f.awaitError(ticket, jobs.ErrDead)
		equal(f, f.job(ticket).Crashes, 5)
		f.await(bystander)
		result, err := task.Call(f.ctx, f.db, "from another process")
		f.ok(err)
		equal(f, result, "from another process")
	})
}

// TestLargeBacklog reports the pace of a worker on a long queue, and on one ten
// times as long.
func TestLargeBacklog(t *testing.T) {
	if !soak {
		t.Skip("set TYKE_SOAK=1")
	}
	f := newFixture(t, testbackend.Redis.New(t))
	f.ctx = t.Context()
	for _, n := range []int{100_000, 1_000_000} {
		f.do(queue.Delete())
		f.fill(0, n)
		memory, err := testserver.SharedRedis(t).Info("used_memory_human")
		f.ok(err)
		began := time.Now()
		f.drain(echo, jobs.Concurrency(64))
		t.Logf("%d jobs took %s, and drained at %.0f a second", n, memory, float64(n)/time.Since(began).Seconds())
		equal(f, f.counts(), jobs.Counts{Done: n})
	}
}
