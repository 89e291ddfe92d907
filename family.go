package tyke

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"iter"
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

// Scan yields the parameter of each existing key, in no order and with bounded
// memory. It is no snapshot: a key that exists throughout comes at least once.
// On Redis it walks the whole database. It passes over keys whose parameters are
// not of the declared types. An error ends it.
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
		err := scanRoots(ctx, db, x.whole(), func(root string) bool {
			params, err := x.parse(root)
			return err != nil || yield(params, nil)
		})
		if err != nil {
			var zero P
			yield(zero, err)
		}
	}
}

// scanRoots yields what may be the names of a family's handles. A composite has
// several keys, so it remembers the latest names, and leaves those out.
func scanRoots(ctx context.Context, db *DB, d *part, yield func(root string) bool) error {
	const remembered = 1 << 18
	literals, suffixes := d.pattern.Literals(), []string{""}
	if literals[0] = db.prefix + literals[0]; d.storage == inParts {
		literals, suffixes = append(literals, ""), d.parts
	}
	seen, seed := map[uint64]bool{}, maphash.MakeSeed()
	isNew := func(root string) bool {
		if len(seen) == remembered {
			clear(seen)
		}
		hash, before := maphash.String(seed, root), len(seen)
		seen[hash] = true
		return len(seen) > before
	}
	route, err := db.enter(ctx, d.instance)
	if err == nil {
		err = route.driver.Scan(ctx, literals, func(keys []string) bool {
			for _, key := range keys {
				for _, suffix := range suffixes {
					root, ok := strings.CutSuffix(strings.TrimPrefix(key, db.prefix), suffix)
					if ok && (len(suffixes) == 1 || isNew(root)) && !yield(root) {
						return false
					}
				}
			}
			return true
		})
	}
	if err != nil {
		return blame(d.pattern.String(), err)
	}
	return nil
}
