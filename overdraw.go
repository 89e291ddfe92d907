package tyke

import "github.com/tyke-kv/tyke/internal/driver"

// Overdraw lets op's writes through on a Redis that is out of memory, where they
// would fail with [ErrFull]. It is for small writes that lead to freeing memory,
// such as claiming a job. Its step still fails there if it holds another write
// that needs memory. It has no effect on other backends, nor without scripts.
func Overdraw(op Op) Action {
	return Action{plan{build: func(s *step) result {
		first := len(s.Commands)
		out := joinAll(s, []Op{op})
		for i := first; i < len(s.Commands); i++ {
			s.Commands[i].Flags |= driver.Essential
		}
		return out
	}}}
}
