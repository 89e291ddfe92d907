package documents

import (
	"cmp"
	"slices"
)

// A Filter selects documents, in an order. The indexes make filters, and the zero
// Filter is [Any].
type Filter[T any] struct {
	_         [0]*T
	condition condition
	joins     int // how many times And and Or went into it
	desc      bool
	err       error
}

// Any selects every document, in the order of creation.
func Any[T any]() Filter[T] { return Filter[T]{} }

// Desc reverses the order.
func (f Filter[T]) Desc() Filter[T] {
	f.desc = true
	return f
}

// And selects the documents of f that other selects too, in the order of f. A
// query reads each document of f until it has enough, so start with the narrower.
func (f Filter[T]) And(other Filter[T]) Filter[T] { return f.joined(allOf, other) }

// Or selects the documents of either, each once, in the direction of f. Two
// filters on one index merge in its order. Otherwise those of f come first.
func (f Filter[T]) Or(other Filter[T]) Filter[T] { return f.joined(anyOf, other) }

// maxJoins bounds the stack that a filter takes, and the work of testing one document.
const maxJoins = 10_000

var errJoins = tooLarge("a filter takes And and Or at most %d times; for many keys, use In", maxJoins)

func (f Filter[T]) joined(join join, other Filter[T]) Filter[T] {
	if f.joins += other.joins + 1; f.joins > maxJoins {
		return Filter[T]{err: errJoins}
	}
	f.condition = condition{join: join, operands: []condition{f.condition, other.condition}}
	f.err = cmp.Or(f.err, other.err)
	return f
}

// A condition is a filter without its type and direction.
type condition struct {
	join     join
	span     span
	operands []condition
}

type join uint8

const (
	everything join = iota
	within
	allOf
	anyOf
)

// A span is the keys of an index from low up to, but not including, high.
type span struct {
	index     string // its stored name
	low, high string // an empty high is no end
}

func (s span) holds(key string) bool { return s.low <= key && (s.high == "" || key < s.high) }

// spans appends the spans that the condition names or, with leading, just enough
// of them to hold each document that meets it.
func (c condition) spans(all []span, leading bool) []span {
	switch {
	case c.join == everything, c.join == within:
		return append(all, c.own())
	case c.join == allOf && leading:
		return c.operands[0].spans(all, leading)
	}
	for _, operand := range c.operands {
		all = operand.spans(all, leading)
	}
	return all
}

// own returns the span of a condition without operands.
func (c condition) own() span {
	if c.join == everything {
		return span{index: creation.stored}
	}
	return c.span
}

// narrows reports whether a document in the leading spans can fail the condition.
func (c condition) narrows() bool {
	return c.join == allOf || slices.ContainsFunc(c.operands, condition.narrows)
}
