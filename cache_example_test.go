package tyke_test

import (
	"context"
	"fmt"
	"time"

	"github.com/tyke-kv/tyke"
)

func ExampleQuery_Cached() {
	ctx, db, app := demo()
	defer db.Close()

	price := tyke.Key1[string, tyke.Number[int]](app, "price:<item>")
	priceOf := func(item string) tyke.Query[int] { return price(item).Get().Cached() }

	check(price("tea").Set(3).Do(ctx, db))
	fmt.Println(priceOf("tea").Do(ctx, db))
	fmt.Println(tyke.Each([]string{"tea", "jam"}, priceOf).Do(ctx, db))
	// Output:
	// 3 <nil>
	// [3 0] <nil>
}

func ExampleValue_GetOrLoad() {
	ctx, db, app := demo()
	defer db.Close()
	nameFromSQL := func(context.Context, int) (string, error) { return "Ada", nil }

	name := tyke.Key1[int, tyke.Value[string]](app, "name:<id>",
		tyke.TTL(time.Hour), tyke.Loadable(tyke.MissTTL(time.Minute)))

	got, err := name(7).GetOrLoad(ctx, db, func(ctx context.Context) (string, error) {
		return nameFromSQL(ctx, 7) // tyke.ErrNotFound if there is no such row
	})
	check(err)

	// After changing the row:
	_, err = name(7).Delete().Do(ctx, db)

	fmt.Println(got, err, db.Stats().Loads)
	// Output: Ada <nil> 1
}
