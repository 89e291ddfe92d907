package redis

import (
	"slices"

	"github.com/tyke-kv/tyke/internal/driver"
)

// conditions foresee the refusals that would come in the middle of a step, and
// that no guard can: they are commands that the user must be allowed to run, and
// one that must succeed. The script tests them once, ahead of all its steps.
type conditions struct {
	words []string
	sizes []byte   // of each command; mustSucceed is added to the one
	names []string // that are there already
}

const mustSucceed = 128

func (c *conditions) reset() {
	clear(c.words)
	c.words, c.sizes, c.names = c.words[:0], c.sizes[:0], c.names[:0]
}

func (c *conditions) add(mode byte, words ...string) {
	c.words, c.sizes = append(c.words, words...), append(c.sizes, mode+byte(len(words)))
}

// permit requires the right to a command, once for each name.
func (c *conditions) permit(words ...string) {
	if !slices.Contains(c.names, words[0]) {
		c.names = append(c.names, words[0])
		c.add(0, words...)
	}
}

func (p *program) permitClock() { p.conditions.permit("TIME") }

// permitWords requires the right to a command that could follow a write of its
// step. Only the name, the keys or the channel, and the count of words matter.
func (p *program) permitWords(w *words, tail []string) {
	if !p.begun {
		return
	}
	switch name := w.head[0]; name {
	case "PUBLISH": // rights differ by channel
		p.conditions.add(0, name, w.head[1], "")
	case "ZUNION", "ZINTER":
		p.conditions.permit(name, "1", w.head[2])
	case "ZUNIONSTORE", "ZINTERSTORE":
		p.conditions.permit(name, w.head[1], "1", w.head[1])
	default:
		key := w.head[1]
		words := [...]string{name, key, key, key, key}
		p.conditions.permit(words[:min(len(w.head)+len(tail), len(words))]...)
	}
}

// permitImplied is permitWords for the commands that the script's own instructions run.
func (p *program) permitImplied(c *driver.Command) {
	keeps := c.Expiry.Mode == driver.Keep && needsExpiry(c)
	if keeps || c.Op == driver.Time || c.Op == driver.Expire {
		p.permitClock()
	}
	if !p.begun {
		return
	}
	permit, key := p.conditions.permit, c.Key
	if keeps || expiresIf(c) {
		permit("PEXPIRETIME", key)
		permit("PEXPIREAT", key, "0")
	}
	switch c.Op {
	case driver.Incr:
		permit("INCRBY", key, "0")
		permit("SET", key, "")
	case driver.HIncr:
		permit("HINCRBY", key, "", "0")
		permit("HSET", key, "", "")
	case driver.IncrSlot:
		permit("SETRANGE", key, "0", "")
	case driver.ClearSlot:
		permit("GETRANGE", key, "0", "0")
		permit("SETRANGE", key, "0", "")
		permit("BITCOUNT", key)
		permit("UNLINK", key)
	case driver.DeleteIf:
		permit("GET", key)
		permit("UNLINK", key)
	case driver.HDeleteIf:
		permit("HGET", key, "")
		permit("HDEL", key, "")
	case driver.ZMove:
		permit("ZRANGE", c.Keys[0], "0", "0")
		permit("ZADD", key, "0", "")
		permit("ZREM", c.Keys[0], "")
	default:
	}
}

// compound reports whether c takes several of Redis's commands, with a write before the last.
func compound(c *driver.Command) bool {
	return c.Has(driver.Replace) || c.Op == driver.ZMove || c.Op == driver.ClearSlot || needsExpiry(c)
}

// mayRemove reports whether c can leave a key missing, if only for a moment.
func mayRemove(c *driver.Command) bool {
	return c.Op.Writes() && !c.Op.Keyless() && (!c.Op.Grows() || c.WritesOthers() || c.Replaces() && c.Op != driver.Set)
}

// requireSettledSlot keeps steps off a migrating slot if they go on after removing
// a key. From then on Redis takes the key to have left, and refuses it to the script.
// It refuses a key that never existed in the same way, and that is the test.
func (p *program) requireSettledSlot(steps []*driver.Step) {
	var removed, fragile, several bool
	for _, s := range steps {
		for i := range s.Commands {
			c := &s.Commands[i]
			fragile = fragile || removed || mayRemove(c) && compound(c)
			removed, several = removed || mayRemove(c), several || len(c.Others()) > 0
		}
		fragile = fragile || removed && s != steps[len(steps)-1]
	}
	switch {
	case !fragile:
	case several || p.fused: // which the importing node refuses too
		p.conditions.add(mustSucceed, "EXISTS", unusedKey(p.keys[0], driver.Slot(p.keys[0])), p.keys[0])
	default:
		p.conditions.add(mustSucceed, "EXISTS", unusedKey(p.keys[0], driver.Slot(p.keys[0])))
	}
}
