package testserver

import (
	"bytes"
	"context"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A Cut is the moment, in the life of a request, at which its connection is lost.
type Cut int

const (
	// BeforeRequest forwards nothing of the request.
	BeforeRequest Cut = iota + 1
	// MidRequest forwards the request up to the middle of the marker, or its
	// first half if the marker is empty.
	MidRequest
	// BeforeReply forwards the request, and nothing that the server sends from then on.
	BeforeReply
)

// Proxy forwards TCP connections to one server, and injects faults. It knows no
// protocol: a request is what one read from the client returns, which may be
// several pipelined commands. Its methods are safe for concurrent use.
type Proxy struct {
	Addr string // host:port

	target     string
	listener   net.Listener
	delay      atomic.Int64
	roundTrips atomic.Int64
	workers    sync.WaitGroup

	mu      sync.Mutex
	links   map[*link]struct{}
	flowing chan struct{} // closed unless stalled
	traps   []trap
}

type trap struct {
	cut    Cut
	marker []byte
	sprung chan struct{}
}

// StartProxy starts a proxy to the address target.
func StartProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		Addr: listener.Addr().String(), target: target, listener: listener,
		links: map[*link]struct{}{}, flowing: make(chan struct{}),
	}
	close(p.flowing)
	p.workers.Go(p.accept)
	return p, nil
}

// URL rewrites the server's URL to lead through the proxy.
func (p *Proxy) URL(serverURL string) string { return strings.Replace(serverURL, p.target, p.Addr, 1) }

// SetDelay delays all data by d each way, without limiting throughput.
func (p *Proxy) SetDelay(d time.Duration) { p.delay.Store(int64(d)) }

// Stall holds back all data, both ways, until resume is called.
func (p *Proxy) Stall() (resume func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	flowing := make(chan struct{})
	p.flowing = flowing
	return sync.OnceFunc(func() { close(flowing) })
}

// RoundTrips counts, over all connections so far, the times that the server
// sent something after its client had.
func (p *Proxy) RoundTrips() int { return int(p.roundTrips.Load()) }

// Connections returns the number of open connections.
func (p *Proxy) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links)
}

// CutNext cuts the connection of the next request that contains marker, which
// may be empty. The channel is closed when such a request has arrived.
func (p *Proxy) CutNext(cut Cut, marker string) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := trap{cut, []byte(marker), make(chan struct{})}
	p.traps = append(p.traps, t)
	return t.sprung
}

// CutAll cuts every open connection now.
func (p *Proxy) CutAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.cut()
	}
}

// Close cuts every connection, and stops the proxy and its goroutines.
func (p *Proxy) Close() {
	p.listener.Close()
	p.workers.Wait()
}

func (p *Proxy) accept() {
	defer p.CutAll()
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", p.target)
		if err != nil {
			client.Close()
			continue
		}
		l := &link{proxy: p, client: client, server: server.(*net.TCPConn)}
		l.ctx, l.cancel = context.WithCancel(context.Background())
		p.mu.Lock()
		p.links[l] = struct{}{}
		p.mu.Unlock()
		p.workers.Go(l.run)
	}
}

// spring removes and returns the first trap that request sets off, if any.
func (p *Proxy) spring(request []byte) trap {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.traps, func(t trap) bool { return bytes.Contains(request, t.marker) })
	if i < 0 {
		return trap{}
	}
	t := p.traps[i]
	p.traps = slices.Delete(p.traps, i, i+1)
	close(t.sprung)
	return t
}

// A link is one proxied connection.
type link struct {
	proxy  *Proxy
	client net.Conn
	server *net.TCPConn
	ctx    context.Context // done once the link is cut
	cancel context.CancelFunc

	asked atomic.Bool // the client spoke last
	deaf  atomic.Bool // the client gets no more replies
}

func (l *link) cut() {
	l.cancel()
	l.client.Close()
	l.server.Close()
}

func (l *link) run() {
	l.proxy.workers.Go(func() {
		l.pump(l.client, l.forwardRequest)
		// A full close could reset the connection before the server has read it all.
		_ = l.server.CloseWrite()
	})
	l.pump(l.server, l.forwardReply)
	l.cut()
	l.proxy.mu.Lock()
	defer l.proxy.mu.Unlock()
	delete(l.proxy.links, l)
}

func (l *link) forwardRequest(data []byte) bool {
	t := l.proxy.spring(data)
	if t.cut != 0 {
		l.deaf.Store(true)
	}
	switch {
	case t.cut == BeforeRequest:
		data = nil
	case t.cut == MidRequest && len(t.marker) == 0:
		data = data[:len(data)/2]
	case t.cut == MidRequest:
		data = data[:bytes.Index(data, t.marker)+len(t.marker)/2]
	}
	l.asked.Store(true)
	_, err := l.server.Write(data)
	if t.cut == BeforeRequest || t.cut == MidRequest {
		l.client.Close()
		return false
	}
	return err == nil
}

func (l *link) forwardReply(data []byte) bool {
	if l.deaf.Load() {
		l.client.Close()
		return true // let the server finish what it was sent
	}
	if l.asked.Swap(false) {
		l.proxy.roundTrips.Add(1)
	}
	_, err := l.client.Write(data)
	return err == nil
}

// pump hands what it reads to forward, each piece when it is due, until the
// source ends or forward refuses.
func (l *link) pump(source io.Reader, forward func([]byte) bool) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 256)
	l.proxy.workers.Go(func() {
		defer close(pieces)
		buf := make([]byte, 64<<10)
		for {
			n, err := source.Read(buf)
			if err != nil {
				return
			}
			select {
			case pieces <- piece{bytes.Clone(buf[:n]), time.Now().Add(time.Duration(l.proxy.delay.Load()))}:
			case <-l.ctx.Done():
				return
			}
		}
	})
	for piece := range pieces {
		if !l.hold(piece.due) || !forward(piece.data) {
			return
		}
	}
}

// hold waits until due and until the proxy flows. It reports whether the link
// is still whole.
func (l *link) hold(due time.Time) bool {
	for left := time.Until(due); left > 0 && l.ctx.Err() == nil; left = time.Until(due) {
		if nap(min(left, 10*time.Millisecond)) != nil {
			return false
		}
	}
	l.proxy.mu.Lock()
	flowing := l.proxy.flowing
	l.proxy.mu.Unlock()
	select {
	case <-flowing:
	case <-l.ctx.Done():
	}
	return l.ctx.Err() == nil
}
