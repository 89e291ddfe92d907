package keyspace

import (
	"context"
	"errors"
	"strconv"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A large key is one that comes in pieces. If it is too large for one round trip, it
// grows as a draft that has the writer's mark, and what it replaces lasts until it
// is whole:
//
//   - On Redis, the draft has a name of its own, and is renamed.
//   - A store cannot rename. The draft is the key itself if that is free, and else
//     all pieces are kept for one step.
type large struct {
	held   Record // the pieces that have yet to be written, joined
	bytes  int
	length int64 // of a list or a string, before held
	scale  int   // of its next step; see mostScale
	fate   fate
	digest digest

	draft *string      // the key that has the pieces so far, if one does
	kept  *driver.Step // or the step that has
}

// Elements come in no order, so a store's commit rewrites much of what the key has so
// far. The steps therefore grow with the key, up to so many times the first.
const mostScale = 16

func (w *writer) addPiece(ctx context.Context, piece Record) (err error) {
	l := w.large
	if piece.Void {
		return w.discard(ctx)
	}
	// A string is written in one step if it can be a value, so that nobody reads a part of it.
	full := l.bytes >= l.scale*batchBytes || len(l.held.Items) >= l.scale*stepItems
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
	if err := w.discard(ctx); err != nil || l.fate != taken {
		return err
	}
	return w.compare(ctx, []rival{{piece.Key, l.digest}})
}

func (w *writer) writeHeld(ctx context.Context) (err error) {
	l := w.large
	held := l.held
	l.held.Items, l.bytes = nil, 0
	if !w.space.isRedis() {
		l.scale = min(2*l.scale, mostScale)
	}
	switch {
	case l.fate != undecided:
	case l.kept != nil:
		err = w.keep(ctx, &held)
	case l.draft != nil:
		err = w.extend(ctx, held)
	case held.More:
		err = w.begin(ctx, held)
	default:
		fates, err := w.create(ctx, []Record{held})
		if err == nil {
			l.fate = fates[0]
		}
		return err
	}
	if held.Type == driver.StringType {
		l.length += held.Bytes()
	} else {
		l.length += int64(len(held.Items))
	}
	if errors.Is(err, driver.ErrCheckFailed) {
		l.fate, err = dropped, nil
		w.report(problem(held.Key, "not finished: something else wrote it, deleted it or set its expiry meanwhile"))
	}
	return err
}

// begin decides how a key is written, and does that with its first pieces.
func (w *writer) begin(ctx context.Context, first Record) error {
	l := w.large
	if w.space.isRedis() { // even if nothing is written, so that a killed run's draft is discarded
		l.draft = new(draftName(first.Key))
	}
	if w.expired(&first) {
		l.fate = dropped
		w.Expired++
		return nil
	}
	look := newStep(driver.Command{Op: driver.Deadline, Key: first.Key})
	if err := w.space.do(ctx, look); err != nil {
		return err
	}
	found := look.Replies[0].Int
	switch occupied := found != missing && !unfinished(found); {
	case occupied && !w.overwrite:
		l.fate = taken
		return nil
	case w.space.isRedis():
		first.Key = *l.draft
		return w.space.do(ctx, w.replacement(&first))
	case occupied:
		l.kept = w.replacement(&first)
		return nil
	}
	l.draft = &first.Key
	step := w.replacement(&first)
	step.Checks = deadlineIs(first.Key, found)
	return w.space.do(ctx, step)
}

// draftName returns a name in the Cluster slot of key. It is always the same, so
// that a later run replaces what a killed one has left.
func draftName(key string) string {
	for n, slot := 0, driver.Slot(key); ; n++ {
		if name := key + ":tyke-unfinished:" + strconv.Itoa(n); driver.Slot(name) == slot {
			return name
		}
	}
}

// keep adds pieces to the one step that replaces a key, and runs it with the last.
func (w *writer) keep(ctx context.Context, pieces *Record) error {
	l := w.large
	l.kept = join([]*driver.Step{l.kept, newStep(pieces.addition(), w.expiry(pieces))})
	switch {
	case l.kept.Size > driver.MaxStep:
		l.fate, l.kept = dropped, nil
		w.report(problem(pieces.Key, "not replaced: it is too large for one step, so delete the old key first"))
	case !pieces.More:
		if err := w.space.do(ctx, l.kept); err != nil {
			return err
		}
		w.Written++
	}
	return nil
}

// extend adds pieces to the draft, and with the last makes it the key.
func (w *writer) extend(ctx context.Context, pieces Record) error {
	l, key := w.large, pieces.Key
	pieces.Key = *l.draft
	aside := pieces.Key != key
	step := newStep(pieces.addition())
	if !aside || !pieces.More { // a check takes Redis's script, and the last one vouches for all
		step = newStep(step.Commands[0], w.expiry(&pieces))
		step.Checks = deadlineIs(pieces.Key, w.mark)
		if aside && (pieces.Type == driver.ListType || pieces.Type == driver.StringType) {
			// Another run's unchecked piece leaves the mark as it is, and would be there twice.
			length := driver.Command{Op: kinds[pieces.Type].length, Key: pieces.Key}
			step.Checks = append(step.Checks, driver.Check{Command: length, Want: driver.Reply{Int: l.length}})
		}
	}
	if err := w.space.do(ctx, step); err != nil || pieces.More {
		return err
	}
	if aside {
		if w.expired(&pieces) {
			w.Expired++
			return nil
		}
		if renamed, err := w.space.rename(ctx, pieces.Key, key, w.overwrite); !renamed {
			l.fate = taken
			return err
		}
	}
	l.draft = nil
	w.Written++
	return nil
}

// discard is done with the large key, and deletes its draft if that is still there.
func (w *writer) discard(ctx context.Context) error {
	l := w.large
	if w.large = nil; l == nil || l.draft == nil {
		return nil
	}
	step := newStep(driver.Command{Op: driver.Delete, Key: *l.draft})
	if *l.draft == l.held.Key { // which may be another's by now
		step.Checks = deadlineIs(*l.draft, w.mark)
	}
	if err := w.space.do(ctx, step); err != nil && !errors.Is(err, driver.ErrCheckFailed) {
		w.report(problem(*l.draft, "may be left unfinished; the next restore or copy replaces it"))
		return err
	}
	return nil
}
