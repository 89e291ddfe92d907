package tyke

import (
	"context"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A plan is the inside of every operation. Most are one command on one key, and
// cost no allocation; the rest have a build function. The zero plan does nothing.
type plan[T any] struct {
	at     place
	cmd    driver.Command // its Key is filled in from at
	decode decoder[T]

	// build adds the operation to a step, once per attempt. The function that
	// it returns is called when the step has succeeded or failed for good.
	build func(s *step) func() (T, error)
}

// A decoder makes a result of a reply. Its errors need not name the key.
type decoder[T any] func(*driver.Reply) (T, error)

func asBool(r *driver.Reply) (bool, error) { return r.Int > 0, nil }
func asInt(r *driver.Reply) (int, error)   { return int(r.Int), nil }

// settled is the result of a build that knows its value already.
func settled[T any](s *step, v T) func() (T, error) {
	return func() (zero T, _ error) {
		if s.err != nil {
			return zero, s.err
		}
		return v, nil
	}
}

// A pending is a result that a step will give.
type pending[T any] struct {
	index  int
	decode decoder[T]
	result func() (T, error)
}

func (p *plan[T]) add(s *step) pending[T] {
	switch {
	case p.build != nil:
		return pending[T]{result: p.build(s)}
	case p.at.decl == nil:
		return pending[T]{}
	}
	index := s.add(&p.at, &p.cmd)
	if p.decode == nil {
		s.mute(index)
	}
	return pending[T]{index: index, decode: p.decode}
}

func (p pending[T]) get(s *step) (v T, err error) {
	switch {
	case p.result != nil:
		return p.result()
	case s.err != nil || p.decode == nil:
		return v, s.err
	}
	if v, err = p.decode(&s.Replies[p.index]); err != nil {
		var zero T
		return zero, blame(s.Commands[p.index].Key, err)
	}
	return v, nil
}

func (p *plan[T]) join(s *step) func() error {
	out := p.add(s)
	if out.result == nil {
		if out.decode != nil {
			s.mute(out.index)
		}
		return nil
	}
	return func() error {
		_, err := out.result()
		return err
	}
}

// do runs the plan as a step of its own.
func (p *plan[T]) do(ctx context.Context, r Reader) (v T, err error) {
	s, err := r.begin(ctx)
	if err != nil {
		return v, err
	}
	return p.run(s)
}

func (p *plan[T]) run(s *step) (T, error) {
	defer s.end()
	if s.db.tracing != nil && s.phase == nil {
		s.trace = s.db.tracing.begin()
	}
	for {
		if out := p.add(s); s.commit() {
			v, err := out.get(s)
			s.finish(err)
			return v, err
		}
	}
}
