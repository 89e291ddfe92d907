package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tyke-kv/tyke/internal/driver"
)

// The hub holds this process's subscriptions and watches. It calls them with
// its lock held, so none is called after it is cancelled.
type hub struct {
	mu       sync.Mutex
	channels listeners // by name
	patterns listeners // by first literal
	watches  listeners // by the key's name
	watching atomic.Int64
	closed   bool
}

type listener struct {
	literals []string
	deliver  func(driver.Message)
}

type listeners map[string]map[*listener]struct{}

func (h *hub) add(to *listeners, name string, l *listener) (remove func(), err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return nil, driver.ErrClosed
	}
	if *to == nil {
		*to = listeners{}
	}
	if (*to)[name] == nil {
		(*to)[name] = map[*listener]struct{}{}
	}
	(*to)[name][l] = struct{}{}
	h.watching.Store(int64(len(h.watches)))
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if delete((*to)[name], l); len((*to)[name]) == 0 {
			delete(*to, name)
		}
		h.watching.Store(int64(len(h.watches)))
	}, nil
}

func (h *hub) count(in *listeners, name string) int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return int64(len((*in)[name]))
}

func (h *hub) deliver(m driver.Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for l := range h.channels[m.Channel] {
		l.deliver(m)
	}
	for _, family := range h.patterns {
		for l := range family {
			if matches(m.Channel, l.literals) {
				l.deliver(m)
			}
		}
	}
}

func (h *hub) wake(name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for l := range h.watches[name] {
		l.deliver(driver.Message{})
	}
}

func (h *hub) wakeModified(entries []*entry) {
	if h.watching.Load() == 0 {
		return
	}
	for _, e := range entries {
		if e.modified {
			h.wake(e.name)
		}
	}
}

// gap tells every listener that it may have missed something.
func (h *hub) gap() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, all := range [...]listeners{h.channels, h.patterns, h.watches} {
		all.gap()
	}
}

func (all listeners) gap() {
	for _, named := range all {
		for l := range named {
			l.deliver(driver.Message{Gap: true})
		}
	}
}

// close wakes those who watch, so that they find the engine closed.
func (h *hub) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.watches.gap()
	h.closed, h.channels, h.patterns, h.watches = true, nil, nil, nil
}

// Subscribe implements [driver.Driver].
func (e *Engine) Subscribe(ctx context.Context, literals []string, deliver func(driver.Message)) (cancel func(), err error) {
	l := &listener{literals, deliver}
	if len(literals) > 1 {
		return e.listen(ctx, interest{&e.hub.patterns, literals[0]}, l)
	}
	return e.listen(ctx, interest{&e.hub.channels, literals[0]}, l)
}

// Watch implements [driver.Driver].
func (e *Engine) Watch(ctx context.Context, key string, wake func()) (cancel func(), err error) {
	return e.listen(ctx, interest{&e.hub.watches, nameOf(key)}, &listener{[]string{key}, func(driver.Message) { wake() }})
}

// An interest is a place in the hub.
type interest struct {
	kind *listeners
	name string
}

func (e *Engine) listen(ctx context.Context, in interest, l *listener) (cancel func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	cancel, err = e.hub.add(in.kind, in.name, l)
	if err != nil || e.peers == nil {
		return cancel, err
	}
	return e.peers.join(ctx, in, cancel)
}

func (c *call) publish() {
	c.txn.messages = append(c.txn.messages, driver.Message{Channel: c.Key, Payload: c.Value})
}

func (c *call) subscribers() {
	e := c.txn.engine
	if c.reply.Int = e.hub.count(&e.hub.channels, c.Key); e.peers != nil {
		c.reply.Int += e.peers.subscribers(c.txn.named(channelName(c.Key)))
	}
}
