package durability

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
)

var (
	bulk   = tyke.NewSchema("bulk")
	keyOf  = tyke.Key1[int, tyke.Value[int]](bulk, "key:<id>")
	hash   = tyke.Key[tyke.Hash[int, int]](bulk, "hash")
	set    = tyke.Key[tyke.Set[int]](bulk, "set")
	list   = tyke.Key[tyke.List[int]](bulk, "list")
	sorted = tyke.Key[tyke.SortedSet[int]](bulk, "sorted")
)

// A shape holds the elements 0, 1, 2… Its read gives element i back, and its
// write changes what is stored, but neither that answer nor, much, the size.
type shape struct {
	name  string
	add   func(elements []int) tyke.Op
	read  func(i int) tyke.Query[int]
	write func(i int) tyke.Op
}

var shapes = []shape{{
	name:  "keys",
	add:   func(all []int) tyke.Op { return tyke.ForEach(all, func(i int) tyke.Action { return keyOf(i).Set(i) }) },
	read:  func(i int) tyke.Query[int] { return keyOf(i).Get() },
	write: func(i int) tyke.Op { return keyOf(i).Set(i) },
}, {
	name: "hash",
	add: func(all []int) tyke.Op {
		return tyke.ForEach(all, func(i int) tyke.Action { return hash.At(i).Set(i) })
	},
	read:  func(i int) tyke.Query[int] { return hash.At(i).Get() },
	write: func(i int) tyke.Op { return tyke.Atomic(hash.Remove(i), hash.At(i).Set(i)) },
}, {
	name:  "set",
	add:   func(all []int) tyke.Op { return set.Add(all...) },
	read:  func(i int) tyke.Query[int] { return ifTrue(set.Contains(i), i) },
	write: func(i int) tyke.Op { return tyke.Atomic(set.Remove(i), set.Add(i)) },
}, {
	name:  "list",
	add:   func(all []int) tyke.Op { return list.PushBack(all...) },
	read:  func(i int) tyke.Query[int] { return list.Index(i) },
	write: func(int) tyke.Op { return tyke.Atomic(list.PopFront(), list.PushFront(0)) },
}, {
	name: "sorted",
	add: func(all []int) tyke.Op {
		return tyke.ForEach(all, func(i int) tyke.Command[bool] { return sorted.Add(i, float64(i)) })
	},
	read:  func(i int) tyke.Query[int] { return ifTrue(sorted.Contains(i), i) },
	write: func(i int) tyke.Op { return sorted.Incr(i, 1.5) },
}}

func ifTrue(q tyke.Query[bool], i int) tyke.Query[int] {
	return tyke.Transform(q, func(ok bool) (int, error) {
		if !ok {
			return 0, tyke.ErrNotFound
		}
		return i, nil
	})
}

func fill(t *testing.T, db *tyke.DB, size int, add func([]int) tyke.Op) {
	for part := range slices.Chunk(count(0, size), 5000) {
		check(t, tyke.Atomic(add(part)).Do(t.Context(), db))
	}
}

// scale measures what reading and writing one random element costs, among ten
// thousand and among a million: the second may be three times the first. Unless
// soaking, it uses small sizes and checks only the answers. Each call of place
// returns the URL of a new, empty store.
func scale(t *testing.T, place func(testing.TB) string) {
	sizes, rounds, perRound := [2]int{200, 2000}, 3, 10
	if soaking() {
		sizes, rounds, perRound = [2]int{10_000, 1_000_000}, 15, 200
	}
	for _, s := range shapes {
		t.Run(s.name, func(t *testing.T) {
			var dbs [2]*tyke.DB
			for i, size := range sizes {
				dbs[i] = open(t, place(t))
				fill(t, dbs[i], size, s.add)
			}
			random := rand.New(rand.NewPCG(1, 2))
			compare := func(what string, op func(db *tyke.DB, element int)) {
				var costs [2][]time.Duration
				for round := range 2 * rounds {
					side, start := round%2, time.Now()
					for range perRound {
						op(dbs[side], random.IntN(sizes[side]))
					}
					costs[side] = append(costs[side], time.Since(start)/time.Duration(perRound))
				}
				small, large := quantile(costs[0], 0.5), quantile(costs[1], 0.5)
				t.Logf("%s: %v among %d, %v among %d: %.2f times", what, small, sizes[0], large, sizes[1], float64(large)/float64(small))
				if soaking() && large > 3*small {
					t.Errorf("a %s costs over three times as much", what)
				}
			}
			compare("write", func(db *tyke.DB, i int) { check(t, tyke.Atomic(s.write(i)).Do(t.Context(), db)) })
			compare("read", func(db *tyke.DB, i int) {
				if got, err := s.read(i).Do(t.Context(), db); got != i || err != nil {
					t.Fatalf("element %d reads as %d, with the error %v", i, got, err)
				}
			})
		})
	}
}

func quantile(all []time.Duration, q float64) time.Duration {
	slices.Sort(all)
	return all[int(q*float64(len(all)-1))]
}
