package jobs

import (
	"errors"
	"fmt"
	"time"

	"github.com/tyke-kv/tyke"
)

var (
	// ErrDead means that an awaited job is [Dead]. The error's text
	// ends with that of the handler's last error.
	ErrDead = errors.New("dead")
	// ErrCanceled means that a job was canceled. It is also the cause of its
	// handler's context. It is no [context.Canceled], which is about the caller's own.
	ErrCanceled = errors.New("canceled")
	// ErrNoWorker means that a job with [NeedWorker] was refused.
	ErrNoWorker = errors.New("no worker is alive")
	// ErrDuplicate means that [Admin.Retry] found the job's [Unique] key taken.
	ErrDuplicate = errors.New("another job has the unique key")

	// ErrLost is the cause of a handler's context when its worker no longer holds
	// the job: the lease ran out, or the job was removed.
	ErrLost = errors.New("the worker lost the job")
	// ErrShutdown is the cause of a handler's context when its [Grace] is over.
	ErrShutdown = errors.New("the worker is shutting down")
)

// Permanent marks a handler's error as one that no retry can cure: the job goes
// to the dead letters at once. It leaves nil as it is.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Snooze returns an error for a handler, which runs the job again after d. It
// uses up no attempt.
func Snooze(d time.Duration) error { return snooze(d) }

type snooze time.Duration

func (s snooze) Error() string { return fmt.Sprint("snoozed for ", time.Duration(s)) }

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", tyke.ErrInvalid, fmt.Errorf(format, args...))
}

// blame names the queue in a cause.
func (q *Admin) blame(cause error) error { return &tyke.Error{Key: q.Key(), Err: cause} }

// blameJob names the queue and a job in a cause.
func (q *Admin) blameJob(id ID, cause error) error {
	return q.blame(fmt.Errorf("job %.40q: %w", id, cause))
}

// transient reports whether a step may succeed if it is just sent again.
func transient(err error) bool {
	return errors.Is(err, tyke.ErrUnavailable) || errors.Is(err, tyke.ErrOutcomeUnknown) || errors.Is(err, tyke.ErrFull)
}

// errOvertaken stops a step whose jobs someone else has dealt with.
var errOvertaken = errors.New("overtaken")

func unlessOvertaken(err error) error {
	if errors.Is(err, errOvertaken) {
		return nil
	}
	return err
}
