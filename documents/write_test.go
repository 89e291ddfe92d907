package documents_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/jobs"
)

func TestLifeOfADocument(t *testing.T) {
	c := program(byEmail, byKarma, byTag)
	everywhere(t, func(s session) {
		s.selects(c, byKarma.Any()) // an empty collection needs no build
		s.equal(s.write(c.Create(User{Email: "Ada", Karma: 5, Tags: []string{"a", "b"}})).ID, 1)
		s.do(c.Insert(User{ID: 2, Email: "bob"}))
		s.refused(tyke.ErrExists, c.Insert(User{ID: 2}))
		s.refused(tyke.ErrExists, c.InsertMany([]User{{ID: 9}, {ID: 9}}))
		s.refused(tyke.ErrInvalid, c.Insert(User{}))
		s.refused(tyke.ErrNotFound, c.Update(9, setKarma(1)))
		s.refused(tyke.ErrNotFound, c.Get(9).Into(new(User)))
		s.refused(tyke.ErrCheckFailed, c.MustExist(9))
		s.refused(tyke.ErrInvalid, c.Update(1, func(u *User) error { u.ID = 9; return nil }))

		s.do(c.Update(1, func(u *User) error { u.Tags[0] = "c"; return nil }))
		s.selects(c, byTag.Is("a"))
		s.selects(c, byTag.Is("c"), 1)
		s.do(c.Merge(2, User{Karma: 7, Email: "ignored"}, "Karma"))
		s.refused(tyke.ErrInvalid, c.Merge(2, User{}, "Karma.Nope"))
		s.do(c.SaveMany([]User{{ID: 1, Email: "lovelace"}, {ID: 3, Email: "ada"}}))
		s.selects(c, everyone, 1, 2, 3)
		s.selects(c, byKarma.Any(), 1, 3, 2)
		s.selects(c, byEmail.In("lovelace", "bob", "nobody", "ada"), 3, 2, 1)
		s.equal(idsOf(ask(s, c.GetMany([]UserID{3, 9, 1}))), []UserID{3, 1})
		s.equal(idsOf(ask(s, tyke.Each([]UserID{2, 1}, c.Get))), []UserID{2, 1})
		s.equal(ask(s, c.GetByKey(c.Key(2))).Email, "bob")
		s.refused(tyke.ErrInvalid, c.GetByKey("app:{others}:2"))
		s.sound(c)

		var deleted int
		s.do(c.DeleteMany([]UserID{1, 2, 3, 3, 9}).Into(&deleted))
		s.equal(deleted, 3)
		s.equal(ask(s, c.Exists(1)), false)
		s.equal(s.keys(), []string{})
	})
}

func TestWritesCompose(t *testing.T) {
	c := program(byEmail, byKarma)
	everywhere(t, func(s session) {
		s.do(c.Create(User{Email: "a"}), c.Create(User{Email: "b"}), c.Insert(User{ID: 50}), c.Expire(2, time.Hour))
		s.refused(documents.ErrDuplicate, c.Insert(User{ID: 7, Email: "c"}), c.Insert(User{ID: 8, Email: "C"}))
		s.refused(documents.ErrDuplicate, c.InsertMany([]User{{ID: 7, Email: "c"}, {ID: 8, Email: "C"}}))
		s.refused(documents.ErrDuplicate, c.SaveMany([]User{{ID: 7, Email: "a"}, {ID: 1, Email: "a"}}))
		s.refused(tyke.ErrExists, c.Insert(User{ID: 7}), c.Insert(User{ID: 7}))
		s.refused(tyke.ErrCheckFailed, c.Insert(User{ID: 7}), c.MustExist(8))
		s.equal(ask(s, c.Exists(7)), false)

		_, err := c.Update(2, setEmail("A")).Do(s.Context(), s.db)
		got, _ := errors.AsType[*documents.DuplicateError](err)
		s.equal(got, &documents.DuplicateError{Index: "email", Key: c.Key(2), Holder: c.Key(1)})

		s.do(c.UpdateMany([]UserID{1, 2}, func(u *User) error { u.Email = map[string]string{"a": "b", "b": "a"}[u.Email]; return nil }))
		s.do(c.Delete(1), c.Insert(User{ID: 1, Email: "z"}), c.Insert(User{ID: 7, Email: "b"}), c.Update(2, setKarma(4)))
		s.selects(c, byEmail.In("a", "b", "z"), 2, 7, 1)

		getOrCreate := func(email string) tyke.Action {
			return tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
				_, err := c.First(byEmail.Is(email)).Do(ctx, r)
				if errors.Is(err, tyke.ErrNotFound) {
					return c.Create(User{Email: email}), nil
				}
				return nil, err
			})
		}
		s.do(getOrCreate("new"), getOrCreate("newer"), getOrCreate("a"))
		s.equal(ask(s, c.Len()), 6)
		s.sound(c)
	})
}

type Mailer interface {
	Welcome(context.Context, UserID) (string, error)
}

func TestADocumentAndItsJobAreOneStep(t *testing.T) {
	app := tyke.NewSchema("{app}")
	c := documents.Define(app, "users", userID, ByEmail, ByKarma)
	mail := tyke.Key[jobs.Queue[Mailer]](app, "mail")
	welcome := jobs.Define(mail, "welcome", Mailer.Welcome)
	signUp := func(u User) tyke.Action {
		return tyke.Transact(func(ctx context.Context, r tyke.Reader) (_ tyke.Op, err error) {
			u.ID, err = c.NextID().Do(ctx, r)
			return tyke.Atomic(c.Insert(u), welcome.Enqueue(u.ID)), err
		})
	}
	everywhere(t, func(s session) {
		s.do(signUp(User{Email: "ada"}))
		s.refused(documents.ErrDuplicate, signUp(User{Email: "Ada"}))
		s.do(signUp(User{Email: "bob"}))
		s.selects(c, everyone, 1, 3)
		s.equal(ask(s, mail.Counts()).Ready, 2)
	})
}

func TestRacingInsertsHaveOneWinner(t *testing.T) {
	t.Parallel()
	c := program(byEmail, byKarma)
	testbackend.Each(t, func(t *testing.T, data *testbackend.Data) {
		dbs := []*tyke.DB{data.Open(t), data.Open(t), data.Open(t), data.Open(t)}
		errs, start := make([]error, 100), make(chan struct{})
		var racers sync.WaitGroup
		for i := range errs {
			racers.Go(func() {
				<-start
				_, errs[i] = c.Insert(User{ID: UserID(i + 1), Email: "ada"}).Do(t.Context(), dbs[i%len(dbs)])
			})
		}
		close(start)
		racers.Wait()
		s, winner := session{t, dbs[0]}, UserID(slices.Index(errs, nil)+1)
		s.equal(slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, documents.ErrDuplicate) }), []error{nil})
		s.selects(c, everyone, winner)
		s.selects(c, byEmail.Is("ada"), winner)
		s.sound(c)
	})
}

func TestWritesKeepUnknownFieldsAndTheDeadline(t *testing.T) {
	c := program(byKarma, documents.TTL[User](time.Hour))
	everywhere(t, func(s session) {
		s.do(c.Insert(User{ID: 1}), rawUser(1).At("Newer").Set("kept"), c.Expire(1, time.Minute))
		s.do(c.Update(1, setKarma(1)))
		s.do(c.Save(User{ID: 1, Karma: 2}))
		s.equal(ask(s, rawUser(1).At("Newer").Get()), "kept")
		s.equal(ask(s, c.TTL(1)) <= time.Minute, true)
	})
}

func TestMaintainedFields(t *testing.T) {
	s := inMemory(t)
	errRefused := errors.New("refused")
	posts := definePosts(documents.Validate(func(p Post) error {
		if p.Version == 0 || p.Created.IsZero() || p.Title == "bad" {
			return errRefused
		}
		return nil
	}))
	as := func(author string, c tyke.Command[Post]) Post {
		p, err := c.Do(context.WithValue(t.Context(), authorKey{}, author), s.db)
		s.ok(err)
		return p
	}
	first := as("ada", posts.Create(Post{Title: "a"}))
	s.equal(first.ID.Version(), uuid.Version(7))
	second := as("bob", posts.Save(Post{ID: first.ID, Version: 1, Author: "forged"}))
	s.equal([]any{second.Version, second.Author, second.Editor, second.Created.Equal(first.Created), second.Updated.After(first.Updated)}, "[2 ada bob true true]")
	s.refused(documents.ErrStale, posts.Save(first))
	s.refused(documents.ErrStale, posts.Merge(first.ID, first, "Title", "Version"))
	s.refused(errRefused, posts.Merge(first.ID, Post{Title: "bad"}, "Title"))
	s.equal(ask(s, posts.Get(first.ID)), second)

	s.equal(as("", posts.Merge(first.ID, Post{Place: &Place{"Paris", "Rivoli"}}, "Place.City")).Place, &Place{City: "Paris"})
	s.equal(as("", posts.Merge(first.ID, Post{}, "Place.City")).Place, &Place{})
	s.do(posts.Delete(first.ID))
	s.refused(documents.ErrStale, posts.Save(second))
}

func TestIDs(t *testing.T) {
	s := inMemory(t)
	c := program()
	s.do(c.InsertMany(crowd(500)))
	if id := s.write(c.Create(User{})).ID; id <= 500 || id > 1100 {
		t.Errorf("after 500 given ids, Create made %d", id)
	}
	own := program(documents.IDs[User](func(context.Context) (UserID, error) { return -4, nil }))
	s.equal(s.write(own.Create(User{})).ID, -4)
	s.refused(tyke.ErrExists, own.Create(User{}))
}

func TestCreatePassesAnIDThatIsTakenAfterItWasDrawn(t *testing.T) {
	c := program()
	everywhere(t, func(s session) {
		s.do(c.InsertMany(crowd(2)), c.Create(User{}))
		s.selects(c, everyone, 1, 2, 3)
	})
}

func TestMapDocuments(t *testing.T) {
	s := inMemory(t)
	byKind := documents.Ordered("kind", func(m map[string]any) string { return fmt.Sprint(m["kind"]) })
	events := documents.DefineMap[string](tyke.NewSchema("app"), "events", "id", byKind)
	given, odd := map[string]any{"kind": "click", "x": 1}, "a:{b}\x00\x03\xff"
	created, err := events.Create(given).Do(t.Context(), s.db)
	s.ok(err)
	s.equal([]any{len(given), uuid.Validate(created["id"].(string))}, "[2 <nil>]")
	s.do(events.Insert(map[string]any{"id": odd, "kind": "click", "x": 1}))
	s.do(events.Merge(odd, map[string]any{"kind": "drag", "y": 2}, "kind", "x"))
	s.equal(ask(s, events.First(byKind.Prefix("dr"))), map[string]any{"id": odd, "kind": "drag"})
	s.refused(tyke.ErrInvalid, events.Insert(map[string]any{"id": 7}))
	s.refused(tyke.ErrInvalid, events.Insert(nil))
}

//tykevet:ignore the mistakes must panic too
func TestDeclarationsThatPanic(t *testing.T) {
	t.Parallel()
	for want, declare := range map[string]func(){
		"unique across partitions": func() { program(byEmail, documents.Partitions[User](2)) },
		"0 partitions":             func() { program(documents.Partitions[User](0)) },
		"two indexes":              func() { program(byKarma, byKarma) },
		"not positive":             func() { program(documents.TTL[User](0)) },
		"does not return":          func() { program(documents.IDs[User](func(context.Context) (string, error) { return "", nil })) },
		"has no order":             func() { documents.Ordered("tags", func(u User) []string { return u.Tags }) },
		"a name takes":             func() { documents.Ordered("a.b", func(u User) int { return u.Karma }) },
		"needs a placeholder":      func() { documents.DefinePer[string](tyke.NewSchema("app"), "users", userID) },
		"needs DefinePer":          func() { documents.Define(tyke.NewSchema("app"), "users:<team>", userID) },
		"behind a pointer": func() {
			definePosts(documents.CreatedBy(func(p *Post) *string { return &p.Place.City }, author))
		},
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got the panic %q, want one with %q", got, want)
				}
			}()
			declare()
		}()
	}
}

func definePosts(more documents.Option[Post]) documents.Collection[uuid.UUID, Post] {
	return documents.Define(tyke.NewSchema("app"), "posts", func(p *Post) *uuid.UUID { return &p.ID }, more,
		documents.Version(func(p *Post) *int { return &p.Version }),
		documents.Created(func(p *Post) *time.Time { return &p.Created }),
		documents.Updated(func(p *Post) *time.Time { return &p.Updated }),
		documents.CreatedBy(func(p *Post) *string { return &p.Author }, author),
		documents.UpdatedBy(func(p *Post) *string { return &p.Editor }, author))
}

type Post struct {
	ID               uuid.UUID
	Title            string
	Place            *Place
	Version          int
	Created, Updated time.Time
	Author, Editor   string
}

type Place struct{ City, Street string }

type authorKey struct{}

func author(ctx context.Context) string {
	name, _ := ctx.Value(authorKey{}).(string)
	return name
}
