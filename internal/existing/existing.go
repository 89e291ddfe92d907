// Package existing lets a tool that only looks at data open a store without
// creating it, so that a mistyped URL is an error rather than an empty database.
package existing

import (
	"context"
	"errors"
	"io/fs"
	"os"
)

// ErrMissing is what opening gives under [Only], in place of a new store.
var ErrMissing = errors.New("there is no such database")

type key struct{}

// Only returns a context under which no file, directory or table is created.
func Only(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, true) }

// Required reports whether ctx comes from [Only].
func Required(ctx context.Context) bool { return ctx.Value(key{}) != nil }

// File returns [ErrMissing] if ctx requires a store, and its file is absent or empty.
func File(ctx context.Context, path string) error {
	if !Required(ctx) {
		return nil
	}
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		return ErrMissing
	}
	return nil
}
