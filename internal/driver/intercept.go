package driver

import "context"

type interceptKey struct{}

// Intercept returns a context under which a DB that is opened passes each of its
// drivers through wrap. That is how Tyke's own tools get below the typed API.
func Intercept(ctx context.Context, wrap func(Driver) Driver) context.Context {
	return context.WithValue(ctx, interceptKey{}, wrap)
}

// Intercepted returns d as the [Intercept] of ctx, if any, wraps it.
func Intercepted(ctx context.Context, d Driver) Driver {
	if wrap, ok := ctx.Value(interceptKey{}).(func(Driver) Driver); ok {
		return wrap(d)
	}
	return d
}
