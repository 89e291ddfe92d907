package documents_test

import (
	"context"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/internal/driver"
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

// A meter counts round trips.
type meter struct {
	driver.Driver
	trips int
}

func (m *meter) Do(ctx context.Context, steps []*driver.Step) error {
	m.trips++
	return m.Driver.Do(ctx, steps)
}

func TestKeepingNestedFieldsTakesNoMoreRoundTrips(t *testing.T) {
	m := new(meter)
	db, err := tyke.Open(driver.Intercept(t.Context(), func(d driver.Driver) driver.Driver { m.Driver = d; return m }), "mem:")
	s, before, after := session{t, db}, orders[wideLine](), orders[line]()
	s.ok(err)
	defer db.Close()
	ids := []int{1, 2, 3, 4, 5}
	for _, id := range ids {
		s.do(before.Insert(order[wideLine]{ID: id, Lines: []wideLine{{"hat", "red"}}}))
	}
	s.do(after.Update(1, func(o *order[line]) error { o.Note = "first"; return nil }))
	m.trips = 0
	s.do(after.UpdateMany(ids, func(o *order[line]) error { o.Lines = append(o.Lines, line{"tie"}); return nil }))
	s.equal(m.trips, 2)
	s.equal(ask(s, before.Get(5)).Lines, []wideLine{{"hat", "red"}, {"tie", ""}})
}
