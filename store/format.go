package store

import (
	"context"
	"fmt"
	"strconv"
)

// FormatVersion is the version of the rows that this release reads and writes.
const FormatVersion = 1

// FormatKey is the key of the row that holds the version, in decimal.
const FormatKey = "\xffv"

// CheckFormat records [FormatVersion] in a store that has no version yet. It
// fails with [ErrNewerFormat] or [ErrCorrupt], and writes nothing, if the store
// has another. A store that outlives its process calls it when it is opened.
func CheckFormat(ctx context.Context, s Store) error {
	var recorded bool
	check := func(tx Tx) error {
		spans := []Span{{Start: FormatKey}}
		if err := tx.Read(spans); err != nil {
			return err
		}
		if recorded = len(spans[0].Rows) > 0; !recorded {
			return nil
		}
		switch version, err := strconv.Atoi(spans[0].Rows[0].Value); {
		case err != nil || version < 1:
			return fmt.Errorf("%w: unreadable format version", ErrCorrupt)
		case version > FormatVersion:
			return fmt.Errorf("%w: format %d, and this one reads %d", ErrNewerFormat, version, FormatVersion)
		}
		return nil
	}
	if err := s.View(ctx, true, check); err != nil || recorded {
		return err
	}
	return s.Update(ctx, []string{FormatKey}, func(tx Tx) (Batch, error) {
		if err := check(tx); err != nil || recorded {
			return Batch{}, err
		}
		return Batch{Writes: []Write{{Key: FormatKey, Value: strconv.Itoa(FormatVersion)}}}, nil
	})
}
