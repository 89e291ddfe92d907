package instances

import (
	"context"

	"github.com/tyke-kv/tyke"
	. "github.com/tyke-kv/tyke/cmd/tykevet/analyzer/testdata/keys"
)

var (
	own   = tyke.Key[tyke.Number[int]](Cache, "own")
	third = tyke.Key[tyke.Number[int]](tyke.NewSchema("", tyke.Instance("third")), "n")
)

func spanning(n *int) []tyke.Op {
	token := Token("a")
	count := func(string) tyke.Op { return Views.Incr(1) }
	both := []tyke.Op{Views.Incr(1), Hits.Incr(1)}
	return []tyke.Op{
		tyke.Atomic(Views.Incr(1), Hits.Incr(1)),                         // want `spans instances: "views" is on the default instance, and "hits" is on the instance "cache"; .*tyke.Pipeline`
		tyke.Atomic(own.Incr(1), third.Incr(1)),                          // want `"cache", and "n" is on the instance "third"`
		tyke.Atomic(Views.Incr(1).Into(n), token.Get().Or(1)),            // want "spans"
		tyke.Atomic(Views.Incr(1), Votes.At("a").Incr(1)),                // want "spans"
		tyke.Atomic(Views.Incr(1), Visitors(1).Clicks.Incr(1)),           // want "spans"
		tyke.Atomic(Views.Incr(1), tyke.Optional(Hits.Get())),            // want "spans"
		tyke.Atomic(Hits.Incr(1), Karma(Profile(1)).Incr(1)),             // want "spans"
		tyke.Atomic(Hits.Incr(1), Users.Delete(1)),                       // want "spans"
		tyke.Atomic(Hits.Incr(1), Questions.At(1).Title.Set("a")),        // want "spans"
		tyke.Atomic(Hits.Incr(1), Welcome.Enqueue(1)),                    // want "spans"
		tyke.Atomic(Hits.Incr(1), Claim("a")),                            // want "spans"
		tyke.Atomic(Hits.Incr(1), Count[int](1)),                         // want "spans"
		tyke.Atomic(Hits.Incr(1), Visitors(1).Audit()),                   // want "spans"
		tyke.Atomic(Hits.Incr(1), tyke.ForEach(nil, count)),              // want "spans"
		tyke.Atomic(Hits.Incr(1), tyke.Each([]int{1}, Users.Get)),        // want "spans"
		tyke.Atomic(tyke.Pipeline(Views.Incr(1), Hits.Incr(1))),          // want "spans"
		tyke.Atomic(both...),                                             // want "spans"
		tyke.Atomic(Hits.Incr(1), tyke.Overdraw(Views.Incr(1))),          // want "spans"
		Names.Union(Online),                                              // want "spans"
		Questions.Create(func(Question) tyke.Op { return Hits.Incr(1) }), // want "spans"
		tyke.Atomic(Views.Incr(1),
			tyke.Atomic(Views.Incr(1), Hits.Incr(1)), // want "spans"
		),
		tyke.Gather(func(v *[2]int) []tyke.ReadOp { // want "spans"
			return []tyke.ReadOp{Views.Get().Into(&v[0]), Hits.Get().Into(&v[1])}
		}),
		tyke.Transact(copyHits),
		tyke.Transact(copyHits),
		tyke.View(func(ctx context.Context, r tyke.Reader) (int, error) {
			if n, err := Hits.Get().Do(ctx, r); err != nil {
				return n, err
			}
			return Views.Get().Do(ctx, r) // want "spans"
		}),
		tyke.Compute(func(ctx context.Context, r tyke.Reader) (int, tyke.Op, error) {
			n, err := Hits.Get().Do(ctx, r)
			switch {
			case n > 0:
				return n, Views.Set(n), err // want "spans"
			}
			return n, Hits.Set(1), err
		}),
	}
}

func copyHits(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
	n, err := Hits.Get().Do(ctx, r)
	return Views.Set(n), err // want "spans"
}

func unless(skip bool) tyke.Op {
	if skip {
		return nil
	}
	return Views.Incr(1)
}

func recursive(n int) tyke.Op { return tyke.Atomic(Hits.Incr(1), recursive(n-1)) }

func fine(cached bool, name string, options []tyke.SchemaOption, given tyke.Number[int]) []tyke.Op {
	number := func(s *tyke.Schema) tyke.Op { return tyke.Key[tyke.Number[int]](s, "n").Incr(1) }
	changed, pointed, visitor := Views, Views, Visitors(1)
	changed, visitor.Clicks = Hits, Views
	func(p *tyke.Number[int]) { *p = Hits }(&pointed)
	ops := []tyke.Op{Views.Incr(1), Hits.Incr(1)}
	ops[0] = nil
	return []tyke.Op{
		tyke.Atomic(Views.Incr(1), Names.Add("a"), Claim("a"), Welcome.Enqueue(1)),
		tyke.Atomic(Hits.Incr(1), own.Incr(1)),
		tyke.Atomic(Hits.Incr(1), tyke.Key[tyke.Number[int]](tyke.NewSchema("b", tyke.Instance("cache")), "n").Incr(1)),
		tyke.Pipeline(Views.Incr(1), tyke.Pipeline(Hits.Incr(1), third.Incr(1))).Catch(nil),
		tyke.Atomic(Hits.Incr(1), tyke.Aside(Views.Incr(1))),
		tyke.Atomic(Hits.Incr(1), IDs.Next(), Users.NextID()),
		tyke.Atomic(Hits.Incr(1), Welcome.In(Bulk).Enqueue(1)),
		tyke.Atomic(Hits.Incr(1), Either(true), unless(true), recursive(1)),
		tyke.Atomic(Views.Incr(1), Either(false), Replaced.Incr(1), Visitors(1).Audit(), visitor.Clicks.Incr(1)),
		tyke.Atomic(Hits.Incr(1), given.Incr(1), changed.Incr(1), pointed.Incr(1), number(Cache)),
		tyke.Atomic(Hits.Incr(1), tyke.Key[tyke.Number[int]](tyke.NewSchema("b", options...), "n").Incr(1)),
		tyke.Atomic(Hits.Incr(1), tyke.Key[tyke.Number[int]](tyke.NewSchema("b", tyke.Instance(name)), "n").Incr(1)),
		tyke.Atomic(Hits.Incr(1), Token(Views.Key()).Set(1)),
		tyke.Atomic(ops...),
		tyke.Glance(func(ctx context.Context, r tyke.Reader) (int, error) {
			Hits.Get().Do(ctx, r)
			return Views.Get().Do(ctx, r)
		}),
		tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
			if cached {
				n, err := Hits.Get().Do(ctx, r)
				return Hits.Set(n), err
			}
			tyke.Aside(Hits.Incr(1)).Do(ctx, r)
			tyke.Now(Hits).Do(ctx, r)
			n, err := Views.Get().Do(ctx, r)
			return Views.Set(n), err
		}),
		tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
			id, err := IDs.Next().Do(ctx, r)
			return Token("a").Set(int(id)), err
		}),
	}
}

func generic[T any]() tyke.Op { return Views.Incr(1) }

type service struct{}

func (service) move(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
	n, err := Views.Get().Do(ctx, r)
	return Hits.Set(n), err // want "spans"
}

func mend(ops []tyke.Op) { ops[1] = Views.Incr(2) }

func replaced() (op tyke.Op) {
	defer func() { op = Hits.Incr(1) }()
	return Views.Incr(1)
}

func indirect(s service) []tyke.Op {
	mended := []tyke.Op{Views.Incr(1), Hits.Incr(1)}
	mend(mended)
	return []tyke.Op{
		tyke.Transact(s.move),
		tyke.Atomic(generic[int](), Hits.Incr(1)), // want "spans"
		tyke.Atomic(mended...),
		tyke.Atomic(replaced(), Hits.Incr(1)),
	}
}
