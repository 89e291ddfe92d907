package main

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tyke-kv/tyke"
)

const password = "correct horse"

// A server is a running site.
type server struct {
	t   *testing.T
	url string
	db  *tyke.DB
}

// serve starts the site on db. Its browsers each seem to have an address of their own.
func serve(t *testing.T, db *tyke.DB) server {
	handler := site{db}.handler()
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.RemoteAddr = r.Header.Get("Test-Address")
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(s.Close)
	return server{t, s.URL, db}
}

// A browser keeps cookies and follows redirections. It is safe for concurrent use.
type browser struct {
	server
	client *http.Client
	header http.Header
}

var browsers atomic.Int32

func (s server) visitor() browser {
	jar, _ := cookiejar.New(nil)
	address := fmt.Sprintf("[2001:db8::%x]:1", browsers.Add(1))
	return browser{s, &http.Client{Jar: jar}, http.Header{"Origin": {s.url}, "Test-Address": {address}}}
}

func (s server) member(name string) browser {
	s.t.Helper()
	b := s.visitor()
	b.post("/signup", "name", name, "password", password).is(http.StatusOK)
	return b
}

// at returns the same browser, pointed at another server.
func (b browser) at(s server) browser {
	b.server, b.header = s, b.header.Clone()
	b.header.Set("Origin", s.url)
	return b
}

// ask posts a question, and returns its path.
func (b browser) ask(title, tags string) string {
	b.t.Helper()
	return b.post("/ask", "title", title, "body", "Details.", "tags", tags).is(http.StatusOK).Request.URL.Path
}

func (b browser) get(path string) reply { return b.send(http.MethodGet, path, "") }

// post sends a form of names and values.
func (b browser) post(path string, fields ...string) reply {
	form := url.Values{}
	for pair := range slices.Chunk(fields, 2) {
		form.Set(pair[0], pair[1])
	}
	return b.send(http.MethodPost, path, form.Encode())
}

func (b browser) send(method, path, body string) reply {
	request, err := http.NewRequestWithContext(b.t.Context(), method, b.url+path, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	request.Header = b.header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := b.client.Do(request)
	if err != nil {
		return reply{b.t, &http.Response{Request: request}, err.Error()}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		b.t.Error(err)
	}
	return reply{b.t, response, string(text)}
}

type reply struct {
	t *testing.T
	*http.Response
	html string
}

func (r reply) is(status int) reply {
	r.t.Helper()
	if r.StatusCode != status {
		r.t.Errorf("%s: status %d, want %d:\n%s", r.Request.URL, r.StatusCode, status, r.html)
	}
	return r
}

// These find the parts of a page.
var (
	me           = regexp.MustCompile(`<nav>\s*<b>(.*?)</b>`)
	unread       = regexp.MustCompile(`Inbox <span class="badge">(\d+)`)
	titles       = regexp.MustCompile(`class="title"[^>]*>(.*?)</a>`)
	texts        = regexp.MustCompile(`(?s)class="text">(.*?)</p>`)
	drafts       = regexp.MustCompile(`(?s)<textarea[^>]*>(.*?)</textarea>`)
	tagLinks     = regexp.MustCompile(`class="tag" href="(.*?)"`)
	votes        = regexp.MustCompile(`class="votes">(\d+)`)
	voteForms    = regexp.MustCompile(`action="(/posts/\d+/vote)"`)
	answerCount  = regexp.MustCompile(`class="answers">(\d+)`)
	leaders      = regexp.MustCompile(`class="leader">(.*?)</b>`)
	visitorCount = regexp.MustCompile(`class="visitors">(\d+)`)
	senders      = regexp.MustCompile(`class="from">(.*?)</b>`)
	nextLink     = regexp.MustCompile(`rel="next" href="(.*?)"`)
)

func (r reply) find(part *regexp.Regexp) (found []string) {
	for _, match := range part.FindAllStringSubmatch(r.html, -1) {
		found = append(found, html.UnescapeString(strings.ReplaceAll(match[1], "<b>", "")))
	}
	return found
}

func (r reply) shows(part *regexp.Regexp, want ...string) reply {
	r.t.Helper()
	if got := r.find(part); !slices.Equal(got, want) {
		r.t.Errorf("%s: %s finds %q, want %q", r.Request.URL, part, got, want)
	}
	return r
}

// walk follows the links from page to page, and returns a part of each.
func (b browser) walk(path string, part *regexp.Regexp) (pages [][]string) {
	b.t.Helper()
	for next := []string{path}; len(next) > 0; {
		page := b.get(next[0]).is(http.StatusOK)
		pages, next = append(pages, page.find(part)), page.find(nextLink)
	}
	return pages
}
