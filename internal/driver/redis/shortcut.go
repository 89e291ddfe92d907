package redis

import (
	"errors"
	"slices"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A shortcut does a common kind of step with fewer of Redis's own commands than
// it has, or without the script. If it fails it has changed nothing, and the step
// is sent again with care to find out why.
type shortcut uint8

const (
	noShortcut shortcut = iota
	swapValue           // SET … GET
	takeValue           // GETDEL
	readFields          // HMGET
	seedValue           // a SET … NX that brings a new key its TTL, and then the write
)

// minInt64Negated is the one addend that INCRBY refuses even on a new key, which
// by then would be seeded.
const minInt64Negated = "9223372036854775808"

func (f *flight) shortcut(s *driver.Step) shortcut {
	if len(s.Checks) > 0 || len(s.Commands) == 0 {
		return noShortcut
	}
	first, last := &s.Commands[0], &s.Commands[len(s.Commands)-1]
	sets := last.Op == driver.Set && !last.Has(driver.IfAbsent)
	switch n := len(s.Commands); {
	case first.Key != last.Key || last.Extra != nil:
	case n == 1:
		adds := last.Op == driver.Incr && last.Number == driver.Int64 && last.Value != minInt64Negated
		if (sets || adds) && last.Expiry.Mode == driver.Keep && last.Expiry.Millis > 0 && f.hasMulti() {
			return seedValue
		}
	case n == 2 && first.Op == driver.Get && last.Has(driver.Quiet):
		if last.Op == driver.Delete {
			return takeValue
		}
		if sets && !needsExpiry(last) {
			return swapValue
		}
	case !slices.ContainsFunc(s.Commands, func(c driver.Command) bool { return c.Op != driver.HGet || c.Key != first.Key }):
		return readFields
	}
	return noShortcut
}

func (f *flight) packShortcut(s *driver.Step) {
	w, last := &f.words, s.Commands[len(s.Commands)-1]
	switch f.shortcut(s) {
	case swapValue:
		w.of(&last, false).add("GET")
	case takeValue:
		w.start("GETDEL", last.Key)
	case readFields:
		w.start("HMGET", last.Key)
		for i := range s.Commands {
			w.add(s.Commands[i].Field)
		}
	default:
		f.transaction(func() {
			f.send(w.start("SET", last.Key, "0", "NX", "PX", itoa(last.Expiry.Millis)).head, nil)
			last.Expiry.Millis = 0
			f.send(w.of(&last, false).head, nil)
		})
		return
	}
	f.send(w.head, nil)
}

func unpackShortcut(s *driver.Step, replies []rueidis.RedisMessage) {
	replies = replies[len(replies)-1:]
	if err := replyError(&replies[0]); err != nil {
		if s.Err = refusal(err.Error()); !errors.Is(s.Err, driver.ErrUnavailable) {
			s.Err = errUnclear
		}
		return
	}
	if replies[0].IsArray() {
		replies, _ = replies[0].ToArray()
	}
	for i := range replies {
		absorb(s, &s.Replies[i], &s.Commands[i], &replies[i])
	}
}
