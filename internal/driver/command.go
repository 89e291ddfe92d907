package driver

// A Command is one read or write. Each [Op] says which fields it uses.
// Drivers must not change a command, and may assume that it is well formed and
// within the limits.
type Command struct {
	Op     Op
	Flags  Flags
	Number Number
	Key    string // the key acted on; of several, the destination
	Field  string // the one hash field or member
	Value  string
	Args   []string // not empty, unless with Replace
	N, M   int64
	Expiry Expiry
	*Extra
}

// Extra holds the operands that few commands have.
type Extra struct {
	Keys  []string // further keys, such as sources
	Parts []string // the keys that share one deadline with Key, itself included
	Range Range
}

// Others returns the command's Keys.
func (c *Command) Others() []string {
	if c.Extra == nil {
		return nil
	}
	return c.Keys
}

// Group returns the command's Parts.
func (c *Command) Group() []string {
	if c.Extra == nil {
		return nil
	}
	return c.Parts
}

func (c *Command) keys(yield func(string) bool) bool {
	if c.Op.Keyless() {
		return true
	}
	if !yield(c.Key) {
		return false
	}
	for _, keys := range [...][]string{c.Others(), c.Group()} {
		for _, key := range keys {
			if !yield(key) {
				return false
			}
		}
	}
	return true
}

// Flags vary an [Op].
type Flags uint16

// The flags.
const (
	Quiet      Flags = 1 << iota // nobody reads the reply, so it may stay zero
	Replace                      // delete Key first, whatever its type
	IfAbsent                     // write only what does not exist
	IfPresent                    // write only what exists
	IfHigher                     // change a score only upwards
	IfLower                      // change a score only downwards
	Front                        // act on the head of a list, not its tail
	FromFront                    // take from the head of the source list
	Highest                      // count from the highest score
	WithScores                   // follow each member with its score
	FromNow                      // operands are offsets from the server's clock
	KeepMin                      // combine scores by minimum, not by sum
	KeepMax                      // combine scores by maximum
	Cached                       // a read whose reply may come from a cache
	Essential                    // a full server should allow it, though it grows
)

// Has reports whether the command has any of the flags.
func (c *Command) Has(f Flags) bool { return c.Flags&f != 0 }

// PlainSet reports whether the command stores a value whatever was there, and
// leaves it without a deadline.
func (c *Command) PlainSet() bool { return c.Op == Set && !c.Has(IfAbsent) && c.Expiry.Mode == Natural }

// Expiry says what a write does to the deadline of its Key. It applies even if
// the write changes nothing, and never creates a key.
type Expiry struct {
	Mode   ExpiryMode
	Millis int64
}

// An ExpiryMode is a rule for a deadline.
type ExpiryMode uint8

const (
	// Natural is Redis's rule: a write that replaces the key (Set when it
	// writes, Replace, the storing forms) clears the deadline; others keep it.
	Natural ExpiryMode = iota

	// Keep gives Key the deadline, or lack of one, that it had before the
	// command; with Parts, that of the first of them that existed. If none
	// existed, Key expires in Millis, or never if that is zero.
	Keep

	// Renew makes Key, or all Parts, expire in Millis.
	Renew
)

// A Range selects members of a sorted set, which orders by score, then bytes.
type Range struct {
	By       RangeKind
	Min, Max Bound // ByScore and ByMember; Min is the low end in either direction
	Reverse  bool  // walk from the high end

	Start, Stop   int64 // ByRank: inclusive, in walking order; negative counts from the end
	Offset, Limit int64 // ByScore and ByMember: skip and take; a negative Limit takes all
}

// A RangeKind says what a range's ends are.
type RangeKind uint8

// The kinds of range. ByMember is defined only when all scores are equal.
const (
	ByRank RangeKind = iota
	ByScore
	ByMember
)

// A Bound is one end of a range.
type Bound struct {
	Score     float64
	Member    string
	Open      bool // excludes the end itself
	Unbounded bool
	FromNow   bool // Score is an offset from the server's clock, in microseconds
}

// The size limits, the same on every backend.
const (
	MaxKey    = 64 << 10  // bytes in a key or a channel's name
	MaxMember = 1 << 20   // bytes in a member or a hash field's name
	MaxValue  = 64 << 20  // bytes in a value, a list element or a message
	MaxArray  = 512 << 20 // bytes in an array
	MaxKeys   = 1000      // further keys of one command
	MaxStep   = 512 << 20 // bytes in a step, counting 16 more for each operand
)
