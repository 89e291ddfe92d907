package redis

import (
	"strconv"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A family is a set of types. A HyperLogLog counts as a type of its own, since
// not every string is one.
type family uint8

const hyperLogLogs family = 1 << 7

func familyOf(op driver.Op) family {
	if op == driver.PFAdd || op == driver.PFCount || op == driver.PFMerge {
		return hyperLogLogs
	}
	return 1 << op.Type()
}

// probes holds, for each type, a cheap command that fails on any other.
var probes = [...]string{
	driver.StringType: "STRLEN", driver.HashType: "HLEN", driver.SetType: "SCARD",
	driver.ListType: "LLEN", driver.SortedSetType: "ZCARD",
}

// A keyState is what a step's instructions so far establish about a key.
type keyState struct {
	name     string
	index    int
	proven   family // what the key may be taken for without a probe
	made     family // what an earlier command may have made it
	replaced bool
	written  bool
	length   int64 // the most that an array can have grown by
	expires  int64 // the earliest deadline that the step gives it, which may have passed

	// sums holds the increments that follow another write to their key, by field.
	sums map[string]*driver.Command
}

// A keyTable finds a step's keys: by search while they are few.
type keyTable struct {
	states []keyState
	byName map[string]int
}

func (t *keyTable) reset() {
	clear(t.states)
	t.states, t.byName = t.states[:0], nil
}

// key returns the state of a key, which it declares to Redis if it is new.
func (p *program) key(name string) *keyState {
	t := &p.known
	if t.byName == nil {
		for i := range t.states {
			if t.states[i].name == name {
				return &t.states[i]
			}
		}
		if len(t.states) == 16 {
			t.byName = map[string]int{}
			for i := range t.states {
				t.byName[t.states[i].name] = i
			}
		}
	} else if i, ok := t.byName[name]; ok {
		return &t.states[i]
	}
	if t.byName != nil {
		t.byName[name] = len(t.states)
	}
	p.keys = append(p.keys, name)
	t.states = append(t.states, keyState{name: name, index: len(p.keys)})
	return &t.states[len(t.states)-1]
}

func isSum(c *driver.Command) bool {
	return c.Op == driver.Incr || c.Op == driver.HIncr || c.Op == driver.IncrSlot
}

// creates reports whether c can make its Key, or make it larger.
func creates(c *driver.Command) bool {
	return c.Op.Grows() && (len(c.Args) > 0 || !c.Has(driver.Replace))
}

// opensBoldly reports whether a step's first command can go without a guard: if
// it fails, it has changed nothing. That saves a call, but leaves it unclear why
// a step failed, so one that does is sent again with care.
func opensBoldly(s *driver.Step) bool {
	if len(s.Commands) == 0 {
		return false
	}
	first := &s.Commands[0]
	if !isSum(first) {
		return len(s.Commands) > 1 && first.Op.Type() != driver.AnyType && !first.Replaces() && len(first.Others()) == 0
	}
	for i := 1; i < len(s.Commands); i++ {
		if c := &s.Commands[i]; isSum(c) && c.Key == first.Key {
			return false // that guard needs this one's sum
		}
	}
	return first.Number == driver.Int64 && first.Op != driver.IncrSlot
}

// addGuards emits what proves that no command will fail: that each key has its
// type, each sum fits, and each array has room.
func (p *program) addGuards(commands []driver.Command) {
	p.findRehearsals(commands)
	for i := range commands {
		c := &commands[i]
		if p.origin = 1 + i; c.Op.Keyless() {
			continue
		}
		bold := p.bold && i == 0
		if isSum(c) || bold {
			p.key(c.Key).proven |= familyOf(c.Op) // or this command fails
		}
		if len(commands) > 1 || len(c.Others()) > 0 { // a lone command that fails has changed nothing
			p.probeAll(c)
		}
		switch {
		case isSum(c) && !bold:
			p.addSum(c)
		case c.Op == driver.Append:
			p.addRoom(c)
		}
		if c.Op.Writes() {
			p.noteWrite(c)
		}
	}
}

// needsProbes reports whether c, if it met a key of another type, might not fail.
func needsProbes(c *driver.Command) bool { return c.Op == driver.ZUnion || c.Op == driver.ZInter }

func (p *program) probeAll(c *driver.Command) {
	if c.Op.Type() == driver.AnyType {
		return
	}
	if !c.Replaces() {
		p.probe(c.Key, c.Op)
	}
	for _, key := range c.Others() {
		p.probe(key, c.Op)
	}
}

func (p *program) probe(key string, op driver.Op) {
	k, want := p.key(key), familyOf(op)
	switch {
	case k.made&^want != 0:
		p.emit(opFail, 0, 0, k.index, "WRONGTYPE")
	case k.replaced || k.proven&want != 0:
	default:
		name := probes[op.Type()]
		if want == hyperLogLogs {
			name = "PFCOUNT"
		}
		if p.call(opProbe, bit(k.expires > 0), p.words.start(name, key), nil); k.expires > 0 {
			p.permitClock()
			p.operands = append(p.operands, itoa(k.expires))
		}
	}
	k.proven |= want
}

func (p *program) addSum(c *driver.Command) {
	n := 0
	if p.key(c.Key).sums[c.Field] != nil || c.Op == driver.IncrSlot { // Redis cannot add that itself
		n = rehearsed
	}
	if c.Number == driver.Int64 || c.Number.Float() {
		p.onCell(opSum, floatBits(c.Number), n, c, c.Field, c.Value)
		return
	}
	lowest, highest := c.Number.Range()
	p.onCell(opSum, 1, n, c, c.Field, c.Value, itoa(lowest), strconv.FormatUint(highest, 10))
}

func (p *program) addRoom(c *driver.Command) {
	k := p.key(c.Key)
	switch room := driver.MaxArray - k.length - int64(len(c.Value)); {
	case room < 0:
		p.emit(opFail, 0, 0, k.index, "check")
	case !k.replaced:
		p.call(opWithin, 0, p.words.start("STRLEN", c.Key), nil)
		p.operands = append(p.operands, "", itoa(room))
	}
}

func (p *program) noteWrite(c *driver.Command) {
	if c.Op == driver.Delete {
		for _, key := range c.Others() {
			p.noteWrite(&driver.Command{Op: driver.Delete, Key: key})
		}
	}
	k := p.key(c.Key)
	if c.Op == driver.Delete || c.Replaces() && !c.Has(driver.IfAbsent) {
		k.replaced, k.made, k.length = true, 0, 0
	}
	if c.Op == driver.Expire && !c.Has(driver.FromNow) && (k.expires == 0 || c.N < k.expires) {
		k.expires = c.N
	}
	if creates(c) {
		k.made = familyOf(c.Op)
	}
	if c.Op == driver.SetRange {
		k.length = max(k.length, c.N+int64(len(c.Value)))
	} else {
		k.length += int64(len(c.Value))
	}
	if k.sums != nil {
		p.rehearse(c, k.sums)
	}
}

// findRehearsals finds the increments whose start the step itself may change.
func (p *program) findRehearsals(commands []driver.Command) {
	for i := 0; i < len(commands) && len(commands) > 1; i++ {
		c := &commands[i]
		if !c.Op.Writes() || c.Op.Keyless() {
			continue
		}
		k := p.key(c.Key)
		if k.written && isSum(c) {
			if k.sums == nil {
				k.sums = map[string]*driver.Command{}
			}
			k.sums[c.Field] = c
		}
		k.written = true
		for _, key := range c.Others() {
			p.key(key).written = true
		}
	}
}

// The modes of opAssume.
const (
	always uint8 = iota
	ifAbsent
	ifEqual
	ifPast
)

// rehearse tells the guards what c will do to numbers that are incremented later.
func (p *program) rehearse(c *driver.Command, sums map[string]*driver.Command) {
	assume := func(field string, mode uint8, n int, operand string) {
		if sum := sums[field]; sum != nil {
			p.onCell(opAssume, mode, n|rehearsed, sum, field, operand)
		}
	}
	if past := c.Op == driver.Expire && !c.Has(driver.FromNow); past || c.Op == driver.Delete || c.Has(driver.Replace) {
		for field := range sums {
			assume(field, ifPast*bit(past), deleted, itoa(c.N))
		}
	}
	switch c.Op {
	case driver.Set, driver.HPut:
		assume(c.Field, ifAbsent*bit(c.Has(driver.IfAbsent)), 0, c.Value)
	case driver.DeleteIf, driver.HDeleteIf:
		assume(c.Field, ifEqual, 0, c.Value)
	case driver.SetRange:
		if sum := sums[c.Field]; sum != nil && sum.Op == driver.IncrSlot {
			assume(c.Field, always, 0, sum.Number.Unpack(c.Value))
		}
	case driver.ClearSlot:
		assume(c.Field, always, deleted, "")
	case driver.HSet:
		for i := 0; i < len(c.Args); i += 2 {
			assume(c.Args[i], always, 0, c.Args[i+1])
		}
	case driver.HDel:
		for _, field := range c.Args {
			assume(field, always, deleted, "")
		}
	default:
	}
}
