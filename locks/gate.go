package locks

import (
	"crypto/rand"
	"math"
	"time"

	"github.com/tyke-kv/tyke"
)

// A gate is the stored state of any lock: one sorted set of holders and waiters.
// An entry's score is when it ends, by the server's clock, plus its band's offset,
// so that one range of scores counts one kind of entry.
//
// An ended entry goes on counting until somebody removes it. So a holder whose
// entry is still there knows that the lock has not passed to another.
type gate struct {
	_ tyke.OwnDeadline
	stored
	leaseTime tyke.Setting[leaseTime]
}

type stored = tyke.Opaque[tyke.SortedSet[name]]

// A name is that of an entry. As a type of its own, it escapes a schema's codec for strings.
type name string

// A band is a kind of entry.
type band time.Duration

const (
	bandWidth = 200_000 * time.Hour // about 23 years

	sharing = band(0)
	owning  = band(bandWidth)
	waiting = band(2 * bandWidth)
)

// floor is a bound between b and the band below.
func (b band) floor() tyke.Bound { return tyke.FromNow(time.Duration(b) - bandWidth/2) }

// ended selects the entries of b that have run out.
func (b band) ended() tyke.Range { return tyke.Between(b.floor(), tyke.FromNow(time.Duration(b))) }

// An entry is a holder or a waiter, as read.
type entry struct {
	name name
	band band
	left time.Duration // until it ends
}

func readEntry(e tyke.Scored[name], now time.Time) entry {
	ahead := time.UnixMicro(int64(e.Score)).Sub(now)
	offset := ahead.Round(bandWidth)
	return entry{e.Member, band(offset), ahead - offset}
}

// The limits of a claim that shares the lock with nobody, and of a reader's.
const exclusive, unlimited = 0, math.MaxInt

// A claim is one attempt to hold a lock, and then the lease.
type claim struct {
	db      *tyke.DB
	entries tyke.SortedSet[name]
	term    time.Duration
	limit   int  // how many may share the lock
	name    name // of its entry as a holder

	waitState
	leaseState
}

func (g gate) claim(db *tyke.DB, limit int) *claim {
	return &claim{db: db, entries: tyke.Inside(g.stored), term: time.Duration(g.leaseTime.Get()), limit: limit, name: name(rand.Text())}
}

func (c *claim) band() band {
	if c.limit == exclusive {
		return owning
	}
	return sharing
}

// enter adds or renews an entry. The key outlasts it, but not for ever. Another
// program may have declared a longer lease, so the key's life is only extended.
func (c *claim) enter(entry name, b band) tyke.Action {
	return tyke.Atomic(c.entries.AddFromNow(entry, time.Duration(b)+c.term), tyke.Extend(c.entries, c.term))
}

// vacant checks that no holder is in the claim's way.
func (c *claim) vacant() tyke.Action {
	if c.limit == exclusive {
		return c.atMost(0, tyke.Bound{}, waiting.floor())
	}
	return tyke.Atomic(c.atMost(0, owning.floor(), waiting.floor()), c.atMost(c.limit-1, tyke.Bound{}, owning.floor()))
}

func (c *claim) atMost(n int, from, to tyke.Bound) tyke.Action {
	return tyke.MustCount(c.entries.Count(tyke.Between(from, to)), 0, n)
}

// seize takes the lock if it is vacant and nobody waits.
func (c *claim) seize() tyke.Action {
	if c.limit == exclusive {
		return c.occupy(c.entries.MustNotExist())
	}
	var room tyke.Op
	if c.limit != unlimited {
		room = tyke.MustCount(c.entries.Len(), 0, c.limit-1)
	}
	return tyke.Atomic(
		c.atMost(0, owning.floor(), tyke.Bound{}), room,
		c.entries.RemoveRange(sharing.ended()), // readers that never wait would leave these for ever
		c.grant(),
	)
}

// occupy is a grant after what leaves no other entry, so the key may end with this one.
func (c *claim) occupy(first tyke.Op) tyke.Action {
	return tyke.Atomic(first, c.entries.AddFromNow(c.name, time.Duration(c.band())+c.term), c.entries.Expire(c.term))
}

func (c *claim) grant() tyke.Action { return c.enter(c.name, c.band()) }

func (c *claim) blame(cause error) error { return &tyke.Error{Key: c.entries.Key(), Err: cause} }
