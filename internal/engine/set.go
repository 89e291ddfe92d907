package engine

import (
	"cmp"
	"slices"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

func (c *call) sAdd() {
	for _, member := range c.Args {
		c.count(c.e.setMember(driver.SetType, member, ""))
	}
}

func (c *call) sUnion() {
	var all []store.Row
	for _, e := range c.sources() {
		all = append(all, e.members()...)
	}
	slices.SortFunc(all, byKey)
	c.result(slices.Compact(all))
}

func (c *call) sInter() {
	sources := c.sources()
	slices.SortFunc(sources, func(a, b *entry) int { return cmp.Compare(a.size, b.size) })
	c.sift(sources, true)
}

func (c *call) sDiff() { c.sift(c.sources(), false) }

// sift keeps the members of the first set that are in all the others, or in none.
func (c *call) sift(sets []*entry, present bool) {
	members := sets[0].members()
	for _, e := range sets[1:] {
		e.expectMembers(members)
		members = slices.DeleteFunc(members, func(m store.Row) bool { return e.member(m.Key).present != present })
	}
	c.result(members)
}
