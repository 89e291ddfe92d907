// Command tyke inspects, audits, dumps, restores and copies the data of any of
// Tyke's backends, and administers job queues. Run "tyke help", or see
// docs/command.md. For lmdb: URLs, build it with the tag lmdb.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/keyspace"
	"github.com/tyke-kv/tyke/internal/existing"
	_ "github.com/tyke-kv/tyke/store/bolt"
	_ "github.com/tyke-kv/tyke/store/lmdb"
	_ "github.com/tyke-kv/tyke/store/postgres"
)

const (
	exitOK          = 0
	exitFailure     = 1
	exitUsage       = 2
	exitProblems    = 3 // it ran to its end, and reported some
	exitInterrupted = 130
)

const (
	urlVariable    = "TYKE_URL"
	targetVariable = "TYKE_TARGET_URL"
)

func main() {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop) // so that a second Ctrl-C ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Getenv, os.Stdin, os.Stdout, os.Stderr))
}

// An app is one run of the command.
type app struct {
	*console
	getenv func(string) string
	stdin  io.Reader
	url    string
	begun  bool // the command line was accepted
}

// run returns the exit code.
func run(ctx context.Context, args []string, getenv func(string) string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{console: newConsole(stdout, stderr), getenv: getenv, stdin: stdin}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...))
	root.SetOut(a.out)
	root.SetErr(stderr)
	command, err := root.ExecuteContextC(ctx)
	a.endProgress()
	err = cmp.Or(err, a.out.Flush())
	if err == nil && a.problems > 0 {
		return exitProblems
	}
	if err == nil {
		return exitOK
	}
	message := strings.Replace(withoutSecrets(err.Error(), args), "tyke: ", "", 1) // the library's prefix
	if _, misused := errors.AsType[usageError](err); misused || !a.begun {
		a.fail(message, fmt.Sprintf("See '%s --help'.", command.CommandPath()))
		return exitUsage
	}
	if ctx.Err() != nil {
		a.fail("interrupted", "")
		return exitInterrupted
	}
	a.fail(message, "")
	return exitFailure
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "tyke",
		Short: "Inspect, back up and move the data of a Tyke database",
		Long: `Inspect, back up and move the data of a Tyke database.

Name the database with --url or, to keep a password off the command line, in ` + urlVariable + `:

  redis://user:password@host:6379/0    alone or a Cluster; also rediss:// and unix://
  postgres://user:password@host/db
  bolt:app.db
  lmdb:dir                             if tyke was built with -tags lmdb

Exit codes: 0 done; 1 failed; 2 wrong command line; 3 done, with problems that
were reported; 130 interrupted.`,
		Example: `  export TYKE_URL=redis://localhost:6379
  tyke keys -l 'app:user:*'
  tyke dump backup.jsonl
  tyke copy bolt:app.db`,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			// An unset shell variable must not lead to the environment's database.
			if command.Flags().Changed("url") && a.url == "" {
				return usage("--url is empty")
			}
			return nil
		},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		root.Version = info.Main.Version
	}
	root.PersistentFlags().StringVarP(&a.url, "url", "u", "", "the database's `URL` (default $"+urlVariable+")")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON, one object to a line")
	root.AddCommand(a.keysCommand(), a.getCommand(), a.auditCommand(), a.dumpCommand(), a.restoreCommand(), a.copyCommand(), a.jobsCommand())
	return root
}

// runs makes f the body of a command.
func (a *app) runs(f func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		a.begun = true
		return f(command.Context(), args)
	}
}

// databaseURL returns the URL that the flag or the variable gives.
func (a *app) databaseURL() (string, error) {
	url := cmp.Or(a.url, a.getenv(urlVariable))
	if url == "" {
		return "", usage("name a database with --url or in %s", urlVariable)
	}
	return url, nil
}

// reads makes f the body of a command on a database that must exist.
func (a *app) reads(f func(ctx context.Context, space *keyspace.Space, args []string) error) func(*cobra.Command, []string) error {
	return a.runs(func(ctx context.Context, args []string) error {
		url, err := a.databaseURL()
		if err != nil {
			return err
		}
		space, err := keyspace.Open(existing.Only(ctx), url)
		if err != nil {
			return err
		}
		return errors.Join(f(ctx, space, args), space.Close())
	})
}
