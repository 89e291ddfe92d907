package tyketest_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/jobs"
	"github.com/tyke-kv/tyke/tyketest"
)

var (
	other  = tyke.NewSchema("other")
	news   = tyke.Key[tyke.Channel[string]](other, "news")
	cached = tyke.Key[tyke.Value[int]](tyke.NewSchema("", tyke.Instance("cache")), "cached", tyke.TTL(time.Hour))
	anyKey = tyke.Key1[string, tyke.Value[string]](tyke.NewSchema(""), "<key...>")
)

// handler is a Mailer made of a function.
type handler func(user string) error

func (h handler) Remind(_ context.Context, user string) error { return h(user) }

func incr(t testing.TB, db *tyke.DB, user string) error {
	_, err := Credits(user).Incr(1).Do(t.Context(), db)
	return err
}

func enqueue(t testing.TB, db *tyke.DB, user string, options ...jobs.Option) {
	t.Helper()
	_, err := Remind.Enqueue(user, options...).Do(t.Context(), db)
	check(t, err)
}

func TestTestsDoNotSeeEachOther(t *testing.T) {
	onEachBackend(t, func(t *testing.T, data *testbackend.Data) {
		if data.Backend.Name == "bolt" {
			t.Skip("a file takes one DB at a time")
		}
		first, second := tyketest.Open(t, tyke.Prefix("same")), tyketest.Open(t, tyke.Prefix("same"))
		check(t, incr(t, first, "ada"))
		reads(t, second, Credits("ada").Get(), 0)
		check(t, second.Close())
		reads(t, first, Credits("ada").Get(), 1)
	})
}

func TestOnlyTheTestsKeysAreDeleted(t *testing.T) {
	onEachBackend(t, func(t *testing.T, data *testbackend.Data) {
		if data.Backend.Name == "mem" {
			t.Skip("nothing outlasts the DB")
		}
		directly := func(use func(db *tyke.DB)) {
			db, err := tyke.Open(t.Context(), data.URL)
			check(t, err)
			defer db.Close()
			use(db)
		}
		const bystander = "tyketest-bystander:app:credits:ada"
		directly(func(db *tyke.DB) { check(t, anyKey(bystander).Set("1").Do(t.Context(), db)) })

		var writers sync.WaitGroup
		t.Run("with writers that outlast it", func(t *testing.T) {
			db := tyketest.Open(t)
			var writes []tyke.Op
			for i := range 2500 {
				writes = append(writes, Credits(strconv.Itoa(i)).Incr(1))
			}
			check(t, tyke.Pipeline(writes...).Do(t.Context(), db))
			enqueue(t, db, "ada")
			for w := range 4 {
				writers.Go(func() {
					for i := 0; Credits(strconv.Itoa(w)+"/"+strconv.Itoa(i)).Set(1).Do(context.Background(), db) == nil; i++ {
					}
				})
			}
		})
		writers.Wait()
		t.Run("that ends in an outage", func(t *testing.T) {
			db := tyketest.Open(t)
			check(t, incr(t, db, "ada"))
			tyketest.Disconnect(t, db)
			check(t, db.Close())
			is(t, incr(t, db, "ada"), tyke.ErrClosed)
		})

		directly(func(db *tyke.DB) {
			for key, err := range anyKey.Scan(t.Context(), db) {
				if check(t, err); key != bystander {
					t.Fatalf("%q was left behind", key)
				}
			}
			reads(t, db, anyKey(bystander).Get(), "1")
		})
	})
}

func TestMisuseFailsTheTest(t *testing.T) {
	foreign, err := tyke.Open(t.Context(), "mem:")
	check(t, err)
	defer foreign.Close()
	for want, test := range map[string]func(t testing.TB){
		"not from tyketest.Open": func(t testing.TB) { tyketest.Advance(t, foreign, time.Second) },
		"cannot go back":         func(t testing.TB) { tyketest.Advance(t, tyketest.Open(t), -time.Second) },
		"over 200 years":         func(t testing.TB) { tyketest.Advance(t, tyketest.Open(t), 1<<63-1) },
		"is not a Fault":         func(t testing.TB) { tyketest.Inject(t, tyketest.Open(t), 0, "") },
		"met no write":           func(t testing.TB) { tyketest.Inject(t, tyketest.Open(t), tyketest.Full, "") },
		"the handler is nil":     func(t testing.TB) { _ = tyketest.RunJobs(t, tyketest.Open(t), Mail, nil) },
	} {
		try(test).expect(t, true, want)
	}

	t.Setenv("TYKE_TEST_URL", "ada:secret@nowhere")
	o := try(func(t testing.TB) { tyketest.Open(t) })
	if o.expect(t, true, "TYKE_TEST_URL"); strings.Contains(o.said.String(), "secret") {
		t.Errorf("the password is shown: %s", &o.said)
	}
}

func TestAdvanceExpiresKeysAndBringsJobsDue(t *testing.T) {
	onEachBackend(t, func(t *testing.T, _ *testbackend.Data) {
		const d = 30 * time.Millisecond
		db, ran := tyketest.Open(t), 0
		enqueue(t, db, "ada", jobs.After(d))
		check(t, Credits("ada").Set(1, tyke.ExpireIn(d)).Do(t.Context(), db))
		tyketest.Advance(t, db, d)
		reads(t, db, Credits("ada").Exists(), false)
		check(t, tyketest.RunJobs[Mailer](t, db, Mail, handler(func(string) error { ran++; return nil })))
		if ran != 1 {
			t.Errorf("%d jobs ran", ran)
		}
	})
}

func TestALongAdvanceSkipsOutsideMemory(t *testing.T) {
	for _, b := range testbackend.All() {
		for _, routed := range []bool{false, true} {
			url, options := b.URL(t), []tyke.Option(nil)
			if routed {
				url, options = "", []tyke.Option{tyke.Route("cache", tyke.URL(url))}
			}
			t.Setenv("TYKE_TEST_URL", url)
			o := try(func(t testing.TB) { tyketest.Advance(t, tyketest.Open(t, options...), time.Hour) })
			if o.expect(t, false); o.skipped != (b.Name != "mem") {
				t.Errorf("on %s, routed %v: skipped is %v", b.Name, routed, o.skipped)
			}
		}
	}
}

func TestSleepingInABubbleMovesTheClock(t *testing.T) {
	t.Setenv("TYKE_TEST_URL", "unusable") // so it must be in memory
	sessionsExpire(t)
}

func TestAdvanceIsExactInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, start := tyketest.Open(t, tyke.Route("cache", tyke.URL("mem:"))), time.Now()
		check(t, cached.Set(1).Do(t.Context(), db))
		tyketest.Advance(t, db, 20*time.Minute)
		time.Sleep(30 * time.Minute)
		reads(t, db, cached.TTL(), 10*time.Minute)
		tyketest.Advance(t, db, 10*time.Minute)
		reads(t, db, cached.Exists(), false)
		if passed := time.Since(start); passed != 30*time.Minute {
			t.Errorf("the program's time moved by %v", passed)
		}
	})
}

func TestAdvanceWakesAWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, ran := tyketest.Open(t), make(chan string, 1)
		ctx, stop := context.WithCancel(t.Context())
		var worker sync.WaitGroup
		defer worker.Wait()
		defer stop()
		worker.Go(func() { _ = Mail.Work(ctx, db, handler(func(user string) error { ran <- user; return nil })) })
		enqueue(t, db, "ada", jobs.After(10*time.Second))
		synctest.Wait()
		if len(ran) > 0 {
			t.Fatal("the job ran early")
		}
		tyketest.Advance(t, db, 10*time.Second)
		synctest.Wait()
		if len(ran) == 0 {
			t.Fatal("the job did not run")
		}
	})
}

func TestFaults(t *testing.T) {
	onEachBackend(t, func(t *testing.T, _ *testbackend.Data) {
		db := tyketest.Open(t)
		for i, c := range []struct {
			fault   tyketest.Fault
			err     error
			applied int
		}{
			{tyketest.NotSent, tyke.ErrUnavailable, 0},
			{tyketest.Full, tyke.ErrFull, 0},
			{tyketest.RequestLost, tyke.ErrOutcomeUnknown, 0},
			{tyketest.ReplyLost, tyke.ErrOutcomeUnknown, 1},
		} {
			user := strconv.Itoa(i)
			credits := Credits(user)
			transaction := tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
				n, err := credits.Get().Do(ctx, r)
				return credits.Set(n + 1), err
			})
			pipeline := tyke.Pipeline(Credits("bob").Incr(1), credits.Incr(1), Credits("bob").Incr(1))
			for range 3 {
				tyketest.Inject(t, db, c.fault, credits.Key())
			}
			reads(t, db, credits.Get(), 0)
			check(t, incr(t, db, "bob"))

			is(t, incr(t, db, user), c.err)
			is(t, transaction.Do(t.Context(), db), c.err)
			is(t, pipeline.Do(t.Context(), db), c.err)
			check(t, transaction.Do(t.Context(), db))
			reads(t, db, credits.Get(), 3*c.applied+1)
			reads(t, db, Credits("bob").Get(), 3*(i+1))
		}
	})
}

func TestFaultsStrikeInOrder(t *testing.T) {
	db := tyketest.Open(t)
	tyketest.Inject(t, db, tyketest.ReplyLost, "")
	tyketest.Inject(t, db, tyketest.Full, "")
	tyketest.Inject(t, db, tyketest.NotSent, "news")
	is(t, tyke.Atomic(Credits("ada").AtLeast(1), Credits("ada").Decr(1)).Do(t.Context(), db), tyke.ErrCheckFailed)
	is(t, incr(t, db, "ada"), tyke.ErrOutcomeUnknown)
	is(t, incr(t, db, "ada"), tyke.ErrFull)
	check(t, incr(t, db, "ada"))
	is(t, news.Publish("hello").Do(t.Context(), db), tyke.ErrUnavailable)
}

func TestDisconnect(t *testing.T) {
	onEachBackend(t, func(t *testing.T, _ *testbackend.Data) {
		ctx, db := t.Context(), tyketest.Open(t)
		reconnect := tyketest.Disconnect(t, db)
		is(t, incr(t, db, "ada"), tyke.ErrUnavailable)
		_, err := Credits("ada").Get().Do(ctx, db)
		is(t, err, tyke.ErrUnavailable)
		_, err = news.Subscribe(ctx, db)
		is(t, err, tyke.ErrUnavailable)
		err = nil
		for _, err = range Credits.Scan(ctx, db) {
		}
		is(t, err, tyke.ErrUnavailable)

		reconnect()
		reconnect()
		t.Run("until its test ends", func(t *testing.T) {
			tyketest.Disconnect(t, db)
			is(t, incr(t, db, "ada"), tyke.ErrUnavailable)
		})
		reads(t, db, Credits("ada").Get(), 0)
	})
}

func TestRunJobs(t *testing.T) {
	errBusy := errors.New("busy")
	onEachBackend(t, func(t *testing.T, _ *testbackend.Data) {
		db := tyketest.Open(t)
		var ran []string
		h := handler(func(user string) error {
			switch ran = append(ran, user); user {
			case "ada":
				enqueue(t, db, "ada's friend")
			case "bob":
				return errBusy
			case "cy":
				panic("no address")
			}
			return nil
		})
		for _, user := range []string{"ada", "bob", "cy"} {
			enqueue(t, db, user, jobs.Backoff(time.Hour, time.Hour))
		}
		enqueue(t, db, "later", jobs.After(time.Hour))
		err := tyketest.RunJobs[Mailer](t, db, Mail, h)
		if !errors.Is(err, errBusy) || !strings.Contains(err.Error(), "no address") {
			t.Errorf("got the error %v", err)
		}
		check(t, tyketest.RunJobs[Mailer](t, db, Mail, h))
		if want := []string{"ada", "bob", "cy", "ada's friend"}; !slices.Equal(ran, want) {
			t.Errorf("ran %q, want %q", ran, want)
		}
	})
}
