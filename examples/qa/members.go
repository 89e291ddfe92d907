package main

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"

	"github.com/tyke-kv/tyke"
)

const maxAttempts = 10 // at signing up or logging in, per address and minute

var (
	errTaken    = refusal{http.StatusConflict, "That name is taken."}
	errAttempts = refusal{http.StatusTooManyRequests, "Too many attempts. Try again in a minute."}
)

// register creates a member. Of those who race for one name, one gets it.
func register(name Name, password Password) tyke.Action {
	return tyke.Atomic(
		members(name).MustNotExist().Else(errTaken),
		members(name).Password.Set(password),
	)
}

// attempt counts a try at a password, unless there have been too many.
func attempt(address string) tyke.Action {
	return tyke.Atomic(
		attempts(address).AtMost(maxAttempts-1).Else(errAttempts),
		attempts(address).Incr(1),
	)
}

// login returns the key for a cookie's token. It is named by a digest, so that no
// backup or error message holds a token.
func login(token string) tyke.Value[Name] {
	return logins(fmt.Sprintf("%x", sha256.Sum256([]byte(token))))
}

// hashRounds applies to new passwords. Each keeps its own count, so this can rise.
var hashRounds = 600_000

func newPassword(text string) (p Password, err error) {
	p = Password{Rounds: hashRounds, Salt: rand.Text()}
	p.Hash, err = p.derive(text)
	return p, err
}

func (p Password) matches(text string) bool {
	hash, err := p.derive(text)
	return err == nil && subtle.ConstantTimeCompare(hash, p.Hash) == 1
}

func (p Password) derive(text string) ([]byte, error) {
	return pbkdf2.Key(sha256.New, text, []byte(p.Salt), p.Rounds, sha256.Size)
}
