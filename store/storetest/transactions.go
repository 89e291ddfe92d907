package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tyke-kv/tyke/store"
)

var errRefused = errors.New("refused by the test")

// mustFail checks that a View and an Update whose functions return cause fail with want.
func (s *subject) mustFail(ctx context.Context, cause, want error) {
	s.Helper()
	viewed := s.View(ctx, false, func(tx store.Tx) error { return errors.Join(tx.Read(nil), cause) })
	updated := s.Update(ctx, []string{"lock"}, func(tx store.Tx) (store.Batch, error) {
		return set("v", "k"), errors.Join(tx.Read(nil), cause)
	})
	if !errors.Is(viewed, want) || !errors.Is(updated, want) || errors.Is(updated, store.ErrOutcomeUnknown) {
		s.Errorf("View gave %v and Update %v, want %v", viewed, updated, want)
	}
}

func failedUpdateAppliesNothing(s *subject) {
	s.mustFail(s.Context(), errRefused, errRefused)
	if s.get("k") != "" {
		s.Error("a failed Update wrote")
	}
	s.peer().commit(set("v", "k")) // its lock was released
}

func cancelled(s *subject) {
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	s.mustFail(ctx, nil, context.Canceled)
	if s.get("k") != "" {
		s.Error("a cancelled Update wrote")
	}
}

func closed(s *subject) {
	s.must(s.Close())
	s.mustFail(s.Context(), nil, store.ErrClosed)
}

// race runs rounds of Updates from several goroutines, on two handles if the
// store is shared. They all hold the same two locks, given in either order.
func (s *subject) race(fn func(store.Tx) (store.Batch, error)) (updates int) {
	const writers, rounds = 6, 15
	handles := []*subject{s, s.peer()}
	var wg sync.WaitGroup
	for i := range writers {
		locks := [][]string{{"x", "y"}, {"y", "x"}, {"y", "z", "x"}}[i%3]
		wg.Go(func() {
			for range rounds {
				if err := handles[i%2].Update(s.Context(), slices.Clone(locks), fn); err != nil {
					s.Error(err)
				}
			}
		})
	}
	wg.Wait()
	return writers * rounds
}

// tally adds one mark to the rows a and b.
func tally(tx store.Tx) (store.Batch, error) {
	marks, err := get(tx, "a")
	return set(marks+"|", "a", "b"), err
}

func locksExclude(s *subject) {
	if updates := s.race(tally); len(s.get("a")) != updates {
		s.Errorf("%d of %d updates took effect", len(s.get("a")), updates)
	}
}

func viewIsASnapshot(s *subject) {
	var done atomic.Bool
	var wg sync.WaitGroup
	defer wg.Wait()
	defer done.Store(true)
	wg.Go(func() {
		for !done.Load() {
			var a, b string
			err := s.View(s.Context(), false, func(tx store.Tx) error {
				var errA, errB error
				a, errA = get(tx, "a")
				time.Sleep(time.Millisecond)
				b, errB = get(tx, "b")
				return errors.Join(errA, errB)
			})
			if err != nil || a != b {
				s.Errorf("one View saw %d and %d updates (error %v)", len(a), len(b), err)
				return
			}
		}
	})
	s.race(tally)
}

func clockFollowsLocks(s *subject) {
	s.race(func(tx store.Tx) (store.Batch, error) {
		previous, err := get(tx, "time")
		if err != nil {
			return store.Batch{}, err
		}
		now := fmt.Sprintf("%020d", tx.Now().UnixMicro())
		if now < previous || time.Since(tx.Now()).Abs() > time.Hour {
			err = fmt.Errorf("the clock reads %s after an earlier holder of the lock read %s", now, previous)
		}
		return set(now, "time"), err
	})
}

func notices(s *subject) {
	if _, shared := s.Store.(store.Shared); !shared {
		s.Skip("the store is not shared")
	}
	peer := s.peer()
	sent := []string{"same", "same", "", "\x00'\\\xff", strings.Repeat("\x00large\xff", 300_000), "last"}
	inboxes := []chan string{s.listen(len(sent)), peer.listen(len(sent))}

	err := s.Update(s.Context(), nil, func(store.Tx) (store.Batch, error) {
		return store.Batch{Notices: []string{"never committed"}}, errRefused
	})
	if !errors.Is(err, errRefused) {
		s.Fatalf("Update gave %v", err)
	}
	s.commit(store.Batch{Notices: sent[:4]})
	peer.commit(store.Batch{Notices: sent[4:]})
	for _, inbox := range inboxes {
		for i, want := range sent {
			select {
			case got := <-inbox:
				if got != want {
					s.Fatalf("notice %d is %.40q, want %.40q", i, got, want)
				}
			case <-time.After(patience):
				s.Fatalf("notice %d never came", i)
			}
		}
	}
}

func (s *subject) listen(expected int) chan string {
	inbox := make(chan string, expected)
	shared, _ := s.Store.(store.Shared)
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	stop, err := shared.Listen(ctx, func(notice string) {
		select {
		case inbox <- notice:
		default:
			s.Errorf("a notice too many: %.40q", notice)
		}
	}, func() { s.Error("a gap without cause") })
	s.must(err)
	s.Cleanup(stop)
	return inbox
}
