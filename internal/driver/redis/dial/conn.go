package dial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"
	"unsafe"
)

// idleAfter is how long a connection may rest before a write first looks
// whether the server has hung up.
const idleAfter = time.Millisecond

// ErrHungUp means that the server had closed a connection while it was idle.
var ErrHungUp = errors.New("the server has closed the connection")

// An Instant is a time on the monotonic clock.
type Instant time.Duration

var epoch = time.Now()

// Now returns the present instant.
func Now() Instant { return Instant(time.Since(epoch)) }

// UnusedSince reports whether err is the end of a connection to which nothing
// was written from the instant on. A request made since was then not sent.
func UnusedSince(err error, t Instant) bool {
	end, ok := errors.AsType[*ending](err)
	return ok && end.lastWrite < t
}

// Impersonal returns an error that cannot pass for that of a caller's context.
// rueidis bounds a dial and a handshake by contexts of its own.
func Impersonal(err error) error {
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return fmt.Errorf("connecting: %s: %w", err.Error(), os.ErrDeadlineExceeded)
	}
	return err
}

// An ending is the error with which a connection ended.
type ending struct {
	error
	lastWrite Instant
}

func (e *ending) Unwrap() error { return e.error }

// A conn tells in its errors when it was last written to.
type conn struct {
	net.Conn
	socket    net.Conn // beneath any TLS
	lastWrite atomic.Int64
}

func newConn(c net.Conn) *conn {
	wrapped := &conn{Conn: c, socket: c}
	if secure, ok := c.(*tls.Conn); ok {
		wrapped.socket = secure.NetConn()
	}
	return wrapped
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	return n, c.end(err)
}

func (c *conn) Write(p []byte) (int, error) {
	now := int64(Now())
	if last := c.lastWrite.Load(); last != 0 && now-last > int64(idleAfter) && hungUp(c.socket) {
		return 0, c.end(ErrHungUp)
	}
	c.lastWrite.Store(now)
	n, err := c.Conn.Write(p)
	return n, c.end(err)
}

// WriteString lets a large value bypass the buffer of rueidis.
func (c *conn) WriteString(s string) (int, error) {
	return c.Write(unsafe.Slice(unsafe.StringData(s), len(s)))
}

// end closes the socket before it looks at lastWrite, so no write can slip in after.
func (c *conn) end(err error) error {
	if err == nil {
		return nil
	}
	c.socket.Close()
	return &ending{err, Instant(c.lastWrite.Load())}
}
