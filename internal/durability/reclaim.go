package durability

import (
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/store"
)

const longestStall = 250 * time.Millisecond

// reclaim deletes a set of a million members, and lets another expire. Their rows
// must go, while no other call waits long. Unless soaking, the sets are small and
// the waits are not judged. Each call of place returns the URL of a new, empty store.
func reclaim(t *testing.T, place func(testing.TB) string) {
	size := 5000
	if soaking() {
		size = 1_000_000
	}
	for name, remove := range map[string]tyke.Command[bool]{"delete": set.Delete(), "expire": set.Expire(time.Millisecond)} {
		t.Run(name, func(t *testing.T) {
			ctx, s := t.Context(), openStore(t, place(t))
			db := must(tyke.New(ctx, tyke.Store(s)))(t)
			defer db.Close()
			fill(t, db, size, func(all []int) tyke.Op { return set.Add(all...) })
			if !hasPages(t, s) {
				t.Fatal("the set has no rows to reclaim")
			}

			var writes, reads []time.Duration
			timed := func(waits *[]time.Duration, call func() error) {
				start := time.Now()
				check(t, call())
				*waits = append(*waits, time.Since(start))
			}
			start := time.Now()
			timed(&writes, func() error { return tyke.Atomic(remove).Do(ctx, db) })
			for ; len(reads) == 0 || hasPages(t, s); time.Sleep(time.Millisecond) {
				if time.Since(start) > 5*patience {
					t.Fatal("the rows are still there")
				}
				timed(&writes, func() error { return keyOf(0).Set(len(writes)).Do(ctx, db) })
				timed(&reads, func() error { return keyOf(0).MustEqual(len(writes)-1).Do(ctx, db) })
			}
			t.Logf("%s took %v, and the %d members were gone after %v", name, writes[0], size, time.Since(start))
			for what, waits := range map[string][]time.Duration{"writes": writes, "reads": reads} {
				longest := quantile(waits, 1)
				t.Logf("%d %s meanwhile: median %v, 99th percentile %v, longest %v", len(waits), what, quantile(waits, 0.5), quantile(waits, 0.99), longest)
				if soaking() && longest > longestStall {
					t.Errorf("%s waited over %v", what, longestStall)
				}
			}
		})
	}
}

// hasPages looks for the pages of docs/engine-format.md.
func hasPages(t *testing.T, s store.Store) (found bool) {
	check(t, s.View(t.Context(), true, func(tx store.Tx) error {
		spans := []store.Span{{Start: "\xffp", End: "\xffq", Limit: 1, Reverse: true}}
		err := tx.Read(spans)
		found = len(spans[0].Rows) > 0
		return err
	}))
	return found
}
