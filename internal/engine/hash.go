package engine

import "github.com/tyke-kv/tyke/internal/driver"

func (c *call) hGet() {
	found := c.e.member(c.Field)
	c.reply.Str, c.reply.Nil = found.value, !found.present
}

func (c *call) hPut() {
	if !c.Has(driver.IfAbsent) || !c.e.member(c.Field).present {
		c.count(c.e.setMember(driver.HashType, c.Field, c.Value))
	}
}

func (c *call) hSet() {
	for i := 0; i < len(c.Args); i += 2 {
		c.count(c.e.setMember(driver.HashType, c.Args[i], c.Args[i+1]))
	}
}

func (c *call) hDeleteIf() {
	if c.e.member(c.Field) == (cell{c.Value, true}) {
		c.e.removeMember(c.Field, c.Value)
		c.reply.Int = 1
	}
}

func (c *call) hIncr() {
	if c.add(c.e.member(c.Field)) {
		c.e.setMember(driver.HashType, c.Field, c.reply.Str)
	}
}
