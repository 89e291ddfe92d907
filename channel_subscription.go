package tyke

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/tyke-kv/tyke/internal/driver"
)

// ErrGap means that a [Subscription] may have missed messages at this point,
// because it fell too far behind or lost its connection. It is active again, so
// this is the time to reload whatever the messages keep up to date.
var ErrGap = errors.New("messages may have been missed")

// A SubscribeOption configures a [Subscription].
type SubscribeOption struct{ apply func(*backlog) }

// Backlog limits the unread messages that a subscription holds. The default is
// 65,536 messages and 32 MiB, allocated as needed. Past either limit the oldest
// give way to an [ErrGap]; the newest is kept whatever its size.
func Backlog(messages, bytes int) SubscribeOption {
	return SubscribeOption{func(b *backlog) { b.maxMessages, b.maxBytes = messages, bytes }}
}

// A Subscription receives messages, of type M, until it or its [DB] is closed.
// A slow one holds up nobody; see [Backlog]. It is safe for concurrent use, and
// gives each message to one caller.
type Subscription[M any] struct {
	source  source[M]
	db      *DB
	backlog backlog
	closed  chan none
	close   func()
}

// A source is the channels that a subscription listens to, named without the
// prefix of its DB.
type source[M any] struct {
	instance string
	name     string // for errors
	literals []string
	includes func(channel string) bool // it runs in the driver, so it calls no codec
	decode   func(driver.Message) (M, error)
}

func subscribe[M any](ctx context.Context, db *DB, from source[M], options []SubscribeOption) (*Subscription[M], error) {
	s := &Subscription[M]{source: from, db: db, closed: make(chan none)}
	s.backlog = backlog{maxMessages: 1 << 16, maxBytes: 32 << 20, filled: make(chan none, 1)}
	for _, o := range options {
		if o.apply != nil {
			o.apply(&s.backlog)
		}
	}
	cancel, err := s.start(ctx)
	if err != nil {
		return nil, blame(from.name, err)
	}
	s.close = sync.OnceFunc(func() {
		close(s.closed)
		cancel()
		s.backlog.discard()
	})
	return s, nil
}

func (s *Subscription[M]) start(ctx context.Context) (cancel func(), err error) {
	if s.backlog.maxMessages <= 0 || s.backlog.maxBytes <= 0 {
		return nil, invalid("the limits of a Backlog must be positive")
	}
	if n := len(s.db.prefix) + len(s.source.name); n > driver.MaxKey {
		return nil, fmt.Errorf("%w: %d bytes in a channel's name; the limit is %d", ErrTooLarge, n, driver.MaxKey)
	}
	route, err := s.db.enter(ctx, s.source.instance)
	if err != nil {
		return nil, err
	}
	prefix, literals := route.channel(s.db.prefix), slices.Clone(s.source.literals)
	literals[0] = prefix + literals[0]
	return route.driver.Subscribe(ctx, literals, func(m driver.Message) {
		if m.Channel = strings.TrimPrefix(m.Channel, prefix); m.Gap || s.source.includes(m.Channel) {
			s.backlog.push(m)
		}
	})
}

// Next waits for the next message. After [ErrGap], a [*DecodeError] or the end
// of ctx, the subscription goes on. Once it or its DB is closed, Next returns
// [ErrClosed], even if messages were unread.
func (s *Subscription[M]) Next(ctx context.Context) (M, error) {
	m, err := s.await(ctx)
	if err != nil {
		var zero M
		return zero, blame(s.source.name, err)
	}
	return s.open(m)
}

// All yields each message, or the [ErrGap] or [*DecodeError] in its place, and
// goes on. It ends when the subscription is closed. It also ends, with a last
// error, when ctx ends or the DB is closed. Leaving the loop closes nothing.
func (s *Subscription[M]) All(ctx context.Context) iter.Seq2[M, error] {
	return func(yield func(M, error) bool) {
		m, err := s.await(ctx)
		for ; err == nil; m, err = s.await(ctx) {
			if !yield(s.open(m)) {
				return
			}
		}
		if !errors.Is(err, errUnsubscribed) {
			var zero M
			yield(zero, blame(s.source.name, err))
		}
	}
}

// Close ends the subscription, and drops its unread messages. It does not wait
// for the server, which may count the subscriber for a moment longer.
func (s *Subscription[M]) Close() { s.close() }

// errUnsubscribed is an [ErrClosed] that does not speak of the database.
var errUnsubscribed error = unsubscribed{}

type unsubscribed struct{}

func (unsubscribed) Error() string { return "subscription is closed" }
func (unsubscribed) Unwrap() error { return ErrClosed }

func (s *Subscription[M]) await(ctx context.Context) (driver.Message, error) {
	for {
		if err := s.ended(ctx); err != nil {
			s.backlog.signal() // in case this caller took the signal from another
			return driver.Message{}, err
		}
		if m, ok := s.backlog.pop(); ok {
			return m, nil
		}
		select {
		case <-s.backlog.filled:
		case <-s.closed:
		case <-s.db.closed:
		case <-ctx.Done():
		}
	}
}

func (s *Subscription[M]) ended(ctx context.Context) error {
	select {
	case <-s.closed:
		return errUnsubscribed
	case <-s.db.closed:
		return ErrClosed
	default:
		return ctx.Err()
	}
}

func (s *Subscription[M]) open(m driver.Message) (M, error) {
	if m.Gap {
		var zero M
		return zero, blame(s.source.name, ErrGap)
	}
	return s.source.decode(m)
}

// A backlog is a bounded queue of messages that never makes its writer wait.
type backlog struct {
	maxMessages, maxBytes int
	filled                chan none // signals that pop may find something

	mu      sync.Mutex
	queue   []driver.Message
	bytes   int
	dropped bool // a gap precedes the queue
}

func (b *backlog) push(m driver.Message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.queue = append(b.queue, m)
	b.bytes += len(m.Channel) + len(m.Payload)
	for len(b.queue) > b.maxMessages || b.bytes > b.maxBytes && len(b.queue) > 1 {
		b.shift()
		b.dropped = true
	}
	b.signal()
}

// pop gives gaps that follow each other as one.
func (b *backlog) pop() (m driver.Message, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	m.Gap, b.dropped = b.dropped, false
	for len(b.queue) > 0 && b.queue[0].Gap {
		m = b.shift()
	}
	if ok = m.Gap; !ok && len(b.queue) > 0 {
		m, ok = b.shift(), true
	}
	if len(b.queue) > 0 {
		b.signal()
	}
	return m, ok
}

func (b *backlog) shift() driver.Message {
	m := b.queue[0]
	b.queue[0], b.queue = driver.Message{}, b.queue[1:]
	b.bytes -= len(m.Channel) + len(m.Payload)
	return m
}

func (b *backlog) discard() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.queue, b.bytes = nil, 0
}

func (b *backlog) signal() {
	select {
	case b.filled <- none{}:
	default:
	}
}
