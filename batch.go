package tyke

import (
	"cmp"
	"fmt"
	"slices"
)

// Atomic runs the operations in order as one step: isolated, all or nothing,
// and in one round trip unless one has a read phase, or the step has so much data
// that a second is quicker. A nil Op is skipped.
//
// Results reach the caller through Into. If one of those is missing or does not
// decode, the step is still applied, the others are still delivered, and the
// error tells of each, with [ErrApplied] if the step writes.
func Atomic(ops ...Op) Action { return together(slices.Clone(ops)) }

// ForEach is [Atomic] over one operation per item.
func ForEach[A any, O Op](items []A, op func(A) O) Action {
	ops := make([]O, len(items))
	for i, item := range items {
		ops[i] = op(item)
	}
	return together(ops)
}

func together[O Op](ops []O) Action {
	return Action{plan{build: func(s *step) result { return joinAll(s, ops) }}}
}

// Gather reads one snapshot into a T. fill returns reads that deliver into its
// argument, and is called once per attempt. If some fail, the T still holds the others.
func Gather[T any](fill func(*T) []ReadOp) Query[T] { return Query[T]{read: gather(fill)} }

// Collect is [Gather] for a step that writes.
func Collect[T any](fill func(*T) []Op) Command[T] { return Command[T]{write: gather(fill)} }

func gather[T any, O Op](fill func(*T) []O) plan {
	return plan{build: func(s *step) result {
		v := new(T)
		parts := joinAll(s, fill(v))
		return func() (any, error) {
			if _, err := parts(); s.err == nil {
				return *v, err
			}
			return nil, s.err
		}
	}}
}

// joinAll adds ops to s. Its result has no value.
func joinAll[O Op](s *step, ops []O) result {
	defer func(was bool) { s.nested = was }(s.nested)
	s.nested, s.Commands = true, slices.Grow(s.Commands, len(ops))
	var results []result
	for i := range ops {
		if Op(ops[i]) == nil {
			continue
		}
		if r := ops[i].join(s); r != nil {
			results = append(results, r)
		}
	}
	return func() (any, error) {
		var errs batchError
		for _, r := range results {
			_, err := r()
			errs.add(err)
		}
		s.spoiled = s.spoiled || len(errs) > 0
		return nil, cmp.Or(s.err, errs.orNil())
	}
}

// Each runs one query per item, as one snapshot in one round trip. If some
// fail, as a missing value does, the slice still holds the other results and
// the error tells of each failure; [Query.Or] and [Optional] avoid that.
//
// Run alone, it may span Cluster slots, and is then one snapshot per slot.
func Each[A, T any](items []A, query func(A) Query[T]) Query[[]T] {
	plans := make([]plan, len(items))
	for i, item := range items {
		plans[i] = query(item).read
	}
	return Query[[]T]{read: plan{build: func(s *step) result {
		outs := addEach(s, plans)
		return func() (any, error) {
			values := make([]T, len(outs))
			var errs batchError
			for i, out := range outs {
				v, err := typed[T](out, s)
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

func addEach(s *step, plans []plan) []pending {
	s.spread = s.spread || !s.nested
	defer s.nest()()
	s.Commands = slices.Grow(s.Commands, len(plans))
	outs := make([]pending, len(plans))
	for i := range plans {
		outs[i] = plans[i].add(s)
	}
	return outs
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
	parts := b.flatten(nil)
	text := parts[0].Error()
	for _, err := range parts[1:min(len(parts), shown)] {
		text += "; " + err.Error()
	}
	if len(parts) > shown {
		text += fmt.Sprintf("; and %d more", len(parts)-shown)
	}
	return text
}

// flatten appends the errors of the parts, and of the batches among them.
func (b batchError) flatten(parts []error) []error {
	for _, err := range b {
		if inner, ok := err.(batchError); ok { //nolint:errorlint // a wrapped batch has a text of its own
			parts = inner.flatten(parts)
		} else {
			parts = append(parts, err)
		}
	}
	return parts
}
