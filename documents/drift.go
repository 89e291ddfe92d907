package documents

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/partition"
)

// An index has drifted if a document's stored keys are not those that its function
// gives now: the function has changed or is impure, or the document was edited by
// hand. Nothing says which other documents that goes for, so one is enough to put a
// mark on the roster, and the index is not ready until Build has been through them all.

const (
	sampleRun   = 16 // documents in a row
	sampleRuns  = 8
	sampleEvery = 8192 // uses of a collection's indexes
	mostVetted  = 1 << 16
)

// vetted remembers the rosters under which a sample has shown no drift.
type vetted struct {
	uses   atomic.Uint64
	mu     sync.RWMutex
	hashes map[uint64]bool
}

var rosterSeed = maphash.MakeSeed()

func (v *vetted) has(r roster) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.hashes[maphash.String(rosterSeed, string(r))] && v.uses.Add(1)%sampleEvery != 0
}

func (v *vetted) add(r roster) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.hashes == nil || len(v.hashes) == mostVetted {
		v.hashes = map[uint64]bool{}
	}
	v.hashes[maphash.String(rosterSeed, string(r))] = true
}

// vet looks for drift in a sample of a site's documents if this program has not
// seen the roster before, and now and then after that. It returns the roster that
// was read, with the marks that it should have.
func (s scope) vet(ctx context.Context, r tyke.Reader, site string, read roster) (roster, error) {
	if read == "" || len(s.indexes) == 0 || s.vetted.has(read) {
		return read, nil
	}
	ids, err := s.sample(ctx, r, site)
	if err != nil {
		return read, err
	}
	now, drifted, err := s.examine(ctx, r, site, ids)
	if err != nil || drifted || now.epoch() > read.epoch() { // a mark of another's hides the drift
		return read.withMarksOf(now), err
	}
	s.vetted.add(read)
	return read, nil
}

// examineAll looks for drift in each document that Build would not index anew anyway.
func (s scope) examineAll(ctx context.Context, db *tyke.DB) error {
	if s.err != nil || len(s.indexes) == 0 {
		return s.err
	}
	for _, site := range s.sites() {
		if err := s.examineSite(ctx, db, site); err != nil {
			return err
		}
	}
	return nil
}

func (s scope) examineSite(ctx context.Context, db *tyke.DB, site string) error {
	roster, err := s.roster(site).Do(ctx, db)
	for signature := range roster.signatures {
		if roster.lacks(signature, s.indexes...) {
			continue
		}
		for ids, err := range batches(s.indexed.at(site, signature).All(ctx, db)) {
			var found drifts
			if err == nil {
				_, found, err = s.driftsIn(ctx, db, site, ids)
			}
			if err != nil {
				return err
			}
			if len(found) > 0 { // one mark has Build go through them all
				return s.mark(site, found).Do(ctx, db)
			}
		}
	}
	return err
}

// sample returns the ids of the oldest documents, the newest, and some from random
// times between. Of a few documents, that is all.
func (s scope) sample(ctx context.Context, r tyke.Reader, site string) (ids []string, _ error) {
	const ends = sampleRuns * sampleRun / 2
	set := s.ordered.at(site, creation.stored)
	var oldest, newest []string
	if err := partition.Aside(ctx, r, tyke.Atomic(set.Range(tyke.Ranks(0, ends-1)).Into(&oldest), set.Range(tyke.Top(ends)).Into(&newest))); err != nil {
		return nil, err
	}
	runs := make([][]string, sampleRuns)
	if len(oldest) == ends && oldest[ends-1] < newest[ends-1] {
		from, to := microsOf(oldest[ends-1]), microsOf(newest[ends-1])
		err := partition.Aside(ctx, r, tyke.Each(runs, func([]string) tyke.Query[[]string] {
			start := createdAt(time.UnixMicro(from+rand.Int64N(max(to-from, 1))), 0)
			return set.Range(tyke.Between(set.Member(start), tyke.Bound{}).Limit(sampleRun))
		}).Into(&runs))
		if err != nil {
			return nil, err
		}
	}
	for _, member := range slices.Concat(append(runs, oldest, newest)...) {
		if _, id := s.split(member); s.siteOf(id) == site { // a stray one may not be
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// microsOf returns the time in a member of the order of creation.
func microsOf(member string) int64 {
	key, _, _ := strings.Cut(member, endOfPart)
	n, _ := strconv.ParseUint(key[min(len(key), 1):], 10, 62)
	return int64(n) //nolint:gosec // it has 62 bits
}

// examine marks each index that has drifted for one of a site's documents, in steps
// of its own. It reports whether it found any, and returns the roster with those marks.
func (s scope) examine(ctx context.Context, r tyke.Reader, site string, ids []string) (now roster, drifted bool, _ error) {
	now, found, err := s.driftsIn(ctx, r, site, ids)
	if err != nil || len(found) == 0 {
		return now, false, err
	}
	// A program that may only read cannot store the marks, and finds them again each time.
	_ = partition.Aside(ctx, r, s.mark(site, found))
	return marked(now, found), true, nil
}

// drifts has the latest epoch in which each of some indexes has drifted.
type drifts map[*index]uint64

func (s scope) driftsIn(ctx context.Context, r tyke.Reader, site string, ids []string) (now roster, _ drifts, _ error) {
	docs, stored, err := s.peek(ctx, r, site, ids, &now)
	epochs := drifts{}
	for i, doc := range docs {
		for _, x := range s.indexes {
			if doc != nil && stored[i].epoch >= now.since(x) && x.drifted(doc, stored[i]) {
				epochs[x] = max(epochs[x], stored[i].epoch)
			}
		}
	}
	return now, epochs, err
}

func (s scope) mark(site string, found drifts) tyke.Action {
	return tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
		latest, err := s.roster(site).Do(ctx, r)
		return s.rosters.at(site).Set(marked(latest, found)), err
	})
}

// peek reads documents, each in one snapshot with its entries, and the roster. A key
// of the wrong type stops a step, so it halves the ids until it can leave that one
// out: the error is for the document's own readers to hear.
func (s scope) peek(ctx context.Context, r tyke.Reader, site string, ids []string, now *roster) (docs []any, stored []entries, _ error) {
	rest := tyke.Atomic(s.roster(site).Into(now), tyke.Each(ids, s.entriesOf).Into(&stored))
	err := partition.Aside(ctx, r, tyke.Atomic(rest, tyke.Each(ids, func(id string) tyke.Query[any] { return s.records.peek(site, id) }).Into(&docs)))
	switch {
	case err == nil:
		return docs, stored, nil
	case !errors.Is(err, tyke.ErrWrongType):
		return nil, nil, err
	case len(ids) <= 1:
		return nil, nil, partition.Aside(ctx, r, rest)
	}
	if docs, stored, err = s.peek(ctx, r, site, ids[:len(ids)/2], now); err != nil {
		return nil, nil, err
	}
	moreDocs, moreStored, err := s.peek(ctx, r, site, ids[len(ids)/2:], now)
	return append(docs, moreDocs...), append(stored, moreStored...), err
}

func marked(r roster, epochs drifts) roster {
	for x, epoch := range epochs {
		if epoch >= r.since(x) {
			r = r.marking(x, epoch)
		}
	}
	return r
}

// notReady returns the error for an index that a roster lacks, with the causes of
// drift if that is why.
func (s scope) notReady(x *index, r roster) error {
	err := ErrNotReady
	if slices.ContainsFunc(r.lacking(x), func(signature string) bool {
		names, _ := cutEpoch(signature)
		return among(names, x.stored)
	}) {
		err = fmt.Errorf("%w (its function no longer gives a document's stored keys: it has changed, "+
			"or it depends on more than the document, such as time.Now, or the document was edited by hand)", err)
	}
	return blame(s.key(), x.fault(err))
}

// drifted reports whether a *T has other keys in the index than the stored ones.
func (x *index) drifted(doc any, stored entries) bool {
	keys, named := stored.keys(x.stored)
	return named && !x.gives(doc, keys, nil)
}

// showsDrift reports whether a move starts from entries that its document did not give,
// and that count by a roster.
func (s scope) showsDrift(m *move, r roster) bool {
	if m.before == nil {
		return false
	}
	var last string
	for _, changed := range [...][]indexKey{m.dropped, m.added} {
		for _, k := range changed {
			if k.index == last {
				continue
			}
			if x := s.index(k.index); x != nil && x != creation && m.from.epoch >= r.since(x) && x.drifted(m.before, m.from) {
				return true
			}
			last = k.index
		}
	}
	return false
}
