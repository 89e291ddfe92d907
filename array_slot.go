package tyke

import (
	"context"
	"strconv"
	"strings"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A slot is a cell in an Array. Its field is its index. The server has no
// conditional write for one, so those are transactions.

// onSlot returns a slot's equivalent of Get or Set.
func (p place) onSlot(op driver.Op) driver.Command {
	index, _ := strconv.ParseInt(p.field, 10, 64)
	width := int64(p.decl.width)
	if op == driver.Get {
		return driver.Command{Op: driver.GetRange, Field: p.field, N: index * width, M: width}
	}
	return driver.Command{Op: driver.SetRange, Field: p.field, N: index * width}
}

// slotHolds reports whether a slot holds text, where "" stands for zeros.
//
//go:noinline
func (p place) slotHolds(text string) Query[bool] {
	return query(p, p.onSlot(driver.Get), func(r *driver.Reply) (bool, error) {
		return strings.TrimRight(r.Str, "\x00") == strings.TrimRight(text, "\x00"), nil
	})
}

func (p place) slotExists() Query[bool] {
	return Transform(p.slotHolds(""), func(zero bool) (bool, error) { return !zero, nil })
}

func (p place) zeroSlot() Action {
	cmd := p.onSlot(driver.Set)
	cmd.Value = strings.Repeat("\x00", p.decl.width)
	return action(p, cmd)
}

// zeroSlotIf zeroes a slot that exists and holds text, and reports whether it did.
//
//go:noinline
func (p place) zeroSlotIf(text string) Command[bool] {
	return onlyIf(Transform(p.slotHolds(text), func(holds bool) (bool, error) {
		return holds && strings.TrimRight(text, "\x00") != "", nil
	}), p.zeroSlot())
}

// onlyIf makes a write if the condition holds, and reports whether it did.
//
//go:noinline
func onlyIf(condition Query[bool], write Op) Command[bool] {
	return Compute(func(ctx context.Context, r Reader) (bool, Op, error) {
		holds, err := condition.Do(ctx, r)
		if !holds {
			return false, nil, err
		}
		return true, write, nil
	})
}
