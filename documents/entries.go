package documents

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"
)

// entries lists the keys that a document has in each index, beginning with
// creation. It is stored beside the document, so that any program can take the
// document out of its indexes: after it has expired, after an index's function
// has changed, and even out of an index that the program does not declare.
type entries struct {
	list    string // each index's stored name and sorted keys; empty if there is no document
	epoch   uint64 // of the roster, when the document was last indexed anew
	version uint64 // of the document, if it has a [Version]
	fresh   uint64 // a bit for each index in which the latest change to the keys kept none
}

const beforeNumbers = betweenIndexes + betweenIndexes

// entriesCodec takes any text, so that Repair can mend what is damaged.
type entriesCodec struct{}

// String stands in users' descriptions of their schemas, so it must not change.
func (entriesCodec) String() string { return "index entries" }

func (entriesCodec) Encode(e entries) (string, error) {
	b := append(append(make([]byte, 0, 256), e.list...), beforeNumbers...)
	for _, n := range [...]uint64{e.epoch, e.version, e.fresh} {
		b = append(strconv.AppendUint(b, n, 10), ' ')
	}
	return string(b[:len(b)-1]), nil
}

func (entriesCodec) Decode(text string) (e entries, _ error) {
	e.list, text, _ = strings.Cut(text, beforeNumbers)
	for _, n := range [...]*uint64{&e.epoch, &e.version, &e.fresh} {
		var digits string
		digits, text, _ = strings.Cut(text, " ")
		*n, _ = strconv.ParseUint(digits, 10, 64)
	}
	return e, nil
}

// entriesFor returns the entries of a *T that has the stored ones so far, given
// its key in the order of creation.
func (l *layout) entriesFor(doc any, stored entries, created string) entries {
	b := append(append(make([]byte, 0, len(stored.list)+32), creation.stored+betweenKeys...), created...)
	for _, x := range l.indexes {
		b = x.appendKeys(append(append(b, betweenIndexes...), x.stored...), doc)
	}
	if stored.list = string(b); l.versionOf != nil {
		stored.version = l.versionOf(doc)
	}
	return stored
}

// createdAt returns a key in the order of creation. rank rises within a program,
// which orders a bulk write, and writes under a clock that stands still.
func createdAt(now time.Time, rank int64) string {
	b := append(appendInt(make([]byte, 0, 48), now.UnixMicro()), endOfPart...)
	return string(append(appendInt(b, rank), endOfPart...))
}

// created returns the document's key in the order of creation. A document that
// was written behind the collection's back counts as the oldest.
func (e entries) created() string {
	if key, _ := e.keys(creation.stored); key != "" && !strings.Contains(key, betweenKeys) {
		return key
	}
	return createdAt(time.UnixMicro(0), 0)
}

// indexes yields each index's stored name, with its keys still joined.
func (e entries) indexes() iter.Seq2[string, string] {
	return func(yield func(index, keys string) bool) {
		for rest := e.list; rest != ""; {
			var text string
			text, rest, _ = strings.Cut(rest, betweenIndexes)
			if index, keys, _ := strings.Cut(text, betweenKeys); index != "" && !yield(index, keys) {
				return
			}
		}
	}
}

// keys returns the joined keys of an index, and whether the entries name it.
func (e entries) keys(index string) (keys string, named bool) {
	for name, keys := range e.indexes() {
		if name == index {
			return keys, true
		}
	}
	return "", false
}

func (e entries) has(index, key string) bool {
	keys, _ := e.keys(index)
	return key != "" && slices.Contains(strings.Split(keys, betweenKeys), key)
}

// An indexKey is a key with its index's stored name.
type indexKey struct{ index, key string }

// all returns each key.
func (e entries) all() []indexKey {
	all, _ := e.without(entries{})
	return all
}

// without returns the keys that other lacks, and a bit for each index in which that is all.
func (e entries) without(other entries) (lacking []indexKey, whole uint64) {
	bit := uint64(1)
	for index, keys := range e.indexes() {
		others, _ := other.keys(index)
		shared := keys == others
		for more := !shared; more && keys != ""; {
			var key string
			key, keys, more = strings.Cut(keys, betweenKeys)
			next, rest, _ := strings.Cut(others, betweenKeys)
			for next < key && rest != "" {
				others = rest
				next, rest, _ = strings.Cut(others, betweenKeys)
			}
			if next == key {
				shared = true
			} else {
				lacking = append(lacking, indexKey{index, key})
			}
		}
		if !shared {
			whole |= bit
		}
		bit <<= 1
	}
	return lacking, whole
}

// isFresh reports whether all keys in an index date from the latest change to any key.
func (e entries) isFresh(index string) bool {
	bits := e.fresh
	for name := range e.indexes() {
		if name == index {
			return bits&1 != 0
		}
		bits >>= 1
	}
	return false
}

// keeping returns the entries with only the keys to keep.
func (e entries) keeping(keep func(indexKey) bool) entries {
	var indexes []string
	for index, keys := range e.indexes() {
		kept := slices.DeleteFunc(strings.Split(keys, betweenKeys), func(key string) bool { return key == "" || !keep(indexKey{index, key}) })
		indexes = append(indexes, strings.Join(slices.Insert(kept, 0, index), betweenKeys))
	}
	e.list = strings.Join(indexes, betweenIndexes)
	return e
}

// signature names the indexes of the program that wrote the entries, and their epoch.
func (e entries) signature() string { return string(e.appendSignature(make([]byte, 0, 128))) }

func (e entries) appendSignature(b []byte) []byte {
	for index := range e.indexes() {
		b = append(append(b, index...), ',')
	}
	if b = b[:max(len(b)-1, 0)]; e.epoch > 0 && len(b) > 0 {
		b = strconv.AppendUint(append(b, beforeEpoch...), e.epoch, 10)
	}
	return b
}

func (e entries) signedAs(other entries) bool {
	return string(e.appendSignature(make([]byte, 0, 128))) == string(other.appendSignature(make([]byte, 0, 128)))
}
