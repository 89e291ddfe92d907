// Package linger lets a step finish although its caller has given up, for when an
// unknown outcome would leave something behind.
package linger

import (
	"context"
	"time"
)

// After returns a context with the values of ctx that ends d after it, and what
// frees that context.
func After(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	if ctx.Done() == nil {
		return ctx, func() {}
	}
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(d, cancel) })
	return lingering, func() {
		stop()
		cancel()
	}
}
