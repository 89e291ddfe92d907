package tyke

import (
	"fmt"
	"slices"
)

// Atomic runs the operations in order as one step: isolated, all or nothing,
// and in one round trip unless one has a read phase. A nil Op is skipped.
//
// Results reach the caller through Into. If one of those is missing or does not
// decode, the step is still applied, the others are still delivered, and the
// error tells of each.
func Atomic(ops ...Op) Action { return together(slices.Clone(ops)) }

// ForEach is [Atomic] over one operation per item.
func ForEach[A any, O Op](items []A, op func(A) O) Action {
	ops := make([]Op, len(items))
	for i, item := range items {
		ops[i] = op(item)
	}
	return together(ops)
}

func together(ops []Op) Action {
	return Action{plan[none]{build: func(s *step) func() (none, error) { return joinAll(s, &none{}, ops) }}}
}

// Gather reads one snapshot into a T. fill returns reads that deliver into its
// argument, and is called once per attempt. If some fail, the T still holds the others.
func Gather[T any](fill func(*T) []ReadOp) Query[T] { return Query[T]{gather(fill)} }

// Collect is [Gather] for a step that writes.
func Collect[T any](fill func(*T) []Op) Command[T] { return Command[T]{gather(fill)} }

func gather[T any, O Op](fill func(*T) []O) plan[T] {
	return plan[T]{build: func(s *step) func() (T, error) {
		v := new(T)
		return joinAll(s, v, fill(v))
	}}
}

// joinAll adds ops to s. Its result is *v, once they have delivered theirs.
func joinAll[T any, O Op](s *step, v *T, ops []O) func() (T, error) {
	defer s.nest()()
	var deliveries []func() error
	for _, op := range ops {
		if Op(op) == nil {
			continue
		}
		if deliver := op.join(s); deliver != nil {
			deliveries = append(deliveries, deliver)
		}
	}
	return func() (zero T, _ error) {
		var errs batchError
		for _, deliver := range deliveries {
			errs.add(deliver())
		}
		if s.err != nil {
			return zero, s.err
		}
		return *v, errs.orNil()
	}
}

// Each runs one query per item, as one snapshot in one round trip. If some
// fail, as a missing value does, the slice still holds the other results and
// the error tells of each failure; [Query.Or] and [Optional] avoid that.
//
// Run alone, it may span Cluster slots, and is then one snapshot per slot.
func Each[A, T any](items []A, query func(A) Query[T]) Query[[]T] {
	plans := make([]plan[T], len(items))
	for i, item := range items {
		plans[i] = query(item).read
	}
	return Query[[]T]{plan[[]T]{build: func(s *step) func() ([]T, error) {
		s.spread = s.spread || !s.nested
		defer s.nest()()
		s.Commands = slices.Grow(s.Commands, len(plans))
		outs := make([]pending[T], len(plans))
		for i := range plans {
			outs[i] = plans[i].add(s)
		}
		return func() ([]T, error) {
			values := make([]T, len(outs))
			var errs batchError
			for i, out := range outs {
				v, err := out.get(s)
				values[i] = v
				errs.add(err)
			}
			if s.err != nil {
				return nil, s.err
			}
			return values, errs.orNil()
		}
	}}}
}

// A batchError holds the errors of a batch's parts. Unlike the error of
// errors.Join, it keeps its text short.
type batchError []error

func (b *batchError) add(err error) {
	if err != nil {
		*b = append(*b, err)
	}
}

func (b batchError) orNil() error {
	switch len(b) {
	case 0:
		return nil
	case 1:
		return b[0]
	}
	return b
}

func (b batchError) Unwrap() []error { return b }

func (b batchError) Error() string {
	const shown = 5
	text := b[0].Error()
	for _, err := range b[1:min(len(b), shown)] {
		text += "; " + err.Error()
	}
	if len(b) > shown {
		text += fmt.Sprintf("; and %d more", len(b)-shown)
	}
	return text
}
