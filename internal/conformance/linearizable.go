package conformance

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

// Linearizable records what concurrent clients of several DBs do and see, and
// checks that some serial order, true to real time, explains it all.
// TYKE_SOAK=1 makes it longer.
func Linearizable(t *testing.T, backend testbackend.Backend) {
	const clients, calls = 6, 25
	rounds := 6
	if os.Getenv("TYKE_SOAK") != "" {
		rounds = 200
	}
	data := backend.New(t)
	dbs := upTo(3, func(int) *tyke.DB { return data.Open(t) })
	for round := range rounds {
		t := &T{T: t, ctx: t.Context()}
		keys := tyke.Key1[int, tyke.Number[int]](newSchema(), fmt.Sprint(round, ":<i>"))
		queue := tyke.Key[tyke.List[int]](newSchema(), fmt.Sprint("queue:", round))
		history := make([]porcupine.Operation, clients*calls)
		var clock atomic.Int64
		t.together(clients, func(client int) error {
			random := rand.New(rand.NewPCG(uint64(round), uint64(client)))
			for i := client * calls; i < (client+1)*calls; i++ {
				req := drawRequest(random, keys, queue, 1000*(i+1))
				start := clock.Add(1)
				seen, err := req.op(t.ctx, dbs[client%len(dbs)])
				if err != nil {
					return fmt.Errorf("%s: %w", req.name, err)
				}
				history[i] = porcupine.Operation{ClientId: client, Input: req, Call: start, Output: seen, Return: clock.Add(1)}
			}
			return nil
		})
		if verdict := porcupine.CheckOperationsTimeout(serialModel, history, patience); verdict != porcupine.Ok {
			slices.SortFunc(history, func(a, b porcupine.Operation) int { return int(a.Call - b.Call) })
			for _, op := range history {
				t.Logf("%d to %d: client %d: %s: %v", op.Call, op.Return, op.ClientId, op.Input.(request).name, op.Output)
			}
			t.Fatalf("no serial order was found for this history (%s)", verdict)
		}
	}
}

// serialState is what the clients share: three numbers and a queue.
type serialState struct {
	numbers [3]int
	queue   []int
}

// A request is an operation, and what it means on a serialState.
type request struct {
	name  string
	op    func(context.Context, *tyke.DB) ([]int, error)
	model func(*serialState) []int
}

var serialModel = porcupine.Model{
	Init: func() any { return serialState{} },
	Step: func(state, input, output any) (bool, any) {
		s := state.(serialState)
		return slices.Equal(input.(request).model(&s), output.([]int)), s
	},
	Equal: func(a, b any) bool {
		x, y := a.(serialState), b.(serialState)
		return x.numbers == y.numbers && slices.Equal(x.queue, y.queue)
	},
}

// delivering runs a step that delivers n numbers. A failed check delivers none.
func delivering(n int, step func(out []int) tyke.Op) func(context.Context, *tyke.DB) ([]int, error) {
	return func(ctx context.Context, db *tyke.DB) ([]int, error) {
		out := make([]int, n)
		err := run(ctx, db, step(out))
		if errors.Is(err, tyke.ErrCheckFailed) {
			return nil, nil
		}
		return out, err
	}
}

// drawRequest returns a request on two of the keys, with a value that no other has.
func drawRequest(random *rand.Rand, keys tyke.Family[int, tyke.Number[int]], queue tyke.List[int], v int) request {
	order := random.Perm(3)
	i, j := order[0], order[1]
	a, b := keys(i), keys(j)
	readBoth := func(ctx context.Context, r tyke.Reader) ([]int, error) {
		x, errA := a.Get().Do(ctx, r)
		y, errB := b.Get().Do(ctx, r)
		return []int{x, y}, errors.Join(errA, errB)
	}
	both := func(s *serialState) []int { return []int{s.numbers[i], s.numbers[j]} }
	// transaction reads a and b, and then gives one of the three keys a new value.
	transaction := func(name string, target int) request {
		return request{name, tyke.Compute(func(ctx context.Context, r tyke.Reader) ([]int, tyke.Op, error) {
			seen, err := readBoth(ctx, r)
			return seen, keys(target).Set(v + (seen[0]+seen[1])%1000), err
		}).Do, func(s *serialState) []int {
			seen := both(s)
			s.numbers[target] = v + (seen[0]+seen[1])%1000
			return seen
		}}
	}
	requests := []request{
		{"get", delivering(1, func(out []int) tyke.Op { return a.Get().Into(&out[0]) }),
			func(s *serialState) []int { return both(s)[:1] }},
		{"set", delivering(0, func([]int) tyke.Op { return a.Set(v) }),
			func(s *serialState) []int { s.numbers[i] = v; return nil }},
		{"increment", delivering(1, func(out []int) tyke.Op { return a.Incr(1).Into(&out[0]) }),
			func(s *serialState) []int { s.numbers[i]++; return both(s)[:1] }},
		{"take", delivering(1, func(out []int) tyke.Op { return a.Take().Into(&out[0]) }),
			func(s *serialState) (old []int) { old, s.numbers[i] = both(s)[:1], 0; return old }},
		{"set both", delivering(0, func([]int) tyke.Op { return tyke.Atomic(a.Set(v), b.Set(v+1)) }),
			func(s *serialState) []int { s.numbers[i], s.numbers[j] = v, v+1; return nil }},
		{"snapshot", delivering(2, func(out []int) tyke.Op { return tyke.Atomic(a.Get().Into(&out[0]), b.Get().Into(&out[1])) }), both},
		{"view", func(ctx context.Context, db *tyke.DB) ([]int, error) { return tyke.View(readBoth).Do(ctx, db) }, both},
		transaction("rewrite", i),
		transaction("derive the third", order[2]),
		{"checked transfer", delivering(2, func(out []int) tyke.Op {
			return tyke.Atomic(a.AtLeast(5), a.Decr(5).Into(&out[0]), b.Incr(5).Into(&out[1]))
		}), func(s *serialState) []int {
			if s.numbers[i] < 5 {
				return nil
			}
			s.numbers[i], s.numbers[j] = s.numbers[i]-5, s.numbers[j]+5
			return both(s)
		}},
		{"push", delivering(1, func(out []int) tyke.Op { return queue.PushBack(v).Into(&out[0]) }),
			func(s *serialState) []int { s.queue = append(slices.Clip(s.queue), v); return []int{len(s.queue)} }},
		{"pop and count", delivering(2, func(out []int) tyke.Op {
			return tyke.Atomic(queue.PopFront().Or(0).Into(&out[0]), a.Incr(1).Into(&out[1]))
		}), func(s *serialState) []int {
			popped := 0
			if len(s.queue) > 0 {
				popped, s.queue = s.queue[0], s.queue[1:]
			}
			s.numbers[i]++
			return []int{popped, s.numbers[i]}
		}},
	}
	r := requests[random.IntN(len(requests))]
	r.name = fmt.Sprintf("%s of %d, %d with %d", r.name, i, j, v)
	return r
}
