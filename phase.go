package tyke

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/ledger"
)

// A Reader runs queries. It is a [DB], or the read phase of [Transact],
// [Compute] or [View]. Both are safe for concurrent use.
type Reader interface {
	begin(ctx context.Context) (*step, error)
}

// A phase is one run of a transaction's function. It remembers each read as a
// check of the step that it belongs to. It is also the function's context, which
// is how a DB knows that it is being misused.
type phase struct {
	context.Context
	db    *DB
	trace *trace

	mu       sync.Mutex
	owner    *step // nil once the function has returned
	mistyped error // of a read that met the wrong type, which no commit can check
}

type phaseKey struct{}

var errReadPhase = fmt.Errorf("tyke: %w", ErrReadPhase)

func (p *phase) Value(key any) any {
	if key == (phaseKey{}) {
		return p
	}
	return p.Context.Value(key)
}

// outsidePhase fails if ctx belongs to a running read phase.
func outsidePhase(ctx context.Context) error {
	if p, ok := ctx.Value(phaseKey{}).(*phase); ok {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.owner != nil {
			return errReadPhase
		}
	}
	return nil
}

func (p *phase) begin(ctx context.Context) (*step, error) {
	s := newStep(ctx, p.db)
	s.phase, s.trace = p, p.trace
	return s, nil
}

// inPhase runs a transaction's function for s, and returns why it failed.
func (s *step) inPhase(f func(context.Context, Reader) error) (err error) {
	if s.phase != nil {
		return f(s.ctx, s.phase)
	}
	s.goSolo()
	s.title = "Transaction"
	p := &phase{Context: s.ctx, db: s.db, trace: s.trace, owner: s}
	defer func() {
		p.mu.Lock()
		p.owner, err = nil, cmp.Or(err, p.mistyped)
		p.mu.Unlock()
	}()
	return f(p, p)
}

// excuse makes a panic that stale reads may have caused a reason to run again.
// Any other goes on.
func (s *step) excuse(cause any) {
	if s.validate(); !s.stale && s.err == nil {
		panic(cause)
	}
	s.refuse(fmt.Errorf("tyke: panic on reads that were not valid: %v", cause))
}

// mayBypass says why a read of key cannot go to the server ahead of s, if it cannot.
func (s *step) mayBypass(key string, read driver.Command) error {
	if p := s.phase; p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		if s = p.owner; s == nil {
			return errReadPhase
		}
	}
	read.Key = key
	if _, verdict := s.ledger.Answer(s.Commands, &read); verdict != ledger.Untouched {
		return s.db.blame(key, ErrReadAfterWrite)
	}
	return nil
}

// read runs a step of the phase, and remembers its answers.
func (p *phase) read(s *step) {
	if s.refusal == nil && len(s.Commands) > 0 && p.answer(s) {
		return
	}
	repeated := p.send(s)
	defer clear(repeated) // the step is reused, with its room for replies
	if s.err != nil && s.culprit == nil || len(s.Commands) == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.owner == nil {
		s.err = errReadPhase
		return
	}
	if p.owner.views++; s.spread && s.route.sharded {
		p.owner.views++
	}
	if s.err != nil {
		p.mistyped = s.err
		return
	}
	if len(repeated) > 0 && p.owner.readsGave(repeated) {
		p.owner.views = 1
	}
	p.remember(s)
}

// readsOnlyFrom reports whether all the step's remembered reads are of one route.
func (s *step) readsOnlyFrom(r *route) bool { return s.route == r && !s.scattered }

// maxRepeated is the most earlier reads that a View repeats with a new one. Up to
// there, that costs no more than checking all at the end, and saves the round trip.
const maxRepeated = 2

// send sends a step of the phase, and returns the replies to the owner's earlier
// reads if it has repeated them in the same snapshot.
func (p *phase) send(s *step) (repeated []driver.Reply) {
	own := len(s.Commands)
	p.mu.Lock()
	if o := p.owner; o != nil && o.viewing && len(o.reads) <= maxRepeated && !s.idle() &&
		o.readsOnlyFrom(s.route) && !s.route.sharded && !o.cachedPhases {
		s.Commands = o.appendReads(s.Commands)
	}
	p.mu.Unlock()
	if s.send(); len(s.Commands) == own || s.abandoned {
		return nil
	}
	clear(s.Commands[own:])
	s.Commands, s.Replies, repeated = s.Commands[:own], s.Replies[:own], s.Replies[own:]
	if s.err == nil {
		return repeated
	}
	clear(repeated)
	if s.culprit != nil && s.culprit.Index >= own { // an earlier read no longer holds
		clear(s.Replies)
		s.Replies, s.Err, s.err, s.culprit = s.Replies[:0], nil, nil, nil
		s.send()
	}
	return nil
}

// answer settles a step without the server if it can: it refuses it, or finds
// every reply in the owner's earlier reads and writes, and in what its rivals committed.
func (p *phase) answer(s *step) (settled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	owner := p.owner
	if owner == nil {
		s.err = errReadPhase
		return true
	}
	s.ready()
	settled = true
	recalled := 0
	for i := range s.Commands {
		cmd := &s.Commands[i]
		if cmd.Flags &^= driver.Quiet | driver.Cached; owner.cachedPhases {
			cmd.Flags |= driver.Cached
		}
		switch _, verdict := owner.ledger.Answer(owner.Commands, cmd); {
		case verdict == ledger.Unknown:
			s.err = s.db.blame(cmd.Key, ErrReadAfterWrite)
			return true
		case cmd.Op.Form() == driver.Page:
			s.err = errReadPhase
			return true
		case verdict == ledger.Untouched && settled && owner.readsOnlyFrom(s.route) && owner.recall(cmd, &s.Replies[i]):
			recalled++
		case verdict == ledger.Untouched && settled:
			settled = owner.inherited(cmd, &s.Replies[i])
		}
	}
	if !settled {
		clear(s.Replies)
		s.Replies = s.Replies[:0]
		return false
	}
	if recalled < len(s.Commands) {
		owner.views += 2 // never seen on the server, so not valid even alone
		p.remember(s)
	}
	return true
}

// remember turns the replies of s into checks of the owner, except those that
// the owner's earlier writes decide.
func (p *phase) remember(s *step) {
	owner := p.owner
	if len(s.Lists) > 0 {
		s.Lists = nil // the checks outlive the step
	}
	for i := range s.Commands {
		cmd := &s.Commands[i]
		if reply, verdict := owner.ledger.Answer(owner.Commands, cmd); verdict == ledger.Known {
			s.Replies[i] = reply
		} else if !cmd.Op.Keyless() {
			owner.bind(cmd.Key, s.route.instance)
			owner.scattered = owner.scattered || owner.route != s.route
			owner.reads = append(owner.reads, len(owner.Checks))
			owner.Checks = append(owner.Checks, driver.Check{Command: *cmd, Want: s.Replies[i]})
			owner.Size += s.Replies[i].Size()
		}
	}
}
