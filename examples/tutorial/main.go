// Tutorial is the link shortener that docs/tutorial.md builds, a function for each
// section. It runs in memory, or on the URL given as its argument.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/jobs"
	_ "github.com/tyke-kv/tyke/store/bolt"
	_ "github.com/tyke-kv/tyke/store/postgres"
)

func main() {
	url := "mem:"
	if len(os.Args) > 1 {
		url = os.Args[1]
	}
	run(url)
}

func run(url string) {
	ctx := context.Background()
	db, err := tyke.Open(ctx, url)
	check(err)
	defer db.Close()

	counter(ctx, db)
	values(ctx, db)
	steps(ctx, db)
	transaction(ctx, db)
	collection(ctx, db)
	job(ctx, db)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

var (
	app    = tyke.NewSchema("{short}")
	Clicks = tyke.Key[tyke.Number[int64]](app, "clicks")
)

func counter(ctx context.Context, db *tyke.DB) {
	fmt.Println(Clicks.Incr(1).Do(ctx, db)) // 1 <nil>
}

type Code string

var Target = tyke.Key1[Code, tyke.Value[string]](app, "target:<code>")

func values(ctx context.Context, db *tyke.DB) {
	check(Target("go").Set("https://go.dev").Do(ctx, db))
	fmt.Println(Target("go").Get().Do(ctx, db))           // https://go.dev <nil>
	fmt.Println(Target("nope").Get().Or("/").Do(ctx, db)) // / <nil>
}

var ErrTaken = errors.New("the code is taken")

func Shorten(code Code, url string) tyke.Action {
	return tyke.Atomic(Target(code).MustNotExist().Else(ErrTaken), Target(code).Set(url))
}

var (
	Popular = tyke.Key[tyke.SortedSet[Code]](app, "popular", tyke.TTL(24*time.Hour))

	ErrNoLink = errors.New("no such link")
)

func Follow(code Code) tyke.Command[string] {
	return tyke.Collect(func(url *string) []tyke.Op {
		return []tyke.Op{
			Target(code).MustExist().Else(ErrNoLink),
			Target(code).Get().Into(url),
			Clicks.Incr(1),
			Popular.Incr(code, 1),
		}
	})
}

func steps(ctx context.Context, db *tyke.DB) {
	fmt.Println(Follow("go").Do(ctx, db)) // https://go.dev <nil>
	_, err := Follow("nope").Do(ctx, db)
	fmt.Println(errors.Is(err, ErrNoLink))                     // true
	fmt.Println(Popular.RangeScored(tyke.Top(10)).Do(ctx, db)) // [{go 1}] <nil>
}

func Alias(alias, code Code) tyke.Action {
	return tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
		url, err := Target(code).Get().Do(ctx, r)
		return Shorten(alias, url), err
	})
}

func transaction(ctx context.Context, db *tyke.DB) {
	check(Alias("golang", "go").Do(ctx, db))
	fmt.Println(Follow("golang").Do(ctx, db)) // https://go.dev <nil>
}

type Link struct {
	Code  Code
	Owner string
	Title string
}

var (
	ByOwner = documents.Ordered("owner", func(l Link) string { return l.Owner })
	Links   = documents.Define(app, "links", func(l *Link) *Code { return &l.Code }, ByOwner)
)

func Add(owner string, code Code, url string) tyke.Action {
	return tyke.Atomic(Shorten(code, url), Links.Insert(Link{Code: code, Owner: owner}))
}

func collection(ctx context.Context, db *tyke.DB) {
	check(Add("ada", "blog", "https://go.dev/blog").Do(ctx, db))
	page, err := Links.Page(ByOwner.Is("ada"), "", 20).Do(ctx, db)
	fmt.Println(page.Items, err) // [{blog ada }] <nil>
}

type Titler struct{ db *tyke.DB }

var (
	Titles    = tyke.Key[jobs.Queue[Titler]](app, "titles")
	FindTitle = jobs.DefineAction(Titles, "find", Titler.Find)
)

func (t Titler) Find(ctx context.Context, code Code) error {
	url, err := Target(code).Get().Do(ctx, t.db)
	if err != nil {
		return err // the job is retried
	}
	title := strings.TrimPrefix(url, "https://") // a real one would fetch the page
	return jobs.OnSuccess(ctx, Links.Update(code, func(l *Link) error {
		l.Title = title
		return nil
	}))
}

func job(ctx context.Context, db *tyke.DB) {
	check(tyke.Atomic(Add("ada", "spec", "https://go.dev/ref/spec"), FindTitle.Enqueue("spec")).Do(ctx, db))
	check(Titles.Drain(ctx, db, Titler{db}))
	fmt.Println(Links.Get("spec").Do(ctx, db)) // {spec ada go.dev/ref/spec} <nil>
}
