package documents_test

import (
	"context"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/internal/testserver"
)

func TestAStaleSaveFailsThoughTheIDWasUsedAgain(t *testing.T) {
	c := program(documents.Version(func(u *User) *int { return &u.Karma }))
	everywhere(t, func(s session) {
		for id, remove := range []func(UserID) tyke.Op{
			func(id UserID) tyke.Op { return c.Delete(id) },
			func(id UserID) tyke.Op { return program().Delete(id) },
			func(id UserID) tyke.Op { return c.ExpireAt(id, longAgo) },
		} {
			stale := s.write(c.Insert(User{ID: UserID(id + 1)}))
			s.equal(stale.Karma, 1)
			for _, reclaim := range []bool{false, true} {
				if s.do(remove(stale.ID)); reclaim {
					_, err := c.Reclaim(s.Context(), s.db)
					s.ok(err)
				}
				next := s.write(c.Save(User{ID: stale.ID}))
				s.refused(documents.ErrStale, c.Save(stale))
				stale = next
			}
			s.do(c.Delete(stale.ID), c.Insert(User{ID: stale.ID}))
			s.equal(ask(s, c.Get(stale.ID)).Karma, 4)
		}
	})
}

func TestTheVersionsOfRemovedDocumentsTakeBoundedRoom(t *testing.T) {
	s, c := inMemory(t), program(documents.Version(func(u *User) *int { return &u.Karma }))
	retired := tyke.Key[tyke.Hash[string, int]](tyke.NewSchema("app"), "{users}:meta:retired")
	for batch := range slices.Chunk(crowd(3000), 300) {
		s.do(c.InsertMany(batch))
		s.do(c.DeleteMany(idsOf(batch)))
	}
	s.equal(ask(s, retired.Len()) < 1500, true)
	s.do(c.Insert(User{ID: 1}))
	s.refused(documents.ErrStale, c.Save(User{ID: 1, Karma: 1}))
}

func TestAFullServerLetsVersionedDocumentsGo(t *testing.T) {
	if testserver.IsKvrocks() {
		t.Skip("Kvrocks has no maxmemory")
	}
	t.Parallel()
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	db, err := tyke.Open(t.Context(), server.URL())
	s, c := session{t, db}, program(byKarma, documents.Version(func(u *User) *int { return &u.Karma }))
	s.ok(err)
	defer db.Close()
	s.do(c.InsertMany(crowd(2)))
	_, err = server.Do("CONFIG", "SET", "maxmemory", "1")
	s.ok(err)
	s.refused(tyke.ErrFull, c.Insert(User{ID: 3}))
	s.do(c.Delete(1))
	s.equal(ask(s, c.Len()), 1)
}

func TestMaintainedFieldsOfMaps(t *testing.T) {
	type doc = map[string]any
	s := inMemory(t)
	notes := documents.DefineMap[string](tyke.NewSchema("app"), "notes", "id", documents.MapVersion("v"),
		documents.MapCreated("created"), documents.MapUpdated("updated"),
		documents.MapCreatedBy("author", author), documents.MapUpdatedBy("editor", author))
	as := func(name string, c tyke.Command[doc]) doc {
		d, err := c.Do(context.WithValue(t.Context(), authorKey{}, name), s.db)
		s.ok(err)
		return d
	}
	given := doc{"id": "a"}
	first := as("ada", notes.Save(given))
	second := as("bob", notes.Save(doc{"id": "a", "v": 1.0, "author": "forged"})) // as JSON gives it
	s.equal([]any{len(given), second["v"], second["author"], second["editor"], second["created"]}, []any{1, 2, "ada", "bob", first["created"]})
	s.equal(second["updated"].(time.Time).After(first["updated"].(time.Time)), true)
	s.equal(ask(s, notes.Get("a")), second)
	s.refused(documents.ErrStale, notes.Save(first))
	s.refused(documents.ErrStale, notes.Save(given))
	s.refused(tyke.ErrInvalid, notes.Save(doc{"id": "a", "v": 2.5}))
	s.refused(tyke.ErrInvalid, notes.Save(doc{"id": "a", "v": "2"}))
	s.equal(as("", notes.Save(doc{"id": "a", "v": json.Number("2")}))["v"], 3)
	s.equal(as("", notes.Merge("a", doc{"x": 1}, "x"))["v"], 4)
}
