package tyke

import (
	"errors"
	"reflect"
)

// A Setting is a field of a user's shape that holds the T that [With] gave to the
// declaration, or else a zero T. It is not stored.
//
// If *T has the method Declare() error, each declaration calls it once. It can
// fill in defaults, or refuse the declaration.
type Setting[T any] struct{ value *T }

// With gives a declaration's [Setting] of type T its value.
func With[T any](value T) KeyOption {
	return KeyOption{func(d *declaration) { d.offer(reflect.TypeFor[Setting[T]](), Setting[T]{&value}) }}
}

// Get returns the setting. It does no I/O.
func (s Setting[T]) Get() (value T) {
	if s.value != nil {
		value = *s.value
	}
	return value
}

type setting interface {
	configure(d *declaration, owner reflect.Type)
}

func (s *Setting[T]) configure(d *declaration, _ reflect.Type) {
	given, _ := accept[Setting[T]](d)
	s.value = new(given.Get())
	if hook, ok := any(s.value).(interface{ Declare() error }); ok {
		d.fail(hook.Declare())
	}
}

// An OwnDeadline field marks a shape whose own operations decide when its data
// ends, as a lock's and a job queue's do. Declaring it with a [TTL], a [SlidingTTL]
// or [Expirable] then panics, as does making it a part of a [Composite] unless it
// is one itself.
type OwnDeadline struct{}

func (*OwnDeadline) configure(d *declaration, owner reflect.Type) {
	switch {
	case d.expirable:
		d.fail(errors.New("the shape decides when its data ends, so it takes no TTL and is not Expirable"))
	case d.whole.storage == inParts && !isComposite(owner):
		d.fail(errors.New("the shape sets its own deadline, so it cannot be a part of a composite"))
	}
}
