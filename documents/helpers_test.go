package documents_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/internal/durability"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

func TestMain(m *testing.M) {
	durability.ServeChild()
	m.Run()
}

type (
	users  = documents.Collection[UserID, User]
	filter = documents.Filter[User]
	option = documents.Option[User]
)

type cityKarma struct {
	City  string
	Karma int
}

var (
	byEmail = documents.Unique("email", func(u User) string { return strings.ToLower(u.Email) }).Where(func(u User) bool { return u.Email != "" })
	byKarma = documents.Ordered("karma", func(u User) int { return u.Karma })
	byTag   = documents.OrderedEach("tag", func(u User) []string { return u.Tags })
	byPlace = documents.Ordered("place", func(u User) cityKarma { return cityKarma{u.City, u.Karma} }).Where(func(u User) bool { return u.City != "" })

	everyone = documents.Any[User]()
	longAgo  = time.Unix(1, 0)
)

// program declares the users as one version of a program would.
func program(options ...option) users {
	return documents.Define(tyke.NewSchema("app"), "users", userID, options...)
}

func userID(u *User) *UserID { return &u.ID }

// raw reaches the keys of a program's users behind its back.
var (
	rawSchema  = tyke.NewSchema("app")
	rawUser    = tyke.Key1[UserID, tyke.Hash[string, string]](rawSchema, "{users}:<id>")
	rawIndex   = tyke.Key1[string, tyke.SortedSet[string]](rawSchema, "{users}:index:<name>")
	rawUnique  = tyke.Key1[string, tyke.Hash[string, string]](rawSchema, "{users}:unique:<name>")
	rawEntries = tyke.Key[tyke.Hash[string, string]](rawSchema, "{users}:meta:entries")
	rawKeys    = tyke.Key1[string, tyke.Value[string]](tyke.NewSchema("app"), "{users}:<rest...>")
)

// A session runs operations, and ends the test if one fails.
type session struct {
	*testing.T
	db *tyke.DB
}

func everywhere(t *testing.T, test func(s session)) {
	t.Parallel()
	testbackend.Each(t, func(t *testing.T, data *testbackend.Data) { test(session{t, data.Open(t)}) })
}

func inMemory(t *testing.T) session {
	t.Parallel()
	return session{t, testbackend.MemorySlots.New(t).Open(t)}
}

func (s session) do(ops ...tyke.Op) {
	s.Helper()
	s.ok(tyke.Atomic(ops...).Do(s.Context(), s.db))
}

func (s session) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// refused fails the test unless the step ends in want.
func (s session) refused(want error, ops ...tyke.Op) {
	s.Helper()
	if err := tyke.Atomic(ops...).Do(s.Context(), s.db); !errors.Is(err, want) {
		s.Fatalf("got the error %v, want %v", err, want)
	}
}

func ask[T any](s session, q tyke.Query[T]) T {
	s.Helper()
	v, err := q.Do(s.Context(), s.db)
	s.ok(err)
	return v
}

func (s session) write(c tyke.Command[User]) User {
	s.Helper()
	u, err := c.Do(s.Context(), s.db)
	s.ok(err)
	return u
}

func (s session) equal(got, want any) {
	s.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Fatalf("got %v, want %v", got, want)
	}
}

// selects fails the test unless every way to query f gives the ids, in that order.
func (s session) selects(c users, f filter, want ...UserID) {
	s.Helper()
	s.equal(ask(s, c.Count(f)), len(want))
	size := max(2, len(want)/3)
	s.equal(idsOf(s.walk(c, f, size)), want)
	var numbered []User
	for number := 1; number <= len(want)/size+2; number++ {
		numbered = append(numbered, ask(s, c.PageAt(f, number, size)).Items...)
	}
	s.equal(idsOf(numbered), want)
	backwards := idsOf(s.walk(c, f.Desc(), size+1))
	slices.Reverse(backwards)
	s.equal(backwards, want)
	s.equal(ask(s, c.First(f).Or(User{})).ID, append(want[:len(want):len(want)], 0)[0])
}

func (s session) walk(c users, f filter, size int) (all []User) {
	s.Helper()
	for cursor, more := "", true; more; more = cursor != "" {
		page := ask(s, c.Page(f, cursor, size))
		if all, cursor = append(all, page.Items...), page.Next; cursor != "" && len(page.Items) != size {
			s.Fatalf("a page before the last has %d of %d documents", len(page.Items), size)
		}
	}
	return all
}

func (s session) sound(c users) {
	s.Helper()
	report, err := c.Check(s.Context(), s.db)
	if s.ok(err); report.Problems > 0 {
		s.Fatalf("Check found %v", report)
	}
}

func (s session) awaitExpiry(c users, ids ...UserID) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); len(ask(s, c.GetMany(ids))) > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatal("the documents did not expire")
		}
	}
}

// keys lists what is stored of the users, apart from the sequence and the signatures.
func (s session) keys() (names []string) {
	s.Helper()
	for name, err := range rawKeys.Scan(s.Context(), s.db) {
		if s.ok(err); name != "meta:ids" && name != "meta:signatures" {
			names = append(names, name)
		}
	}
	return names
}

func idsOf(all []User) (ids []UserID) {
	for _, u := range all {
		ids = append(ids, u.ID)
	}
	return ids
}

// crowd returns users with the ids from 1 to n, each with that karma.
func crowd(n int) []User {
	all := make([]User, n)
	for i := range all {
		all[i] = User{ID: UserID(i + 1), Email: fmt.Sprint("u", i+1), Karma: i + 1}
	}
	return all
}

func setKarma(n int) func(*User) error {
	return func(u *User) error { u.Karma = n; return nil }
}

func setEmail(email string) func(*User) error {
	return func(u *User) error { u.Email = email; return nil }
}

func soaking() bool { return os.Getenv("TYKE_SOAK") != "" }
