package main

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"html/template"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
)

const (
	cookieName = "qa_login"
	maxRequest = 128 << 10 // bytes in a body: the longest post, percent-encoded
)

var (
	//go:embed web
	web       embed.FS
	templates = template.Must(template.ParseFS(web, "web/*.html"))
)

// A refusal is an error that is meant for the visitor.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

var (
	errNotFound  = refusal{http.StatusNotFound, "There is no such page."}
	errLoggedOut = refusal{http.StatusForbidden, "Please log in first."}
	errBadForm   = refusal{http.StatusBadRequest, "The form is damaged, or too large."}
)

type site struct{ db *tyke.DB }

func (s site) handler() http.Handler {
	var (
		home     = page{"home", s.loadQuestions}
		question = page{"question", s.loadQuestion}
		inbox    = page{"inbox", s.loadInbox}
		ask      = page{template: "ask"}
		signUp   = page{template: "signup"}
		logIn    = page{template: "login"}
	)
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", s.show(home))
	mux.Handle("GET /questions/{id}", s.show(question))
	mux.Handle("GET /inbox", s.show(inbox))
	mux.Handle("GET /ask", s.show(ask))
	mux.Handle("GET /signup", s.show(signUp))
	mux.Handle("GET /login", s.show(logIn))
	mux.Handle("POST /questions/{id}", s.submit(s.answer, question))
	mux.Handle("POST /posts/{id}/vote", s.submit(s.vote, blank))
	mux.Handle("POST /ask", s.submit(s.ask, ask))
	mux.Handle("POST /signup", s.submit(s.signUp, signUp))
	mux.Handle("POST /login", s.submit(s.logIn, logIn))
	mux.Handle("POST /logout", s.submit(s.logOut, blank))
	mux.Handle("GET /web/style.css", http.FileServerFS(web))

	var h http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "private, no-cache")
		mux.ServeHTTP(w, r)
	})
	h = http.TimeoutHandler(h, 20*time.Second, "The site is too busy.")
	h = http.MaxBytesHandler(h, maxRequest)
	return http.NewCrossOriginProtection().Handler(h)
}

// A page is a template, and what loads its part of the view, if anything.
type page struct {
	template string
	load     func(*http.Request, *view) error
}

var blank = page{template: "blank"}

// A view is what a template sees.
type view struct {
	Me       Name // empty unless logged in
	Unread   int
	Leaders  []tyke.Scored[Name]
	Visitors int
	Problem  string
	Form     url.Values // as it was sent, so that a refusal loses no typing

	Tag      string
	Question shownPost
	Posts    []shownPost
	Next     string // the cursor of the posts that follow
	Notices  []Notice
}

// A form acts on what was posted, and returns where to go next.
type form func(w http.ResponseWriter, r *http.Request, me Name) (next string, err error)

func (s site) show(p page) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { s.render(w, r, p, nil) }
}

// submit runs a form. If that fails, it shows the page with the reason.
func (s site) submit(f form, p page) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		next := ""
		me, err := s.whoIs(r)
		if r.ParseForm() != nil {
			err = errBadForm
		}
		if err == nil {
			next, err = f(w, r, me)
		}
		if err != nil {
			s.render(w, r, p, err)
			return
		}
		http.Redirect(w, r, next, http.StatusSeeOther)
	}
}

func (s site) render(w http.ResponseWriter, r *http.Request, p page, problem error) {
	v := view{Form: r.PostForm}
	if err := s.load(r, p, &v); err != nil {
		p, problem = blank, cmp.Or(problem, err)
	}
	status := http.StatusOK
	if problem != nil {
		why := explain(r, problem)
		status, v.Problem = why.status, why.text
	}
	var html bytes.Buffer
	if err := templates.ExecuteTemplate(&html, p.template, v); err != nil {
		http.Error(w, explain(r, err).text, http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = html.WriteTo(w) // fails only if the visitor has left
}

// load fills in what every page shows, and then the page's own part.
func (s site) load(r *http.Request, p page, v *view) (err error) {
	if v.Me, err = s.whoIs(r); err != nil {
		return err
	}
	today := visitors(time.Now().UTC().Format(time.DateOnly))
	err = tyke.Pipeline( // one round trip, in which each part stands alone
		today.Add(cmp.Or(string(v.Me), address(r))).Catch(func(err error) error {
			slog.Warn("a visit was not counted", "error", err)
			return nil // a full server can still show the page
		}),
		today.Count().Into(&v.Visitors),
		karma.RangeScored(tyke.Top(10)).Into(&v.Leaders),
		members(v.Me).Unread.Get().Into(&v.Unread),
	).Do(r.Context(), s.db)
	if err != nil || p.load == nil {
		return err
	}
	return p.load(r, v)
}

// whoIs returns the member who is logged in, or the empty name.
func (s site) whoIs(r *http.Request) (Name, error) {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return "", nil
	}
	return login(cookie.Value).Get().Or("").Do(r.Context(), s.db)
}

// address returns the visitor's IP address. Behind a proxy, read the header that it sets.
func address(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}

// explain says what the visitor may know of an error, and logs an unexpected one.
func explain(r *http.Request, err error) refusal {
	if why, ok := errors.AsType[refusal](err); ok {
		return why
	}
	if errors.Is(err, tyke.ErrNotFound) || errors.Is(err, documents.ErrCursor) {
		return errNotFound
	}
	slog.Error("request failed", "route", r.Pattern, "error", err)
	if r.Method == http.MethodPost && errors.Is(err, tyke.ErrOutcomeUnknown) {
		return refusal{http.StatusServiceUnavailable, "That may not have been saved. Please look before you send it again."}
	}
	return refusal{http.StatusInternalServerError, "Something went wrong. Please try again."}
}
