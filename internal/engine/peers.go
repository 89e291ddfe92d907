package engine

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

// An engine tells the other processes on its store what it listens to by
// leases, which lapse if it dies. A watch marks its key's head, so a writer
// learns at no cost whether to send a notice. A channel's subscriber counts are
// a hash with a field for each engine.
const (
	leaseTime  = 10 * time.Second
	renewAfter = leaseTime / 2
	leaveTime  = time.Second // how long Close tries to give its leases back
)

// The first byte of a notice.
const (
	messageNotice = 'm' // then the channel as a text, and the payload
	writeNotice   = 'w' // then the key's name
)

type peers struct {
	engine *Engine
	store  store.Shared
	id     string

	starting chan struct{} // a lock on stop, which a context can give up on
	stop     func()        // set once the store is listened to

	mu      sync.Mutex
	leases  map[interest]time.Time // when each was renewed; zero if it is out of date
	changed chan struct{}
}

func newPeers(e *Engine, s store.Shared) *peers {
	return &peers{
		engine: e, store: s, id: rand.Text(), leases: map[interest]time.Time{},
		starting: make(chan struct{}, 1), changed: make(chan struct{}, 1),
	}
}

// join makes a listener that is in the hub hear other processes too.
func (p *peers) join(ctx context.Context, in interest, remove func()) (cancel func(), err error) {
	ctx, release := p.engine.bind(ctx)
	defer release()
	hub := &p.engine.hub
	cancel = func() {
		if remove(); in.kind == &hub.channels {
			p.record(time.Time{}, in)
			signal(p.changed)
		}
	}
	err = p.startListening(ctx)
	if err == nil && (in.kind == &hub.channels || in.kind == &hub.watches && !p.holds(in)) {
		err = p.renew(ctx, in)
	}
	// Waiters and subscribers must still be able to drain a full store.
	if err != nil && !errors.Is(err, driver.ErrFull) {
		cancel()
		return nil, err
	}
	return cancel, nil
}

func (p *peers) startListening(ctx context.Context) (err error) {
	select {
	case p.starting <- struct{}{}:
		defer func() { <-p.starting }()
	case <-ctx.Done():
		return p.engine.translate(ctx.Err())
	}
	if err = p.engine.life.Err(); err == nil && p.stop == nil {
		p.stop, err = p.store.Listen(ctx, p.receive, p.engine.hub.gap)
	}
	return p.engine.translate(err)
}

func (p *peers) receive(notice string) {
	switch {
	case notice == "":
	case notice[0] == writeNotice:
		p.engine.hub.wake(notice[1:])
	case notice[0] == messageNotice:
		fields := parser{rest: notice[1:]}
		if channel := fields.text(); !fields.failed {
			p.engine.hub.deliver(driver.Message{Channel: channel, Payload: fields.rest})
		}
	}
}

// notify adds the batch's notices. Messages reach this process's subscribers by
// way of the store too, so that all processes see one order.
func (t *txn) notify() {
	for _, m := range t.messages {
		t.batch.Notices = append(t.batch.Notices, string(appendText([]byte{messageNotice}, m.Channel))+m.Payload)
	}
	t.messages = t.messages[:0]
	for _, e := range t.entries {
		if t.chore == nil && e.modified && e.watched != 0 {
			t.batch.Notices = append(t.batch.Notices, string(writeNotice)+e.name)
		}
	}
}

// nameChannels makes entries for the channels whose subscribers a step counts.
func (t *txn) nameChannels(step *driver.Step) {
	name := func(c *driver.Command) {
		if c.Op == driver.Subscribers {
			t.named(channelName(c.Key))
		}
	}
	for i := range step.Checks {
		name(&step.Checks[i].Command)
	}
	for i := range step.Commands {
		name(&step.Commands[i])
	}
}

// subscribers counts a channel's subscriptions in other engines.
func (p *peers) subscribers(channel *entry) (total int64) {
	for _, m := range channel.members() {
		if m.Key != p.id {
			total += leasedCount(m.Value, channel.txn.millis())
		}
	}
	return total
}

func leasedCount(lease string, now int64) int64 {
	fields := parser{rest: lease}
	if until := int64(fields.number(math.MaxInt64)); until <= now {
		return 0
	}
	return int64(fields.number(math.MaxInt32))
}

func (p *peers) holds(in interest) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.leases[in]) < renewAfter
}

func (p *peers) record(renewed time.Time, interests ...interest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, in := range interests {
		p.leases[in] = renewed
	}
}

// renew writes leases that match the hub, and schedules their next renewal.
func (p *peers) renew(ctx context.Context, interests ...interest) error {
	if len(interests) == 0 {
		return nil
	}
	hub, started := &p.engine.hub, time.Now()
	names, counts := make([]string, len(interests)), make([]int64, len(interests))
	for i, in := range interests {
		if names[i] = in.name; in.kind == &hub.channels {
			names[i] = channelName(in.name)
		}
	}
	err := p.engine.maintain(ctx, names, func(t *txn) {
		until := t.millis() + leaseTime.Milliseconds()
		for i, in := range interests {
			e := t.named(names[i])
			if counts[i] = hub.count(in.kind, in.name); in.kind == &hub.channels {
				p.leaseChannel(e, counts[i], until)
			} else {
				e.modify()
				e.watched = until
			}
		}
	})

	p.mu.Lock()
	defer p.mu.Unlock()
	for i, in := range interests {
		switch count := hub.count(in.kind, in.name); {
		case err != nil, in.kind == &hub.channels && count != counts[i]:
			p.leases[in] = time.Time{}
		case in.kind == &hub.channels && count == 0:
			delete(p.leases, in)
		default:
			p.leases[in] = started
		}
	}
	return err
}

func (p *peers) leaseChannel(e *entry, count, until int64) {
	for _, m := range e.members() {
		if m.Key == p.id || leasedCount(m.Value, e.txn.millis()) == 0 {
			e.removeMember(m.Key, m.Value)
		}
	}
	if count > 0 {
		lease := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(until)), uint64(count))
		e.setMember(driver.HashType, p.id, string(lease))
		e.setDeadline(until)
	}
	e.clearIfEmpty()
}

// olderThan returns the leases to renew, and forgets those of ended watches.
func (p *peers) olderThan(age time.Duration) (interests []interest) {
	hub := &p.engine.hub
	p.mu.Lock()
	defer p.mu.Unlock()
	for in, renewed := range p.leases {
		switch {
		case time.Since(renewed) < age:
		case in.kind == &hub.watches && hub.count(in.kind, in.name) == 0:
			delete(p.leases, in)
		default:
			interests = append(interests, in)
		}
	}
	return interests
}

func (p *peers) keepLeases() {
	for sleep(p.engine.life, time.Second, p.changed) {
		_ = p.renew(p.engine.life, p.olderThan(renewAfter)...) // what fails stays due
	}
}

// leave stops listening, and takes the closed hub's subscriptions off the counts.
func (p *peers) leave() {
	p.starting <- struct{}{}
	defer func() { <-p.starting }()
	if p.stop != nil {
		p.stop()
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTime)
	defer cancel()
	_ = p.renew(ctx, p.olderThan(0)...) // or else they lapse
}
