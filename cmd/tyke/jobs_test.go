package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/jobs"
)

type mailer func(context.Context, string) error

var (
	mail = tyke.Key[jobs.Queue[mailer]](tyke.NewSchema("app"), "mail")
	send = jobs.DefineAction(mail, "send", func(m mailer, ctx context.Context, to string) error { return m(ctx, to) }, jobs.Attempts(1))

	silent = jobs.Logger(slog.New(slog.DiscardHandler))
)

type listedJob struct{ ID, Kind, State, Args, Error string }

func TestJobs(t *testing.T) {
	const dead = jobsPage + 30
	eachBackend(t, func(t *testing.T, p place) {
		p.with(t, func(db *tyke.DB, _ driver.Driver) {
			ctx := t.Context()
			_, err := send.Enqueue(hostile, jobs.Unique("once")).Do(ctx, db)
			check(t, err)
			failing := mailer(func(context.Context, string) error { return errors.New("refused " + hostile) })
			check(t, mail.Drain(ctx, db, failing, silent))
			check(t, tyke.ForEach(make([]string, dead-1), func(to string) tyke.Op { return send.Enqueue(to) }).Do(ctx, db))
			check(t, mail.Drain(ctx, db, failing, silent))
			_, err = send.Enqueue("ada", jobs.Unique("once")).Do(ctx, db)
			check(t, err)
		})
		name := p.prefix + "app:mail"
		command := func(code int, verb string, args ...string) output {
			t.Helper()
			return cli(t, code, append([]string{"jobs", verb, name, "-u", p.url}, args...)...)
		}
		type counts struct {
			Ready, Canceled, Dead int
			Paused                bool
		}
		has := func(want counts) {
			t.Helper()
			equal(t, decode[counts](t, command(exitOK, "counts", "--json").stdout)[0], want)
		}
		has(counts{Ready: 1, Dead: dead})
		contains(t, command(exitOK, "counts").stdout, p.prefix+"app:{mail}", "dead       230")

		out := command(exitOK, "list", "dead")
		harmless(t, out)
		equal(t, strings.Count(out.stdout, "\n"), 101)
		contains(t, out.stderr, "130 more")
		out = command(exitOK, "list", "dead", "--json", "-n0")
		harmless(t, out)
		failed := decode[struct{ ID, State string }](t, out.stdout)
		equal(t, len(failed), dead)
		harmless(t, command(exitOK, "show", failed[0].ID))
		ready := decode[listedJob](t, command(exitOK, "list", "ready", "--json").stdout)[0]
		equal(t, ready, listedJob{ready.ID, "send", "ready", "ada", ""})

		out = command(exitProblems, "retry", failed[1].ID, ready.ID)
		equal(t, out, output{"Retried 1 job.\n", "tyke: " + ready.ID + ": not retried: it is not dead, or there is no such job\n"})
		out = command(exitProblems, "retry", "--all")
		equal(t, out, output{"Retried 228 jobs.\n", "tyke: " + failed[0].ID + ": not retried: another job has the unique key\n"})
		equal(t, command(exitProblems, "cancel", ready.ID, "nothing").stdout, "Canceled 1 job.\n")
		contains(t, command(exitProblems, "show", "nothing").stderr, "no such job")

		equal(t, command(exitProblems, "remove", ready.ID, "nothing").stdout, "Removed 1 job.\n")

		command(exitOK, "pause")
		has(counts{Ready: dead - 1, Dead: 1, Paused: true})
		command(exitOK, "resume")
		has(counts{Ready: dead - 1, Dead: 1})

		name = p.prefix + "app:typo"
		contains(t, command(exitFailure, "pause").stderr, "no queue named")
		name = p.prefix + "app:{typo}"
		contains(t, command(exitOK, "counts").stderr, "is that the queue's key?")
	})
}

func TestCancelStopsAWorkersJob(t *testing.T) {
	p := newPlace(t, testbackend.Redis)
	p.with(t, func(db *tyke.DB, _ driver.Driver) {
		_, err := send.Enqueue("ada").Do(t.Context(), db)
		check(t, err)
		started, cause, stopped := make(chan bool), make(chan error), make(chan error)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go func() {
			stopped <- mail.Work(ctx, db, func(ctx context.Context, _ string) error {
				close(started)
				<-ctx.Done()
				cause <- context.Cause(ctx)
				return nil
			}, jobs.Concurrency(3), silent)
		}()
		<-started
		sh, name := shell{env: map[string]string{"TYKE_URL": p.url}}, p.prefix+"app:mail"
		type worker struct{ PID, Concurrency int }
		equal(t, decode[worker](t, sh.run(t, exitOK, "jobs", "workers", name, "--json").stdout)[0], worker{os.Getpid(), 3})
		equal(t, strings.Count(sh.run(t, exitOK, "jobs", "workers", name).stdout, "\n"), 2)
		running := decode[listedJob](t, sh.run(t, exitOK, "jobs", "list", name, "running", "--json").stdout)
		sh.run(t, exitOK, "jobs", "cancel", name, running[0].ID)
		if err := <-cause; !errors.Is(err, jobs.ErrCanceled) {
			t.Errorf("the handler ended with %v", err)
		}
		stop()
		check(t, <-stopped)
	})
}
