package engine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

// TestPagesHoldWhatWasWritten grows a hash of values of all sizes and thins it
// out, in scattered and in neighbouring batches.
func TestPagesHoldWhatWasWritten(t *testing.T) {
	for _, kind := range []store.Kind{store.Local, store.Remote} {
		t.Run(fmt.Sprint("kind", kind), func(t *testing.T) {
			p := newProbe(t, kind, nil)
			c, random, want := open(t, p), rand.New(rand.NewPCG(uint64(kind), 0)), map[string]string{}
			for turn := range 150 {
				put, remove := command{Op: driver.HSet, Key: "h"}, command{Op: driver.HDel, Key: "h"}
				from, width := random.IntN(3000), 1+random.IntN(3000)/(1+turn%2*20)
				for range 1 + random.IntN(200) {
					field, value := nth(from+random.IntN(width)), strings.Repeat("v", random.IntN(1<<random.IntN(13)))
					put.Args, want[field] = append(put.Args, field, value), value
				}
				for range turn * 4 {
					field := nth(from + random.IntN(width))
					remove.Args = append(remove.Args, field)
					delete(want, field)
				}
				c.do(put, remove)

				var pairs []string
				for _, field := range slices.Sorted(maps.Keys(want)) {
					pairs = append(pairs, field, want[field])
				}
				if !slices.Equal(c.do(command{Op: driver.HGetAll, Key: "h"}).List, pairs) {
					t.Fatalf("the hash differs in turn %d", turn)
				}
				found := c.do(command{Op: driver.HMGet, Key: "h", Args: put.Args})
				for i, field := range put.Args {
					if value, ok := want[field]; found.Found[i] != ok || found.List[i] != value {
						t.Fatalf("%.20q differs in turn %d", field, turn)
					}
				}
			}
			for _, row := range p.rows()[1:] {
				body, _ := unseal(row)
				if rows, _ := unpack(body, nil); len(rows) == 0 || len(rows) > pageRows || len(rows) > 1 && len(body) > pageBytes+pageRows {
					t.Errorf("a page has %d rows in %d bytes", len(rows), len(body))
				}
			}
		})
	}
}

func TestNeighboursShareTheirReadsAndWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p := filled(t, store.Remote, 5000)
		batch := command{Op: driver.SMIsMember, Key: "set"}
		for i := range 200 {
			batch.Args = append(batch.Args, nth(1000+i))
		}
		for _, batch.Op = range []driver.Op{driver.SMIsMember, driver.SRem, driver.SAdd} {
			p.reads.Store(0)
			p.rowsRead.Store(0)
			p.rowsWritten.Store(0)
			c.do(batch)
			if reads, read, written := p.reads.Load(), p.rowsRead.Load(), p.rowsWritten.Load(); reads > 1 || read > 8 || written > 8 {
				t.Errorf("%v of 200 read %d rows in %d trips, and wrote %d", batch.Op, read, reads, written)
			}
		}
	})
}
