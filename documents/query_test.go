package documents_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/internal/seeded"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

func TestFilters(t *testing.T) {
	c := program(byKarma, byTag, byPlace)
	everywhere(t, func(s session) {
		s.do(c.InsertMany([]User{
			{ID: 10, Karma: math.MaxInt, City: "Rome", Tags: []string{"go", "c", "go"}},
			{ID: 9, Karma: math.MaxInt, City: "Rome\x00"},
			{ID: 3, Karma: math.MaxInt - 1, Tags: []string{"\xff\xff", ""}},
			{ID: 4, Karma: math.MinInt, City: "Rome", Tags: []string{"golang", "go"}},
			{ID: 5, Karma: -1, City: "Oslo", Tags: []string{"c"}},
		}))
		s.selects(c, everyone, 10, 9, 3, 4, 5)
		s.selects(c, byKarma.Any(), 4, 5, 3, 9, 10)
		s.selects(c, byKarma.Is(math.MaxInt), 9, 10)
		s.selects(c, byKarma.Between(-1, math.MaxInt-1), 5, 3)
		s.selects(c, byKarma.Between(1, -1))
		s.selects(c, byKarma.Above(-1), 3, 9, 10)
		s.selects(c, byKarma.AtMost(-1), 4, 5)
		s.selects(c, byKarma.In())
		s.selects(c, byTag.Any(), 3, 5, 10, 4)
		s.selects(c, byTag.Prefix("go"), 4, 10)
		s.selects(c, byTag.Prefix("\xff"), 3)
		s.selects(c, byPlace.Any(), 5, 4, 10, 9)
		s.selects(c, byPlace.Leading(1, cityKarma{City: "Rome"}), 4, 10)
		s.selects(c, byTag.Is("go").And(byTag.Is("c")), 10)
		s.selects(c, everyone.And(byKarma.Below(math.MaxInt)), 3, 4, 5)
		s.selects(c, byTag.Is("c").Or(byKarma.AtLeast(-1)), 5, 10, 3, 9)
		s.refused(tyke.ErrInvalid, c.Count(everyone.And(byKarma.Prefix(1))))
		s.refused(tyke.ErrInvalid, c.Count(byPlace.Leading(3, cityKarma{})))
		s.refused(tyke.ErrInvalid, c.Count(byEmail.Is("undeclared")))
		s.refused(tyke.ErrInvalid, c.Page(everyone, "", 0))
		s.refused(tyke.ErrInvalid, c.PageAt(everyone, 0, 2))
		s.refused(tyke.ErrTooLarge, c.Page(everyone, "", documents.MaxPage+1))
		s.refused(tyke.ErrTooLarge, c.PageAt(everyone, math.MaxInt, 2))
	})
}

// A tested filter comes with the same test in plain Go.
type tested struct {
	filter filter
	test   func(User) bool
}

func drawFilter(t *rapid.T, depth int) tested {
	n, tag := rapid.IntRange(0, 6).Draw(t, "n"), rapid.StringMatching("[ab]{0,2}").Draw(t, "tag")
	switch kind := rapid.IntRange(0, 3+3*min(depth, 1)).Draw(t, "kind"); kind {
	case 0:
		return tested{byKarma.Between(n, n+2), func(u User) bool { return n <= u.Karma && u.Karma <= n+2 }}
	case 1:
		return tested{byTag.Prefix(tag), func(u User) bool {
			return slices.ContainsFunc(u.Tags, func(s string) bool { return strings.HasPrefix(s, tag) })
		}}
	case 2:
		return tested{byPlace.Leading(1, cityKarma{City: tag}), func(u User) bool { return u.City == tag && tag != "" }}
	case 3:
		return tested{everyone, func(User) bool { return true }}
	default:
		a, b := drawFilter(t, depth-1), drawFilter(t, depth-1)
		if kind == 4 {
			return tested{a.filter.And(b.filter), func(u User) bool { return a.test(u) && b.test(u) }}
		}
		return tested{a.filter.Or(b.filter), func(u User) bool { return a.test(u) || b.test(u) }}
	}
}

func TestRandomFiltersAgreeWithAScan(t *testing.T) {
	for _, partitions := range []int{1, 3} {
		t.Run(fmt.Sprint(partitions), func(t *testing.T) {
			s, c := inMemory(t), program(byKarma, byTag, byPlace, documents.Partitions[User](partitions))
			words := []string{"", "a", "b", "aa", "ab", "ba"}
			var alive []User
			for i := 1; i <= 24; i++ {
				u := User{ID: UserID(i), Karma: i % 7, City: words[i%6], Tags: words[i%5 : max(i%5, i*i%7)]}
				if s.do(c.Insert(u)); i%4 == 0 {
					s.do(c.ExpireAt(u.ID, time.Unix(1, 0)))
				} else {
					alive = append(alive, u)
				}
			}
			seeded.Check(t, 60, func(t *rapid.T) {
				f := drawFilter(t, 2)
				got := idsOf(s.walk(c, f.filter, 100))
				s.equal(slices.Sorted(slices.Values(got)), idsOf(slices.DeleteFunc(slices.Clone(alive), func(u User) bool { return !f.test(u) })))
				s.selects(c, f.filter, got...)
			})
		})
	}
}

func TestAFilterThatPassesOverThousands(t *testing.T) {
	s, c := inMemory(t), program(byKarma)
	s.do(c.InsertMany(crowd(2200)))
	s.equal(idsOf(s.walk(c, everyone.And(byKarma.In(1, 1024, 1025, 2199)), 10)), []UserID{1, 1024, 1025, 2199})
	few := byKarma.In(1, 1024, 1025, 2199)
	s.equal(idsOf(s.walk(c, byKarma.Any().And(few).Desc(), 1)), []UserID{2199, 1025, 1024, 1})
	s.equal(ask(s, c.Count(few.Or(everyone))), 2200)
	s.equal(idsOf(ask(s, c.PageAt(few.Or(everyone), 1100, 2)).Items), []UserID{2198, 2200})
	n := 0
	for u, err := range c.Scan(t.Context(), s.db, byKarma.AtMost(600)) {
		s.ok(err)
		n++
		s.equal(u.ID, n)
	}
	s.equal(n, 600)
}

func TestDistantPagesByNumber(t *testing.T) {
	c := program(byKarma)
	everywhere(t, func(s session) {
		s.do(c.InsertMany(crowd(1300)), c.ExpireAt(500, longAgo))
		page := func(f filter, number int) []UserID { return idsOf(ask(s, c.PageAt(f, number, 2)).Items) }
		s.equal(page(byKarma.Any(), 600), []UserID{1200, 1201})
		s.equal(page(byKarma.Any().Desc(), 600), []UserID{101, 100})
		s.equal(page(byKarma.Between(101, 1200), 550), []UserID{1200})
		s.equal(page(byKarma.Between(101, 1200).Desc(), 550), []UserID{101})
		s.equal(page(byKarma.Between(101, 1200), 551), []UserID{})
		s.equal(page(byKarma.Between(101, 1200).Desc(), 560), []UserID{})
	})
}

func TestDamagedAndForeignCursors(t *testing.T) {
	s, c := inMemory(t), program(byKarma)
	s.do(c.InsertMany(crowd(5)))
	cursor := ask(s, c.Page(byKarma.Any(), "", 2)).Next
	s.do(c.Delete(2)) // the cursor outlives its document
	s.equal(idsOf(ask(s, c.Page(byKarma.Any(), cursor, 9)).Items), []UserID{3, 4, 5})
	for i := range cursor {
		s.refused(documents.ErrCursor, c.Page(byKarma.Any(), cursor[:i]+string(cursor[i]^1)+cursor[i+1:], 2))
		s.refused(documents.ErrCursor, c.Page(byKarma.Any(), cursor[:i]+"\n", 2))
	}
	for _, f := range []filter{everyone, byKarma.Any().Desc(), byKarma.AtLeast(0)} {
		s.refused(documents.ErrCursor, c.Page(f, cursor, 2))
	}
	others := documents.Define(tyke.NewSchema("app"), "others", userID, byKarma)
	s.refused(documents.ErrCursor, others.Page(byKarma.Any(), cursor, 2))
}

// meanwhile repeats a write until the test ends, and returns once it has begun.
func (s session) meanwhile(write func(i int) tyke.Op) {
	ctx, stop := context.WithCancel(context.Background())
	var writer sync.WaitGroup
	s.do(write(0))
	writer.Go(func() {
		for i := 1; ctx.Err() == nil; i++ {
			if err := tyke.Atomic(write(i)).Do(context.Background(), s.db); err != nil {
				s.Error(err)
				return
			}
		}
	})
	s.Cleanup(func() { stop(); writer.Wait() })
}

func TestPagesUnderSteadyWrites(t *testing.T) {
	c := program(byKarma)
	everywhere(t, func(s session) {
		s.do(c.InsertMany(crowd(30)))
		s.meanwhile(func(i int) tyke.Op { // keeps the sum of karma, and a passing user at the head of either order
			return tyke.Atomic(c.Update(1, setKarma(1+i%40)), c.Update(2, setKarma(2-i%40)),
				c.Delete(UserID(99+i)), c.Insert(User{ID: UserID(100 + i), Karma: 1000 + i}))
		})
		steady := func(all []User) (ids []UserID, karma int) {
			for _, u := range all {
				if u.ID <= 30 {
					ids, karma = append(ids, u.ID), karma+u.Karma
				}
			}
			slices.Sort(ids)
			return ids, karma
		}
		for range 10 {
			ids, karma := steady(ask(s, c.Page(byKarma.Any().Desc(), "", 40)).Items)
			s.equal([]any{ids, karma}, []any{idsOf(crowd(30)), 30 * 31 / 2})
			ids, _ = steady(s.walk(c, everyone.Desc(), 7))
			s.equal(ids, idsOf(crowd(30)))
		}
	})
}

func TestTheLastPageIsAsFastAsTheFirst(t *testing.T) {
	total := 2000
	if soaking() {
		total = 1_000_000
	}
	s, c := session{t, testbackend.Redis.New(t).Open(t)}, program(byKarma)
	for batch := range slices.Chunk(crowd(total), 500) {
		s.do(c.InsertMany(batch))
	}
	cursors := [2]string{"", ask(s, c.PageAt(byKarma.Any(), total/50-1, 50)).Next}
	var times [2][]time.Duration
	for i := range 202 {
		start := time.Now()
		page := ask(s, c.Page(byKarma.Any(), cursors[i%2], 50))
		times[i%2] = append(times[i%2], time.Since(start))
		s.equal([]any{page.Items[49].ID, page.Next == ""}, []any{max(50, i%2*total), i%2 == 1})
	}
	first, last := slices.Sorted(slices.Values(times[0]))[50], slices.Sorted(slices.Values(times[1]))[50]
	t.Logf("of %d documents, the first page takes %v and the last %v", total, first, last)
	if soaking() && last > 2*first {
		t.Error("the last page is slower")
	}
}

func TestOrderOfCreationUnderAStoppedClock(t *testing.T) {
	t.Parallel()
	db, err := tyke.Open(t.Context(), "mem:", tyke.Clock(func() time.Time { return time.Unix(1e9, 0) }))
	s, c := session{t, db}, program()
	s.ok(err)
	defer db.Close()
	s.do(c.InsertMany([]User{{ID: 7}, {ID: 9}, {ID: 8}}))
	s.do(c.Insert(User{ID: 2}))
	s.do(c.Insert(User{ID: 1}))
	s.selects(c, everyone, 7, 9, 8, 2, 1)
}

func TestAFilterOfManyKeys(t *testing.T) {
	s, c := inMemory(t), program(byEmail, byKarma)
	s.do(c.InsertMany(crowd(400)))
	karmas, emails := []int{400, 400}, []string{}
	var want []UserID
	for i := -300; i <= 700; i += 2 { // with long runs that no document has
		if karmas, emails = append(karmas, i), append(emails, fmt.Sprint("u", i)); 0 < i && i <= 400 {
			want = append(want, UserID(i))
		}
	}
	s.selects(c, byKarma.In(karmas...), want...)
	s.selects(c, everyone.And(byEmail.In(emails...)), want...)
	s.selects(c, byKarma.In(karmas...).Or(byEmail.In(emails...)), want...)
	s.selects(c, byKarma.Between(9, 3).Or(byKarma.In(karmas...)).Or(byKarma.Above(0)), idsOf(crowd(400))...)
	s.equal(ask(s, c.Count(byEmail.In(emails...))), len(want))
}

func TestADocumentWithManyKeysIsNotTestedForEach(t *testing.T) {
	calls := 0
	counted := documents.OrderedEach("tag", func(u User) []string { calls++; return u.Tags })
	s, c, u := inMemory(t), program(counted), User{ID: 1}
	for i := range 2000 {
		u.Tags = append(u.Tags, fmt.Sprint(i))
	}
	s.do(c.Insert(u))
	if s.equal(ask(s, c.Count(counted.Any())), 1); calls > 20 {
		t.Errorf("the index function ran %d times", calls)
	}
}

func TestEqualKeysFollowTheirIDs(t *testing.T) {
	s, c := inMemory(t), program(byEmail, byKarma)
	ids := []UserID{math.MinInt64, -100, -42, -10, -9, -1, 1, 9, 10, math.MaxInt64}
	s.do(tyke.ForEach(ids, func(id UserID) tyke.Op { return c.Insert(User{ID: id}) }))
	s.selects(c, byKarma.Is(0), ids...)
	s.sound(c)
}
