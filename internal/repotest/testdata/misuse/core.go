package misuse

import (
	"context"
	"time"

	"github.com/tyke-kv/tyke"
)

type (
	UserID  int64
	OrderID int64
)

var (
	ctx context.Context
	db  *tyke.DB

	app   = tyke.NewSchema("app")
	Views = tyke.Key[tyke.Number[int64]](app, "views")
	Names = tyke.Key[tyke.Set[string]](app, "names")
	IDs   = tyke.Key[tyke.Set[UserID]](app, "ids")
	Email = tyke.Key1[UserID, tyke.Value[string]](app, "email:<id>")
)

// Each misuse follows the line that it gets wrong.

func wrongValueType(id UserID, text *string, number *int) {
	Email(id).Set("ada@example.org")
	Email(id).Set(42) // ERROR cannot use 42 .* as string value

	Names.Add("ada")
	Names.Add(id) // ERROR cannot use id .* as string value

	Email(id).Get().Into(text)
	Email(id).Get().Into(number) // ERROR cannot use number .* as \*string value

	Names.Union(Names)
	Names.Union(IDs) // ERROR cannot use IDs .* as tyke.Set\[string\] value
}

func wrongParameter(user UserID, order OrderID) {
	Email(user)
	Email(order)      // ERROR cannot use order .* as UserID value
	Email(user, user) // ERROR too many arguments
}

func operationOfAnotherShape(id UserID) {
	Names.Add("ada")
	Email(id).Add("ada") // ERROR type tyke.Value\[string\] has no field or method Add

	Views.Incr(1)
	Email(id).Incr(1) // ERROR type tyke.Value\[string\] has no field or method Incr
}

func writeOnAReader(r tyke.Reader) {
	Views.Get().Do(ctx, r)
	Views.Incr(1).Do(ctx, db)
	Views.Incr(1).Do(ctx, r)            // ERROR cannot use r .* as \*tyke.DB value
	Views.Set(1).Do(ctx, r)             // ERROR cannot use r .* as \*tyke.DB value
	tyke.Atomic(Views.Get()).Do(ctx, r) // ERROR cannot use r .* as \*tyke.DB value

	tyke.Gather(func(n *int64) []tyke.ReadOp { return []tyke.ReadOp{Views.Get().Into(n)} })
	tyke.Gather(func(n *int64) []tyke.ReadOp { return []tyke.ReadOp{Views.Incr(1).Into(n)} }) // ERROR tyke.Action does not implement tyke.ReadOp
}

func notAShape() {
	type Composite struct {
		tyke.Composite
		Clicks tyke.Number[int]
	}
	type Plain struct{ Clicks int }

	tyke.Key[Composite](app, "a")
	tyke.Key[Plain](app, "a")              // ERROR Plain does not satisfy tyke.Shape
	tyke.Key[string](app, "a")             // ERROR string does not satisfy tyke.Shape
	tyke.Key1[UserID, []int](app, "a:<b>") // ERROR \[\]int does not satisfy tyke.Shape
	tyke.Key[tyke.Number[string]](app, "") // ERROR string does not satisfy tyke.Numeric
}

func optionInTheWrongPlace() {
	tyke.Key[tyke.Value[int]](app, "a", tyke.TTL(time.Hour))
	tyke.Key[tyke.Value[int]](app, "a", tyke.Prefix("test")) // ERROR tyke.Option\) as tyke.KeyOption value

	tyke.NewSchema("b", tyke.Instance("cache"))
	tyke.NewSchema("b", tyke.TTL(time.Hour)) // ERROR tyke.KeyOption\) as tyke.SchemaOption value

	tyke.Open(ctx, "mem:", tyke.Prefix("test"))
	tyke.Open(ctx, "mem:", tyke.Instance("cache")) // ERROR tyke.SchemaOption\) as tyke.Option value

	Views.Set(1, tyke.KeepTTL())
	Views.Set(1, tyke.TTL(time.Hour)) // ERROR tyke.KeyOption\) as tyke.WriteOption value
}
