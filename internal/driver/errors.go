package driver

import "errors"

// The causes that drivers report. Package tyke exports and documents them.
var (
	ErrCheckFailed    = errors.New("check failed")
	ErrWrongType      = errors.New("key holds another type")
	ErrNotNumber      = errors.New("stored value is not a number of the declared type")
	ErrOverflow       = errors.New("result is out of the type's range")
	ErrTooLarge       = errors.New("too large")
	ErrFull           = errors.New("server is out of space")
	ErrUnavailable    = errors.New("server is unavailable")
	ErrOutcomeUnknown = errors.New("outcome unknown: the write may have been applied")
	ErrPartial        = errors.New("step was applied in part")
	ErrClosed         = errors.New("database is closed")
)

// A Failure is the error of a step that one of its checks or commands stopped.
type Failure struct {
	Check bool // Index is into Checks, not Commands
	Index int
	Key   string // the key at fault, if it is not that command's Key
	Raw   string // with ErrNotNumber, what is stored
	Err   error
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }
