package tyke

import (
	"context"
	"errors"
	"strconv"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A Channel carries messages to whoever is subscribed at that moment, in any
// process. It stores nothing, so it has no Exists, Delete or expiry.
//
// Like keys, channels are kept apart by a [Prefix] and by a Redis database number.
// Only those of database 0 have the names that other programs know.
type Channel[T any] struct {
	at   place
	kind *kind[T]
}

func (c *Channel[T]) declare(p *part) *place {
	if p.expirable && !p.inner {
		p.fail(errors.New("a channel stores nothing, so it cannot expire"))
	}
	c.kind = newKind(valueCodec[T](p))
	return &c.at
}

func (c Channel[T]) handle() place { return c.at }

// Key returns the channel's name, without the [Prefix] of a DB.
func (c Channel[T]) Key() string { return c.at.name() }

// Publish sends message to the present subscribers, if any. As a part of a step,
// it does so only if the step commits. A channel belongs to no Cluster slot.
func (c Channel[T]) Publish(message T) Action {
	text, err := c.kind.encode(message)
	// Not action, which would add the expiry of a composite around the channel.
	return Action{plan{at: c.at.orNowhere().failing(err), cmd: driver.Command{Op: driver.Publish, Value: text}}}
}

// Subscribers counts the subscriptions to this channel, leaving out those to its
// whole family. On Redis, another [DB] counts once however many it has, and a
// Cluster costs a request per node, and gives [ErrUnavailable] if one does not answer.
func (c Channel[T]) Subscribers() Query[int] {
	return query(c.at, driver.Command{Op: driver.Subscribers}, asInt)
}

// Subscribe returns once the subscription is active: it gets what is published
// from then on, until it is closed. ctx bounds only the subscribing.
func (c Channel[T]) Subscribe(ctx context.Context, db *DB, options ...SubscribeOption) (*Subscription[T], error) {
	at := c.at.orNowhere()
	name := at.name()
	if at.err != nil {
		return nil, blame(name, at.err)
	}
	return subscribe(ctx, db, source[T]{
		instance: at.decl.instance,
		name:     name,
		literals: []string{name},
		includes: func(string) bool { return true },
		decode:   c.decode,
	}, options)
}

func (c Channel[T]) decode(m driver.Message) (T, error) {
	v, err := c.kind.decode(m.Payload, nil)
	if err != nil {
		var zero T
		return zero, blame(m.Channel, err)
	}
	return v, nil
}

// A Message is a value that was published on one channel of a family.
type Message[P, T any] struct {
	Params P // of the channel
	Value  T
}

// SubscribeAll subscribes to every channel of a family, as [Channel.Subscribe]
// does to one. While it lasts, the server matches each message that anyone
// publishes against one more pattern.
func SubscribeAll[A, T any](ctx context.Context, db *DB, f Family[A, Channel[T]], options ...SubscribeOption) (*Subscription[Message[A, T]], error) {
	return subscribe(ctx, db, familySource(f.index(), f), options)
}

// SubscribeAll2 is [SubscribeAll] for a [Family2].
func SubscribeAll2[A, B, T any](ctx context.Context, db *DB, f Family2[A, B, Channel[T]], options ...SubscribeOption) (*Subscription[Message[Params2[A, B], T]], error) {
	return subscribe(ctx, db, familySource(f.index(), func(p Params2[A, B]) Channel[T] { return f(p.A, p.B) }), options)
}

// SubscribeAll3 is [SubscribeAll] for a [Family3].
func SubscribeAll3[A, B, C, T any](ctx context.Context, db *DB, f Family3[A, B, C, Channel[T]], options ...SubscribeOption) (*Subscription[Message[Params3[A, B, C], T]], error) {
	return subscribe(ctx, db, familySource(f.index(), func(p Params3[A, B, C]) Channel[T] { return f(p.A, p.B, p.C) }), options)
}

func familySource[P, T any](x index[P], channel func(P) Channel[T]) source[Message[P, T]] {
	d := x.whole()
	return source[Message[P, T]]{
		instance: d.instance,
		name:     d.pattern.String(),
		literals: d.pattern.Literals(),
		// The literals also fit longer names, of other families and prefixes.
		includes: func(name string) bool {
			_, err := d.pattern.Match(name)
			return err == nil
		},
		decode: func(m driver.Message) (Message[P, T], error) {
			params, err := x.parse(m.Channel)
			if err != nil {
				return Message[P, T]{}, blame(m.Channel, undecodable(m.Payload, nil, errors.Unwrap(err)))
			}
			v, err := channel(params).decode(m)
			return Message[P, T]{params, v}, err
		},
	}
}

// channel returns the server's name for a channel. Redis has one set of channels
// for all its databases, so those of any but the first are marked.
func (r *route) channel(name string) string {
	if r == nil || r.database == 0 {
		return name
	}
	return "__db" + strconv.Itoa(r.database) + "__:" + name
}
