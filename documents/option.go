package documents

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// An Option configures a collection of T. Indexes are options too.
type Option[T any] interface{ apply(*definition[T]) }

type option[T any] func(*definition[T])

func (o option[T]) apply(d *definition[T]) { o(d) }

// A stamp sets a field that the collection maintains. before is nil for a new document.
type stamp[T any] func(ctx context.Context, now time.Time, before, after *T)

// Partitions splits the collection by id over n Cluster slots, up to 256. Queries
// merge them, as one snapshot per partition; on a Cluster, a step or transaction
// reaches one only. Data that was written with another n gives [ErrPartitions].
// The collection can have no unique index.
func Partitions[T any](n int) Option[T] {
	return option[T](func(d *definition[T]) { d.partitionCount = n })
}

// TTL makes each document expire d after its creation, unless
// [Collection.Expire] or [Collection.Persist] says otherwise.
func TTL[T any](d time.Duration) Option[T] {
	return option[T](func(def *definition[T]) {
		if def.ttl = d; d <= 0 {
			def.fail(fmt.Errorf("the TTL %v is not positive", d))
		}
	})
}

// IDs makes next the source of ids for [Collection.Create] and [Collection.NextID].
func IDs[T any, ID comparable](next func(context.Context) (ID, error)) Option[T] {
	return option[T](func(d *definition[T]) { d.generator = next })
}

// Validate refuses each write for whose final document check returns an error.
// check may run more than once.
func Validate[T any](check func(T) error) Option[T] {
	return option[T](func(d *definition[T]) { d.validators = append(d.validators, check) })
}

// Version keeps a count of writes, from 1, in a field. A write that carries
// another number than the stored one fails with [ErrStale]; a missing document
// has 0. So a Save cannot undo a change that its caller has not seen.
func Version[T any, N ~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64](field func(*T) *N) Option[T] {
	return option[T](func(d *definition[T]) {
		d.fail(checkField(field))
		d.version = func(doc *T) uint64 { return uint64(*field(doc)) }
		d.stamps = append(d.stamps, func(_ context.Context, _ time.Time, before, after *T) {
			if *field(after) = 1; before != nil {
				*field(after) += *field(before)
			}
		})
	})
}

// Created keeps the server's time of a document's creation in a field.
func Created[T any](field func(*T) *time.Time) Option[T] { return stamping(field, true, serverTime) }

// Updated keeps the server's time of a document's latest write in a field.
func Updated[T any](field func(*T) *time.Time) Option[T] { return stamping(field, false, serverTime) }

// CreatedBy keeps a document's first author in a field. author gets the context of the write.
func CreatedBy[T, A any](field func(*T) *A, author func(context.Context) A) Option[T] {
	return stamping(field, true, func(ctx context.Context, _ time.Time) A { return author(ctx) })
}

// UpdatedBy keeps a document's latest author in a field, as [CreatedBy] does the first.
func UpdatedBy[T, A any](field func(*T) *A, author func(context.Context) A) Option[T] {
	return stamping(field, false, func(ctx context.Context, _ time.Time) A { return author(ctx) })
}

func serverTime(_ context.Context, now time.Time) time.Time { return now.UTC() }

func stamping[T, F any](field func(*T) *F, once bool, value func(context.Context, time.Time) F) Option[T] {
	return option[T](func(d *definition[T]) {
		d.fail(checkField(field))
		d.stamps = append(d.stamps, func(ctx context.Context, now time.Time, before, after *T) {
			if once && before != nil {
				*field(after) = *field(before)
			} else {
				*field(after) = value(ctx, now)
			}
		})
	})
}

// checkField refuses a field behind a pointer, which a copy of the document would
// share with the caller's.
func checkField[T, F any](field func(*T) *F) (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("an id, a version or a stamp must be a field that is not behind a pointer")
		}
	}()
	_ = *field(new(T))
	return nil
}
