package tyke

import (
	"cmp"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A place is where a shape is stored.
type place struct {
	decl  *part
	root  string // the declaration's pattern, filled in
	field string // within a hash
	err   error  // why no operation on it can run
}

// A keyed is embedded in every shape, and gives it the methods that all share. It
// has no others, because each is compiled anew for each instance of a shape.
type keyed struct{ place place }

func (k keyed) handle() place { return k.place }

// Key returns the key's name, without the [Prefix] of a DB. For a hash entry or a
// field, it is the name of the hash.
func (k keyed) Key() string { return k.place.name() }

func (p place) name() string {
	if p.decl == nil {
		return ""
	}
	return p.root + p.decl.suffix
}

// failing returns the place with a reason, if there is one, to refuse operations.
//
//go:noinline
func (p place) failing(err error) place {
	if err != nil {
		p.err = cmp.Or(p.err, invalid("%w", err))
	}
	return p
}

func (p place) storage() storage {
	if p.decl == nil {
		return inKey
	}
	return p.decl.storage
}

// query is a read of one command.
//
//go:noinline
func query[T any](at place, cmd driver.Command, decode decoder[T]) (q Query[T]) {
	q.read.aim(&at, &cmd, decode)
	return q
}

// command is a write of one command.
//
//go:noinline
func command[T any](at place, cmd driver.Command, decode decoder[T]) (c Command[T]) {
	c.write.aim(&at, &cmd, decode).writes()
	return c
}

//go:noinline
func action(at place, cmd driver.Command) (a Action) {
	a.write.aim(&at, &cmd, nil).writes()
	return a
}

//go:noinline
func writing(at place, cmd driver.Command, decode decoding) (p plan) {
	p.aim(&at, &cmd, decode).writes()
	return p
}

// aim makes p one command. Plans are filled in place, because copying them would
// cost more than all else in building an operation.
func (p *plan) aim(at *place, cmd *driver.Command, decode decoding) *plan {
	if at.decl == nil {
		at = &nowhere
	}
	p.at, p.cmd, p.decode = *at, *cmd, decode
	return p
}

// writes completes the plan of a write. Unless it has an expiry, it gets the declared one.
//
//go:noinline
func (p *plan) writes() {
	decl, cmd := p.at.decl, &p.cmd
	if cmd.Expiry.Mode == driver.Natural && (cmd.Op.Grows() || decl.expiry.Mode == driver.Renew) {
		cmd.Expiry = decl.expiry
	}
	if decl.storage == inField && cmd.Op.Grows() && decl.entire {
		*p = ifCreated(p.at, *p)
	}
}

// nowhere is the place of a shape's zero value.
var nowhere = place{decl: &part{}, err: invalid("the zero value of a shape names no key")}

func (p place) orNowhere() place {
	if p.decl == nil {
		return nowhere
	}
	return p
}

// withKeys adds further keys to a plan of one command. Their names depend on the DB.
//
//go:noinline
func withKeys(p plan, others []place) plan {
	return plan{bare: true, build: func(s *step) result {
		located := p
		located.cmd.Extra = &driver.Extra{Keys: make([]string, len(others))}
		if p.cmd.Extra != nil {
			located.cmd.Range = p.cmd.Range
		}
		for i, other := range others {
			located.cmd.Keys[i] = s.locate(new(other.orNowhere()))
		}
		return located.deferred(s)
	}}
}

// Exists reports whether anything is stored. An empty collection does not exist.
func (k keyed) Exists() Query[bool] {
	p := k.place
	if p.storage() == inParts {
		return Query[bool]{read: p.acrossParts(driver.Exists, driver.HMGet, driver.BitCount)}
	}
	return query(p, p.exists(), asBool)
}

func (p place) exists() driver.Command {
	if p.storage() == inSlot {
		return p.onSlot(driver.BitCount)
	}
	return p.on(driver.Exists, driver.HExists)
}

// Delete removes what is stored, and reports whether there was anything. A large
// collection is freed in the background.
func (k keyed) Delete() Command[bool] {
	p := k.place
	switch p.storage() {
	case inParts:
		all := p.acrossParts(driver.Delete, driver.HDel, driver.ClearSlot)
		if p.decl.inner {
			all = sliding(p, all)
		}
		return Command[bool]{write: all}
	case inSlot:
		if p.decl.compact {
			return command(p, p.onSlot(driver.ClearSlot), asBool)
		}
		return onlyIf(k.Exists(), p.zeroSlot())
	case inField:
		return command(p, driver.Command{Op: driver.HDel, Args: []string{p.field}}, asBool)
	default:
		return command(p, driver.Command{Op: driver.Delete}, asBool)
	}
}

// MustExist stops its step with [ErrCheckFailed] unless something is stored.
func (k keyed) MustExist() Action { return k.place.mustExist(true) }

// MustNotExist stops its step with [ErrCheckFailed] if anything is stored.
func (k keyed) MustNotExist() Action { return k.place.mustExist(false) }

//go:noinline
func (p place) mustExist(want bool) Action {
	switch {
	case p.storage() != inParts:
		return require(p, presence(p.exists(), want))
	case p.decl.inner || len(p.decl.slots) > 0:
		return expect(p, keyed{p}.Exists(), func(found bool) bool { return found == want })
	}
	return requiring(func(s *step) {
		at, cmd := p.allParts(s, driver.Exists)
		s.require(&at, presence(cmd, want))
	})
}

// take reads a shape whole and deletes it.
//
//go:noinline
func take[T any](at place, get Query[T]) Command[T] {
	return Command[T]{write: followedBy(get.read, keyed{at}.Delete().write)}
}

// followedBy gives the result of p, and makes a write after it in the same step.
//
//go:noinline
func followedBy(p, write plan) plan {
	return plan{bare: true, build: func(s *step) result {
		defer s.nest()()
		out := p.deferred(s)
		write.join(s)
		return out
	}}
}
