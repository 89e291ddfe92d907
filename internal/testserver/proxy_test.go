package testserver

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"
)

type rawClient struct {
	net.Conn
	replies *bufio.Reader
}

func dial(t *testing.T, p *Proxy) rawClient {
	conn, err := net.Dial("tcp", p.Addr)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return rawClient{conn, bufio.NewReader(conn)}
}

func (c rawClient) incr(key string) error {
	fmt.Fprintf(c, "*2\r\n$4\r\nINCR\r\n$%d\r\n%s\r\n", len(key), key)
	_, err := c.replies.ReadString('\n')
	return err
}

func TestProxyCuts(t *testing.T) {
	t.Parallel()
	r := NewRedis(t, RedisOptions{})
	p := NewProxy(t, r.Addr)
	for cut, want := range map[Cut]any{BeforeRequest: nil, MidRequest: nil, BeforeReply: "1"} {
		key := fmt.Sprint("cut", cut)
		sprung := p.CutNext(cut, key)
		c := dial(t, p)
		check(t, c.incr("other"))
		if err := c.incr(key); !errors.Is(err, io.EOF) {
			t.Fatalf("cut %d: got %v, want EOF", cut, err)
		}
		<-sprung
		wantReply(t, r, want, "GET", key)
	}

	c := dial(t, p)
	check(t, c.incr("other"))
	p.CutAll()
	if c.incr("other") == nil {
		t.Error("a connection survived CutAll")
	}
	check(t, await("connections to close", func() error {
		if n := p.Connections(); n > 0 {
			return fmt.Errorf("%d are open", n)
		}
		return nil
	}))
}

func TestProxyDelaysAndCounts(t *testing.T) {
	p := NewProxy(t, SharedRedis(t).Addr)
	p.SetDelay(time.Millisecond)
	c := dial(t, p)
	times := make([]time.Duration, 50)
	for i := range times {
		start := time.Now()
		check(t, c.incr("delayed"))
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	t.Logf("median round trip: %v", times[len(times)/2])
	if times[0] < 2*time.Millisecond {
		t.Errorf("a round trip took %v, less than its delays", times[0])
	}
	if got := p.RoundTrips(); got != len(times) {
		t.Errorf("counted %d round trips, want %d", got, len(times))
	}
}

func TestProxyStalls(t *testing.T) {
	t.Parallel()
	p := NewProxy(t, SharedRedis(t).Addr)
	c := dial(t, p)
	resume := p.Stall()
	check(t, c.SetDeadline(time.Now().Add(100*time.Millisecond)))
	if err := c.incr("stalled"); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v from a stalled proxy", err)
	}
	resume()
	check(t, c.SetDeadline(time.Now().Add(patience)))
	check(t, c.incr("stalled"))
}
