package documents

import (
	"context"
	"errors"
	"time"

	"github.com/tyke-kv/tyke"
)

// A batch is a write of some documents.
type batch[ID comparable, T any] struct {
	mode   mode
	ids    []ID
	docs   []T            // unless it is updating
	change func(*T) error // if it is
	redraw bool           // the ids are from the sequence, and others would do
}

// errRedraw means that a document has a drawn id, perhaps from earlier in the step.
var errRedraw = errors.New("the drawn id is in use")

type mode uint8

const (
	inserting mode = iota
	saving
	replacing
	updating
)

func (c Collection[ID, T]) putting(mode mode, docs []T) batch[ID, T] {
	b := batch[ID, T]{mode: mode, ids: make([]ID, len(docs)), docs: docs}
	for i := range docs {
		b.ids[i] = c.identity.get(&b.docs[i])
	}
	return b
}

// single is command for a batch of one.
func (c Collection[ID, T]) single(b batch[ID, T]) tyke.Command[T] {
	return tyke.Compute(func(ctx context.Context, r tyke.Reader) (doc T, _ tyke.Op, _ error) {
		docs, op, err := c.write(ctx, r, b)
		if err != nil {
			return doc, nil, err
		}
		return docs[0], op, nil
	})
}

func (c Collection[ID, T]) command(b batch[ID, T]) tyke.Command[[]T] {
	return tyke.Compute(func(ctx context.Context, r tyke.Reader) ([]T, tyke.Op, error) { return c.write(ctx, r, b) })
}

// A subject is a document that a batch writes, with what is stored of it.
type subject[T any] struct {
	id      string
	record  tyke.Record[T]
	entries entries        // may be those of a document that has expired
	draft   *tyke.Draft[T] // nil if it is missing, or the batch is inserting
	exists  bool           // is read in place of the draft
	past    pedigree       // is read if the batch may make the document, and it has a version
	indexed T              // the new document as its readers will see it, which gives its keys
}

// write is the read phase of a batch.
func (c Collection[ID, T]) write(ctx context.Context, r tyke.Reader, b batch[ID, T]) ([]T, tyke.Op, error) {
	subjects, now, err := c.fetch(ctx, r, b)
	if err != nil {
		return nil, nil, err
	}
	docs, moves := make([]T, len(subjects)), make([]move, len(subjects))
	for i := range subjects {
		s := &subjects[i]
		if err := c.revise(ctx, now, b, i, s, &docs[i]); err != nil {
			return nil, nil, err
		}
		doc := &docs[i]
		if len(c.scope.indexes) > 0 {
			doc = &s.indexed
			if *doc, err = s.record.ReadBack(docs[i]); err != nil {
				return nil, nil, err
			}
		}
		if s.draft != nil {
			moves[i] = newMove(s.id, s.entries, c.scope.entriesFor(doc, s.entries, s.entries.created()), &s.draft.Before)
		} else {
			moves[i] = newMove(s.id, s.entries, c.scope.entriesFor(doc, s.entries, createdAt(now, c.scope.ranks.Add(1)-1)), nil)
		}
	}
	// The indexes come first: Redis need not probe the type of a step's first key,
	// nor that of the documents, which it has checked.
	writes, err := c.scope.reindex(ctx, r, moves)
	var expiring []string
	for i := range subjects {
		switch s := &subjects[i]; {
		case s.draft == nil:
			if writes = append(writes, s.record.Set(docs[i])); c.def.ttl > 0 {
				writes, expiring = append(writes, c.scope.expiring(s.id, c.def.ttl)), append(expiring, s.id)
			}
		case b.mode == replacing:
			writes = append(writes, s.record.Set(docs[i], tyke.KeepTTL()))
		default:
			writes = append(writes, s.record.Patch(s.draft.Before, docs[i]))
		}
	}
	c.scope.tidy(ctx, r, expiring)
	return docs, tyke.Atomic(writes...), err
}

// fetch reads what is stored under a batch's ids and, if it is needed, the time.
func (c Collection[ID, T]) fetch(ctx context.Context, r tyke.Reader, b batch[ID, T]) (subjects []subject[T], now time.Time, _ error) {
	ids, err := c.texts(b.ids)
	if err != nil || len(ids) == 0 {
		return nil, now, err
	}
	if id, found := repeated(ids); found {
		if err = invalid("the id is given twice"); b.mode == inserting {
			err = tyke.ErrExists
		}
		return nil, now, blame(c.record(id).Key(), err)
	}
	subjects = make([]subject[T], len(ids))
	reads := make([]tyke.ReadOp, 0, 2*len(ids)+1)
	for i, id := range ids {
		s := &subjects[i]
		s.id, s.record = id, c.record(id)
		if reads = append(reads, c.scope.entriesOf(id).Into(&s.entries)); b.mode == inserting {
			reads = append(reads, s.record.Exists().Into(&s.exists))
		} else {
			reads = append(reads, tyke.Optional(s.record.Draft()).Into(&s.draft))
		}
		if b.mode != updating && c.def.version != nil {
			reads = append(reads, c.scope.pedigreeOf(id, &s.past)...)
		}
	}
	if b.mode != updating || len(c.def.stamps) > 0 {
		reads = append(reads, tyke.Now(subjects[0].record).Into(&now))
	}
	err = c.scope.read(ctx, r, reads...)
	return subjects, now, err
}

func repeated(ids []string) (string, bool) {
	if len(ids) == 1 {
		return "", false
	}
	seen := map[string]bool{}
	for _, id := range ids {
		if seen[id] {
			return id, true
		}
		seen[id] = true
	}
	return "", false
}

// revise makes the final form of a batch's i-th document in *doc.
func (c Collection[ID, T]) revise(ctx context.Context, now time.Time, b batch[ID, T], i int, s *subject[T], doc *T) error {
	var before *T
	if s.draft != nil {
		before = &s.draft.Before
	}
	var zero ID
	switch {
	case s.exists && b.redraw:
		return errRedraw
	case s.exists:
		return blame(s.record.Key(), tyke.ErrExists)
	case b.mode != updating && b.ids[i] == zero:
		return blame(s.record.Key(), invalid("the id is zero; Create makes one"))
	case b.mode != updating:
		*doc = b.docs[i]
	case before == nil:
		return blame(s.record.Key(), tyke.ErrNotFound)
	default:
		*doc = s.draft.After
		if err := b.change(doc); err != nil {
			return err
		}
		if c.identity.get(doc) != c.identity.get(before) {
			return blame(s.record.Key(), invalid("an update cannot change the id"))
		}
	}
	if v := c.def.version; v != nil {
		if err := v.advance(before, doc, b.mode == inserting, s.entries.version, s.past); err != nil {
			return blame(s.record.Key(), err)
		}
	}
	for _, stamp := range c.def.stamps {
		stamp(ctx, now, before, doc)
	}
	for _, validate := range c.def.validators {
		if err := validate(*doc); err != nil {
			return blame(s.record.Key(), err)
		}
	}
	return nil
}
