package endurance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/jobs"
)

// large holds work whose size is n, as steps that run in turn.
var large = map[string]func(n int) []tyke.Op{
	"Atomic in Atomic": func(n int) []tyke.Op {
		return steps(fold(n, tyke.Atomic(), func(a tyke.Action, i int) tyke.Action { return tyke.Atomic(a, hits(i).Incr(1)) }))
	},
	"the text of nested errors": func(n int) []tyke.Op {
		misses := fold(n, tyke.Atomic(), func(a tyke.Action, i int) tyke.Action { return tyke.Atomic(a, blob(i).Get().Into(new(string))) })
		return steps(misses.Catch(func(err error) error {
			if strings.HasSuffix(err.Error(), fmt.Sprintf("and %d more", n-5)) {
				return nil
			}
			return err
		}))
	},
	"writes to one number": repeated(func(int) tyke.Op { return hits(0).Incr(1) }),
	"writes to one hash":   repeated(func(i int) tyke.Op { return words.At(word(i)).Set("x") }),
	"writes to one array":  repeated(func(i int) tyke.Op { return grid.At(i).Set(1) }),
	"pushes and pops":      repeated(func(int) tyke.Op { return tyke.Atomic(lines.PushBack("a", "b"), lines.PopFront()) }),
	"scores and ranges":    repeated(func(i int) tyke.Op { return tyke.Atomic(board.Incr(i, 1), board.Range(tyke.Top(1))) }),
	"checks after writes":  repeated(func(i int) tyke.Op { return tyke.Atomic(members(0).MustNotContain(i), members(0).Add(i)) }),
	"messages":             repeated(func(i int) tyke.Op { return room(i).Publish(i) }),
	"unique jobs":          repeated(func(i int) tyke.Op { return chore.Enqueue(i, jobs.Unique(word(i))) }),
	"objects": repeated(func(i int) tyke.Op {
		return players.Insert(int64(i), func(p player) tyke.Op { return p.Level.Incr(1) })
	}),
	"a record's map": func(n int) []tyke.Op {
		sizes := fold(n, map[string]int{}, func(m map[string]int, i int) map[string]int { m[word(i)] = i; return m })
		return steps(drawer.Set(folder{Sizes: sizes}), drawer.Update(func(f *folder) error { clear(f.Sizes); return nil }))
	},
	"documents": func(n int) []tyke.Op {
		return steps(archive.CreateMany(somePosts(n)), archive.Page(byScore.Any(), "", n), archive.DeleteMany(span(1, n)))
	},
	"a document's index keys": func(n int) []tyke.Op {
		tags := fold(n, nil, func(tags []string, i int) []string { return append(tags, word(i)) })
		return steps(archive.Create(post{Tags: tags}), archive.Count(byTag.Any()), archive.Delete(1))
	},
	"alternatives in a filter": func(n int) []tyke.Op {
		either := fold(n, byScore.Is(0), func(f documents.Filter[post], i int) documents.Filter[post] { return f.Or(byScore.Is(i)) })
		return steps(archive.CreateMany(somePosts(100)), archive.Count(either))
	},
}

// TestGrowth judges the memory that ten times the work allocates. It only logs the
// time, which depends on the machine.
func TestGrowth(t *testing.T) {
	const usual = 200
	for name, work := range large {
		t.Run(name, func(t *testing.T) {
			for _, b := range []testbackend.Backend{testbackend.Memory, testbackend.Redis} {
				var allocated [2]int
				for i, n := range []int{usual, 10 * usual} {
					db := b.New(t).Open(t)
					took, bytes := cost(func() { inTurn(t, db, work(n)) })
					t.Logf("%s, %d: %v, %d KiB", b.Name, n, took, bytes>>10)
					allocated[i] = bytes
				}
				if allocated[1] > 25*allocated[0] {
					t.Errorf("%s: ten times the work allocates %d times the memory", b.Name, allocated[1]/allocated[0])
				}
			}
		})
	}
}

func inTurn(t *testing.T, db *tyke.DB, steps []tyke.Op) {
	for _, op := range steps {
		if err := tyke.Pipeline(op).Do(t.Context(), db); err != nil {
			t.Fatal(err)
		}
	}
}

func steps(ops ...tyke.Op) []tyke.Op { return ops }

// repeated is one step with n of an operation.
func repeated(op func(i int) tyke.Op) func(n int) []tyke.Op {
	return func(n int) []tyke.Op { return steps(tyke.ForEach(span(0, n), op)) }
}

func word(i int) string { return fmt.Sprint("w", i) }

func somePosts(n int) []post {
	return fold(n, nil, func(all []post, i int) []post { return append(all, post{Slug: word(i), Score: i}) })
}
