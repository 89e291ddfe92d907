package store

import "errors"

// The causes that a store reports, wrapped with its own details.
var (
	ErrClosed         = errors.New("store is closed")
	ErrFull           = errors.New("no space left")
	ErrUnavailable    = errors.New("store cannot be reached")
	ErrOutcomeUnknown = errors.New("commit was not confirmed")
	ErrReadOnly       = errors.New("store is read-only")
	ErrInUse          = errors.New("store is open in another process")
	ErrCorrupt        = errors.New("data is damaged or is not Tyke's")
	ErrNewerFormat    = errors.New("data was written by a newer version of Tyke")
)
