package redis

import (
	"slices"
	"strconv"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
)

// absorb adds a message, in RESP2 or RESP3, to the reply of c, which is of s. A
// command that was split has several.
func absorb(s *driver.Step, r *driver.Reply, c *driver.Command, m *rueidis.RedisMessage) {
	switch c.Op.Form() {
	case driver.NoReply:
	case driver.Integer:
		switch {
		case m.IsNil():
			r.Nil = c.Op != driver.Set
		case c.Op == driver.Set:
			r.Int = 1
		default:
			n, _ := m.AsInt64()
			if c.Op == driver.LPush {
				r.Int = 0
			}
			r.Int += n
		}
	case driver.Text, driver.Score:
		if m.IsInt64() {
			n, _ := m.ToInt64()
			r.Str = itoa(n)
		} else if r.Nil = m.IsNil() && c.Op != driver.GetRange; !m.IsNil() { // Kvrocks has nil for an empty range
			r.Str, _ = m.ToString()
		}
	case driver.Ordered, driver.Unordered, driver.Pairs:
		r.List = flatten(s, r.List, m)
	case driver.Lookup:
		values, _ := m.ToArray()
		for i := range values {
			r.Found = append(r.Found, !values[i].IsNil())
		}
		r.List = flatten(s, r.List, m)
	case driver.Membership:
		values, _ := m.ToArray()
		for i := range values {
			found, _ := values[i].AsBool()
			r.Found = append(r.Found, found)
		}
	case driver.Page:
		page, _ := m.AsScanEntry()
		if r.List = page.Elements; page.Cursor != 0 {
			r.Str = strconv.FormatUint(page.Cursor, 10)
		}
	}
}

// flatten appends the texts in an array, a set, a map or an array of pairs.
func flatten(s *driver.Step, texts []string, m *rueidis.RedisMessage) []string {
	grow := func(n int) []string {
		if texts == nil && n > 0 {
			return s.Room(n)
		}
		return slices.Grow(texts, n)
	}
	if m.IsMap() {
		entries, _ := m.AsStrMap()
		texts = grow(2 * len(entries))
		for field, value := range entries {
			texts = append(texts, field, value)
		}
		return texts
	}
	values, _ := m.ToArray()
	width := 1 + int(bit(isNested(*m)))
	texts = grow(width * len(values))
	for i := range values {
		if width == 2 {
			texts = flatten(s, texts, &values[i])
		} else {
			text, _ := values[i].ToString()
			texts = append(texts, text)
		}
	}
	return texts
}

// isNested reports whether m is a map or an array of pairs, which only RESP3 has.
func isNested(m rueidis.RedisMessage) bool {
	if !m.IsArray() {
		return m.IsMap()
	}
	values, _ := m.ToArray()
	return len(values) > 0 && values[0].IsArray()
}

// replyError returns the error that a reply holds. A missing value is none.
func replyError(m *rueidis.RedisMessage) error {
	if m.IsNil() {
		return nil
	}
	return m.Error()
}
