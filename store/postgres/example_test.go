package postgres_test

import (
	"context"
	"fmt"
	"log"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/store/postgres"
)

func ExampleNew() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, "postgres://app@localhost/shop")
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	rows, err := postgres.New(ctx, pool, postgres.Schema("sessions"))
	if err != nil {
		log.Fatal(err)
	}
	db, err := tyke.New(ctx, tyke.Store(rows))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close() // leaves the pool open

	views := tyke.Key[tyke.Number[int]](tyke.NewSchema("app"), "views")
	fmt.Println(views.Incr(1).Do(ctx, db))
}
