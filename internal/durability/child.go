// Package durability holds the tests that every store which outlives its process
// must pass. They use real processes and the public API.
//
// The processes are copies of the test binary, so its TestMain must start with
// [ServeChild]. TYKE_SOAK=1 runs the measurements at full size, and judges them.
package durability

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/store"
)

const (
	jobVariable = "TYKE_CHILD_JOB"
	argVariable = "TYKE_CHILD_ARG"

	patience = time.Minute // generous, for loaded machines
)

var jobs = map[Job]func(ctx context.Context, arg string) error{}

// A Job is work for a child process, which reports by printing lines.
type Job string

// NewJob declares a job. Call it at package level.
func NewJob(name string, run func(ctx context.Context, arg string) error) Job {
	jobs[Job(name)] = run
	return Job(name)
}

// ServeChild returns at once, unless this process is a child: then it runs its
// job and exits.
func ServeChild() {
	run := jobs[Job(os.Getenv(jobVariable))]
	if run == nil {
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // ends when the parent does
		os.Exit(1)
	}()
	if err := run(context.Background(), os.Getenv(argVariable)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A Child is a running job.
type Child struct {
	t      testing.TB
	cmd    *exec.Cmd
	lines  *bufio.Scanner
	stderr strings.Builder
	wait   func() error
}

// Start starts the job. It is killed when the test ends, or runs out of patience.
func (j Job) Start(t testing.TB, arg string) *Child {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	c := &Child{t: t, cmd: exec.CommandContext(ctx, must(os.Executable())(t))}
	c.cmd.Env = append(os.Environ(), jobVariable+"="+string(j), argVariable+"="+arg, "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	c.cmd.Stderr = &c.stderr
	must(c.cmd.StdinPipe())(t)
	c.lines = bufio.NewScanner(must(c.cmd.StdoutPipe())(t))
	c.wait = sync.OnceValue(c.cmd.Wait)
	t.Cleanup(func() { cancel(); _ = c.wait() })
	check(t, c.cmd.Start())
	return c
}

// Line returns the next line that the child prints.
func (c *Child) Line() string {
	c.t.Helper()
	if !c.lines.Scan() {
		c.t.Fatalf("the child ended early (%v): %s", c.wait(), &c.stderr)
	}
	return c.lines.Text()
}

// Wait fails the test unless the job succeeds.
func (c *Child) Wait() {
	c.t.Helper()
	if c.drain(); c.wait() != nil {
		c.t.Fatalf("the child failed (%v): %s", c.wait(), &c.stderr)
	}
}

// Kill ends the child without warning, and returns the lines not yet read.
func (c *Child) Kill() []string {
	c.t.Helper()
	check(c.t, c.cmd.Process.Kill())
	lines := c.drain()
	if err := c.wait(); c.stderr.Len() > 0 {
		c.t.Fatalf("the child failed before it was killed (%v): %s", err, &c.stderr)
	}
	return lines
}

func (c *Child) drain() (lines []string) {
	for c.lines.Scan() {
		lines = append(lines, c.lines.Text())
	}
	return lines
}

func soaking() bool { return os.Getenv("TYKE_SOAK") != "" }

// open opens a DB until the test ends, if it is not closed before.
func open(t testing.TB, url string) *tyke.DB {
	t.Helper()
	db := must(tyke.Open(t.Context(), url))(t)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

// openStore opens the store under a DB, for the caller to close.
func openStore(t testing.TB, url string) store.Store {
	t.Helper()
	return must(tryStore(t, url))(t)
}

func tryStore(t testing.TB, url string) (store.Store, error) {
	scheme, _, _ := strings.Cut(url, ":")
	open, _ := store.Lookup(scheme)
	return open(t.Context(), url)
}

func unexpected(what string, outcome error) error {
	return fmt.Errorf("%s gave %v", what, outcome) //nolint:errorlint // it may be nil
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is check for a call with a result: must(f())(t).
func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func count(from, to int) (all []int) {
	for i := from; i < to; i++ {
		all = append(all, i)
	}
	return all
}
