package tyke

import (
	"cmp"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A place is where a shape is stored. Every shape embeds one, and so has its methods.
type place struct {
	decl  *part
	root  string // the declaration's pattern, filled in
	field string // within a hash
	err   error  // why no operation on it can run
}

func (p place) handle() place { return p }

// Key returns the key's name, without the [Prefix] of a DB. For a hash entry or a
// field, it is the name of the hash.
func (p place) Key() string {
	if p.decl == nil {
		return ""
	}
	return p.root + p.decl.suffix
}

// failing returns the place with a reason, if there is one, to refuse operations.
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
func query[T any](at place, cmd driver.Command, decode decoder[T]) Query[T] {
	return Query[T]{plan[T]{at: at.orNowhere(), cmd: cmd, decode: decode}}
}

// command is a write of one command. Unless cmd has an expiry, it gets the declared one.
func command[T any](at place, cmd driver.Command, decode decoder[T]) Command[T] {
	at = at.orNowhere()
	if declared := at.decl.expiry; cmd.Expiry.Mode == driver.Natural && (cmd.Op.Grows() || declared.Mode == driver.Renew) {
		cmd.Expiry = declared
	}
	return Command[T]{plan[T]{at: at, cmd: cmd, decode: decode}}
}

func action(at place, cmd driver.Command) Action { return Action(command[none](at, cmd, nil)) }

// nowhere is the place of a shape's zero value.
var nowhere = place{decl: &part{}, err: invalid("the zero value of a shape names no key")}

func (p place) orNowhere() place {
	if p.decl == nil {
		return nowhere
	}
	return p
}

// withKeys adds further keys to a plan of one command. Their names depend on the DB.
func withKeys[T any](p plan[T], others []place) plan[T] {
	return plan[T]{build: func(s *step) func() (T, error) {
		located := p
		located.cmd.Extra = &driver.Extra{Keys: make([]string, len(others))}
		if p.cmd.Extra != nil {
			located.cmd.Range = p.cmd.Range
		}
		for i, other := range others {
			located.cmd.Keys[i] = s.locate(new(other.orNowhere()))
		}
		out := located.add(s)
		return func() (T, error) { return out.get(s) }
	}}
}

// Exists reports whether anything is stored. An empty collection does not exist.
func (p place) Exists() Query[bool] {
	switch p.storage() {
	case inParts:
		return Query[bool]{p.acrossParts(driver.Exists, driver.HMGet)}
	case inSlot:
		return p.slotExists()
	default:
		return query(p, p.exists(), asBool)
	}
}

func (p place) exists() driver.Command {
	if p.storage() == inField {
		return driver.Command{Op: driver.HExists, Field: p.field}
	}
	return driver.Command{Op: driver.Exists}
}

// Delete removes what is stored, and reports whether there was anything. A large
// collection is freed in the background.
func (p place) Delete() Command[bool] {
	switch p.storage() {
	case inParts:
		all := p.acrossParts(driver.Delete, driver.HDel)
		if p.decl.inner {
			return sliding(p, all)
		}
		return Command[bool]{all}
	case inSlot:
		return onlyIf(p.slotExists(), p.zeroSlot())
	case inField:
		return command(p, driver.Command{Op: driver.HDel, Args: []string{p.field}}, asBool)
	default:
		return command(p, driver.Command{Op: driver.Delete}, asBool)
	}
}

// MustExist stops its step with [ErrCheckFailed] unless something is stored.
func (p place) MustExist() Action { return p.mustExist(true) }

// MustNotExist stops its step with [ErrCheckFailed] if anything is stored.
func (p place) MustNotExist() Action { return p.mustExist(false) }

func (p place) mustExist(want bool) Action {
	switch {
	case p.storage() == inKey || p.storage() == inField:
		return require(p, presence(p.exists(), want))
	case p.decl.inner:
		return expect(p, p.Exists(), func(found bool) bool { return found == want })
	}
	return requiring(func(s *step) {
		at, cmd := p.allParts(s, driver.Exists)
		s.require(&at, presence(cmd, want))
	})
}

// take reads a shape whole and deletes it.
func take[T any](at place, get Query[T]) Command[T] { return followedBy(get.read, at.Delete()) }

// followedBy gives the result of p, and makes a write after it in the same step.
func followedBy[T any](p plan[T], write Op) Command[T] {
	return Command[T]{plan[T]{build: func(s *step) func() (T, error) {
		defer s.nest()()
		out := p.add(s)
		write.join(s)
		return func() (T, error) { return out.get(s) }
	}}}
}
