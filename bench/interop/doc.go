// Package interop holds the tests behind docs/go-redis.md: Tyke reads what go-redis
// wrote, and the reverse. It is in this module so that Tyke's own does not depend
// on go-redis, and has no code of its own.
package interop
