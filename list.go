package tyke

import (
	"errors"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A List holds elements in order, from front to back. A missing one is empty.
// Indexes count from 0 at the front, or from -1 at the back.
type List[T any] struct {
	keyed
	kind *kind[T]
}

// An End is the front or the back of a [List].
type End uint8

// The ends of a list.
const (
	Front End = iota
	Back
)

func (e End) flag(ifFront driver.Flags) driver.Flags {
	if e == Front {
		return ifFront
	}
	return 0
}

func (l *List[T]) declare(p *part) *place {
	l.kind = newKind(valueCodec[T](p))
	return &l.place
}

// Get returns all elements, in time that grows with their number.
func (l List[T]) Get() Query[[]T] { return l.Range(0, -1) }

// Range returns the elements from start to stop, both included, as far as they
// exist. Its time grows with their number and their distance from the nearer end.
func (l List[T]) Range(start, stop int) Query[[]T] {
	return query(l.place, driver.Command{Op: driver.LRange, N: int64(start), M: int64(stop)}, l.kind.orNone().many)
}

// Index returns the element at i, or [ErrNotFound]. Its time grows with the
// distance from the nearer end.
func (l List[T]) Index(i int) Query[T] {
	return query(l.place, driver.Command{Op: driver.LRange, N: int64(i), M: int64(i)}, l.kind.orNone().first)
}

// Front returns the first element, or [ErrNotFound].
func (l List[T]) Front() Query[T] { return l.Index(0) }

// Back returns the last element, or [ErrNotFound].
func (l List[T]) Back() Query[T] { return l.Index(-1) }

// Len returns the number of elements.
func (l List[T]) Len() Query[int] { return query(l.place, driver.Command{Op: driver.LLen}, asInt) }

// Set replaces all elements. Without any, it deletes the key.
func (l List[T]) Set(elements []T, options ...WriteOption) Action {
	texts, err := l.kind.encodeAll(elements)
	return replace(l.place.failing(err), driver.LPush, texts, options)
}

// Take returns all elements, and deletes the key.
func (l List[T]) Take() Command[[]T] { return take(l.place, l.Get()) }

// PushBack appends elements, and returns the new length.
func (l List[T]) PushBack(elements ...T) Command[int] { return l.push(Back, elements) }

// PushFront puts each element at the front in turn, so the last ends up first. It
// returns the new length.
func (l List[T]) PushFront(elements ...T) Command[int] { return l.push(Front, elements) }

func (l List[T]) push(end End, elements []T) Command[int] {
	if len(elements) == 0 {
		return Command[int]{write: l.Len().read}
	}
	return Command[int]{write: l.kind.writeAll(l.place, driver.Command{Op: driver.LPush, Flags: end.flag(driver.Front)}, elements, asInt)}
}

// PopFront removes and returns the first element, or gives [ErrNotFound].
func (l List[T]) PopFront() Command[T] {
	return command(l.place, driver.Command{Op: driver.LPop, Flags: driver.Front, N: 1}, l.kind.orNone().first)
}

// PopBack removes and returns the last element, or gives [ErrNotFound].
func (l List[T]) PopBack() Command[T] {
	return command(l.place, driver.Command{Op: driver.LPop, N: 1}, l.kind.orNone().first)
}

// PopManyFront removes up to n elements from the front, and returns them in that order.
func (l List[T]) PopManyFront(n int) Command[[]T] {
	return popMany(l.place, driver.Command{Op: driver.LPop, Flags: driver.Front}, n, l.kind.orNone().many)
}

// PopManyBack is PopManyFront at the back, so the last element comes first.
func (l List[T]) PopManyBack(n int) Command[[]T] {
	return popMany(l.place, driver.Command{Op: driver.LPop}, n, l.kind.orNone().many)
}

// AwaitFront is PopFront, but waits for an element until its context ends. An
// element that was popped is returned even then. It holds no connection while it
// waits. Inside an atomic step it does not wait.
func (l List[T]) AwaitFront() Command[T] {
	return Command[T]{write: blocking(l.place, l.PopFront().write)}
}

// AwaitBack is PopBack, but waits as [List.AwaitFront] does.
func (l List[T]) AwaitBack() Command[T] {
	return Command[T]{write: blocking(l.place, l.PopBack().write)}
}

// MoveTo takes the element at one end of l to an end of dst, which may be l, and
// returns it. If l is empty it gives [ErrNotFound].
func (l List[T]) MoveTo(dst List[T], from, to End) Command[T] {
	cmd := driver.Command{Op: driver.LMove, Flags: from.flag(driver.FromFront) | to.flag(driver.Front)}
	return Command[T]{write: move(l.place, dst.place, cmd, l.kind.orNone().one)}
}

// Remove removes all elements whose stored form is that of v. It returns how many,
// in time that grows with the list.
func (l List[T]) Remove(v T) Command[int] {
	text, err := l.kind.encode(v)
	return command(l.place.failing(err), driver.Command{Op: driver.LRem, Value: text}, asInt)
}

// RemoveFirst is Remove for the n such elements that are nearest the front.
func (l List[T]) RemoveFirst(v T, n int) Command[int] { return nearest(l.Remove(v).write, Front, n) }

// RemoveLast is Remove for the n such elements that are nearest the back.
func (l List[T]) RemoveLast(v T, n int) Command[int] { return nearest(l.Remove(v).write, Back, n) }

// KeepFirst removes all but the first n elements, in time that grows with what it removes.
func (l List[T]) KeepFirst(n int) Action { return keep(l.place, n, 0, n-1) }

// KeepLast removes all but the last n elements, as KeepFirst does.
func (l List[T]) KeepLast(n int) Action { return keep(l.place, n, -n, -1) }

// keep trims a list to the n elements from start to stop.
//
//go:noinline
func keep(at place, n, start, stop int) Action {
	if n == 0 {
		start, stop = 1, 0 // 0 and -1 would keep all
	}
	return action(at.counting(n), driver.Command{Op: driver.LTrim, N: int64(start), M: int64(stop)})
}

// nearest limits a removal to n elements, counted from an end.
//
//go:noinline
func nearest(remove plan, end End, n int) Command[int] {
	if n == 0 { // which the server takes for all
		return Command[int]{}
	}
	if remove.at, remove.cmd.N = remove.at.counting(n), min(int64(n), 1<<62); end == Back {
		remove.cmd.N = -remove.cmd.N
	}
	return Command[int]{write: remove}
}

// counting returns the place, which fails if n is negative.
func (p place) counting(n int) place {
	if n < 0 {
		return p.failing(errors.New("the count is negative"))
	}
	return p
}

//go:noinline
func popMany[T any](at place, cmd driver.Command, n int, decode decoder[[]T]) Command[[]T] {
	if n == 0 {
		return Command[[]T]{}
	}
	cmd.N = int64(n)
	return command(at.counting(n), cmd, decode)
}
