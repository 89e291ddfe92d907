package store

import (
	"context"
	"sync"
)

// An Opener opens the store at a URL, which it is given whole, scheme included.
type Opener func(ctx context.Context, url string) (Store, error)

var openers sync.Map // by scheme

// Register makes a URL scheme, such as "bolt", known to tyke.Open. A store's
// package calls it from init. It panics if the scheme is taken.
func Register(scheme string, open Opener) {
	if _, taken := openers.LoadOrStore(scheme, open); taken {
		panic("store: scheme " + scheme + " is registered twice")
	}
}

// Lookup returns the opener of a scheme, such as to wrap its stores, or false if
// none is registered.
func Lookup(scheme string) (Opener, bool) {
	registered, _ := openers.Load(scheme)
	open, ok := registered.(Opener)
	return open, ok
}
