package tyke

import (
	"errors"
	"slices"

	"github.com/tyke-kv/tyke/internal/ledger"
)

// withdrawIfMissing takes back a part that has stopped its step with a miss, so
// that the rest can go on. What the part read stays to be checked at the commit.
func (s *step) withdrawIfMissing(c scope, part pending) {
	s.err = s.refusal
	_, _ = part.get(s) // a Catch inside the part may replace s.err
	if s.refusal, s.err = s.err, nil; !onlyMisses(s.refusal) {
		return
	}
	checks := s.Checks[:c.checks[0]]
	first, _ := slices.BinarySearch(s.reads, len(checks))
	for i := first; i < len(s.reads); i++ {
		checks = append(checks, s.Checks[s.reads[i]])
		s.reads[i] = len(checks) - 1
	}
	s.Checks = slices.Delete(s.Checks, len(checks), len(s.Checks))
	if len(s.Commands) > c.commands[0] {
		s.Commands, s.ledger = slices.Delete(s.Commands, c.commands[0], len(s.Commands)), ledger.Ledger{}
	}
	s.conditions, s.implied = s.conditions[:c.conditions], c.implied
	s.refusal, s.declined = nil, false
}

// tooLateToSave is the error of a step whose part has stopped it, and then
// dismissed the cause.
func (s *step) tooLateToSave(cause error) error {
	if s.declined = false; !failed(cause) {
		cause = errors.New(cause.Error()) // or the caller could take it for an answer
	}
	return invalid("Catch or Or on a part cannot save a step that the part has stopped: %w", cause)
}
