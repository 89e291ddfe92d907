package tyke_test

import (
	"context"
	"math"
	"runtime"
	"sync"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testserver"
)

var balance = tyke.Key1[int, tyke.Number[int64]](tyke.NewSchema("footprint"), "balance:<id>")

func TestAllocations(t *testing.T) {
	check := func(t *testing.T, url string) {
		ctx := context.Background()
		db, err := tyke.Open(ctx, url)
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		for name, op := range map[string]func(){
			"Set": func() { err = balance(123456).Set(987654).Do(ctx, db) },
			"Get": func() { _, err = balance(123456).Get().Do(ctx, db) },
		} {
			// The race detector empties pools at random, so the best run counts.
			least := math.Inf(1)
			for range 200 {
				least = min(least, testing.AllocsPerRun(1, op))
			}
			if err != nil || least > 4 {
				t.Errorf("%s of a number allocates %v times, with the error %v; at most 4 are allowed", name, least, err)
			}
			t.Logf("%s: %v", name, least)
		}
	}
	t.Run("memory", func(t *testing.T) { check(t, "mem:") })
	t.Run("redis", func(t *testing.T) { check(t, testserver.SharedRedis(t).URL()) })
}

func TestIdleMemory(t *testing.T) {
	url := testserver.SharedRedis(t).URL()
	heap := func() int64 {
		runtime.GC()
		runtime.GC() // pools survive one
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	db, err := tyke.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var load sync.WaitGroup
	for i := range 2000 {
		load.Go(func() {
			if _, err := balance(i).Swap(1).Do(t.Context(), db); err != nil {
				t.Error(err)
			}
		})
	}
	load.Wait()
	held := heap() - before
	if t.Logf("%d KiB", held>>10); held >= 8<<20 {
		t.Error("an idle DB must hold under 8 MiB")
	}
}
