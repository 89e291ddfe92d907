package conformance_test

import (
	"context"
	"slices"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/internal/testserver"
)

func TestAPlainRedisWriteCausesARerun(t *testing.T) {
	data := testbackend.Redis.New(t)
	n := tyke.Key[tyke.Number[int]](tyke.NewSchema(""), "n")
	var seen []int
	sum, err := tyke.Compute(func(ctx context.Context, r tyke.Reader) (int, tyke.Op, error) {
		x, err := n.Get().Do(ctx, r)
		if seen = append(seen, x); err == nil && len(seen) == 1 {
			_, err = testserver.SharedRedis(t).Do("SET", data.Prefix+":n", "41")
		}
		return x + 1, n.Set(x + 1), err
	}).Do(t.Context(), data.Open(t))
	if err != nil || sum != 42 || !slices.Equal(seen, []int{0, 41}) {
		t.Errorf("the runs saw %v and gave %d, %v; want [0 41] and 42", seen, sum, err)
	}
}

func TestAFlushedScriptCacheLosesAndRepeatsNothing(t *testing.T) {
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	db := testbackend.Backend{Name: "redis", URL: func(testing.TB) string { return server.URL() }}.New(t).Open(t)
	s := tyke.NewSchema("")
	n, log := tyke.Key[tyke.Number[int]](s, "n"), tyke.Key[tyke.List[int]](s, "log")
	step := tyke.Atomic(n.Incr(1), log.PushBack(1))
	const rounds, callers = 20, 8
	for range rounds {
		if _, err := server.Do("SCRIPT", "FLUSH"); err != nil {
			t.Fatal(err)
		}
		var futures []*tyke.Future[struct{}]
		for i := range callers {
			futures = append(futures, []tyke.Action{step, tyke.Pipeline(n.AtLeast(0), n.Get(), step)}[i%2].Go(t.Context(), db))
		}
		for _, f := range futures {
			if _, err := f.Wait(); err != nil {
				t.Fatal(err)
			}
		}
	}
	const steps = rounds * callers
	if err := tyke.Atomic(n.MustEqual(steps), tyke.MustCount(log.Len(), steps, steps)).Do(t.Context(), db); err != nil {
		t.Errorf("%d steps were not each applied once: %v", steps, err)
	}
}
