package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tyke-kv/tyke"
)

var (
	validName = regexp.MustCompile(`^[a-z0-9_]{2,20}$`)
	validTag  = regexp.MustCompile(`^[\pL\pM\pN+#.-]{1,24}$`)

	errName     = refusal{http.StatusBadRequest, "A name has 2 to 20 of a-z, 0-9 and _."}
	errTags     = refusal{http.StatusBadRequest, "Give at most 5 tags, each of up to 24 letters, digits and + # . -"}
	errPassword = refusal{http.StatusForbidden, "The name or the password is wrong."}
)

func (s site) signUp(w http.ResponseWriter, r *http.Request, _ Name) (string, error) {
	name, text, err := s.credentials(r)
	if err != nil {
		return "", err
	}
	password, err := newPassword(text)
	if err != nil {
		return "", err
	}
	return "/", s.startLogin(w, r, name, register(name, password))
}

func (s site) logIn(w http.ResponseWriter, r *http.Request, _ Name) (string, error) {
	name, text, err := s.credentials(r)
	if err != nil {
		return "", err
	}
	password, err := members(name).Password.Get().Do(r.Context(), s.db)
	if errors.Is(err, tyke.ErrNotFound) || err == nil && !password.matches(text) {
		return "", errPassword
	}
	if err != nil {
		return "", err
	}
	return "/", s.startLogin(w, r, name, nil)
}

func (s site) logOut(w http.ResponseWriter, r *http.Request, _ Name) (string, error) {
	if cookie, err := r.Cookie(cookieName); err == nil {
		if _, err := login(cookie.Value).Delete().Do(r.Context(), s.db); err != nil {
			return "", err
		}
	}
	setCookie(w, r, "", -1)
	return "/", nil
}

func (s site) ask(_ http.ResponseWriter, r *http.Request, me Name) (string, error) {
	title, titleErr := textField(r, "title", 150)
	body, bodyErr := textField(r, "body", 10_000)
	tags, tagsErr := tagsField(r)
	if err := cmp.Or(mustBeMember(me), titleErr, bodyErr, tagsErr); err != nil {
		return "", err
	}
	question, err := posts.Create(Post{Author: me, Title: title, Body: body, Tags: tags}).Do(r.Context(), s.db)
	return fmt.Sprint("/questions/", question.ID), err
}

func (s site) answer(_ http.ResponseWriter, r *http.Request, me Name) (string, error) {
	body, err := textField(r, "body", 10_000)
	if err := cmp.Or(mustBeMember(me), err); err != nil {
		return "", err
	}
	id := postID(r)
	return fmt.Sprint("/questions/", id), answer(Post{Parent: id, Author: me, Body: body}).Do(r.Context(), s.db)
}

func (s site) vote(_ http.ResponseWriter, r *http.Request, me Name) (string, error) {
	if err := mustBeMember(me); err != nil {
		return "", err
	}
	post, err := vote(postID(r), me).Do(r.Context(), s.db)
	return fmt.Sprintf("/questions/%d#post-%d", cmp.Or(post.Parent, post.ID), post.ID), err
}

// credentials reads a name and a password, and counts the attempt.
func (s site) credentials(r *http.Request) (Name, string, error) {
	name := strings.ToLower(strings.TrimSpace(r.PostForm.Get("name")))
	if !validName.MatchString(name) {
		return "", "", errName
	}
	password := r.PostForm.Get("password")
	if err := checkLength("password", password, 8, 200); err != nil {
		return "", "", err
	}
	return Name(name), password, attempt(address(r)).Do(r.Context(), s.db)
}

// startLogin logs a member in, in one step with first, which may be nil.
func (s site) startLogin(w http.ResponseWriter, r *http.Request, name Name, first tyke.Op) error {
	token := rand.Text()
	if err := tyke.Atomic(first, login(token).Set(name)).Do(r.Context(), s.db); err != nil {
		return err
	}
	setCookie(w, r, token, int(loginLifetime.Seconds()))
	return nil
}

func setCookie(w http.ResponseWriter, r *http.Request, token string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: token, Path: "/", MaxAge: seconds,
		HttpOnly: true, SameSite: http.SameSiteLaxMode,
		// A browser that came by plain HTTP may drop a secure cookie. Origin
		// tells how it came, even through a proxy.
		Secure: !strings.HasPrefix(r.Header.Get("Origin"), "http://"),
	})
}

func mustBeMember(me Name) error {
	if me == "" {
		return errLoggedOut
	}
	return nil
}

func textField(r *http.Request, field string, most int) (string, error) {
	text := strings.TrimSpace(strings.ReplaceAll(r.PostForm.Get(field), "\r\n", "\n"))
	return text, checkLength(field, text, 1, most)
}

func checkLength(field, text string, least, most int) error {
	if n := utf8.RuneCountInString(text); n < least || n > most || !utf8.ValidString(text) {
		return refusal{http.StatusBadRequest, fmt.Sprintf("The %s needs %d to %d characters.", field, least, most)}
	}
	return nil
}

func tagsField(r *http.Request) ([]string, error) {
	tags := strings.Fields(strings.ToLower(strings.ReplaceAll(r.PostForm.Get("tags"), ",", " ")))
	slices.Sort(tags)
	tags = slices.Compact(tags)
	if len(tags) > 5 || slices.ContainsFunc(tags, func(tag string) bool { return !validTag.MatchString(tag) }) {
		return nil, errTags
	}
	return tags, nil
}
