package tyke

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
)

// Forever is the TTL of a key that has no deadline.
const Forever time.Duration = math.MaxInt64

// A WriteOption sets what a write of a whole value does to the key's deadline.
// Without one, or with the zero one, the declared TTL applies; without that, the
// deadline is removed.
type WriteOption struct {
	expiry driver.Expiry
	err    error
}

// KeepTTL leaves the deadline as it is.
func KeepTTL() WriteOption { return WriteOption{expiry: driver.Expiry{Mode: driver.Keep}} }

// ExpireIn makes the key expire after d, which must be positive.
func ExpireIn(d time.Duration) WriteOption {
	ms, err := millis(d)
	return WriteOption{driver.Expiry{Mode: driver.Renew, Millis: ms}, err}
}

// millis rounds a positive duration up to milliseconds.
func millis(d time.Duration) (int64, error) {
	if d <= 0 {
		return 0, fmt.Errorf("the duration %v is not positive", d)
	}
	return (int64(d)-1)/int64(time.Millisecond) + 1, nil
}

// overwrites completes the plan of a write of a whole value, under its options.
//
//go:noinline
func (p *plan) overwrites(options []WriteOption) {
	at, cmd := &p.at, &p.cmd
	for _, o := range options {
		if o.expiry.Mode == driver.Natural {
			continue
		}
		*at, cmd.Expiry = at.failing(o.err), o.expiry
		switch {
		case o.expiry.Mode == driver.Keep:
			cmd.Expiry.Millis = at.decl.expiry.Millis // for a new key
		case at.decl.inner:
			*at = at.failing(errInner)
		case cmd.Has(driver.IfAbsent):
			cmd.Expiry.Mode = driver.Keep // leave an existing key alone
		}
	}
	p.writes()
}

//go:noinline
func overwrite(at place, cmd driver.Command, options []WriteOption) (a Action) {
	a.write.aim(&at, &cmd, nil).overwrites(options)
	return a
}

// replace sets a collection whole.
//
//go:noinline
func replace(at place, op driver.Op, args []string, options []WriteOption) Action {
	return overwrite(at, driver.Command{Op: op, Flags: driver.Replace, Args: args}, options)
}

var errInner = errors.New("a field or a part expires only with the key or composite that holds it")

// Expire makes the key expire after d, which must be positive, and reports
// whether it exists. A hash entry, a field or a composite's part refuses it.
func (k keyed) Expire(d time.Duration) Command[bool] {
	ms, err := millis(d)
	return k.place.failing(err).setDeadline(driver.Command{Op: driver.Expire, Flags: driver.FromNow, N: ms})
}

// ExpireAt is Expire with a deadline. One that has passed on the server's clock
// deletes the key; one before 1970, such as the zero Time, is refused.
func (k keyed) ExpireAt(t time.Time) Command[bool] {
	p := k.place
	if t.Unix() <= 0 || t.Year() > 9999 {
		p = p.failing(fmt.Errorf("the deadline %v is out of range", t))
	}
	return p.setDeadline(driver.Command{Op: driver.Expire, N: t.Add(time.Millisecond - 1).UnixMilli()})
}

// Extend makes a shape last for at least d more, and then expire: it sets the
// deadline unless there is a later one. A missing key stays missing.
func Extend(shape Shape, d time.Duration) Action {
	ms, err := millis(d)
	at := shape.handle().failing(err)
	expire := func(condition driver.Flags) plan {
		return at.setDeadline(driver.Command{Op: driver.Expire, Flags: driver.FromNow | condition, N: ms}).write
	}
	return Action{followedBy(expire(driver.IfAbsent), expire(driver.IfHigher))}
}

// Persist removes the key's deadline, and reports whether it had one. Under
// [SlidingTTL], the next write sets one again.
func (k keyed) Persist() Command[bool] {
	return k.place.setDeadline(driver.Command{Op: driver.Persist})
}

// Touch restarts a [SlidingTTL], and reports whether the key exists. On other
// keys it changes nothing.
func (k keyed) Touch() Command[bool] {
	p := k.place.orNowhere()
	if expiry := p.decl.expiry; expiry.Mode == driver.Renew {
		return p.setDeadline(driver.Command{Op: driver.Expire, Flags: driver.FromNow, N: expiry.Millis})
	}
	return Command[bool]{write: k.Exists().read}
}

// sliding renews the [SlidingTTL] of at, if it has one, after a write that does not.
func sliding(at place, write plan) plan {
	if at.decl == nil || at.decl.expiry.Mode != driver.Renew {
		return write
	}
	at.decl = at.decl.whole
	return followedBy(write, keyed{at}.Touch().write)
}

//go:noinline
func (p place) setDeadline(cmd driver.Command) Command[bool] {
	switch p = p.orNowhere(); {
	case p.decl.inner:
		p = p.failing(errInner)
	case p.decl.storage == inParts && !p.decl.expirable:
		p = p.failing(errors.New("declare the composite with tyke.Expirable or a TTL"))
	}
	if p.decl.storage != inParts {
		return Command[bool]{write: plan{at: p, cmd: cmd, decode: asBool}}
	}
	return Command[bool]{write: transform(p.highest(cmd), func(n int64) (bool, error) { return n > 0, nil })}
}

// highest runs cmd on each of p's keys, and gives the highest reply.
//
//go:noinline
func (p place) highest(cmd driver.Command) plan {
	keys := p.orNowhere().keys()
	return plan{build: func(s *step) result {
		first := len(s.Commands)
		for i := range keys {
			s.add(&keys[i], &cmd)
		}
		return func() (any, error) {
			n := int64(math.MinInt64)
			for i := 0; i < len(keys) && s.err == nil; i++ {
				n = max(n, s.Replies[first+i].Int)
			}
			return n, s.err
		}
	}}
}

// TTL returns the time until the key expires, [Forever] if it has no deadline,
// and [ErrNotFound] if it is missing. For a field, it is that of its hash.
func (k keyed) TTL() Query[time.Duration] {
	p := k.place
	deadline, now := p.highest(driver.Command{Op: driver.Deadline}), Now(k).read
	return Query[time.Duration]{read: plan{build: func(s *step) result {
		deadline, now := deadline.add(s), now.add(s)
		return func() (any, error) {
			ms, err := typed[int64](deadline, s)
			switch {
			case err != nil:
				return nil, err
			case ms == -2:
				return nil, blame(p.name(), ErrNotFound)
			case ms == -1:
				return Forever, nil
			}
			t, err := typed[time.Time](now, s)
			return min(max(time.UnixMilli(ms).Sub(t.Truncate(time.Millisecond)), 0), Forever-1), err // Sub saturates
		}
	}}}
}
