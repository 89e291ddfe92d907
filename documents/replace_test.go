package documents_test

import (
	"context"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
)

type (
	order[Line any] struct {
		ID, Version int
		Note        string
		Lines       []Line
	}
	line     struct{ Item string }
	wideLine struct{ Item, Colour string }
)

func orders[Line any](options ...documents.Option[order[Line]]) documents.Collection[int, order[Line]] {
	options = append(options, documents.Version(func(o *order[Line]) *int { return &o.Version }))
	return documents.Define(tyke.NewSchema("app"), "orders", func(o *order[Line]) *int { return &o.ID }, options...)
}

func TestAFieldCanBeDroppedFromASlicesElements(t *testing.T) {
	everywhere(t, func(s session) {
		byItem := documents.OrderedEach("item", func(o order[line]) (items []string) {
			for _, l := range o.Lines {
				items = append(items, l.Item)
			}
			return items
		})
		before, after := orders[wideLine](), orders[line](byItem)
		s.do(before.Insert(order[wideLine]{ID: 2}), before.Insert(order[wideLine]{ID: 1, Lines: []wideLine{{"hat", "red"}}}),
			before.Insert(order[wideLine]{ID: 3}), before.Expire(1, time.Hour))
		_, err := after.Repair(s.Context(), s.db)
		s.ok(err)
		s.do(after.Update(1, func(o *order[line]) error { o.Lines = append(o.Lines, line{"tie"}); return nil }))
		stale := ask(s, after.Get(1))
		s.do(after.Save(stale))
		s.equal(ask(s, before.Get(1)).Lines, []wideLine{{"hat", "red"}, {"tie", ""}})

		edit := after.Update(1, func(o *order[line]) error { o.Lines[0].Item = "cap"; return nil })
		s.refused(tyke.ErrInvalid, edit)
		s.equal(ask(s, after.Count(byItem.Is("cap"))), 0)

		s.refused(documents.ErrStale, after.Replace(stale))
		s.do(tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
			o, err := after.Get(1).Do(ctx, r)
			return after.Replace(o), err
		}))
		s.do(edit)
		s.equal(ask(s, before.Get(1)).Lines, []wideLine{{"cap", ""}, {"tie", ""}})
		s.equal(ask(s, after.TTL(1)) <= time.Hour, true)
		s.equal(ask(s, after.PageAt(documents.Any[order[line]](), 2, 1)).Items[0].ID, 1)

		s.do(after.Replace(order[line]{ID: 2, Version: 1, Lines: []line{{"cap"}}}), after.Replace(order[line]{ID: 4, Lines: []line{{"cap"}}}))
		s.equal(ask(s, after.Count(byItem.Is("cap"))), 3)
		report, err := after.Check(s.Context(), s.db)
		s.ok(err)
		s.equal(report.Problems, 0)
	})
}
