package tyke_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tyke-kv/tyke"
)

func ExampleArray() {
	ctx := context.Background()
	db, err := tyke.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	app := tyke.NewSchema("app")

	levels := tyke.Key[tyke.Array[int16]](app, "levels")
	err = tyke.Atomic(levels.At(2).Set(30), levels.Append(40, 50)).Do(ctx, db)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(levels.Get().Do(ctx, db)) // [0 0 30 40 50] <nil>
	// Output: [0 0 30 40 50] <nil>
}
