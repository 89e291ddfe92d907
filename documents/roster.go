package documents

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/tyke-kv/tyke"
)

// A roster says which of a site's indexes are ready. It lists, between spaces:
//
//   - a random name such as "#1x9k", which tells it from any other site's;
//   - every signature that a document may have, such as "created,karma.int@2";
//   - marks such as "!karma.int@2": that index's entries count only from epoch 2.
//
// An index is ready if each signature has it, at an epoch that counts. A write adds
// its signature in its own step, and only Build takes one off, so it rarely changes.
type roster string

const (
	beforeName  = "#"
	beforeMark  = "!"
	beforeEpoch = "@"
)

func (l *layout) roster(site string) tyke.Query[roster] { return l.rosters.at(site).Get().Or("") }

func cutEpoch(word string) (rest string, epoch uint64) {
	rest, digits, found := strings.Cut(word, beforeEpoch)
	if found {
		epoch, _ = strconv.ParseUint(digits, 10, 64)
	}
	return rest, epoch
}

// since returns the epoch from which an index's entries count.
func (r roster) since(x *index) uint64 {
	if !strings.Contains(string(r), beforeMark) {
		return 0
	}
	_, mark, _ := strings.Cut(string(r), beforeMark+x.stored+beforeEpoch)
	digits, _, _ := strings.Cut(mark, " ")
	epoch, _ := strconv.ParseUint(digits, 10, 64)
	return epoch
}

// epoch returns the latest epoch, which documents get when they are indexed anew.
func (r roster) epoch() (latest uint64) {
	for word := range strings.FieldsSeq(string(r)) {
		_, epoch := cutEpoch(word)
		latest = max(latest, epoch)
	}
	return latest
}

// marking returns the roster in which no entry of an index counts, up to those of an epoch.
func (r roster) marking(x *index, epoch uint64) roster {
	mark := beforeMark + x.stored + beforeEpoch
	return r.without(mark + strconv.FormatUint(r.since(x), 10)).with(mark + strconv.FormatUint(max(epoch, r.epoch())+1, 10))
}

// withMarksOf returns the roster with the marks of a later one in place of its own.
func (r roster) withMarksOf(later roster) roster {
	isMark := func(word string) bool { return strings.HasPrefix(word, beforeMark) }
	marks := slices.DeleteFunc(strings.Fields(string(later)), func(word string) bool { return !isMark(word) })
	return roster(strings.Join(append(slices.DeleteFunc(strings.Fields(string(r)), isMark), marks...), " "))
}

func (r roster) has(word string) bool { return slices.Contains(strings.Fields(string(r)), word) }

func (r roster) with(word string) roster {
	if r == "" {
		r = roster(beforeName + strconv.FormatUint(rand.Uint64(), 36))
	}
	return r + " " + roster(word)
}

func (r roster) without(word string) roster {
	return roster(strings.Join(slices.DeleteFunc(strings.Fields(string(r)), func(s string) bool { return s == word }), " "))
}

func (r roster) signatures(yield func(string) bool) {
	for word := range strings.FieldsSeq(string(r)) {
		if !strings.HasPrefix(word, beforeName) && !strings.HasPrefix(word, beforeMark) && !yield(word) {
			return
		}
	}
}

// lacks reports whether the documents with a signature are not in all of the indexes.
func (r roster) lacks(signature string, indexes ...*index) bool {
	names, epoch := cutEpoch(signature)
	return slices.ContainsFunc(indexes, func(x *index) bool { return !among(names, x.stored) || epoch < r.since(x) })
}

// lacking returns the signatures of which that is so.
func (r roster) lacking(indexes ...*index) (signatures []string) {
	for signature := range r.signatures {
		if r.lacks(signature, indexes...) {
			signatures = append(signatures, signature)
		}
	}
	return signatures
}

func among(names, name string) bool {
	for other := range strings.SplitSeq(names, ",") {
		if other == name {
			return true
		}
	}
	return false
}
