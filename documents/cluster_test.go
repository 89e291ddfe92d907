package documents_test

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

func TestPartitionsMerge(t *testing.T) {
	older, c := program(documents.Partitions[User](4)), program(byKarma, documents.Partitions[User](4))
	everywhere(t, func(s session) {
		var ids []UserID
		for i := range 10 {
			ids = append(ids, s.write(older.Create(User{Karma: -i})).ID)
		}
		_, err := c.Count(byKarma.Any()).Do(s.Context(), s.db)
		s.equal(errors.Is(err, documents.ErrNotReady), true)
		s.build(c)
		s.selects(c, everyone, ids...)
		s.selects(c, byKarma.Between(-7, -3), 8, 7, 6, 5, 4)
		s.equal(idsOf(ask(s, tyke.Each(ids, c.Get))), ids)
		s.equal(idsOf(ask(s, c.GetMany(ids))), ids)
		s.sound(c)

		for _, other := range []users{program(), program(documents.Partitions[User](5))} {
			for _, op := range []tyke.Op{other.Get(1), other.Len(), other.Delete(1), other.Insert(User{ID: 77}), other.Create(User{})} {
				s.refused(documents.ErrPartitions, op)
			}
		}
	})
}

func TestABulkWriteAcrossPartitionsIsOneStep(t *testing.T) {
	s, c := inMemory(t), program(documents.Partitions[User](4))
	s.refused(tyke.ErrCrossSlot, c.InsertMany(crowd(9)))
	s.selects(c, everyone)
}

func TestTenantsAreApart(t *testing.T) {
	whole := documents.DefinePer[string](tyke.NewSchema("app"), "users:<team>", userID, byEmail, byKarma)
	split := documents.DefinePer[string](tyke.NewSchema("app"), "<team>:split", userID, byKarma, documents.Partitions[User](2))
	names := []string{"", "a", "a.1", "a}:1"}
	everywhere(t, func(s session) {
		for _, teams := range []documents.Tenants[string, UserID, User]{whole, split} {
			for i, name := range names {
				s.do(teams(name).Create(User{Email: "same", Karma: i}))
				s.do(teams(name).Create(User{Karma: 9}))
			}
			for i, name := range names {
				s.selects(teams(name), byKarma.Is(i), 1)
				s.equal(ask(s, teams(name).Len()), 2)
			}
			s.sound(teams("a"))
			s.refused(tyke.ErrInvalid, teams("").GetByKey(teams("a").Key(1)))
			s.refused(documents.ErrCursor, teams("").Page(everyone, ask(s, teams("a").Page(everyone, "", 1)).Next, 1))
			var found []string
			for name, err := range teams.Scan(s.Context(), s.db) {
				s.ok(err)
				found = append(found, name)
			}
			s.equal(slices.Compact(slices.Sorted(slices.Values(found))), names)
		}
	})
}

func TestTenantsWithMapDocuments(t *testing.T) {
	s, events := inMemory(t), documents.DefineMapPer[int, int64](tyke.NewSchema("app"), "events:<site>", "id")
	s.do(events(1).Create(map[string]any{"kind": "click"}))
	s.equal(ask(s, events(1).Get(1)), map[string]any{"id": 1, "kind": "click"})
	s.equal(ask(s, events(2).Len()), 0)
}

func TestCreateManyTakesNoRoundTripPerPartition(t *testing.T) {
	t.Parallel()
	var steps atomic.Int64
	s := session{t, testbackend.Redis.New(t).Open(t, tyke.Trace(afterEach(func() { steps.Add(1) })))}
	c := program(documents.Partitions[User](64))
	if s.do(c.CreateMany(crowd(200))); steps.Load() > 15 {
		t.Errorf("it took %d steps", steps.Load())
	}
}
