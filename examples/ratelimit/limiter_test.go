package ratelimit_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/examples/ratelimit"
	"github.com/tyke-kv/tyke/internal/testserver"
)

var app = tyke.NewSchema("{app}")

var (
	logins   = tyke.Key1[string, ratelimit.Limiter](app, "logins:<user>", tyke.With(ratelimit.Rate{Events: 2, Window: time.Minute}))
	attempts = tyke.Key1[string, tyke.Number[int]](app, "attempts:<user>")
)

func Example() {
	ctx := context.Background()
	db, err := tyke.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	for range 3 {
		fmt.Println(tyke.Atomic(logins("ada").Allow(), attempts("ada").Incr(1)).Do(ctx, db))
	}
	fmt.Println(attempts("ada").Get().Do(ctx, db))
	// Output:
	// <nil>
	// <nil>
	// rate limit exceeded
	// 2 <nil>
}

func open(t *testing.T, url string) *tyke.DB {
	db, err := tyke.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func TestWindowSlides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, allow := open(t, "mem:"), logins("ada").Allow()
		for i, step := range []struct {
			after time.Duration
			want  error
		}{{0, nil}, {40 * time.Second, nil}, {19 * time.Second, ratelimit.ErrLimited}, {2 * time.Second, nil}, {0, ratelimit.ErrLimited}} {
			time.Sleep(step.after)
			if err := allow.Do(t.Context(), db); !errors.Is(err, step.want) {
				t.Errorf("event %d: got %v, want %v", i, err, step.want)
			}
		}
		time.Sleep(61 * time.Second)
		if left, err := logins("ada").Exists().Do(t.Context(), db); left || err != nil {
			t.Errorf("an idle limiter should leave no key: %v, %v", left, err)
		}
	})
}

func TestRacersShareTheLimit(t *testing.T) {
	db := open(t, testserver.SharedRedis(t).URL())
	var allowed atomic.Int32
	var racers sync.WaitGroup
	for range 100 {
		racers.Go(func() {
			if err := logins("ada").Allow().Do(t.Context(), db); err == nil {
				allowed.Add(1)
			} else if !errors.Is(err, ratelimit.ErrLimited) {
				t.Error(err)
			}
		})
	}
	if racers.Wait(); allowed.Load() != 2 {
		t.Errorf("%d events were allowed, want 2", allowed.Load())
	}
}
