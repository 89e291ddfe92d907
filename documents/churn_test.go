package documents_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

type afterEach func()

func (f afterEach) Trace(context.Context, tyke.Event) { f() }

// meddled returns a session after each of whose steps s makes a write, which
// plays the worst of writers. write counts from 1, and may return nil.
func meddled(t *testing.T, write func(i int) tyke.Op) (s, reader session) {
	t.Parallel()
	data, i := testbackend.Redis.New(t), 0
	s = session{t, data.Open(t)}
	return s, session{t, data.Open(t, tyke.Trace(afterEach(func() { i++; s.do(write(i)) })))}
}

func TestAPageEndsThoughEveryReadMeetsANewDocument(t *testing.T) {
	c, newest := program(byTag), UserID(100)
	s, reader := meddled(t, func(int) tyke.Op { newest++; return c.Insert(User{ID: newest}) })
	all := crowd(20)
	all[3].Tags = []string{"go"}
	s.do(c.InsertMany(all))
	page := ask(reader, c.Page(everyone.Desc(), "", 20))
	if newest-page.Items[0].ID > 2 || newest > 112 {
		t.Errorf("the page starts at %d, and the newest is %d", page.Items[0].ID, newest)
	}
	got := append(idsOf(page.Items), idsOf(ask(s, c.Page(everyone.Desc(), page.Next, 99)).Items)...)
	want := idsOf(s.walk(c, everyone.Desc(), 99))
	s.equal(got, want[slices.Index(want, got[0]):])
	s.equal(ask(reader, c.First(everyone.Desc().And(byTag.Is("go")))).ID, 4)
}

// In each case some document meets the filter at all times.
func TestChurnHidesNoDocument(t *testing.T) {
	c := program(byKarma, byPlace)
	for name, test := range map[string]struct {
		filter filter
		pass   func(from, to UserID) tyke.Op
	}{
		"a key passes on": {byKarma.Is(1), func(from, to UserID) tyke.Op {
			return tyke.Atomic(c.Update(from, setKarma(500)), c.Update(to, setKarma(1)))
		}},
		"a document is replaced": {byKarma.Is(1), func(from, to UserID) tyke.Op {
			return tyke.Atomic(c.Delete(from), c.Save(User{ID: to, Karma: 1}))
		}},
		"a key of the second index passes on": {byKarma.Is(1).And(byPlace.Any()), func(from, to UserID) tyke.Op {
			return tyke.Atomic(c.Merge(from, User{}, "City"), c.Save(User{ID: to, Karma: 1, City: "Oslo"}))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s, reader := meddled(t, func(i int) tyke.Op {
				if i > 40 {
					return nil
				}
				return test.pass(UserID(i), UserID(i+1))
			})
			all := crowd(41)
			all[0].City = "Oslo"
			s.do(c.InsertMany(all))
			s.equal(ask(reader, c.First(test.filter)).Karma, 1)
		})
	}
}

func TestAPageThatCannotBeHadIsAnError(t *testing.T) {
	c := program(byKarma)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s, reader := meddled(t, func(i int) tyke.Op {
		if i == 50 {
			cancel()
		}
		return tyke.Atomic(c.Delete(UserID(i)), c.Insert(User{ID: UserID(i + 1), Karma: 1}))
	})
	s.do(c.InsertMany(crowd(1)))
	_, err := c.First(byKarma.Is(1)).Do(ctx, reader.db)
	s.equal(errors.Is(err, context.Canceled), true)
}

func TestACountOfSeveralRangesIsOneSnapshot(t *testing.T) {
	c, f := program(byKarma), byKarma.Below(500).Or(byKarma.In(550, 590)).Or(byKarma.Above(600))
	s, reader := meddled(t, func(i int) tyke.Op { return c.Update(UserID(i), setKarma(1000+i)) })
	s.do(c.InsertMany(crowd(600)))
	s.equal(ask(reader, c.Count(f)), 501)
}

func TestALongQueryMeetsEachDocumentOnceThoughTheyMove(t *testing.T) {
	const total, tagged = 2600, 8
	c, f := program(byKarma, byTag), byKarma.Any().And(byTag.Is("go"))
	all := crowd(total)
	var movers []UserID
	for i := range tagged {
		u := &all[i*total/tagged]
		u.Tags, movers = []string{"go"}, append(movers, u.ID)
	}
	s, reader := meddled(t, func(i int) tyke.Op { // one after the other leaps to the far end of the index
		return c.Update(movers[i%tagged], func(u *User) error { u.Karma = total - u.Karma; return nil })
	})
	s.do(c.InsertMany(all))
	for _, f := range []filter{f, f.Desc()} {
		s.equal(ask(reader, c.Count(f)), tagged)
		page := ask(reader, c.Page(f, "", 20))
		s.equal([]any{slices.Sorted(slices.Values(idsOf(page.Items))), page.Next}, []any{movers, ""})
	}
	page := ask(reader, c.Page(f, "", 20))
	s.equal(slices.IsSortedFunc(page.Items, func(a, b User) int { return a.Karma - b.Karma }), true)
}
