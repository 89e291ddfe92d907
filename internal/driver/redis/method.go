package redis

import (
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A class holds the steps that can share a command.
type class struct {
	method method
	slot   uint16
}

// A method is a way to send a step.
type method uint8

const (
	plain      method = iota // Redis's own commands, within MULTI if there are several
	swapValue                // the shortcuts: SET … GET
	takeValue                // GETDEL
	takeSet                  // SPOP of all
	takeList                 // LPOP of all
	readFields               // HMGET
	seedValue                // a SET … NX that brings a new key its TTL, and then the write
	counted                  // not at all: see [Driver.countSubscribers]
	stepless                 // a command that concerns the connection
	watched                  // as plain, once the client has judged its guards under WATCH
	bulky                    // as watched, but one try only: the script could do it, if slowly
	mget                     // with other reads of values
	mset                     // with other writes of values
	script                   // with other steps, through the script; the next two as well
	scriptFreeing
	scriptReading
	methods
)

func (m method) merges() bool { return m >= mget }

func (f *flight) classify(s *driver.Step, careful bool) class {
	class := class{method: f.method(s, careful)}
	if class.method.merges() {
		class.slot = f.slot(s)
	}
	return class
}

func (f *flight) slot(s *driver.Step) uint16 {
	if f.cluster == nil {
		return 0
	}
	return driver.Slot(routingKey(s))
}

// method chooses how to send a step.
func (f *flight) method(s *driver.Step, careful bool) method {
	gets, sets, native, writes, alike := true, true, len(s.Checks) == 0, false, true
	for i := range s.Commands {
		c := &s.Commands[i]
		gets = gets && c.Op == driver.Get
		sets = sets && c.PlainSet()
		native = native && isNative(c) && (!careful || !vague(c)) && !overdraws(c)
		writes = writes || changes(c)
		alike = alike && (len(s.Commands) == 1 || failsOnlyWith(c, &s.Commands[0]))
	}
	lone := len(s.Commands) == 1
	// A full server refuses whatever follows MULTI, reads too.
	multi := f.hasMulti() && !careful && (!writes || alike)
	switch {
	case lone && len(s.Checks) == 0 && s.Commands[0].Op == driver.Subscribers:
		return counted
	case native && sets:
		return mset
	case native && gets && !careful && (lone || multi):
		return mget
	case native && lone && !s.Commands[0].Has(driver.Replace):
		return plain
	}
	if m, ok := f.shortcut(s); ok && !careful {
		return m
	}
	if native && multi {
		return plain
	}
	m := f.scriptFor(s)
	if m != watched && !careful && f.hasMulti() && isBulky(s, f.latency) {
		return bulky
	}
	return m
}

// isBulky reports whether handing a step's data to Lua, which copies and hashes each
// byte, would take the server longer than one more round trip. A step that reads the
// clock is not: a rehearsal would give it a time from before it was applied.
func isBulky(s *driver.Step, roundTrip time.Duration) bool {
	const (
		least      = 4 << 10 // bytes
		mostKeys   = 256     // WATCH takes time by the square of their number
		perByte    = 2 * time.Nanosecond
		perElement = 200 * time.Nanosecond
		perCommand = 4 * time.Microsecond // that a rehearsal takes
	)
	if s.Size < least {
		return false
	}
	keys := 0
	for range s.Keys {
		if keys++; keys > mostKeys {
			return false
		}
	}
	elements, timed := 0, false
	for i := range s.Checks {
		elements, timed = elements+len(s.Checks[i].Want.List), timed || readsClock(&s.Checks[i].Command)
	}
	for i := range s.Commands {
		elements, timed = elements+len(s.Commands[i].Args), timed || readsClock(&s.Commands[i])
	}
	saving := time.Duration(s.Size)*perByte + time.Duration(elements)*perElement
	return !timed && saving > roundTrip+time.Duration(len(s.Checks)+len(s.Commands))*perCommand
}

// scriptFor returns the most modest script that can run a step, or else watched.
func (f *flight) scriptFor(s *driver.Step) method {
	m := scriptReading
	for i := range s.Checks {
		if changes(&s.Checks[i].Command) {
			m = scriptFreeing
		}
	}
	for i := range s.Commands {
		if c := &s.Commands[i]; creates(c) && !overdraws(c) {
			m = script
		} else if changes(c) {
			m = min(m, scriptFreeing)
		}
	}
	if f.scripts[m] == nil {
		return watched
	}
	return m
}

// changes reports whether Redis takes c for a write. PFCOUNT caches its count.
func changes(c *driver.Command) bool { return c.Op.Writes() || c.Op == driver.PFCount }

// overdraws reports whether c is to grow on a full server, which takes the script.
func overdraws(c *driver.Command) bool { return c.Has(driver.Essential) && creates(c) }

// failsOnlyWith reports whether c can fail only if its collection has another type,
// in which case first fails too. Such commands need no guards.
func failsOnlyWith(c, first *driver.Command) bool {
	t := c.Op.Type()
	return t > driver.StringType && t == first.Op.Type() && c.Key == first.Key && !c.Replaces() && !vague(c)
}
