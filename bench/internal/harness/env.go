package harness

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/tyke-kv/tyke/internal/testserver"
)

// An Env holds what one contest starts, and stops it afterwards.
type Env struct{ cleanups []func() }

// A setupError is the panic by which Check ends a row.
type setupError struct{ error }

// Check ends the row if err is not nil. It is for set-up, Reset and Check
// functions; an operation returns its error.
func Check(err error) {
	if err != nil {
		panic(setupError{err})
	}
}

// Must is [Check] for a call with a result.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}

// WithEnv calls use, and then stops what that started. It returns the error of a
// failed [Check] too.
func WithEnv(use func(*Env) error) (err error) {
	e := new(Env)
	defer func() {
		for _, cleanup := range slices.Backward(e.cleanups) {
			cleanup()
		}
		switch failure := recover().(type) {
		case nil:
		case setupError:
			err = failure.error
		default:
			panic(failure)
		}
	}()
	return use(e)
}

// Defer runs f when the contest ends, last first.
func (e *Env) Defer(f func()) { e.cleanups = append(e.cleanups, f) }

// Close closes c when the contest ends.
func (e *Env) Close(c io.Closer) { e.Defer(func() { c.Close() }) }

// Dir returns an empty directory.
func (e *Env) Dir() string {
	dir := Must(os.MkdirTemp("", "tyke-bench-"))
	e.Defer(func() { os.RemoveAll(dir) })
	return dir
}

// Redis starts a Redis that keeps nothing on disk.
func (e *Env) Redis() *testserver.Redis {
	r := Must(testserver.StartRedis(testserver.RedisOptions{}))
	e.Defer(r.Close)
	return r
}

// Cluster starts a Cluster of three primaries.
func (e *Env) Cluster() *testserver.Cluster {
	c := Must(testserver.StartCluster(testserver.ClusterOptions{}))
	e.Defer(c.Close)
	return c
}

// Postgres starts a PostgreSQL with its default durability.
func (e *Env) Postgres() *testserver.Postgres {
	p := Must(testserver.StartPostgres())
	e.Defer(p.Close)
	return p
}

// A Helper is a part of a contest that runs in a process of its own.
type Helper struct{ name string }

const helperVariable = "TYKE_BENCH_HELPER"

var helpers = map[string]func(*Env, string) string{}

// NewHelper declares a helper; call it at package level. In the other process,
// start gets the argument of [Helper.Start], sets things going, and returns one
// line for the caller. What it started runs until the contest ends.
func NewHelper(name string, start func(e *Env, arg string) string) Helper {
	helpers[name] = start
	return Helper{name}
}

// Start starts the helper's process, and returns its line.
func (h Helper) Start(e *Env, arg string) string {
	cmd := exec.Command(Must(os.Executable()), arg)
	cmd.Env, cmd.Stderr = append(os.Environ(), helperVariable+"="+h.name), os.Stderr
	lifeline, out := Must(cmd.StdinPipe()), Must(cmd.StdoutPipe())
	Check(cmd.Start())
	e.Defer(func() {
		lifeline.Close()
		_ = cmd.Wait() // it has printed its error
	})
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		Check(fmt.Errorf("the %s process did not start: %w", h.name, err))
	}
	return strings.TrimSuffix(line, "\n")
}

// ServeHelper returns at once, unless this process was started as a helper:
// then it runs the helper and exits. Call it first in main.
func ServeHelper() {
	start, ok := helpers[os.Getenv(helperVariable)]
	if !ok {
		return
	}
	err := WithEnv(func(e *Env) error {
		fmt.Println(start(e, os.Args[1]))
		_, err := io.Copy(io.Discard, os.Stdin) // until the parent closes it, or dies
		return err
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
