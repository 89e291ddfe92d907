package tyke

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/internal/driver"
)

// Beside a Loadable key stands its load key, which holds the token of the loader
// at work, or missMarker. Every write of the key deletes it, and a loader stores
// only while its token is there.
const (
	loadSuffix = ":load"
	missMarker = "missing"

	defaultLoadLease = 10 * time.Second
	minLoadLease     = 100 * time.Millisecond

	// releaseTimeout bounds the attempt to free a lease, which would also run out.
	releaseTimeout = time.Second
)

// Loadable lets a [Value] or a [Record] be filled by GetOrLoad. Declare a [TTL]
// too, unless the key is deleted whenever its source changes.
//
// The key gets a second one beside it, so a pattern without a hash tag is put in
// braces, as a [Composite]'s is. Each write also deletes that second key.
//
// Only a load, Set or Save creates a Loadable [Record].
func Loadable(options ...LoadOption) KeyOption {
	return KeyOption{func(d *declaration) {
		d.loading = &loading{lease: defaultLoadLease}
		for _, o := range options {
			if o.apply != nil {
				d.fail(o.apply(d.loading))
			}
		}
	}}
}

// A LoadOption configures [Loadable].
type LoadOption struct{ apply func(*loading) error }

// MissTTL remembers for d, or until the key is written or deleted, that a load
// ended in [ErrNotFound]. Without it, each GetOrLoad asks the source again.
func MissTTL(d time.Duration) LoadOption {
	return LoadOption{func(l *loading) error {
		l.missTTL = d
		_, err := millis(d)
		return err
	}}
}

// LeaseTime sets how long others wait for a loader that has crashed: at least
// 100 ms, and 10 seconds by default. A live loader may take any time.
func LeaseTime(d time.Duration) LoadOption {
	return LoadOption{func(l *loading) error {
		if l.lease = d; d < minLoadLease {
			return fmt.Errorf("the load lease %v is under %v", d, minLoadLease)
		}
		return nil
	}}
}

// loading is what a Loadable declaration adds.
type loading struct {
	lease, missTTL time.Duration
	part           *part // of the load key
	kind           *kind[string]
}

// A loadable is a shape that has GetOrLoad.
type loadable interface{ loadable() }

func (Value[T]) loadable()  {}
func (Record[T]) loadable() {}

// declare gives a declaration its load key.
func (l *loading) declare(d *declaration, shape reflect.Type) error {
	if d.whole.storage != inKey || !shape.Implements(reflect.TypeFor[loadable]()) {
		return errors.New("only a Value or a Record can be Loadable")
	}
	text, err := codec.For[string]()
	l.part, l.kind = &part{declaration: d, suffix: loadSuffix, instance: d.whole.instance}, newKind(text)
	return err
}

// keyBeside returns the load key of a Loadable key.
func (l *loading) keyBeside(at *place) Value[string] {
	return Value[string]{cell[string]{keyed{place{decl: l.part, root: at.root, err: at.err}}, l.kind}}
}

func (p *place) loadable() bool {
	return p.decl != nil && p.decl.declaration != nil && p.decl.loading != nil
}

// outdateLoad follows a write of a Loadable key: what is being loaded, or was
// found missing, may be older than that write.
func (s *step) outdateLoad(at *place) {
	if l := at.decl.loading; at.decl != l.part {
		s.Commands = append(s.Commands, driver.Command{Op: driver.Delete, Flags: driver.Quiet, Key: s.db.prefix + at.root + loadSuffix})
		s.measure(&s.Commands[len(s.Commands)-1])
		s.implied++
	}
}

// GetOrLoad returns the value or, if it is missing, calls load and stores the
// result. The key must be declared [Loadable]. A hit costs one round trip.
//
// Of all the callers for one key, in any process, one loads and the others wait.
// If it fails or crashes, the next one loads. load reports that the source has no
// such thing with [ErrNotFound]; see [MissTTL].
//
// If the key is written or deleted during the load, even while it does not exist,
// the result goes to this caller but is not stored. If storing fails, the result
// is returned along with the error.
func (v Value[T]) GetOrLoad(ctx context.Context, db *DB, load func(context.Context) (T, error)) (T, error) {
	return getOrLoad(ctx, db, v, load)
}

// GetOrLoad returns the record or loads it, as [Value.GetOrLoad] does.
func (r Record[T]) GetOrLoad(ctx context.Context, db *DB, load func(context.Context) (T, error)) (T, error) {
	return getOrLoad(ctx, db, r, load)
}

// A holder is a Value or a Record.
type holder[T any] interface {
	Shape
	Get() Query[T]
	Set(T, ...WriteOption) Action
}

func getOrLoad[T any, H holder[T]](ctx context.Context, db *DB, key H, load func(context.Context) (T, error)) (T, error) {
	l := loader{db: db, at: key.handle(), get: Query[any]{read: key.Get().read}}
	v, err := l.getOrLoad(ctx, func(ctx context.Context) (any, Action, error) {
		v, err := load(ctx)
		if err != nil {
			return v, Action{}, err
		}
		return v, key.Set(v), nil
	})
	return unbox[T](v), err
}

// A loadFunc returns a value, and the write that stores it.
type loadFunc func(context.Context) (any, Action, error)

func (l *loader) getOrLoad(ctx context.Context, load loadFunc) (v any, err error) {
	db, at := l.db, l.at
	if !at.loadable() || at.decl.storage != inKey {
		return v, blame(at.name(), invalid("GetOrLoad needs a whole key that is declared with tyke.Loadable"))
	}
	if v, err = l.get.Do(ctx, db); !errors.Is(err, ErrNotFound) {
		return v, err
	}
	l.loading, l.state, l.token = at.decl.loading, at.decl.loading.keyBeside(&at), rand.Text()
	defer l.release(ctx)
	found, err := l.await(ctx)
	switch {
	case err != nil:
		return v, err
	case found != nil:
		return *found, nil
	}
	return l.load(ctx, load)
}

// A loader is one call of GetOrLoad.
type loader struct {
	*loading
	db      *DB
	at      place
	get     Query[any]
	state   Value[string] // the load key
	token   string
	holding bool // the load key may hold the token
}

// await waits until there is a value, a remembered miss, or the lease for this
// loader, in which case it returns neither a value nor an error.
func (l *loader) await(ctx context.Context) (found *any, err error) {
	at := l.at
	hopeful := l.missTTL == 0 // a first look would most likely find nothing
	err = Await(ctx, l.db, func(ctx context.Context) (_ bool, _ time.Duration, err error) {
		for ; ; hopeful = false {
			var state string
			if !hopeful {
				err = Atomic(Optional(l.get).Into(&found), l.state.Get().Or("").Into(&state)).Do(ctx, l.db)
			}
			switch {
			case err != nil, found != nil:
				return true, 0, err
			case state == missMarker:
				return true, 0, blame(at.name(), ErrNotFound)
			case state != "":
				return false, l.lease, nil
			}
			err := Atomic(at.mustExist(false), l.state.MustNotExist(), l.state.Set(l.token, ExpireIn(l.lease))).Do(ctx, l.db)
			if l.holding = err == nil || errors.Is(err, ErrOutcomeUnknown); !errors.Is(err, ErrCheckFailed) {
				return true, 0, err
			}
		}
	}, l.state)
	if err != nil && err == ctx.Err() { //nolint:errorlint // only Await's own error lacks the key
		err = blame(at.name(), err)
	}
	return found, err
}

// load calls the source under the lease, and stores its answer.
func (l *loader) load(ctx context.Context, source loadFunc) (any, error) {
	l.db.counters.loads.Add(1)
	v, store, err := func() (any, Action, error) {
		defer l.renew(ctx)()
		return source(ctx)
	}()
	switch {
	case err == nil:
	case errors.Is(err, ErrNotFound) && l.missTTL > 0:
		store = l.state.Set(missMarker, ExpireIn(l.missTTL))
	default:
		return v, err
	}
	// A client that does not know of the load key can still have written the key.
	failure := Atomic(l.state.MustEqual(l.token), l.at.mustExist(false), store).Do(ctx, l.db)
	if l.holding = failure != nil; failed(failure) {
		return v, errors.Join(err, failure)
	}
	return v, err
}

// renew extends the lease until stop is called or the lease is lost.
func (l *loader) renew(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		extend := Atomic(l.state.MustEqual(l.token), l.state.Expire(l.lease))
		for tick := time.Tick(l.lease / 3); ; {
			select {
			case <-ctx.Done():
				return
			case <-l.db.closed:
				return
			case <-tick:
			}
			// Cancelling it midway would count as a write of unknown outcome.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(l.lease, releaseTimeout))
			err := extend.Do(ctx, l.db)
			if cancel(); errors.Is(err, ErrCheckFailed) {
				return
			}
		}
	})
	return func() {
		cancel()
		renewing.Wait()
	}
}

// release lets the next caller load at once, even after a panic or the end of ctx.
func (l *loader) release(ctx context.Context) {
	if l.holding {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
		defer cancel()
		_, _ = l.state.DeleteIfEqual(l.token).Do(ctx, l.db) // or else the lease runs out
	}
}
