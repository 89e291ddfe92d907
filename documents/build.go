package documents

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/tyke-kv/tyke"
)

// Progress tells how far a [Collection.Build] has come, in documents.
type Progress struct {
	Done int // in this call
	Left int
}

// A BuildOption configures a [Collection.Build].
type BuildOption struct{ report func(Progress) }

// OnProgress has Build call report after each batch that it brings into the indexes.
func OnProgress(report func(Progress)) BuildOption { return BuildOption{report} }

// Build makes the indexes ready: it brings in the documents that were last written
// by a program without one of them, or with another function for it. To find those
// it reads every document, in constant memory.
//
// Call it after each deploy, when the last older program has stopped. It does not
// wait for that: what such a program writes during or after it leaves the indexes
// not ready.
//
// Other reads and writes go on meanwhile, and so may other Builds. It works in
// small steps, so one that is interrupted loses nothing.
//
// If documents share a unique key, it does the rest, and returns a
// [DuplicateError]. Change or delete one of the two, and call it again.
// If an index's keys keep differing from what its function gives, as when that reads
// the clock, it returns [ErrNotReady].
func (c Collection[ID, T]) Build(ctx context.Context, db *tyke.DB, options ...BuildOption) error {
	if err := c.scope.examineAll(ctx, db); err != nil {
		return err
	}
	return c.scope.build(ctx, db, func(p Progress) {
		for _, o := range options {
			if o.report != nil {
				o.report(p)
			}
		}
	})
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
				progress = Progress{progress.Done + n, max(progress.Left-n, 0)}
				report(progress)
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
