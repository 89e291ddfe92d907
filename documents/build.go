package documents

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/tyke-kv/tyke"
)

// Progress tells how far a [Collection.Build] has come, in documents.
type Progress struct {
	Done int // in this call
	Left int
}

// Build makes the indexes ready: it brings in the documents that were last written
// by a program without one of them, or with another function for it. If there are
// none, it only reads a sample, so call it whenever the program starts, and again
// when the last older program has stopped. It does not wait for that: what such a
// program writes during or after it leaves the indexes not ready.
//
// Other reads and writes go on meanwhile, and so may other Builds. It works in
// small steps, so one that is interrupted loses nothing. progress may be nil.
//
// If documents share a unique key, it does the rest, and returns a
// [DuplicateError]. Change or delete one of the two, and call it again.
// If an index's keys keep differing from what its function gives, as when that reads
// the clock, it returns [ErrNotReady].
func (c Collection[ID, T]) Build(ctx context.Context, db *tyke.DB, progress func(Progress)) error {
	return c.scope.build(ctx, db, progress)
}

// Ready reports whether queries can use all of the collection's indexes.
func (c Collection[ID, T]) Ready() tyke.Query[bool] {
	return tyke.Glance(func(ctx context.Context, r tyke.Reader) (bool, error) {
		arrears, err := c.scope.arrears(ctx, r)
		return err == nil && len(arrears) == 0, err
	})
}

// An arrear is the documents of a site whose signature lacks an index.
type arrear struct {
	site, signature string
	roster          roster
}

func (s scope) arrears(ctx context.Context, r tyke.Reader) (all []arrear, _ error) {
	var rosters []roster
	err := s.read(ctx, r, tyke.Each(s.sites(), s.roster).Into(&rosters))
	for i, roster := range rosters {
		if roster, err = s.vet(ctx, r, s.site(i), roster); err != nil {
			return nil, err
		}
		for _, signature := range roster.lacking(s.indexes...) {
			all = append(all, arrear{s.site(i), signature, roster})
		}
	}
	return all, err
}

func (s scope) build(ctx context.Context, db *tyke.DB, report func(Progress)) error {
	var progress Progress
	seen := marksSeen{}
	for earlier := math.MaxInt; ; {
		arrears, err := s.arrears(ctx, db)
		if err != nil || len(arrears) == 0 {
			return err
		}
		if drifted, err := s.newDrift(arrears, seen); err != nil {
			return err
		} else if drifted {
			earlier = math.MaxInt
		}
		counts, err := tyke.Each(arrears, func(a arrear) tyke.Query[int] { return s.indexed.at(a.site, a.signature).Len() }).Do(ctx, db)
		if err != nil {
			return err
		}
		if progress.Left = sum(counts); 2*progress.Left >= earlier {
			return nil // an older program undoes the work as fast as it is done
		}
		earlier = progress.Left
		work := chore{db: db}
		for _, a := range arrears {
			err := inBatches(ctx, &work, s.indexed.at(a.site, a.signature).All(ctx, db), s.catchUp(a), func(n int, _ []Problem) {
				if progress = (Progress{progress.Done + n, max(progress.Left-n, 0)}); report != nil {
					report(progress)
				}
			})
			if err = cmp.Or(err, s.strikeOff(a).Do(ctx, db)); err != nil {
				return err
			}
		}
		if work.clash != nil {
			return work.clash
		}
	}
}

// marksSeen holds the epochs of the marks that a build has met, by site and index.
type marksSeen map[[2]string][]uint64

// mostMarks allows for a mark from before the build, and one that it finds itself.
const mostMarks = 2

// newDrift reports whether the arrears have a mark that is new to a build. An index
// that gets one time after time cannot be made ready.
func (s scope) newDrift(arrears []arrear, seen marksSeen) (found bool, _ error) {
	for _, a := range arrears {
		for _, x := range s.indexes {
			at, epoch := [2]string{a.site, x.stored}, a.roster.since(x)
			if epoch == 0 || slices.Contains(seen[at], epoch) {
				continue
			}
			if seen[at], found = append(seen[at], epoch), true; len(seen[at]) > mostMarks {
				return true, s.notReady(x, a.roster)
			}
		}
	}
	return found, nil
}

// catchUp gives documents this program's entries, and removes those of expired ones.
func (s scope) catchUp(a arrear) task[string] {
	return func(ctx context.Context, r tyke.Reader, ids []string) ([]Problem, tyke.Op, error) {
		var docs []any
		var stored []entries
		if err := s.read(ctx, r, s.load(ids, &docs), tyke.Each(ids, s.entriesOf).Into(&stored)); err != nil {
			return nil, nil, err
		}
		moves := make([]move, len(ids))
		for i, id := range ids {
			moves[i] = s.renewal(id, docs[i], stored[i], stored[i])
		}
		writes, err := s.reindex(ctx, r, moves)
		return nil, tyke.Atomic(s.indexed.at(a.site, a.signature).Remove(ids...), tyke.Atomic(writes...)), err
	}
}

// renewal indexes a document anew, of whose stored entries the indexes have those listed.
func (l *layout) renewal(id string, doc any, stored, listed entries) move {
	var to entries
	if doc != nil {
		to = l.entriesFor(doc, stored, stored.created())
	}
	m := newMove(id, listed, to, doc)
	m.anew = true
	return m
}

// strikeOff takes a signature off the roster if no document has it.
func (s scope) strikeOff(a arrear) tyke.Action {
	return tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
		var roster roster
		var used bool
		err := s.read(ctx, r, s.roster(a.site).Into(&roster), s.indexed.at(a.site, a.signature).Exists().Into(&used))
		if err != nil || used {
			return nil, err
		}
		return s.rosters.at(a.site).Set(roster.without(a.signature)), nil
	})
}

// A chore is work on many documents that must not hold up their writers.
type chore struct {
	db    *tyke.DB
	clash error // the first duplicate that it met, and went on from
}

// A task is the read phase of a chore's transaction on some items.
type task[E any] func(context.Context, tyke.Reader, []E) ([]Problem, tyke.Op, error)

const batchSize = 100

// inBatches runs a task on all items, and tells done of each transaction.
func inBatches[E comparable](ctx context.Context, c *chore, items iter.Seq2[E, error], t task[E], done func(n int, found []Problem)) error {
	var batch []E
	seen := map[E]bool{} // a scan may repeat an item
	for item, err := range items {
		if err != nil {
			return err
		}
		if !seen[item] {
			batch, seen[item] = append(batch, item), true
		}
		if len(batch) == batchSize {
			if err := runBatch(ctx, c, batch, t, done); err != nil {
				return err
			}
			batch, seen = nil, map[E]bool{}
		}
	}
	return runBatch(ctx, c, batch, t, done)
}

var errBusy = errors.New("other writers keep changing the batch")

// runBatch halves a batch that conflicts with other writers, or holds a duplicate.
func runBatch[E any](ctx context.Context, c *chore, batch []E, t task[E], done func(int, []Problem)) error {
	if len(batch) == 0 {
		return nil
	}
	attempts := 0
	found, err := tyke.Compute(func(ctx context.Context, r tyke.Reader) ([]Problem, tyke.Op, error) {
		if attempts++; attempts > 1 && len(batch) > 1 {
			return nil, nil, errBusy
		}
		return t(ctx, r, batch)
	}).Do(ctx, c.db)
	switch {
	case err == nil:
		done(len(batch), found)
		return nil
	case !errors.Is(err, errBusy) && !errors.Is(err, ErrDuplicate):
		return err
	case len(batch) == 1:
		c.clash = cmp.Or(c.clash, err)
		return nil
	}
	if err := runBatch(ctx, c, batch[:len(batch)/2], t, done); err != nil {
		return err
	}
	return runBatch(ctx, c, batch[len(batch)/2:], t, done)
}
