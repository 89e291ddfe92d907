package engine

import (
	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

// Hashes, sets and sorted sets all map members to values: a field's value,
// nothing, or a score. This file has what they share.

func (e *entry) member(member string) cell { return e.get(memberTag + member) }

// setMember reports whether the member is new.
func (e *entry) setMember(typ driver.Type, member, value string) (added bool) {
	subkey := memberTag + member
	old := e.get(subkey)
	if old == (cell{value, true}) {
		return false
	}
	if !old.present {
		e.resize(typ, 1)
	}
	e.put(subkey, value)
	if typ == driver.SortedSetType {
		if old.present {
			e.removeScore(scoreKey(old.value, member))
		}
		e.putScore(scoreKey(value, member))
	}
	return !old.present
}

// removeMember removes one that exists and has the value.
func (e *entry) removeMember(member, value string) {
	e.resize(e.typ, -1)
	e.remove(memberTag + member)
	if e.typ == driver.SortedSetType {
		e.removeScore(scoreKey(value, member))
	}
}

// members returns all members, in order, with their values.
func (e *entry) members() []store.Row {
	rows := e.collect(make([]store.Row, 0, e.size), tagged(memberTag), 0, -1)
	for i := range rows {
		rows[i].Key = rows[i].Key[len(memberTag):]
	}
	return rows
}

// expectMembers reads ahead the members that are the rows' keys.
func (e *entry) expectMembers(rows []store.Row) {
	e.expect(func(yield func(string) bool) {
		for _, row := range rows {
			if !yield(memberTag + row.Key) {
				return
			}
		}
	})
}

// list makes the reply the members and, unless they are a set's, their values.
func (c *call) list(members []store.Row) {
	if len(members) == 0 {
		return
	}
	typ, width := c.Op.Type(), 1
	if typ == driver.HashType || c.Scored() {
		width = 2
	}
	list := make([]string, 0, width*len(members))
	for _, m := range members {
		switch {
		case width == 1:
			list = append(list, m.Key)
		case typ == driver.HashType:
			list = append(list, m.Key, m.Value)
		default:
			list = append(list, m.Key, formatScore(m.Value))
		}
	}
	c.reply.List = list
}

// result stores or lists what a command that combines keys has worked out.
func (c *call) result(members []store.Row) {
	if !c.Replaces() {
		c.list(members)
		return
	}
	c.e.clear()
	for _, m := range members {
		c.e.setMember(c.Op.Type(), m.Key, m.Value)
	}
	c.size()
}

func (c *call) hasMember()  { c.count(c.e.member(c.Field).present) }
func (c *call) allMembers() { c.list(c.e.members()) }

func (c *call) lookUp() {
	c.reply.Found = make([]bool, len(c.Args))
	if c.Op.Form() == driver.Lookup {
		c.reply.List = make([]string, len(c.Args))
	}
	for i, member := range c.Args {
		found := c.e.member(member)
		if c.reply.Found[i] = found.present; c.reply.List != nil {
			c.reply.List[i] = found.value
		}
	}
}

func (c *call) removeMembers() {
	for _, member := range c.Args {
		if found := c.e.member(member); found.present {
			c.e.removeMember(member, found.value)
			c.reply.Int++
		}
	}
}

// maxScanned bounds the members in one reply of a scan.
const maxScanned = 4096

// cursorSpan returns the span of a scan's reply and the row after it. A cursor is
// the subkey at which its reply starts.
func cursorSpan(c *driver.Command) span {
	s := tagged(memberTag)
	s.lo, s.expect = max(s.lo, c.Value), min(max(c.N, 1), maxScanned)+1
	return s
}

func (c *call) scanMembers() {
	var found []store.Row
	var previous string
	s := cursorSpan(c.Command)
	for row := range c.e.scan(s) {
		// A reply never ends inside a run, which the next would have to read again.
		if int64(len(found)) >= s.expect-1 && !sameRun(previous, row.Key) {
			c.reply.Str = row.Key
			break
		}
		previous = row.Key
		found = append(found, store.Row{Key: row.Key[len(memberTag):], Value: row.Value})
	}
	c.list(found)
}
