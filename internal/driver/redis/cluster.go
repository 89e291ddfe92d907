package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/driver/redis/listen"
)

const (
	// reloadGap is the least time between two loads of the slot map, and how long
	// a load waits for one node before it also asks the next.
	reloadGap = 100 * time.Millisecond

	// askTimeout bounds a question to the Cluster, which a caller's own client
	// might retry for ever.
	askTimeout = 8 * time.Second
)

var errNoOwner = errors.New("no node serves the slot")

// A cluster sends each step to the node of its slot, and follows redirections
// itself. rueidis supplies the connections, but routes no write: it would
// send a whole MULTI again, and make every node wait for the slowest.
type cluster struct {
	driver *Driver
	owners [driver.Slots]atomic.Pointer[node]
	stale  chan struct{}
	stop   context.CancelFunc

	mu    sync.Mutex
	nodes map[string]*node
}

func newCluster(d *Driver) *cluster {
	ctx, stop := context.WithCancel(context.Background())
	c := &cluster{driver: d, stale: make(chan struct{}, 1), stop: stop, nodes: map[string]*node{}}
	d.tasks.Go(func() { c.maintain(ctx) })
	return c
}

func (c *cluster) close() {
	c.stop()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.nodes {
		n.queue.close()
	}
}

func (c *cluster) node(addr string) *node {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.nodes[addr]
	if n == nil {
		n = newNode(c.driver, addr)
		if c.nodes[addr] = n; c.driver.closed.Load() {
			n.queue.close()
		}
	}
	return n
}

// target returns the node that a redirection from another names, perhaps by its port alone.
func (c *cluster) target(to redirection, from *node) *node {
	colon := strings.LastIndexByte(to.addr, ':')
	host := strings.Trim(to.addr[:max(colon, 0)], "[]")
	if host == "" && from != nil {
		host, _, _ = net.SplitHostPort(from.addr)
	}
	return c.node(net.JoinHostPort(host, to.addr[colon+1:]))
}

// A leg is the way of some of a call's steps.
type leg struct {
	node   *node
	asking bool
}

// route returns where a step goes next. If it failed before, that may tell.
func (c *cluster) route(s *driver.Step, slot uint16) leg {
	owner := c.owners[slot].Load()
	to, redirected := errors.AsType[redirection](s.Err)
	if redirected && to.ask {
		return leg{c.target(to, owner), true}
	}
	if redirected {
		owner = c.target(to, owner)
		c.owners[slot].Store(owner)
	}
	if owner == nil || errors.Is(s.Err, driver.ErrUnavailable) && !errors.Is(s.Err, errUnclear) && !errors.Is(s.Err, errMigrating) {
		c.reloadSoon()
	}
	return leg{node: owner}
}

func (l leg) submit(ctx context.Context, steps []*driver.Step, again bool) error {
	for _, s := range steps {
		if again {
			forget(s)
		}
		if l.node == nil {
			s.Err = transient{error: unavailable(errNoOwner)}
		}
	}
	if l.node == nil {
		return nil
	}
	return l.node.queue.submit(ctx, steps, manner{careful: again, asking: l.asking})
}

// dispatch sends the steps to all their nodes at once.
func (c *cluster) dispatch(ctx context.Context, steps []*driver.Step, again bool) error {
	if len(steps) == 1 {
		return c.route(steps[0], driver.Slot(routingKey(steps[0]))).submit(ctx, steps, again)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.driver.closed.Load() {
		return driver.ErrClosed
	}
	var sending sync.WaitGroup
	var failure atomic.Pointer[error]
	for l, share := range c.split(steps) {
		sending.Go(func() {
			if err := l.submit(ctx, share, again); err != nil {
				failure.Store(&err)
			}
		})
	}
	if sending.Wait(); failure.Load() != nil {
		return interrupted(steps, *failure.Load())
	}
	return nil
}

// split divides steps by leg. Those of one slot become neighbours, and keep their order.
func (c *cluster) split(steps []*driver.Step) map[leg][]*driver.Step {
	type slotted struct {
		*driver.Step
		slot uint16
	}
	sorted := make([]slotted, len(steps))
	for i, s := range steps {
		sorted[i] = slotted{s, driver.Slot(routingKey(s))}
	}
	slices.SortStableFunc(sorted, func(a, b slotted) int { return cmp.Compare(a.slot, b.slot) })
	shares := map[leg][]*driver.Step{}
	var l leg
	for i, s := range sorted {
		// Once a step goes to the owner, none of its slot may overtake it elsewhere.
		if i == 0 || s.slot != sorted[i-1].slot || l.asking {
			l = c.route(s.Step, s.slot)
		}
		shares[l] = append(shares[l], s.Step)
	}
	return shares
}

func (c *cluster) reloadSoon() {
	select {
	case c.stale <- struct{}{}:
	default:
	}
}

func (c *cluster) maintain(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.stale:
			_, _ = c.load(ctx) // the next failure asks again
		}
		select {
		case <-ctx.Done():
		case <-time.After(reloadGap):
		}
	}
}

// load reads the slot map from the first node that answers, and returns that node's client.
func (c *cluster) load(ctx context.Context) (rueidis.Client, error) {
	type answer struct {
		from   rueidis.Client
		ranges []listen.SlotRange
		err    error
	}
	ctx, cancel := bounded(ctx)
	defer cancel()
	clients := c.driver.client.Nodes()
	addrs := slices.Collect(maps.Keys(clients))
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })

	answers, last := make(chan answer, len(addrs)), answer{err: rueidis.ErrNoAddr}
	for asked, failed := 0, 0; failed < len(addrs); {
		if asked < len(addrs) {
			addr := addrs[asked]
			asked++
			c.driver.tasks.Go(func() {
				ranges, err := listen.AskSlots(ctx, clients[addr], addr)
				answers <- answer{clients[addr], ranges, err}
			})
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(reloadGap):
		case last = <-answers:
			if last.err == nil {
				c.eachOwner(last.ranges, func(slot int, n *node) { c.owners[slot].Store(n) })
				return last.from, nil
			}
			failed++
		}
	}
	return nil, fmt.Errorf("CLUSTER SLOTS: %w", last.err)
}

func (c *cluster) eachOwner(ranges []listen.SlotRange, f func(slot int, owner *node)) {
	for _, r := range ranges {
		n := c.node(r.Addr)
		for slot := r.First; slot <= r.Last; slot++ {
			f(int(slot), n)
		}
	}
}

// bounded ends a context after askTimeout. It sets no deadline, with which
// rueidis would not notice a cancellation.
func bounded(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(askTimeout, func() { cancel(context.DeadlineExceeded) })
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}

// introduce returns rueidis's client for a node. rueidis learns of a new one by
// being redirected to it, with a read of one of its keys.
func (c *cluster) introduce(ctx context.Context, addr, key string) (rueidis.Client, error) {
	all := c.driver.client
	if all.Nodes()[addr] == nil {
		ctx, cancel := bounded(ctx)
		defer cancel()
		all.Do(ctx, all.B().Exists().Key(key).Build())
	}
	if client := all.Nodes()[addr]; client != nil {
		return client, nil
	}
	return nil, fmt.Errorf("%s is not a known node", addr)
}

// slotTags holds a hash tag for each slot.
var slotTags = sync.OnceValue(func() *[driver.Slots]int32 {
	var tags [driver.Slots]int32
	for tag, found := int32(1), 0; found < len(tags); tag++ {
		if slot := driver.Slot(strconv.Itoa(int(tag))); tags[slot] == 0 {
			tags[slot] = tag
			found++
		}
	}
	return &tags
})

// unusedKey returns a key in a slot that no schema makes. If it can, it starts
// with like, so that an ACL's pattern covers it.
func unusedKey(like string, slot uint16) string {
	key := "\x00{" + strconv.Itoa(int(slotTags()[slot])) + "}"
	if driver.Slot(like+key) == slot {
		return like + key
	}
	return key
}
