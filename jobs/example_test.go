package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/jobs"
)

type (
	UserID  int64
	Receipt struct{ To string }
)

type Mailer interface {
	Welcome(context.Context, UserID) (Receipt, error)
}

type printer struct{}

func (printer) Welcome(_ context.Context, id UserID) (Receipt, error) {
	if id <= 0 {
		return Receipt{}, jobs.Permanent(errors.New("no such user"))
	}
	fmt.Println("welcome, user", id)
	return Receipt{To: fmt.Sprint("user", id, "@example.org")}, nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func open() (context.Context, *tyke.DB) {
	db, err := tyke.Open(context.Background(), "mem:")
	check(err)
	return context.Background(), db
}

func Example() {
	ctx, db := open()
	defer db.Close()

	var (
		app     = tyke.NewSchema("{app}")
		Users   = tyke.Key[tyke.Set[UserID]](app, "users")
		Mail    = tyke.Key[jobs.Queue[Mailer]](app, "mail")
		Welcome = jobs.Define(Mail, "welcome", Mailer.Welcome)
	)

	// The user and the job are stored together, or neither is.
	var ticket jobs.Ticket[Receipt]
	check(tyke.Atomic(Users.Add(7), Welcome.Enqueue(7).Into(&ticket)).Do(ctx, db))

	// A worker, usually in another process.
	working, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- Mail.Work(working, db, printer{}, jobs.Concurrency(20)) }()

	fmt.Println(Welcome.Await(ctx, db, ticket))
	fmt.Println(Welcome.Call(ctx, db, 8, jobs.NeedWorker()))
	stop()
	check(<-stopped)
	// Output:
	// welcome, user 7
	// {user7@example.org} <nil>
	// welcome, user 8
	// {user8@example.org} <nil>
}

func ExampleOnSuccess() {
	ctx, db := open()
	defer db.Close()
	app := tyke.NewSchema("{app}")
	type Bank struct{}

	Balance := tyke.Key1[UserID, tyke.Number[int]](app, "balance:<id>")
	Payments := tyke.Key[jobs.Queue[Bank]](app, "payments")
	Bonus := jobs.DefineAction(Payments, "bonus", func(_ Bank, ctx context.Context, id UserID) error {
		return jobs.OnSuccess(ctx, Balance(id).Incr(10))
	})

	for range 2 {
		_, err := Bonus.Enqueue(7, jobs.Unique("7")).Do(ctx, db)
		check(err)
	}
	check(Payments.Drain(ctx, db, Bank{}))
	fmt.Println(Balance(7).Get().Do(ctx, db))
	// Output: 10 <nil>
}

func ExampleKind_Schedule() {
	Welcome := jobs.Define(tyke.Key[jobs.Queue[Mailer]](tyke.NewSchema("app"), "mail"), "welcome", Mailer.Welcome)

	berlin, err := time.LoadLocation("Europe/Berlin")
	check(err)
	nightly := Welcome.Schedule("nightly", "30 2 * * *", berlin, 7)

	// On this night, Berlin's clocks skip from two to three.
	tick := nightly.Next(time.Date(2026, 3, 28, 12, 0, 0, 0, berlin))
	fmt.Println(tick)
	fmt.Println(nightly.Next(tick))
	// Output:
	// 2026-03-29 03:00:00 +0200 CEST
	// 2026-03-30 02:30:00 +0200 CEST
}

func ExampleAdmin() {
	ctx, db := open()
	defer db.Close()
	Mail := tyke.Key[jobs.Queue[Mailer]](tyke.NewSchema("app"), "mail")
	check(tyke.Atomic(jobs.Define(Mail, "welcome", Mailer.Welcome).Enqueue(-1)).Do(ctx, db))
	check(Mail.Drain(ctx, db, printer{}, quiet))

	mail := tyke.Key[jobs.Admin](tyke.NewSchema("app"), "mail")
	for job, err := range mail.Scan(ctx, db, jobs.Dead) {
		check(err)
		fmt.Println(job.Kind, job.Args, job.Error)
		_, err = mail.Retry(job.ID).Do(ctx, db)
		check(err)
	}

	counts, err := mail.Counts().Do(ctx, db)
	fmt.Printf("%+v %v\n", counts, err)
	// Output:
	// welcome -1 no such user
	// {Scheduled:0 Ready:1 Running:0 Done:0 Canceled:0 Dead:0} <nil>
}
