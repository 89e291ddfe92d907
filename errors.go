package tyke

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

// ErrNotFound means that a value is missing. It concerns one result: the step
// that it belongs to was applied, unless a transaction's function returned it.
var ErrNotFound = errors.New("not found")

// These errors mean that nothing of the step was applied. [Open] gives the same
// ones for the same causes.
var (
	// ErrCheckFailed means that a check, such as MustExist, did not hold.
	ErrCheckFailed = driver.ErrCheckFailed
	// ErrExists means that something cannot be created, since its id is taken.
	ErrExists = errors.New("already exists")
	// ErrWrongType means that a key holds something other than its shape.
	ErrWrongType = driver.ErrWrongType
	// ErrOverflow means that an increment would leave its type's range.
	ErrOverflow = driver.ErrOverflow
	// ErrInvalid means that an argument cannot be stored or makes no sense.
	ErrInvalid = errors.New("invalid argument")
	// ErrTooLarge means that a key, a value or a step is past its limit of size or nesting.
	ErrTooLarge = driver.ErrTooLarge
	// ErrFull means that the server is out of memory or disk space.
	ErrFull = driver.ErrFull
	// ErrReadOnly means that a file or a PostgreSQL database cannot be written. A
	// Redis replica gives ErrUnavailable, since a failover may be under way.
	ErrReadOnly = store.ErrReadOnly
	// ErrCorrupt means that a file or a table is damaged, or is not Tyke's.
	ErrCorrupt = store.ErrCorrupt
	// ErrUnavailable means that the server could not be reached or is not ready.
	ErrUnavailable = driver.ErrUnavailable
	// ErrClosed means that the [DB] is closed.
	ErrClosed = driver.ErrClosed
	// ErrConflict means that a transaction's reads kept changing for a minute.
	ErrConflict = errors.New("transaction kept conflicting with other writers")
	// ErrCrossSlot means that a step's keys lie in different Cluster slots.
	ErrCrossSlot = errors.New("step spans Cluster slots")
	// ErrCrossInstance means that a step's keys belong to different instances.
	ErrCrossInstance = errors.New("step spans instances")
	// ErrNoRoute means that the [DB] has no [Route] for a key's instance.
	ErrNoRoute = errors.New("no route")
	// ErrReadAfterWrite means that a check or a read phase looks at what an
	// earlier part of its step writes, and Tyke cannot tell the answer.
	ErrReadAfterWrite = errors.New("reads what an earlier part of the step writes; put the read first")
	// ErrReadPhase means that the [DB] was used inside a read phase, or a
	// phase's [Reader] after its function returned.
	ErrReadPhase = errors.New("a read phase must use its Reader, and only until it returns")
)

// These errors mean that a step has changed something, or may have.
var (
	// ErrOutcomeUnknown means that a write was sent but no reply came, because
	// the connection or the context ended. It was applied once or not at all.
	ErrOutcomeUnknown = driver.ErrOutcomeUnknown
	// ErrPartial means that Redis refused a command in the middle of a step, for
	// a reason that could not be foreseen. The error says what was applied.
	ErrPartial = driver.ErrPartial
	// ErrApplied accompanies the error of a part's result, such as ErrNotFound, if
	// the step's writes were made. To run it again would make them twice.
	ErrApplied = errors.New("the step was applied")
)

// An appliedError adds [ErrApplied] to the errors of a step's parts.
type appliedError struct{ parts error }

func (e appliedError) Error() string   { return fmt.Sprintf("%v (%v)", e.parts, ErrApplied) }
func (e appliedError) Unwrap() []error { return []error{e.parts, ErrApplied} }

// withApplied adds [ErrApplied] to the error of the step's result, where that is due.
func (s *step) withApplied(err error) error {
	if err != nil && s.spoiled && s.err == nil && s.Writes() {
		return appliedError{err}
	}
	return err
}

// withoutApplied takes [ErrApplied] from the error of a step, or of each in a pipeline.
func withoutApplied(err error) error {
	switch err := err.(type) { //nolint:errorlint // as in onlyMisses
	case appliedError:
		return err.parts
	case batchError:
		if errors.Is(err, ErrApplied) {
			parts := make(batchError, len(err))
			for i, part := range err {
				parts[i] = withoutApplied(part)
			}
			return parts
		}
	}
	return err
}

// An Error ties a cause to a key.
type Error struct {
	Key string // as its handle's Key method gives it, without the [Prefix] of the DB
	Err error
}

func (e *Error) Error() string { return fmt.Sprintf("tyke: key %.200q: %v", e.Key, e.Err) }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// A DecodeError reports stored data that is not of the declared type. It carries
// what was read, so that a Take or a Pop loses nothing.
type DecodeError struct {
	Key string   // as in an [Error]
	Raw []byte   // the value or element at fault
	All [][]byte // for a collection, everything read: elements, fields and values, or members and scores
	Err error
}

func (e *DecodeError) Error() string {
	return fmt.Sprintf("tyke: key %.200q: decode: %v", e.Key, e.Err)
}

// Unwrap returns the codec's error.
func (e *DecodeError) Unwrap() error { return e.Err }

func undecodable(raw string, all []string, cause error) error {
	e := &DecodeError{Raw: []byte(raw), Err: cause}
	for _, element := range all {
		e.All = append(e.All, []byte(element))
	}
	return e
}

// blame names the key in a cause.
func blame(key string, cause error) error {
	if e, ok := cause.(*DecodeError); ok { //nolint:errorlint // only a fresh one lacks its key
		e.Key = key
		return e
	}
	return &Error{Key: key, Err: cause}
}

// blame is for the stored name of a key.
func (db *DB) blame(key string, cause error) error {
	return blame(strings.TrimPrefix(key, db.prefix), cause)
}

// invalid returns an [ErrInvalid], unless the cause is [ErrTooLarge].
func invalid(format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	if errors.Is(cause, ErrTooLarge) {
		return cause
	}
	return fmt.Errorf("%w: %w", ErrInvalid, cause)
}
