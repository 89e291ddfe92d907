package objects_test

import (
	"context"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/seeded"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/internal/testserver"
	"github.com/tyke-kv/tyke/objects"
)

func TestExpiredObjectsAreGone(t *testing.T) {
	bothLayouts(t, func(f fixture, layout objects.Option) {
		table := visits(layout, objects.SlidingTTL(time.Hour))
		for _, id := range []string{"brief", "kept", "past", "renewed"} {
			f.do(table.Insert(id, func(v visit) tyke.Op { return v.Trail.PushBack("/") }))
		}
		brief, renewed := table.At("brief"), table.At("renewed")
		f.fails(nil, renewed.Expire(time.Second), renewed.Touch())
		f.do(brief.Expire(10*time.Millisecond), table.At("past").ExpireAt(time.Unix(1, 0)))
		f.await("the deadline", func() bool { return !get(f, brief.Exists()) })
		f.do(brief.Page.Set("a write brings back no creation"), brief.Expire(time.Hour))
		lists(f, table, "kept", "renewed")
		f.do(table.Insert("past", nil))
		lists(f, table, "kept", "past", "renewed")
	})
}

func TestSweepsRaceWithWriters(t *testing.T) {
	everywhere(t, func(f fixture) {
		table, ids := visits(objects.SlidingTTL(time.Hour), objects.Partitions(2)), []string{"a", "b", "c", "d", "e", "f"}
		var rivals sync.WaitGroup
		for seed, db := range slices.Repeat([]*tyke.DB{f.db, f.data.Open(f)}, 2) {
			rivals.Go(func() {
				random := rand.New(rand.NewPCG(uint64(seed), 0))
				for range 40 {
					v := table.At(ids[random.IntN(len(ids))])
					ops := []tyke.Op{table.Insert(v.ID(), nil), v.Expire(time.Millisecond), v.Page.Set("/"), table.Len()}
					if err := tyke.Pipeline(ops[random.IntN(len(ops))]).Do(f.ctx, db); err != nil && !errors.Is(err, tyke.ErrExists) {
						f.Error(err)
					}
				}
			})
		}
		rivals.Wait()
		lists(f, table, slices.DeleteFunc(ids, func(id string) bool {
			v := table.At(id)
			f.await("the deadline", func() bool { return get(f, v.TTL().Or(time.Hour)) > time.Minute })
			return !get(f, v.Exists())
		})...)
	})
}

func TestACountGuardsAStep(t *testing.T) {
	t.Parallel()
	f, pass := timed(t)
	table := visits(objects.TTL(time.Minute))
	onlyOne := tyke.Atomic(tyke.MustCount(table.Len(), 0, 0), table.Create(nil))
	f.do(onlyOne)
	f.fails(tyke.ErrCheckFailed, onlyOne)
	f.fails(tyke.ErrReadAfterWrite, table.At("1").ExpireAt(time.Unix(1, 0)), table.Len())
	pass(time.Hour)
	f.do(onlyOne)
}

// timed returns a fixture whose clock moves only when it is told to.
func timed(t *testing.T) (f fixture, pass func(time.Duration)) {
	var elapsed atomic.Int64
	backend := testbackend.MemorySlots
	backend.Options = append(slices.Clone(backend.Options), tyke.Clock(func() time.Time { return time.Unix(1e9, elapsed.Load()) }))
	return newFixture(t, backend.New(t)), func(d time.Duration) { elapsed.Add(int64(d)) }
}

func TestListingsAgreeWithTheObjects(t *testing.T) {
	t.Parallel()
	seeded.Check(t, 60, func(r *rapid.T) {
		f, pass := timed(t)
		expiry := rapid.SampledFrom([]objects.Option{objects.TTL(10 * time.Second), objects.SlidingTTL(10 * time.Second), objects.Expirable()})
		table := visits(expiry.Draw(r, "expiry"), objects.Partitions(rapid.IntRange(1, 2).Draw(r, "partitions")))
		known := map[string]bool{}
		check := func() {
			lists(f, table, slices.DeleteFunc(slices.Sorted(maps.Keys(known)), func(id string) bool { return !get(f, table.At(id).Exists()) })...)
		}
		for range 60 {
			v := table.At(strconv.Itoa(rapid.IntRange(1, 3).Draw(r, "id")))
			d := time.Duration(rapid.IntRange(1, 25).Draw(r, "seconds")) * time.Second
			known[v.ID()] = true
			rapid.SampledFrom([]func(){
				func() { known[run(f, table.Create(nil)).ID()] = true },
				func() { _, _ = table.Insert(v.ID(), nil).Do(f.ctx, f.db) },
				func() { f.do(v.Trail.PushBack("/")) },
				func() { f.do(v.Expire(d)) },
				func() { f.do(v.ExpireAt(get(f, tyke.Now(v)).Add(d - 5*time.Second))) },
				func() { f.do(v.Persist()) },
				func() { f.do(v.Delete()) },
				func() { pass(d / 2) },
				check,
			}).Draw(r, "action")()
		}
		check()
	})
}

func TestEntriesAreReclaimedWithoutListing(t *testing.T) {
	t.Parallel()
	f, pass := timed(t)
	table := visits(objects.TTL(time.Minute))
	listed := tyke.Key[tyke.SortedSet[string]](tyke.NewSchema("app"), "{visit}::ids")
	fill := func() {
		for range 600 {
			f.do(table.Create(nil))
		}
		equal(f, get(f, listed.Len()), 600)
		pass(time.Minute + time.Second)
	}
	fill()
	fill()
	lists(f, table)
	equal(f, get(f, listed.Exists()), false)
}

func TestATableCanBeGivenExpiryLater(t *testing.T) {
	t.Parallel()
	f, pass := timed(t)
	before, after := visits(), visits(objects.SlidingTTL(time.Minute))
	f.do(before.Insert("idle", nil), before.Insert("written", nil), after.At("written").Page.Set("/"))
	f.fails(tyke.ErrInvalid, before.At("idle").Expire(time.Second))
	pass(time.Hour)
	lists(f, after, "idle")
}

func TestExpiryCanBeTakenAway(t *testing.T) {
	t.Parallel()
	f, pass := timed(t)
	before, after := visits(objects.TTL(time.Minute)), visits()
	f.do(before.Insert("counted", nil), after.Insert("kept", nil))
	pass(time.Hour)
	equal(f, get(f, after.Len()), 1)
	f.do(before.Insert("listed", nil))
	pass(time.Hour)
	for v, err := range after.Scan(f.ctx, f.db) {
		f.is(err, nil)
		equal(f, v.ID(), "kept")
	}
}

func TestASlidingTTLCanBeShortened(t *testing.T) {
	t.Parallel()
	for _, earlier := range []objects.Option{objects.SlidingTTL(24 * time.Hour), objects.TTL(24 * time.Hour), objects.Expirable()} {
		f, pass := timed(t)
		before, after := visits(earlier), visits(objects.SlidingTTL(time.Minute))
		f.do(before.Insert("idle", nil), before.Insert("written", nil))
		lists(f, before, "idle", "written")
		f.do(after.At("written").Page.Set("/"), after.Insert("new", nil))
		pass(time.Hour)
		lists(f, after, "idle")
	}
}

func TestAShortenedSlidingTTLCanBeRestored(t *testing.T) {
	t.Parallel()
	for _, usual := range []objects.Option{objects.SlidingTTL(24 * time.Hour), objects.TTL(24 * time.Hour), objects.Expirable()} {
		f, pass := timed(t)
		table := visits(usual)
		f.do(table.Insert("idle", nil))
		for range 2 {
			f.do(table.Insert("written", nil))
			lists(f, table, "idle", "written")
			f.do(visits(objects.SlidingTTL(time.Minute)).At("written").Page.Set("/"))
			pass(time.Hour)
			lists(f, table, "idle")
		}
	}
}

func TestAProgramWithAShorterSlidingTTLKeepsWriting(t *testing.T) {
	t.Parallel()
	for _, write := range []func(visit) tyke.Op{
		func(v visit) tyke.Op { return v.Page.Set("/") },
		func(v visit) tyke.Op { return v.Touch() }, // adds no data
	} {
		for _, usual := range []objects.Option{objects.SlidingTTL(24 * time.Hour), objects.TTL(24 * time.Hour), objects.Expirable()} {
			f, pass := timed(t)
			table, brief := visits(usual), visits(objects.SlidingTTL(time.Minute))
			f.do(table.Insert("idle", nil))
			for range 3 {
				created := run(f, table.Create(nil)).ID()
				f.do(table.Insert("inserted", nil))
				lists(f, table, created, "idle", "inserted")
				unseen := run(f, table.Create(nil)).ID()
				f.do(write(brief.At(created)), write(brief.At("inserted")), write(brief.At(unseen)))
				pass(time.Hour)
				lists(f, table, "idle")
			}
		}
	}
}

func TestASlidingTTLCanBeForgotten(t *testing.T) {
	t.Parallel()
	f, pass := timed(t)
	raw := tyke.NewSchema("app")
	table, due := visits(objects.Expirable()), tyke.Key[tyke.SortedSet[string]](raw, "{visit}::due")
	f.do(table.Insert("kept", nil), visits(objects.SlidingTTL(time.Minute)).At("other").Touch())
	lists(f, table, "kept")
	equal(f, math.IsInf(get(f, due.Score("kept")), 1), false)
	f.do(tyke.Key[tyke.Set[int64]](raw, "visit:meta:sliding").Delete())
	pass(time.Hour)
	lists(f, table, "kept")
	equal(f, math.IsInf(get(f, due.Score("kept")), 1), true)
}

func TestAProgramThatMayOnlyReadNeedNotAnnounceItsTTL(t *testing.T) {
	if testserver.IsKvrocks() {
		t.Skip("Kvrocks has no ACL")
	}
	t.Parallel()
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	data := testbackend.Redis.New(t)
	data.URL = server.URL()
	f := newFixture(t, data)
	f.do(visits(objects.Expirable()).Insert("v", nil))
	_, err := server.Do("ACL", "SETUSER", "reader", "on", ">secret", "~*", "&*", "+@all", "-@write")
	f.is(err, nil)
	data.URL = strings.Replace(data.URL, "://", "://reader:secret@", 1)
	f, v := newFixture(t, data), visits(objects.SlidingTTL(time.Minute)).At("v")
	equal(f, get(f, v.Exists()), true)
	equal(f, v.Page.Set("/").Do(f.ctx, f.db) != nil, true)
}

type afterEach func()

func (f afterEach) Trace(context.Context, tyke.Event) { f() }

func TestASweepSparesAnObjectThatIsInsertedMeanwhile(t *testing.T) {
	t.Parallel()
	before, after := visits(objects.Expirable()), visits()
	for moment := range 6 {
		var f fixture
		insert, stepsLeft := sync.OnceFunc(func() { f.do(after.Insert("v", nil)) }), math.MaxInt
		f = newFixture(t, testbackend.MemorySlots.New(t), tyke.Trace(afterEach(func() {
			if stepsLeft--; stepsLeft == 0 {
				insert()
			}
		})))
		f.do(before.Insert("v", nil), before.At("v").ExpireAt(time.Unix(1, 0)))
		stepsLeft = moment + 1
		get(f, before.Len())
		stepsLeft = math.MaxInt
		insert()
		lists(f, after, "v")
	}
}
