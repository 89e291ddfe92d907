package documents_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/internal/driver"
)

// Each of these is an index of the helpers with another function, and no new Version.
var (
	negatedKarma = documents.Ordered("karma", func(u User) int { return -u.Karma })
	upperEmail   = documents.Unique("email", func(u User) string { return strings.ToUpper(u.Email) })
)

func TestAChangedFunctionIsNoticedAtFirstUse(t *testing.T) {
	before, after := program(byEmail, byKarma), program(byEmail, negatedKarma)
	everywhere(t, func(s session) {
		s.do(before.InsertMany(crowd(250)))
		s.refused(documents.ErrNotReady, after.First(negatedKarma.Is(-7))) // meets no entry
		s.refused(documents.ErrNotReady, after.Count(negatedKarma.Below(0)))
		s.selects(after, byEmail.Is("u7"), 7)
		s.do(after.Update(7, setKarma(1000)), after.Insert(User{ID: 999, Karma: 999}))
		s.build(after)
		s.selects(after, negatedKarma.Below(-249), 7, 999, 250)
		s.sound(after)
		s.refused(documents.ErrNotReady, before.First(byKarma.Is(5)))
	})
}

// An interloper runs a function once, after the next round trip.
type interloper struct {
	driver.Driver
	next func()
}

func (i *interloper) Do(ctx context.Context, steps []*driver.Step) error {
	err := i.Driver.Do(ctx, steps)
	if f := i.next; f != nil {
		i.next = nil
		f()
	}
	return err
}

func TestAChangedFunctionThatAnotherNoticesFirst(t *testing.T) {
	for name, notice := range map[string]func(session, users){
		"a query": func(s session, c users) { s.equal(ask(s, c.Ready()), false) },
		"a build": func(s session, c users) { s.build(c) },
	} {
		t.Run(name, func(t *testing.T) {
			between := new(interloper)
			db, err := tyke.Open(driver.Intercept(t.Context(), func(d driver.Driver) driver.Driver {
				between.Driver = d
				return between
			}), "mem:")
			s, after := session{t, db}, program(negatedKarma)
			s.ok(err)
			defer db.Close()
			s.do(program(byKarma).InsertMany(crowd(3)))
			s.equal(ask(s, after.Len()), 3)
			between.next = func() { notice(s, after) }
			if n, err := after.Count(negatedKarma.Below(0)).Do(t.Context(), db); !errors.Is(err, documents.ErrNotReady) {
				t.Fatalf("counted %d of 3, with the error %v", n, err)
			}
		})
	}
}

func TestBuildNoticesAChangedFunction(t *testing.T) {
	s, after := inMemory(t), program(negatedKarma)
	s.do(program(byKarma).InsertMany(crowd(3)))
	s.build(after)
	s.selects(after, negatedKarma.Any(), 3, 2, 1)
}

func TestBuildNoticesAChangeToOneKeyAmongMany(t *testing.T) {
	for _, partitions := range []int{1, 2} {
		t.Run(fmt.Sprint(partitions), func(t *testing.T) {
			changed := documents.Ordered("karma", func(u User) int { return u.Karma % 5000 })
			s, all, layout := inMemory(t), crowd(1200), documents.Partitions[User](partitions)
			all[700].Karma = 5000
			before, after := program(byKarma, layout), program(changed, layout)
			for _, u := range all {
				s.do(before.Insert(u))
			}
			s.build(after)
			s.selects(after, changed.Is(0), 701)
		})
	}
}

func TestAWiderSparseIndexIsNoticed(t *testing.T) {
	s := inMemory(t)
	s.do(program(byKarma.Where(func(User) bool { return false })).InsertMany(crowd(3)))
	s.refused(documents.ErrNotReady, program(byKarma).Count(byKarma.Any()))
}

func TestAChangedUniqueFunctionAdmitsNoDuplicate(t *testing.T) {
	s := inMemory(t)
	s.do(program(byEmail).InsertMany(crowd(3)))
	s.refused(documents.ErrDuplicate, program(upperEmail).Insert(User{ID: 9, Email: "u2"}))
}

func TestOneMismatchMakesAnIndexNotReady(t *testing.T) {
	c := program(byEmail, byKarma)
	for name, meet := range map[string]tyke.Op{
		"a write": c.Update(2, setEmail("new")),
		"a query": c.First(byKarma.Is(2)),
	} {
		t.Run(name, func(t *testing.T) {
			s := inMemory(t)
			s.do(c.InsertMany(crowd(3)))
			s.selects(c, byKarma.Is(2), 2)
			s.do(rawUser(2).At("Karma").Set("22"))
			_ = tyke.Atomic(meet).Do(t.Context(), s.db)
			s.refused(documents.ErrNotReady, c.Count(byKarma.Is(3)))
			s.selects(c, byEmail.Is("u3"), 3)
			s.build(c)
			s.selects(c, byKarma.Any(), 1, 3, 2)
			s.sound(c)
		})
	}
}

func TestAnUnreadableDocumentHarmsNoOther(t *testing.T) {
	s := inMemory(t)
	s.do(program(byKarma).InsertMany(crowd(3)))
	s.do(rawUser(2).At("Karma").Set("much"))
	s.equal(ask(s, program(byKarma).First(byKarma.Is(3))).ID, 3)
}

func TestRepairTakesAnOutdatedHolderForNoDuplicate(t *testing.T) {
	const n = 250 // each takes the key of one in another batch
	s, c := inMemory(t), program(byEmail)
	s.do(c.InsertMany(crowd(n)))
	for id := range UserID(n) {
		s.do(rawUser(id + 1).At("Email").Set(fmt.Sprint("u", n-id)))
	}
	_, err := c.Repair(t.Context(), s.db)
	s.ok(err)
	s.selects(c, byEmail.In("u1", "u2"), n, n-1)
	s.sound(c)
}

func TestKeysAreThoseOfTheDocumentAsItReadsBack(t *testing.T) {
	type lease struct {
		ID    int
		Start time.Time
		Terms []struct{ End *time.Time }
		Draft string `tyke:"-"`
	}
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	winter := time.Date(2026, 1, 15, 12, 0, 0, 0, berlin)
	byReview := documents.Unique("review", func(l lease) time.Time { return l.Start.AddDate(0, 6, 0) })
	byRest := documents.Ordered("rest", func(l lease) string { return l.Draft + l.Terms[0].End.Location().String() })
	c := documents.Define(tyke.NewSchema("app"), "leases", func(l *lease) *int { return &l.ID }, byReview, byRest)
	s := inMemory(t)
	for _, write := range []tyke.Op{
		c.Insert(lease{1, winter, []struct{ End *time.Time }{{&winter}}, "unsaved"}),
		c.Update(1, func(l *lease) error { l.Start, l.Draft = winter.Add(time.Hour), "unsaved"; return nil }),
	} {
		s.do(write)
		s.equal(ask(s, c.First(byReview.Is(ask(s, c.Get(1)).Start.AddDate(0, 6, 0)))).ID, 1)
		s.equal(ask(s, c.First(byRest.Any())).ID, 1)
		s.equal(ask(s, c.Ready()), true)
	}
}

func TestAnImpureFunctionIsNamedAsACause(t *testing.T) {
	clock := 0
	impure := documents.Ordered("age", func(User) int { clock++; return clock })
	s, c := inMemory(t), program(impure)
	s.do(c.InsertMany(crowd(3)))
	_, queried := c.First(impure.Any()).Do(t.Context(), s.db)
	for _, err := range []error{queried, c.Build(t.Context(), s.db)} {
		if !errors.Is(err, documents.ErrNotReady) || !strings.Contains(err.Error(), "time.Now") {
			t.Errorf("got the error %v", err)
		}
	}
}

func TestBuildGoesOnIfItFindsDriftLate(t *testing.T) {
	s, c := inMemory(t), program(byKarma)
	s.do(c.InsertMany(crowd(5)), program().Insert(User{ID: 6, Karma: 6}))
	s.ok(c.Build(t.Context(), s.db, documents.OnProgress(func(documents.Progress) { s.do(rawUser(2).At("Karma").Set("22")) })))
	s.selects(c, byKarma.Any(), 1, 3, 4, 5, 6, 2)
}

func TestAKeyOfTheWrongTypeHidesNoDrift(t *testing.T) {
	everywhere(t, func(s session) {
		s.do(program(byKarma).InsertMany(crowd(9)))
		s.do(rawUser(2).Delete())
		s.do(rawKeys("2").Set("no hash"))
		s.equal(ask(s, program(byKarma).Count(byKarma.Is(3))), 1)
		s.refused(documents.ErrNotReady, program(negatedKarma).Count(negatedKarma.Below(0)))
	})
}
