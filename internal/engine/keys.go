package engine

import "github.com/tyke-kv/tyke/internal/driver"

func (c *call) time() { c.reply.Int = c.txn.now() }
func (c *call) size() { c.reply.Int = c.e.size }

func (c *call) exists() {
	c.count(c.e.exists())
	for _, e := range c.others() {
		c.count(e.exists())
	}
}

func (c *call) typeOf() {
	if c.reply.Str = "none"; c.e.exists() {
		c.reply.Str = c.e.typ.String()
	}
}

func (c *call) delete() {
	c.count(c.e.exists())
	c.e.clear()
	for _, e := range c.others() {
		c.count(e.exists())
		e.clear()
	}
}

func (c *call) deadline() {
	switch {
	case !c.e.exists():
		c.reply.Int = -2
	case c.e.deadline == 0:
		c.reply.Int = -1
	default:
		c.reply.Int = c.e.deadline
	}
}

func (c *call) expire() {
	deadline, now := c.N, c.txn.millis()
	if c.Has(driver.FromNow) {
		deadline += now
	}
	if old := c.e.deadline; c.Has(driver.IfAbsent) && old != 0 || c.Has(driver.IfHigher) && (old == 0 || old >= deadline) {
		return
	}
	c.count(c.e.exists())
	if deadline <= now {
		c.e.clear()
	}
	c.e.setDeadline(deadline)
}

func (c *call) persist() {
	c.count(c.e.deadline != 0)
	c.e.setDeadline(0)
}
