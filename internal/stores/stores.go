// Package stores holds what the engine and Tyke's own stores agree on beyond the
// public contract of package store.
package stores

import (
	"context"

	"github.com/tyke-kv/tyke/store"
)

// An Overwriter is a store that can set rows for less than an Update costs, such
// as without the round trip of reading them first.
type Overwriter interface {
	// Overwrite commits those of the rows that are absent or whose value begins
	// with the same byte as the new one, each as an Update whose one lock is its
	// key would. It may leave out any that it prefers an Update for. The keys are
	// distinct and no value is empty. It sets done for each row that it commits,
	// and an error stands for all.
	Overwrite(ctx context.Context, rows []store.Row, done []bool) error
}
