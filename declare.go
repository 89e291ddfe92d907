package tyke

import (
	"cmp"
	"errors"
	"reflect"
	"time"

	"github.com/tyke-kv/tyke/codec"
	"github.com/tyke-kv/tyke/internal/driver"
)

// Key declares one key, which holds an S.
//
// Like [Key1] to [Key3], it panics, naming the pattern and the cause, if the
// pattern is malformed or overlaps another in the schema, or if S or an option
// cannot work. "{…}" in a pattern is a Cluster hash tag.
func Key[S Shape](schema *Schema, pattern string, options ...KeyOption) S {
	l := declare[S](schema, pattern, 0, options, nil)
	return l.at(l.declaration.pattern.Format(), nil)
}

// Key1 declares a key for each A. The pattern has one placeholder, as in
// "user:<id>". Every A gives a key of its own, because separators and braces are
// escaped. To adopt existing keys, write "<id...>", which is left as it is.
func Key1[A any, S Shape](schema *Schema, pattern string, options ...KeyOption) Family[A, S] {
	var ca codec.Codec[A]
	l := declare[S](schema, pattern, 1, options, func(d *declaration) { ca = parameter[A](d) })
	f := Family[A, S](func(a A) S {
		x, err := ca.Encode(a)
		return l.at(l.declaration.format(x), err)
	})
	f.serveReferences(l.declaration)
	return f
}

// Key2 declares a key for each A and B, as [Key1] does for each A.
func Key2[A, B any, S Shape](schema *Schema, pattern string, options ...KeyOption) Family2[A, B, S] {
	var (
		ca codec.Codec[A]
		cb codec.Codec[B]
	)
	l := declare[S](schema, pattern, 2, options, func(d *declaration) { ca, cb = parameter[A](d), parameter[B](d) })
	f := Family2[A, B, S](func(a A, b B) S {
		x, errA := ca.Encode(a)
		y, errB := cb.Encode(b)
		return l.at(l.declaration.format(x, y), cmp.Or(errA, errB))
	})
	f.serveReferences(l.declaration)
	return f
}

// Key3 declares a key for each A, B and C, as [Key1] does for each A.
func Key3[A, B, C any, S Shape](schema *Schema, pattern string, options ...KeyOption) Family3[A, B, C, S] {
	var (
		ca codec.Codec[A]
		cb codec.Codec[B]
		cc codec.Codec[C]
	)
	l := declare[S](schema, pattern, 3, options, func(d *declaration) {
		ca, cb, cc = parameter[A](d), parameter[B](d), parameter[C](d)
	})
	return func(a A, b B, c C) S {
		x, errA := ca.Encode(a)
		y, errB := cb.Encode(b)
		z, errC := cc.Encode(c)
		return l.at(l.declaration.format(x, y, z), cmp.Or(errA, errB, errC))
	}
}

// A KeyOption configures a declaration.
type KeyOption struct{ apply func(*declaration) }

// TTL makes a key expire d after its creation. Later writes keep that deadline.
func TTL(d time.Duration) KeyOption { return lifetime(driver.Keep, d) }

// SlidingTTL makes a key expire d after its latest write or Touch.
func SlidingTTL(d time.Duration) KeyOption { return lifetime(driver.Renew, d) }

// Expirable lets a [Composite] without a TTL be given a deadline. Each write to
// it then also looks that deadline up. Other shapes can always expire.
func Expirable() KeyOption {
	return KeyOption{func(d *declaration) { d.expirable = true }}
}

func lifetime(mode driver.ExpiryMode, ttl time.Duration) KeyOption {
	return KeyOption{func(d *declaration) {
		if d.ttl.Mode != driver.Natural {
			d.fail(errors.New("a key takes one TTL or SlidingTTL"))
		}
		ms, err := millis(ttl)
		d.fail(err)
		d.ttl, d.expirable = driver.Expiry{Mode: mode, Millis: ms}, true
	}}
}

// Codec makes c the codec of the key's values or elements of type T. For a set
// or a sorted set, c must give equal values the same text.
func Codec[T any](c codec.Codec[T]) KeyOption {
	return KeyOption{func(d *declaration) { d.offer(reflect.TypeFor[codec.Codec[T]](), c) }}
}
