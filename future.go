package tyke

import "context"

// maxFutures is how many futures of one DB can run at once.
const maxFutures = 10_000

// A Future is the result of an operation that has been started.
type Future[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// Go starts the query, under ctx. It waits only while 10,000 futures of db are running.
func (q Query[T]) Go(ctx context.Context, db *DB) *Future[T] { return start(ctx, db, q.read) }

// Go starts the command, as [Query.Go] does.
func (c Command[T]) Go(ctx context.Context, db *DB) *Future[T] { return start(ctx, db, c.write) }

// Go starts the action, as [Query.Go] does.
func (a Action) Go(ctx context.Context, db *DB) *Future[struct{}] { return start(ctx, db, a.write) }

func start[T any](ctx context.Context, db *DB, p plan[T]) *Future[T] {
	f := &Future[T]{done: make(chan struct{})}
	if f.err = outsidePhase(ctx); f.err == nil {
		select {
		case db.futures <- none{}:
			go func() {
				defer close(f.done)
				defer func() { <-db.futures }()
				f.value, f.err = p.do(ctx, db)
			}()
			return f
		case <-ctx.Done():
			f.err = ctx.Err()
		}
	}
	close(f.done)
	return f
}

// Done is closed when the result is there.
func (f *Future[T]) Done() <-chan struct{} { return f.done }

// Wait returns the result. It ends, like the operation, with the context given to Go.
func (f *Future[T]) Wait() (T, error) {
	<-f.done
	return f.value, f.err
}
