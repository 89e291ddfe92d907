package tyke

import "context"

// Aside runs op as a step of its own, at once, ahead of the step or read phase
// that holds it. It is for housekeeping: op may be on another Cluster slot, is
// neither checked nor rolled back with the holder, and runs again whenever the
// holder does. An error of op stops the holder.
func Aside(op Op) Query[struct{}] {
	return Query[none]{read: plan{build: func(s *step) result {
		if err := s.runAside(op); err != nil {
			s.refuse(err)
		}
		return settled(s, nil)
	}}}
}

func (s *step) runAside(op Op) error {
	if s.refusal != nil || op == nil {
		return s.refusal
	}
	s.goSolo()
	_, err := run[none](newStep(s.ctx, s.db), &plan{build: op.join})
	return withoutApplied(err) // it becomes the error of s, which is not applied
}

// Glance is [View] without the check. Run alone, each of its reads is a snapshot
// of its own and may be on any Cluster slot, f runs once, and no writer can delay
// it. As a part of a larger step or of a read phase, it is a View.
func Glance[T any](f func(ctx context.Context, r Reader) (T, error)) Query[T] {
	return Query[T]{read: glance(func(ctx context.Context, r Reader) (any, error) { return f(ctx, r) })}
}

func glance(f func(context.Context, Reader) (any, error)) plan {
	return plan{build: func(s *step) result {
		if s.nested || s.phase != nil {
			return view(f).build(s)
		}
		s.goSolo()
		v, err := f(s.ctx, unchecked{s.db})
		return func() (any, error) { return v, err }
	}}
}

// unchecked is the Reader of a Glance that runs alone.
type unchecked struct{ db *DB }

func (u unchecked) begin(ctx context.Context) (*step, error) { return newStep(ctx, u.db), nil }
