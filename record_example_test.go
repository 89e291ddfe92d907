package tyke_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tyke-kv/tyke"
)

func ExampleRecord() {
	ctx := context.Background()
	db, err := tyke.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	app := tyke.NewSchema("app")

	type Address struct{ City, Street string }
	type User struct {
		Email  string `tyke:"e"`
		Clicks int
		Home   *Address
		Visits map[string]int
	}
	users := tyke.Key1[int, tyke.Record[User]](app, "user:<id>")

	clicks := tyke.NumberField(func(u *User) *int { return &u.Clicks })
	city := tyke.Field(func(u *User) *string { return &u.Home.City })
	visits := tyke.NumberMapField(func(u *User) *map[string]int { return &u.Visits })

	ada := users(7)
	err = tyke.Atomic(
		ada.Set(User{Email: "ada@example.org"}),
		clicks(ada).Incr(1),
		city(ada).Set("London"),
		visits(ada, "2024-02-29").Incr(1),
	).Do(ctx, db)
	if err != nil {
		log.Fatal(err)
	}

	user, err := ada.Update(func(u *User) error {
		u.Home.Street = "St James's Square"
		return nil
	}).Do(ctx, db)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(user.Email, user.Clicks, *user.Home, user.Visits)
	// Output: ada@example.org 1 {London St James's Square} map[2024-02-29:1]
}

func ExampleDynamicType() {
	ctx := context.Background()
	db, err := tyke.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	type Point struct{ X, Y int }
	app := tyke.NewSchema("app", tyke.DynamicType[Point]("point"))
	settings := tyke.Key[tyke.Record[map[string]any]](app, "settings")
	err = settings.Set(map[string]any{"origin": Point{1, 2}, "timeout": time.Second}).Do(ctx, db)
	if err != nil {
		log.Fatal(err)
	}

	m, err := settings.Get().Do(ctx, db)
	fmt.Printf("%T %T %v\n", m["origin"], m["timeout"], err)
	// Output: tyke_test.Point time.Duration <nil>
}
