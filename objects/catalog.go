package objects

import (
	"context"
	"iter"
	"math"
	"slices"

	"github.com/tyke-kv/tyke"
)

// A shelf lists the created objects of one partition, on their Cluster slot.
type shelf struct {
	tyke.Composite
	IDs  tyke.SortedSet[string] `tyke:"ids"`  // all with the score 0
	Due  tyke.SortedSet[string] `tyke:"due"`  // the same, if they can expire; see reclaim.go
	Last tyke.Sequence          `tyke:"last"` // the first shelf's serves the table
}

// size also reads Due, so that a count which follows an Expire in its step is
// refused, rather than answered from before it.
func (s shelf) size() tyke.Query[int] {
	return tyke.Gather(func(n *int) []tyke.ReadOp { return []tyke.ReadOp{s.IDs.Len().Into(n), s.Due.Len()} })
}

// An entry is one object's place on a shelf.
type entry struct {
	shelf  shelf
	config *config
	member string
}

// add lists the object. Unless its id was vacant, it may have a deadline already.
func (e entry) add(vacant bool) tyke.Op {
	listed := e.shelf.IDs.Add(e.member, 0)
	switch {
	case !e.config.expires:
		return listed
	case !vacant:
		return tyke.Atomic(listed, e.shelf.Due.AddFromNow(e.member, -rounding))
	case e.config.ttl > 0:
		return tyke.Atomic(listed, e.shelf.Due.AddFromNow(e.member, e.config.ttl-rounding))
	}
	return tyke.Atomic(listed, e.shelf.Due.Add(e.member, math.Inf(1)))
}

// lookAgain has the next sweep look at the object, if it is listed.
func (e entry) lookAgain() tyke.Op {
	return e.shelf.Due.AddFromNow(e.member, -rounding, tyke.OnlyExisting())
}

func (e entry) remove() tyke.Op {
	return tyke.Atomic(e.shelf.IDs.Remove(e.member), e.shelf.Due.Remove(e.member))
}

// A catalog is all the shelves of a table.
type catalog struct {
	*config
	shelves []shelf
	mark    func(member string) (tyke.Value[bool], error) // what says that an object was created
}

func (c catalog) count() tyke.Query[int] {
	if !c.expires && len(c.shelves) == 1 {
		return c.shelves[0].IDs.Len()
	}
	return tyke.Glance(func(ctx context.Context, r tyke.Reader) (total int, err error) {
		if err := c.reclaim(ctx, r); err != nil {
			return 0, err
		}
		counts, err := tyke.Each(c.shelves, shelf.size).Do(ctx, r)
		for _, n := range counts {
			total += n
		}
		return total, err
	})
}

// members yields the members of all shelves in order.
func (c catalog) members(ctx context.Context, db *tyke.DB) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for after, more := (tyke.Bound{}), true; more; {
			page, err := c.page(ctx, db, after, &more)
			if err != nil {
				yield("", err)
				return
			}
			for _, member := range page {
				if !yield(member, nil) {
					return
				}
			}
			if more {
				after = c.shelves[0].IDs.Member(page[len(page)-1]).Exclusive()
			}
		}
	}
}

// page merges the next members of each shelf, as far as all of them are known.
func (c catalog) page(ctx context.Context, db *tyke.DB, after tyke.Bound, more *bool) ([]string, error) {
	if err := c.reclaim(ctx, db); err != nil {
		return nil, err
	}
	share := max(1000/len(c.shelves), 32)
	next := tyke.Between(after, tyke.Bound{}).Limit(share)
	runs, err := tyke.Each(c.shelves, func(s shelf) tyke.Query[[]string] { return s.IDs.Range(next) }).Do(ctx, db)
	page := slices.Concat(runs...)
	slices.Sort(page)
	*more = false
	for _, run := range runs {
		if len(run) == share {
			if last, found := slices.BinarySearch(page, run[share-1]); found {
				page, *more = page[:last+1], true
			}
		}
	}
	return page, err
}
