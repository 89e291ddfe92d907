package documents

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An index is what every kind of index has, whatever its types.
type index struct {
	name        string
	stored      string // tells apart the indexes that one name has stood for
	parts       []part
	unique      bool
	several     bool // a document may have several keys
	provisional bool

	// appendKeys appends the sorted, distinct keys of a *T, each after betweenKeys.
	appendKeys func(b []byte, doc any) []byte
}

func (x *index) keys(doc any) []string {
	return strings.Split(string(x.appendKeys(nil, doc)), betweenKeys)[1:]
}

// gives reports whether a *T has those joined keys. It may use and grow scratch.
func (x *index) gives(doc any, keys string, scratch *[]byte) bool {
	if scratch == nil {
		scratch = new(make([]byte, 0, len(keys)+1))
	}
	*scratch = x.appendKeys((*scratch)[:0], doc)
	return string((*scratch)[min(len(*scratch), 1):]) == keys
}

// creation orders the documents of every collection. Its key is no function of
// the document, but is given at the insert; to a filter, it is empty.
var creation = &index{name: "created", stored: "created", appendKeys: func(b []byte, _ any) []byte { return append(b, betweenKeys...) }}

const uniqueMark = ".unique"

var indexName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func (x index) declare(key reflect.Type) index {
	var err error
	if x.parts, err = partsOf(key, nil); !indexName.MatchString(x.name) {
		err = fmt.Errorf("a name takes letters, digits, %q and %q", "_", "-")
	}
	if err != nil {
		panic(fmt.Sprintf("tyke: declaring the index %q: %v", x.name, err))
	}
	return x.withVersion(0)
}

func (x index) withVersion(version int) index {
	x.stored = x.name
	for _, p := range x.parts {
		x.stored += "." + p.kind
	}
	if x.several {
		x.stored += ".each"
	}
	if version != 0 {
		x.stored += ".v" + strconv.Itoa(version)
	}
	if x.unique {
		x.stored += uniqueMark
	}
	return x
}

func isUnique(stored string) bool { return strings.HasSuffix(stored, uniqueMark) }

func single[T, K any](x index, key func(T) K) index {
	x = x.declare(reflect.TypeFor[K]())
	x.appendKeys = func(b []byte, doc any) []byte {
		return appendKey(append(b, betweenKeys...), x.parts, new(key(*doc.(*T))))
	}
	return x
}

func several[T, K any](x index, keys func(T) []K) index {
	x.several = true
	x = x.declare(reflect.TypeFor[K]())
	x.appendKeys = func(b []byte, doc any) []byte {
		for _, key := range sortedKeys(x.parts, keys(*doc.(*T))) {
			b = append(append(b, betweenKeys...), key...)
		}
		return b
	}
	return x
}

func sortedKeys[K any](parts []part, keys []K) []string {
	texts := make([]string, len(keys))
	for i := range keys {
		texts[i] = encodeKey(parts, &keys[i])
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

func sparse[T any](x index, include func(T) bool) index {
	appendKeys := x.appendKeys
	x.appendKeys = func(b []byte, doc any) []byte {
		if !include(*doc.(*T)) {
			return b
		}
		return appendKeys(b, doc)
	}
	return x
}

// A lookup is what unique and ordered indexes have in common.
type lookup[T, K any] struct{ index index }

func (l lookup[T, K]) apply(d *definition[T]) { d.indexes = append(d.indexes, &l.index) }

func (l lookup[T, K]) encode(key K) string { return encodeKey(l.index.parts, &key) }

func (l lookup[T, K]) within(low, high string) Filter[T] {
	return Filter[T]{condition: condition{join: within, span: span{l.index.stored, low, high}}}
}

func (l lookup[T, K]) starting(prefix string) Filter[T] { return l.within(prefix, beyond(prefix)) }

// Is selects the documents that have key.
func (l lookup[T, K]) Is(key K) Filter[T] { return l.starting(l.encode(key)) }

// In selects the documents that have any of the keys, in the order of the index.
func (l lookup[T, K]) In(keys ...K) Filter[T] {
	f := Filter[T]{condition: condition{join: anyOf}}
	for _, key := range sortedKeys(l.index.parts, keys) {
		f.condition.operands = append(f.condition.operands, l.starting(key).condition)
	}
	return f
}

// A UniqueIndex lets one document at a time have a key. It is an [Option].
type UniqueIndex[T, K any] struct{ lookup[T, K] }

// Unique declares an index in which no two documents have the same key. The zero
// K is a key like any other; to leave it out, use Where.
//
// K is a number, a string, bytes, a time, a boolean or, for an index on several
// fields, a struct of those. key must depend on the document's stored fields
// alone, and sees them as they read back: see [tyke.Record.ReadBack].
//
// Unique panics on another K, or on a name with other characters than
// letters, digits, "_" and "-".
func Unique[T, K any](name string, key func(T) K) UniqueIndex[T, K] {
	return UniqueIndex[T, K]{lookup[T, K]{single(index{name: name, unique: true}, key)}}
}

// UniqueEach is [Unique] for documents with any number of keys.
func UniqueEach[T, K any](name string, keys func(T) []K) UniqueIndex[T, K] {
	return UniqueIndex[T, K]{lookup[T, K]{several(index{name: name, unique: true}, keys)}}
}

// Where returns a sparse index, which holds only the documents to include. The key
// function sees no others.
func (x UniqueIndex[T, K]) Where(include func(T) bool) UniqueIndex[T, K] {
	x.index = sparse(x.index, include)
	return x
}

// Version returns the index under another stored name, so that it is built anew.
// Raise it whenever the index's functions change: without that, a change is found
// only by [Collection.Build], or in a document that is sampled, read or written.
// It starts at 0.
func (x UniqueIndex[T, K]) Version(n int) UniqueIndex[T, K] {
	x.index = x.index.withVersion(n)
	return x
}

// Provisional lets writes bring new keys while the index lacks more than 1,000
// documents, where they would fail with [ErrNotReady]. A duplicate of one of
// those documents then gets in, and [Collection.Build] reports it.
func (x UniqueIndex[T, K]) Provisional() UniqueIndex[T, K] {
	x.index.provisional = true
	return x
}

// An OrderedIndex sorts documents by a key, and then by id. It is an [Option].
type OrderedIndex[T, K any] struct{ lookup[T, K] }

// Ordered declares an index for equality, ranges and prefixes. K and key are as
// for [Unique]. Keys compare exactly: text by its bytes, floats as in
// [cmp.Compare], and structs field by field.
func Ordered[T, K any](name string, key func(T) K) OrderedIndex[T, K] {
	return OrderedIndex[T, K]{lookup[T, K]{single(index{name: name}, key)}}
}

// OrderedEach is [Ordered] for documents with any number of keys, such as tags. A
// filter gives a document once, at the lowest of its keys that it selects.
func OrderedEach[T, K any](name string, keys func(T) []K) OrderedIndex[T, K] {
	return OrderedIndex[T, K]{lookup[T, K]{several(index{name: name}, keys)}}
}

// Where returns a sparse index, as [UniqueIndex.Where] does.
func (x OrderedIndex[T, K]) Where(include func(T) bool) OrderedIndex[T, K] {
	x.index = sparse(x.index, include)
	return x
}

// Version returns an index that is built anew, as [UniqueIndex.Version] does.
func (x OrderedIndex[T, K]) Version(n int) OrderedIndex[T, K] {
	x.index = x.index.withVersion(n)
	return x
}

// Any selects every document in the index, whatever its key.
func (x OrderedIndex[T, K]) Any() Filter[T] { return x.within("", "") }

// Between selects the keys from low to high, both included.
func (x OrderedIndex[T, K]) Between(low, high K) Filter[T] {
	return x.within(x.encode(low), beyond(x.encode(high)))
}

// AtLeast selects the keys from low up.
func (x OrderedIndex[T, K]) AtLeast(low K) Filter[T] { return x.within(x.encode(low), "") }

// Above selects the keys higher than low.
func (x OrderedIndex[T, K]) Above(low K) Filter[T] { return x.within(beyond(x.encode(low)), "") }

// AtMost selects the keys up to high.
func (x OrderedIndex[T, K]) AtMost(high K) Filter[T] { return x.within("", beyond(x.encode(high))) }

// Below selects the keys lower than high.
func (x OrderedIndex[T, K]) Below(high K) Filter[T] { return x.within("", x.encode(high)) }

// Prefix selects the text or bytes that start with prefix. In a struct, that goes
// for the last field, and the others must be equal. For any other K, the filter's
// queries fail with [tyke.ErrInvalid].
func (x OrderedIndex[T, K]) Prefix(prefix K) Filter[T] {
	if parts := x.index.parts; parts[len(parts)-1].kind != textKind {
		return Filter[T]{err: x.index.fault(invalid("only text and bytes have prefixes"))}
	}
	return x.starting(strings.TrimSuffix(x.encode(prefix), endOfPart))
}

// Leading selects the struct keys whose first n fields are those of key. If K has
// fewer, the filter's queries fail with [tyke.ErrInvalid].
func (x OrderedIndex[T, K]) Leading(n int, key K) Filter[T] {
	if n < 0 || n > len(x.index.parts) {
		return Filter[T]{err: x.index.fault(invalid("it has %d fields, not %d", len(x.index.parts), n))}
	}
	return x.starting(encodeKey(x.index.parts[:n], &key))
}
