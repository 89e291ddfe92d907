package tyke_test

import (
	"context"
	"errors"
	"testing"

	"github.com/tyke-kv/tyke"
)

func TestSteppingOutside(t *testing.T) {
	ctx := t.Context()
	db, err := tyke.Open(ctx, "mem:", tyke.EnforceSlots())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	n := tyke.Key1[string, tyke.Number[int]](tyke.NewSchema("app"), "n:<name>")

	stop := errors.New("stop")
	failing := tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
		_, err := tyke.Aside(n("aside").Incr(1)).Do(ctx, r)
		return n("holder").Incr(1), errors.Join(err, stop)
	})
	for range 3 {
		if err := failing.Do(ctx, db); !errors.Is(err, stop) {
			t.Fatal(err)
		}
	}
	if err := tyke.Atomic(tyke.Aside(n("none").MustExist()), n("holder").Incr(1)).Do(ctx, db); !errors.Is(err, tyke.ErrCheckFailed) {
		t.Errorf("a failed Aside gave its holder %v", err)
	}
	spoiled := tyke.Atomic(n("spoiled").Incr(1), tyke.Transform(n("spoiled").Get(), func(int) (int, error) { return 0, stop }))
	if _, err := tyke.Aside(tyke.Pipeline(spoiled, spoiled)).Do(ctx, db); !errors.Is(err, stop) || errors.Is(err, tyke.ErrApplied) {
		t.Errorf("the holder, which was not applied, gave %v", err)
	}

	all := tyke.Glance(func(ctx context.Context, r tyke.Reader) (counts [2]int, err error) {
		for i, name := range []string{"aside", "holder"} {
			if counts[i], err = n(name).Get().Do(ctx, r); err != nil {
				break
			}
		}
		return counts, err
	})
	if got, err := all.Do(ctx, db); err != nil || got != [2]int{3, 0} {
		t.Errorf("got %v, %v; want [3 0]", got, err)
	}
	if err := tyke.Atomic(all).Do(ctx, db); !errors.Is(err, tyke.ErrCrossSlot) {
		t.Errorf("inside a step, a Glance across slots gave %v", err)
	}
}
