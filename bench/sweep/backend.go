package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/bench/internal/harness"
	_ "github.com/tyke-kv/tyke/store/bolt"
	_ "github.com/tyke-kv/tyke/store/lmdb"
	_ "github.com/tyke-kv/tyke/store/postgres"
)

// A backend is a database under test, and the ways to it.
type backend struct {
	name   string
	near   *clients
	far    func() *clients      // nil without a network
	rivals func() []*rpc.Client // nil if processes cannot share it
	filled map[sharedID]bool
}

type sharedID struct {
	*family
	id int
}

func start(e *harness.Env, name string) *backend {
	var url, addr string
	switch name {
	case "redis":
		server := e.Redis()
		url, addr = server.URL(), server.Addr
	case "postgres":
		server := e.Postgres()
		url, addr = server.URL(), server.Addr
	case "bolt", "lmdb":
		url = name + ":" + filepath.Join(e.Dir(), "db")
	case "mem":
		url = "mem:"
	default:
		harness.Check(fmt.Errorf("there is no backend %q", name))
	}
	b := &backend{name: name, near: connect(e, url), filled: map[sharedID]bool{}}
	if addr != "" {
		b.far = sync.OnceValue(func() *clients { return connect(e, strings.Replace(url, addr, e.Far(addr), 1)) })
	}
	if addr != "" || name == "lmdb" {
		b.rivals = sync.OnceValue(func() []*rpc.Client {
			return span(0, rivalProcesses, func(int) *rpc.Client {
				process := harness.Must(rpc.Dial("unix", rival.Start(e, url)))
				e.Close(process)
				return process
			})
		})
	}
	return b
}

// sweep measures each case that the settings admit. One that fails stops no other.
// The largest collections come last, since on mem they slow the garbage collector.
func (b *backend) sweep(s settings, rep *report) error {
	var failures []error
	for _, largest := range []bool{false, true} {
		for i := range operations {
			op := &operations[i]
			for _, p := range op.points {
				if largest == (p.Size == million) && s.admits(op, p) && b.offers(p) {
					failures = append(failures, b.try(op, p, s, rep))
				}
			}
		}
	}
	return errors.Join(failures...)
}

func (b *backend) offers(p point) bool {
	return (!p.Far || b.far != nil) && (!p.Rivals || b.rivals != nil)
}

func (b *backend) try(op *operation, p point, s settings, rep *report) error {
	err := harness.WithEnv(func(e *harness.Env) error {
		rep.add(harness.Must(b.measure(e, op, p, s)))
		return nil
	})
	if err != nil {
		return fmt.Errorf("%s: %s, size %d, goroutines %s: %w", b.name, op.name, p.Size, p.callers(), err)
	}
	return nil
}

func (b *backend) measure(e *harness.Env, op *operation, p point, s settings) (result, error) {
	in, through := newInput(p.Size), b.near
	if p.Far {
		through = b.far()
	}
	load := b.load(e, op, p, in)
	var contestants []harness.Contestant
	for _, name := range through.names(op) {
		if !p.Rivals {
			contestants = append(contestants, load.By(name, through.repeater(e, name, op, p, in)))
			continue
		}
		contestants = append(contestants, load.Among(name, span(0, rivalProcesses, func(i int) func(harness.Turn) (harness.Done, error) {
			process := b.rivals()[i]
			return func(t harness.Turn) (done harness.Done, err error) {
				err = process.Call("Rival.Take", Order{name, op.name, p, t}, &done)
				return done, err
			}
		})...))
	}

	opts := harness.Options{Time: s.time * 3, Rounds: harness.MinRounds, Latency: true, Profile: s.profile}
	if len(contestants) > 1 {
		opts.Time = s.time * 4
	}
	if p.Far || p.Rivals || p.Goroutines > 100 { // these take longer to get going
		opts.Time *= 3
	}
	if s.profile == nil {
		opts.Limit = 3 * opts.Time
	}
	scores, err := harness.Measure(contestants, opts)
	r := result{backend: b.name, op: op, point: p, tyke: scores[harness.Tyke]}
	for name, score := range scores {
		if name != harness.Tyke && score.Median > r.raw.Median {
			r.peer, r.raw = name, score
		}
	}
	return r, err
}

// load sets up an operation's keys, and says how to restore and check them.
func (b *backend) load(e *harness.Env, op *operation, p point, in *input) harness.Load {
	d, calls := op.data, newCalls(op, p, in, b.near.db, nil)
	load := harness.Load{Goroutines: p.Goroutines}
	sizeIs := func(c *call, want int) error {
		size := d.size(c)
		return errors.Join(c.err, harness.Want(size, want))
	}
	if d.scope == sharedKey {
		b.fill(d.family, p.Size, p.Size)
		if d.second {
			b.fill(d.family, p.Size+1, p.Size)
		}
		load.Check = func(harness.Done) error { return sizeIs(calls[0], p.Size) }
		return load
	}
	load.Reset = func() {
		harness.Check(tyke.ForEach(calls, d.remove).Do(ctx, b.near.db))
	}
	load.Check = func(done harness.Done) error {
		if d.scope == hotKey {
			return sizeIs(calls[0], done.Count())
		}
		if d.leaves == nil {
			return nil
		}
		errs := make([]error, len(calls))
		var all sync.WaitGroup
		for g, c := range calls {
			c.turn = done.Calls[g] - 1
			all.Go(func() { errs[g] = sizeIs(c, d.leaves(c)) })
		}
		all.Wait()
		return cmp.Or(errs...)
	}
	return load
}

// fill stores a shared key, unless an earlier case has.
func (b *backend) fill(f *family, id, size int) {
	const chunk = 50_000
	if b.filled[sharedID{f, id}] {
		return
	}
	for from := 0; from < size; from += chunk {
		harness.Check(tyke.Atomic(f.fill(id, from, min(from+chunk, size))).Do(ctx, b.near.db))
	}
	b.filled[sharedID{f, id}] = true
}

func newCalls(op *operation, p point, in *input, db *tyke.DB, raw client) []*call {
	return span(0, p.Goroutines, func(g int) *call {
		c := &call{input: in, family: op.data.family, db: db, raw: raw, own: -1 - g, novel: member(50_000_000 + g)}
		c.id = [...]int{sharedKey: p.Size, ownKey: c.own, hotKey: 0}[op.data.scope]
		return c
	})
}

// repeater returns the function by which a contestant does an operation once.
func (cs *clients) repeater(e *harness.Env, contestant string, op *operation, p point, in *input) func(n int) error {
	calls, way := newCalls(op, p, in, cs.db, cs.raw[contestant]), op.byHand
	if contestant == harness.Tyke {
		way = op.tyke
	}
	if op.data.serve != nil {
		op.data.serve(e, *calls[0])
	}
	if op.data.listens {
		for _, c := range calls {
			c.subscribe(e)
		}
	}
	return func(n int) error {
		c := calls[n%len(calls)]
		c.n, c.turn = n, n/len(calls)
		got := way(c)
		if c.err != nil || op.want == nil {
			return c.err
		}
		return harness.Want(got, op.want(c))
	}
}

// A Rival is a client in a process of its own.
type Rival struct{ clients *clients }

// An Order tells a Rival what to do in a round.
type Order struct {
	Contestant, Operation string
	Point                 point
	Turn                  harness.Turn
}

// Take takes a turn.
func (r Rival) Take(o Order, done *harness.Done) error {
	op := &operations[slices.IndexFunc(operations, func(op operation) bool { return op.name == o.Operation })]
	return harness.WithEnv(func(e *harness.Env) (err error) {
		*done, err = o.Turn.Repeat(r.clients.repeater(e, o.Contestant, op, o.Point, newInput(o.Point.Size)))
		return err
	})
}

var rival = harness.NewHelper("rival", func(e *harness.Env, url string) string {
	server := rpc.NewServer()
	harness.Check(server.Register(Rival{connect(e, url)}))
	listener := harness.Must(new(net.ListenConfig).Listen(ctx, "unix", filepath.Join(e.Dir(), "rpc")))
	e.Close(listener)
	go func() {
		if conn, err := listener.Accept(); err == nil {
			server.ServeConn(conn)
		}
	}()
	return listener.Addr().String()
})
