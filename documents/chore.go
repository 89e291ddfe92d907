package documents

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/tyke-kv/tyke"
)

// A chore is work on many documents that must not hold up their writers.
type chore struct {
	db        *tyke.DB
	looksOnly bool  // its tasks write nothing
	clash     error // the first duplicate that it met, and went on from
}

// A task is the read phase of a chore's transaction on some items.
type task[E any] func(context.Context, tyke.Reader, []E) ([]Problem, tyke.Op, error)

const batchSize = 100

// inBatches runs a task on all items, and tells done of each transaction.
func inBatches[E comparable](ctx context.Context, c *chore, items iter.Seq2[E, error], t task[E], done func(n int, found []Problem)) error {
	for batch, err := range batches(items) {
		if err == nil {
			err = runBatch(ctx, c, batch, t, done)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// batches groups the items of a scan, which may repeat one. A batch does not.
func batches[E comparable](items iter.Seq2[E, error]) iter.Seq2[[]E, error] {
	return func(yield func([]E, error) bool) {
		var batch []E
		for item, err := range items {
			if err != nil {
				yield(nil, err)
				return
			}
			if !slices.Contains(batch, item) {
				batch = append(batch, item)
			}
			if len(batch) == batchSize {
				if !yield(batch, nil) {
					return
				}
				batch = nil
			}
		}
		if len(batch) > 0 {
			yield(batch, nil)
		}
	}
}

var errBusy = errors.New("other writers keep changing the batch")

// runBatch halves a batch that conflicts with other writers, or holds a duplicate.
func runBatch[E any](ctx context.Context, c *chore, batch []E, t task[E], done func(int, []Problem)) error {
	if len(batch) == 0 {
		return nil
	}
	if c.looksOnly { // only a problem needs a transaction, to rule out a false alarm
		if found, _, err := t(ctx, c.db, batch); err != nil || len(found) == 0 {
			return err
		}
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
