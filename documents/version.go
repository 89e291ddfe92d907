package documents

import (
	"context"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/partition"
)

// Version keeps a count of writes in a field. A write that carries another number
// than the stored one fails with [ErrStale]; a missing document has 0. So a Save
// cannot undo a change that its caller has not seen.
//
// The count starts at 1 or, once documents have been removed, above any that its
// id may have had.
func Version[T any, N ~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64](field func(*T) *N) Option[T] {
	return counting(checkField(field), &counter[T]{
		get: func(doc *T) (uint64, bool) { return uint64(*field(doc)), true },
		set: func(doc *T, n uint64) { *field(doc) = N(n) },
	})
}

// MapVersion is [Version] for map documents. It stores an int64 under key, and
// takes a whole number of any type, as JSON gives it. No number is 0, and anything
// else is [tyke.ErrInvalid].
func MapVersion(key string) Option[map[string]any] {
	return counting(nil, &counter[map[string]any]{
		get: func(doc *map[string]any) (uint64, bool) { return wholeNumber((*doc)[key]) },
		set: func(doc *map[string]any, n uint64) { entryOf(key).set(doc, int64(n)) }, //nolint:gosec // get converts it back
	})
}

func wholeNumber(x any) (uint64, bool) {
	if text, ok := x.(json.Number); ok {
		n, err := text.Int64()
		return uint64(n), err == nil //nolint:gosec // a negative one only fails to match
	}
	switch v := reflect.ValueOf(x); {
	case v.CanInt():
		return uint64(v.Int()), true //nolint:gosec // likewise
	case v.CanUint():
		return v.Uint(), true
	case v.CanFloat():
		return uint64(v.Float()), float64(uint64(v.Float())) == v.Float()
	}
	return 0, x == nil
}

// A counter is the version field of a T. get reports whether it holds a number.
type counter[T any] struct {
	get func(*T) (uint64, bool)
	set func(*T, uint64)
}

func counting[T any](fault error, c *counter[T]) Option[T] {
	return option[T](func(d *definition[T]) {
		d.fail(fault)
		d.version = c
		d.versionOf = func(doc any) uint64 {
			n, _ := c.get(doc.(*T))
			return n
		}
	})
}

// advance gives after its next version, if it carries that of before, which is nil
// for a missing document. noted is the version in the id's entries.
func (c *counter[T]) advance(before, after *T, inserting bool, noted uint64, past pedigree) error {
	stored, last := uint64(0), max(noted, past.retired, past.floor)
	if before != nil {
		stored, _ = c.get(before)
		last = max(noted, stored)
	}
	switch carried, ok := c.get(after); {
	case inserting:
	case !ok:
		return invalid("the version is no whole number")
	case carried != stored:
		return ErrStale
	}
	c.set(after, last+1)
	return nil
}

// A document's versions lie above those of any earlier one with its id, so that a
// stale copy of that cannot pass for it. A removed document leaves its last version
// among the retired. Once those are many, they give way to one floor for the site.

const (
	mostRetired = 1000
	foldEvery   = 64 // removals, on average
)

// A pedigree is what a site knows of the versions that an id has had.
type pedigree struct{ retired, floor uint64 }

func (s scope) pedigreeOf(id string, p *pedigree) []tyke.ReadOp {
	site := s.siteOf(id)
	return []tyke.ReadOp{s.retired.at(site).At(id).Get().Or(0).Into(&p.retired), s.floors.at(site).Get().Into(&p.floor)}
}

// tidyVersions now and then folds the retired versions of a site into its floor.
// It is no part of the caller's step, and its failure is not the caller's.
func (s scope) tidyVersions(ctx context.Context, r tyke.Reader, moves []move) {
	for _, m := range moves {
		if m.from.version != 0 && rand.N(foldEvery) == 0 {
			_ = s.fold(ctx, r, s.siteOf(m.id))
			return
		}
	}
}

func (s scope) fold(ctx context.Context, r tyke.Reader, site string) error {
	retired, floor := s.retired.at(site), s.floors.at(site)
	var n int
	if err := partition.Aside(ctx, r, retired.Len().Into(&n)); err != nil || n < mostRetired {
		return err
	}
	var found map[string]uint64
	if err := partition.Aside(ctx, r, retired.Get().Into(&found)); err != nil {
		return err
	}
	var highest uint64
	for version := range maps.Values(found) {
		highest = max(highest, version)
	}
	err := partition.Aside(ctx, r, tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
		old, err := floor.Get().Do(ctx, r)
		return floor.Set(max(old, highest)), err
	}))
	for ids := range slices.Chunk(slices.Collect(maps.Keys(found)), mostRetired) {
		if err == nil {
			err = partition.Aside(ctx, r, tyke.ForEach(ids, func(id string) tyke.Op { return retired.At(id).DeleteIfEqual(found[id]) }))
		}
	}
	return err
}
