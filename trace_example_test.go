package tyke_test

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/tyke-kv/tyke"
)

type printTracer struct{}

func (printTracer) Trace(_ context.Context, e tyke.Event) {
	fmt.Println(e.Operation, e.Patterns, e.Err)
}

func ExampleTracer() {
	ctx := context.Background()
	email := tyke.Key1[string, tyke.Value[string]](tyke.NewSchema("app"), "email:<user>")

	db, err := tyke.Open(ctx, "mem:", tyke.Trace(printTracer{}), tyke.Logger(slog.Default()))
	check(err)
	defer db.Close()

	_, _ = email("ada").Get().Do(ctx, db) // prints: Get [app:email:<user>] not found
	fmt.Println(db.Stats().Operations)
	// Output:
	// Get [app:email:<user>] not found
	// 1
}
