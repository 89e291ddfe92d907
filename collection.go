package tyke

import (
	"context"
	"fmt"
	"reflect"

	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/internal/driver"
)

// A collection is what the shapes of many elements have in common.
type collection[T any] struct {
	place
	kind *kind[T]
}

// withAll is a write of one command whose Args are values. Without any, it sends nothing.
func withAll[T, R any](c collection[T], cmd driver.Command, values []T, decode decoder[R]) Command[R] {
	if len(values) == 0 {
		return Command[R]{}
	}
	var err error
	cmd.Args, err = c.kind.encodeAll(values)
	return command(c.failing(err), cmd, decode)
}

// about returns a command on one member.
func (c collection[T]) about(op driver.Op, member T) (place, driver.Command) {
	text, err := c.kind.encode(member)
	return c.failing(err), driver.Command{Op: op, Field: text}
}

// peer returns the place of a collection whose elements are compared or mixed with c's.
func (c collection[T]) peer(other collection[T]) place {
	a, b := c.kind.orNone().codec, other.kind.orNone().codec
	if c.kind != other.kind && storedForm(a) != storedForm(b) {
		return other.failing(fmt.Errorf("its codec is not that of %.200q", c.Key()))
	}
	return other.place
}

// storedForm names a codec as well as can be done.
func storedForm[T any](c codec.Codec[T]) string {
	if named, ok := c.(fmt.Stringer); ok {
		return named.String()
	}
	return fmt.Sprint(reflect.TypeOf(c))
}

func (c collection[T]) elements() collection[T] { return c }

func peers[T any, S interface{ elements() collection[T] }](c collection[T], others []S) []place {
	places := make([]place, len(others))
	for i, other := range others {
		places[i] = c.peer(other.elements())
	}
	return places
}

func (c collection[T]) mustContain(op driver.Op, member T, want bool) Action {
	at, cmd := c.about(op, member)
	return require(at, presence(cmd, want))
}

// move is a write of one command that takes elements from c to dst.
func move[T, R any](c, dst collection[T], cmd driver.Command, decode decoder[R]) Command[R] {
	return sliding(c.place, withKeys(command(dst.place, cmd, decode).write, []place{dst.peer(c)}))
}

// pageSize is how many elements an iterator asks for at a time.
const pageSize = 1000

// pages yields the elements of a collection, which decode takes from each reply to op.
func pages[T any](ctx context.Context, db *DB, at place, op driver.Op, decode decoder[[]T]) func(func(T, error) bool) {
	return func(yield func(T, error) bool) {
		for cursor, more := "", true; more; more = cursor != "" {
			page, err := query(at, driver.Command{Op: op, Value: cursor, N: pageSize}, func(r *driver.Reply) ([]T, error) {
				cursor = r.Str
				return decode(r)
			}).Do(ctx, db)
			if err != nil {
				var zero T
				yield(zero, err)
				return
			}
			for _, element := range page {
				if !yield(element, nil) {
					return
				}
			}
		}
	}
}
