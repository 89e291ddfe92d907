package tyketest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/jobs"
	"github.com/tyke-kv/tyke/tyketest"
)

type Mailer interface {
	Remind(ctx context.Context, user string) error
}

var (
	app     = tyke.NewSchema("app")
	Session = tyke.Key1[string, tyke.Value[string]](app, "session:<token>", tyke.TTL(time.Hour))
	Credits = tyke.Key1[string, tyke.Number[int]](app, "credits:<user>")
	Mail    = tyke.Key[jobs.Queue[Mailer]](tyke.NewSchema("jobs"), "mail")
	Remind  = jobs.DefineAction(Mail, "remind", Mailer.Remind)
)

type printer struct{}

func (printer) Remind(_ context.Context, user string) error {
	fmt.Println("reminding", user)
	return nil
}

// asTest stands for the testing package, which gives an Example no t.
func asTest(test func(t testing.TB)) {
	if o := try(test); o.failed {
		fmt.Print(o.said.String())
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func Example() {
	asTest(func(t testing.TB) {
		ctx, db := t.Context(), tyketest.Open(t)
		check(t, Session("abc").Set("ada").Do(ctx, db))

		tyketest.Advance(t, db, time.Hour)
		_, err := Session("abc").Get().Do(ctx, db)
		fmt.Println(errors.Is(err, tyke.ErrNotFound)) // true
	})
	// Output: true
}

func ExampleOpen() {
	asTest(func(t testing.TB) {
		db := tyketest.Open(t, tyke.EnforceSlots(), tyke.Route("cache", tyke.URL("mem:")))

		err := tyke.Atomic(Credits("ada").Decr(1), Credits("bob").Incr(1)).Do(t.Context(), db)
		fmt.Println(errors.Is(err, tyke.ErrCrossSlot))
	})
	// Output: true
}

func ExampleInject() {
	asTest(func(t testing.TB) {
		ctx, db := t.Context(), tyketest.Open(t)

		tyketest.Inject(t, db, tyketest.ReplyLost, "credits:ada")
		_, err := Credits("ada").Incr(10).Do(ctx, db)
		fmt.Println(errors.Is(err, tyke.ErrOutcomeUnknown)) // true
		fmt.Println(Credits("ada").Get().Do(ctx, db))       // 10: a blind retry would pay twice
	})
	// Output:
	// true
	// 10 <nil>
}

func ExampleDisconnect() {
	asTest(func(t testing.TB) {
		ctx, db := t.Context(), tyketest.Open(t)

		reconnect := tyketest.Disconnect(t, db)
		_, err := Credits("ada").Get().Do(ctx, db)
		fmt.Println(errors.Is(err, tyke.ErrUnavailable))

		reconnect()
		fmt.Println(Credits("ada").Get().Do(ctx, db))
	})
	// Output:
	// true
	// 0 <nil>
}

func ExampleRunJobs() {
	asTest(func(t testing.TB) {
		ctx, db := t.Context(), tyketest.Open(t)

		_, err := Remind.Enqueue("ada", jobs.After(24*time.Hour)).Do(ctx, db)
		check(t, err)

		tyketest.Advance(t, db, 24*time.Hour)
		check(t, tyketest.RunJobs[Mailer](t, db, Mail, printer{}))
	})
	// Output: reminding ada
}

func ExampleCheckSchema() {
	asTest(func(t testing.TB) {
		tyketest.CheckSchema(t, "testdata/schema.json", app)
	})

	// The next version of the program counts fractions of a credit.
	next := tyke.NewSchema("app")
	tyke.Key1[string, tyke.Value[string]](next, "session:<token>", tyke.TTL(time.Hour))
	tyke.Key1[string, tyke.Number[float64]](next, "credits:<user>")
	asTest(func(t testing.TB) {
		tyketest.CheckSchema(t, "testdata/schema.json", next)
	})
	// Output:
	// tyketest: these changes from testdata/schema.json would strand or misread stored data:
	// 	"app:credits:<user>": value was int64, and is float64
	// If that data is migrated or can go, run this test with TYKE_ACCEPT_SCHEMA=1 and commit the file.
}

func sessionsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, db := t.Context(), tyketest.Open(t)
		check(t, Session("abc").Set("ada").Do(ctx, db))

		time.Sleep(59 * time.Minute) // returns at once
		if left, err := Session("abc").TTL().Do(ctx, db); left != time.Minute {
			t.Errorf("%v left, %v", left, err)
		}
	})
}
