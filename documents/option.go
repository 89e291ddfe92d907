package documents

import (
	"context"
	"fmt"
	"time"
)

// An Option configures a collection of T. Indexes are options too.
type Option[T any] interface{ apply(*definition[T]) }

type option[T any] func(*definition[T])

func (o option[T]) apply(d *definition[T]) { o(d) }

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
