package keyspace

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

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
// exist alone, and reports those that differ. If it fails or ctx ends, it removes
// a key that it has written only in part.
func (s *Space) Import(ctx context.Context, records Stream[[]Record], overwrite bool, report func(Problem)) (Tally, error) {
	clock := newStep(driver.Command{Op: driver.Time})
	if err := s.do(ctx, clock); err != nil {
		return Tally{}, err
	}
	w := &writer{
		space: s, overwrite: overwrite, report: report, mark: firstMark + rand.Int64N(marks),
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
	} else if w.large != nil && w.large.fate == written {
		err = errors.Join(err, w.discard(steady))
	}
	return w.Tally, err
}

type writer struct {
	Tally
	space     *Space
	reader    *Reader
	overwrite bool
	report    func(Problem)
	mark      int64         // the deadline of the key that this writer has yet to finish
	skew      time.Duration // of the backend's clock

	batch []Record // whole keys
	bytes int      // in batch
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

// A large key is one that comes in pieces.
type large struct {
	held   Record // the pieces that have yet to be written, joined
	bytes  int
	fate   fate
	digest digest
}

func (w *writer) add(ctx context.Context, r Record) error {
	switch {
	case w.large != nil:
		return w.addPiece(ctx, r)
	case r.More:
		w.large = &large{held: Record{Key: r.Key, Type: r.Type, Deadline: r.Deadline, More: true}}
		if err := w.flush(ctx); err != nil {
			return err
		}
		return w.addPiece(ctx, r)
	}
	w.batch, w.bytes, w.items = append(w.batch, r), w.bytes+len(r.Key)+sizeOf(r.Items), w.items+len(r.Items)
	if len(w.batch) < batchKeys && w.bytes < batchBytes && w.items < 4*stepItems {
		return nil
	}
	return w.flush(ctx)
}

func (w *writer) flush(ctx context.Context) error {
	batch := w.batch
	w.batch, w.bytes, w.items = w.batch[:0], 0, 0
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

// create writes keys, or their first pieces.
func (w *writer) create(ctx context.Context, records []Record) ([]fate, error) {
	fates := make([]fate, len(records))
	now := time.Now().Add(w.skew).UnixMilli()
	found := make([]int64, len(records)) // the deadline of what is to be replaced
	for i, r := range records {
		if found[i] = missing; r.Deadline != 0 && r.Deadline <= now {
			fates[i] = dropped
			w.Expired++
		}
	}
	for attempt := 1; slices.Contains(fates, undecided); attempt++ {
		var steps, looks []*driver.Step
		var tried, refused []int
		for i := range records {
			if fates[i] == undecided {
				steps, tried = append(steps, w.creation(&records[i], found[i])), append(tried, i)
			}
		}
		if err := w.space.doAll(ctx, steps); err != nil {
			return nil, err
		}
		var failure error
		for j, i := range tried {
			switch r, err := &records[i], steps[j].Err; {
			case err == nil:
				if fates[i] = written; !r.More {
					w.Written++
				}
			case errors.Is(err, driver.ErrCheckFailed):
				looks, refused = append(looks, newStep(driver.Command{Op: driver.Deadline, Key: r.Key})), append(refused, i)
			case failure == nil:
				failure = blame(r.Key, err)
			}
		}
		if failure != nil {
			return nil, failure
		}
		if err := w.space.doAll(ctx, looks); err != nil {
			return nil, err
		}
		for j, i := range refused {
			if err := looks[j].Err; err != nil {
				return nil, blame(records[i].Key, err)
			}
			if found[i] = looks[j].Replies[0].Int; found[i] != missing && !unfinished(found[i]) || attempt == attempts {
				fates[i] = taken
			}
		}
	}
	return fates, nil
}

// creation returns the step that makes r's key, in place of one with the deadline found.
func (w *writer) creation(r *Record, found int64) *driver.Step {
	create := r.addition()
	if r.Type == driver.StringType {
		create.Op = driver.Set
	} else {
		create.Flags |= driver.Replace // even if it is missing: a joined step may hold the key twice
	}
	var step *driver.Step
	if r.More || r.Deadline != 0 {
		step = newStep(create, w.expiry(r))
	} else {
		step = newStep(create)
	}
	if !w.overwrite {
		step.Checks = deadlineIs(r.Key, found)
	}
	return step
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

func (w *writer) addPiece(ctx context.Context, piece Record) (err error) {
	l := w.large
	if piece.Void {
		if l.fate == written {
			err = w.discard(ctx)
		}
		w.large = nil
		return err
	}
	// A string is written in one step if it can be a value, so that nobody reads a part of it.
	full := l.bytes >= batchBytes || len(l.held.Items) >= stepItems
	bytes := int(piece.Bytes())
	if piece.Type == driver.StringType {
		full = l.bytes+bytes > driver.MaxValue
	}
	if full {
		if err := w.writeHeld(ctx); err != nil {
			return err
		}
	}
	l.digest.add(&piece)
	l.held.Items, l.bytes = append(l.held.Items, piece.Items...), l.bytes+bytes
	if l.held.More = piece.More; piece.More {
		return nil
	}
	if err := w.writeHeld(ctx); err != nil {
		return err
	}
	if w.large = nil; l.fate == taken {
		return w.compare(ctx, []rival{{piece.Key, l.digest}})
	}
	return nil
}

func (w *writer) writeHeld(ctx context.Context) error {
	l := w.large
	held := l.held
	l.held.Items, l.bytes = nil, 0
	switch l.fate {
	case undecided:
		l.fate = written // for all that is known, if this fails
		fates, err := w.create(ctx, []Record{held})
		if err != nil {
			return err
		}
		l.fate = fates[0]
	case written:
		step := newStep(held.addition(), w.expiry(&held))
		step.Checks = deadlineIs(held.Key, w.mark)
		switch err := w.space.do(ctx, step); {
		case errors.Is(err, driver.ErrCheckFailed):
			l.fate = dropped
			w.report(problem(held.Key, "not finished: something else deleted it or set its expiry while it was written"))
		case err != nil:
			return err
		case !held.More:
			w.Written++
		}
	case taken, dropped:
	}
	return nil
}

// discard deletes the large key, if it is still this writer's.
func (w *writer) discard(ctx context.Context) error {
	key := w.large.held.Key
	step := newStep(driver.Command{Op: driver.Delete, Key: key})
	step.Checks = deadlineIs(key, w.mark)
	switch err := w.space.do(ctx, step); {
	case errors.Is(err, driver.ErrCheckFailed):
	case err != nil:
		w.report(problem(key, "may be left unfinished; the next restore or copy replaces it"))
		return err
	case w.overwrite:
		w.report(problem(key, "removed, with whatever it replaced: only a part of it was written"))
	}
	return nil
}
