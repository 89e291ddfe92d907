// Hello is the README's program.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/tyke-kv/tyke"
)

var (
	app   = tyke.NewSchema("app")
	Views = tyke.Key1[string, tyke.Number[int64]](app, "views:<page>")
	Pages = tyke.Key[tyke.Set[string]](app, "pages")
)

func main() {
	ctx := context.Background()
	db, err := tyke.Open(ctx, "mem:") // or redis://localhost:6379
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	var n int64 // both writes happen, or neither
	err = tyke.Atomic(Views("home").Incr(1).Into(&n), Pages.Add("home")).Do(ctx, db)
	fmt.Println(n, err)
}
