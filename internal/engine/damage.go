package engine

import (
	"encoding/binary"
	"slices"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

// salvage gives an entry whose head does not decode a stand-in that can be
// deleted. Any other work fails the transaction, whose steps are then tried apart.
func (e *entry) salvage() {
	t := e.txn
	if t.chore != nil || slices.ContainsFunc(t.steps, doesMoreThanDelete) {
		t.fail(corrupt(e.name))
		return
	}
	// The rows tell the generation, so that none of them turns up in a later one.
	first := pagesOf(e.name, 0)
	prefix := first[:len(first)-4]
	e.head = head{typ: driver.StringType, key: e.hashedKey}
	for _, last := range t.readSpan(store.Span{Start: prefix, End: after(prefix), Limit: 1, Reverse: true, KeysOnly: true}) {
		var generation [4]byte
		copy(generation[:], last.Key[len(prefix):])
		e.spilled, e.generation = true, binary.BigEndian.Uint32(generation[:])
	}
}

func doesMoreThanDelete(step *driver.Step) bool {
	return len(step.Checks) > 0 || slices.ContainsFunc(step.Commands, func(c driver.Command) bool { return c.Op != driver.Delete })
}
