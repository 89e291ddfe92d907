package tyke

import "context"

// Transact runs f, which reads through r and returns the writes to make, or nil.
// They are committed as one step only if every read would still give the same
// answer; otherwise f runs again, so it should have no other effect.
//
// f may see stale or mixed data. Its error or panic counts only once its reads
// are found valid. It must not use the [DB]. A read that gives [ErrWrongType]
// fails the transaction, even if f goes on.
//
// It costs a round trip per read, and one to commit.
func Transact(f func(ctx context.Context, r Reader) (Op, error)) Action {
	return Action{transaction(func(ctx context.Context, r Reader) (any, Op, error) {
		op, err := f(ctx, r)
		return nil, op, err
	})}
}

// Compute is [Transact] with a result, which is returned after the commit.
func Compute[T any](f func(ctx context.Context, r Reader) (T, Op, error)) Command[T] {
	return Command[T]{write: transaction(func(ctx context.Context, r Reader) (any, Op, error) { return f(ctx, r) })}
}

// View is [Transact] for reads alone: its result comes from one state of the
// database. It costs a round trip per read, and one to check them if there are
// more than three, or several on a Cluster.
//
// If f ends in [ErrNotFound], that is a missing result, which stops no batch.
func View[T any](f func(ctx context.Context, r Reader) (T, error)) Query[T] {
	return Query[T]{read: view(func(ctx context.Context, r Reader) (any, error) { return f(ctx, r) })}
}

func view(f func(context.Context, Reader) (any, error)) plan {
	type outcome struct {
		value any
		miss  error
	}
	p := transaction(func(ctx context.Context, r Reader) (any, Op, error) {
		v, err := f(ctx, r)
		if onlyMisses(err) {
			return outcome{v, err}, nil, nil
		}
		return outcome{value: v}, nil, err
	})
	p = transform(p, func(o outcome) (any, error) { return o.value, o.miss })
	return plan{build: func(s *step) result {
		s.viewing = !s.nested
		return p.build(s)
	}}
}

func transaction(f func(context.Context, Reader) (any, Op, error)) plan {
	return plan{build: func(s *step) (out result) {
		var (
			v   any
			op  Op
			err error
		)
		defer func() { // adding op can run the caller's code too
			if cause := recover(); cause != nil {
				s.excuse(cause)
				out = settled(s, v)
			}
		}()
		if s.refusal == nil {
			err = s.inPhase(func(ctx context.Context, r Reader) (err error) {
				v, op, err = f(ctx, r)
				return err
			})
		}
		if err != nil {
			s.refuse(err)
		}
		if s.refusal != nil || op == nil {
			return settled(s, v)
		}
		defer s.nest()()
		if writes := op.join(s); writes != nil {
			return func() (any, error) {
				if _, err := writes(); s.err == nil {
					s.spoiled = s.spoiled || err != nil
					return v, err
				}
				return nil, s.err
			}
		}
		return settled(s, v)
	}}
}
