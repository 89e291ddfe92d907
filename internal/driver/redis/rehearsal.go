package redis

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A rehearsal does in the client what the script does on the server: it judges a
// step's checks and guards, and turns its commands into ones that cannot fail.
//
// It runs until it has no questions. A question without an answer yet reads as
// empty, and the outcome of such a run does not count.
type rehearsal struct {
	step    *driver.Step
	writes  bool
	answers map[string]*rueidis.RedisMessage

	questions []order
	orders    []order // to send within MULTI

	words  words
	asked  map[string]bool
	keys   map[string]*shadow
	dated  bool // some command keeps a deadline, so shadows follow theirs
	early  bool // a question depends on the clock, which is not known yet
	origin driver.Failure
	err    error
}

// An order is a Redis command, and the index of the step's command behind it.
type order struct {
	words   []string
	origin  int
	answers bool // its reply is that command's
}

func (o order) id() string { return fmt.Sprintf("%q", o.words) }

// run returns the reason, if any, why the step must not be applied.
func (r *rehearsal) run() error {
	s := r.step
	*r = rehearsal{step: s, writes: r.writes, answers: r.answers, asked: map[string]bool{}, keys: map[string]*shadow{}}
	r.dated = slices.ContainsFunc(s.Commands, func(c driver.Command) bool { return c.Expiry.Mode == driver.Keep && needsExpiry(&c) })
	clear(s.Replies)
	for i := range s.Checks {
		c := &s.Checks[i]
		r.origin = driver.Failure{Check: true, Index: i}
		got := r.read(&c.Command)
		if err := c.Judge(&got); err != nil {
			r.fail(err, "", got.Str)
		}
	}
	for i := range s.Commands {
		r.origin = driver.Failure{Index: i}
		r.command(&s.Commands[i], &s.Replies[i])
	}
	if r.repeatDeadlines(); r.early {
		r.questions = []order{{words: []string{"TIME"}}}
	}
	return r.err
}

// fail records why the current check or command stops the step. The first reason stands.
func (r *rehearsal) fail(err error, key, raw string) {
	if r.err == nil {
		r.err = &driver.Failure{Check: r.origin.Check, Index: r.origin.Index, Key: key, Raw: raw, Err: err}
	}
}

// undecidable refuses a step that only the script can run.
func (r *rehearsal) undecidable(what string) {
	r.fail(fmt.Errorf("%w: %s depends on an earlier write of the step, which takes EVAL", errors.ErrUnsupported, what), "", "")
}

// ask returns the reply to a read of key, as it was before the step.
func (r *rehearsal) ask(key string, words ...string) *rueidis.RedisMessage {
	q := order{words: words}
	id := q.id()
	answer := r.answers[id]
	if answer == nil {
		if !r.asked[id] {
			r.asked[id], r.questions = true, append(r.questions, q)
		}
	} else if err := replyError(answer); err != nil {
		r.fail(refusal(err.Error()), key, "")
	} else {
		return answer
	}
	return new(rueidis.RedisMessage)
}

func (r *rehearsal) askNumber(name, key string) int64 {
	n, _ := r.ask(key, name, key).AsInt64()
	return n
}

// clock returns the step's time in microseconds, or 0 until that is known.
func (r *rehearsal) clock() int64 {
	if parts, _ := r.ask("", "TIME").AsIntSlice(); len(parts) == 2 {
		return parts[0]*1e6 + parts[1]
	}
	return 0
}

// spell returns a command's words, with the clock added to those that count from it.
func (r *rehearsal) spell(w *words) []string {
	all := slices.Concat(w.head, w.tail)
	for _, c := range w.clocks {
		now := r.clock()
		if c.millis {
			now /= 1000
		}
		all[c.word] = later(now, all[c.word])
	}
	return all
}

// later adds now to a number, which may be the open end of a range.
func later(now int64, offset string) string {
	number := strings.TrimPrefix(offset, "(")
	x, _ := strconv.ParseFloat(number, 64)
	return strings.TrimSuffix(offset, number) + itoa(int64(float64(now)+x))
}

// read runs a command on the data as it was before the step.
func (r *rehearsal) read(c *driver.Command) (reply driver.Reply) {
	if needsProbes(c) || len(c.Others()) > 0 {
		r.probeAll(c)
	}
	w := r.words.of(c, true)
	r.early = r.early || len(w.clocks) > 0 && r.clock() == 0
	absorb(r.step, &reply, c, r.ask(c.Key, r.spell(w)...))
	return reply
}

func (r *rehearsal) order(answers bool, words ...string) {
	r.orders = append(r.orders, order{words, r.origin.Index, answers})
}

func (r *rehearsal) command(c *driver.Command, reply *driver.Reply) {
	switch {
	case c.Op == driver.Subscribers:
	case c.Op == driver.Time:
		reply.Int = r.clock()
	case !r.writes:
		*reply = r.read(c)
	case c.Op == driver.Publish:
		r.order(false, r.spell(r.words.of(c, true))...)
	default:
		r.probeAll(c)
		setDeadline := r.planExpiry(c)
		r.apply(c, reply)
		setDeadline()
	}
}

// apply orders what c does, but for its expiry.
func (r *rehearsal) apply(c *driver.Command, reply *driver.Reply) {
	k := r.key(c.Key)
	switch c.Op {
	case driver.Incr, driver.HIncr:
		stored := r.cell(c)
		if stored.Nil {
			stored.Str = "0"
		}
		var err error
		if reply.Str, err = c.Number.Add(stored.Str, c.Value); err != nil {
			r.fail(err, "", stored.Str)
		}
		put := driver.Command{Op: driver.HPut, Key: c.Key, Field: c.Field, Value: reply.Str}
		if c.Op == driver.Incr {
			put.Op, put.Expiry.Mode = driver.Set, driver.Keep
		}
		r.write(&put, false)
	case driver.DeleteIf, driver.HDeleteIf:
		if stored := r.cell(c); stored.Nil || stored.Str != c.Value {
			return
		}
		if reply.Int = 1; c.Op == driver.DeleteIf {
			r.write(&driver.Command{Op: driver.Delete, Key: c.Key}, false)
		} else {
			r.write(&driver.Command{Op: driver.HDel, Key: c.Key, Args: []string{c.Field}}, false)
		}
	case driver.IncrSlot, driver.ClearSlot:
		r.changeSlot(c, reply)
	case driver.ZMove:
		r.move(c, reply)
	case driver.Append:
		if k.length+int64(len(c.Value)) > driver.MaxArray {
			r.fail(driver.ErrTooLarge, "", "")
		}
		r.write(c, true)
	default:
		if c.Has(driver.Replace) {
			if r.write(&driver.Command{Op: driver.Delete, Key: c.Key}, false); len(c.Args) == 0 {
				return
			}
		}
		r.write(c, true)
	}
}

// write orders one of Redis's own commands, and notes its effect.
func (r *rehearsal) write(c *driver.Command, answers bool) {
	r.order(answers, r.spell(r.words.of(c, true))...)
	if c.Op.Writes() {
		r.note(c)
	}
}

func (r *rehearsal) changeSlot(c *driver.Command, reply *driver.Reply) {
	text := r.text(c.Key, c.N+c.M)
	slot := text[c.N : c.N+c.M]
	put := driver.Command{Op: driver.SetRange, Key: c.Key, N: c.N}
	if c.Op == driver.IncrSlot {
		var err error
		if reply.Str, err = c.Number.AddPacked(string(slot), c.Value); err != nil {
			r.fail(err, "", string(slot))
		}
		put.Value = reply.Str
		r.write(&put, false)
		return
	}
	reply.Int = min(driver.CountBits(string(slot)), 1)
	clear(slot)
	if put.Value = string(slot); driver.CountBits(string(text)) == 0 {
		r.write(&driver.Command{Op: driver.Delete, Key: c.Key}, false)
	} else if reply.Int > 0 {
		r.write(&put, false)
	}
}

func (r *rehearsal) move(c *driver.Command, reply *driver.Reply) {
	source := c.Keys[0]
	if r.key(source).written {
		r.undecidable("what a sorted set has to move")
	}
	*reply = r.read(&driver.Command{Op: driver.ZRange, Flags: driver.WithScores, Key: source, Extra: &driver.Extra{Range: c.Range}})
	score := c.Value
	if c.Has(driver.FromNow) {
		score = later(r.clock(), score)
	}
	add, remove := driver.Command{Op: driver.ZAdd, Key: c.Key}, driver.Command{Op: driver.ZRem, Key: source}
	for pair := range slices.Chunk(reply.List, 2) {
		add.Args, remove.Args = append(add.Args, cmp.Or(score, pair[1]), pair[0]), append(remove.Args, pair[0])
	}
	if len(reply.List) > 0 {
		r.write(&add, false)
		r.write(&remove, false)
	}
}
