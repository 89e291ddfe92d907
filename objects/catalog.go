package objects

import (
	"cmp"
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

	// Horizon scores "" with how far ahead a time in Due may be set, in microseconds.
	Horizon tyke.SortedSet[string] `tyke:"horizon"`
}

// A size is the length of a shelf's lists.
type size struct{ listed, timed int }

func (s shelf) size() tyke.Query[size] {
	return tyke.Gather(func(n *size) []tyke.ReadOp {
		return []tyke.ReadOp{s.IDs.Len().Into(&n.listed), s.Due.Len().Into(&n.timed)}
	})
}

func (s shelf) remove(members ...string) tyke.Op {
	return tyke.Atomic(s.IDs.Remove(members...), s.Due.Remove(members...))
}

// An entry is one object's place on a shelf.
type entry struct {
	shelf  shelf
	config *config
	member string
}

// add lists the object, whose deadline is not known.
func (e entry) add() tyke.Op {
	listed := e.shelf.IDs.Add(e.member, 0)
	if !e.config.expires {
		return listed
	}
	return tyke.Atomic(listed, e.shelf.Due.AddFromNow(e.member, -rounding))
}

// addNew lists an object whose id was vacant, so that its deadline is the declared one.
func (e entry) addNew(h horizon) tyke.Op {
	if !e.config.expires {
		return e.add()
	}
	h, settle := h.or(e.shelf, e.config.horizon())
	due := e.shelf.Due.Add(e.member, math.Inf(1))
	if wait := min(h.duration(), cmp.Or(e.config.ttl, tyke.Forever)); wait != tyke.Forever {
		due = e.shelf.Due.AddFromNow(e.member, wait-rounding)
	}
	return tyke.Atomic(e.shelf.IDs.Add(e.member, 0), due, settle)
}

// lookAgain has the next sweep look at the object, if it is listed.
func (e entry) lookAgain() tyke.Op {
	return e.shelf.Due.AddFromNow(e.member, -rounding, tyke.OnlyExisting())
}

func (e entry) remove() tyke.Op { return e.shelf.remove(e.member) }

// A catalog is all the shelves of a table.
type catalog struct {
	*config
	shelfAt func(partition int) shelf
	mark    func(member string) (tyke.Value[bool], error) // what says that an object was created
}

func (c catalog) shelves() []shelf {
	shelves := make([]shelf, c.partitions)
	for i := range shelves {
		shelves[i] = c.shelfAt(i)
	}
	return shelves
}

// A plot is what Create has to know of an id and its shelf.
type plot struct {
	taken   bool
	horizon horizon
}

func (c catalog) plot(s shelf, taken tyke.Query[bool]) tyke.Query[plot] {
	return tyke.Gather(func(p *plot) []tyke.ReadOp {
		reads := []tyke.ReadOp{taken.Into(&p.taken)}
		if c.expires {
			reads = append(reads, s.horizon().Into(&p.horizon))
		}
		return reads
	})
}

// swept runs read on shelves that list no expired object. A table without expiry
// may hold objects that another program gave deadlines, which the sizes tell.
func (c catalog) swept(ctx context.Context, r tyke.Reader, read func() ([]size, error)) error {
	if !c.expires {
		sizes, err := read()
		if err != nil || !slices.ContainsFunc(sizes, func(n size) bool { return n.timed > 0 }) {
			return err
		}
	}
	if err := c.reclaim(ctx, r); err != nil {
		return err
	}
	_, err := read()
	return err
}

func (c catalog) count() tyke.Query[int] {
	return tyke.Glance(func(ctx context.Context, r tyke.Reader) (total int, err error) {
		var sizes []size
		err = c.swept(ctx, r, func() (_ []size, err error) {
			sizes, err = tyke.Each(c.shelves(), shelf.size).Do(ctx, r)
			return sizes, err
		})
		for _, n := range sizes {
			total += n.listed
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
				after = c.shelfAt(0).IDs.Member(page[len(page)-1]).Exclusive()
			}
		}
	}
}

// page merges the next members of each shelf, as far as all of them are known.
func (c catalog) page(ctx context.Context, db *tyke.DB, after tyke.Bound, more *bool) ([]string, error) {
	share := max(1000/c.partitions, 32)
	next := tyke.Between(after, tyke.Bound{}).Limit(share)
	runs, sizes := make([][]string, c.partitions), make([]size, c.partitions)
	var reads []tyke.Op
	for i, s := range c.shelves() {
		reads = append(reads, tyke.Atomic(s.IDs.Range(next).Into(&runs[i]), s.size().Into(&sizes[i])))
	}
	err := c.swept(ctx, db, func() ([]size, error) { return sizes, tyke.Pipeline(reads...).Do(ctx, db) })
	page := runs[0]
	if len(runs) > 1 {
		page = slices.Concat(runs...)
		slices.Sort(page)
	}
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
