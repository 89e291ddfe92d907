package locks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/linger"
)

// grace is how long a step may still take after its caller's context has ended. A
// grant that was abandoned on the way would block the lock for a whole lease.
const grace = time.Second

// waitState is what a claim needs until it is granted.
type waitState struct {
	leads  *line         // its DB's queue, while it has the turn
	called chan struct{} // closed when it gets the turn, the lock or an invitation
	ticket name          // its entry as a waiter, once it is in line

	granted     bool
	lostReplies int // to grants, any of which may have been applied
}

// acquire gets the lock, or leaves no trace.
func (c *claim) acquire(ctx context.Context, wait bool) (err error) {
	if err := ctx.Err(); err != nil {
		return c.blame(err)
	}
	defer func() {
		if err != nil && (c.lostReplies > 0 || c.ticket != "") {
			_, _ = c.withdraw(ctx) // or else the entries run out
		}
		if err != nil || c.limit != exclusive {
			queues.pass(c)
		}
	}()
	if queues.first(c) || !wait && c.limit != exclusive {
		if held, err := c.attempt(ctx, c.seize()); held || err != nil {
			return err
		}
	} else if !wait {
		return c.blame(ErrHeld)
	}
	if !wait {
		return c.tryHarder(ctx)
	}
	if err = c.awaitTurn(ctx); c.granted || err != nil {
		return err
	}
	err = tyke.Await(ctx, c.db, func(ctx context.Context) (bool, time.Duration, error) { return c.look(ctx, true) }, c.entries)
	if _, named := errors.AsType[*tyke.Error](err); err != nil && !named {
		return c.blame(err)
	}
	return err
}

// awaitTurn waits behind the other claims of its DB, until c has the turn or the lock.
func (c *claim) awaitTurn(ctx context.Context) (err error) {
	for explained := 0; c.leads == nil && !c.granted && err == nil; {
		switch {
		case c.lostReplies > explained: // the claim that has the turn may be waiting for this one's entry
			explained = c.lostReplies
			_, _, err = c.look(ctx, false)
		case !queues.await(ctx, c):
			err = c.blame(cmp.Or(ctx.Err(), tyke.ErrClosed))
		case c.leads == nil: // invited
			_, err = c.attempt(ctx, tyke.Atomic(c.vacant(), c.grant()))
		}
	}
	return err
}

// tryHarder finds out whether what stopped a try has ended, or was a lost reply.
func (c *claim) tryHarder(ctx context.Context) error {
	for range 3 {
		replies := c.lostReplies
		if held, _, err := c.look(ctx, false); held || err != nil {
			return err
		}
		if c.lostReplies == replies {
			return c.blame(ErrHeld)
		}
	}
	return c.blame(tyke.ErrUnavailable)
}

// attempt runs a step that grants the lock if its checks hold. A lost reply is no
// error: the next look finds the claim's entry, or does not.
func (c *claim) attempt(ctx context.Context, grant tyke.Action) (held bool, err error) {
	c.renewed = time.Now()
	switch err = c.do(ctx, grant); {
	case errors.Is(err, tyke.ErrOutcomeUnknown):
		c.lostReplies++
	case !errors.Is(err, tyke.ErrCheckFailed):
		c.granted = err == nil
		return c.granted, err
	}
	return false, nil
}

// do runs a step, and waits for its outcome until a little after ctx has ended.
func (c *claim) do(ctx context.Context, step tyke.Action) error {
	lingering, stop := linger.After(ctx, grace)
	defer stop()
	return step.Do(lingering, c.db)
}

// look reads the lock and makes the move that it calls for. If that does not win
// the lock, it says how soon to look again. Every write wakes all waiters, so it
// writes only when it must.
//
// The order of the line is decided here, on a read that may be stale. That can
// only be unfair: the checks of the grant alone keep holders apart.
func (c *claim) look(ctx context.Context, join bool) (held bool, within time.Duration, err error) {
	var (
		entries []tyke.Scored[name]
		now     time.Time
	)
	if err := tyke.Atomic(c.entries.Get().Into(&entries), tyke.Now(c.entries).Into(&now)).Do(ctx, c.db); err != nil {
		return false, 0, err
	}
	v := c.survey(entries, now)
	var moves []tyke.Op
	if v.ended {
		moves = append(moves, c.entries.RemoveRange(sharing.ended()), c.entries.RemoveRange(owning.ended()), c.entries.RemoveRange(waiting.ended()))
	}
	if join && v.blocked && v.ticketLeft < c.term*2/3 {
		if c.ticket == "" {
			c.ticket = name(fmt.Sprintf("%016x:%s", now.UnixMicro(), c.name))
		}
		moves, v.ticketLeft = append(moves, c.enter(c.ticket, waiting)), c.term
	}
	if err := c.do(ctx, tyke.Atomic(moves...)); err != nil && !errors.Is(err, tyke.ErrOutcomeUnknown) {
		return false, 0, err
	}
	condition := c.vacant()
	if v.mine {
		condition = c.entries.MustContain(c.name)
	} else if v.blocked {
		return false, max(min(v.nextEnd, v.ticketLeft-c.term*2/3), 0) + time.Millisecond, nil
	} else if join && c.limit != exclusive {
		queues.invite(c, c.limit-v.sharers-1)
	}
	held, err = c.attempt(ctx, tyke.Atomic(condition, c.grant(), c.leaveLine()))
	return held, time.Millisecond, err
}

func (c *claim) leaveLine() tyke.Op {
	if c.ticket == "" {
		return nil
	}
	return c.entries.Remove(c.ticket)
}

// A view is what a lock's entries mean for one claim.
type view struct {
	mine       bool // it is a holder already, by a grant whose reply was lost
	blocked    bool // by live holders, or by a live waiter before it
	ended      bool // some entries have run out
	sharers    int  // live ones
	nextEnd    time.Duration
	ticketLeft time.Duration
}

func (c *claim) survey(entries []tyke.Scored[name], now time.Time) view {
	v := view{nextEnd: c.term}
	for _, scored := range entries {
		e := readEntry(scored, now)
		switch {
		case e.name == c.name:
			v.mine = true
		case e.left <= 0:
			v.ended = true
		case e.name == c.ticket:
			v.ticketLeft = e.left
		case e.band != waiting || c.ticket == "" || e.name < c.ticket:
			if e.band == sharing {
				v.sharers++
			}
			v.blocked = v.blocked || e.band != sharing || v.sharers >= c.limit
			v.nextEnd = min(v.nextEnd, e.left)
		}
	}
	return v
}

// withdraw removes the claim's entries, and reports whether there were any. It
// tries again after a lost reply, and then cannot tell, so it reports true.
func (c *claim) withdraw(ctx context.Context) (found bool, err error) {
	names := []name{c.name}
	if c.ticket != "" {
		names = append(names, c.ticket)
	}
	var n int
	remove := c.entries.Remove(names...).Into(&n)
	if err = c.do(ctx, remove); !errors.Is(err, tyke.ErrOutcomeUnknown) {
		return n > 0, err
	}
	if !errors.Is(err, context.Canceled) { // not if its grace is over
		err = c.do(ctx, remove)
	}
	if errors.Is(err, tyke.ErrOutcomeUnknown) {
		err = c.blame(tyke.ErrUnavailable)
	}
	return true, err
}
