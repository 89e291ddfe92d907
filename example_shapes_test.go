package tyke_test

import (
	"fmt"

	"github.com/tyke-kv/tyke"
)

func ExampleNumber() {
	ctx, db, app := demo()
	defer db.Close()

	lives := tyke.Key[tyke.Number[uint8]](app, "lives")
	fmt.Println(lives.Incr(3).Do(ctx, db))
	fmt.Println(lives.Decr(4).Do(ctx, db))
	// Output:
	// 3 <nil>
	// 0 tyke: key "app:lives": result is out of the type's range
}

func ExampleCounters() {
	ctx, db, app := demo()
	defer db.Close()

	votes := tyke.Key[tyke.Counters[string, int]](app, "votes")
	check(tyke.Atomic(votes.At("tea").Incr(2), votes.At("coffee").Incr(1)).Do(ctx, db))
	fmt.Println(votes.Get().Do(ctx, db))
	// Output: map[coffee:1 tea:2] <nil>
}

func ExampleSet() {
	ctx, db, app := demo()
	defer db.Close()

	follows := tyke.Key1[UserID, tyke.Set[UserID]](app, "follows:<user>")
	check(tyke.Atomic(follows(1).Add(3, 4), follows(2).Add(4, 5)).Do(ctx, db))
	fmt.Println(follows(1).Intersection(follows(2)).Do(ctx, db))
	// Output: [4] <nil>
}

func ExampleHyperLogLog() {
	ctx, db, app := demo()
	defer db.Close()

	visitors := tyke.Key1[string, tyke.HyperLogLog[UserID]](app, "visitors:<page>")
	check(tyke.Atomic(visitors("home").Add(1, 2), visitors("faq").Add(2, 3)).Do(ctx, db))
	fmt.Println(visitors("home").Count(visitors("faq")).Do(ctx, db))
	// Output: 3 <nil>
}

func ExampleList() {
	ctx, db, app := demo()
	defer db.Close()

	recent := tyke.Key[tyke.List[string]](app, "recent")
	check(tyke.Atomic(recent.PushFront("a", "b", "c"), recent.KeepFirst(2)).Do(ctx, db))
	fmt.Println(recent.Get().Do(ctx, db))
	fmt.Println(recent.AwaitBack().Do(ctx, db))
	// Output:
	// [c b] <nil>
	// b <nil>
}

func ExampleSortedSet() {
	ctx, db, app := demo()
	defer db.Close()

	best := tyke.Key[tyke.SortedSet[string]](app, "best")
	check(tyke.Atomic(
		best.Add("ada", 90), best.Add("bob", 70), best.Add("eve", 80),
		best.Add("ada", 50, tyke.OnlyHigher()),
	).Do(ctx, db))
	fmt.Println(best.RangeScored(tyke.Top(2)).Do(ctx, db))
	fmt.Println(best.Range(tyke.Between(tyke.Score(70).Exclusive(), tyke.Bound{}).Limit(1)).Do(ctx, db))
	// Output:
	// [{ada 90} {eve 80}] <nil>
	// [eve] <nil>
}

func ExampleComposite() {
	ctx, db, app := demo()
	defer db.Close()

	type Visitor struct {
		tyke.Composite
		Clicks tyke.Number[int] `tyke:"c"`
		Songs  tyke.Set[string]
		Host   tyke.Value[Visitor] // stored as the id
	}
	visitors := tyke.Key1[UserID, Visitor](app, "visitor:<id>")
	v := visitors(7)
	check(tyke.Atomic(v.Clicks.Incr(1), v.Songs.Add("Help"), v.Host.Set(visitors(1))).Do(ctx, db))

	type Info struct {
		Clicks int
		Songs  []string
	}
	take := tyke.Collect(func(i *Info) []tyke.Op {
		return []tyke.Op{v.Clicks.Get().Into(&i.Clicks), v.Songs.Get().Into(&i.Songs), v.Delete()}
	})
	fmt.Println(take.Do(ctx, db))
	// Output: {1 [Help]} <nil>
}
