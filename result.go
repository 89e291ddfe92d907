package tyke

import (
	"errors"

	"github.com/tyke-kv/tyke/internal/driver"
)

// Transform converts a query's result. An error skips f.
func Transform[A, B any](q Query[A], f func(A) (B, error)) Query[B] {
	return Query[B]{read: transform(q.read, f)}
}

// TransformCommand converts a command's result, after the commit: an error from
// f does not undo the write.
func TransformCommand[A, B any](c Command[A], f func(A) (B, error)) Command[B] {
	return Command[B]{write: transform(c.write, f)}
}

// Optional gives nil in place of [ErrNotFound], and of no other error.
func Optional[T any](q Query[T]) Query[*T] { return Query[*T]{read: optional[T](q.read)} }

// OptionalCommand is [Optional] for a command.
func OptionalCommand[T any](c Command[T]) Command[*T] {
	return Command[*T]{write: optional[T](c.write)}
}

// then passes p's outcome through f, unless p is a part of a step that failed.
//
//go:noinline
func then(p plan, f func(any, error) (any, error)) plan {
	return plan{build: func(s *step) result {
		nested := s.nested
		out := p.add(s)
		return func() (any, error) {
			v, err := out.get(s)
			if s.err != nil && nested {
				return nil, s.err
			}
			return f(v, err)
		}
	}}
}

//go:noinline
func transform[A, B any](p plan, f func(A) (B, error)) plan {
	return then(p, func(v any, err error) (any, error) {
		if err != nil {
			return nil, err
		}
		return f(unbox[A](v))
	})
}

//go:noinline
func into[T any](p plan, dst *T) plan {
	return then(p, func(v any, err error) (any, error) {
		if err == nil {
			*dst = unbox[T](v)
		}
		return nil, err
	})
}

//go:noinline
func untyped[T any](handle func(error) (T, error)) func(error) (any, error) {
	return func(err error) (any, error) { return handle(err) }
}

//go:noinline
func or(p plan, fallback any) plan {
	return plan{build: func(s *step) result {
		scope := s.open()
		out := p.add(s)
		if scope.close(s); !scope.alone && scope.caused(s) && s.err == nil && !s.stale {
			s.withdrawIfMissing(scope, out)
			return settled(s, fallback)
		}
		return func() (any, error) {
			v, err := out.get(s)
			switch {
			case !onlyMisses(err):
			case s.err == nil || scope.alone: // a read phase that ends in a miss stops its step
				return fallback, nil
			case scope.caused(s):
				s.err = s.tooLateToSave(err)
				return nil, s.err
			}
			return v, err
		}
	}}
}

func optional[T any](p plan) plan {
	if decode, ok := p.decode.(decoder[T]); ok && p.build == nil { // it stays one command, which a large Each notices
		p.decode = decoder[*T](func(r *driver.Reply) (*T, error) {
			v, err := decode(r)
			switch {
			case err == nil:
				return &v, nil
			case onlyMisses(err):
				return nil, nil
			}
			return nil, err
		})
		return p
	}
	return or(transform(p, func(v T) (*T, error) { return &v, nil }), nil)
}

// onlyMisses reports whether err is [ErrNotFound], or a batch's errors that all are.
func onlyMisses(err error) bool {
	batch, ok := withoutApplied(err).(batchError) //nolint:errorlint // a wrapped batch is the wrapper's verdict
	if !ok {
		return errors.Is(err, ErrNotFound)
	}
	for _, err := range batch {
		if !onlyMisses(err) {
			return false
		}
	}
	return true
}

//go:noinline
func catch(p plan, handle func(error) (any, error)) plan {
	return plan{build: func(s *step) result {
		scope := s.open()
		out := p.add(s)
		scope.close(s)
		return func() (any, error) {
			v, err := out.get(s)
			switch {
			case err == nil:
				return v, nil
			case s.err == nil || scope.alone:
				s.declined = s.declined || errors.Is(s.err, ErrCheckFailed)
				return handle(err)
			case scope.caused(s):
				s.declined = s.declined || errors.Is(s.err, ErrCheckFailed)
				if _, s.err = handle(err); s.err == nil {
					s.err = s.tooLateToSave(err)
				}
			}
			return v, s.err
		}
	}}
}

// A scope is the stretch of a step that one operation added.
type scope struct {
	alone               bool // it is the whole step
	checks, commands    [2]int
	conditions, implied int // at its start
	refusedBefore       bool
	refusedAfter        bool
}

func (s *step) open() scope {
	return scope{
		alone: !s.nested, checks: [2]int{len(s.Checks)}, commands: [2]int{len(s.Commands)},
		conditions: len(s.conditions), implied: s.implied, refusedBefore: s.refusal != nil,
	}
}

func (c *scope) close(s *step) {
	c.checks[1], c.commands[1], c.refusedAfter = len(s.Checks), len(s.Commands), s.refusal != nil
}

// caused reports whether the step's failure arose within the scope.
func (c *scope) caused(s *step) bool {
	if s.refusal != nil || s.culprit == nil {
		return s.refusal != nil && c.refusedAfter && !c.refusedBefore
	}
	span := c.commands
	if s.culprit.Check {
		span = c.checks
	}
	return span[0] <= s.culprit.Index && s.culprit.Index < span[1]
}
