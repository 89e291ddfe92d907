package redis

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A step larger than this travels by itself, and a merged command ends here.
const maxMerged = 256 << 10

// A flight is one round trip that carries many calls to one node. Only steps
// that commit through WATCH add more.
type flight struct {
	*node
	lane    *lane
	began   time.Time
	latency time.Duration // of the node, as far as it is known
	broken  error         // why the connection failed
	used    bool          // the connection has carried an exchange of this flight
	lone    [1]rueidis.RedisMessage

	calls    []call
	landed   signal
	commands []rueidis.Completed
	parcels  []parcel
	settled  int // parcels

	// The steps that are being merged.
	open    map[class]*bundle
	program program
	words   words
	named   keySet // see rewrites
	spare   []*bundle
}

type bundle struct {
	steps []*driver.Step
	size  int
	manner
}

// A parcel is a run of a flight's commands, and the steps that they answer.
type parcel struct {
	*bundle
	method   method
	commands int
}

var flights = sync.Pool{New: func() any { return &flight{open: map[class]*bundle{}} }}

func newFlight(n *node) *flight {
	f := flights.Get().(*flight)
	f.node = n
	return f
}

// closeDoors drops the calls that were withdrawn, and returns how many are left.
func (f *flight) closeDoors() int {
	f.calls = slices.DeleteFunc(f.calls, func(c call) bool { return !c.stands() })
	return len(f.calls)
}

// run settles every step.
func (f *flight) run(l *lane, now time.Time) {
	f.lane, f.began = l, now
	if l.nested {
		l.nested = false
		f.packFlattening()
	}
	for i := range f.calls {
		f.board(&f.calls[i])
	}
	for class, b := range f.open {
		f.pack(class, b, false)
	}
	clear(f.open)
	f.flush()
	clear(l.lone[:])
}

// flush sends the parcels that are packed, and settles their steps.
func (f *flight) flush() {
	if len(f.commands) == 0 {
		return
	}
	results := f.exchange()
	for _, p := range f.parcels[f.settled:] {
		if err := f.unpack(p, results[bit(p.asking):p.commands]); err != nil {
			p.fail(err)
		}
		results = results[p.commands:]
	}
	f.settled = len(f.parcels)
}

// board adds a call's steps.
func (f *flight) board(c *call) {
	alone := c.careful || c.asking
	ordered := len(c.steps) > 1 && !c.steps[0].Unordered && (f.cluster == nil || slices.ContainsFunc(c.steps, (*driver.Step).Writes))
	if ordered || len(c.steps) > 1 && alone {
		f.boardInOrder(c)
		return
	}
	for _, s := range c.steps {
		class := f.classify(s, c.careful)
		if alone || !class.method.merges() || s.Size >= maxMerged || len(f.calls)+len(c.steps) == 2 {
			f.pack(class, f.newBundle(c.manner).add(s), c.careful)
			continue
		}
		b := f.open[class]
		if b == nil {
			b = f.newBundle(manner{})
			f.open[class] = b
		}
		if b.add(s).size >= maxMerged {
			f.pack(class, b, false)
			delete(f.open, class)
		}
	}
}

func (b *bundle) add(s *driver.Step) *bundle {
	b.steps, b.size = append(b.steps, s), b.size+s.Size
	return b
}

// pack turns a bundle into commands. With load, a script is sent as its text.
func (f *flight) pack(class class, b *bundle, load bool) {
	p := parcel{bundle: b, method: class.method, commands: -len(f.commands)}
	if p.method == counted {
		f.recycle(b)
		return
	}
	if p.method == watched || p.method == bulky {
		f.flush()
		switch s := b.steps[0]; {
		case b.asking:
			s.Err = errMigrating
		case p.method == bulky:
			s.Err = f.tryBulky(s)
		default:
			s.Err = f.commitWatched(s)
		}
		f.recycle(b)
		return
	}
	if (p.method == mget || p.method == mset) && len(b.steps) == 1 && len(b.steps[0].Commands) == 1 {
		p.method = plain
	}
	if b.asking {
		f.send([]string{"ASKING"}, nil)
	}
	switch p.method {
	case plain:
		f.packPlain(b.steps[0])
	case swapValue, takeValue, takeSet, takeList, readFields, seedValue:
		f.packShortcut(p.method, b.steps[0])
	case mget:
		f.packGets(b.steps)
	case mset:
		f.packSets(b.steps)
	default:
		f.packScript(b.steps, p.method, b.careful, load)
	}
	p.commands += len(f.commands)
	f.parcels = append(f.parcels, p)
}

// unpack gives a parcel's steps their results, or returns what kept it from all of them.
func (f *flight) unpack(p parcel, results []rueidis.RedisResult) error {
	replies, err := f.executed(results)
	if err != nil {
		return err
	}
	switch p.method {
	case stepless:
	case swapValue, takeValue, takeSet, takeList, readFields, seedValue:
		unpackShortcut(p.method, p.steps[0], replies)
	case plain:
		unpackPlain(p.steps[0], replies)
		f.lane.nested = f.lane.nested || f.owned && slices.ContainsFunc(replies, isNested)
	case mget:
		return f.unpackGets(p.steps, replies)
	case mset:
		return unpackSets(p.steps, &replies[0])
	default:
		return unpackScript(p.steps, p.careful, &replies[0])
	}
	return nil
}

// executed returns the reply to one command, or the replies within MULTI and EXEC.
func (f *flight) executed(results []rueidis.RedisResult) ([]rueidis.RedisMessage, error) {
	last := &results[len(results)-1]
	if err := last.NonRedisError(); err != nil {
		return nil, err
	}
	if len(results) == 1 {
		f.lone[0], _ = last.ToMessage()
		return f.lone[:], nil
	}
	if err := results[0].Error(); err != nil && slices.ContainsFunc(results, succeeded) {
		f.noteMulti(results[0])
		return nil, errors.New("the commands ran one by one, since MULTI was refused: " + err.Error())
	}
	for i := range results {
		if err := results[i].Error(); err != nil {
			return nil, err
		}
	}
	return last.ToArray()
}

func succeeded(r rueidis.RedisResult) bool {
	err := r.Error()
	return err == nil || rueidis.IsRedisNil(err)
}

// fail gives each step the error of the commands that carried it. If the server
// refused a merged command or a MULTI, each step must find out with care whether
// it was the cause.
func (p parcel) fail(err error) {
	_, refused := rueidis.IsRedisErr(err)
	for _, s := range p.steps {
		s.Err = failure(err, s.Writes())
		if !refused || errors.Is(s.Err, driver.ErrOutcomeUnknown) {
			continue
		}
		switch to, redirected := errors.AsType[redirection](s.Err); {
		case redirected && (!to.ask || len(p.steps) == 1):
		case redirected: // the keys that were asked for may be another step's
			s.Err = beCareful(unavailable(err))
		case len(p.steps) > 1 || !p.careful && p.commands > 1:
			s.Err = beCareful(s.Err)
		}
	}
}

func (f *flight) newBundle(how manner) *bundle {
	if len(f.spare) == 0 {
		return &bundle{manner: how}
	}
	b := f.spare[len(f.spare)-1]
	f.spare, b.manner = f.spare[:len(f.spare)-1], how
	return b
}

func (f *flight) recycle(b *bundle) {
	clear(b.steps)
	*b = bundle{steps: b.steps[:0]}
	f.spare = append(f.spare, b)
}

// land wakes the callers, and recycles the flight.
func (f *flight) land() {
	large := len(f.parcels) > 8*maxCalls
	for _, p := range f.parcels {
		large = large || p.size > 2*maxMerged
		f.recycle(p.bundle)
	}
	if len(f.calls) == 1 {
		f.landed <- struct{}{}
	} else {
		close(f.landed)
	}
	if !large {
		clear(f.calls)
		clear(f.lone[:])
		f.node, f.lane, f.landed, f.broken, f.used = nil, nil, nil, nil, false
		f.calls, f.parcels, f.settled = f.calls[:0], f.parcels[:0], 0
		flights.Put(f)
	}
}

// routingKey returns a key whose node can run the step.
func routingKey(s *driver.Step) string {
	for key := range s.Keys {
		return key
	}
	return s.Commands[0].Key
}

// transaction wraps the commands that add makes in MULTI and EXEC.
func (f *flight) transaction(add func()) {
	f.commands = append(f.commands, f.client.B().Multi().Build())
	add()
	f.commands = append(f.commands, f.client.B().Exec().Build())
}

// send adds a command to the flight.
func (f *flight) send(head, tail []string) {
	// rueidis has one pool for commands of all sizes. If long ones went back to
	// it, each of its thousands of short ones would in time hold as much memory.
	const mostRecycled = 1024 // words
	command := f.client.B().Arbitrary(head...).Args(tail...).Build()
	if len(head)+len(tail) > mostRecycled {
		command = command.Pin()
	}
	f.commands = append(f.commands, command)
}
