package redis

import (
	"errors"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
)

// isNative reports whether Redis's own command means just what c does. With
// Replace, that is after an UNLINK.
func isNative(c *driver.Command) bool {
	switch c.Op {
	case driver.Subscribers, driver.DeleteIf, driver.HDeleteIf, driver.ZMove, driver.IncrSlot, driver.ClearSlot:
		return false
	case driver.LMove, driver.ZUnion, driver.ZInter, driver.ZUnionStore, driver.ZInterStore:
		return false // they let some keys of another type pass
	case driver.Incr, driver.HIncr:
		if c.Number != driver.Int64 {
			return false
		}
	default:
	}
	return !readsClock(c) && !needsExpiry(c)
}

// readsClock reports whether c uses the step's time for anything but a deadline.
func readsClock(c *driver.Command) bool {
	return c.Op == driver.Time || c.Op != driver.Expire && c.Has(driver.FromNow) ||
		c.Extra != nil && (c.Range.Min.FromNow || c.Range.Max.FromNow)
}

// needsExpiry reports whether c's expiry takes commands of its own.
func needsExpiry(c *driver.Command) bool {
	switch e := c.Expiry; {
	case e.Mode == driver.Natural:
		return false
	case len(c.Group()) > 0:
		return true
	case c.Op == driver.Set:
		return setExpiry(c) == ""
	default:
		return e.Mode == driver.Renew || e.Millis > 0 || c.Replaces()
	}
}

func (f *flight) packPlain(s *driver.Step) {
	add := func() {
		for i := range s.Commands {
			c := &s.Commands[i]
			if c.Has(driver.Replace) {
				if f.send([]string{"UNLINK", c.Key}, nil); len(c.Args) == 0 {
					continue
				}
			}
			w := f.words.of(c, false)
			f.send(w.head, w.tail)
		}
	}
	if len(s.Commands) == 1 && !s.Commands[0].Has(driver.Replace) {
		add()
	} else {
		f.transaction(add)
	}
}

func unpackPlain(s *driver.Step, replies []rueidis.RedisMessage) {
	for i := range s.Commands {
		c := &s.Commands[i]
		if c.Has(driver.Replace) {
			if replies = replies[1:]; len(c.Args) == 0 {
				continue
			}
		}
		if err := replyError(&replies[0]); err != nil {
			cause := refusal(err.Error())
			if s.Err = errUnclear; !vague(c) || errors.Is(cause, driver.ErrUnavailable) {
				s.Err = &driver.Failure{Index: i, Err: cause}
			}
			return
		}
		absorb(s, &s.Replies[i], c, &replies[0])
		replies = replies[1:]
	}
}

// vague reports whether Redis's own errors for c say too little: they do not
// tell a bad number from an overflow, nor which of several keys is at fault.
func vague(c *driver.Command) bool {
	return isSum(c) || len(c.Others()) > 0
}
