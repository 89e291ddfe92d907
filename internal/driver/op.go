package driver

// An Op is a command's verb. Unless its comment says otherwise it acts as the
// Redis command of that name: a missing key is empty, an emptied collection
// ceases to exist, and scores are decimal text, "inf" and "-inf" included.
//
// Comments read "operands → reply".
type Op uint8

// The verbs.
const (
	_ Op = iota

	Time        // → Int, Unix microseconds
	Publish     // Key (a channel), Value; delivered after the step commits
	Subscribers // Key (a channel) → Int, subscriptions to exactly that name

	Exists   // Key, Keys → Int, how many exist
	TypeOf   // → Str, the name that Redis gives the type, or "none"; not for checks
	Delete   // Key, Keys → Int, how many existed
	Deadline // → Int, Unix milliseconds; -1 without one, -2 without the key
	Expire   // N, Unix milliseconds or FromNow; IfAbsent or IfHigher (of a deadline; with FromNow) → Int 1 if set; a deadline not after now deletes it
	Persist  // → Int 1 if there was a deadline

	Get      // → Str or Nil
	Set      // Value, IfAbsent; any type counts as present, and is replaced → Int 1 if written
	DeleteIf // Value → Int 1 if the key held exactly that and is deleted
	Incr     // Value (the addend), Number → Str; see Number.Add

	StrLen   // → Int
	GetRange // N (offset), M (length, above 0) → Str, cut short at the end; Field, if set, names the span as one element
	SetRange // N (offset), Value (not empty); Field as in GetRange
	Append   // Value (not empty) → Int, the new length; ErrTooLarge past MaxArray

	// These act on the slot of M bytes at offset N, which Field names. A step that
	// has IncrSlot or ClearSlot writes that key by whole slots alone, or deletes it.
	BitCount  // → Int, how many bits are set
	IncrSlot  // Value, Number, as Incr → Str, the new slot; see Number.Pack
	ClearSlot // → Int 1 if a bit was set; zeroes it, and then deletes a string of zeros

	PFAdd   // Args; a string that is no HyperLogLog is ErrWrongType
	PFCount // Key, Keys → Int
	PFMerge // Keys, into Key, which keeps its own elements and its deadline

	HGet      // Field → Str or Nil
	HExists   // Field → Int
	HMGet     // Args → List and Found, one each per field
	HGetAll   // → List of fields and values
	HLen      // → Int
	HScan     // Value (a cursor; "" at first), N (a page size hint) → List as HGetAll, Str (the next cursor; "" at the end)
	HPut      // Field, Value, IfAbsent → Int 1 if the field is new
	HSet      // Args (fields and values), Replace → Int, new fields
	HDel      // Args → Int
	HDeleteIf // Field, Value → Int, as DeleteIf
	HIncr     // Field, Value, Number → Str, as Incr

	SIsMember   // Field → Int
	SMIsMember  // Args → Found
	SMembers    // → List
	SCard       // → Int
	SScan       // as HScan → List of members, Str
	SUnion      // Key, Keys → List
	SInter      // likewise
	SDiff       // likewise
	SAdd        // Args, Replace → Int, new members
	SRem        // Args → Int
	SUnionStore // Keys, replacing Key → Int, its size
	SInterStore // likewise
	SDiffStore  // likewise

	LLen   // → Int
	LRange // N, M (inclusive; negative counts from the end) → List
	LPush  // Args, Replace; at the tail or, one by one, at the Front → Int, the new length
	LPop   // N (how many, above 0), Front → List
	LRem   // Value, N (how many; negative from the tail; 0 for all) → Int
	LTrim  // N, M as LRange
	LMove  // from Keys[0] (FromFront) to Key (Front) → Str or Nil; both types are checked even if the source is empty

	ZScore      // Field → Str or Nil
	ZRank       // Field, Highest → Int or Nil
	ZCard       // → Int
	ZCount      // Range (not ByRank; no Offset or Limit) → Int
	ZRange      // Range, WithScores → List
	ZScan       // as HScan → List of members and scores, Str
	ZUnion      // Key, Keys, Args (a finite weight each), KeepMin, KeepMax → List of members and scores, ascending; NaN becomes 0
	ZInter      // likewise
	ZAdd        // Args (scores and members), Replace, If…, FromNow (microseconds) → Int, new members; with IfPresent, IfHigher or IfLower, new or changed
	ZIncr       // Field, Value (finite) → Str
	ZRem        // Args → Int
	ZRemRange   // Range (no Reverse, Offset or Limit) → Int
	ZPop        // N (how many, above 0), Highest → List of members and scores
	ZUnionStore // Keys, Args and flags as ZUnion, replacing Key → Int, its size
	ZInterStore // likewise
	ZMove       // Range of Keys[0] to another Key, with the score Value (FromNow) or, if "", their own → List of members and old scores

	opCount
)

// A Type is what a key holds.
type Type uint8

// The types. Arrays and HyperLogLogs are strings.
const (
	AnyType Type = iota
	StringType
	HashType
	SetType
	ListType
	SortedSetType
)

// String returns the name that Redis gives the type.
func (t Type) String() string {
	return [...]string{"any", "string", "hash", "set", "list", "zset"}[t]
}

// A Form says how two replies of one command compare.
type Form uint8

// The forms.
const (
	NoReply    Form = iota
	Integer         // Int or Nil
	Text            // Str or Nil
	Score           // Str or Nil, by numeric value
	Ordered         // List; scores by numeric value
	Unordered       // List in any order
	Pairs           // List of pairs, in any order
	Lookup          // List and Found
	Membership      // Found
	Page            // List and Str; not comparable
)

type effect uint8

const (
	reads   effect = iota
	shrinks        // writes, but needs no more memory, so a full server allows it
	grows
	replaces // grows, and does not care what Key held
)

// A scope says which elements of Key a command looks at or changes.
type scope uint8

const (
	wholeKey scope = iota
	noKey
	oneField
	eachArg
	evenArgs
	oddArgs
)

var ops = [opCount]struct {
	name   string
	effect effect
	typ    Type
	form   Form
	scope  scope
}{
	Time:        {"Time", reads, AnyType, Integer, noKey},
	Publish:     {"Publish", shrinks, AnyType, NoReply, noKey},
	Subscribers: {"Subscribers", reads, AnyType, Integer, noKey},

	Exists:   {"Exists", reads, AnyType, Integer, wholeKey},
	TypeOf:   {"TypeOf", reads, AnyType, Text, wholeKey},
	Delete:   {"Delete", shrinks, AnyType, Integer, wholeKey},
	Deadline: {"Deadline", reads, AnyType, Integer, wholeKey},
	Expire:   {"Expire", shrinks, AnyType, Integer, wholeKey},
	Persist:  {"Persist", shrinks, AnyType, Integer, wholeKey},

	Get:      {"Get", reads, StringType, Text, wholeKey},
	Set:      {"Set", replaces, StringType, Integer, wholeKey},
	DeleteIf: {"DeleteIf", shrinks, StringType, Integer, wholeKey},
	Incr:     {"Incr", grows, StringType, Text, wholeKey},

	StrLen:   {"StrLen", reads, StringType, Integer, wholeKey},
	GetRange: {"GetRange", reads, StringType, Text, oneField},
	SetRange: {"SetRange", grows, StringType, NoReply, oneField},
	Append:   {"Append", grows, StringType, Integer, wholeKey},

	BitCount:  {"BitCount", reads, StringType, Integer, oneField},
	IncrSlot:  {"IncrSlot", grows, StringType, Text, oneField},
	ClearSlot: {"ClearSlot", shrinks, StringType, Integer, oneField},

	PFAdd:   {"PFAdd", grows, StringType, NoReply, wholeKey},
	PFCount: {"PFCount", reads, StringType, Integer, wholeKey},
	PFMerge: {"PFMerge", grows, StringType, NoReply, wholeKey},

	HGet:      {"HGet", reads, HashType, Text, oneField},
	HExists:   {"HExists", reads, HashType, Integer, oneField},
	HMGet:     {"HMGet", reads, HashType, Lookup, eachArg},
	HGetAll:   {"HGetAll", reads, HashType, Pairs, wholeKey},
	HLen:      {"HLen", reads, HashType, Integer, wholeKey},
	HScan:     {"HScan", reads, HashType, Page, wholeKey},
	HPut:      {"HPut", grows, HashType, Integer, oneField},
	HSet:      {"HSet", grows, HashType, Integer, evenArgs},
	HDel:      {"HDel", shrinks, HashType, Integer, eachArg},
	HDeleteIf: {"HDeleteIf", shrinks, HashType, Integer, oneField},
	HIncr:     {"HIncr", grows, HashType, Text, oneField},

	SIsMember:   {"SIsMember", reads, SetType, Integer, oneField},
	SMIsMember:  {"SMIsMember", reads, SetType, Membership, eachArg},
	SMembers:    {"SMembers", reads, SetType, Unordered, wholeKey},
	SCard:       {"SCard", reads, SetType, Integer, wholeKey},
	SScan:       {"SScan", reads, SetType, Page, wholeKey},
	SUnion:      {"SUnion", reads, SetType, Unordered, wholeKey},
	SInter:      {"SInter", reads, SetType, Unordered, wholeKey},
	SDiff:       {"SDiff", reads, SetType, Unordered, wholeKey},
	SAdd:        {"SAdd", grows, SetType, Integer, eachArg},
	SRem:        {"SRem", shrinks, SetType, Integer, eachArg},
	SUnionStore: {"SUnionStore", replaces, SetType, Integer, wholeKey},
	SInterStore: {"SInterStore", replaces, SetType, Integer, wholeKey},
	SDiffStore:  {"SDiffStore", replaces, SetType, Integer, wholeKey},

	LLen:   {"LLen", reads, ListType, Integer, wholeKey},
	LRange: {"LRange", reads, ListType, Ordered, wholeKey},
	LPush:  {"LPush", grows, ListType, Integer, wholeKey},
	LPop:   {"LPop", shrinks, ListType, Ordered, wholeKey},
	LRem:   {"LRem", shrinks, ListType, Integer, wholeKey},
	LTrim:  {"LTrim", shrinks, ListType, NoReply, wholeKey},
	LMove:  {"LMove", grows, ListType, Text, wholeKey},

	ZScore:      {"ZScore", reads, SortedSetType, Score, oneField},
	ZRank:       {"ZRank", reads, SortedSetType, Integer, wholeKey},
	ZCard:       {"ZCard", reads, SortedSetType, Integer, wholeKey},
	ZCount:      {"ZCount", reads, SortedSetType, Integer, wholeKey},
	ZRange:      {"ZRange", reads, SortedSetType, Ordered, wholeKey},
	ZScan:       {"ZScan", reads, SortedSetType, Page, wholeKey},
	ZUnion:      {"ZUnion", reads, SortedSetType, Ordered, wholeKey},
	ZInter:      {"ZInter", reads, SortedSetType, Ordered, wholeKey},
	ZAdd:        {"ZAdd", grows, SortedSetType, Integer, oddArgs},
	ZIncr:       {"ZIncr", grows, SortedSetType, Score, oneField},
	ZRem:        {"ZRem", shrinks, SortedSetType, Integer, eachArg},
	ZRemRange:   {"ZRemRange", shrinks, SortedSetType, Integer, wholeKey},
	ZPop:        {"ZPop", shrinks, SortedSetType, Ordered, wholeKey},
	ZUnionStore: {"ZUnionStore", replaces, SortedSetType, Integer, wholeKey},
	ZInterStore: {"ZInterStore", replaces, SortedSetType, Integer, wholeKey},
	ZMove:       {"ZMove", grows, SortedSetType, Ordered, wholeKey},
}

func (o Op) String() string { return ops[o].name }

// Writes reports whether the command can change anything.
func (o Op) Writes() bool { return ops[o].effect != reads }

// Grows reports whether a full server must refuse the command.
func (o Op) Grows() bool { return ops[o].effect >= grows }

// Keyless reports whether the command touches no key.
func (o Op) Keyless() bool { return ops[o].scope == noKey }

// Type returns what Key and each of Keys must hold if it exists, or else the
// command fails with [ErrWrongType]. A Key that the command replaces is exempt.
func (o Op) Type() Type { return ops[o].typ }

// Form returns how the command's replies compare.
func (o Op) Form() Form { return ops[o].form }

// Replaces reports whether the command accepts a Key of any type, and leaves
// nothing of what it held if it writes.
func (c *Command) Replaces() bool { return ops[c.Op].effect == replaces || c.Has(Replace) }

// WritesOthers reports whether the command changes its Keys as well as its Key.
func (c *Command) WritesOthers() bool { return c.Op == Delete || c.Op == LMove || c.Op == ZMove }

// Scored reports whether the reply's List alternates members and scores.
func (c *Command) Scored() bool {
	return c.Op.Type() == SortedSetType && (c.Op != ZRange || c.Has(WithScores))
}

// Whole reports whether the command concerns all of its key, rather than the
// elements that [Command.Elements] yields.
func (c *Command) Whole() bool {
	span := (c.Op == GetRange || c.Op == SetRange) && c.Field == ""
	return ops[c.Op].scope == wholeKey || c.Has(Replace) || span
}

// Elements yields the hash fields, members or array slots that the command names.
func (c *Command) Elements(yield func(string) bool) {
	first, stride := 0, 2
	switch ops[c.Op].scope {
	case wholeKey, noKey:
		return
	case oneField:
		yield(c.Field)
		return
	case eachArg:
		stride = 1
	case oddArgs:
		first = 1
	case evenArgs:
	}
	for i := first; i < len(c.Args); i += stride {
		if !yield(c.Args[i]) {
			return
		}
	}
}
