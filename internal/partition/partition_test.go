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
	errUnit := errors.New("another unit")
	program := func(n int, facts ...partition.Fact) tyke.Number[int] {
		app := tyke.NewSchema("app")
		return tyke.Key[tyke.Number[int]](app, "{t:1}:writes", partition.Declare(app, "t", n, facts...).Guard())
	}
	metres, feet := partition.Fact{Name: "unit", Value: "m", Err: errUnit}, partition.Fact{Name: "unit", Value: "ft", Err: errUnit}
	for i, step := range []struct {
		op   tyke.Op
		want error
	}{
		{program(8).Get(), nil}, // a read records nothing
		{program(4).Incr(1), nil},
		{program(8).Get(), partition.ErrCount},
		{program(8, feet).Incr(1), partition.ErrCount}, // nor does a refused write
		{program(4, metres).Incr(1), nil},
		{program(4, feet).Get(), errUnit},
		{program(4, feet).Incr(1), errUnit},
		{program(4).MustEqual(2), nil},
	} {
		if err := tyke.Atomic(step.op).Do(ctx, db); !errors.Is(err, step.want) {
			t.Errorf("step %d: got %v, want %v", i, err, step.want)
		}
	}
}
