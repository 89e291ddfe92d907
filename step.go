package tyke

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/ledger"
)

// A step collects the checks and commands of one atomic operation, sends them,
// and holds the outcome while results are decoded.
type step struct {
	driver.Step

	// What a step of one command needs lies side by side, since another processor reads it.
	alone   [1]*driver.Step
	command [1]driver.Command
	reply   [1]driver.Reply

	ctx   context.Context
	db    *DB
	phase *phase // set if the step is a read in a read phase
	attempt
	contest

	pipeline  *pipeline // that holds the step, if any
	abandoned bool      // the driver may still hold the step
	trace     *trace    // nil unless the DB has a tracer
	stripe    int       // of the DB's counters
}

// An attempt is the state that a step drops when it has to run again.
type attempt struct {
	route    *route
	firstKey string
	ledger   ledger.Ledger
	depth    int  // how many operations hold the one being added
	nested   bool // the operation being added is a part of a larger one
	spread   bool // the step may be split by Cluster slot
	solo     bool // adding to the step has done I/O

	conditions []*Op // those of [Provided] that have run

	viewing      bool   // it is a View, and nothing else
	cachedPhases bool   // the reads of its read phases may come from the cache
	title        string // of an operation that its commands do not name
	implied      int    // how many of its commands no operation asked for

	refusal error           // why the step cannot be sent
	err     error           // the outcome
	culprit *driver.Failure // the check or command behind err

	spoiled  bool // the result of a part has an error
	declined bool // a check's "no" has been given an error of the caller's

	reads []int // which Checks are the reads of read phases
	views int   // how many states of the database those reads may have seen
	stale bool  // they are known not to hold

	scattered bool // they span instances, so they cannot be checked
	recollection
}

// oversized reports whether a step has much more room than it has used. Such a one
// is not reused, or in time each pooled step would be as large.
func (s *step) oversized() bool {
	const commands, elements = 256, 4096 // of room that any step may keep
	return cap(s.Commands)+cap(s.Checks) > max(commands, 4*(len(s.Commands)+len(s.Checks))) ||
		cap(s.Lists) > max(elements, 4*len(s.Lists))
}

var steps = sync.Pool{New: func() any {
	s := &step{stripe: rand.N(stripes)}
	s.alone[0], s.Commands, s.Replies = &s.Step, s.command[:0], s.reply[:0]
	return s
}}

func newStep(ctx context.Context, db *DB) *step {
	s := steps.Get().(*step)
	s.ctx, s.db = ctx, db
	return s
}

func (s *step) end() {
	s.hand.Release()
	if s.abandoned || s.oversized() {
		return
	}
	if s.reset(); cap(s.Commands) > 1 {
		s.command[0] = driver.Command{}
	}
	s.ctx, s.db, s.phase, s.pipeline, s.conflicts, s.reruns = nil, nil, nil, nil, 0, 0
	s.trace = nil
	steps.Put(s)
}

func (s *step) reset() {
	clear(s.Checks)
	clear(s.Commands)
	clear(s.Replies)
	clear(s.Lists)
	s.Step = driver.Step{Checks: s.Checks[:0], Commands: s.Commands[:0], Replies: s.Replies[:0], Lists: s.Lists[:0]}
	s.attempt = attempt{reads: s.reads[:0], conditions: s.conditions[:0]}
}

// nest marks what is added as parts of a larger operation, until the result is called.
func (s *step) nest() func() {
	was := s.nested
	s.nested = true
	return func() { s.nested = was }
}

// goSolo precedes any I/O while the step is being built.
func (s *step) goSolo() {
	if s.solo = true; s.pipeline != nil {
		s.pipeline.flush()
	}
}

// refuse stops the step from being sent. The first reason stands.
func (s *step) refuse(err error) {
	if s.refusal == nil {
		s.refusal = err
	}
}

// locate returns the stored name of a key, and ties the step to its instance.
func (s *step) locate(at *place) string {
	key := s.db.prefix + at.root + at.decl.suffix
	if at.err != nil {
		s.refuse(s.db.blame(key, at.err))
	}
	if s.trace != nil {
		s.trace.note(at, key)
	}
	s.bind(key, at.decl.instance)
	return key
}

func (s *step) bind(key, instance string) {
	switch {
	case s.route == nil:
		route, err := s.db.route(instance)
		if err != nil {
			s.refuse(s.db.blame(key, err))
		}
		s.route, s.firstKey = route, key
	case s.route.instance != instance:
		s.refuse(s.db.blame(key, fmt.Errorf("%w: it is on %q, and %.200q on %q", ErrCrossInstance, instance, s.firstKey, s.route.instance)))
	}
}

// add appends a command on a key, and returns its index.
func (s *step) add(at *place, cmd *driver.Command) int {
	s.provide(at.decl.declaration, cmd.Op)
	s.Commands = append(s.Commands, *cmd)
	index := len(s.Commands) - 1
	added := &s.Commands[index]
	if added.Key = s.locate(at); added.Op == driver.Publish || added.Op == driver.Subscribers {
		added.Key = s.route.channel(added.Key)
	}
	if added.Expiry.Mode != driver.Natural && at.decl.group != nil {
		var extra driver.Extra
		if added.Extra != nil {
			extra = *added.Extra
		}
		extra.Parts = s.parts(at, at.decl.group.parts)
		added.Extra = &extra
	}
	s.measure(added)
	if d := at.decl.declaration; d != nil && d.loading != nil && cmd.Op.Writes() {
		s.outdateLoad(at)
	}
	return index
}

// parts returns the stored names of keys beside at.
func (s *step) parts(at *place, suffixes []string) []string {
	keys := make([]string, len(suffixes))
	for i, suffix := range suffixes {
		keys[i] = s.db.prefix + at.root + suffix
	}
	return keys
}

// mute tells the driver that nobody reads a command's reply.
func (s *step) mute(index int) { s.Commands[index].Flags |= driver.Quiet }

// require adds a check on a key. If earlier commands settle it, it is judged here.
func (s *step) require(at *place, check driver.Check) {
	s.provide(at.decl.declaration, check.Op)
	check.Key, check.Flags = s.locate(at), check.Flags&^driver.Cached
	s.measure(&check.Command)
	switch reply, verdict := s.ledger.Answer(s.Commands, &check.Command); verdict {
	case ledger.Untouched:
		s.Checks = append(s.Checks, check)
	case ledger.Unknown:
		s.refuse(s.db.blame(check.Key, ErrReadAfterWrite))
	case ledger.Known:
		if err := check.Judge(&reply); err != nil {
			s.refuse(s.explain(&check.Command, &driver.Failure{Err: err, Raw: reply.Str}))
		}
	}
}

// ready reports whether the step can go to its driver as it is, and prepares it.
func (s *step) ready() bool {
	s.Replies = slices.Grow(s.Replies, len(s.Commands))[:len(s.Commands)]
	return !s.idle() && (!s.route.sharded || s.sameSlot(&s.Step) == nil)
}

// idle reports whether the step has nothing to send: it is refused, or empty.
func (s *step) idle() bool { return s.refusal != nil || len(s.Commands)+len(s.Checks) == 0 }

// commit sends the step, and reports whether its outcome is final. If not, the
// step is empty again, and its operation must be added anew.
func (s *step) commit() bool {
	switch {
	case s.phase != nil:
		s.phase.read(s)
	case len(s.reads) > 0:
		return s.commitTransaction()
	default:
		s.send()
	}
	return true
}

func (s *step) send() {
	switch {
	case s.ready():
		s.settle(s.route.driver.Do(s.ctx, s.alone[:]))
	case s.idle():
		s.err = s.refusal
	case s.spread && len(s.Checks) == 0:
		s.sendBySlot()
	default:
		s.err = s.sameSlot(&s.Step)
	}
}

// sendAll sends steps that are ready, all of one route, in one round trip.
func sendAll(ctx context.Context, steps []*step) {
	raw := make([]*driver.Step, len(steps))
	for i, s := range steps {
		raw[i] = &s.Step
	}
	err := steps[0].route.driver.Do(ctx, raw)
	for _, s := range steps {
		s.settle(err)
	}
}

// settle records the outcome, given the error of the driver's Do.
func (s *step) settle(err error) {
	if s.abandoned = err != nil; !s.abandoned {
		if err = s.Err; err == nil {
			return
		}
	}
	failure, ok := errors.AsType[*driver.Failure](err)
	switch {
	case !ok:
		s.err = s.db.blame(s.firstKey, err)
	case failure.Check:
		s.err, s.culprit = s.explain(&s.Checks[failure.Index].Command, failure), failure
	default:
		s.err, s.culprit = s.explain(&s.Commands[failure.Index], failure), failure
	}
}

func (s *step) explain(cmd *driver.Command, f *driver.Failure) error {
	key, cause := cmd.Key, f.Err
	if f.Key != "" {
		key = f.Key
	}
	switch {
	case errors.Is(cause, driver.ErrNotNumber):
		cause = undecodable(f.Raw, nil, cause)
	case errors.Is(cause, ErrWrongType):
		cause = fmt.Errorf("%w, not a %v", cause, cmd.Op.Type())
	case cmd.Field != "":
		cause = fmt.Errorf("element %.100q: %w", cmd.Field, cause)
	}
	return s.db.blame(key, cause)
}
