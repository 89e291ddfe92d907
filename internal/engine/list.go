package engine

import "github.com/tyke-kv/tyke/internal/driver"

// A list's elements are at consecutive positions from first, so an index costs
// one lookup, and either end can grow.

// resolve turns Redis's inclusive indexes into a start and a count.
func (e *entry) resolve(start, stop int64) (from, n int64) {
	if start < 0 {
		start = max(start+e.size, 0)
	}
	if stop < 0 {
		stop += e.size
	}
	if stop = min(stop, e.size-1); stop < start {
		return 0, 0
	}
	return start, stop - start + 1
}

func (e *entry) indexes(from, n int64, reverse bool) span {
	s := positions(e.first+from, e.first+from+n-1)
	s.reverse = reverse
	return s
}

func (e *entry) elements(from, n int64, reverse bool) []string {
	if n == 0 {
		return nil
	}
	values := make([]string, 0, n)
	for row := range e.scan(e.indexes(from, n, reverse)) {
		values = append(values, row.Value)
	}
	return values
}

func (e *entry) push(front bool, values ...string) {
	for _, value := range values {
		e.resize(driver.ListType, 1)
		if front {
			e.first--
			e.put(indexKey(e.first), value)
		} else {
			e.put(indexKey(e.first+e.size-1), value)
		}
	}
}

// discard removes n elements from one end.
func (e *entry) discard(front bool, n int64) {
	for range n {
		e.resize(driver.ListType, -1)
		if front {
			e.remove(indexKey(e.first))
			e.first++
		} else {
			e.remove(indexKey(e.first + e.size))
		}
	}
}

func (e *entry) pop(front bool, n int64) []string {
	n = min(n, e.size)
	from := e.size - n
	if front {
		from = 0
	}
	values := e.elements(from, n, !front)
	e.discard(front, n)
	return values
}

func (c *call) lRange() {
	from, n := c.e.resolve(c.N, c.M)
	c.reply.List = c.e.elements(from, n, false)
}

func (c *call) lPush() {
	c.e.push(c.Has(driver.Front), c.Args...)
	c.size()
}

func (c *call) lPop() { c.reply.List = c.e.pop(c.Has(driver.Front), c.N) }

func (c *call) lMove() {
	moved := c.txn.entry(c.Keys[0]).pop(c.Has(driver.FromFront), 1)
	if c.reply.Nil = len(moved) == 0; !c.reply.Nil {
		c.reply.Str = moved[0]
		c.e.push(c.Has(driver.Front), moved...)
	}
}

// lTrim costs as much as what it keeps or what it removes, whichever is less.
func (c *call) lTrim() {
	e := c.e
	from, n := e.resolve(c.N, c.M)
	if n >= e.size-n {
		e.discard(true, from)
		e.discard(false, e.size-n)
		return
	}
	kept, deadline := e.elements(from, n, false), e.deadline
	e.clear()
	e.push(false, kept...)
	e.setDeadline(deadline)
}

// lRem walks to the last match, and pushes back the others that it passed.
func (c *call) lRem() {
	e, front := c.e, c.N >= 0
	var passed []string
	var kept int
	all := e.indexes(0, e.size, !front)
	all.expect = 0 // the walk may end at once
	for row := range e.scan(all) {
		if row.Value != c.Value {
			passed = append(passed, row.Value)
			continue
		}
		kept = len(passed)
		if c.reply.Int++; c.reply.Int == c.N || c.reply.Int == -c.N {
			break
		}
	}
	e.discard(front, int64(kept)+c.reply.Int)
	for i := kept - 1; i >= 0; i-- {
		e.push(front, passed[i])
	}
}
