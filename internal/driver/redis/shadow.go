package redis

import (
	"github.com/tyke-kv/tyke/internal/driver"
)

// A shadow is what a [rehearsal] knows of a key, after the step's commands so far.
type shadow struct {
	made     family // what the step may have made it
	replaced bool   // nothing is left of what it held
	written  bool

	cells  map[string]cell   // by field; a string's value has the field ""
	opaque bool              // a string that was changed in part
	spans  []*driver.Command // the SetRanges that did so

	probed bool
	length int64 // of a string, at most; of a collection, at least

	deadline int64 // in Unix milliseconds, or one of those below
	maybe    bool  // the key may be missing after all
	datedBy  int   // how many orders there were once one had set that deadline; 0 if none has
}

// Deadlines that are no time. The first two are also those of PEXPIRETIME.
const (
	never        = -1
	missing      = -2
	someDeadline = -3
	unforeseen   = -4
)

// A cell is a value or a hash field that the step has written.
type cell struct {
	driver.Reply
	ifAbsent bool // only if the server holds none
}

func (r *rehearsal) key(name string) *shadow {
	k := r.keys[name]
	if k == nil {
		k = &shadow{cells: map[string]cell{}}
		if r.keys[name] = k; r.dated {
			k.deadline = r.askNumber("PEXPIRETIME", name)
		}
	}
	return k
}

func (r *rehearsal) probeAll(c *driver.Command) {
	if c.Op.Type() == driver.AnyType {
		return
	}
	if !c.Replaces() {
		r.probe(c.Key, c.Op)
	}
	for _, key := range c.Others() {
		r.probe(key, c.Op)
	}
}

// probe makes sure that a key has the type that op needs.
func (r *rehearsal) probe(key string, op driver.Op) {
	switch k, want := r.key(key), familyOf(op); {
	case k.made&^want != 0:
		r.fail(driver.ErrWrongType, key, "")
	case k.replaced:
	case want == hyperLogLogs:
		r.askNumber("PFCOUNT", key)
	default:
		if n := r.askNumber(probes[op.Type()], key); !k.probed {
			k.length, k.probed = k.length+n, true
		}
	}
}

// cell returns the value or the hash field that c acts on.
func (r *rehearsal) cell(c *driver.Command) driver.Reply {
	k := r.key(c.Key)
	if k.opaque {
		r.undecidable("the value")
	}
	written, ok := k.cells[c.Field]
	if ok && !written.ifAbsent {
		return written.Reply
	}
	stored := driver.Reply{Nil: true}
	if get := (driver.Command{Op: driver.Get, Key: c.Key, Field: c.Field}); !k.replaced {
		if c.Op.Type() == driver.HashType {
			get.Op = driver.HGet
		}
		stored = r.read(&get)
	}
	if ok && stored.Nil {
		return written.Reply
	}
	return stored
}

// text returns a string that the step writes by slots, padded with zeros to a length.
func (r *rehearsal) text(key string, length int64) []byte {
	k, stored := r.key(key), ""
	if !k.replaced {
		stored = r.read(&driver.Command{Op: driver.Get, Key: key}).Str
	}
	text := make([]byte, max(length, k.length, int64(len(stored))))
	copy(text, stored)
	for _, c := range k.spans {
		copy(text[c.N:], c.Value)
	}
	return text
}

func (k *shadow) put(field, value string, ifAbsent bool) {
	if old, ok := k.cells[field]; !ifAbsent || !ok || old.Nil {
		k.cells[field] = cell{driver.Reply{Str: value}, ifAbsent && !ok}
	}
}

func (k *shadow) wipe() {
	*k = shadow{replaced: true, written: true, cells: map[string]cell{}, deadline: missing}
}

// grow notes a write that creates the key, surely or perhaps.
func (k *shadow) grow(op driver.Op, surely bool) {
	switch {
	case k.deadline == missing:
		k.deadline, k.maybe = never, true
	case k.maybe && k.deadline != never:
		k.deadline = unforeseen
	}
	if k.made = familyOf(op); surely {
		k.maybe, k.length = false, max(k.length, 1)
	}
}

// shrink notes the removal of at most n elements.
func (k *shadow) shrink(n int64) {
	k.written, k.length = true, max(k.length-n, 0)
	k.maybe = k.length == 0 && k.deadline != missing
}

// expire notes a new deadline, which a missing key does not take.
func (k *shadow) expire(deadline int64) {
	if k.deadline != missing {
		k.deadline = deadline
	}
}

// expireIf is expire under the condition of an Expire command.
func (k *shadow) expireIf(c *driver.Command, deadline int64) {
	absent, lower := k.deadline == never, 0 < k.deadline && k.deadline < deadline
	if (absent || !c.Has(driver.IfAbsent)) && (lower || !c.Has(driver.IfHigher)) {
		k.expire(deadline)
	}
}

// note records the effect of one of Redis's own commands.
func (r *rehearsal) note(c *driver.Command) {
	k := r.key(c.Key)
	k.written = true
	switch c.Op {
	case driver.Delete:
		k.wipe()
		for _, key := range c.Others() {
			r.key(key).wipe()
		}
	case driver.Expire:
		if now := r.clock() / 1000; c.Has(driver.FromNow) {
			k.expireIf(c, now+c.N)
		} else if k.expire(c.N); c.N <= now {
			k.wipe()
		}
	case driver.Persist:
		k.expire(never)
	case driver.Set:
		r.noteSet(k, c)
	case driver.SetRange, driver.Append:
		k.grow(c.Op, true)
		k.opaque, k.length = true, max(k.length, c.N)+int64(len(c.Value))
		k.spans = append(k.spans, c)
	case driver.HPut:
		k.put(c.Field, c.Value, c.Has(driver.IfAbsent))
		k.grow(c.Op, true)
	case driver.HSet:
		for i := 0; i < len(c.Args); i += 2 {
			k.put(c.Args[i], c.Args[i+1], false)
		}
		k.grow(c.Op, true)
	case driver.HDel:
		for _, field := range c.Args {
			k.cells[field] = cell{Reply: driver.Reply{Nil: true}}
		}
		k.shrink(int64(len(c.Args)))
	case driver.SRem, driver.ZRem:
		k.shrink(int64(len(c.Args)))
	case driver.LPop, driver.ZPop:
		k.shrink(c.N)
	case driver.LRem, driver.LTrim, driver.ZRemRange:
		k.shrink(k.length)
	case driver.LMove:
		source := r.key(c.Keys[0])
		if source.deadline != missing {
			k.grow(c.Op, source.length > 0)
		}
		if source != k {
			source.shrink(1)
		}
	case driver.SUnionStore, driver.SInterStore, driver.SDiffStore, driver.ZUnionStore, driver.ZInterStore:
		k.wipe()
		k.grow(c.Op, false)
	default:
		if !c.Has(driver.IfPresent) {
			k.grow(c.Op, true)
		}
	}
}

func (r *rehearsal) noteSet(k *shadow, c *driver.Command) {
	ifAbsent, fresh, option := c.Has(driver.IfAbsent), k.deadline == missing, setExpiry(c)
	if !ifAbsent {
		deadline, maybe := k.deadline, k.maybe
		if k.wipe(); option == "KEEPTTL" {
			k.deadline, k.maybe = deadline, maybe
		}
	}
	k.put("", c.Value, ifAbsent)
	k.grow(c.Op, true)
	k.length += int64(len(c.Value))
	if r.dated && option == "PX" && (fresh || !ifAbsent) {
		k.deadline = r.clock()/1000 + c.Expiry.Millis
	}
}

// planExpiry looks at the keys before c, and returns what orders its expiry after it.
func (r *rehearsal) planExpiry(c *driver.Command) func() {
	if !needsExpiry(c) {
		return func() {}
	}
	expire := func(key string, deadline int64, options ...string) {
		if deadline < missing {
			r.undecidable("the key's deadline")
		}
		if r.key(key).expire(deadline); deadline > 0 {
			r.order(false, append([]string{"PEXPIREAT", key, itoa(deadline)}, options...)...)
			r.key(key).datedBy = len(r.orders)
		}
	}
	k, fresh := r.key(c.Key), int64(never)
	if c.Expiry.Millis > 0 {
		fresh = r.clock()/1000 + c.Expiry.Millis
	}
	own, maybe := k.deadline, k.maybe
	switch {
	case c.Expiry.Mode == driver.Renew:
		return func() {
			for _, part := range parts(c) {
				expire(part, fresh)
			}
		}
	case !c.Op.Grows() || own != missing && !maybe && !c.Replaces():
		return func() {}
	case own != missing && !maybe:
		return func() { expire(c.Key, own) }
	}
	inherited := r.inherited(c, fresh)
	switch {
	case own == missing || own == inherited:
		return func() { expire(c.Key, inherited) }
	case (own > 0 || own == someDeadline) && !c.Replaces(): // if the key has survived, it has its deadline still
		return func() {
			if expire(c.Key, inherited, "NX"); inherited == never {
				k.expire(unforeseen)
			} else {
				k.expire(someDeadline)
			}
		}
	}
	return func() { expire(c.Key, unforeseen) }
}

// repeatDeadlines ends the orders. A deadline that has passed by the time of EXEC
// deletes its key, and a later order may make that anew, without one.
func (r *rehearsal) repeatDeadlines() {
	orders := len(r.orders)
	for name, k := range r.keys {
		if r.dated && 0 < k.datedBy && k.datedBy < orders && k.deadline > 0 {
			r.order(false, "PEXPIREAT", name, itoa(k.deadline))
		}
	}
}

// inherited returns the deadline that c gives its Key if that is missing.
func (r *rehearsal) inherited(c *driver.Command, fresh int64) int64 {
	deadline := fresh
	for i := len(c.Group()) - 1; i >= 0; i-- {
		switch part := r.key(c.Parts[i]); {
		case c.Parts[i] == c.Key || part.deadline == missing:
		case !part.maybe:
			deadline = part.deadline
		case part.deadline != deadline:
			deadline = unforeseen
		}
	}
	return deadline
}

// parts returns the keys whose deadline c renews.
func parts(c *driver.Command) []string {
	if len(c.Group()) == 0 {
		return []string{c.Key}
	}
	return c.Parts
}
