package documents_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
)

func (s session) build(c users) {
	s.Helper()
	s.ok(c.Build(s.Context(), s.db))
	s.equal(ask(s, c.Ready()), true)
}

func TestRollingDeploy(t *testing.T) {
	older, newer := program(byEmail), program(byEmail, byKarma)
	everywhere(t, func(s session) {
		s.do(older.InsertMany(crowd(4)), older.ExpireAt(4, time.Unix(1, 0)))
		s.do(newer.Insert(User{ID: 5, Karma: 5}))
		for _, write := range []tyke.Op{nil, older.Update(1, setKarma(9)), older.Insert(User{ID: 6, Karma: 6})} {
			s.do(write)
			s.equal(ask(s, newer.Ready()), false)
			s.refused(documents.ErrNotReady, newer.First(byKarma.Is(5)))
			s.refused(documents.ErrNotReady, newer.Count(byKarma.Any()))
			s.refused(documents.ErrNotReady, newer.Page(everyone.And(byKarma.Any()), "", 5))
			s.selects(newer, byEmail.Is("u2"), 2) // what both programs have stays ready
			s.build(newer)
			s.build(older) // does not undo that
			s.selects(newer, byKarma.Is(5), 5)
		}
		s.do(older.Delete(2)) // cleans an index that it does not know
		s.selects(newer, byKarma.Any(), 3, 5, 6, 1)
		s.selects(newer, everyone, 1, 3, 5, 6)
		s.sound(newer)
	})
}

func TestBuildResumesBesideWrites(t *testing.T) {
	older, newer := program(), program(byKarma, byEmail)
	everywhere(t, func(s session) {
		s.do(older.InsertMany(crowd(230)))
		ctx, interrupt := context.WithCancel(s.Context())
		defer interrupt()
		var last documents.Progress
		err := newer.Build(ctx, s.db, documents.OnProgress(func(p documents.Progress) { last = p; interrupt() }))
		s.equal([]any{errors.Is(err, context.Canceled), last}, "[true {100 130}]")
		s.refused(documents.ErrNotReady, newer.Count(byKarma.Any()))

		s.meanwhile(func(i int) tyke.Op { return newer.Update(UserID(1+i%20*11), setKarma(i)) })
		s.ok(newer.Build(s.Context(), s.db, documents.OnProgress(func(p documents.Progress) { last = p })))
		s.equal([]any{last.Done <= 131, ask(s, newer.Count(byKarma.Any()))}, "[true 230]")
		s.sound(newer)
	})
}

func TestAddingAUniqueIndex(t *testing.T) {
	s, older, newer := inMemory(t), program(), program(byEmail)
	s.do(older.InsertMany(append(crowd(1100), User{ID: 2000, Email: "U7"})))
	s.refused(documents.ErrNotReady, newer.Insert(User{ID: 3000, Email: "u1"}))
	s.do(newer.Update(1, setKarma(0)), newer.Insert(User{ID: 3000})) // bring no new key
	s.do(program(byEmail.Provisional()).Insert(User{ID: 3001, Email: "fresh"}))

	duplicate, _ := errors.AsType[*documents.DuplicateError](newer.Build(t.Context(), s.db))
	if duplicate == nil || !slices.Equal(slices.Sorted(slices.Values([]string{duplicate.Key, duplicate.Holder})), []string{newer.Key(2000), newer.Key(7)}) {
		t.Fatalf("Build gave %v", duplicate)
	}
	s.refused(documents.ErrNotReady, newer.First(byEmail.Is("u1")))
	s.do(newer.Update(2000, setEmail("other")))
	s.build(newer)

	s.do(older.Insert(User{ID: 4000, Email: "late"})) // a small backlog is searched
	s.refused(documents.ErrDuplicate, newer.Insert(User{ID: 4001, Email: "LATE"}))
	s.do(newer.Insert(User{ID: 4001, Email: "later"}))
	s.build(newer)
	s.selects(newer, byEmail.In("late", "later", "u7", "fresh"), 3001, 4000, 4001, 7)
}

func TestAChangedIndexFunction(t *testing.T) {
	s := inMemory(t)
	s.do(program(byKarma).InsertMany(crowd(3)))
	negated := documents.Ordered("karma", func(u User) int { return -u.Karma })
	retyped := documents.Ordered("karma", func(u User) string { return u.Email })
	s.refused(documents.ErrNotReady, program(retyped).First(retyped.Any()))
	s.refused(documents.ErrNotReady, program(negated.Version(1)).First(negated.Version(1).Any()))

	c := program(negated)
	s.refused(documents.ErrNotReady, c.First(negated.Any()))
	s.do(c.Update(1, setKarma(9))) // removes the entry that the old function made
	report, err := c.Repair(t.Context(), s.db)
	s.ok(err)
	s.equal(report.Problems, 2)
	s.selects(c, negated.Any(), 1, 3, 2)

	_, err = program().Repair(t.Context(), s.db)
	s.ok(err)
	s.equal(ask(s, rawIndex("karma.int").Exists()), false)
}

func TestCheckAndRepair(t *testing.T) {
	c := program(byEmail, byKarma)
	karma, email := rawIndex("karma.int"), rawUnique("email.text.unique")
	everywhere(t, func(s session) {
		s.do(c.InsertMany(crowd(4)))
		for name, damage := range map[string]tyke.Op{
			"a lost member":    karma.Remove("a1\x00a1"),
			"a stray member":   karma.Add("a9\x00a1", 0),
			"garbage":          karma.Add("garbage", 0),
			"a lost index":     email.Delete(),
			"a wrong holder":   email.At("u1\x00").Set("2"),
			"lost entries":     rawEntries.Remove("3"),
			"damaged entries":  rawEntries.At("3").Set("\x02\x01x"),
			"lost signatures":  rawKeys("meta:signatures").Delete(),
			"an edited record": rawUser(4).At("Karma").Set("44"),
			"a hidden expiry":  rawUser(2).Expire(time.Hour),
		} {
			s.do(damage)
			for _, examine := range []func(context.Context, *tyke.DB) (documents.Report, error){c.Check, c.Repair} {
				if report, err := examine(s.Context(), s.db); err != nil || report.Problems == 0 || len(report.Examples) != report.Problems {
					s.Fatalf("%s: got %v, %v", name, report, err)
				}
			}
			s.sound(c)
			s.equal(idsOf(s.walk(c, byKarma.Any(), 9)), []UserID{1, 2, 3, 4})
			s.equal(idsOf(s.walk(c, byEmail.In("u1", "u2", "u3", "u4"), 9)), []UserID{1, 2, 3, 4})
		}
		s.do(rawUser(1).Delete(), rawUser(5).Set(map[string]string{"ID": "5", "Karma": "0"}))
		report, err := c.Repair(s.Context(), s.db)
		s.ok(err)
		s.equal(report.Examples, `["app:{users}:1": the document is gone, but not its entries "app:{users}:5": the document is in no index]`)
		s.selects(c, byKarma.Any(), 5, 2, 3, 4)
	})
}

func TestBuildEndsBesideAnOlderProgram(t *testing.T) {
	s, older, newer := inMemory(t), program(), program(byKarma)
	s.do(older.InsertMany(crowd(5)))
	batches := 0
	s.ok(newer.Build(s.Context(), s.db, documents.OnProgress(func(documents.Progress) {
		if batches++; batches < 100 {
			s.do(older.Update(1, setKarma(batches)))
		}
	})))
	s.equal([]any{batches < 10, ask(s, newer.Ready())}, "[true false]")
	s.build(newer)
}
