package tyke

import (
	"errors"
	"reflect"

	"github.com/tyke-kv/tyke/internal/driver"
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

type setting interface{ configure(*declaration) }

func (s *Setting[T]) configure(d *declaration) {
	given, _ := accept[Setting[T]](d)
	s.value = new(given.Get())
	if hook, ok := any(s.value).(interface{ Declare() error }); ok {
		d.fail(hook.Declare())
	}
}

// An OwnDeadline field marks a shape of one key whose operations set that key's
// deadline, as a lock's do. Declaring the shape with a [TTL] or a [SlidingTTL], or
// as a part of a [Composite], then panics.
type OwnDeadline struct{}

func (*OwnDeadline) configure(d *declaration) {
	if d.ttl.Mode != driver.Natural || d.whole.storage == inParts {
		d.fail(errors.New("the shape sets its own deadline, so it takes no TTL and cannot be a part of a composite"))
	}
}
