package documents_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
)

type UserID int64

type User struct {
	ID    UserID
	Email string
	Karma int
	City  string
	Tags  []string
}

var (
	app     = tyke.NewSchema("app")
	ByEmail = documents.Unique("email", func(u User) string { return strings.ToLower(u.Email) })
	ByKarma = documents.Ordered("karma", func(u User) int { return u.Karma })
	Users   = documents.Define(app, "users", func(u *User) *UserID { return &u.ID }, ByEmail, ByKarma)
)

func open() (context.Context, *tyke.DB) {
	db, err := tyke.Open(context.Background(), "mem:")
	check(err)
	return context.Background(), db
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	ctx, db := open()
	defer db.Close()

	ada, err := Users.Create(User{Email: "Ada@example.org", Karma: 41}).Do(ctx, db)
	check(err)
	_, err = Users.Update(ada.ID, func(u *User) error { u.Karma++; return nil }).Do(ctx, db)
	check(err)
	found, err := Users.First(ByEmail.Is("ada@example.org")).Do(ctx, db)
	check(err)
	page, err := Users.Page(ByKarma.Between(10, 99).Desc(), "", 50).Do(ctx, db)
	check(err)

	_, err = Users.Create(User{Email: "ADA@example.org"}).Do(ctx, db)
	fmt.Println(found.Karma, len(page.Items), errors.Is(err, documents.ErrDuplicate))
	// Output: 42 1 true
}

func ExampleCollection_CreateAnd() {
	ctx, db := open()
	defer db.Close()
	toWelcome := tyke.Key[tyke.List[UserID]](tyke.NewSchema("app"), "{users}:mail:welcome")

	signUp := Users.CreateAnd(User{Email: "ada@example.org"}, func(u User) tyke.Op {
		return tyke.Atomic(Users.Expire(u.ID, 24*time.Hour), toWelcome.PushBack(u.ID))
	})
	_, err := signUp.Do(ctx, db)
	check(err)

	ids, err := toWelcome.Get().Do(ctx, db)
	check(err)
	welcomed, err := tyke.Each(ids, Users.Get).Do(ctx, db)
	fmt.Println(welcomed[0].Email, err)
	// Output: ada@example.org <nil>
}

func ExampleOrdered() {
	ctx, db := open()
	defer db.Close()

	type Rank struct {
		City  string
		Karma int
	}
	byRank := documents.Ordered("rank", func(u User) Rank { return Rank{u.City, u.Karma} }).
		Where(func(u User) bool { return u.City != "" })
	byTag := documents.OrderedEach("tag", func(u User) []string { return u.Tags })
	bestGophers := byRank.Leading(1, Rank{City: "Oslo"}).And(byTag.Is("go")).Desc()

	users := documents.Define(tyke.NewSchema("app"), "users", userID, byRank, byTag)
	_, err := users.CreateMany([]User{
		{Email: "a", City: "Oslo", Karma: 1, Tags: []string{"go"}},
		{Email: "b", City: "Oslo", Karma: 2, Tags: []string{"c"}},
		{Email: "c", City: "Oslo", Karma: 3, Tags: []string{"c", "go"}},
		{Email: "d", City: "Rome", Karma: 4, Tags: []string{"go"}},
	}).Do(ctx, db)
	check(err)
	for u, err := range users.Scan(ctx, db, bestGophers) {
		fmt.Println(u.Email, err)
	}
	// Output:
	// c <nil>
	// a <nil>
}

func ExampleCollection_Build() {
	ctx, db := open()
	defer db.Close()
	withoutIndexes := documents.Define(tyke.NewSchema("app"), "users", userID)
	_, err := withoutIndexes.CreateMany([]User{{Email: "a"}, {Email: "b"}}).Do(ctx, db)
	check(err)
	_, err = Users.Count(ByKarma.Is(0)).Do(ctx, db)
	fmt.Println(errors.Is(err, documents.ErrNotReady))

	err = Users.Build(ctx, db, documents.OnProgress(func(p documents.Progress) { fmt.Println(p.Done, "done,", p.Left, "left") }))
	check(err)
	fmt.Println(Users.Count(ByKarma.Is(0)).Do(ctx, db))
	// Output:
	// true
	// 2 done, 0 left
	// 2 <nil>
}

func ExampleDefinePer() {
	ctx, db := open()
	defer db.Close()

	app := tyke.NewSchema("app")
	staff := documents.DefinePer[string](app, "staff:<team>", userID, ByEmail)
	visitors := documents.Define(app, "visitors", userID, ByKarma, documents.Partitions[User](16))

	u, err := staff("acme").Create(User{Email: "ada@example.org"}).Do(ctx, db)
	fmt.Println(staff("acme").Key(u.ID), visitors.Key(1), err)
	// Output: app:{staff:acme}:1 app:{visitors:7}:1 <nil>
}

func ExampleCollection_Replace() {
	ctx, db := open()
	defer db.Close()
	ada, err := Users.Create(User{Email: "ada@example.org"}).Do(ctx, db)
	check(err)

	for u, err := range Users.Scan(ctx, db, documents.Any[User]()) {
		check(err)
		check(tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
			latest, err := tyke.Optional(Users.Get(u.ID)).Do(ctx, r)
			if latest == nil {
				return nil, err
			}
			return Users.Replace(*latest), err
		}).Do(ctx, db))
	}

	ada, err = Users.Get(ada.ID).Do(ctx, db)
	check(err)
	fmt.Println(ada.Email)
	// Output: ada@example.org
}
