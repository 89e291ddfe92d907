// Package dial turns a URL into a connected rueidis client, set up the way the
// Redis driver needs it. docs/redis.md describes the URLs.
package dial

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
)

const (
	bufferBytes     = 64 << 10 // each way, per connection
	maxRedirections = 8
	idleLifetime    = 30 * time.Second // of a pooled dedicated connection
	sentinelRefresh = 2 * time.Second
	clusterRefresh  = 30 * time.Second // errors and redirections refresh sooner
)

// Open connects to the standalone server, Cluster or Sentinel group at url. A
// failure to connect wraps [driver.ErrUnavailable]. No error holds a password.
//
// The client has one shared connection per node. It retries nothing but
// redirections, and caches nothing.
func Open(ctx context.Context, url string) (rueidis.Client, error) {
	t, err := parse(url)
	if err != nil {
		return nil, fmt.Errorf("invalid Redis URL: %w", err)
	}
	client, err := t.open(ctx)
	if !t.resp2 && t.mayNeedRESP2(err) {
		t.resp2 = true
		client, err = t.open(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w: %w", strings.Join(t.addrs, ", "), driver.ErrUnavailable, withoutEcho(err))
	}
	return client, nil
}

var errPartialRESP3 = errors.New("the server speaks only part of RESP3")

// mayNeedRESP2 reports whether err is one of the signs that rueidis misses.
func (t *target) mayNeedRESP2(err error) bool {
	reply, ok := errors.AsType[*rueidis.RedisError](err)
	if !ok {
		return errors.Is(err, errPartialRESP3)
	}
	// Valkey wants a password before it admits that it lacks HELLO.
	return strings.HasPrefix(reply.Error(), "NOPROTO") || strings.HasPrefix(reply.Error(), "NOAUTH") && t.user.password != ""
}

// partialRESP3 reports whether the server accepts RESP3 but claims a version
// from before it. Kvrocks does, and cannot serve subscriptions in RESP3.
func partialRESP3(client rueidis.Client) bool {
	hello, _ := client.Do(context.Background(), client.B().Hello().Protover(3).Build()).AsMap()
	field := hello["version"]
	version, _ := field.ToString()
	major, _, _ := strings.Cut(version, ".")
	n, err := strconv.Atoi(major)
	return err == nil && n < 6
}

// withoutEcho drops the arguments that a server repeats when it does not know
// a command, since the command may be AUTH.
func withoutEcho(err error) error {
	if text, _, echoes := strings.Cut(err.Error(), ", with args beginning with"); echoes {
		return errors.New(text)
	}
	return err
}

// open makes one attempt. rueidis.NewClient takes no context, so the way to
// interrupt it is to close its connections.
func (t *target) open(ctx context.Context) (rueidis.Client, error) {
	d := newDialer(t)
	stop := context.AfterFunc(ctx, d.abort)
	client, err := rueidis.NewClient(t.options(d))
	// A Cluster would put the question to any node, a dead one too.
	if err == nil && !t.resp2 && client.Mode() != rueidis.ClientModeCluster && partialRESP3(client) {
		client.Close()
		err = errPartialRESP3
	}
	if err = Impersonal(err); !stop() {
		if err == nil {
			client.Close()
		}
		err = context.Cause(ctx)
	}
	if err != nil {
		d.abort()
		return nil, err
	}
	d.opened()
	return client, nil
}

func (t *target) options(d *dialer) rueidis.ClientOption {
	// A call on a new connection waits for the dial and then for the handshake,
	// each up to Dialer.Timeout. On an old one, up to two quiet periods pass
	// before a PING goes out, which has ConnWriteTimeout to return.
	quiet := min(t.timeout/10, time.Second)
	tcp := net.Dialer{Timeout: t.timeout / 5 * 2, KeepAlive: quiet}
	return rueidis.ClientOption{
		InitAddress:       t.addrs,
		Username:          t.user.name,
		Password:          t.user.password,
		SelectDB:          t.db,
		ClientName:        t.clientName,
		AlwaysRESP2:       t.resp2,
		ForceSingleClient: t.standalone,

		DialCtxFn:        d.dial,
		Dialer:           tcp,
		TLSConfig:        t.tls,
		ConnWriteTimeout: t.timeout - 3*quiet,

		PipelineMultiplex:   -1,
		RingScaleEachConn:   8,
		DisableRetry:        true,
		DisableCache:        true,
		ReadBufferEachConn:  bufferBytes,
		WriteBufferEachConn: bufferBytes,
		BlockingPoolCleanup: idleLifetime,

		ClusterOption: rueidis.ClusterOption{
			MaxMovedRedirections:  maxRedirections,
			ShardsRefreshInterval: clusterRefresh,
		},
		Sentinel: rueidis.SentinelOption{
			MasterSet:               t.masterSet,
			Username:                t.sentinelUser.name,
			Password:                t.sentinelUser.password,
			ClientName:              t.clientName,
			Dialer:                  tcp,
			TLSConfig:               t.tls,
			TopologyRefreshInterval: sentinelRefresh,
		},
	}
}

// A dialer makes a client's connections. Until the client is open, it can
// abort them all.
type dialer struct {
	*target
	aborted context.Context
	abort   context.CancelFunc

	mu    sync.Mutex
	open  bool
	spare []func() bool // each saves one connection from abort
}

func newDialer(t *target) *dialer {
	d := &dialer{target: t}
	d.aborted, d.abort = context.WithCancel(context.Background())
	return d
}

func (d *dialer) opened() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, spare := range d.spare {
		spare()
	}
	d.open, d.spare = true, nil
}

func (d *dialer) dial(ctx context.Context, addr string, tcp *net.Dialer, config *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, tcp.Timeout)
	defer cancel()
	defer context.AfterFunc(d.aborted, cancel)()

	conn, err := d.connect(ctx, addr, tcp, config)
	if err != nil {
		return nil, &ending{error: err}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.open {
		d.spare = append(d.spare, context.AfterFunc(d.aborted, func() { _ = conn.Close() }))
	}
	return newConn(conn), nil
}

func (t *target) connect(ctx context.Context, addr string, tcp *net.Dialer, config *tls.Config) (net.Conn, error) {
	if t.unix && addr == t.addrs[0] {
		return tcp.DialContext(ctx, "unix", addr)
	}
	if config == nil {
		return tcp.DialContext(ctx, "tcp", addr)
	}
	conn, err := (&tls.Dialer{NetDialer: tcp, Config: config}).DialContext(ctx, "tcp", addr)
	if _, misnamed := errors.AsType[x509.HostnameError](err); misnamed && config.ServerName == "" && addr != t.addrs[0] {
		// Nodes often announce an IP address, yet hold a certificate for the
		// name of the whole service.
		config = config.Clone()
		config.ServerName, _, _ = net.SplitHostPort(t.addrs[0])
		return t.connect(ctx, addr, tcp, config)
	}
	return conn, err
}
