// Package driver is the contract between Tyke's typed API and a backend: a
// closed set of commands on text, and steps that apply them atomically.
package driver

import "context"

// A Driver runs steps on one backend. It is safe for concurrent use.
type Driver interface {
	// Do runs the steps, each atomically and those that share a key in order,
	// and sets each one's Replies or Err. A failed step does not stop the next.
	//
	// An error from Do stands for every step. It is [ErrOutcomeUnknown] if one
	// of them may have written. The driver may then still be using the steps,
	// so the caller must neither read their results nor reuse them.
	Do(ctx context.Context, steps []*Step) error

	// Scan yields, in pages, the keys that consist of the literals in order
	// with any text between neighbours. It may yield other keys too, and a key
	// twice, but it misses none that exists throughout.
	Scan(ctx context.Context, literals []string, yield func(keys []string) bool) error

	// Subscribe passes deliver the messages of the channel with the one
	// literal as its name or, given several, of the channels that match as in
	// Scan. It returns once the subscription is active. deliver must not block.
	Subscribe(ctx context.Context, literals []string, deliver func(Message)) (cancel func(), err error)

	// Watch calls wake when key is next written, by any process, after Watch
	// returns. It is a hint: wake may come without cause, more than once, or
	// never, so callers also poll. wake must not block.
	Watch(ctx context.Context, key string, wake func()) (cancel func(), err error)

	// Sharded reports whether a step's keys must share a Cluster slot.
	Sharded() bool

	// Close ends waiting calls and subscriptions, and leaves no goroutine.
	Close() error
}

// A Message is one event of a subscription.
type Message struct {
	Channel, Payload string
	Gap              bool // not a message: some may have been missed
}

// A Step is the unit of atomicity: if every check holds and no command would
// fail, the commands run in order; otherwise nothing is applied.
//
// Checks see the data as it was before the step, and commands see the commands
// before them. The first check that fails is reported, else the first command.
//
// A step reads the server's clock once. Of two steps that share a key, the
// later one reads a later microsecond, unless the clock is set back.
type Step struct {
	Checks   []Check
	Commands []Command
	Size     int // roughly, in bytes

	// Unordered, if all steps of a call have it, lets those that share a key run in any order.
	Unordered bool

	Replies []Reply // one per command; allocated by the caller, zeroed
	Err     error   // a *Failure if one check or command is the cause

	Lists []string // the memory behind [Step.Room], which the caller may empty and reuse
}

// Room returns an empty List for a reply of n elements.
func (s *Step) Room(n int) []string {
	if cap(s.Lists)-len(s.Lists) < n {
		s.Lists = make([]string, 0, max(n, 2*cap(s.Lists)))
	}
	start := len(s.Lists)
	s.Lists = s.Lists[:start+n]
	return s.Lists[start : start : start+n]
}

// Writes reports whether the step can change anything.
func (s *Step) Writes() bool {
	for i := range s.Commands {
		if s.Commands[i].Op.Writes() {
			return true
		}
	}
	return false
}

// Keys yields every key that the step names, with repeats. Channels are not keys.
func (s *Step) Keys(yield func(string) bool) {
	for i := range s.Checks {
		if !s.Checks[i].keys(yield) {
			return
		}
	}
	for i := range s.Commands {
		if !s.Commands[i].keys(yield) {
			return
		}
	}
}

// A Reply is a command's result. Each [Op] says which fields it sets; the
// others stay zero.
type Reply struct {
	Nil   bool
	Int   int64
	Str   string
	List  []string
	Found []bool
}

// Size returns roughly how many bytes the reply holds, counting as [MaxStep] does.
func (r *Reply) Size() int {
	size := len(r.Str) + 16*len(r.List)
	for _, element := range r.List {
		size += len(element)
	}
	return size
}
