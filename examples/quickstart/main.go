// Quickstart shows a counter, an atomic batch and racing username claims. It runs
// in memory, or on the URL given as its argument.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"time"

	"github.com/tyke-kv/tyke"
)

type userID int64

// The braces keep these keys on one Cluster slot, and the TTL cleans up after the demo.
var (
	app = tyke.NewSchema("{quickstart}")
	ttl = tyke.SlidingTTL(10 * time.Minute)

	views     = tyke.Key[tyke.Number[int64]](app, "views:home", ttl)
	visitors  = tyke.Key[tyke.Set[userID]](app, "visitors", ttl)
	usernames = tyke.Key[tyke.Set[string]](app, "usernames", ttl)
	owner     = tyke.Key1[string, tyke.Value[userID]](app, "username:<name>", ttl)
)

var errTaken = errors.New("the name is taken")

// claim gives a name to a user, unless somebody has it.
func claim(name string, id userID) tyke.Action {
	return tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
		taken, err := owner(name).Exists().Do(ctx, r)
		if err != nil {
			return nil, err
		}
		if taken {
			return nil, errTaken
		}
		return tyke.Atomic(owner(name).Set(id), usernames.Add(name)), nil
	})
}

func main() {
	url := "mem:"
	if len(os.Args) > 1 {
		url = os.Args[1]
	}
	if err := run(context.Background(), url, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string, out io.Writer) error {
	db, err := tyke.Open(ctx, url)
	if err != nil {
		return err
	}
	defer db.Close()

	n, err := views.Incr(1).Do(ctx, db)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "counter: views =", n)

	var unique int
	if err := tyke.Atomic(views.Incr(1).Into(&n), visitors.Add(7), visitors.Len().Into(&unique)).Do(ctx, db); err != nil {
		return err
	}
	fmt.Fprintf(out, "atomic batch: views = %d, visitors = %d\n", n, unique)

	if _, err := owner("ada").Delete().Do(ctx, db); err != nil { // from an earlier run
		return err
	}
	outcomes := make([]error, 100)
	var racers sync.WaitGroup
	for i := range outcomes {
		racers.Go(func() { outcomes[i] = claim("ada", userID(i)).Do(ctx, db) })
	}
	racers.Wait()
	won, lost := 0, 0
	for _, err := range outcomes {
		switch {
		case err == nil:
			won++
		case errors.Is(err, errTaken):
			lost++
		default:
			return err
		}
	}
	fmt.Fprintf(out, "racing claims for \"ada\": %d won, %d lost\n", won, lost)
	return nil
}
