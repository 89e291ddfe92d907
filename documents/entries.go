package documents

import (
	"iter"
	"slices"
	"strings"
	"time"
)

// entries lists the keys that a document has in each index, beginning with
// creation. It is stored beside the document, so that any program can take the
// document out of its indexes: after it has expired, after an index's function
// has changed, and even out of an index that the program does not declare.
type entries string

// entriesFor returns the entries of a *T, given its key in the order of creation.
func (l *layout) entriesFor(doc any, created string) entries {
	b := append(append(make([]byte, 0, 128), creation.stored+betweenKeys...), created...)
	for _, x := range l.indexes {
		b = append(append(b, betweenIndexes...), x.stored...)
		for _, key := range x.keys(doc) {
			b = append(append(b, betweenKeys...), key...)
		}
	}
	return entries(b)
}

// createdAt returns a key in the order of creation. rank rises within a program,
// which orders a bulk write, and writes under a clock that stands still.
func createdAt(now time.Time, rank int64) string {
	b := append(appendInt(nil, now.UnixMicro()), endOfPart...)
	return string(append(appendInt(b, rank), endOfPart...))
}

// created returns the document's key in the order of creation. A document that
// was written behind the collection's back counts as the oldest.
func (e entries) created() string {
	for index, key := range e.all() {
		if index == creation.stored {
			return key
		}
	}
	return createdAt(time.UnixMicro(0), 0)
}

// indexes yields each index's stored name, with its keys still joined.
func (e entries) indexes() iter.Seq2[string, string] {
	return func(yield func(index, keys string) bool) {
		for rest := string(e); rest != ""; {
			var text string
			text, rest, _ = strings.Cut(rest, betweenIndexes)
			if index, keys, _ := strings.Cut(text, betweenKeys); index != "" && !yield(index, keys) {
				return
			}
		}
	}
}

// all yields each key with its index's stored name.
func (e entries) all() iter.Seq2[string, string] { return e.without("") }

// without yields the keys that other lacks.
func (e entries) without(other entries) iter.Seq2[string, string] {
	return func(yield func(index, key string) bool) {
		for index, keys := range e.indexes() {
			others := other.keys(index)
			if keys == others || keys == "" {
				continue
			}
			sorted := strings.Split(others, betweenKeys)
			for key := range strings.SplitSeq(keys, betweenKeys) {
				if _, found := slices.BinarySearch(sorted, key); !found && !yield(index, key) {
					return
				}
			}
		}
	}
}

// keys returns the joined keys of an index.
func (e entries) keys(index string) string {
	for name, keys := range e.indexes() {
		if name == index {
			return keys
		}
	}
	return ""
}

func (e entries) has(index, key string) bool {
	return slices.Contains(strings.Split(e.keys(index), betweenKeys), key)
}

// keeping returns the entries with only the keys to keep.
func (e entries) keeping(keep func(index, key string) bool) entries {
	var indexes []string
	for index, keys := range e.indexes() {
		kept := slices.DeleteFunc(strings.Split(keys, betweenKeys), func(key string) bool { return key == "" || !keep(index, key) })
		indexes = append(indexes, strings.Join(slices.Insert(kept, 0, index), betweenKeys))
	}
	return entries(strings.Join(indexes, betweenIndexes))
}

// signature names the indexes of the program that wrote the entries.
func (e entries) signature() string {
	b := make([]byte, 0, 64)
	for index := range e.indexes() {
		b = append(append(b, ','), index...)
	}
	return string(b[min(len(b), 1):])
}

// A roster lists, between spaces, every signature that a site's documents may
// have. An index is ready if it is in all of them. A write adds its signature in
// its own step, and only Build takes one off, so the roster rarely changes.
type roster string

func (r roster) signatures() []string { return strings.Fields(string(r)) }

func (r roster) has(signature string) bool { return slices.Contains(r.signatures(), signature) }

func (r roster) with(signature string) roster {
	return roster(strings.Join(append(r.signatures(), signature), " "))
}

func (r roster) without(signature string) roster {
	return roster(strings.Join(slices.DeleteFunc(r.signatures(), func(s string) bool { return s == signature }), " "))
}

// lacking returns the signatures that lack any of the indexes.
func (r roster) lacking(indexes ...*index) []string {
	return slices.DeleteFunc(r.signatures(), func(signature string) bool {
		has := strings.Split(signature, ",")
		return !slices.ContainsFunc(indexes, func(x *index) bool { return !slices.Contains(has, x.stored) })
	})
}
