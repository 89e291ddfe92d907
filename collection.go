package tyke

import (
	"context"
	"fmt"
	"reflect"

	"github.com/tyke-kv/tyke/internal/driver"
)

// writeAll plans a write whose Args are values. Without any, it sends nothing.
func (k *kind[T]) writeAll(at place, cmd driver.Command, values []T, decode decoding) plan {
	if len(values) == 0 {
		return plan{}
	}
	var err error
	cmd.Args, err = k.encodeAll(values)
	return writing(at.failing(err), cmd, decode)
}

// about returns a command on one member.
func (k *kind[T]) about(at place, op driver.Op, member T) (place, driver.Command) {
	text, err := k.encode(member)
	return at.failing(err), driver.Command{Op: op, Field: text}
}

func (k *kind[T]) mustContain(at place, op driver.Op, member T, want bool) Action {
	at, cmd := k.about(at, op, member)
	return require(at, presence(cmd, want))
}

// peer returns the place of a collection whose elements are compared or mixed with p's.
func (p place) peer(other place) place {
	if p.decl != nil && other.decl != nil && p.decl.form != other.decl.form {
		return other.failing(fmt.Errorf("its codec is not that of %.200q", p.name()))
	}
	return other
}

func peers[S Shape](at place, others []S) []place {
	places := make([]place, len(others))
	for i, other := range others {
		places[i] = at.peer(other.handle())
	}
	return places
}

// storedForm names a codec as well as can be done.
func storedForm(c any) string {
	if named, ok := c.(fmt.Stringer); ok {
		return named.String()
	}
	return fmt.Sprint(reflect.TypeOf(c))
}

// move plans a write of one command that takes elements from src to dst.
//
//go:noinline
func move(src, dst place, cmd driver.Command, decode decoding) plan {
	return sliding(src, withKeys(writing(dst, cmd, decode), []place{dst.peer(src)}))
}

// pageSize is how many elements an iterator asks for at a time.
const pageSize = 1000

// pages yields the elements of a collection, which decode takes from each reply to op.
//
//go:noinline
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
