package redis

import (
	"errors"
	"math"
	"slices"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
)

// minInt64Negated is the one addend that INCRBY refuses even on a new key, which
// by then would be seeded.
const minInt64Negated = "9223372036854775808"

// shortcut finds a method that does a common kind of step with fewer of Redis's own
// commands than it has, or without the script. If that fails it has changed nothing,
// and the step is sent again with care to find out why.
func (f *flight) shortcut(s *driver.Step) (_ method, ok bool) {
	if len(s.Checks) > 0 || len(s.Commands) == 0 {
		return 0, false
	}
	first, last := &s.Commands[0], &s.Commands[len(s.Commands)-1]
	sets := last.Op == driver.Set && !last.Has(driver.IfAbsent)
	switch n := len(s.Commands); {
	case first.Key != last.Key || last.Extra != nil:
	case n == 1:
		adds := last.Op == driver.Incr && last.Number == driver.Int64 && last.Value != minInt64Negated
		return seedValue, (sets || adds) && last.Expiry.Mode == driver.Keep && last.Expiry.Millis > 0 && f.hasMulti()
	case n == 2 && last.Op == driver.Delete && last.Has(driver.Quiet):
		return taking(first)
	case n == 2 && first.Op == driver.Get && last.Has(driver.Quiet):
		return swapValue, sets && !needsExpiry(last)
	default:
		return readFields, !slices.ContainsFunc(s.Commands, func(c driver.Command) bool { return c.Op != driver.HGet || c.Key != first.Key })
	}
	return 0, false
}

// taking finds the shortcut for a read whose key is then deleted.
func taking(read *driver.Command) (_ method, ok bool) {
	switch read.Op {
	case driver.SMembers:
		return takeSet, true
	case driver.LRange:
		return takeList, read.N == 0 && read.M == -1
	default:
		return takeValue, read.Op == driver.Get
	}
}

func (f *flight) packShortcut(m method, s *driver.Step) {
	w, last := &f.words, s.Commands[len(s.Commands)-1]
	switch m {
	case swapValue:
		w.of(&last, false).add("GET")
	case takeValue:
		w.start("GETDEL", last.Key)
	case takeSet:
		w.start("SPOP", last.Key, count(math.MaxInt32))
	case takeList:
		w.start("LPOP", last.Key, count(math.MaxInt32))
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

func unpackShortcut(m method, s *driver.Step, replies []rueidis.RedisMessage) {
	replies = replies[len(replies)-1:]
	if err := replyError(&replies[0]); err != nil {
		if s.Err = refusal(err.Error()); !errors.Is(s.Err, driver.ErrUnavailable) {
			s.Err = errUnclear
		}
		return
	}
	if m == readFields {
		replies, _ = replies[0].ToArray()
	}
	for i := range replies {
		absorb(s, &s.Replies[i], &s.Commands[i], &replies[i])
	}
}
