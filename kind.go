package tyke

import (
	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/internal/driver"
)

// A kind is a codec with its decoders. They are made once per declaration, so
// that building an operation allocates none.
type kind[T any] struct {
	codec  codec.Codec[T]
	number driver.Number
	one    decoder[T]   // of Str
	first  decoder[T]   // of List's only element
	many   decoder[[]T] // of List
}

func newKind[T any](c codec.Codec[T]) *kind[T] {
	k := &kind[T]{codec: c}
	k.one = func(r *driver.Reply) (v T, err error) {
		if r.Nil {
			return v, ErrNotFound
		}
		return k.decode(r.Str, nil)
	}
	k.first = func(r *driver.Reply) (v T, err error) {
		if len(r.List) == 0 {
			return v, ErrNotFound
		}
		return k.decode(r.List[0], nil)
	}
	k.many = func(r *driver.Reply) (values []T, err error) {
		values = make([]T, len(r.List))
		for i := 0; i < len(values) && err == nil; i++ {
			values[i], err = k.decode(r.List[i], r.List)
		}
		return values, err
	}
	return k
}

// orNone lets the zero value of a shape build operations, which are then refused.
func (k *kind[T]) orNone() *kind[T] {
	if k == nil {
		return new(kind[T])
	}
	return k
}

// decode reads text, which is one of all if it comes from a collection.
func (k *kind[T]) decode(text string, all []string) (T, error) {
	v, err := k.codec.Decode(text)
	if err != nil {
		err = undecodable(text, all, err)
	}
	return v, err
}

func (k *kind[T]) encode(v T) (string, error) {
	if k == nil {
		return "", nil
	}
	return k.codec.Encode(v)
}

func (k *kind[T]) encodeAll(values []T) (texts []string, err error) {
	texts = make([]string, len(values))
	for i := 0; i < len(texts) && err == nil; i++ {
		texts[i], err = k.encode(values[i])
	}
	return texts, err
}
