package tyke_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tyke-kv/tyke"
)

func ExampleChannel() {
	ctx := context.Background()
	db, err := tyke.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	app := tyke.NewSchema("app")
	price := tyke.Key[tyke.Value[int]](app, "price")
	changes := tyke.Key[tyke.Channel[int]](app, "price:changes")

	sub, err := changes.Subscribe(ctx, db)
	if err != nil {
		log.Fatal(err)
	}
	defer sub.Close()

	// Subscribers hear of the change only if it is made.
	if err := tyke.Atomic(price.Set(42), changes.Publish(42)).Do(ctx, db); err != nil {
		log.Fatal(err)
	}

	for now, err := range sub.All(ctx) {
		if errors.Is(err, tyke.ErrGap) {
			now, err = price.Get().Do(ctx, db) // catch up
		}
		if err != nil {
			log.Print(err)
			continue
		}
		fmt.Println("the price is", now)
		break
	}
	// Output: the price is 42
}

func ExampleSubscribeAll() {
	ctx := context.Background()
	db, err := tyke.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	app := tyke.NewSchema("app")

	room := tyke.Key1[int, tyke.Channel[string]](app, "room:<id>")

	sub, err := tyke.SubscribeAll(ctx, db, room)
	if err != nil {
		log.Fatal(err)
	}
	defer sub.Close()

	if err := room(7).Publish("hello").Do(ctx, db); err != nil {
		log.Fatal(err)
	}
	m, err := sub.Next(ctx)
	fmt.Println(m.Params, m.Value, err)
	// Output: 7 hello <nil>
}
