package keyspace

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// A Stream passes values to emit until they end or emit fails. It does not use
// a value again.
type Stream[T any] func(ctx context.Context, emit func(T) error) error

// Ahead returns a stream that works on the next value while emit has this one.
func (s Stream[T]) Ahead() Stream[T] {
	return func(ctx context.Context, emit func(T) error) error {
		group, ctx := errgroup.WithContext(ctx)
		values := make(chan T, 1)
		group.Go(func() error {
			defer close(values)
			return s(ctx, func(value T) error {
				select {
				case values <- value:
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			})
		})
		group.Go(func() error {
			for value := range values {
				if err := emit(value); err != nil {
					return err
				}
			}
			return nil
		})
		return group.Wait()
	}
}
