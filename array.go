package tyke

import (
	"context"
	"fmt"
	"reflect"
	"strconv"
	"unsafe"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/fixed"
	"github.com/tyke-kv/tyke/internal/form"
)

// An Array holds elements of one fixed size, side by side in one string of at most
// 512 MiB. It grows to hold the highest index written; a slot that was not written
// holds the zero value, and a missing Array is empty.
//
// T is a number, a bool, a time (read back in UTC), a reference to a composite
// with an integer parameter, or a Go array or struct of those, such as a UUID.
// Codecs do not apply.
type Array[T any] struct {
	keyed
	elements *kind[T]
	layout   *elementCodec[T]
	slots    *part
}

func (a *Array[T]) declare(p *part) *place {
	l, err := fixed.New(reflect.TypeFor[T](), p.referenceLayout)
	if err != nil {
		p.fail(fmt.Errorf("the elements of an Array: %w", err))
		return &a.place
	}
	a.layout = &elementCodec[T]{slotForm{l}}
	a.elements = newKind[T](form.Typed[T]{Form: slotForm{l}})
	a.slots, p.values = p.entries(), binaryOf{p.schema, reflect.TypeFor[T]()}
	a.slots.storage, a.slots.width = inSlot, l.Size
	return &a.place
}

// At returns the slot at index i, without I/O. Its operations take constant time,
// apart from growing the array. Get never gives [ErrNotFound]. A slot exists while
// it is not all zero bytes, and Delete zeroes it; Delete, Take, SetIfAbsent and
// DeleteIfEqual are transactions. A negative i is [ErrInvalid].
func (a Array[T]) At(i int) Value[T] {
	at := a.holding(i, 1)
	at.decl, at.field = a.slots, strconv.Itoa(i)
	return Value[T]{cell[T]{keyed{at}, a.elements}}
}

// Len returns one more than the highest index written.
func (a Array[T]) Len() Query[int] {
	return query(a.place, driver.Command{Op: driver.StrLen}, a.length)
}

// Get returns all elements.
func (a Array[T]) Get() Query[[]T] { return a.Range(0, -1) }

// Range returns the elements from start to stop, both included, as far as they
// exist. As in a [List], a negative index counts from the end; unless it is a stop
// of -1, that makes the query a [View].
func (a Array[T]) Range(start, stop int) Query[[]T] {
	if start < 0 || stop < -1 {
		return View(func(ctx context.Context, r Reader) ([]T, error) {
			n, err := a.Len().Do(ctx, r)
			first, last := fromEnd(start, n), fromEnd(stop, n)
			if err != nil || last < 0 {
				return []T{}, err
			}
			return a.Range(max(first, 0), last).Do(ctx, r)
		})
	}
	end := a.capacity()
	if stop >= 0 && stop < end {
		end = stop + 1
	}
	if start >= end {
		return Transform(a.Len(), func(int) ([]T, error) { return []T{}, nil })
	}
	cmd := driver.Command{Op: driver.GetRange, N: int64(start * a.width()), M: int64((end - start) * a.width())}
	return query(a.place, cmd, a.layout.decodeAll)
}

func fromEnd(i, length int) int {
	if i < 0 {
		return length + i
	}
	return i
}

// Set replaces all elements with values. Without any, it deletes the key.
func (a Array[T]) Set(values []T, options ...WriteOption) Action {
	text, err := a.layout.encodeAll(values)
	cmd := driver.Command{Op: driver.Set, Value: text}
	if len(values) == 0 {
		cmd = driver.Command{Op: driver.Delete}
	}
	return overwrite(a.place.failing(err), cmd, options)
}

// SetRange stores values at start and the indexes after it.
func (a Array[T]) SetRange(start int, values ...T) Action {
	if len(values) == 0 {
		return Action{}
	}
	text, err := a.layout.encodeAll(values)
	cmd := driver.Command{Op: driver.SetRange, N: int64(start) * int64(a.width()), Value: text}
	return action(a.holding(start, len(values)).failing(err), cmd)
}

// Append adds values at the end, and returns the new length.
func (a Array[T]) Append(values ...T) Command[int] {
	if len(values) == 0 {
		return Command[int]{write: a.Len().read}
	}
	text, err := a.layout.encodeAll(values)
	return command(a.place.failing(err), driver.Command{Op: driver.Append, Value: text}, a.length)
}

// Take returns all elements, and deletes the key.
func (a Array[T]) Take() Command[[]T] {
	return take(a.place, query(a.place, driver.Command{Op: driver.Get}, a.layout.decodeAll))
}

func (a Array[T]) width() int {
	if a.layout == nil {
		return 1
	}
	return a.layout.Size
}

func (a Array[T]) capacity() int { return driver.MaxArray / a.width() }

// holding returns the array's place, which fails unless it can have n slots from start.
func (a Array[T]) holding(start, n int) place {
	switch at := a.place; {
	case start < 0:
		return at.failing(fmt.Errorf("the index %d is negative", start))
	case start > a.capacity()-n:
		return at.failing(fmt.Errorf("%w: this array's highest index is %d", ErrTooLarge, a.capacity()-1))
	default:
		return at
	}
}

func (a Array[T]) length(r *driver.Reply) (int, error) {
	if int(r.Int)%a.width() != 0 {
		return 0, undecodable("", nil, a.layout.misfit(int(r.Int)))
	}
	return int(r.Int) / a.width(), nil
}

// An elementCodec converts runs of an array's slots.
type elementCodec[T any] struct{ slotForm }

func (c *elementCodec[T]) encodeAll(values []T) (string, error) {
	if c == nil {
		return "", nil
	}
	data := make([]byte, len(values)*c.Size)
	if c.PutAll != nil {
		c.PutAll(data, unsafe.Pointer(unsafe.SliceData(values)))
	} else {
		for i := range values {
			if err := c.Put(data[i*c.Size:], unsafe.Pointer(&values[i])); err != nil {
				return "", err
			}
		}
	}
	return unsafe.String(unsafe.SliceData(data), len(data)), nil
}

func (c *elementCodec[T]) decodeAll(r *driver.Reply) ([]T, error) {
	data := readOnlyBytes(r.Str)
	if len(data)%c.Size != 0 {
		return nil, undecodable(r.Str, nil, c.misfit(len(data)))
	}
	values := make([]T, len(data)/c.Size)
	if c.GetAll != nil {
		c.GetAll(data, unsafe.Pointer(unsafe.SliceData(values)))
		return values, nil
	}
	for i := range values {
		if err := c.Get(data[i*c.Size:], unsafe.Pointer(&values[i])); err != nil {
			return nil, undecodable(r.Str, nil, fmt.Errorf("element %d of those read: %w", i, err))
		}
	}
	return values, nil
}

func readOnlyBytes(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }
