package partition

import (
	"context"

	"github.com/tyke-kv/tyke"
)

// Aside runs op now, as a step of its own. So op may be on another partition than
// a read phase that r belongs to, and is not checked with it.
func Aside(ctx context.Context, r tyke.Reader, op tyke.Op) error {
	_, err := tyke.Aside(op).Do(ctx, r)
	return err
}
