// Package store is the contract between Tyke's engine and an ordered key-value
// store. The engine builds Redis's structures, expiry and group commit on it,
// so a store only keeps rows. Most programs need only the errors; the rest is for
// writing a store of your own, which package storetest checks and tyke.Store takes.
package store

import (
	"context"
	"time"
)

// MaxKey is the most bytes in a row's key or a lock's name. Neither is empty.
const MaxKey = 511

// A Store keeps rows in the byte order of their keys. Keys and values are any
// bytes, and a value may be empty. It is safe for concurrent use.
//
// View and Update call fn on the caller's goroutine and return its error. They
// may call it again to retry, and then only the last call counts. They honour
// ctx, and bound their own waits for a server, since ctx may have no deadline.
type Store interface {
	// Kind tells the engine what reads and commits cost. It never changes.
	Kind() Kind

	// View calls fn with a snapshot that holds every acknowledged Update. With
	// once, fn reads at most once, so a server need not open a transaction.
	View(ctx context.Context, once bool, fn func(Tx) error) error

	// Update calls fn and commits the batch that it returns, durably and all or
	// nothing. An error means that nothing was applied, unless it is
	// [ErrOutcomeUnknown].
	//
	// Updates that share a lock run one after the other, each seeing what the
	// earlier ones wrote; Updates that share none write different rows. Locks
	// are distinct names, in no order and of any number, and need not be rows.
	// A store may lock more than it is asked to, up to everything.
	Update(ctx context.Context, locks []string, fn func(Tx) (Batch, error)) error

	// Close waits for calls in progress. Later ones fail with [ErrClosed].
	Close() error
}

// A Shared store can be open in several processes at once.
type Shared interface {
	Store

	// Listen passes deliver the Notices of every batch that any process, this
	// one included, commits after Listen returns, one at a time and in commit
	// order. If it may have lost some, it calls gap once it is listening again.
	// Neither function blocks. ctx bounds only the start; stop returns once
	// neither will be called again, and comes before Close.
	Listen(ctx context.Context, deliver func(notice string), gap func()) (stop func(), err error)
}

// A Kind is a class of store, by cost.
type Kind uint8

const (
	// Volatile stores read and commit cheaply, so each caller commits alone.
	Volatile Kind = iota

	// Local stores read cheaply, but wait for a disk to commit, so concurrent
	// writers share an Update.
	Local

	// Remote stores also pay a round trip for each Read, so concurrent readers
	// share a View, and the first Read asks for all that can be foreseen.
	Remote
)

// A Tx reads within one call of a View's or an Update's function.
type Tx interface {
	// Read appends to each span's Rows, which remain valid after the
	// transaction. Spans may overlap or repeat, and there may be none.
	Read(spans []Span) error

	// Now returns the store's clock, sampled after the locks were taken. It is
	// called only after a Read, so that a server can be sent the transaction's
	// start, its locks, the clock and the first Read in one round trip.
	Now() time.Time
}

// A Span asks for the rows from Start up to but not including End or, if End
// is empty, for the one row whose key is Start. Both have at most [MaxKey]
// bytes, and Start is not empty.
type Span struct {
	Start, End string
	Limit      int  // for a range, the most rows to return; above zero
	Reverse    bool // from the highest key downwards
	KeysOnly   bool // the values are not needed, and may be left empty

	Rows []Row // the answer
}

// A Row is a key and its value.
type Row struct{ Key, Value string }

// A Batch is what an Update commits. It may be empty. The store may keep its
// strings, but not its slices.
type Batch struct {
	Writes  []Write  // in key order, with no key twice
	Notices []string // only for a [Shared] store; any bytes, of any size, with repeats
}

// A Write sets a row, or deletes it if it exists.
type Write struct {
	Key, Value string
	Delete     bool
}
