package endurance

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/jobs"
	"github.com/tyke-kv/tyke/locks"
	"github.com/tyke-kv/tyke/objects"
)

type link struct{ Next *link }

type folder struct {
	Name  string
	Chain *link
	Extra any
	Sizes map[string]int
}

var (
	topic    = tyke.Key1[string, tyke.Channel[string]](app, "topic:<name>")
	chain    = tyke.Key[tyke.Value[*link]](app, "chain")
	anything = tyke.Key[tyke.Value[any]](app, "anything")
	drawer   = tyke.Key[tyke.Record[folder]](app, "drawer")
	words    = tyke.Key[tyke.Hash[string, string]](app, "words")
	lines    = tyke.Key[tyke.List[string]](app, "lines")
	ranked   = tyke.Key[tyke.SortedSet[string]](app, "ranked")
	grid     = tyke.Key[tyke.Array[int64]](app, "grid")
	folders  = documents.Define(app, "folders", func(f *folder) *string { return &f.Name })
	archive  = documents.Define(app, "archive", func(p *post) *int { return &p.ID }, bySlug, byScore, byTag)
)

// Limits are judged before a step reaches its driver, so one backend shows them.
// The conformance suite has those of keys, set members, values and steps.
func TestPastALimit(t *testing.T) {
	value := text(64<<20 + 1)
	member, key := value[:1<<20+1], value[:64<<10+1]
	loop := &link{}
	loop.Next = loop
	tangle := map[string]any{}
	tangle["left"], tangle["right"] = tangle, tangle
	deepChain := fold(1<<20, nil, func(next *link, _ int) *link { return &link{next} })
	deepSlice := fold(1<<20, nil, func(inner any, _ int) any { return []any{inner} })
	deepLoss := fold(4000, any(1), func(inner any, _ int) any { return map[string]any{text(40): inner} }) // 1 reads back as 1.0

	db := testbackend.Memory.New(t).Open(t)
	for want, cases := range map[error]map[string]func() tyke.Op{
		tyke.ErrTooLarge: {
			"a channel's name":   func() tyke.Op { return topic(key).Publish("") },
			"a message":          func() tyke.Op { return topic("a").Publish(value) },
			"a field's name":     func() tyke.Op { return words.At(member).Set("") },
			"a hash entry":       func() tyke.Op { return words.At("a").Set(value) },
			"a list element":     func() tyke.Op { return lines.PushBack(value) },
			"a scored member":    func() tyke.Op { return ranked.Add(member, 1) },
			"a ranked member":    func() tyke.Op { return ranked.Rank(member) },
			"a range's bound":    func() tyke.Op { return ranked.Range(tyke.Between(tyke.Bound{}, ranked.Member(member))) },
			"a record's map key": func() tyke.Op { return drawer.Set(folder{Sizes: map[string]int{member: 1}}) },
			"a document's id":    func() tyke.Op { return folders.Insert(folder{Name: key}) },
			"a unique key":       func() tyke.Op { return archive.Create(post{Slug: member}) },
			"an ordered key":     func() tyke.Op { return archive.Create(post{Tags: []string{member}}) },
			"a filter's key":     func() tyke.Op { return archive.First(byTag.Is(member)) },
			"a page's size":      func() tyke.Op { return archive.Page(byScore.Any(), "", documents.MaxPage+1) },
			"a page's number":    func() tyke.Op { return archive.PageAt(byScore.Any(), math.MaxInt, documents.MaxPage) },
			"a job's ID":         func() tyke.Op { return queue.Get(jobs.ID(member)) },
			"a job's unique key": func() tyke.Op { return chore.Enqueue(1, jobs.Unique(value[:1025])) },
			"a deep value":       func() tyke.Op { return chain.Set(deepChain) },
			"a deep any":         func() tyke.Op { return anything.Set(deepSlice) },
			"a cyclic value":     func() tyke.Op { return chain.Set(loop) },
			"a cyclic any":       func() tyke.Op { return anything.Set(tangle) },
			"a deep record":      func() tyke.Op { return drawer.Set(folder{Chain: deepChain}) },
			"a cyclic patch":     func() tyke.Op { return drawer.Patch(folder{Chain: loop}, folder{Chain: loop, Extra: tangle}) },
			"a cyclic document":  func() tyke.Op { return folders.Insert(folder{Name: "a", Extra: tangle}) },
			"a long filter": func() tyke.Op {
				return archive.First(fold(10_001, byScore.Is(0), func(f documents.Filter[post], i int) documents.Filter[post] { return f.Or(byScore.Is(i)) }))
			},
			"a filter that doubles": func() tyke.Op {
				return archive.First(fold(100, byScore.Is(0), func(f documents.Filter[post], _ int) documents.Filter[post] { return f.And(f) }))
			},
			"Atomic in Atomic": func() tyke.Op {
				return fold(100_001, tyke.Atomic(), func(a tyke.Action, _ int) tyke.Action { return tyke.Atomic(a) })
			},
			"Or on Or": func() tyke.Op {
				return fold(100_001, hits(0).Get(), func(q tyke.Query[int], _ int) tyke.Query[int] { return q.Or(0) })
			},
			"a transaction that returns itself": func() tyke.Op {
				var again tyke.Action
				again = tyke.Transact(func(context.Context, tyke.Reader) (tyke.Op, error) { return again, nil })
				return again
			},
		},
		tyke.ErrInvalid: {
			"a loss deep in an any": func() tyke.Op { return anything.Set(deepLoss) },
			"a cursor":              func() tyke.Op { return archive.Page(byScore.Any(), value, 1) },
		},
	} {
		for name, op := range cases {
			t.Run(name, func(t *testing.T) {
				var err error
				_, bytes := cost(func() { err = tyke.Atomic(hits(0).Incr(1), op()).Do(t.Context(), db) })
				if !errors.Is(err, want) || len(err.Error()) > 500 {
					t.Errorf("got %.600v, want %v in a few words", err, want)
				}
				if bytes > len(value) {
					t.Errorf("the refusal allocated %d MiB", bytes>>20)
				}
				if err := hits(0).MustNotExist().Do(t.Context(), db); err != nil {
					t.Errorf("a part of the step was applied: %v", err)
				}
			})
		}
	}
}

func TestDeclarationPastALimit(t *testing.T) {
	for want, declare := range map[string]func(){
		"the limit is 1024": func() { tyke.Key[tyke.List[string]](tyke.NewSchema("app"), text(1021)) },
		"257 partitions": func() {
			documents.Define(tyke.NewSchema(""), "a", func(p *post) *int { return &p.ID }, documents.Partitions[post](257))
		},
		"300 partitions": func() { objects.Define[int64, player](tyke.NewSchema(""), "a", objects.Partitions(300)) },
		"LeaseTime":      func() { tyke.Key[locks.Mutex](tyke.NewSchema(""), "a", locks.LeaseTime(24*time.Hour+1)) },
		"too long":       func() { chore.Schedule("long", strings.Repeat("1,", 1<<20)+"1 * * * *", time.UTC, 0) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got the panic %.200q, want %q", got, want)
				}
			}()
			declare()
		}()
	}
}

func TestFuturesWaitForRoom(t *testing.T) {
	db := testbackend.Memory.New(t).Open(t)
	gate := make(chan struct{})
	held := tyke.Transact(func(context.Context, tyke.Reader) (tyke.Op, error) { <-gate; return nil, nil })
	futures := make([]*tyke.Future[struct{}], 10_000)
	for i := range futures {
		futures[i] = held.Go(t.Context(), db)
	}
	soon, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := hits(0).Get().Go(soon, db).Wait(); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("one future too many gave %v", err)
	}
	close(gate)
	for _, f := range append(futures, held.Go(t.Context(), db)) {
		if _, err := f.Wait(); err != nil {
			t.Fatal(err)
		}
	}
}

// A count is the most that a caller will take, so nothing may be allocated for it.
func TestHugeCounts(t *testing.T) {
	const most = math.MaxInt
	testbackend.Each(t, func(t *testing.T, data *testbackend.Data) {
		db := data.Open(t)
		var popped, top []string
		var slots []int64
		var lowest []tyke.Scored[string]
		err := tyke.Atomic(
			lines.PushBack("a"), lines.PopManyFront(most).Into(&popped),
			grid.At(0).Set(7), grid.Range(0, most).Into(&slots),
			ranked.Add("b", 1), ranked.Range(tyke.Top(most)).Into(&top), ranked.PopManyLowest(most).Into(&lowest),
		).Do(t.Context(), db)
		if got := fmt.Sprint(popped, slots, top, lowest, err); got != "[a] [7] [b] [{b 1}] <nil>" {
			t.Error(got)
		}
		if _, err := queue.Page(jobs.Dead, "", most).Do(t.Context(), db); !errors.Is(err, tyke.ErrTooLarge) {
			t.Error(err)
		}
	})
}

// cost returns how long f takes, and how much the process allocates meanwhile.
func cost(f func()) (took time.Duration, bytes int) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	f()
	took = time.Since(start)
	runtime.ReadMemStats(&after)
	return took, int(after.TotalAlloc - before.TotalAlloc)
}

func fold[T any](n int, v T, f func(v T, i int) T) T {
	for i := range n {
		v = f(v, i)
	}
	return v
}
