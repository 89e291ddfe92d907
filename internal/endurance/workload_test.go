package endurance

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/jobs"
	"github.com/tyke-kv/tyke/locks"
	"github.com/tyke-kv/tyke/objects"
)

// Every name is new, so whatever Tyke remembers about a name adds up. The live
// data is bounded: it expires after a lifetime, or is deleted a window of rounds later.
const (
	lifetime = 10 * time.Second
	window   = 50
)

type post struct {
	ID    int
	Slug  string
	Score int
	Tags  []string
}

type player struct {
	objects.Identity[int64]
	Name    tyke.Value[string]
	Level   tyke.Number[int32] `tyke:",compact"`
	Friends tyke.Set[int]
}

type guest struct {
	objects.Identity[int64]
	Name tyke.Value[string]
	Seen tyke.List[int]
}

var (
	app = tyke.NewSchema("{app}")

	session = tyke.Key1[int, tyke.Value[string]](app, "session:<n>", tyke.TTL(lifetime))
	hits    = tyke.Key1[int, tyke.Number[int]](app, "hits:<n>", tyke.SlidingTTL(lifetime))
	blob    = tyke.Key1[int, tyke.Value[string]](app, "blob:<n>")
	price   = tyke.Key1[int, tyke.Number[int]](app, "price:<n>", tyke.TTL(lifetime))
	loaded  = tyke.Key1[int, tyke.Value[int]](app, "loaded:<n>", tyke.TTL(lifetime), tyke.Loadable(tyke.MissTTL(lifetime)))
	account = tyke.Key1[int, tyke.Number[int]](app, "account:<n>", tyke.TTL(lifetime))
	inbox   = tyke.Key1[int, tyke.List[int]](app, "inbox:<n>")
	room    = tyke.Key1[int, tyke.Channel[int]](app, "room:<n>")
	mutex   = tyke.Key1[int, locks.Mutex](app, "mutex:<n>")
	shared  = tyke.Key1[int, locks.RWMutex](app, "shared:<n>")

	members = tyke.Key1[int, tyke.Set[int]](app, "members:<n>")
	table   = tyke.Key1[int, tyke.Hash[int, string]](app, "table:<n>", tyke.TTL(lifetime))
	board   = tyke.Key[tyke.SortedSet[int]](app, "board")
	feed    = tyke.Key[tyke.List[int]](app, "feed")

	bySlug  = documents.Unique("slug", func(p post) string { return p.Slug })
	byScore = documents.Ordered("score", func(p post) int { return p.Score })
	byTag   = documents.OrderedEach("tag", func(p post) []string { return p.Tags })
	posts   = documents.Define(app, "posts", func(p *post) *int { return &p.ID }, bySlug, byScore, byTag, documents.TTL[post](lifetime))

	players = objects.Define[int64, player](app, "player")
	guests  = objects.Define[int64, guest](app, "guest", objects.TTL(lifetime))

	queue = tyke.Key[jobs.Queue[struct{}]](app, "queue", jobs.DeadLimit(20))
	chore = jobs.Define(queue, "chore", doChore, jobs.Retention(lifetime), jobs.Attempts(2), jobs.Backoff(10*time.Millisecond, time.Second))
)

// An activity does round n of one kind of work. Rounds count from 0.
type activity func(ctx context.Context, db *tyke.DB, n int) error

var activities = map[string]activity{
	"values": func(ctx context.Context, db *tyke.DB, n int) error {
		if err := tyke.Atomic(session(n).Set(text(n%500)), hits(n/3).Incr(1)).Do(ctx, db); err != nil {
			return err
		}
		_, err := session(n-n%(2*window)).Get().Or("").Do(ctx, db)
		return err
	},
	"big values": func(ctx context.Context, db *tyke.DB, n int) error {
		if n%window != 0 {
			return nil
		}
		big := text(1<<20 + n%1000)
		if err := tyke.Atomic(blob(n).Set(big), blob(n-window).Delete()).Do(ctx, db); err != nil {
			return err
		}
		return want(len(big))(tyke.Transform(blob(n).Get(), func(s string) (int, error) { return len(s), nil }).Do(ctx, db))
	},
	"collections": func(ctx context.Context, db *tyke.DB, n int) error {
		batch, old := span(10*n, 10), span(10*(n-window/2), 10)
		ops := []tyke.Op{
			members(n / window).Add(batch...), members(n / window).Remove(old...), members(n/window - 2).Delete(),
			tyke.ForEach(batch, func(i int) tyke.Op { return tyke.Atomic(board.Add(i, float64(i)), table(n/window).At(i).Set(text(40))) }),
			feed.PushBack(batch...),
		}
		if n%window == 0 {
			ops = append(ops, board.RemoveRange(tyke.Scores(0, float64(10*n))), feed.KeepLast(5))
		}
		return tyke.Atomic(ops...).Do(ctx, db)
	},
	"transactions": func(ctx context.Context, db *tyke.DB, n int) error {
		hot := account(n / 5)
		return together(3, func(int) error {
			return tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
				balance, err := hot.Get().Do(ctx, r)
				return hot.Set(balance + 1), err
			}).Do(ctx, db)
		})
	},
	"pipelines": func(ctx context.Context, db *tyke.DB, n int) error {
		var ops []tyke.Op
		for _, i := range span(-20*(n+1), 20) {
			ops = append(ops, session(i).Set("x"), hits(i).Incr(1))
		}
		_, err := tyke.Pipeline(ops...).Go(ctx, db).Wait()
		return err
	},
	"cached reads": func(ctx context.Context, db *tyke.DB, n int) error {
		if err := price(n).Set(n).Do(ctx, db); err != nil {
			return err
		}
		cached := func(n int) tyke.Query[int] { return price(n).Get().Cached() }
		_, err := tyke.Each(span(-10*(n+1), 10), cached).Do(ctx, db) // keys that are never written
		return errors.Join(err, want(n)(cached(n).Do(ctx, db)), want(n)(cached(n).Do(ctx, db)))
	},
	"loads": func(ctx context.Context, db *tyke.DB, n int) error {
		outcome := []error{nil, nil, tyke.ErrNotFound, errPlanned}[n%4]
		return together(2, func(int) error {
			_, err := loaded(n).GetOrLoad(ctx, db, func(context.Context) (int, error) { return n, outcome })
			return except(err, outcome)
		})
	},
	"messages": func(ctx context.Context, db *tyke.DB, n int) error {
		sub, err := room(n).Subscribe(ctx, db)
		if err != nil {
			return err
		}
		defer sub.Close()
		if err := tyke.Atomic(room(n).Publish(n), room(n).Publish(0)).Do(ctx, db); err != nil { // one stays unread
			return err
		}
		return want(n)(sub.Next(ctx))
	},
	"blocking pops": func(ctx context.Context, db *tyke.DB, n int) error {
		popped := inbox(n).AwaitFront().Go(ctx, db)
		time.Sleep(20 * time.Millisecond) // so that it mostly has to wait
		if _, err := inbox(n).PushBack(n).Do(ctx, db); err != nil {
			return err
		}
		return want(n)(popped.Wait())
	},
	"cancelled calls": func(ctx context.Context, db *tyke.DB, n int) error {
		ctx, cancel := context.WithTimeout(ctx, time.Microsecond<<(n%15))
		defer cancel()
		return together(3, func(i int) (err error) {
			switch i {
			case 0:
				_, err = inbox(-1-n).AwaitFront().Do(ctx, db)
			case 1:
				err = price(1e9+n).Set(n).Do(ctx, db)
			case 2:
				_, err = price(2e9+n).Get().Cached().Do(ctx, db)
			}
			return except(err, context.DeadlineExceeded)
		})
	},
	"documents": func(ctx context.Context, db *tyke.DB, n int) error {
		p, err := posts.Create(post{Slug: fmt.Sprint("post-", n), Score: n, Tags: []string{"all", fmt.Sprint(n)}}).Do(ctx, db)
		if err != nil {
			return err
		}
		switch n % 4 { // most are left to expire
		case 0:
			_, err = posts.Delete(p.ID).Do(ctx, db)
		case 1:
			_, err = posts.Update(p.ID, func(p *post) error { p.Score, p.Slug = -n, p.Slug+"-edited"; return nil }).Do(ctx, db)
		case 2:
			_, err = posts.Page(byScore.AtLeast(n-10).And(byTag.Is("all")), "", 5).Do(ctx, db)
		}
		return except(err, tyke.ErrNotFound)
	},
	"objects": func(ctx context.Context, db *tyke.DB, n int) error {
		p, err := players.Create(func(p player) tyke.Op {
			return tyke.Atomic(p.Name.Set("ada"), p.Level.Incr(1), p.Friends.Add(n))
		}).Do(ctx, db)
		if err != nil {
			return err
		}
		return tyke.Atomic(
			players.At(p.ID()-window).Delete(),
			guests.Insert(int64(n), func(g guest) tyke.Op { return tyke.Atomic(g.Name.Set("bob"), g.Seen.PushBack(n)) }),
		).Do(ctx, db)
	},
	"locks": func(ctx context.Context, db *tyke.DB, n int) error {
		guarded := func(ctx context.Context, lease locks.Lease) error { return lease.MustHold().Do(ctx, db) }
		return together(2, func(i int) error {
			switch {
			case n%2 == 0:
				return mutex(n).With(ctx, db, guarded)
			case i == 0:
				return shared(n).With(ctx, db, guarded)
			}
			return shared(n).WithRead(ctx, db, guarded)
		})
	},
	"jobs": func(ctx context.Context, db *tyke.DB, n int) error {
		if n%5 != 0 {
			_, err := chore.Enqueue(n, jobs.Unique(fmt.Sprint(n)), jobs.After(time.Duration(n%2)*time.Second)).Do(ctx, db)
			return err
		}
		return want(n)(chore.Call(ctx, db, n))
	},
}

var errPlanned = errors.New("a planned failure")

// doChore fails every attempt at one job in five, and the first attempt at another.
func doChore(_ struct{}, ctx context.Context, n int) (int, error) {
	if job, _ := jobs.Current(ctx); n%5 == 1 || n%5 == 2 && job.Failures == 0 {
		return 0, errPlanned
	}
	return n, jobs.OnSuccess(ctx, hits(1e9+n).Incr(1))
}

func text(size int) string { return strings.Repeat("x", size) }

func span(from, n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = from + i
	}
	return all
}

// together makes n calls of f at once.
func together(n int, f func(i int) error) (err error) {
	errs := make(chan error)
	for i := range n {
		go func() { errs <- f(i) }()
	}
	for range n {
		err = errors.Join(err, <-errs)
	}
	return err
}

// want judges the results of a call: want(3)(f()).
func want(wanted int) func(int, error) error {
	return func(got int, err error) error {
		if err == nil && got != wanted {
			return fmt.Errorf("got %d, want %d", got, wanted)
		}
		return err
	}
}

func except(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
