package partition_test

import (
	"errors"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/partition"
)

func TestHashIsPinned(t *testing.T) {
	// The CRC-32 of "123456789" is the standard's check value, 0xCBF43926.
	for n, want := range map[int]int{1: 0, 7: 0xCBF43926 % 7, 256: 0x26} {
		if got := partition.Declare(tyke.NewSchema(""), "t", n).Of("123456789"); got != want {
			t.Errorf("of %d partitions: got %d, want %d", n, got, want)
		}
	}
}

func TestAnotherCountIsRefused(t *testing.T) {
	ctx := t.Context()
	db, err := tyke.Open(ctx, "mem:", tyke.EnforceSlots())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	app := tyke.NewSchema("app")
	four, eight := partition.Declare(app, "t", 4), partition.Declare(tyke.NewSchema("app"), "t", 8)
	writes := tyke.Key[tyke.Number[int]](app, "{t:1}:writes")
	for i, step := range []struct {
		op   tyke.Op
		want error
	}{
		{eight.Verify(), nil}, // a read records nothing
		{tyke.Atomic(four.Record(), writes.Incr(1)), nil},
		{four.Verify(), nil},
		{eight.Verify(), partition.ErrCount},
		{tyke.Atomic(eight.Record(), writes.Incr(1)), partition.ErrCount},
		{writes.MustEqual(1), nil},
	} {
		if err := tyke.Atomic(step.op).Do(ctx, db); !errors.Is(err, step.want) {
			t.Errorf("step %d: got %v, want %v", i, err, step.want)
		}
	}
}
