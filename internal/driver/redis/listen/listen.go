// Package listen receives what Redis pushes: the messages of channels, and the
// news that a key was written.
//
// It borrows dedicated connections from a rueidis client on first use: one for
// all subscriptions, and one per node for all watches. The client's shared
// connections carry none of that traffic.
package listen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/internal/driver/redis/dial"
)

const (
	// How often a connection checks that the client still uses its node. This
	// costs no round trip.
	nodeCheckEvery = 250 * time.Millisecond
	// How often a connection that is in use asks its node about the Cluster.
	clusterCheckEvery = time.Second
)

var errNodeLeft = errors.New("the node is no longer in use")

// A Listener serves subscriptions and watches. It is safe for concurrent use.
type Listener struct {
	client  rueidis.Client
	cluster bool
	mixed   atomic.Bool // see ExpectRESP2

	ctx   context.Context // ends with Close
	stop  context.CancelCauseFunc
	mu    sync.Mutex // orders the start of tasks before Close
	tasks sync.WaitGroup

	channels channels
	watches  watches
}

// New returns a Listener on client, which stays the caller's to close. It does
// no I/O.
func New(client rueidis.Client) *Listener {
	l := &Listener{client: client, cluster: client.Mode() == rueidis.ClientModeCluster}
	l.ctx, l.stop = context.WithCancelCause(context.Background())
	l.channels.init(l)
	l.watches.init(l)
	return l
}

// ExpectRESP2 says that the client speaks RESP3, but that connections in its pool
// may have been turned to RESP2. The Listener turns back those that it borrows.
func (l *Listener) ExpectRESP2() { l.mixed.Store(true) }

// Close ends subscriptions, wakes watchers, and closes the Listener's
// connections. Calls that are waiting, and later ones, fail with
// [driver.ErrClosed]. It waits for a dial that is under way.
func (l *Listener) Close() {
	l.mu.Lock()
	l.stop(driver.ErrClosed)
	l.mu.Unlock()
	l.tasks.Wait()
}

// spawn runs task in a goroutine that Close waits for, unless Close was called.
func (l *Listener) spawn(task func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() == nil {
		l.tasks.Go(task)
	}
}

// nodes returns the client's nodes by address. Outside a Cluster there is one:
// the client itself, under an address that changes when it fails over.
func (l *Listener) nodes() map[string]rueidis.Client {
	nodes := l.client.Nodes()
	if l.cluster {
		return nodes
	}
	return map[string]rueidis.Client{strings.Join(slices.Sorted(maps.Keys(nodes)), ","): l.client}
}

// A session is the use of one dedicated connection.
type session interface {
	// hook installs the session's callbacks, and returns the channel on which
	// rueidis reports the loss of the connection.
	hook(conn rueidis.DedicatedClient) <-chan error
	// run works until it fails or ctx ends.
	run(ctx context.Context, conn rueidis.DedicatedClient) error
}

// serve runs s on a connection to addr until that is lost, the client leaves
// the node, or the Listener closes. It returns the reason.
func (l *Listener) serve(addr string, s session) error {
	if l.ctx.Err() != nil {
		return driver.ErrClosed
	}
	node := l.nodes()[addr]
	if node == nil {
		return errNodeLeft
	}
	conn, _ := node.Dedicate()
	defer conn.Close() // not back to the pool, with state that the next borrower would inherit
	lost := s.hook(conn)

	// Since ctx can be cancelled and has no deadline, the first command puts the
	// connection in pipelining mode, the only one in which rueidis reads pushes.
	ctx, cancel := context.WithCancelCause(l.ctx)
	defer cancel(nil)
	l.spawn(func() { cancel(l.awaitLoss(ctx, addr, lost)) })

	var err error
	if l.mixed.Load() {
		err = conn.Do(ctx, conn.B().Hello().Protover(3).Build()).Error()
	}
	if err == nil {
		err = s.run(ctx, conn)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (l *Listener) awaitLoss(ctx context.Context, addr string, lost <-chan error) error {
	// A primary that Sentinel has replaced may keep its connections for long.
	check := time.Tick(nodeCheckEvery)
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-lost:
			return cmp.Or(err, rueidis.ErrClosing)
		case <-check:
			if l.nodes()[addr] == nil {
				return errNodeLeft
			}
		}
	}
}

// refusal returns the server's error reply, if res is one that says more than
// "not now".
func refusal(res rueidis.RedisResult) error {
	reply, ok := rueidis.IsRedisErr(res.Error())
	if !ok || res.NonRedisError() != nil || reply.IsLoading() || reply.IsClusterDown() || reply.IsTryAgain() ||
		strings.HasPrefix(reply.Error(), "BUSY") || strings.HasPrefix(reply.Error(), "MASTERDOWN") {
		return nil
	}
	return reply
}

// unavailable is the error for a session that failed, unless err says more.
func unavailable(err error) error {
	if errors.Is(err, driver.ErrClosed) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, driver.ErrUnavailable) {
		return err
	}
	return fmt.Errorf("%w: %w", driver.ErrUnavailable, dial.Impersonal(err))
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// Glob returns the pattern, for SCAN and PSUBSCRIBE, that matches the literals
// in order with any text between neighbours.
func Glob(literals []string) string {
	escaped := make([]string, len(literals))
	for i, literal := range literals {
		escaped[i] = globEscaper.Replace(literal)
	}
	return strings.Join(escaped, "*")
}
