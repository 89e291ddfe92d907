package tyke_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/tyke-kv/tyke"
)

type UserID int64

// demo opens a database in memory, and returns an empty schema for it.
func demo(options ...tyke.Option) (context.Context, *tyke.DB, *tyke.Schema) {
	ctx := context.Background()
	db, err := tyke.Open(ctx, "mem:", options...)
	check(err)
	return ctx, db, tyke.NewSchema("app")
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleKey1() {
	app := tyke.NewSchema("app")
	usernames := tyke.Key[tyke.Set[string]](app, "usernames")
	owner := tyke.Key1[string, tyke.Value[UserID]](app, "username:<name>")
	cart := tyke.Key2[UserID, string, tyke.Counters[string, int]](app, "cart:{<user>}:<shop>")

	fmt.Println(usernames.Key(), owner("a:b").Key(), cart(7, "books").Key())
	// Output: app:usernames app:username:a%3Ab app:cart:{7}:books
}

func ExampleFamily_Scan() {
	ctx, db, app := demo()
	defer db.Close()
	owner := tyke.Key1[string, tyke.Value[UserID]](app, "username:<name>")
	check(owner("ada").Set(7).Do(ctx, db))

	for name, err := range owner.Scan(ctx, db) {
		fmt.Println(name, err)
	}
	// Output: ada <nil>
}

func ExampleRoute() {
	ctx := context.Background()

	sessions := tyke.NewSchema("session", tyke.Instance("cache"))
	token := tyke.Key1[string, tyke.Value[UserID]](sessions, "<token>")
	db, err := tyke.Open(ctx, "mem:", tyke.Prefix("staging"), tyke.Route("cache", tyke.URL("mem:")))
	check(err)
	defer db.Close()

	fmt.Println(token("abc").Get().Do(ctx, db))
	// Output: 0 tyke: key "session:abc": not found
}

func ExampleAtomic() {
	ctx, db, app := demo()
	defer db.Close()
	stock := tyke.Key1[string, tyke.Number[uint]](app, "stock:<item>")
	orders := tyke.Key[tyke.List[string]](app, "orders")
	check(stock("tea").Set(1).Do(ctx, db))

	errSoldOut := errors.New("sold out")
	var left uint
	buy := tyke.Atomic(
		stock("tea").AtLeast(1).Else(errSoldOut),
		stock("tea").Decr(1).Into(&left),
		orders.PushBack("tea"),
	)
	fmt.Println(buy.Do(ctx, db), left)
	fmt.Println(buy.Do(ctx, db))
	// Output:
	// <nil> 0
	// sold out
}

func ExampleEach() {
	ctx, db, app := demo()
	defer db.Close()
	owner := tyke.Key1[string, tyke.Value[UserID]](app, "username:<name>")
	check(owner("ada").Set(7).Do(ctx, db))

	ids, err := tyke.Each([]string{"ada", "nobody"}, func(name string) tyke.Query[UserID] {
		return owner(name).Get().Or(-1)
	}).Do(ctx, db)
	fmt.Println(ids, err)
	// Output: [7 -1] <nil>
}

func ExampleTransact() {
	ctx, db, app := demo()
	defer db.Close()
	balance := tyke.Key1[string, tyke.Number[int64]](app, "balance:<account>")
	check(balance("ada").Set(100).Do(ctx, db))

	shareHalf := func(from, to string) tyke.Action {
		return tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
			n, err := balance(from).Get().Do(ctx, r)
			return tyke.Atomic(balance(from).Decr(n/2), balance(to).Incr(n/2)), err
		})
	}
	check(shareHalf("ada", "bob").Do(ctx, db))

	fmt.Println(balance("bob").Get().Do(ctx, db))
	// Output: 50 <nil>
}

func ExampleTTL() {
	ctx, db, app := demo(tyke.Clock(func() time.Time { return time.Unix(1e9, 0) }))
	defer db.Close()

	session := tyke.Key1[string, tyke.Value[UserID]](app, "session:<token>", tyke.SlidingTTL(30*time.Minute))
	check(session("abc").Set(7).Do(ctx, db))

	var user UserID // reading a session keeps it alive
	check(tyke.Atomic(session("abc").Get().Into(&user), session("abc").Touch()).Do(ctx, db))

	fmt.Println(user)
	fmt.Println(session("abc").TTL().Do(ctx, db))
	// Output:
	// 7
	// 30m0s <nil>
}

func ExampleAwait() {
	ctx, db, app := demo()
	defer db.Close()
	ready := tyke.Key[tyke.Value[bool]](app, "ready")
	ready.Set(true).Go(ctx, db)

	err := tyke.Await(ctx, db, func(ctx context.Context) (bool, time.Duration, error) {
		done, err := ready.Get().Or(false).Do(ctx, db)
		return done, 0, err
	}, ready)
	fmt.Println(err)
	// Output: <nil>
}
