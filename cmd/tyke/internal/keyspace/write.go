package keyspace

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tyke-kv/tyke/cmd/tyke/internal/text"
	"github.com/tyke-kv/tyke/internal/driver"
)

// More at once would keep Redis from its other clients, and a file's commit would
// hold too many pages in memory.
const (
	batchKeys = 4000
	stepItems = 16384
)

// A Tally counts the keys of an import by what became of them. The rest were reported.
type Tally struct {
	Written   int64 `json:"written"`
	Identical int64 `json:"identical"` // the same key was there already
	Expired   int64 `json:"expired"`
}

// Import writes valid records. Unless overwrite is set, it leaves the keys that
// exist alone, and reports those that differ. If it fails or ctx ends, each key is
// as it was, or else whole.
func (s *Space) Import(ctx context.Context, records Stream[[]Record], overwrite bool, report func(Problem)) (Tally, error) {
	clock := newStep(driver.Command{Op: driver.Time})
	if err := s.do(ctx, clock); err != nil {
		return Tally{}, err
	}
	w := &writer{
		space: s, overwrite: overwrite, report: report, mark: firstMark + rand.Int64N(marks), names: map[string]bool{},
		skew:   time.Until(time.UnixMicro(clock.Replies[0].Int)),
		reader: s.NewReader(func(Problem) {}), // a key that it cannot read counts as different
	}
	// A step is not given up once it is sent, so that its outcome is known.
	steady := context.WithoutCancel(ctx)
	err := records.Ahead()(ctx, func(records []Record) error {
		for _, record := range records {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := w.add(steady, record); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = w.flush(steady)
	}
	return w.Tally, errors.Join(err, w.discard(steady))
}

type writer struct {
	Tally
	space     *Space
	reader    *Reader
	overwrite bool
	report    func(Problem)
	mark      int64         // the deadline of the key that this writer has yet to finish
	skew      time.Duration // of the backend's clock

	batch []Record        // whole keys
	names map[string]bool // in batch
	bytes int
	items int
	large *large
}

// A fate is what becomes of a key.
type fate uint8

const (
	undecided fate = iota
	written
	taken // another key has the name
	dropped
)

func (w *writer) add(ctx context.Context, r Record) error {
	switch {
	case w.large != nil:
		return w.addPiece(ctx, r)
	case r.More:
		w.large = &large{scale: 1, held: Record{Key: r.Key, Type: r.Type, Deadline: r.Deadline, More: true}}
		if err := w.flush(ctx); err != nil {
			return err
		}
		return w.addPiece(ctx, r)
	case w.names[r.Key]: // a scan may give a key twice, and the second must meet the first
		if err := w.flush(ctx); err != nil {
			return err
		}
	}
	w.names[r.Key] = true
	w.batch, w.bytes, w.items = append(w.batch, r), w.bytes+len(r.Key)+sizeOf(r.Items), w.items+len(r.Items)
	if len(w.batch) < batchKeys && w.bytes < batchBytes && w.items < 4*stepItems {
		return nil
	}
	return w.flush(ctx)
}

func (w *writer) flush(ctx context.Context) error {
	batch := w.batch
	if len(batch) == 0 {
		return nil
	}
	w.batch, w.bytes, w.items = w.batch[:0], 0, 0
	clear(w.names)
	fates, err := w.create(ctx, batch)
	if err != nil {
		return err
	}
	var rivals []rival
	for i, fate := range fates {
		if fate == taken {
			rivals = append(rivals, rival{key: batch[i].Key})
			rivals[len(rivals)-1].digest.add(&batch[i])
		}
	}
	clear(batch)
	return w.compare(ctx, rivals)
}

// expired reports whether a key's deadline has passed by the backend's clock.
func (w *writer) expired(r *Record) bool {
	return r.Deadline != 0 && r.Deadline <= time.Now().Add(w.skew).UnixMilli()
}

// create writes whole keys, and counts them.
func (w *writer) create(ctx context.Context, records []Record) (_ []fate, err error) {
	fates := make([]fate, len(records))
	for i := range records {
		if w.expired(&records[i]) {
			fates[i] = dropped
			w.Expired++
		}
	}
	if w.space.isRedis() {
		err = w.space.createNatively(ctx, records, fates, w.overwrite)
	}
	if err == nil {
		err = w.createInSteps(ctx, records, fates)
	}
	for _, fate := range fates {
		if fate == written {
			w.Written++
		}
	}
	return fates, err
}

// createInSteps decides the fates that are undecided.
func (w *writer) createInSteps(ctx context.Context, records []Record, fates []fate) error {
	found := slices.Repeat([]int64{missing}, len(records)) // the deadline of what is to be replaced
	for attempt := 1; slices.Contains(fates, undecided); attempt++ {
		var steps, looks []*driver.Step
		var tried, refused []int
		for i := range records {
			if fates[i] == undecided {
				step := w.replacement(&records[i])
				if !w.overwrite {
					step.Checks = deadlineIs(records[i].Key, found[i])
				}
				steps, tried = append(steps, step), append(tried, i)
			}
		}
		if err := w.space.doAll(ctx, steps); err != nil {
			return err
		}
		var failure error
		for j, i := range tried {
			switch r, err := &records[i], steps[j].Err; {
			case err == nil:
				fates[i] = written
			case errors.Is(err, driver.ErrCheckFailed):
				looks, refused = append(looks, newStep(driver.Command{Op: driver.Deadline, Key: r.Key})), append(refused, i)
			case failure == nil:
				failure = text.Blame(r.Key, err)
			}
		}
		if failure != nil {
			return failure
		}
		if err := w.space.doAll(ctx, looks); err != nil {
			return err
		}
		for j, i := range refused {
			if err := looks[j].Err; err != nil {
				return text.Blame(records[i].Key, err)
			}
			if found[i] = looks[j].Replies[0].Int; found[i] != missing && !unfinished(found[i]) || attempt == attempts {
				fates[i] = taken
			}
		}
	}
	return nil
}

// replacement returns the step that makes r's key, in place of whatever has its name.
func (w *writer) replacement(r *Record) *driver.Step {
	create := r.addition()
	if r.Type == driver.StringType {
		create.Op = driver.Set
	} else {
		create.Flags |= driver.Replace
	}
	if r.More || r.Deadline != 0 {
		return newStep(create, w.expiry(r))
	}
	return newStep(create)
}

// addition returns the command that adds the record's items to its key.
func (r *Record) addition() driver.Command {
	c := driver.Command{Op: kinds[r.Type].add, Flags: driver.Quiet, Key: r.Key}
	switch r.Type {
	case driver.StringType:
		c.Value = strings.Join(r.Items, "")
	case driver.SortedSetType:
		c.Args = make([]string, len(r.Items))
		for i, item := range r.Items {
			c.Args[i^1] = item // the score comes first
		}
	default:
		c.Args = r.Items
	}
	return c
}

func (w *writer) expiry(r *Record) driver.Command {
	c := driver.Command{Op: driver.Expire, Flags: driver.Quiet, Key: r.Key, N: r.Deadline}
	if r.More {
		c.N = w.mark
	} else if r.Deadline == 0 {
		c.Op = driver.Persist
	}
	return c
}

func deadlineIs(key string, deadline int64) []driver.Check {
	return []driver.Check{{Command: driver.Command{Op: driver.Deadline, Key: key}, Want: driver.Reply{Int: deadline}}}
}
