package main

// These tests run on every backend, through a helper that is internal to Tyke. In
// a program of your own, use tyketest.Open and set TYKE_TEST_URL.

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

func TestAskAnswerAndVote(t *testing.T) {
	t.Parallel()
	testbackend.Each(t, func(t *testing.T, data *testbackend.Data) {
		db := data.Open(t)
		s := serve(t, db)
		ada, bob, eve := s.member("Ada"), s.member("bob"), s.member("eve")
		ada.get("/").shows(me, "ada").shows(titles).shows(visitorCount, "3")

		question := ada.ask("How?", "Go, c++ go")
		bob.ask("Why?", "go")
		links := ada.get(question).find(tagLinks)
		if len(links) != 2 {
			t.Fatalf("the tags are %q, want c++ and go", links)
		}
		ada.get("/").shows(titles, "Why?", "How?")
		ada.get(links[0]).shows(titles, "How?")
		ada.get(links[1]).shows(titles, "Why?", "How?")

		bob.post(question, "body", "Like this.")
		eve.post(question, "body", "Like that.")
		forms := ada.post(question, "body", "Thanks.").
			shows(answerCount, "3").shows(texts, "Details.", "Like this.", "Like that.", "Thanks.").find(voteForms)
		ada.post(forms[0]).is(http.StatusForbidden) // her own
		ada.post(forms[2])
		bob.post(forms[2])
		bob.post(forms[2]) // again
		bob.post(forms[0]).is(http.StatusOK).
			shows(texts, "Details.", "Like that.", "Like this.", "Thanks.").
			shows(votes, "1", "2", "0", "0").
			shows(leaders, "eve 2", "ada 1")

		ada.get("/").shows(unread).shows(titles, "Why?", "How?")
		runJobs(t, db)
		bob.get("/inbox").shows(senders)
		ada.get("/").shows(unread, "2")
		if got := slices.Sorted(slices.Values(ada.get("/inbox").find(senders))); !slices.Equal(got, []string{"bob", "eve"}) {
			t.Errorf("notices from %q", got)
		}
		ada.get("/").shows(unread)

		ada.post("/logout").shows(me)
		ada.post("/login", "name", "ada", "password", "not the password").is(http.StatusForbidden).shows(me)
		ada.post("/login", "name", "nobody", "password", password).is(http.StatusForbidden).shows(me)
		ada.post("/login", "name", " ADA ", "password", password).is(http.StatusOK).shows(me, "ada")
	})
}

func TestPaging(t *testing.T) {
	t.Parallel()
	testbackend.Each(t, func(t *testing.T, data *testbackend.Data) {
		ada := serve(t, data.Open(t)).member("ada")
		var numbers []string
		var question string
		for i := range pageSize + 3 {
			numbers = append(numbers, strconv.Itoa(i))
			question = ada.ask(numbers[i], "c#")
		}
		for _, n := range numbers {
			ada.post(question, "body", n)
		}
		want := [][]string{slices.Concat([]string{"Details."}, numbers[:pageSize]), slices.Concat([]string{"Details."}, numbers[pageSize:])}
		if got := ada.walk(question, texts); !reflect.DeepEqual(got, want) {
			t.Errorf("answers: got %q, want %q", got, want)
		}
		slices.Reverse(numbers)
		want = [][]string{numbers[:pageSize], numbers[pageSize:]}
		for _, path := range []string{"/", "/?tag=c%23"} {
			if got := ada.walk(path, titles); !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %q, want %q", path, got, want)
			}
		}
	})
}

// TestRaces runs two servers, each with a DB of its own where the backend allows it.
func TestRaces(t *testing.T) {
	t.Parallel()
	const racers = 12
	testbackend.Each(t, func(t *testing.T, data *testbackend.Data) {
		dbs := []*tyke.DB{data.Open(t), data.Open(t)}
		servers := []server{serve(t, dbs[0]), serve(t, dbs[1])}
		var group sync.WaitGroup

		var winners atomic.Int32
		for i := range racers {
			group.Go(func() {
				own := fmt.Sprint(password, i)
				b := servers[i%2].visitor()
				if r := b.post("/signup", "name", "popular", "password", own); r.StatusCode != http.StatusOK {
					r.is(http.StatusConflict).shows(me)
					return
				}
				winners.Add(1)
				b.post("/login", "name", "popular", "password", own).is(http.StatusOK)
			})
		}
		group.Wait()
		if winners.Load() != 1 {
			t.Errorf("%d got the name", winners.Load())
		}

		ada := servers[0].member("ada")
		question := ada.ask("How?", "")
		form := ada.get(question).find(voteForms)[0]
		for i := range racers {
			b := servers[0].member(fmt.Sprint("fan", i))
			group.Go(func() { b.at(servers[i%2]).post(question, "body", "So.").is(http.StatusOK) })
			for click := range 4 {
				group.Go(func() { b.at(servers[click%2]).post(form).is(http.StatusOK) })
			}
		}
		group.Wait()
		for _, db := range dbs {
			group.Go(func() { runJobs(t, db) })
		}
		group.Wait()

		all := strconv.Itoa(racers)
		ada.get(question).
			shows(votes, slices.Concat([]string{all}, slices.Repeat([]string{"0"}, racers))...).
			shows(leaders, "ada "+all).shows(answerCount, all).shows(unread, all)
		if report, err := posts.Check(t.Context(), dbs[0]); err != nil || report.Problems > 0 {
			t.Errorf("the indexes: %v, %v", report, err)
		}
	})
}
