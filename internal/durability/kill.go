package durability

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
)

const (
	kills   = 200
	writers = 4
)

// Step n of a writer changes all of these, so any part that is missing shows.
var (
	journal = tyke.NewSchema("journal")
	total   = tyke.Key[tyke.Number[int]](journal, "total")
	lastOf  = tyke.Key1[int, tyke.Number[int]](journal, "last:<writer>")
	listOf  = tyke.Key1[int, tyke.List[int]](journal, "list:<writer>")
	ranksOf = tyke.Key1[int, tyke.SortedSet[int]](journal, "ranks:<writer>")
	textOf  = tyke.Key1[int, tyke.Value[string]](journal, "text:<writer>")
)

// text is of many lengths, some of several pages.
func text(n int) string { return strings.Repeat(fmt.Sprint(n, " "), n*n%2003) }

func step(writer, n int) tyke.Action {
	return tyke.Atomic(
		lastOf(writer).MustEqual(n-1),
		lastOf(writer).Set(n),
		listOf(writer).PushBack(n),
		ranksOf(writer).Add(n, float64(n)),
		textOf(writer).Set(text(n)),
		total.Incr(1),
	)
}

// write prints the number of each step that is acknowledged, until it is killed.
var write = NewJob("write", func(ctx context.Context, url string) error {
	fmt.Println("opening")
	db, err := tyke.Open(ctx, url)
	if err != nil {
		return err
	}
	failed := make(chan error)
	for writer := range writers {
		go func() { failed <- keepWriting(ctx, db, writer) }()
	}
	go func() { failed <- keepFailing(ctx, db) }()
	return <-failed
})

func keepWriting(ctx context.Context, db *tyke.DB, writer int) error {
	for {
		n, err := lastOf(writer).Get().Do(ctx, db)
		for err == nil {
			n++
			if err = step(writer, n).Do(ctx, db); err == nil {
				fmt.Println(writer, n)
			}
		}
		// A server may commit the last step of a killed process after that read.
		if !errors.Is(err, tyke.ErrCheckFailed) {
			return err
		}
	}
}

// keepFailing puts steps that fail halfway into the others' commits.
func keepFailing(ctx context.Context, db *tyke.DB) error {
	small := tyke.Key[tyke.Number[int8]](tyke.NewSchema("failing"), "small")
	for {
		if err := tyke.Atomic(total.Incr(1), small.Incr(100), small.Incr(100)).Do(ctx, db); !errors.Is(err, tyke.ErrOverflow) {
			return unexpected("a step that overflows", err)
		}
	}
}

// kill kills a process that writes to url at 200 random moments, some of them
// while it opens the store. After each, every acknowledged step must be there,
// and no step in part. url must be empty at first.
func kill(t *testing.T, url string) {
	random := rand.New(rand.NewPCG(1, 2))
	var acknowledged [writers]int
	for round := range kills {
		child := write.Start(t, url)
		child.Line()
		var lines []string
		if round%10 != 0 {
			lines = append(lines, child.Line())
		}
		time.Sleep(time.Duration(random.Int64N(int64(8 * time.Millisecond))))
		from := acknowledged
		for _, line := range append(lines, child.Kill()...) {
			var writer, n int
			must(fmt.Sscan(line, &writer, &n))(t)
			acknowledged[writer] = n
		}
		if round == kills-1 {
			clear(from[:])
		}
		db := open(t, url)
		verify(t, db, from, acknowledged)
		check(t, db.Close())
		if t.Failed() {
			t.Fatalf("after kill %d", round+1)
		}
	}
	t.Logf("steps acknowledged to each writer: %v", acknowledged)
}

// verify reads one snapshot: the sizes, and the elements of the steps after from.
func verify(t *testing.T, db *tyke.DB, from, acknowledged [writers]int) {
	type trace struct {
		last, listed, ranked int
		list, ranks          []int
		text                 string
	}
	var traces [writers]trace
	sum := must(tyke.Gather(func(sum *int) []tyke.ReadOp {
		reads := []tyke.ReadOp{total.Get().Into(sum)}
		for w := range traces {
			got := &traces[w]
			reads = append(reads,
				lastOf(w).Get().Into(&got.last),
				listOf(w).Len().Into(&got.listed),
				listOf(w).Range(from[w], -1).Into(&got.list),
				ranksOf(w).Len().Into(&got.ranked),
				ranksOf(w).Range(tyke.Ranks(from[w], -1)).Into(&got.ranks),
				textOf(w).Get().Or("").Into(&got.text),
			)
		}
		return reads
	}).Do(t.Context(), db))(t)

	for w, got := range traces {
		sum -= got.last
		if got.last < acknowledged[w] {
			t.Errorf("writer %d: step %d was acknowledged, but the last one stored is %d", w, acknowledged[w], got.last)
		}
		steps := count(from[w]+1, got.last+1)
		if got.listed != got.last || got.ranked != got.last || got.text != text(got.last) ||
			!slices.Equal(got.list, steps) || !slices.Equal(got.ranks, steps) {
			t.Errorf("writer %d: a step is there in part: %.1000s", w, fmt.Sprintf("%+v", got))
		}
	}
	if sum != 0 {
		t.Errorf("the total differs from the writers' steps by %d", sum)
	}
}
