package documents

import (
	"context"
	"errors"
	"maps"
	"time"
)

// A stamp sets a field that the collection maintains. before is nil for a new document.
type stamp[T any] func(ctx context.Context, now time.Time, before, after *T)

// Created keeps the server's time of a document's creation in a field.
func Created[T any](field func(*T) *time.Time) Option[T] {
	return stamping(fieldOf(field), true, serverTime)
}

// Updated keeps the server's time of a document's latest write in a field.
func Updated[T any](field func(*T) *time.Time) Option[T] {
	return stamping(fieldOf(field), false, serverTime)
}

// CreatedBy keeps a document's first author in a field. author gets the context of the write.
func CreatedBy[T, A any](field func(*T) *A, author func(context.Context) A) Option[T] {
	return stamping(fieldOf(field), true, func(ctx context.Context, _ time.Time) A { return author(ctx) })
}

// UpdatedBy keeps a document's latest author in a field, as [CreatedBy] does the first.
func UpdatedBy[T, A any](field func(*T) *A, author func(context.Context) A) Option[T] {
	return stamping(fieldOf(field), false, func(ctx context.Context, _ time.Time) A { return author(ctx) })
}

// MapCreated is [Created] for map documents. It stores a time.Time under key.
func MapCreated(key string) Option[map[string]any] { return stamping(entryOf(key), true, anyTime) }

// MapUpdated is [Updated] for map documents.
func MapUpdated(key string) Option[map[string]any] { return stamping(entryOf(key), false, anyTime) }

// MapCreatedBy is [CreatedBy] for map documents. An A of a named type needs [tyke.DynamicType].
func MapCreatedBy[A any](key string, author func(context.Context) A) Option[map[string]any] {
	return stamping(entryOf(key), true, func(ctx context.Context, _ time.Time) any { return author(ctx) })
}

// MapUpdatedBy is [UpdatedBy] for map documents, as [MapCreatedBy] is CreatedBy.
func MapUpdatedBy[A any](key string, author func(context.Context) A) Option[map[string]any] {
	return stamping(entryOf(key), false, func(ctx context.Context, _ time.Time) any { return author(ctx) })
}

func serverTime(_ context.Context, now time.Time) time.Time { return now.UTC() }

func anyTime(ctx context.Context, now time.Time) any { return serverTime(ctx, now) }

func stamping[T, F any](f field[T, F], once bool, value func(context.Context, time.Time) F) Option[T] {
	return option[T](func(d *definition[T]) {
		d.fail(f.err)
		d.stamps = append(d.stamps, func(ctx context.Context, now time.Time, before, after *T) {
			if once && before != nil {
				f.set(after, f.get(before))
			} else {
				f.set(after, value(ctx, now))
			}
		})
	})
}

// A field is a part of a T that can be set without changing a copy of the T.
type field[T, F any] struct {
	get func(*T) F
	set func(*T, F)
	err error
}

func fieldOf[T, F any](address func(*T) *F) field[T, F] {
	return field[T, F]{func(doc *T) F { return *address(doc) }, func(doc *T, v F) { *address(doc) = v }, checkField(address)}
}

// entryOf returns the field under a key, which is nil if the key is absent.
func entryOf(key string) field[map[string]any, any] {
	return field[map[string]any, any]{
		get: func(doc *map[string]any) any { return (*doc)[key] },
		set: func(doc *map[string]any, v any) {
			own := make(map[string]any, len(*doc)+1)
			maps.Copy(own, *doc)
			if own[key], *doc = v, own; v == nil {
				delete(own, key)
			}
		},
	}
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
