package conformance

import (
	"slices"
	"sync"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

// Linearizable checks that a concurrent history from several DBs has a serial order.
func Linearizable(test *testing.T, backend testbackend.Backend) {
	t := newT(test, backend)
	counter := tyke.Key[tyke.Number[int]](newSchema(), "n")
	seen := make([]int, 4)
	var clients sync.WaitGroup
	for i := range seen {
		db := t.another()
		clients.Go(func() { t.is(counter.Incr(1).Into(&seen[i]).Do(t.ctx, db), nil) })
	}
	clients.Wait()
	slices.Sort(seen)
	equal(t, "each increment has a place of its own", seen, []int{1, 2, 3, 4})
}
