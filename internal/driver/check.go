package driver

import (
	"slices"
	"strconv"
)

// A Check is a read and the answer that it must give.
type Check struct {
	Command
	Test Test
	Want Reply // for Same and Differs

	// Min and Max are the inclusive ends for Within; "" is no end. They compare
	// with Int or with Str as the command's Number, and a Nil reply is 0. The
	// Str of a GetRange is a slot.
	Min, Max string
}

// A Test is the way in which a check judges its reply.
type Test uint8

// The tests.
const (
	Same Test = iota
	Differs
	Within
)

// Judge returns nil if the check accepts got, [ErrCheckFailed] if it does not,
// and [ErrNotNumber] if Within finds no number to compare.
func (c *Check) Judge(got *Reply) error {
	var holds bool
	if c.Test == Within {
		text := got.Str
		if got.Nil || c.Op.Form() == Integer {
			text = strconv.FormatInt(got.Int, 10)
		} else if c.Op == GetRange {
			text = c.Number.Unpack(text)
		}
		var err error
		if holds, err = c.Number.within(text, c.Min, c.Max); err != nil {
			return err
		}
	} else {
		holds = c.SameReply(got, &c.Want) == (c.Test == Same)
	}
	if !holds {
		return ErrCheckFailed
	}
	return nil
}

// SameReply reports whether two replies to the command mean the same.
func (c *Command) SameReply(a, b *Reply) bool {
	if a.Nil != b.Nil || a.Int != b.Int || len(a.List) != len(b.List) || !slices.Equal(a.Found, b.Found) {
		return false
	}
	switch form := c.Op.Form(); {
	case form == Score:
		return sameScore(a.Str, b.Str)
	case a.Str != b.Str:
		return false
	case slices.Equal(a.List, b.List):
		return true
	case form == Unordered:
		return sameEntries(a.List, b.List, 1)
	case form == Pairs:
		return sameEntries(a.List, b.List, 2)
	case c.Scored():
		for i := 0; i < len(a.List); i += 2 {
			if a.List[i] != b.List[i] || !sameScore(a.List[i+1], b.List[i+1]) {
				return false
			}
		}
		return true
	}
	return false
}

// sameEntries compares equally long lists of distinct entries of the given width.
func sameEntries(a, b []string, width int) bool {
	last := make(map[string]string, len(a)/width)
	for i := 0; i < len(a); i += width {
		last[a[i]] = a[i+width-1]
	}
	for i := 0; i < len(b); i += width {
		if v, ok := last[b[i]]; !ok || v != b[i+width-1] {
			return false
		}
	}
	return true
}

func sameScore(a, b string) bool {
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	return a == b || errX == nil && errY == nil && x == y
}
