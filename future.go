package tyke

import "context"

// maxFutures is how many futures of one DB can run at once.
const maxFutures = 10_000

// A Future is the result of an operation that has been started.
type Future[T any] struct{ future future }

type future struct {
	done  chan struct{}
	value any
	err   error
}

// Go starts the query, under ctx. It waits only while 10,000 futures of db are running.
func (q Query[T]) Go(ctx context.Context, db *DB) *Future[T] { return start[T](ctx, db, q.read) }

// Go starts the command, as [Query.Go] does.
func (c Command[T]) Go(ctx context.Context, db *DB) *Future[T] { return start[T](ctx, db, c.write) }

// Go starts the action, as [Query.Go] does.
func (a Action) Go(ctx context.Context, db *DB) *Future[struct{}] {
	return start[none](ctx, db, a.write)
}

//go:noinline
func start[T any](ctx context.Context, db *DB, p plan) *Future[T] {
	f := new(Future[T])
	f.future.start(ctx, db, p)
	return f
}

func (f *future) start(ctx context.Context, db *DB, p plan) {
	f.done = make(chan struct{})
	if f.err = outsidePhase(ctx); f.err == nil {
		select {
		case db.futures <- none{}:
			go func() {
				defer close(f.done)
				defer func() { <-db.futures }()
				f.value, f.err = do[any](ctx, db, &p)
			}()
			return
		case <-ctx.Done():
			f.err = ctx.Err()
		}
	}
	close(f.done)
}

// Done is closed when the result is there.
func (f *Future[T]) Done() <-chan struct{} { return f.future.done }

// Wait returns the result. It ends, like the operation, with the context given to Go.
func (f *Future[T]) Wait() (T, error) {
	<-f.future.done
	return unbox[T](f.future.value), f.future.err
}
