package tyke

import "errors"

// Transform converts a query's result. An error skips f.
func Transform[A, B any](q Query[A], f func(A) (B, error)) Query[B] {
	return Query[B]{transform(q.read, f)}
}

// TransformCommand converts a command's result, after the commit: an error from
// f does not undo the write.
func TransformCommand[A, B any](c Command[A], f func(A) (B, error)) Command[B] {
	return Command[B]{transform(c.write, f)}
}

// Optional gives nil in place of [ErrNotFound], and of no other error.
func Optional[T any](q Query[T]) Query[*T] { return Query[*T]{optional(q.read)} }

// OptionalCommand is [Optional] for a command.
func OptionalCommand[T any](c Command[T]) Command[*T] { return Command[*T]{optional(c.write)} }

// then passes p's outcome through f, unless p is a part of a step that failed.
func then[A, B any](p plan[A], f func(A, error) (B, error)) plan[B] {
	return plan[B]{build: func(s *step) func() (B, error) {
		nested := s.nested
		out := p.add(s)
		return func() (zero B, _ error) {
			v, err := out.get(s)
			if s.err != nil && nested {
				return zero, s.err
			}
			return f(v, err)
		}
	}}
}

func transform[A, B any](p plan[A], f func(A) (B, error)) plan[B] {
	return then(p, func(v A, err error) (zero B, _ error) {
		if err != nil {
			return zero, err
		}
		return f(v)
	})
}

func into[T any](p plan[T], dst *T) plan[none] {
	return transform(p, func(v T) (none, error) {
		*dst = v
		return none{}, nil
	})
}

func or[T any](p plan[T], fallback T) plan[T] {
	return plan[T]{build: func(s *step) func() (T, error) {
		scope := s.open()
		out := p.add(s)
		scope.close(s)
		return func() (T, error) {
			v, err := out.get(s)
			// A read phase that ends in a miss stops its step; alone, that is still a miss.
			if onlyMisses(err) && (s.err == nil || scope.alone) {
				return fallback, nil
			}
			return v, err
		}
	}}
}

func optional[T any](p plan[T]) plan[*T] {
	return or(transform(p, func(v T) (*T, error) { return &v, nil }), nil)
}

// onlyMisses reports whether err is [ErrNotFound], or a batch's errors that all are.
func onlyMisses(err error) bool {
	batch, ok := err.(batchError) //nolint:errorlint // a wrapped batch is the wrapper's verdict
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

func catch[T any](p plan[T], handle func(error) (T, error)) plan[T] {
	return plan[T]{build: func(s *step) func() (T, error) {
		scope := s.open()
		out := p.add(s)
		scope.close(s)
		return func() (T, error) {
			v, err := out.get(s)
			switch {
			case err == nil:
				return v, nil
			case s.err == nil || scope.alone:
				return handle(err)
			case scope.caused(s):
				if _, err := handle(err); err != nil {
					s.err = err
				}
			}
			return v, s.err
		}
	}}
}

// A scope is the stretch of a step that one operation added.
type scope struct {
	alone            bool // it is the whole step
	checks, commands [2]int
	refusedBefore    bool
	refusedAfter     bool
}

func (s *step) open() scope {
	return scope{alone: !s.nested, checks: [2]int{len(s.Checks)}, commands: [2]int{len(s.Commands)}, refusedBefore: s.refusal != nil}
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
