package tyke

import (
	"context"
	"strconv"
	"strings"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A slot is a cell in an Array, or a compact field. Its field is its index. The
// server has no conditional write for one, so those are transactions.

// onSlot returns a slot's equivalent of Get, Set or Incr, or else op on the slot.
func (p place) onSlot(op driver.Op) driver.Command {
	index, _ := strconv.ParseInt(p.field, 10, 64)
	width := int64(p.decl.width)
	switch op {
	case driver.Get:
		op = driver.GetRange
	case driver.Set:
		op = driver.SetRange
	case driver.Incr:
		op = driver.IncrSlot
	default:
	}
	return driver.Command{Op: op, Field: p.field, N: index * width, M: width}
}

// slotHolds reports whether a slot holds text, where "" stands for zeros.
//
//go:noinline
func (p place) slotHolds(text string) Query[bool] {
	return query(p, p.onSlot(driver.Get), func(r *driver.Reply) (bool, error) {
		return strings.TrimRight(r.Str, "\x00") == strings.TrimRight(text, "\x00"), nil
	})
}

func (p place) zeroSlot() Action {
	if p.decl.compact {
		return action(p, p.onSlot(driver.ClearSlot))
	}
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
