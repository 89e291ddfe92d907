package redis_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tyke-kv/tyke"
)

const (
	workerCount = 12
	accounts    = 4
	bank        = "bank"
)

// A load is concurrent callers who use every way of sending a step, and who
// remember what they were told. Each write carries a number of its own.
type load struct {
	t       *testing.T
	db      *tyke.DB
	workers []*worker
	stop    func()

	numbers  atomic.Int64
	lossy    atomic.Bool // the server may have lost acknowledged writes
	forgiven int         // those with a number up to this
}

// A worker has keys of its own, under its tag, and shares the bank's.
type worker struct {
	*load
	tag    string
	random *rand.Rand
	served atomic.Int64
	writes map[string][]write // by the key of the list that records them
	values []write
	stored int // the number of an acknowledged value
}

// A write is what a caller was told.
type write struct {
	number int
	place  int // in its list, from 1, according to the reply
	err    error
}

func startLoad(t *testing.T, db *tyke.DB) *load {
	l := &load{t: t, db: db}
	var over atomic.Bool
	var running sync.WaitGroup
	l.stop = func() {
		over.Store(true)
		running.Wait()
	}
	t.Cleanup(l.stop)
	for i := range workerCount {
		w := &worker{load: l, tag: strconv.Itoa(i), random: rand.New(rand.NewPCG(1, uint64(i))), writes: map[string][]write{}}
		l.workers = append(l.workers, w)
		l.do(mistyped(w.tag).Add(0))
		running.Go(func() {
			for !over.Load() && !t.Failed() {
				w.call()
			}
		})
	}
	l.resumes()
	return l
}

// resumes waits until every caller has had a write acknowledged.
func (l *load) resumes() {
	l.t.Helper()
	before := upTo(workerCount, func(i int) int64 { return l.workers[i].served.Load() })
	for i, w := range l.workers {
		eventually(l.t, "service resumes", func() bool { return w.served.Load() > before[i] || l.t.Failed() })
	}
}

// losing injects a fault in which the server may lose acknowledged writes.
func (l *load) losing(fault func()) {
	l.t.Helper()
	l.lossy.Store(true)
	fault()
	l.resumes()
	l.forgiven = int(l.numbers.Load())
	l.resumes()
}

// do runs a step of the set-up or the audit, which is harmless to repeat.
func (l *load) do(op tyke.Op) {
	l.t.Helper()
	insist(l.t, func() error { return tyke.Atomic(op).Do(l.t.Context(), l.db) })
}

// mistyped is a set at the key of one of a worker's values.
var mistyped = tyke.Key1[string, tyke.Set[int]](tyke.NewSchema(""), "value:{<tag>}:-1")

func (w *worker) call() {
	ctx, n := context.Background(), int(w.numbers.Add(1))
	if w.random.IntN(16) == 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, time.Duration(w.random.IntN(2000))*time.Microsecond)
		defer cancel()
	}
	switch w.random.IntN(9) {
	case 0, 1:
		w.step(ctx, n)
	case 2:
		place, err := list(w.tag+"-plain").PushBack(n).Do(ctx, w.db)
		w.record(ctx, w.tag+"-plain", write{n, place, err})
	case 3:
		w.pipeline(ctx, n, int(w.numbers.Add(1)))
	case 4:
		w.transfer(ctx, n)
	case 5:
		err := value(w.tag, n).Set(n).Do(ctx, w.db)
		if w.values = append(w.values, write{n, 0, err}); w.judge(ctx, err, nil, true) {
			w.stored = n
		}
	case 6:
		got, err := value(w.tag, w.stored).Get().Or(0).Do(ctx, w.db)
		if w.judge(ctx, err, nil, false) && got != w.stored && (got != 0 || !w.lossy.Load()) {
			w.t.Errorf("caller %s read %d where it had written %d", w.tag, got, w.stored)
		}
	case 7:
		if _, err := value(w.tag, -1).Get().Do(ctx, w.db); !errors.Is(err, tyke.ErrNotFound) || !w.lossy.Load() {
			w.judge(ctx, err, tyke.ErrWrongType, false)
		}
	case 8:
		w.judge(ctx, tyke.Atomic(list(w.tag).PushBack(-n), value(w.tag, -2).MustExist()).Do(ctx, w.db), tyke.ErrCheckFailed, true)
	}
}

// step writes three keys at once. The first worker's touches the secret too.
func (w *worker) step(ctx context.Context, n int) {
	var place int32
	ops := []tyke.Op{list(w.tag).PushBack(n), counter(w.tag).Incr(1).Into(&place), set(w.tag).Add(n)}
	if w.tag == "0" {
		ops = append(ops, secret.Set(n))
	}
	err := tyke.Atomic(ops...).Do(ctx, w.db)
	w.record(ctx, w.tag, write{n, int(place), err})
}

func (w *worker) pipeline(ctx context.Context, first, second int) {
	tag, writes := w.tag+"-piped", []write{{number: first}, {number: second}}
	err := tyke.Pipeline(
		list(tag).PushBack(first).Into(&writes[0].place),
		tyke.Atomic(counter(tag).AtLeast(0), list(tag).PushBack(second).Into(&writes[1].place)),
	).Do(ctx, w.db)
	for _, each := range writes {
		if each.place == 0 {
			each.err = err
		}
		w.record(ctx, tag, each)
	}
	if writes[1].place != 0 && writes[0].place > writes[1].place && !w.lossy.Load() {
		w.t.Errorf("a pipeline's writes to one key were reordered: %v", writes)
	}
}

func parties(n int) (from, to int) { return n % accounts, (n + 1) % accounts }

func (w *worker) transfer(ctx context.Context, n int) {
	a, b := parties(n)
	from, to, place := value(bank, a), value(bank, b), 0
	err := tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
		has, err := tyke.Each([]tyke.Value[int]{from, to}, func(v tyke.Value[int]) tyke.Query[int] { return v.Get().Or(0) }).Do(ctx, r)
		if err != nil {
			return nil, err
		}
		return tyke.Atomic(from.Set(has[0]-n), to.Set(has[1]+n), list(bank).PushBack(n).Into(&place)), nil
	}).Do(ctx, w.db)
	w.record(ctx, bank, write{n, place, err})
}

func (w *worker) record(ctx context.Context, tag string, what write) {
	if w.writes[tag] = append(w.writes[tag], what); w.judge(ctx, what.err, nil, true) {
		w.served.Add(1)
	}
}

// judge reports whether a call had its expected outcome. Any other must be a fault's, and the caller's own.
func (w *worker) judge(ctx context.Context, err, expected error, writes bool) bool {
	text := fmt.Sprint(err)
	switch {
	case errors.Is(err, expected):
		return true
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		w.t.Errorf("caller %s got the error of a context that is not its own: %v", w.tag, err)
	case errors.Is(err, tyke.ErrOutcomeUnknown) && writes, errors.Is(err, tyke.ErrUnavailable), errors.Is(err, tyke.ErrFull):
	case errors.Is(err, context.DeadlineExceeded):
	case strings.Contains(text, "NOPERM") && strings.Contains(text, `list:{0}"`) && w.tag == "0":
	default:
		w.t.Errorf("caller %s got %v; want %v", w.tag, err, expected)
	}
	return false
}

// audit stops the load, and compares the data with what the callers were told.
func (l *load) audit() {
	l.t.Helper()
	l.resumes()
	l.stop()
	var transfers []write
	outcomes := map[string]int{}
	for _, w := range l.workers {
		for tag, writes := range w.writes {
			for _, each := range writes {
				outcomes[each.outcome()]++
			}
			if tag == bank {
				transfers = append(transfers, writes...)
			} else if tag != w.tag {
				l.auditList(tag, writes, get(l, list(tag).Get()))
			}
		}
		w.auditSteps()
		w.auditValues()
	}
	l.auditBank(transfers)
	l.t.Logf("writes to lists: %v", outcomes)
}

func (w write) outcome() string {
	switch {
	case w.err == nil:
		return "acknowledged"
	case errors.Is(w.err, tyke.ErrOutcomeUnknown):
		return "unknown"
	}
	return "refused"
}

func get[T any](l *load, q tyke.Query[T]) (v T) {
	l.t.Helper()
	l.do(q.Into(&v))
	return v
}

func (l *load) auditWrite(tag string, w write, applied bool) {
	switch outcome := w.outcome(); {
	case outcome == "acknowledged" && !applied && w.number > l.forgiven:
		l.t.Errorf("%s: the acknowledged write %d is missing", tag, w.number)
	case outcome == "refused" && applied:
		l.t.Errorf("%s: write %d was applied, yet its caller got %v", tag, w.number, w.err)
	}
}

func (l *load) auditList(tag string, writes []write, stored []int) {
	places := map[int]int{}
	for i, n := range stored {
		if places[n] != 0 {
			l.t.Errorf("%s: write %d was applied twice", tag, n)
		}
		places[n] = i + 1
	}
	for _, w := range writes {
		place := places[w.number]
		if l.auditWrite(tag, w, place != 0); w.err == nil && place != 0 && place != w.place {
			l.t.Errorf("%s: write %d is at %d, yet its reply said %d", tag, w.number, place, w.place)
		}
		delete(places, w.number)
	}
	if len(places) > 0 {
		l.t.Errorf("%s: writes that nobody made, or whose check failed, were applied: %v", tag, places)
	}
}

func (w *worker) auditSteps() {
	var pushed, added []int
	var count int32
	w.do(tyke.Atomic(list(w.tag).Get().Into(&pushed), set(w.tag).Get().Into(&added), counter(w.tag).Get().Into(&count)))
	w.auditList(w.tag, w.writes[w.tag], pushed)
	slices.Sort(pushed)
	if slices.Sort(added); !slices.Equal(pushed, added) || int(count) != len(pushed) {
		w.t.Errorf("%s: a step was half applied: %d pushed, %d added, %d counted", w.tag, len(pushed), len(added), count)
	}
}

func (w *worker) auditValues() {
	stored := get(w.load, tyke.Each(w.values, func(v write) tyke.Query[int] { return value(w.tag, v.number).Get().Or(0) }))
	for i, v := range w.values {
		w.auditWrite(w.tag, v, stored[i] == v.number)
	}
}

func (l *load) auditBank(transfers []write) {
	var journal, balances []int
	l.do(tyke.Atomic(
		list(bank).Get().Into(&journal),
		tyke.Each(upTo(accounts, func(i int) int { return i }), func(i int) tyke.Query[int] { return value(bank, i).Get().Or(0) }).Into(&balances)))
	l.auditList(bank, transfers, journal)
	replayed := make([]int, accounts)
	for _, n := range journal {
		from, to := parties(n)
		replayed[from] -= n
		replayed[to] += n
	}
	if !slices.Equal(balances, replayed) {
		l.t.Errorf("the balances are %v, and the journal makes them %v", balances, replayed)
	}
}
