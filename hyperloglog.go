package tyke

import "github.com/tyke-kv/tyke/internal/driver"

// A HyperLogLog estimates how many distinct items were added to it, with a
// standard error of 0.81%, in about 12 KiB at most. A missing one is empty.
type HyperLogLog[T any] struct {
	keyed
	kind *kind[T]
}

func (h *HyperLogLog[T]) declare(p *part) *place {
	h.kind = newKind(memberCodec[T](p))
	return &h.place
}

// Add counts items.
func (h HyperLogLog[T]) Add(items ...T) Action {
	return Action{h.kind.writeAll(h.place, driver.Command{Op: driver.PFAdd}, items, nil)}
}

// Count estimates the distinct items in h and the others together.
func (h HyperLogLog[T]) Count(others ...HyperLogLog[T]) Query[int] {
	return Query[int]{read: withKeys(query(h.place, driver.Command{Op: driver.PFCount}, asInt).read, peers(h.place, others))}
}

// Merge adds to h all that the others have counted.
func (h HyperLogLog[T]) Merge(others ...HyperLogLog[T]) Action {
	if len(others) == 0 {
		return Action{}
	}
	return Action{withKeys(action(h.place, driver.Command{Op: driver.PFMerge}).write, peers(h.place, others))}
}

// Take returns the estimate, and deletes the key.
func (h HyperLogLog[T]) Take() Command[int] { return take(h.place, h.Count()) }
