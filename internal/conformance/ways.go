package conformance

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tyke-kv/tyke"
)

// A way is a setting in which an operation can run. Its outcome is the same in all.
type way int

const (
	alone way = iota
	inAtomic
	inPipeline
	inGather // or Collect
	inEach   // or ForEach
	inTransaction
	inFuture
	ways
)

func (w way) String() string {
	return [ways]string{"alone", "Atomic", "Pipeline", "Gather", "Each", "Transact", "Go"}[w]
}

// everyWay repeats a case in each way, on empty data. Its keys must come from [newSchema].
func everyWay(test func(t *T)) func(t *T) {
	return func(outer *T) {
		for w := range ways {
			outer.Run(w.String(), func(inner *testing.T) {
				t := newT(inner, outer.backend)
				t.way = w
				test(t)
			})
		}
	}
}

// company is the key of the operations that share a batch with the one under test.
var company = tyke.Key[tyke.Counters[int, int]](newSchema(), "company").At(0)

// A result is a Query or a Command.
type result[V any] interface {
	tyke.Op
	Go(context.Context, *tyke.DB) *tyke.Future[V]
}

// try runs a query or a command in the case's way. Most ways see the result as
// an any, since each type that they saw would be compiled anew.
func try[V any](t *T, op result[V]) (V, error) {
	var boxed any
	var err error
	q, reads := op.(tyke.Query[V])
	switch c, _ := op.(tyke.Command[V]); {
	case t.way == inFuture:
		return op.Go(t.ctx, t.db).Wait()
	case t.way == alone && reads:
		return q.Do(t.ctx, t.db)
	case t.way == alone:
		return c.Do(t.ctx, t.db)
	case reads:
		boxed, err = t.read(tyke.Transform(q, box))
	default:
		boxed, err = t.write(tyke.TransformCommand(c, box))
	}
	v, _ := boxed.(V)
	return v, err
}

func box[V any](v V) (any, error) { return v, nil }

func (t *T) read(q tyke.Query[any]) (v any, err error) {
	switch t.way {
	case inGather:
		return tyke.Gather(func(v *any) []tyke.ReadOp { return []tyke.ReadOp{company.Get(), q.Into(v)} }).Do(t.ctx, t.db)
	case inEach:
		both, err := tyke.Each([]tyke.Query[any]{q, q}, itself).Do(t.ctx, t.db)
		if len(both) == 2 {
			v = both[1]
		}
		return v, err
	case inTransaction:
		return t.readAndCommit(q)
	default:
		err = t.run(q.Into(&v))
		return v, err
	}
}

func (t *T) write(c tyke.Command[any]) (v any, err error) {
	if t.way == inGather {
		return tyke.Collect(func(v *any) []tyke.Op { return []tyke.Op{c.Into(v), company.Get()} }).Do(t.ctx, t.db)
	}
	err = t.run(c.Into(&v))
	return v, err
}

// readAndCommit runs q in a read phase, whose commit must find the answer unchanged.
func (t *T) readAndCommit(q tyke.Query[any]) (v any, err error) {
	runs := 0
	failure := tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
		if runs++; runs > 1 {
			return nil, errors.New("the transaction ran again, though nothing had changed")
		}
		v, err = q.Do(ctx, r)
		return company.Incr(1), nil
	}).Do(t.ctx, t.db)
	if failure != nil {
		return v, failure
	}
	return v, err
}

// run runs any operation in the case's way, and drops its result.
func (t *T) run(op tyke.Op) error {
	switch t.way {
	case inAtomic, inGather:
		op = tyke.Atomic(company.Incr(1), op)
	case inPipeline:
		op = tyke.Pipeline(company.Incr(1), op, company.Get())
	case inEach:
		op = tyke.ForEach([]tyke.Op{op, company.Incr(1)}, itself)
	case inTransaction:
		inner := op
		op = tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
			_, err := company.Get().Do(ctx, r)
			return inner, err
		})
	default:
	}
	return run(t.ctx, t.db, op)
}

// run runs any operation alone, and drops its result.
func run(ctx context.Context, db *tyke.DB, op tyke.Op) error {
	do := reflect.ValueOf(op).MethodByName("Do") // no interface covers every T
	out := do.Call([]reflect.Value{reflect.ValueOf(ctx), reflect.ValueOf(db)})
	err, _ := out[len(out)-1].Interface().(error)
	return err
}

// do runs each operation as a step of its own, and ends the case if one fails.
func (t *T) do(ops ...tyke.Op) {
	t.Helper()
	for i, op := range ops {
		if err := t.run(op); err != nil {
			t.ok(fmt.Errorf("operation %d of %d: %w", i+1, len(ops), err))
		}
	}
}

// fails checks that an operation fails with target, and returns its error.
func (t *T) fails(op tyke.Op, target error) error {
	t.Helper()
	var err error
	if errors.Is(target, tyke.ErrNotFound) { // a batch reports only the misses that go Into something
		err = run(t.ctx, t.db, op)
	} else {
		err = t.run(op)
	}
	t.is(err, target)
	return err
}

// get is try, and ends the case on an error.
func get[V any](t *T, op result[V]) V {
	t.Helper()
	v, err := try(t, op)
	t.ok(err)
	return v
}

// want checks the result of a query or a command.
func want[V any](t *T, op result[V], v V, options ...cmp.Option) {
	t.Helper()
	equal(t, "wrong result", get(t, op), v, options...)
}

// misses checks that a query or a command gives ErrNotFound.
func misses[V any](t *T, op result[V]) {
	t.Helper()
	_, err := try(t, op)
	t.is(err, tyke.ErrNotFound)
}

// undecodable checks that a query or a command gives a DecodeError, and returns it.
func undecodable[V any](t *T, op result[V]) *tyke.DecodeError {
	t.Helper()
	_, err := try(t, op)
	e, ok := errors.AsType[*tyke.DecodeError](err)
	if !ok {
		t.Fatalf("got the error %v; want a DecodeError", err)
	}
	return e
}
