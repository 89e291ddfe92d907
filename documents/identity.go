package documents

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/google/uuid"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/internal/partition"
)

// An identity says where a document's id is, and where new ones come from.
type identity[ID comparable, T any] struct {
	get      func(*T) ID
	set      func(*T, ID)
	codec    codec.Codec[ID]
	generate func(context.Context) (ID, error) // nil if there is no such source
}

func (i *identity[ID, T]) prepare(generator any) (err error) {
	switch t := reflect.TypeFor[ID](); {
	case generator != nil:
		if i.generate, _ = generator.(func(context.Context) (ID, error)); i.generate == nil {
			return fmt.Errorf("the function given to IDs does not return a %v", t)
		}
	case t.Kind() == reflect.String || reflect.TypeFor[uuid.UUID]().ConvertibleTo(t):
		i.generate = func(context.Context) (id ID, _ error) {
			err := setUUID(reflect.ValueOf(&id).Elem())
			return id, err
		}
	}
	i.codec, err = codec.Canonical[ID]()
	return err
}

func setUUID(id reflect.Value) error {
	u, err := uuid.NewV7()
	if id.Kind() == reflect.String {
		id.SetString(u.String())
	} else {
		id.Set(reflect.ValueOf(u).Convert(id.Type()))
	}
	return err
}

// setNumber reports whether n fits an integer id.
func setNumber(id reflect.Value, n int64) bool {
	if id.CanInt() {
		id.SetInt(n)
		return id.Int() == n
	}
	id.SetUint(uint64(n))
	return id.Uint() == uint64(n)
}

// text returns the stored form of an id.
func (c Collection[ID, T]) text(id ID) (string, error) {
	text, err := c.identity.codec.Encode(id)
	if err != nil {
		return "", blame(c.scope.key(), invalid("id: %w", err))
	}
	return text, c.scope.err
}

func (c Collection[ID, T]) texts(ids []ID) (texts []string, err error) {
	texts = make([]string, len(ids))
	for i := 0; i < len(ids) && err == nil; i++ {
		texts[i], err = c.text(ids[i])
	}
	return texts, err
}

// NextID makes an id for [Collection.Insert]. Unless the collection has [IDs], a
// string or a UUID is a time-ordered UUID, and an integer comes from a
// [tyke.Sequence], in two round trips, passing over ids that are in use. For other
// types it is [tyke.ErrInvalid].
func (c Collection[ID, T]) NextID() tyke.Query[ID] {
	return tyke.Glance(func(ctx context.Context, r tyke.Reader) (id ID, _ error) {
		ids, err := c.nextIDs(ctx, r, 1, true)
		if err != nil {
			return id, err
		}
		return ids[0], nil
	})
}

// nextIDs makes n ids. Unless it is wary, documents may have those from the sequence.
func (c Collection[ID, T]) nextIDs(ctx context.Context, r tyke.Reader, n int, wary bool) (ids []ID, err error) {
	ids = make([]ID, n)
	switch {
	case c.scope.err != nil || n == 0:
		err = c.scope.err
	case c.identity.generate != nil:
		for i := 0; i < n && err == nil; i++ {
			ids[i], err = c.identity.generate(ctx)
		}
	case c.scope.numericIDs:
		err = c.scope.draw(ctx, r, n, wary, func(i int, number int64) (string, error) {
			if !setNumber(reflect.ValueOf(&ids[i]).Elem(), number) {
				return "", blame(c.scope.key(), fmt.Errorf("the id %d: %w", number, tyke.ErrOverflow))
			}
			return c.text(ids[i])
		})
	default:
		err = blame(c.scope.key(), invalid("to make ids of type %v, declare IDs", reflect.TypeFor[ID]()))
	}
	return ids, err
}

// draw gives assign n consecutive numbers. If it is wary, it passes the documents that
// were inserted with ids of their own, in growing leaps.
func (s scope) draw(ctx context.Context, r tyke.Reader, n int, wary bool, assign func(i int, number int64) (id string, _ error)) error {
	for leap := 0; ; leap = 2*leap + 1 {
		first, err := s.sequence.at(s.site(0)).Reserve(leap+n).Do(ctx, r)
		if err != nil {
			return err
		}
		ids := make([]string, n)
		for i := range ids {
			if ids[i], err = assign(i, first+int64(leap+i)); err != nil {
				return err
			}
		}
		if !wary {
			return nil
		}
		var taken []bool
		if err := partition.Aside(ctx, r, tyke.Each(ids, func(id string) tyke.Query[bool] { return s.record(id).Exists() }).Into(&taken)); err != nil {
			return err
		}
		if !slices.Contains(taken, true) {
			return nil
		}
	}
}
