package tyke

import (
	"slices"

	"github.com/tyke-kv/tyke/internal/driver"
)

// Provided holds back the steps on a declaration's keys until a lasting condition
// is met, such as that stored data has the format that this program expects. Each
// step waits for toUse, and one that can add data then for toAdd.
//
// Each runs as an [Aside] until it has succeeded on a [DB], and costs nothing there
// afterwards, for all the declarations that share the option. Its error stops the
// step, except that after [ErrNotFound] the step goes on and the next one tries
// again. Concurrent callers may each run it.
func Provided(toUse, toAdd Op) KeyOption {
	return KeyOption{func(d *declaration) { d.toUse, d.toAdd = &toUse, &toAdd }}
}

// provide meets the conditions for op on the keys of d.
func (s *step) provide(d *declaration, op driver.Op) {
	switch {
	case d == nil || d.toUse == nil:
	case !op.Grows():
		s.meet(d.toUse)
	case s.unmet(d.toAdd):
		s.meet(d.toUse)
		s.meet(d.toAdd)
	}
}

// unmet reports whether a condition has neither succeeded nor run for this step.
func (s *step) unmet(condition *Op) bool {
	if slices.Contains(s.conditions, condition) {
		return false
	}
	_, succeeded := s.db.succeeded.Load(condition)
	if succeeded {
		s.conditions = append(s.conditions, condition) // quicker to find there
	}
	return !succeeded
}

func (s *step) meet(condition *Op) {
	if !s.unmet(condition) {
		return
	}
	s.conditions = append(s.conditions, condition)
	switch err := s.runAside(*condition); {
	case err == nil:
		s.db.succeeded.Store(condition, nil)
	case !onlyMisses(err):
		s.refuse(err)
	}
}
