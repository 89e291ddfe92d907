package documents_test

import (
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
)

func TestExpiredDocumentsAreGoneAtOnce(t *testing.T) {
	c := program(byEmail, byKarma)
	everywhere(t, func(s session) {
		s.do(c.InsertMany(crowd(9)), c.Expire(9, time.Hour), c.Expire(8, time.Hour), c.Persist(8))
		s.equal(ask(s, c.TTL(8)), tyke.Forever)
		s.do(c.Expire(1, 20*time.Millisecond), c.Expire(2, 20*time.Millisecond), c.Expire(5, 20*time.Millisecond), c.ExpireAt(6, time.Unix(1, 0)))
		s.refused(tyke.ErrInvalid, c.Expire(3, 0))
		s.awaitExpiry(c, 1, 2, 5, 6)
		s.selects(c, everyone, 3, 4, 7, 8, 9)
		s.selects(c, byKarma.Between(2, 7), 3, 4, 7)
		s.selects(c, byEmail.Is("u1"))
		s.refused(tyke.ErrNotFound, c.Update(1, setKarma(1)))
		s.sound(c)

		s.do(c.Update(3, setEmail("u1")))                  // takes an expired document's key
		s.do(c.Insert(User{ID: 2, Email: "u5", Karma: 2})) // and its id
		s.equal(ask(s, c.TTL(2)), tyke.Forever)
		s.do(c.Insert(User{ID: 1, Email: "u2"}))
		_, err := c.Reclaim(s.Context(), s.db)
		s.ok(err)
		s.selects(c, everyone, 3, 4, 7, 8, 9, 2, 1)
		s.selects(c, byEmail.In("u1", "u2", "u5", "u6"), 3, 1, 2)
		s.sound(c)

		s.do(c.DeleteMany([]UserID{1, 2, 3, 4, 7, 8, 9}))
		s.equal(s.keys(), []string{})
	})
}

func TestEntriesAreReclaimedInPassing(t *testing.T) {
	c := program(byEmail, byKarma, documents.TTL[User](time.Millisecond))
	for name, pass := range map[string]func(s session){
		"writes": func(s session) {
			for i := range 400 {
				s.do(c.Insert(User{ID: UserID(1000 + i)}), c.Persist(UserID(1000+i)))
			}
		},
		"a count": func(s session) { s.equal(ask(s, c.Len()), 0) },
		"a page":  func(s session) { s.equal(ask(s, c.Page(everyone, "", 5)).Items, []User{}) },
	} {
		t.Run(name, func(t *testing.T) {
			s := inMemory(t)
			s.do(c.InsertMany(crowd(300)))
			s.awaitExpiry(c, idsOf(crowd(300))...)
			time.Sleep(2 * time.Millisecond) // a score may be a millisecond later than its key's deadline
			pass(s)
			s.equal(ask(s, rawUnique("email.text.unique").Len()), 0)
			s.equal(ask(s, rawEntries.Len()), ask(s, c.Len()))
		})
	}
}

func TestPersistReportsADeadline(t *testing.T) {
	c := program()
	everywhere(t, func(s session) {
		var had [4]bool
		s.do(c.InsertMany(crowd(3)), c.Expire(1, time.Hour), c.ExpireAt(3, time.Unix(1, 0)))
		s.do(tyke.ForEach([]UserID{1, 2, 3, 4}, func(id UserID) tyke.Op { return c.Persist(id).Into(&had[id-1]) }))
		s.equal(had, "[true false false false]")
		s.selects(c, everyone, 1, 2)
	})
}

func TestADistantDeadlineIsStillOne(t *testing.T) {
	c := program()
	everywhere(t, func(s session) {
		s.do(c.Insert(User{ID: 1}), c.ExpireAt(1, time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)))
		s.equal(ask(s, c.TTL(1)) < tyke.Forever, true)
		s.sound(c)
	})
}
