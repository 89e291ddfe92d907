package tyke

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/tyke-kv/tyke/codec"
)

// A Family gives the handle for a parameter, without I/O. If the parameter cannot
// be encoded, the handle's operations fail with [ErrInvalid].
type Family[A any, S Shape] func(A) S

// A Family2 is a [Family] with two parameters.
type Family2[A, B any, S Shape] func(A, B) S

// A Family3 is a [Family] with three parameters.
type Family3[A, B, C any, S Shape] func(A, B, C) S

// Params2 holds the parameters of a key of a [Family2].
type Params2[A, B any] struct {
	A A
	B B
}

// Params3 holds the parameters of a key of a [Family3].
type Params3[A, B, C any] struct {
	A A
	B B
	C C
}

// Scan yields the parameter of each existing key, in no order and with constant
// memory. It is no snapshot: a key that exists throughout comes at least once.
// On Redis it walks the whole database. An error ends it.
func (f Family[A, S]) Scan(ctx context.Context, db *DB) iter.Seq2[A, error] {
	return f.index().scan(ctx, db)
}

// Scan yields the parameters of each existing key, as [Family.Scan] does.
func (f Family2[A, B, S]) Scan(ctx context.Context, db *DB) iter.Seq2[Params2[A, B], error] {
	return f.index().scan(ctx, db)
}

// Scan yields the parameters of each existing key, as [Family.Scan] does.
func (f Family3[A, B, C, S]) Scan(ctx context.Context, db *DB) iter.Seq2[Params3[A, B, C], error] {
	return f.index().scan(ctx, db)
}

// Parse returns the parameter of the handle whose Key is key, or [ErrInvalid].
// It does no I/O.
func (f Family[A, S]) Parse(key string) (A, error) { return f.index().parse(key) }

// Parse returns the parameters in a key's name, as [Family.Parse] does.
func (f Family2[A, B, S]) Parse(key string) (Params2[A, B], error) { return f.index().parse(key) }

// Parse returns the parameters in a key's name, as [Family.Parse] does.
func (f Family3[A, B, C, S]) Parse(key string) (Params3[A, B, C], error) { return f.index().parse(key) }

// An index leads from a family's key names back to their parameters, a P.
type index[P any] struct {
	handle func(P) place
	decode func(codecs []any, texts []string) (P, error)
}

func (f Family[A, S]) index() index[A] {
	return index[A]{
		func(a A) place { return f(a).handle() },
		func(c []any, t []string) (A, error) { return c[0].(codec.Codec[A]).Decode(t[0]) },
	}
}

func (f Family2[A, B, S]) index() index[Params2[A, B]] {
	return index[Params2[A, B]]{
		func(p Params2[A, B]) place { return f(p.A, p.B).handle() },
		func(c []any, t []string) (Params2[A, B], error) {
			a, errA := c[0].(codec.Codec[A]).Decode(t[0])
			b, errB := c[1].(codec.Codec[B]).Decode(t[1])
			return Params2[A, B]{a, b}, cmp.Or(errA, errB)
		},
	}
}

func (f Family3[A, B, C, S]) index() index[Params3[A, B, C]] {
	return index[Params3[A, B, C]]{
		func(p Params3[A, B, C]) place { return f(p.A, p.B, p.C).handle() },
		func(c []any, t []string) (Params3[A, B, C], error) {
			a, errA := c[0].(codec.Codec[A]).Decode(t[0])
			b, errB := c[1].(codec.Codec[B]).Decode(t[1])
			d, errC := c[2].(codec.Codec[C]).Decode(t[2])
			return Params3[A, B, C]{a, b, d}, cmp.Or(errA, errB, errC)
		},
	}
}

// whole returns what the family's handles share.
func (x index[P]) whole() *part {
	var zero P
	return x.handle(zero).decl
}

func (x index[P]) parse(key string) (params P, err error) {
	d := x.whole()
	texts, err := d.match(key)
	if err == nil {
		params, err = x.decode(d.parameters, texts)
	}
	if err == nil && x.handle(params).root != key {
		err = errors.New("a parameter is not in its stored form")
	}
	if err != nil {
		var zero P
		return zero, blame(key, invalid("%w", err))
	}
	return params, nil
}

func (x index[P]) scan(ctx context.Context, db *DB) iter.Seq2[P, error] {
	return func(yield func(P, error) bool) {
		d := x.whole()
		literals := d.pattern.Literals()
		literals[0] = db.prefix + literals[0]
		if d.storage == inParts {
			literals = append(literals, "")
		}
		var found []P
		var pageErr error
		route, err := db.enter(ctx, d.instance)
		if err == nil {
			err = route.driver.Scan(ctx, literals, func(keys []string) bool {
				found, pageErr = x.owners(ctx, db, d, keys)
				return pageErr == nil && !slices.ContainsFunc(found, func(p P) bool { return !yield(p, nil) })
			})
		}
		if err != nil {
			pageErr = blame(db.prefix+d.pattern.String(), err)
		}
		if pageErr != nil {
			var zero P
			yield(zero, pageErr)
		}
	}
}

// owners returns the parameters behind those of keys that are the family's. Of a
// composite's keys, only the first that exists counts.
func (x index[P]) owners(ctx context.Context, db *DB, d *part, keys []string) ([]P, error) {
	suffixes := d.parts
	if d.storage != inParts {
		suffixes = []string{""}
	}
	var found []P
	var earlier []Query[bool]
	for _, key := range keys {
		for i, suffix := range suffixes {
			root, ok := strings.CutSuffix(strings.TrimPrefix(key, db.prefix), suffix)
			if !ok {
				continue
			}
			if params, err := x.parse(root); err == nil {
				before := x.handle(params)
				before.decl = &part{declaration: d.declaration, instance: d.instance, storage: inParts, parts: suffixes[:i]}
				found, earlier = append(found, params), append(earlier, keyed{before}.Exists())
			}
		}
	}
	counted, err := Each(earlier, func(q Query[bool]) Query[bool] { return q }).Do(ctx, db)
	if err != nil {
		return nil, err
	}
	owners := found[:0]
	for i, params := range found {
		if !counted[i] {
			owners = append(owners, params)
		}
	}
	return owners, nil
}
