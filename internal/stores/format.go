package stores

import (
	"context"
	"fmt"
	"strconv"

	"github.com/tyke-kv/tyke/store"
)

// FormatVersion is the version of the rows that this release reads and writes.
const FormatVersion = 1

// FormatKey is the key of the row that holds the version, in decimal.
const FormatKey = "\xffv"

// ReadFormat reports whether a store has recorded its version. It fails with
// [store.ErrNewerFormat] or [store.ErrCorrupt] if that is not one that this release reads.
func ReadFormat(tx store.Tx) (recorded bool, err error) {
	spans := []store.Span{{Start: FormatKey}}
	if err := tx.Read(spans); err != nil || len(spans[0].Rows) == 0 {
		return false, err
	}
	switch version, err := strconv.Atoi(spans[0].Rows[0].Value); {
	case err != nil || version < 1:
		return true, fmt.Errorf("%w: unreadable format version", store.ErrCorrupt)
	case version > FormatVersion:
		return true, fmt.Errorf("%w: format %d, and this one reads %d", store.ErrNewerFormat, version, FormatVersion)
	}
	return true, nil
}

// CheckFormat records [FormatVersion] in a store that has no version yet. It
// fails as [ReadFormat] does, and writes nothing, if the store has another.
func CheckFormat(ctx context.Context, s store.Store) error {
	var recorded bool
	check := func(tx store.Tx) (err error) {
		recorded, err = ReadFormat(tx)
		return err
	}
	if err := s.View(ctx, true, check); err != nil || recorded {
		return err
	}
	return s.Update(ctx, []string{FormatKey}, func(tx store.Tx) (store.Batch, error) {
		if err := check(tx); err != nil || recorded {
			return store.Batch{}, err
		}
		return store.Batch{Writes: []store.Write{{Key: FormatKey, Value: strconv.Itoa(FormatVersion)}}}, nil
	})
}
