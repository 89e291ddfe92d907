package main

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

func runJobs(t *testing.T, db *tyke.DB) {
	t.Helper()
	if err := notices.Drain(t.Context(), db, notifier{db}); err != nil {
		t.Error(err)
	}
}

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

func TestBadInputIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	s := serve(t, open(t))
	ada, guest := s.member("ada"), s.visitor()
	question := ada.ask("How?", "")
	notAQuestion := strings.TrimSuffix(ada.post(question, "body", "So.").find(voteForms)[1], "/vote")
	notAQuestion = strings.Replace(notAQuestion, "posts", "questions", 1)

	for _, name := range []string{"", "a", "a b", "a:{b}", "аda", strings.Repeat("a", 21)} {
		guest.post("/signup", "name", name, "password", password).is(http.StatusBadRequest)
	}
	for _, weak := range []string{"short", strings.Repeat("a", 201)} {
		guest.post("/signup", "name", "bob", "password", weak).is(http.StatusBadRequest)
	}
	for _, bad := range [][2]string{
		{"title", " "}, {"title", strings.Repeat("a", 151)}, {"title", "\xff"},
		{"tags", "a b c d e f"}, {"tags", "a/b"}, {"tags", "\xff"}, {"tags", strings.Repeat("a", 25)},
	} {
		ada.post("/ask", "title", "Why?", "body", "Typed.", bad[0], bad[1]).is(http.StatusBadRequest).shows(drafts, "Typed.")
	}
	long := strings.Repeat("🐕", 10_001)
	ada.post(question, "body", long).is(http.StatusBadRequest).shows(drafts, long)
	ada.post(question, "body", "So.", "padding", strings.Repeat("a", maxRequest)).is(http.StatusBadRequest)
	ada.send(http.MethodPost, question, "body=%zz").is(http.StatusBadRequest)

	guest.post("/ask", "title", "Why?", "body", "Typed.").is(http.StatusForbidden).shows(drafts, "Typed.")
	guest.post(question, "body", "Typed.").is(http.StatusForbidden).shows(drafts, "Typed.")
	guest.post("/posts/1/vote").is(http.StatusForbidden)
	guest.get("/inbox").is(http.StatusForbidden)

	for _, path := range []string{notAQuestion, "/questions/99", "/questions/0", "/questions/x", "/questions/99999999999999999999"} {
		ada.get(path).is(http.StatusNotFound)
		ada.post(path, "body", "Typed.").is(http.StatusNotFound).shows(drafts, "Typed.")
	}
	ada.post("/posts/99/vote").is(http.StatusNotFound)
	ada.get("/?after=nonsense").is(http.StatusNotFound)
	ada.get("/web/pages.html").is(http.StatusNotFound)

	if n, err := posts.Len().Do(t.Context(), s.db); n != 2 || err != nil {
		t.Errorf("%d posts are stored, want 2: %v", n, err)
	}
	ada.post(question, "body", long[len("🐕"):]).is(http.StatusOK)
	ada.post(question, "body", strings.Repeat("a\r\n", 5000)).is(http.StatusOK) // a line's end counts once
}

func TestTextStaysText(t *testing.T) {
	t.Parallel()
	const markup = `"></textarea></title><script>alert(1)</script>`
	s := serve(t, open(t))
	ada := s.member("ada")
	question := ada.ask(markup, "")
	answered := s.member("bob").post(question, "body", markup).shows(texts, "Details.", markup)
	runJobs(t, s.db)
	for _, r := range []reply{
		answered,
		ada.get("/").shows(titles, markup),
		ada.get("/inbox"),
		ada.get("/?tag=" + markup),
		ada.post("/ask", "title", markup, "body", markup, "tags", markup).shows(drafts, markup),
		ada.post("/login", "name", markup),
	} {
		if strings.Contains(r.html, "<script") || !strings.Contains(r.html, "&lt;script") {
			t.Errorf("%s:\n%s", r.Request.URL, r.html)
		}
	}
}

func TestFormsOfOtherSitesAreRefused(t *testing.T) {
	t.Parallel()
	ada := serve(t, open(t)).member("ada")
	ada.header.Set("Origin", "https://other.example")
	ada.post("/ask", "title", "How?", "body", "Details.").is(http.StatusForbidden)
	ada.post("/logout").is(http.StatusForbidden)
	ada.get("/").shows(titles).shows(me, "ada")
}

func TestSecretsAreGuarded(t *testing.T) {
	t.Parallel()
	s := serve(t, open(t))
	ada := s.member("ada")
	s.member("bob")
	hashes, err := tyke.Each([]Name{"ada", "bob"}, func(n Name) tyke.Query[Password] { return members(n).Password.Get() }).Do(t.Context(), s.db)
	if err != nil || slices.Equal(hashes[0].Hash, hashes[1].Hash) {
		t.Errorf("one password gave %v, %v", hashes, err)
	}

	ada.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	ada.header.Set("Sec-Fetch-Site", "same-origin")
	var cookie *http.Cookie
	for _, origin := range []string{"https://qa.example", "null", s.url} {
		ada.header.Set("Origin", origin)
		cookie = ada.post("/login", "name", "ada", "password", password).is(http.StatusSeeOther).Cookies()[0]
		if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Secure != (origin != s.url) {
			t.Errorf("from %s: %v", origin, cookie)
		}
	}
	if strings.Contains(login(cookie.Value).Key(), cookie.Value) {
		t.Error("the token is stored")
	}

	kept := s.visitor()
	kept.header.Set("Cookie", cookieName+"="+cookie.Value)
	kept.get("/").shows(me, "ada")
	ada.post("/logout")
	kept.get("/").shows(me)
}

func open(t *testing.T) *tyke.DB { return testbackend.MemorySlots.New(t).Open(t) }
