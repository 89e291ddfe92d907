package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"sync"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/internal/linger"
)

// A Kind is a kind of job that an H handles, with arguments of type A and a result
// of type R. Both are stored as a [tyke.Value] of the queue's schema would be, in up to 1 MiB each.
type Kind[H, A, R any] struct {
	queue     *Admin
	name      string
	args      codec.Codec[A]
	result    codec.Codec[R]
	defaults  request
	schedules *sync.Map
	stray     bool // queue is of another declaration
}

// A Ticket leads to a job's result. It can be stored or sent, or made from an ID.
type Ticket[R any] struct {
	ID ID
	// Duplicate means that the job was waiting already, under the same [Unique] key.
	Duplicate bool
}

var validName = regexp.MustCompile(`^[-\w.:/]{1,100}$`)

// Define declares a kind of job, which method handles. Stored jobs refer to it by
// name. Like a key's declaration, it panics if the name is taken or malformed, or
// if a type or an option cannot work.
func Define[H, A, R any](q Queue[H], name string, method func(H, context.Context, A) (R, error), options ...Option) *Kind[H, A, R] {
	catalog := q.catalog.Get()
	args, errArgs := tyke.Payload[A](q.live, name+"-arguments")
	result, errResult := tyke.Payload[R](q.ended, name+"-result")
	defaults, errOptions := request{}.with(options)
	var run handler[H] = func(h H, ctx context.Context, text string) (string, error) {
		a, err := args.Decode(text)
		if err != nil {
			return "", Permanent(fmt.Errorf("decoding the arguments: %w", err))
		}
		r, err := method(h, ctx, a)
		if err != nil {
			return "", err
		}
		text, err = encodeBody(result, r, "result")
		return text, Permanent(err)
	}
	register(&q.Admin, catalog.handlers, name, run, cmp.Or(errArgs, errResult, errOptions))
	return &Kind[H, A, R]{&q.Admin, name, args, result, defaults, catalog.schedules, false}
}

// DefineAction is [Define] for a method without a result.
func DefineAction[H, A any](q Queue[H], name string, method func(H, context.Context, A) error, options ...Option) *Kind[H, A, struct{}] {
	return Define(q, name, func(h H, ctx context.Context, a A) (struct{}, error) { return struct{}{}, method(h, ctx, a) }, options...)
}

// register adds to a catalog, or panics with the problem.
func register[V any](q *Admin, names *sync.Map, name string, value V, problem error) {
	switch {
	case names == nil:
		problem = errors.New("the queue is not declared")
	case !validName.MatchString(name):
		problem = errors.New("a name has 1 to 100 letters, digits and signs out of -_.:/")
	case problem == nil:
		if _, taken := names.LoadOrStore(name, value); !taken {
			return
		}
		problem = errors.New("the name is taken")
	}
	panic(fmt.Sprintf("jobs: defining %q on %q: %v", name, q.Key(), problem))
}

func encodeBody[T any](c codec.Codec[T], v T, what string) (string, error) {
	text, err := c.Encode(v)
	switch {
	case err != nil:
		return "", invalid("encoding the %s: %w", what, err)
	case len(text) > maxBody:
		return "", fmt.Errorf("%w: %d bytes in a job's %s; the limit is %d", tyke.ErrTooLarge, len(text), what, maxBody)
	}
	return text, nil
}

// In returns the kind on another queue of the same [tyke.Family], without I/O. No
// worker of any other queue knows the kind, so there Enqueue gives [tyke.ErrInvalid].
func (k *Kind[H, A, R]) In(q Queue[H]) *Kind[H, A, R] {
	moved := *k
	moved.queue, moved.stray = &q.Admin, q.catalog.Get().schedules != k.schedules
	return &moved
}

// Enqueue adds a job, in one round trip; each run of the operation adds another.
// Within a larger step, the job commits with the rest or not at all.
func (k *Kind[H, A, R]) Enqueue(args A, options ...Option) tyke.Command[Ticket[R]] {
	d, err := k.draft(k.defaults, args, options)
	if err != nil {
		return tyke.Compute(func(context.Context, tyke.Reader) (Ticket[R], tyke.Op, error) { return Ticket[R]{}, nil, err })
	}
	return enqueue[R](k.queue, d)
}

// Call enqueues a job and awaits it. Unless [Attempts] says otherwise, the handler's
// first error is final, and since the caller hears of it, the dead job is kept only
// for its [Retention].
//
// If ctx ends first, Call cancels the job, which takes it a second at most. It leaves
// a [Unique] one, which others may be counting on.
func (k *Kind[H, A, R]) Call(ctx context.Context, db *tyke.DB, args A, options ...Option) (result R, _ error) {
	defaults := k.defaults
	defaults.Call = true
	d, err := k.draft(defaults, args, options)
	if err != nil {
		return result, err
	} else if err := ctx.Err(); err != nil {
		return result, k.queue.blame(err)
	}
	lingering, stop := linger.After(ctx, lastChance) // a job whose ID is not known cannot be canceled
	defer stop()
	ticket, err := enqueue[R](k.queue, d).Do(lingering, db)
	if err != nil {
		return result, err
	}
	if result, err = k.await(ctx, db, ticket, true); err == nil || !errors.Is(err, ctx.Err()) || d.record.Unique != "" {
		return result, err
	}
	if _, failure := k.queue.Cancel(ticket.ID).Do(lingering, db); failure != nil {
		err = fmt.Errorf("%w; the job may still run: %s", err, failure.Error())
	}
	return result, err
}

// Await waits until a job has ended, and returns its result, [ErrDead] or
// [ErrCanceled]. A job that is removed or past its [Retention] gives
// [tyke.ErrNotFound]. It outlasts an outage; only ctx bounds it.
func (k *Kind[H, A, R]) Await(ctx context.Context, db *tyke.DB, ticket Ticket[R]) (R, error) {
	return k.await(ctx, db, ticket, false)
}

func (k *Kind[H, A, R]) await(ctx context.Context, db *tyke.DB, ticket Ticket[R], fresh bool) (result R, _ error) {
	r, err := k.queue.awaitEnd(ctx, db, ticket.ID, fresh)
	switch {
	case err != nil:
	case r.State == Dead:
		err = fmt.Errorf("%w: %s", ErrDead, r.Error)
	case r.State == Canceled:
		err = ErrCanceled
	case r.Kind != k.name:
		err = invalid("it is of the kind %q, not %q", r.Kind, k.name)
	default:
		if result, err = k.result.Decode(r.body); err == nil {
			return result, nil
		}
		return result, &tyke.DecodeError{Key: k.queue.ended.Key(), Raw: []byte(r.body), Err: err}
	}
	return result, k.queue.blameJob(ticket.ID, err)
}

// A draft is a job that has no ID yet.
type draft struct {
	request request
	record  record
}

func (k *Kind[H, A, R]) draft(defaults request, args A, options []Option) (*draft, error) {
	if k.stray {
		return nil, k.queue.blame(invalid("the kind %q is defined on another declaration", k.name))
	}
	request, errOptions := defaults.with(options)
	body, errArgs := encodeBody(k.args, args, "arguments")
	if err := cmp.Or(errOptions, errArgs); err != nil {
		return nil, k.queue.blame(fmt.Errorf("kind %q: %w", k.name, err))
	}
	return &draft{request, record{Kind: k.name, details: details{policy: request.policy}, body: body}}, nil
}

func enqueue[R any](q *Admin, d *draft) tyke.Command[Ticket[R]] {
	propagator, admission := q.propagator.Get(), q.admit(&d.request)
	if propagator == nil && d.record.Unique == "" { // no read phase, so a Pipeline can carry it
		return tyke.Collect(func(t *Ticket[R]) []tyke.Op {
			t.ID = newID()
			return append(q.insert(t.ID, &d.record, &d.request), admission)
		})
	}
	return tyke.Compute(func(ctx context.Context, reader tyke.Reader) (Ticket[R], tyke.Op, error) {
		id, r := newID(), d.record
		if propagator != nil {
			r.Trace = map[string]string{}
			propagator.Inject(ctx, r.Trace)
		}
		if r.Unique == "" {
			return Ticket[R]{ID: id}, tyke.Atomic(admission, tyke.Atomic(q.insert(id, &r, &d.request)...)), nil
		}
		twin, op, err := q.takeTurn(ctx, reader, id, &r, &d.request)
		return Ticket[R]{ID: cmp.Or(twin, id), Duplicate: twin != ""}, tyke.Atomic(admission, op), err
	})
}

// admit is the check that a request asks for, or nil.
func (q *Admin) admit(request *request) tyke.Op {
	if !request.needWorker {
		return nil
	}
	return tyke.MustCount(q.workers.Count(unexpired), 1, math.MaxInt32).Else(q.blame(ErrNoWorker))
}
