package store

import (
	"errors"

	"github.com/tyke-kv/tyke/internal/driver"
)

// The causes that a store reports, wrapped with its own details. Where package
// tyke has an error of the same name, it is the same value.
var (
	// ErrClosed is the error of every call after Close.
	ErrClosed = driver.ErrClosed
	// ErrFull means that there is no room for a write.
	ErrFull = driver.ErrFull
	// ErrUnavailable means that the store's server cannot be reached or is not ready.
	ErrUnavailable = driver.ErrUnavailable
	// ErrOutcomeUnknown means that a commit was not confirmed, and may be applied.
	ErrOutcomeUnknown = driver.ErrOutcomeUnknown
	// ErrReadOnly means that the store cannot be written.
	ErrReadOnly = errors.New("store is read-only")
	// ErrCorrupt means that the data is damaged, or is another program's.
	ErrCorrupt = errors.New("data is damaged or is not Tyke's")
	// ErrInUse means that a store which is not [Shared] is already open.
	ErrInUse = errors.New("store is open in another process")
	// ErrNewerFormat means that the data needs a later release.
	ErrNewerFormat = errors.New("data was written by a newer version of Tyke")
)
