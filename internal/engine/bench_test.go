package engine

import (
	"context"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store/memory"
)

// BenchmarkMemory runs lone steps from 64 goroutines, on 10,000 keys.
func BenchmarkMemory(b *testing.B) {
	for _, op := range []driver.Op{driver.Get, driver.Set} {
		b.Run(op.String(), func(b *testing.B) {
			c := open(b, memory.New(nil))
			keys := make([]string, 10_000)
			for i := range keys {
				keys[i] = "app:value:" + nth(i)
				c.do(set(keys[i], "12345"))
			}
			b.SetParallelism(max(64/runtime.GOMAXPROCS(0), 1))
			b.ReportAllocs()
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				steps := []*driver.Step{newStep(command{Op: op, Value: "12345"})}
				for pb.Next() {
					steps[0].Commands[0].Key = keys[rand.IntN(len(keys))]
					if err := c.Do(context.Background(), steps); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
}
