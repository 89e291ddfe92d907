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

// A flight is one round trip that carries many calls.
type flight struct {
	*Driver
	calls    []*call
	commands []rueidis.Completed
	parcels  []parcel
	lone     [1]rueidis.RedisMessage

	// The steps that are being merged.
	open    map[class]*bundle
	program program
	words   words
	spare   []*bundle
}

// A class holds the steps that can share a command.
type class struct {
	method method
	slot   uint16
}

// A method is a way to send a step.
type method uint8

const (
	plain  method = iota // Redis's own commands, within MULTI if there are several
	mget                 // with other reads of values
	mset                 // with other writes of values
	script               // with other steps, through the script; the next two as well
	scriptFreeing
	scriptReading
)

type bundle struct {
	steps   []*driver.Step
	size    int
	careful bool
}

// A parcel is a run of a flight's commands, and the steps that they answer.
type parcel struct {
	*bundle
	method   method
	commands int
}

var flights = sync.Pool{New: func() any { return &flight{open: map[class]*bundle{}} }}

func newFlight(d *Driver) *flight {
	f := flights.Get().(*flight)
	f.Driver = d
	return f
}

// run settles every step. It returns an error if the server did not answer in time.
func (f *flight) run(l *lane, now time.Time) (stalled error) {
	for _, c := range f.calls {
		f.board(c)
	}
	for class, b := range f.open {
		f.pack(class, b, false)
	}
	clear(f.open)

	results := l.exchange(f.Driver, f.commands, now)
	for _, p := range f.parcels {
		if err := f.unpack(p, results[:p.commands]); err != nil {
			if timedOut(err) && !f.cluster {
				stalled = err
			}
			p.fail(err)
		}
		results = results[p.commands:]
	}
	clear(l.lone[:])
	return stalled
}

// board adds a call's steps.
func (f *flight) board(c *call) {
	if len(c.steps) > 1 && (!f.cluster || slices.ContainsFunc(c.steps, (*driver.Step).Writes)) {
		f.boardInOrder(c)
		return
	}
	for _, s := range c.steps {
		class := f.classify(s, c.careful)
		if c.careful || class.method == plain || s.Size >= maxMerged || len(f.calls)+len(c.steps) == 2 {
			f.pack(class, f.newBundle(c.careful).add(s), c.careful)
			continue
		}
		b := f.open[class]
		if b == nil {
			b = f.newBundle(false)
			f.open[class] = b
		}
		if b.add(s).size >= maxMerged {
			f.pack(class, b, false)
			delete(f.open, class)
		}
	}
}

// boardInOrder adds a pipeline. A step cannot be sent again once a later one has
// written, so all are sent with care, and only neighbours are merged.
func (f *flight) boardInOrder(c *call) {
	loaded := map[class]bool{}
	for rest := c.steps; len(rest) > 0; {
		class, b := f.classify(rest[0], true), f.newBundle(true).add(rest[0])
		for rest = rest[1:]; len(rest) > 0 && class.method != plain && !c.careful; rest = rest[1:] {
			if b.size+rest[0].Size >= maxMerged || f.classify(rest[0], true) != class {
				break
			}
			b.add(rest[0])
		}
		f.pack(class, b, !loaded[class])
		loaded[class] = true
	}
}

func (b *bundle) add(s *driver.Step) *bundle {
	b.steps, b.size = append(b.steps, s), b.size+s.Size
	return b
}

func (f *flight) classify(s *driver.Step, careful bool) class {
	class := class{method: f.method(s, careful)}
	if f.cluster && class.method != plain {
		class.slot = driver.Slot(routingKey(s))
	}
	return class
}

// method chooses how to send a step.
func (f *flight) method(s *driver.Step, careful bool) method {
	gets, sets, native, writes, grows := true, true, len(s.Checks) == 0, false, false
	for i := range s.Commands {
		c := &s.Commands[i]
		gets = gets && c.Op == driver.Get
		sets = sets && c.Op == driver.Set && !c.Has(driver.IfAbsent) && c.Expiry.Mode == driver.Natural
		native = native && isNative(c) && (!careful || !vague(c))
		writes = writes || c.Op.Writes() || c.Op == driver.PFCount // which caches its count
		grows = grows || c.Op.Grows()
	}
	for i := range s.Checks {
		writes = writes || s.Checks[i].Op == driver.PFCount
	}
	lone := len(s.Commands) == 1
	// In a Cluster, rueidis cannot pipeline a MULTI with commands of other slots.
	multi := !f.cluster && (!writes || lone)
	switch {
	case native && sets:
		return mset
	case native && gets && !careful && (lone || multi):
		return mget
	case native && (multi || lone && !s.Commands[0].Has(driver.Replace)):
		return plain
	case grows:
		return script
	case writes:
		return scriptFreeing
	}
	return scriptReading
}

// pack turns a bundle into commands. With load, a script is sent as its text.
func (f *flight) pack(class class, b *bundle, load bool) {
	p := parcel{bundle: b, method: class.method, commands: -len(f.commands)}
	if (p.method == mget || p.method == mset) && len(b.steps) == 1 && len(b.steps[0].Commands) == 1 {
		p.method = plain
	}
	switch p.method {
	case plain:
		f.packPlain(b.steps[0])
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
	case plain:
		unpackPlain(p.steps[0], replies)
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
	for i := range results {
		if err := results[i].Error(); err != nil {
			return nil, err
		}
	}
	return last.ToArray()
}

// fail gives each step the error of the command that carried it. If the server
// refused a merged command, each step must find out alone whether it was the cause.
func (p parcel) fail(err error) {
	_, refused := rueidis.IsRedisErr(err)
	for _, s := range p.steps {
		if s.Err = failure(err, s.Writes()); refused && len(p.steps) > 1 && !errors.Is(s.Err, driver.ErrOutcomeUnknown) {
			s.Err = beCareful(s.Err)
		}
	}
}

func (f *flight) newBundle(careful bool) *bundle {
	if len(f.spare) == 0 {
		return &bundle{careful: careful}
	}
	b := f.spare[len(f.spare)-1]
	f.spare, b.careful = f.spare[:len(f.spare)-1], careful
	return b
}

// land wakes the callers, and recycles the flight.
func (f *flight) land() {
	large := len(f.parcels) > 8*maxCalls
	for _, p := range f.parcels {
		large = large || p.size > 2*maxMerged
		clear(p.steps)
		*p.bundle = bundle{steps: p.steps[:0]}
		f.spare = append(f.spare, p.bundle)
	}
	for _, c := range f.calls {
		c.done <- struct{}{}
	}
	if !large {
		clear(f.calls)
		clear(f.commands)
		clear(f.lone[:])
		f.Driver, f.calls, f.commands, f.parcels = nil, f.calls[:0], f.commands[:0], f.parcels[:0]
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

// send adds a command to the flight, for the node that holds key.
func (f *flight) send(key string, head, tail []string) {
	built := f.client.B().Arbitrary(head...).Args(tail...).Build()
	if f.cluster {
		built = built.SetSlot(key)
	}
	f.commands = append(f.commands, built)
}
