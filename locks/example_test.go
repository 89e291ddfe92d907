package locks_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/locks"
)

func Example() {
	ctx := context.Background()
	db, err := tyke.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	app := tyke.NewSchema("app")

	orderLock := tyke.Key1[int, locks.Mutex](app, "lock:order:{<id>}")
	status := tyke.Key1[int, tyke.Value[string]](app, "status:{<id>}")

	err = orderLock(9).With(ctx, db, func(ctx context.Context, lease locks.Lease) error {
		// Slow work goes here. The write fails if the lock was lost meanwhile.
		return tyke.Atomic(lease.MustHold(), status(9).Set("shipped")).Do(ctx, db)
	})
	fmt.Println(err)
	// Output: <nil>
}

func ExampleSemaphore() {
	ctx := context.Background()
	db, err := tyke.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	app := tyke.NewSchema("app")

	exports := tyke.Key[locks.Semaphore](app, "exports", locks.Permits(2))
	for range 3 {
		lease, err := exports.Try(ctx, db)
		defer lease.Release(ctx)
		fmt.Println(errors.Is(err, locks.ErrHeld))
	}
	// Output:
	// false
	// false
	// true
}

func ExampleLease_Token() {
	ctx := context.Background()
	db, err := tyke.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	app := tyke.NewSchema("app")
	printer := tyke.Key[locks.Mutex](app, "printer")
	send := func(_ context.Context, token int64) error {
		fmt.Println(token > 0)
		return nil
	}

	tokens := tyke.Key[locks.Fence](app, "tokens")
	err = printer.With(ctx, db, func(ctx context.Context, lease locks.Lease) error {
		token, err := lease.Token(ctx, tokens)
		if err != nil {
			return err
		}
		return send(ctx, token)
	})
	fmt.Println(err)
	// Output:
	// true
	// <nil>
}
