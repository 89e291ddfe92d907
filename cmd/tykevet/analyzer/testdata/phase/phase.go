package phase

import (
	"context"
	"fmt"
	"sync"

	"github.com/tyke-kv/tyke"
	. "github.com/tyke-kv/tyke/cmd/tykevet/analyzer/testdata/keys"
)

type service struct{ db *tyke.DB }

func (s service) load(ctx context.Context, r tyke.Reader) (int, error) {
	return Views.Get().Do(ctx, s.db) // want "pass the Reader instead of s.db"
}

func save(context.Context, *tyke.DB) {}
func newService(db *tyke.DB) service { return service{db} }

func misuse(outer context.Context, db *tyke.DB, s service) []tyke.Op {
	return []tyke.Op{
		tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
			Views.Get().Do(ctx, db)          // want "a read on the .DB"
			Views.Get().Do(outer, db)        // want "a read on the .DB"
			s.load(ctx, db)                  // want "a read on the .DB"
			Views.Incr(1).Do(ctx, db)        // want "a write on the .DB .* return the operation, or run tyke.Aside"
			defer Views.Set(1).Do(ctx, db)   // want "a write"
			Views.Get().Go(ctx, db)          // want "move this call out"
			Names.All(ctx, db)               // want "move this call out"
			Lock.Acquire(ctx, db)            // want "move this call out"
			save(ctx, db)                    // want "move this call out"
			func() { save(ctx, db) }()       // want "move this call out"
			defer func() { save(ctx, db) }() // want "move this call out"
			var reads sync.WaitGroup
			reads.Go(func() {
				Names.Len().Do(ctx, r)
				Views.Get().Do(ctx, db) // want "a read"
			})
			reads.Wait()
			return nil, nil
		}),
		tyke.View(func(ctx context.Context, _ tyke.Reader) (int, error) {
			return Views.Get().Do(ctx, db) // want "a read"
		}),
		tyke.Compute(func(ctx context.Context, _ tyke.Reader) (User, tyke.Op, error) {
			u, err := Users.Get(1).Do(ctx, db) // want "a read"
			return u, nil, err
		}),
	}
}

func fine(ctx context.Context, db *tyke.DB) {
	var later func()
	tyke.Transact(func(ctx context.Context, r tyke.Reader) (tyke.Op, error) {
		Views.Get().Do(ctx, r)
		tyke.Aside(Views.Incr(1)).Do(ctx, r)
		fmt.Println(db.Stats(), db, r == db, newService(db), context.WithValue(ctx, db, db))
		later = func() { save(ctx, db) }
		go func() { save(context.Background(), db) }()
		return tyke.TransformCommand(Views.Incr(1), func(int) (int, error) { return Hits.Incr(1).Do(ctx, db) }), nil
	}).Do(ctx, db)
	later()
	service{db}.load(ctx, db)
}

func both(ctx context.Context, r tyke.Reader, other *tyke.DB) { save(ctx, other) }

func (s service) either(ctx context.Context, r tyke.Reader) {
	if r == nil {
		r = s.db
	}
	if db, ok := r.(*tyke.DB); ok {
		save(ctx, db)
		save(ctx, r.(*tyke.DB))
	}
	switch db := r.(type) {
	case *tyke.DB:
		save(ctx, db)
	}
}
