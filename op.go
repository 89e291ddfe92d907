package tyke

import "context"

// An Op describes work on a database: it is a [Query], a [Command] or an
// [Action]. Building one does no I/O. It is immutable, and can be run many
// times and by many goroutines unless it holds an Into.
type Op interface {
	// join adds the operation to a step. Its result, unless nil, must be called.
	join(s *step) result
}

// A ReadOp is an [Op] that adds no write to its step: a [Query], or its Into.
type ReadOp interface {
	Op
	readOnly()
}

// A Query is a read with a result of type T.
type Query[T any] struct {
	_    [0]*T
	read plan
}

// A Command is a write with a result of type T.
type Command[T any] struct {
	_     [0]*T
	write plan
}

// An Action is a write or a check without a result. The zero Action does nothing.
type Action struct{ write plan }

type none = struct{}

func (q Query[T]) readOnly()             {}
func (q Query[T]) join(s *step) result   { return q.read.join(s) }
func (c Command[T]) join(s *step) result { return c.write.join(s) }
func (a Action) join(s *step) result     { return a.write.join(s) }

// Do runs the query on a [DB], or in a read phase.
func (q Query[T]) Do(ctx context.Context, r Reader) (T, error) { return do[T](ctx, r, &q.read) }

// Do runs the command as one atomic step.
func (c Command[T]) Do(ctx context.Context, db *DB) (T, error) { return do[T](ctx, db, &c.write) }

// Do runs the action as one atomic step.
func (a Action) Do(ctx context.Context, db *DB) error {
	_, err := do[none](ctx, db, &a.write)
	return err
}

// Into delivers the result to *dst when the batch that holds it has succeeded.
// On an error, such as [ErrNotFound], *dst stays as it is.
func (q Query[T]) Into(dst *T) ReadOp { return Query[none]{read: into(q.read, dst)} }

// Into delivers the result to *dst once the step that holds it has committed.
// On an error, such as [ErrNotFound], *dst stays as it is.
func (c Command[T]) Into(dst *T) Action { return Action{into(c.write, dst)} }

// Or gives fallback in place of [ErrNotFound], and of no other error.
func (q Query[T]) Or(fallback T) Query[T] { return Query[T]{read: or(q.read, fallback)} }

// Or gives fallback in place of [ErrNotFound], and of no other error. If a part of
// a larger step ends in that miss, as an Update of a missing record does, it writes
// nothing and the other parts go on.
func (c Command[T]) Or(fallback T) Command[T] { return Command[T]{write: or(c.write, fallback)} }

// Catch lets handle replace any error, with a result or with another error.
//
// As a part of a larger step, it sees only errors of its own. If one of them
// stopped the step, handle can replace the error but cannot cancel it: if it returns
// nil, the step fails with [ErrInvalid].
func (q Query[T]) Catch(handle func(error) (T, error)) Query[T] {
	return Query[T]{read: catch(q.read, untyped(handle))}
}

// Catch lets handle replace any error, as [Query.Catch] does.
func (c Command[T]) Catch(handle func(error) (T, error)) Command[T] {
	return Command[T]{write: catch(c.write, untyped(handle))}
}

// Catch lets handle replace any error, as [Query.Catch] does.
func (a Action) Catch(handle func(error) error) Action {
	return Action{catch(a.write, func(err error) (any, error) { return nil, handle(err) })}
}
