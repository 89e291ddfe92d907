package documents

import (
	"errors"
	"fmt"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/partition"
)

// A write that ends in one of these errors has written nothing.
var (
	// ErrDuplicate means that a unique value is taken; see [DuplicateError].
	ErrDuplicate = errors.New("duplicate value")
	// ErrStale means that a document's [Version] is not the stored one.
	ErrStale = errors.New("the document has changed since it was read")
	// ErrNotReady means that an index lacks some documents, which were last
	// written by a program without it, or with another function for it.
	ErrNotReady = errors.New("not ready; run Build")
	// ErrInconsistent means that an index has an entry which the collection did not
	// make: its keys were changed behind its back.
	ErrInconsistent = errors.New("has a stray entry; run Repair")
	// ErrCursor means that a cursor is damaged, or that of another filter,
	// collection or tenant. It is a [tyke.ErrInvalid].
	ErrCursor = fmt.Errorf("%w: the cursor is damaged, or belongs to another query", tyke.ErrInvalid)
	// ErrPartitions means that the data was written with other [Partitions].
	ErrPartitions = partition.ErrCount
)

// A DuplicateError is the [ErrDuplicate] of a unique index. It does not quote the value.
type DuplicateError struct {
	Index  string
	Key    string // of the document that was refused
	Holder string // the key of the document that has the value
}

func (e *DuplicateError) Error() string {
	return fmt.Sprintf("tyke: key %.200q: %v in the unique index %q: %.200q has it", e.Key, ErrDuplicate, e.Index, e.Holder)
}

// Unwrap returns [ErrDuplicate].
func (e *DuplicateError) Unwrap() error { return ErrDuplicate }

func blame(key string, cause error) error { return &tyke.Error{Key: key, Err: cause} }

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", tyke.ErrInvalid, fmt.Errorf(format, args...))
}

func tooLarge(format string, args ...any) error {
	return fmt.Errorf("%w: %w", tyke.ErrTooLarge, fmt.Errorf(format, args...))
}

func (x *index) fault(cause error) error { return fmt.Errorf("index %q: %w", x.name, cause) }
