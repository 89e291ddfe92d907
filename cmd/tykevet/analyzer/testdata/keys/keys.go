// Package keys declares what the other packages use, so they know it through facts.
package keys

import (
	"context"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/jobs"
	"github.com/tyke-kv/tyke/locks"
	"github.com/tyke-kv/tyke/objects"
)

type User struct{ ID, Karma int }

type Visitor struct {
	tyke.Composite
	Clicks tyke.Number[int]
}

// Audit is a method that leaves its receiver's instance.
func (Visitor) Audit() tyke.Op { return Views.Incr(1) }

type Question struct {
	objects.Identity[int64]
	Title tyke.Value[string]
}

type Mailer interface {
	Welcome(context.Context, int) error
}

var (
	App       = tyke.NewSchema("app")
	Views     = tyke.Key[tyke.Number[int]](App, "views")
	Names     = tyke.Key[tyke.Set[string]](App, "names")
	IDs       = tyke.Key[tyke.Sequence](App, "ids")
	Profile   = tyke.Key1[int, tyke.Record[User]](App, "profile:<id>")
	Karma     = tyke.NumberField(func(u *User) *int { return &u.Karma })
	Lock      = tyke.Key[locks.Mutex](App, "lock")
	Users     = documents.Define(App, "users", func(u *User) *int { return &u.ID })
	Questions = objects.Define[int64, Question](App, "question")
	Mail      = tyke.Key[jobs.Queue[Mailer]](App, "mail")
	Welcome   = jobs.DefineAction(Mail, "welcome", Mailer.Welcome)

	Cache    = tyke.NewSchema("cache", tyke.Instance("cache"))
	Hits     = tyke.Key[tyke.Number[int]](Cache, "hits")
	Online   = tyke.Key[tyke.Set[string]](Cache, "online")
	Token    = tyke.Key1[string, tyke.Value[int]](Cache, "token:<token>")
	Votes    = tyke.Key[tyke.Counters[string, int]](Cache, "votes")
	Visitors = tyke.Key1[int, Visitor](Cache, "visitor:<id>")
	Bulk     = tyke.Key[jobs.Queue[Mailer]](Cache, "bulk")

	Replaced = Hits
)

func init() { Replaced = Views }

func Claim(name string) tyke.Action {
	return tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
		if _, err := Names.Contains(name).Do(ctx, r); err != nil {
			return nil, err
		}
		return Names.Add(name), nil
	})
}

func Count[T any](T) tyke.Op { return Views.Incr(1) }

func Either(cached bool) tyke.Op {
	if cached {
		return Hits.Incr(1)
	}
	return Views.Incr(1)
}
