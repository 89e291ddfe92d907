package tyke

import (
	"context"
	"sync"

	"github.com/tyke-kv/tyke/internal/driver"
)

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
	db.futures.start(ctx, db, &p, &f.future)
	return f
}

// Done is closed when the result is there.
func (f *Future[T]) Done() <-chan struct{} { return f.future.done }

// Wait returns the result. It ends, like the operation, with the context given to Go.
func (f *Future[T]) Wait() (T, error) {
	<-f.future.done
	return unbox[T](f.future.value), f.future.err
}

// futures runs those of a DB.
type futures struct {
	running chan none // holds a token for each

	mu      sync.Mutex
	convoys map[convoy][]launch // whose goroutines have yet to begin
}

// A convoy is what futures must have in common to share a goroutine and a round trip.
type convoy struct {
	route  *route
	ended  <-chan struct{} // of their contexts
	writes bool            // so that no read ends in ErrOutcomeUnknown
}

// A launch is a future that has not been sent.
type launch struct {
	*future
	ctx  context.Context
	plan plan
}

func (fs *futures) start(ctx context.Context, db *DB, p *plan, f *future) {
	f.done = make(chan struct{})
	if f.err = fs.admit(ctx); f.err != nil {
		close(f.done)
		return
	}
	c := convoy{route: db.convoyRoute(p), ended: ctx.Done(), writes: p.cmd.Op.Writes()}
	if c.route == nil {
		alone := *p
		go func() {
			f.value, f.err = run[any](newStep(ctx, db), &alone)
			fs.finish(f)
		}()
		return
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	launches, waiting := fs.convoys[c]
	if fs.convoys[c] = append(launches, launch{f, ctx, *p}); !waiting {
		go fs.send(db, c)
	}
}

// convoyRoute returns the route of a plan that takes just one round trip to one
// server, or else nil. Any other could keep a convoy waiting, or be kept by it.
func (db *DB) convoyRoute(p *plan) *route {
	at := p.at.decl
	if p.build != nil || at == nil || p.cmd.Has(driver.Cached) || at.declaration != nil && at.toUse != nil {
		return nil
	}
	if route, err := db.route(at.instance); err == nil && !route.sharded {
		return route
	}
	return nil
}

func (fs *futures) admit(ctx context.Context) error {
	if err := outsidePhase(ctx); err != nil {
		return err
	}
	select {
	case fs.running <- none{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (fs *futures) finish(f *future) {
	<-fs.running
	close(f.done)
}

// send runs the futures that have joined a convoy by now.
func (fs *futures) send(db *DB, c convoy) {
	fs.mu.Lock()
	launches := fs.convoys[c]
	delete(fs.convoys, c)
	fs.mu.Unlock()

	steps, outs := make([]*step, len(launches)), make([]pending, len(launches))
	ready := make([]*step, 0, len(launches))
	for i := range launches {
		s := newStep(launches[i].ctx, db)
		s.Unordered = true
		s.startTrace()
		if steps[i], outs[i] = s, launches[i].plan.add(s); s.ready() {
			ready = append(ready, s)
		}
		s.err = s.refusal
	}
	if len(ready) > 0 {
		sendAll(ready[0].ctx, ready)
	}
	for i, s := range steps {
		f := launches[i].future
		f.value, f.err = conclude[any](outs[i], s)
		s.end()
		fs.finish(f)
	}
}
