// Package ledger works out what a step's earlier writes mean for a later read.
//
// Checks and read phases run before any of the step's commands. One that looks
// at what an earlier command writes must therefore be answered here, or refused.
package ledger

import "github.com/tyke-kv/tyke/internal/driver"

// A Verdict says how earlier writes bear on a read.
type Verdict uint8

// The verdicts.
const (
	Untouched Verdict = iota // the stored data gives the right answer
	Known                    // the writes alone give the answer
	Unknown                  // the answer depends on both
)

// A Ledger follows one growing list of commands. The zero Ledger is empty.
type Ledger struct {
	entered int
	keys    map[string]*entry
}

// A fact is what the writes imply about a key or one of its elements.
type fact struct {
	verdict Verdict
	present bool
	value   string
}

var (
	unknown = fact{verdict: Unknown}
	absent  = fact{verdict: Known}
)

func holding(value string) fact { return fact{Known, true, value} }

// An entry describes a written key. A string's value is its element "".
type entry struct {
	typ      driver.Type
	key      fact
	created  fact // key, but for the removal of elements
	elements map[string]fact
	others   fact // stands for each element not in elements
}

func (l *Ledger) catchUp(commands []driver.Command) {
	for ; l.entered < len(commands); l.entered++ {
		if c := &commands[l.entered]; c.Op.Writes() && !c.Op.Keyless() {
			l.enter(c)
		}
	}
}

// Created reports whether a hash exists after commands, were it not for those that
// remove some of its fields.
func (l *Ledger) Created(commands []driver.Command, key string) (bool, Verdict) {
	l.catchUp(commands)
	if e := l.keys[key]; e != nil {
		return e.created.present, e.created.verdict
	}
	return false, Untouched
}

// Answer judges a read that follows commands, and answers it if that is Known.
func (l *Ledger) Answer(commands []driver.Command, read *driver.Command) (driver.Reply, Verdict) {
	l.catchUp(commands)
	for _, key := range read.Others() {
		if e := l.keys[key]; e != nil && e.key.verdict != Untouched {
			return driver.Reply{}, Unknown
		}
	}
	e := l.keys[read.Key]
	switch {
	case e == nil || read.Op.Keyless():
		return driver.Reply{}, Untouched
	case read.Op == driver.Deadline:
		return driver.Reply{}, Unknown
	case e.key.verdict == Untouched:
		return driver.Reply{}, Untouched
	}
	return e.answer(read)
}

func (e *entry) answer(read *driver.Command) (driver.Reply, Verdict) {
	switch {
	case read.Op == driver.Exists && (e.key.present || len(read.Others()) == 0):
		// With further keys the count falls short, but callers ask only whether it is 0.
		return presence(e.key)
	case e.typ != driver.AnyType && e.typ != read.Op.Type():
		return driver.Reply{}, Unknown
	case read.Op == driver.HExists, read.Op == driver.SIsMember:
		return presence(e.element(read.Field))
	case read.Op == driver.Get, read.Op == driver.HGet, read.Op == driver.ZScore:
		f := e.element(read.Field)
		return driver.Reply{Nil: !f.present, Str: f.value}, f.verdict
	case read.Whole():
		return driver.Reply{}, Unknown
	case read.Op == driver.GetRange:
		f := e.element(read.Field)
		return driver.Reply{Str: f.value}, f.verdict
	case read.Op == driver.BitCount:
		f := e.element(read.Field)
		return driver.Reply{Int: driver.CountBits(f.value)}, f.verdict
	}
	for element := range read.Elements {
		if e.element(element).verdict != Untouched {
			return driver.Reply{}, Unknown
		}
	}
	return driver.Reply{}, Untouched
}

func presence(f fact) (driver.Reply, Verdict) {
	if f.present {
		return driver.Reply{Int: 1}, f.verdict
	}
	return driver.Reply{}, f.verdict
}

func (e *entry) element(name string) fact {
	if f, ok := e.elements[name]; ok {
		return f
	}
	return e.others
}

// reset makes f true of the key and of each of its elements.
func (e *entry) reset(f fact) {
	e.typ, e.key, e.created, e.others = driver.AnyType, f, f, f
	clear(e.elements)
}

func (l *Ledger) entry(key string) *entry {
	e := l.keys[key]
	if e == nil {
		if l.keys == nil {
			l.keys = map[string]*entry{}
		}
		e = &entry{elements: map[string]fact{}}
		l.keys[key] = e
	}
	return e
}

func (l *Ledger) enter(c *driver.Command) {
	for _, key := range c.Group() {
		l.entry(key) // its deadline may change
	}
	left := unknown
	if c.Op == driver.Delete {
		left = absent
	}
	if c.WritesOthers() {
		for _, key := range c.Others() {
			l.entry(key).reset(left)
		}
	}
	e := l.entry(c.Key)
	switch {
	case c.Op == driver.Persist, c.Op == driver.Expire && c.Has(driver.FromNow):
	case c.Op == driver.Set, c.Op == driver.Incr:
		f := after(c, e.element(""), c.Value)
		e.reset(unknown)
		e.typ, e.key, e.elements[""] = driver.StringType, holding(""), f
	case c.Whole() && !c.Has(driver.Replace), c.Op.Type() == driver.ListType:
		e.reset(left)
	default:
		e.enterElements(c)
	}
}

func (e *entry) enterElements(c *driver.Command) {
	if c.Has(driver.Replace) {
		e.reset(absent)
	}
	e.typ = c.Op.Type()
	i := 0
	for element := range c.Elements {
		value := c.Value
		switch c.Op {
		case driver.HSet:
			value = c.Args[2*i+1]
		case driver.ZAdd:
			value = c.Args[2*i]
		default:
		}
		e.elements[element], e.key = after(c, e.element(element), value), unknown
		if c.Op.Grows() && !c.Has(driver.IfPresent) {
			e.key, e.created = holding(""), holding("")
		}
		i++
	}
}

// after returns what c makes of an element, given the value that it carries for it.
func after(c *driver.Command, before fact, value string) fact {
	switch c.Op {
	case driver.Set, driver.SetRange, driver.HPut, driver.HSet, driver.SAdd, driver.ZAdd:
		if !c.Has(driver.IfAbsent | driver.IfPresent | driver.IfHigher | driver.IfLower | driver.FromNow) {
			return holding(value)
		}
	case driver.HDel, driver.SRem, driver.ZRem, driver.ClearSlot:
		return absent
	case driver.IncrSlot:
		if sum, err := c.Number.AddPacked(before.value, value); before.verdict == Known && err == nil {
			return holding(sum)
		}
	case driver.Incr, driver.HIncr:
		if !before.present {
			before.value = "0"
		}
		if sum, err := c.Number.Add(before.value, value); before.verdict == Known && err == nil {
			return holding(sum)
		}
	default:
	}
	return unknown
}
