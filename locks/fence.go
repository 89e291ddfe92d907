package locks

import (
	"context"
	"errors"

	"github.com/tyke-kv/tyke"
)

// A Fence is a shape that remembers the latest fencing token, since a lock leaves
// nothing behind. One serves any number of locks. See [Lease.Token].
type Fence struct {
	_ tyke.OwnDeadline
	stored
}

// latest is the one member of a fence. Its score is the token.
const latest name = "token"

// Token draws a fencing token, which is above all that the fence has given before,
// and so above those of the lock's earlier holders. Give it to an outside system,
// which then refuses requests with a lower one. It fails as [Lease.MustHold] does.
//
// A token is also above the server's clock in Unix microseconds, so tokens rise even
// if the server loses the fence. It costs a round trip, or two if the fence and the
// lock are on different Cluster slots or instances.
func (l Lease) Token(ctx context.Context, fence Fence) (int64, error) {
	if l.claim == nil {
		return 0, ErrReleased
	}
	var token float64
	set, db := tyke.Inside(fence.stored), l.claim.db
	draw := tyke.Overdraw(tyke.Atomic(set.AddFromNow(latest, 0, tyke.OnlyHigher()), set.Incr(latest, 1).Into(&token)))
	err := tyke.Atomic(l.MustHold(), draw).Do(ctx, db)
	if errors.Is(err, tyke.ErrCrossSlot) || errors.Is(err, tyke.ErrCrossInstance) {
		// If the lease stands after the draw, the next holder has yet to draw.
		if err = draw.Do(ctx, db); err == nil {
			err = l.MustHold().Do(ctx, db)
		}
	}
	if err != nil {
		return 0, err
	}
	return int64(token), nil
}
