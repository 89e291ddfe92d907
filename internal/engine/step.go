package engine

import (
	"errors"

	"github.com/tyke-kv/tyke/internal/driver"
)

// A call is one command being run. Its methods are the commands.
type call struct {
	*driver.Command
	txn     *txn
	e       *entry // of Key, unless the command is keyless
	reply   *driver.Reply
	failure *driver.Failure
}

func (c *call) fail(err error, key string) {
	c.failure = &driver.Failure{Err: err}
	if key != c.Key {
		c.failure.Key = key
	}
}

// failureOver returns the failure of a command or check that found stored.
func failureOver(err error, stored string) *driver.Failure {
	if errors.Is(err, driver.ErrNotNumber) {
		return &driver.Failure{Err: err, Raw: stored}
	}
	return &driver.Failure{Err: err}
}

// others returns the entries of the command's Keys.
func (c *call) others() []*entry {
	entries := make([]*entry, len(c.Others()))
	for i, key := range c.Others() {
		entries[i] = c.txn.entry(key)
	}
	return entries
}

// sources returns what a command that combines keys reads: its Keys and,
// unless it replaces it, its Key before them.
func (c *call) sources() []*entry {
	if c.Replaces() {
		return c.others()
	}
	return append([]*entry{c.e}, c.others()...)
}

// count adds one to the reply if the condition holds.
func (c *call) count(condition bool) {
	if condition {
		c.reply.Int++
	}
}

// A savepoint is an entry as it was before the running step.
type savepoint struct {
	entry *entry
	state state
}

func (t *txn) runStep(step *driver.Step) {
	t.stepTime, step.Err = 0, nil
	published := len(t.messages)
	failure := t.apply(step)
	for i := range t.saved {
		s := &t.saved[i]
		if s.entry.saved = false; failure != nil {
			s.entry.state = s.state
		}
	}
	t.saved = t.saved[:0]
	if failure != nil {
		t.messages = t.messages[:published]
		fail(step, failure)
	}
}

func (t *txn) apply(step *driver.Step) *driver.Failure {
	for i := range step.Checks {
		if failure := t.check(&step.Checks[i]); failure != nil {
			failure.Check, failure.Index = true, i
			return failure
		}
	}
	for i := range step.Commands {
		if failure := t.execute(&step.Commands[i], &step.Replies[i]); failure != nil {
			failure.Index = i
			return failure
		}
	}
	return nil
}

func (t *txn) check(check *driver.Check) *driver.Failure {
	if failure := t.execute(&check.Command, &t.observed); failure != nil {
		return failure
	}
	if err := check.Judge(&t.observed); err != nil {
		return failureOver(err, t.observed.Str)
	}
	return nil
}

func (t *txn) execute(command *driver.Command, reply *driver.Reply) *driver.Failure {
	*reply = driver.Reply{}
	c := &t.call
	c.Command, c.reply, c.failure = command, reply, nil
	if c.Op.Keyless() {
		commands[c.Op](c)
		return nil
	}
	c.e = t.entry(c.Key)
	switch {
	case !c.typesFit():
	case c.Op.Writes():
		c.write()
	default:
		commands[c.Op](c)
	}
	return c.failure
}

func (c *call) typesFit() bool {
	want := c.Op.Type()
	fits := func(e *entry, key string) bool {
		if want != driver.AnyType && e.exists() && e.typ != want {
			c.fail(driver.ErrWrongType, key)
		}
		return c.failure == nil
	}
	if !c.Replaces() && !fits(c.e, c.Key) {
		return false
	}
	for _, key := range c.Others() {
		if !fits(c.txn.entry(key), key) {
			return false
		}
	}
	return true
}

// write runs a command that writes, with the rules common to all of them.
func (c *call) write() {
	deadline := c.deadlineToApply()
	if c.Has(driver.Replace) {
		c.e.clear()
	}
	commands[c.Op](c)
	c.e.clearIfEmpty()
	for _, key := range c.Others() {
		c.txn.entry(key).clearIfEmpty()
	}
	if c.Expiry.Mode != driver.Natural {
		c.e.setDeadline(deadline)
	}
	if c.Expiry.Mode == driver.Renew {
		for _, part := range c.Group() {
			c.txn.entry(part).setDeadline(deadline)
		}
	}
}

// deadlineToApply works out the command's Expiry, before the command runs.
func (c *call) deadlineToApply() int64 {
	if c.Expiry.Mode == driver.Keep {
		for _, part := range c.Group() {
			if e := c.txn.entry(part); e.exists() {
				return e.deadline
			}
		}
		if c.e.exists() {
			return c.e.deadline
		}
	}
	if c.Expiry.Millis == 0 {
		return 0
	}
	return c.txn.millis() + c.Expiry.Millis
}

var commands = [...]func(*call){
	driver.Time:        (*call).time,
	driver.Publish:     (*call).publish,
	driver.Subscribers: (*call).subscribers,

	driver.Exists:   (*call).exists,
	driver.TypeOf:   (*call).typeOf,
	driver.Delete:   (*call).delete,
	driver.Deadline: (*call).deadline,
	driver.Expire:   (*call).expire,
	driver.Persist:  (*call).persist,

	driver.Get:      (*call).get,
	driver.Set:      (*call).set,
	driver.DeleteIf: (*call).deleteIf,
	driver.Incr:     (*call).incr,

	driver.StrLen:   (*call).size,
	driver.GetRange: (*call).getRange,
	driver.SetRange: (*call).setRange,
	driver.Append:   (*call).append,

	driver.BitCount:  (*call).bitCount,
	driver.IncrSlot:  (*call).incrSlot,
	driver.ClearSlot: (*call).clearSlot,

	driver.PFAdd:   (*call).pfAdd,
	driver.PFCount: (*call).pfCount,
	driver.PFMerge: (*call).pfMerge,

	driver.HGet:      (*call).hGet,
	driver.HExists:   (*call).hasMember,
	driver.HMGet:     (*call).lookUp,
	driver.HGetAll:   (*call).allMembers,
	driver.HLen:      (*call).size,
	driver.HScan:     (*call).scanMembers,
	driver.HPut:      (*call).hPut,
	driver.HSet:      (*call).hSet,
	driver.HDel:      (*call).removeMembers,
	driver.HDeleteIf: (*call).hDeleteIf,
	driver.HIncr:     (*call).hIncr,

	driver.SIsMember:   (*call).hasMember,
	driver.SMIsMember:  (*call).lookUp,
	driver.SMembers:    (*call).allMembers,
	driver.SCard:       (*call).size,
	driver.SScan:       (*call).scanMembers,
	driver.SUnion:      (*call).sUnion,
	driver.SInter:      (*call).sInter,
	driver.SDiff:       (*call).sDiff,
	driver.SAdd:        (*call).sAdd,
	driver.SRem:        (*call).removeMembers,
	driver.SUnionStore: (*call).sUnion,
	driver.SInterStore: (*call).sInter,
	driver.SDiffStore:  (*call).sDiff,

	driver.LLen:   (*call).size,
	driver.LRange: (*call).lRange,
	driver.LPush:  (*call).lPush,
	driver.LPop:   (*call).lPop,
	driver.LRem:   (*call).lRem,
	driver.LTrim:  (*call).lTrim,
	driver.LMove:  (*call).lMove,

	driver.ZScore:      (*call).zScore,
	driver.ZRank:       (*call).zRank,
	driver.ZCard:       (*call).size,
	driver.ZCount:      (*call).zCount,
	driver.ZRange:      (*call).zRange,
	driver.ZScan:       (*call).scanMembers,
	driver.ZUnion:      (*call).zUnion,
	driver.ZInter:      (*call).zInter,
	driver.ZAdd:        (*call).zAdd,
	driver.ZIncr:       (*call).zIncr,
	driver.ZRem:        (*call).removeMembers,
	driver.ZRemRange:   (*call).zRemRange,
	driver.ZPop:        (*call).zPop,
	driver.ZUnionStore: (*call).zUnion,
	driver.ZInterStore: (*call).zInter,
	driver.ZMove:       (*call).zMove,
}
