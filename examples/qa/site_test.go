package main

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/tyketest"
)

func runJobs(t *testing.T, db *tyke.DB) {
	t.Helper()
	if err := tyketest.RunJobs(t, db, notices, notifier{db}); err != nil {
		t.Error(err)
	}
}

func TestSchemaFitsStoredData(t *testing.T) {
	tyketest.CheckSchema(t, "testdata/schema.json", app)
}

func TestLoginsExpire(t *testing.T) {
	t.Parallel()
	s := serve(t, tyketest.Open(t))
	ada := s.member("ada")
	tyketest.Advance(t, s.db, loginLifetime-time.Hour)
	ada.get("/").shows(me, "ada")
	tyketest.Advance(t, s.db, time.Hour)
	ada.get("/").shows(me)
}

func TestGuessingIsSlowed(t *testing.T) {
	t.Parallel()
	s := serve(t, tyketest.Open(t))
	ada, guesser := s.member("ada"), s.visitor()
	for range maxAttempts {
		guesser.post("/login", "name", "ada", "password", "a wrong guess").is(http.StatusForbidden)
	}
	guesser.post("/login", "name", "ada", "password", password).is(http.StatusTooManyRequests)
	ada.post("/login", "name", "ada", "password", password).is(http.StatusOK)
	tyketest.Advance(t, s.db, time.Minute)
	guesser.post("/login", "name", "ada", "password", password).is(http.StatusOK)
}

func TestInboxKeepsTheLatest(t *testing.T) {
	t.Parallel()
	s := serve(t, tyketest.Open(t, tyke.EnforceSlots()))
	ada, bob := s.member("ada"), s.member("bob")
	question := ada.ask("How?", "")
	for i := range inboxSize {
		bob.post(question, "body", strconv.Itoa(i))
	}
	runJobs(t, s.db)
	s.member("eve").post(question, "body", "So.")
	runJobs(t, s.db)
	ada.get("/inbox").shows(senders, append([]string{"eve"}, slices.Repeat([]string{"bob"}, inboxSize-1)...)...)
}

func TestFaultsLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	s := serve(t, tyketest.Open(t))
	ada, bob := s.member("ada"), s.member("bob")
	question := ada.ask("How?", "")
	form := ada.get(question).find(voteForms)[0]

	tyketest.Inject(t, s.db, tyketest.ReplyLost, "voters")
	bob.post(form).is(http.StatusServiceUnavailable)
	bob.post(form).is(http.StatusOK).shows(votes, "1").shows(leaders, "ada 1")

	tyketest.Inject(t, s.db, tyketest.Full, "notices")
	bob.post(question, "body", "So.").is(http.StatusInternalServerError).shows(answerCount, "0").shows(drafts, "So.")
	bob.post(question, "body", "So.").shows(answerCount, "1")

	tyketest.Inject(t, s.db, tyketest.ReplyLost, "Inbox")
	runJobs(t, s.db)
	tyketest.Inject(t, s.db, tyketest.Full, "visitors")
	ada.get("/inbox").is(http.StatusOK).shows(senders, "bob")

	reconnect := tyketest.Disconnect(t, s.db)
	down := bob.post(question, "body", "Typed.").is(http.StatusInternalServerError).shows(drafts, "Typed.")
	if strings.Contains(down.html, "tyke") {
		t.Errorf("the page shows the error:\n%s", down.html)
	}
	reconnect()
	bob.get(question).shows(me, "bob").shows(answerCount, "1")
}

func TestBadInputIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	s := serve(t, tyketest.Open(t))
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
	s := serve(t, tyketest.Open(t))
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
	ada := serve(t, tyketest.Open(t)).member("ada")
	ada.header.Set("Origin", "https://other.example")
	ada.post("/ask", "title", "How?", "body", "Details.").is(http.StatusForbidden)
	ada.post("/logout").is(http.StatusForbidden)
	ada.get("/").shows(titles).shows(me, "ada")
}

func TestSecretsAreGuarded(t *testing.T) {
	t.Parallel()
	s := serve(t, tyketest.Open(t))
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
