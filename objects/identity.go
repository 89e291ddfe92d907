package objects

import (
	"errors"
	"time"

	"github.com/tyke-kv/tyke"
)

// An Identity makes the struct of shapes that embeds it an object. That struct is
// a [tyke.Composite], and has its methods: TTL, Touch, Persist and the
// rest. Handles are equal, with ==, if their table and id are.
type Identity[ID any] struct {
	composite
	created tyke.Value[bool] `tyke:"#"`
	table   tyke.Setting[link[ID]]
}

// composite is unexported, so that nobody can go round the methods that keep the shelf.
type composite = tyke.Composite

// A link leads from a handle to its table.
type link[ID any] struct{ *kind[ID] }

// Declare accepts one Identity in each declaration of this package.
func (l *link[ID]) Declare() error {
	if l.kind == nil || l.linked {
		return errors.New("an object needs objects.Define, and a field that refers to another must be a tyke.Value of it")
	}
	l.linked = true
	return nil
}

func (o Identity[ID]) identity() Identity[ID] { return o }

// ID returns the object's id, without I/O. That of a zero handle is zero.
func (o Identity[ID]) ID() (id ID) {
	if k := o.table.Get().kind; k != nil {
		id, _ = k.parse(o.Key())
	}
	return id
}

// Exists reports whether the object was created, and has neither been deleted nor
// expired since. A write to a field does not make an object exist, so one that comes
// too late revives nothing.
func (o Identity[ID]) Exists() tyke.Query[bool] { return o.created.Exists() }

// MustExist stops its step with [tyke.ErrCheckFailed] unless the object exists. The
// step's writes then leave nothing under the id of a deleted or expired one.
func (o Identity[ID]) MustExist() tyke.Action { return o.created.MustExist() }

// MustNotExist stops its step with [tyke.ErrCheckFailed] if the object exists.
func (o Identity[ID]) MustNotExist() tyke.Action { return o.created.MustNotExist() }

// HasData reports whether anything is stored under the id, created or not.
func (o Identity[ID]) HasData() tyke.Query[bool] { return o.composite.Exists() }

// Delete removes all of the object's parts, and reports whether it had any.
// References to it stay as they are.
func (o Identity[ID]) Delete() tyke.Command[bool] {
	return followedBy(o.composite.Delete(), o.entry().remove())
}

// Expire makes the whole object expire after d, and reports whether it has any part.
// The table needs a TTL, or [Expirable].
func (o Identity[ID]) Expire(d time.Duration) tyke.Command[bool] {
	return followedBy(o.composite.Expire(d), o.entry().lookAgain())
}

// ExpireAt is Expire with a deadline. One that has passed deletes the object.
func (o Identity[ID]) ExpireAt(t time.Time) tyke.Command[bool] {
	return followedBy(o.composite.ExpireAt(t), o.entry().lookAgain())
}

// entry returns the object's place on its shelf. A zero handle has a zero shelf,
// whose operations are refused.
func (o Identity[ID]) entry() entry {
	k := o.table.Get().kind
	if k == nil {
		return entry{}
	}
	id, shelf := k.parse(o.Key())
	return entry{shelf, k.config, k.member(id)}
}

func followedBy(c tyke.Command[bool], op tyke.Op) tyke.Command[bool] {
	return tyke.Collect(func(result *bool) []tyke.Op { return []tyke.Op{c.Into(result), op} })
}
