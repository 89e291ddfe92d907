package documents_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/internal/durability"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

const workloadIDs = 40

var workloadPrograms = map[string]users{
	"newer": program(byEmail, byKarma, byTag, byPlace),
	"older": program(byEmail, byKarma),
}

// workload writes at random until it is killed, and prints a line for each step.
var workload = durability.NewJob("documents", func(ctx context.Context, arg string) error {
	args := strings.SplitN(arg, " ", 3)
	c := workloadPrograms[args[0]]
	db, err := tyke.Open(ctx, args[2], tyke.Prefix(args[1]))
	if err != nil {
		return err
	}
	failed := make(chan error)
	for range 3 {
		go func() {
			for {
				err := tyke.Atomic(randomWrite(c), randomWrite(c)).Do(ctx, db)
				if rand.N(30) == 0 && err == nil {
					_, err = c.Page(byKarma.Any(), "", 10).Do(ctx, db)
				}
				expected := []error{nil, tyke.ErrExists, documents.ErrDuplicate, tyke.ErrNotFound, tyke.ErrReadAfterWrite}
				if !slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) }) {
					failed <- err
				} else if err == nil {
					fmt.Println("done")
				}
			}
		}()
	}
	return <-failed
})

func randomUser() User {
	words := []string{"", "a", "b", "c"}
	return User{
		ID: UserID(1 + rand.N(workloadIDs)), Email: fmt.Sprint("u", rand.N(2*workloadIDs)),
		Karma: rand.N(20) - 10, City: words[rand.N(4)], Tags: words[rand.N(3) : 2+rand.N(3)],
	}
}

func randomWrite(c users) tyke.Op {
	switch u := randomUser(); rand.N(9) {
	case 0:
		return c.Insert(u)
	case 1:
		return tyke.Atomic(c.Save(u), c.Expire(u.ID, time.Duration(1+rand.N(30))*time.Millisecond))
	case 2:
		return c.Merge(u.ID, u, "Email", "Tags")
	case 3:
		return c.Merge(u.ID, u, "Karma", "City")
	case 4:
		return c.Delete(u.ID)
	case 5:
		return c.Persist(u.ID)
	default:
		return c.Save(u)
	}
}

func TestEveryIndexEqualsAScanAfterKills(t *testing.T) {
	t.Parallel()
	kills := 6
	if soaking() {
		kills = 60
	}
	testbackend.Each(t, func(t *testing.T, data *testbackend.Data) {
		if data.Backend.Exclusive {
			t.Skip("only one process can open it")
		}
		s, c := session{t, data.Open(t)}, workloadPrograms["newer"]
		start := func(i int) *durability.Child {
			return workload.Start(t, strings.Join([]string{[]string{"older", "newer", "newer"}[i], data.Prefix, data.URL}, " "))
		}
		children := []*durability.Child{start(0), start(1), start(2)}
		steps := 0
		for i := range kills {
			for range 20 + rand.N(20) {
				children[i%3].Line()
				steps++
			}
			if steps += len(children[i%3].Kill()); i < kills-3 {
				children[i%3] = start(i % 3)
			}
		}
		t.Logf("%d steps, %d kills", steps, kills)

		// A step that was under way at a kill, or a deadline, may yet change the data.
		var all []User
		ids := idsOf(crowd(workloadIDs))
		for earlier := "nothing"; earlier != fmt.Sprint(all) || !ask(s, c.Ready()); all = ask(s, c.GetMany(ids)) {
			s.ok(c.Build(t.Context(), s.db))
			earlier = fmt.Sprint(all)
			time.Sleep(300 * time.Millisecond)
		}
		s.equalsScan(c, all)
		s.sound(c)
		_, err := c.Reclaim(t.Context(), s.db)
		s.ok(err)
		s.do(c.DeleteMany(idsOf(all)))
		s.equal(s.keys(), []string{})
	})
}

// equalsScan compares each index with what plain Go makes of all documents, by id.
func (s session) equalsScan(c users, all []User) {
	expect := func(f filter, include func(User) bool, order func(a, b User) int) {
		s.Helper()
		want := slices.DeleteFunc(slices.Clone(all), func(u User) bool { return !include(u) })
		slices.SortStableFunc(want, order)
		s.selects(c, f, idsOf(want)...)
	}
	always := func(User) bool { return true }
	s.equal(slices.Sorted(slices.Values(idsOf(s.walk(c, everyone, 7)))), idsOf(all))
	expect(byKarma.Any(), always, func(a, b User) int { return cmp.Compare(a.Karma, b.Karma) })
	expect(byPlace.Any(), func(u User) bool { return u.City != "" }, func(a, b User) int {
		return cmp.Or(cmp.Compare(a.City, b.City), cmp.Compare(a.Karma, b.Karma))
	})
	for _, tag := range []string{"", "a", "b", "c"} {
		expect(byTag.Is(tag), func(u User) bool { return slices.Contains(u.Tags, tag) }, func(User, User) int { return 0 })
	}
	var emails []string
	for i := range 2 * workloadIDs {
		emails = append(emails, fmt.Sprint("u", i))
	}
	expect(byEmail.In(emails...), always, func(a, b User) int { return cmp.Compare(a.Email, b.Email) })
}
