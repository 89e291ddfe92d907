package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/documents"
	"github.com/tyke-kv/tyke/internal/testbackend"
	"github.com/tyke-kv/tyke/internal/testserver"
	"github.com/tyke-kv/tyke/jobs"
	"github.com/tyke-kv/tyke/locks"
	"github.com/tyke-kv/tyke/objects"
)

// Each file in testdata/released is a dump of what [shop.fill] stored in some release.
// Those files never change, and every later release must work with their data.
//
// To add one after a change of layout, name it in TYKE_FREEZE.
func TestReleasedDataStillWorks(t *testing.T) {
	t.Parallel()
	s, today := newShop(), place{url: testbackend.Bolt.URL(t)}
	today.use(t, s.fill)
	if path := os.Getenv("TYKE_FREEZE"); path != "" {
		cli(t, exitOK, "dump", path, "-u", today.url)
	}
	today.use(t, s.verify)

	dumps, err := filepath.Glob("testdata/released/*.jsonl")
	if check(t, err); len(dumps) == 0 {
		t.Fatal("there is no dump of a release")
	}
	for _, dump := range dumps {
		for name, url := range map[string]string{"bolt": testbackend.Bolt.URL(t), "redis": testserver.NewRedis(t, testserver.RedisOptions{}).URL()} {
			t.Run(filepath.Base(dump)+"/"+name, func(t *testing.T) {
				cli(t, exitOK, "restore", dump, "-u", url)
				place{url: url}.use(t, s.verify)
			})
		}
	}
}

func (p place) use(t *testing.T, f func(*testing.T, *tyke.DB)) {
	t.Helper()
	db, err := tyke.Open(t.Context(), p.url)
	check(t, err)
	defer db.Close()
	f(t, db)
}

type (
	product struct {
		ID      int64
		Code    string
		Price   float64
		Added   time.Time
		Tags    []string
		Size    *struct{ Wide, High int }
		Stock   map[string]int
		Note    any
		Version int
	}

	customer struct {
		objects.Identity[int64]
		Name    tyke.Value[string]
		Points  tyke.Number[int32] `tyke:",compact"`
		Sponsor tyke.Value[customer]
		Friends tyke.Set[customer]
	}

	shipper struct{ shipped *[]string }
)

func (s shipper) Ship(_ context.Context, p product) (int, error) {
	*s.shipped = append(*s.shipped, p.Code)
	return len(p.Code), nil
}

// A shop has a key of each shape, and uses each library.
type shop struct {
	offer     tyke.Family2[string, time.Time, tyke.Value[map[string]bool]]
	featured  tyke.Record[product]
	takings   tyke.Number[float64]
	sold      tyke.Counters[int, uint8]
	names     tyke.Hash[string, []byte]
	open      tyke.Set[time.Weekday]
	log       tyke.List[string]
	ranks     tyke.SortedSet[string]
	readings  tyke.Array[int16]
	visitors  tyke.HyperLogLog[int]
	receipts  tyke.Sequence
	till      locks.Mutex
	fence     locks.Fence
	byCode    documents.UniqueIndex[product, string]
	byPrice   documents.OrderedIndex[product, float64]
	byAge     documents.OrderedIndex[product, time.Time]
	byTag     documents.OrderedIndex[product, string]
	products  documents.Collection[int64, product]
	customers objects.Table[int64, customer]
	queue     jobs.Queue[shipper]
	ship      *jobs.Kind[shipper, product, int]
	shipment  tyke.Value[jobs.Ticket[int]]
}

const century = 100 * 365 * 24 * time.Hour

var (
	opening = time.Date(2020, 2, 29, 12, 0, 0, 5, time.UTC)
	kettle  = product{
		Code: "k:1", Price: 19.5, Added: opening, Tags: []string{"home", "hot"},
		Size: &struct{ Wide, High int }{2, 0}, Stock: map[string]int{"a.b": 1}, Note: []any{int8(1), "x"},
	}
	spoon = product{Code: "s", Price: -1, Added: opening.Add(time.Hour), Tags: []string{"home"}}
)

func newShop() *shop {
	app := tyke.NewSchema("shop")
	s := &shop{
		offer:     tyke.Key2[string, time.Time, tyke.Value[map[string]bool]](app, "offer:<name>:<day>"),
		featured:  tyke.Key[tyke.Record[product]](app, "featured", tyke.Loadable()),
		takings:   tyke.Key[tyke.Number[float64]](app, "takings", tyke.TTL(century)),
		sold:      tyke.Key[tyke.Counters[int, uint8]](app, "sold"),
		names:     tyke.Key[tyke.Hash[string, []byte]](app, "names"),
		open:      tyke.Key[tyke.Set[time.Weekday]](app, "open"),
		log:       tyke.Key[tyke.List[string]](app, "log"),
		ranks:     tyke.Key[tyke.SortedSet[string]](app, "ranks"),
		readings:  tyke.Key[tyke.Array[int16]](app, "readings"),
		visitors:  tyke.Key[tyke.HyperLogLog[int]](app, "visitors"),
		receipts:  tyke.Key[tyke.Sequence](app, "receipts"),
		till:      tyke.Key[locks.Mutex](app, "till"),
		fence:     tyke.Key[locks.Fence](app, "fence"),
		byCode:    documents.Unique("code", func(p product) string { return p.Code }),
		byPrice:   documents.Ordered("price", func(p product) float64 { return p.Price }),
		byAge:     documents.Ordered("age", func(p product) time.Time { return p.Added }),
		byTag:     documents.OrderedEach("tag", func(p product) []string { return p.Tags }),
		customers: objects.Define[int64, customer](app, "customer", objects.Partitions(3)),
		queue:     tyke.Key[jobs.Queue[shipper]](app, "shipping"),
		shipment:  tyke.Key[tyke.Value[jobs.Ticket[int]]](app, "shipment"),
	}
	s.products = documents.Define(app, "product", func(p *product) *int64 { return &p.ID },
		s.byCode, s.byPrice, s.byAge, s.byTag, documents.Version(func(p *product) *int { return &p.Version }))
	s.ship = jobs.Define(s.queue, "ship", shipper.Ship, jobs.Retention(century))
	return s
}

func (s *shop) fill(t *testing.T, db *tyke.DB) {
	ctx, ada, bob := t.Context(), s.customers.At(1), s.customers.At(-2000)
	check(t, s.products.Build(ctx, db))
	var done jobs.Ticket[int]
	check(t, tyke.Pipeline(
		s.offer("{a:b}%", opening).Set(map[string]bool{"<": true}), s.featured.Set(kettle), s.takings.Incr(0.1),
		s.sold.At(-1).Incr(255), s.names.At("").Set([]byte{0, 255}), s.open.Add(time.Monday), s.log.PushBack("a", ""),
		s.ranks.Add("a", -0.5), s.readings.At(2).Set(-2), s.visitors.Add(1, 2, 3), s.receipts.Reserve(41),
		s.products.Create(kettle), s.products.Create(spoon),
		s.customers.Insert(1, func(c customer) tyke.Op { return tyke.Atomic(c.Name.Set("Ada"), c.Points.Incr(-7)) }),
		s.customers.Insert(-2000, func(c customer) tyke.Op { return tyke.Atomic(c.Sponsor.Set(ada), c.Friends.Add(ada, bob)) }),
		s.ship.Enqueue(spoon).Into(&done),
	).Do(ctx, db))
	check(t, s.queue.Drain(ctx, db, shipper{new([]string)}))
	check(t, tyke.Pipeline(s.shipment.Set(done), s.ship.Enqueue(spoon), s.ship.Enqueue(product{Code: "urgent"}, jobs.Priority(1)),
		s.ship.Enqueue(spoon, jobs.After(century), jobs.Unique("later"))).Do(ctx, db))
	s.token(t, db)
}

func (s *shop) token(t *testing.T, db *tyke.DB) (token int64) {
	t.Helper()
	check(t, s.till.With(t.Context(), db, func(ctx context.Context, l locks.Lease) (err error) {
		token, err = l.Token(ctx, s.fence)
		return err
	}))
	return token
}

func gives[T any](t *testing.T, db *tyke.DB, op interface {
	Go(context.Context, *tyke.DB) *tyke.Future[T]
}, want T,
) {
	t.Helper()
	got, err := op.Go(t.Context(), db).Wait()
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v; -want +got:\n%s", err, diff)
	}
}

func (s *shop) verify(t *testing.T, db *tyke.DB) {
	gives(t, db, s.offer("{a:b}%", opening).Get(), map[string]bool{"<": true})
	gives(t, db, s.featured.Get(), kettle)
	gives(t, db, s.takings.Incr(0.4), 0.5)
	gives(t, db, s.sold.Get(), map[int]uint8{-1: 255})
	gives(t, db, s.names.Get(), map[string][]byte{"": {0, 255}})
	gives(t, db, s.open.Contains(time.Monday), true)
	gives(t, db, s.log.Get(), []string{"a", ""})
	gives(t, db, s.ranks.Score("a"), -0.5)
	gives(t, db, s.readings.Get(), []int16{0, 0, -2})
	check(t, s.visitors.Add(2).Do(t.Context(), db))
	gives(t, db, s.visitors.Count(), 3)
	gives(t, db, s.receipts.Next(), 42)
	s.token(t, db)
	s.verifyProducts(t, db)
	s.verifyCustomers(t, db)
	s.verifyQueue(t, db)
}

func (s *shop) verifyProducts(t *testing.T, db *tyke.DB) {
	first, second := kettle, spoon
	first.ID, first.Version, second.ID, second.Version = 1, 1, 2, 1
	gives(t, db, s.products.Ready(), true)
	gives(t, db, s.products.First(s.byCode.Is("k:1")), first)
	gives(t, db, s.products.First(s.byPrice.Below(0)), second)
	gives(t, db, s.products.First(s.byAge.Above(opening)), second)
	gives(t, db, s.products.Count(s.byTag.Is("home")), 2)
	gives(t, db, s.products.NextID(), 3)
	gives(t, db, s.products.Delete(1), true)
	report, err := s.products.Check(t.Context(), db)
	check(t, err)
	equal(t, fmt.Sprint(report.Examples), "[]")
}

func (s *shop) verifyCustomers(t *testing.T, db *tyke.DB) {
	ada, bob := s.customers.At(1), s.customers.At(-2000)
	gives(t, db, s.customers.Len(), 2)
	gives(t, db, ada.Name.Get(), "Ada")
	gives(t, db, ada.Points.Incr(10), 3)
	gives(t, db, tyke.Transform(bob.Sponsor.Get(), func(c customer) (bool, error) { return c == ada, nil }), true)
	gives(t, db, bob.Friends.ContainsMany(ada, bob), []bool{true, true})
}

func (s *shop) verifyQueue(t *testing.T, db *tyke.DB) {
	ctx := t.Context()
	gives(t, db, s.queue.Counts(), jobs.Counts{Scheduled: 1, Ready: 2, Done: 1})
	done, err := s.shipment.Get().Do(ctx, db)
	check(t, err)
	result, err := s.ship.Await(ctx, db, done)
	check(t, err)
	equal(t, result, 1)
	again, err := s.ship.Enqueue(spoon, jobs.After(century), jobs.Unique("later")).Do(ctx, db)
	check(t, err)
	equal(t, again.Duplicate, true)
	var shipped []string
	check(t, s.queue.Drain(ctx, db, shipper{&shipped}, jobs.Concurrency(1)))
	if !slices.Equal(shipped, []string{"urgent", "s"}) {
		t.Errorf("the waiting jobs shipped %q", shipped)
	}
}
