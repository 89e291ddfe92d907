package listen

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
)

const (
	subscribeTimeout = 10 * time.Second
	minBackoff       = 10 * time.Millisecond
	maxBackoff       = time.Second
)

// Subscribe is [driver.Driver.Subscribe]. Subscribers to the same literals
// share one subscription on the server.
//
// When messages may have been missed, the Listener subscribes again, for as
// long as that takes, and delivers a Gap once it has, ahead of any new message.
// deliver may be called before Subscribe returns, and once more after cancel.
func (l *Listener) Subscribe(ctx context.Context, literals []string, deliver func(driver.Message)) (cancel func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t := topic{name: Glob(literals), pattern: true}
	if len(literals) == 1 {
		t = topic{name: literals[0]}
	}
	s := &subscriber{deliver: deliver, ready: make(chan error, 1)}
	l.channels.add(t, s)
	cancel = func() { l.channels.remove(t, s) }

	select {
	case err = <-s.ready:
	case <-ctx.Done():
		err = ctx.Err()
	case <-l.ctx.Done():
	case <-time.After(subscribeTimeout):
		err = unavailable(fmt.Errorf("no subscription within %v", subscribeTimeout))
	}
	if l.ctx.Err() != nil {
		err = driver.ErrClosed
	}
	if err != nil {
		cancel()
		return nil, err
	}
	return cancel, nil
}

// Subscribers counts the subscriptions to exactly this channel: each of this
// Listener's, and one for every other connection that has any, since that is
// all the server knows. Subscriptions by pattern are left out.
//
// It asks every node of a Cluster, and fails if one does not answer.
func (l *Listener) Subscribers(ctx context.Context, channel string) (int64, error) {
	if l.ctx.Err() != nil {
		return 0, driver.ErrClosed
	}
	nodes := slices.Collect(maps.Values(l.nodes()))
	if len(nodes) == 0 {
		return 0, unavailable(rueidis.ErrNoAddr)
	}
	results := make([]rueidis.RedisResult, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() { results[i] = node.Do(ctx, node.B().PubsubNumsub().Channel(channel).Build()) })
	}
	asking.Wait()

	var total int64
	for _, res := range results {
		if err := refusal(res); err != nil {
			return 0, fmt.Errorf("PUBSUB NUMSUB: %w", err)
		}
		counts, err := res.AsIntMap()
		if err != nil {
			if ctx.Err() != nil {
				return 0, ctx.Err()
			}
			l.reloadNodes(ctx)
			return 0, unavailable(err)
		}
		total += counts[channel]
	}
	return total + l.channels.sharing(topic{name: channel}), nil
}

// A topic is what the server subscribes to: a channel or a pattern.
type topic struct {
	name    string
	pattern bool
}

type subscriber struct {
	deliver func(driver.Message)
	ready   chan error // receives the outcome of Subscribe
}

// A feed is one subscription on the server, and those who share it.
type feed struct {
	on      *receiver // the session on which the server confirmed it
	waiting map[*subscriber]struct{}
	active  map[*subscriber]struct{}
}

func (f *feed) unused() bool { return len(f.waiting)+len(f.active) == 0 }

// settle ends the wait of the feed's new subscribers.
func (f *feed) settle(err error) {
	for s := range f.waiting {
		s.ready <- err
		if err == nil {
			f.active[s] = struct{}{}
		}
	}
	clear(f.waiting)
}

// channels holds the subscriptions that are wanted. One goroutine makes the
// server agree, so SUBSCRIBE and UNSUBSCRIBE cannot overtake each other.
type channels struct {
	l       *Listener
	start   sync.Once
	changed chan struct{}

	mu      sync.Mutex
	feeds   map[topic]*feed
	dirty   map[topic]struct{} // the server may not agree on these
	current *receiver          // nil while there is no connection
}

func (c *channels) init(l *Listener) {
	c.l = l
	c.changed = make(chan struct{}, 1)
	c.feeds = map[topic]*feed{}
	c.dirty = map[topic]struct{}{}
}

func (c *channels) add(t topic, s *subscriber) {
	c.start.Do(func() { c.l.spawn(c.maintain) })
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.feeds[t]
	if f == nil {
		f = &feed{waiting: map[*subscriber]struct{}{}, active: map[*subscriber]struct{}{}}
		c.feeds[t] = f
	}
	f.waiting[s] = struct{}{}
	if c.confirmed(f) {
		f.settle(nil)
	} else {
		c.touch(t)
	}
}

func (c *channels) remove(t topic, s *subscriber) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.feeds[t]
	if f == nil {
		return
	}
	delete(f.waiting, s)
	delete(f.active, s)
	if f.unused() {
		c.touch(t)
	}
}

// sharing returns how many subscribers to t the server does not count.
func (c *channels) sharing(t topic) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f := c.feeds[t]; f != nil && c.confirmed(f) {
		return max(int64(len(f.active))-1, 0)
	}
	return 0
}

func (c *channels) confirmed(f *feed) bool { return f.on != nil && f.on == c.current }

func (c *channels) touch(t topic) {
	c.dirty[t] = struct{}{}
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// maintain keeps a connection while there are subscribers.
func (c *channels) maintain() {
	backoff := minBackoff
	for {
		var retry <-chan time.Time
		if c.wanted() {
			began := time.Now()
			c.connect()
			if time.Since(began) > maxBackoff {
				backoff = minBackoff
			}
			retry = time.After(backoff/2 + rand.N(backoff/2))
			backoff = min(2*backoff, maxBackoff)
		}
		select {
		case <-c.l.ctx.Done():
			return
		case <-c.changed:
		case <-retry:
		}
	}
}

// wanted drops the unused feeds, and reports whether any are left. It is for
// use between connections.
func (c *channels) wanted() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.feeds, func(_ topic, f *feed) bool { return f.unused() })
	clear(c.dirty)
	return len(c.feeds) > 0
}

// connect serves the subscriptions from one node until it is lost. Any will do,
// since a Cluster sends each message to all. If none can be reached, those who
// are waiting fail.
func (c *channels) connect() {
	addrs := slices.Collect(maps.Keys(c.l.nodes()))
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	err := rueidis.ErrNoAddr
	for _, addr := range addrs {
		r := &receiver{channels: c}
		if err = c.l.serve(addr, r); r.connected || c.l.ctx.Err() != nil {
			return
		}
	}
	c.mu.Lock()
	for _, f := range c.feeds {
		f.settle(unavailable(err))
	}
	c.mu.Unlock()
	c.l.reloadNodes(c.l.ctx)
}

// reloadNodes prompts a Cluster's client, which reloads its list of nodes when a
// request for a slot fails.
func (l *Listener) reloadNodes(ctx context.Context) {
	if l.cluster {
		l.client.Do(ctx, l.client.B().Ping().Build().SetSlot(""))
	}
}
