package engine

import (
	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/engine/hyperloglog"
)

func (c *call) pfAdd() {
	text := hyperloglog.Empty
	if c.e.exists() {
		text = c.e.text()
	}
	switch added, ok := hyperloglog.Add(text, c.Args); {
	case !ok:
		c.fail(driver.ErrWrongType, c.Key)
	case added != text || !c.e.exists():
		c.e.setText(added)
	}
}

func (c *call) pfCount() {
	if sketch := c.mergeSketches(); sketch != nil {
		c.reply.Int = sketch.Count()
	}
}

func (c *call) pfMerge() {
	if sketch := c.mergeSketches(); sketch != nil {
		c.e.setText(sketch.String())
	}
}

// mergeSketches returns the union of Key and Keys, or nil if the command fails.
func (c *call) mergeSketches() *hyperloglog.Sketch {
	sketch := new(hyperloglog.Sketch)
	for _, key := range append([]string{c.Key}, c.Others()...) {
		if e := c.txn.entry(key); e.exists() && !sketch.Merge(e.text()) {
			c.fail(driver.ErrWrongType, key)
			return nil
		}
	}
	return sketch
}
