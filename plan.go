package tyke

import (
	"context"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A plan is the inside of every operation. Most are one command on one key, and
// cost no allocation; the rest have a build function. The zero plan does nothing.
//
// A plan does not know its result's type. Generic code is compiled anew for each
// type in each package that uses it, so it is kept to thin wrappers, and what they
// call is marked noinline. That more than halves the time to compile a schema.
type plan struct {
	at     place
	cmd    driver.Command // its Key is filled in from at
	decode decoding

	// build adds the operation to a step, once per attempt.
	build func(s *step) result

	// bare marks a build whose result only decodes a reply. Like one command's, that
	// is skipped if nobody takes the value, so that a miss is no error then.
	bare bool
}

// A result is called when its step has succeeded or failed for good. A nil value
// stands for the zero value.
type result func() (any, error)

// A decoder makes a value of a reply. Its errors need not name the key. Outside a
// read phase, it must not keep the reply's List.
type decoder[T any] func(*driver.Reply) (T, error)

// A decoding is a decoder of any type.
type decoding interface {
	boxed(*driver.Reply) (any, error)
}

func (d decoder[T]) boxed(r *driver.Reply) (any, error) { return d(r) }

var (
	asBool decoder[bool] = func(r *driver.Reply) (bool, error) { return r.Int > 0, nil }
	asInt  decoder[int]  = func(r *driver.Reply) (int, error) { return int(r.Int), nil }
)

func unbox[T any](v any) T {
	typed, _ := v.(T)
	return typed
}

// settled is the result of a build that knows its value already.
func settled(s *step, v any) result {
	return func() (any, error) {
		if s.err != nil {
			return nil, s.err
		}
		return v, nil
	}
}

// A pending is a value that a step will give: a result, or a reply to decode.
type pending struct {
	index  int
	decode decoding
	result result
}

func (p *plan) add(s *step) pending {
	switch {
	case p.build != nil:
		return pending{result: s.descend(p.build)}
	case p.at.decl == nil:
		return pending{}
	}
	index := s.add(&p.at, &p.cmd)
	if p.decode == nil {
		s.mute(index)
	}
	return pending{index: index, decode: p.decode}
}

// deferred adds the plan to s, for a build that passes its result on.
func (p *plan) deferred(s *step) result {
	out := p.add(s)
	return func() (any, error) { return out.get(s) }
}

func (p pending) get(s *step) (any, error) {
	switch {
	case p.result != nil:
		return p.result()
	case s.err != nil || p.decode == nil:
		return nil, s.err
	}
	v, err := p.decode.boxed(&s.Replies[p.index])
	if err != nil {
		return nil, s.db.blame(s.Commands[p.index].Key, err)
	}
	return v, nil
}

// typed is get, without boxing the value of a plain command.
func typed[T any](p pending, s *step) (zero T, _ error) {
	decode, ok := p.decode.(decoder[T])
	if !ok || s.err != nil {
		v, err := p.get(s)
		return unbox[T](v), err
	}
	v, err := decode(&s.Replies[p.index])
	if err != nil {
		return zero, s.db.blame(s.Commands[p.index].Key, err)
	}
	return v, nil
}

// join adds the plan to s as a part whose value nobody takes.
func (p *plan) join(s *step) result {
	out := p.add(s)
	if out.decode != nil {
		s.mute(out.index)
	}
	if p.bare {
		return nil
	}
	return out.result
}

// do runs a plan as a step of its own.
func do[T any](ctx context.Context, r Reader, p *plan) (v T, err error) {
	s, err := r.begin(ctx)
	if err != nil {
		return v, err
	}
	return run[T](s, p)
}

func run[T any](s *step, p *plan) (T, error) {
	defer s.end()
	return conclude[T](p.commit(s), s)
}

// conclude returns the result of an operation whose step is over.
func conclude[T any](out pending, s *step) (T, error) {
	v, err := typed[T](out, s)
	s.finish(err)
	return v, s.withApplied(err)
}

// commit adds the plan to s and sends it, until the outcome is final.
func (p *plan) commit(s *step) pending {
	s.startTrace()
	for {
		if out := p.add(s); s.commit() {
			return out
		}
	}
}

func (s *step) startTrace() {
	if s.db.tracing != nil && s.phase == nil {
		s.trace = s.db.tracing.begin()
	}
}
