package documents_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/internal/testserver"
)

func TestCheckWalksTheDatabaseOnceForAllPartitions(t *testing.T) {
	t.Parallel()
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	db, err := tyke.Open(t.Context(), server.URL())
	s, c := session{t, db}, program(documents.Partitions[User](16))
	s.ok(err)
	defer db.Close()
	s.do(c.InsertMany(crowd(40)))
	s.sound(c)
	stats, err := server.Do("INFO", "commandstats")
	s.ok(err)
	s.equal(strings.Contains(fmt.Sprint(stats), "cmdstat_scan:calls=1,"), true)
}

// TestWorkGrowsNoFasterThanItsSize times what takes n of something, for two n.
func TestWorkGrowsNoFasterThanItsSize(t *testing.T) {
	if !soaking() {
		t.Skip("it compares times; set TYKE_SOAK")
	}
	type work = func(context.Context, *tyke.DB) error
	c := program(byEmail, byKarma, byTag)
	tagged := func(n int) User {
		u := User{ID: 1}
		for i := range n {
			u.Tags = append(u.Tags, fmt.Sprint(i))
		}
		return u
	}
	chain := func(n int) filter {
		f := byTag.Is("none")
		for i := range n {
			f = f.Or(byKarma.Is(i + 1))
		}
		return f
	}
	audit := func(ctx context.Context, db *tyke.DB) error { _, err := c.Check(ctx, db); return err }
	filled := func(s session, n int) { s.do(c.InsertMany(crowd(n))) }
	for name, prepare := range map[string]func(s session, n int) work{
		"InsertMany": func(_ session, n int) work { return tyke.Atomic(c.InsertMany(crowd(n))).Do },
		"a step of inserts": func(_ session, n int) work {
			return tyke.ForEach(crowd(n), c.Insert).Do
		},
		"UpdateMany": func(s session, n int) work {
			filled(s, n)
			return tyke.Atomic(c.UpdateMany(idsOf(crowd(n)), setKarma(0))).Do
		},
		"DeleteMany": func(s session, n int) work {
			filled(s, n)
			return tyke.Atomic(c.DeleteMany(idsOf(crowd(n)))).Do
		},
		"a chain of Or": func(s session, n int) work {
			filled(s, n)
			return func(ctx context.Context, db *tyke.DB) error { _, err := c.Count(chain(n)).Do(ctx, db); return err }
		},
		"Check":              func(s session, n int) work { filled(s, n); return audit },
		"Check of many keys": func(s session, n int) work { s.do(c.Insert(tagged(n))); return audit },
		"Count of many keys": func(s session, n int) work {
			s.do(c.Insert(tagged(n)))
			return func(ctx context.Context, db *tyke.DB) error { _, err := c.Count(byTag.Any()).Do(ctx, db); return err }
		},
	} {
		t.Run(name, func(t *testing.T) {
			var times []time.Duration
			for _, n := range []int{1000, 10_000} {
				s := session{t, testbackend.Redis.New(t).Open(t)}
				do := prepare(s, n)
				start := time.Now()
				s.ok(do(t.Context(), s.db))
				times = append(times, time.Since(start))
			}
			if t.Log(times); times[1] > 30*times[0] {
				t.Error("ten times the work took over thirty times as long")
			}
		})
	}
}
