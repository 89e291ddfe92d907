package tyke

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/ledger"
	"github.com/tyke-kv/tyke/internal/turns"
)

const (
	// A transaction's rivals wait for it at least minPatience, and longer if
	// its function is slow.
	minPatience = 100 * time.Millisecond
	maxPatience = 5 * time.Second

	// After this many conflicts, a transaction backs off and takes wider turns.
	persistent = 4

	conflictTimeout = time.Minute

	// A step with more reads queues only after a conflict, and leaves no notes:
	// both take time that grows with the square of its size.
	fewReads = 64
)

// A contest is what a transaction keeps from one attempt to the next.
//
// Rivals in one process would fail one another's commits, so a transaction takes
// a turn on what it both reads and writes before it commits, and holds that turn
// while it runs again. The holder leaves the next what it committed, which saves
// a read. That is only a guess: the server checks it like any other read.
type contest struct {
	hand      turns.Hand[committed]
	ids       []turns.ID
	reruns    int
	conflicts int       // reruns that the server demanded
	began     time.Time // of the first rerun
	resumed   time.Time // of this one
}

// committed is the answer that a read gave just after a rival's commit.
type committed struct {
	op    driver.Op
	reply driver.Reply
}

func turnID(c *driver.Command) turns.ID { return turns.ID{Key: c.Key, Element: c.Field} }

// inherited answers a read from the note on a held turn, if there is one.
func (s *step) inherited(read *driver.Command, reply *driver.Reply) bool {
	note := s.hand.Note(turnID(read))
	if note == nil || note.op != read.Op {
		return false
	}
	*reply = note.reply
	return true
}

// commitTransaction is commit for a step with remembered reads.
func (s *step) commitTransaction() bool {
	switch {
	case s.stale || s.err != nil: // a panic has had the reads validated
	case s.refusal != nil || len(s.Commands) == 0 && len(s.Checks) == len(s.reads):
		if s.validate(); s.err == nil {
			s.err = s.refusal
		}
	case s.reruns == 0 && s.awaitTurn(s.rewritten(), minPatience) && !s.matchesNotes():
		return s.rerun()
	default:
		s.send()
		s.stale = s.culprit != nil && s.culprit.Check && slices.Contains(s.reads, s.culprit.Index)
		if s.err != nil && errors.Is(s.err, ErrCrossSlot) {
			s.validate() // stale reads may have chosen the keys
		}
		s.leaveNotes()
	}
	if !s.stale {
		return true
	}
	s.conflicts++
	s.hand.Annotate(nil)
	return s.retry()
}

// validate finds out whether the remembered reads hold together, without
// sending anything else. It sets stale if they do not, and err if it cannot tell.
func (s *step) validate() {
	if s.views <= 1 || len(s.reads) == 0 || s.scattered {
		return
	}
	v := newStep(s.ctx, s.db)
	defer v.end()
	v.route, v.firstKey, v.Size = s.route, s.firstKey, s.Size
	v.Commands = s.appendReads(v.Commands)
	if v.send(); v.culprit != nil || v.err == nil && !s.readsGave(v.Replies) {
		s.stale = true
	} else if s.err == nil {
		s.err = v.err
	}
}

// appendReads appends the commands of the remembered reads.
func (s *step) appendReads(commands []driver.Command) []driver.Command {
	for _, i := range s.reads {
		commands = append(commands, s.Checks[i].Command)
	}
	return commands
}

// readsGave reports whether replies are the answers to all the remembered reads.
func (s *step) readsGave(replies []driver.Reply) bool {
	if len(replies) != len(s.reads) {
		return false
	}
	for n, i := range s.reads {
		if s.Checks[i].Judge(&replies[n]) != nil {
			return false
		}
	}
	return true
}

// retry prepares another attempt after a conflict. From now on the transaction
// holds turns on all that it reads, so that rivals cannot starve it.
func (s *step) retry() (final bool) {
	patience := minPatience
	if s.reruns > 0 {
		if time.Since(s.began) > conflictTimeout {
			s.err, s.refusal, s.culprit = s.db.blame(s.firstKey, ErrConflict), nil, nil
			return true
		}
		patience = min(max(patience, 2*time.Since(s.resumed)), maxPatience)
	}
	if s.conflicts > persistent {
		sleep(s.ctx, rand.N(min(time.Duration(s.conflicts)*20*time.Microsecond, time.Millisecond)))
	}
	s.ids = s.ids[:0]
	for _, i := range s.reads {
		id := turnID(&s.Checks[i].Command)
		if s.ids = append(s.ids, id); s.conflicts > persistent { // rivals may be queueing for the whole key
			s.ids = append(s.ids, turns.ID{Key: id.Key})
		}
	}
	s.awaitTurn(s.ids, patience)
	return s.rerun()
}

func (s *step) rerun() (final bool) {
	if err := s.ctx.Err(); err != nil {
		s.err, s.refusal, s.culprit = s.db.blame(s.firstKey, err), nil, nil
		return true
	}
	if s.resumed = time.Now(); s.reruns == 0 {
		s.began = s.resumed
	}
	s.reruns++
	s.reset()
	return false
}

func (s *step) awaitTurn(ids []turns.ID, patience time.Duration) (waited bool) {
	if waited = s.hand.Take(s.ctx, &s.route.rivals, ids, patience); waited {
		sleep(s.ctx, s.hand.Rest())
	}
	return waited
}

// rewritten lists what the step reads and then writes. Transactions that only
// share a read do not queue.
func (s *step) rewritten() []turns.ID {
	s.ids = s.ids[:0]
	if len(s.reads) > fewReads {
		return nil
	}
	for _, i := range s.reads {
		read := &s.Checks[i].Command
		for j := range s.Commands {
			if c := &s.Commands[j]; c.Key == read.Key && c.Op.Writes() {
				s.ids = append(s.ids, turnID(read))
				break
			}
		}
	}
	return s.ids
}

// matchesNotes reports whether the rivals that went first are known to have
// left the step's reads as they were.
func (s *step) matchesNotes() bool {
	for _, i := range s.reads {
		check := &s.Checks[i]
		var reply driver.Reply
		if !s.inherited(&check.Command, &reply) || check.Judge(&reply) != nil {
			return false
		}
	}
	return true
}

func (s *step) leaveNotes() {
	if len(s.reads) > fewReads {
		s.hand.Annotate(nil)
		return
	}
	s.hand.Annotate(func(id turns.ID) *committed {
		for _, i := range s.reads {
			check := &s.Checks[i]
			if s.err != nil || turnID(&check.Command) != id || check.Op != driver.Get && check.Op != driver.HGet {
				continue
			}
			switch reply, verdict := s.ledger.Answer(s.Commands, &check.Command); verdict {
			case ledger.Known:
				return &committed{check.Op, reply}
			case ledger.Untouched:
				return &committed{check.Op, check.Want}
			case ledger.Unknown:
			}
		}
		return nil
	})
}

func sleep(ctx context.Context, d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
