package cache

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
)

const (
	// maxWatching is how many watches one call asks for at once.
	maxWatching = 512

	// maxFill is the most entries that one call adds. Watching more would cost
	// the caller more than the read; its next call adds the next ones.
	maxFill = 8 * maxWatching
)

// A fetch reads a step that missed, whole, so that it is one snapshot.
type fetch struct {
	driver.Step // the step's commands, the deadline of each new entry's keys, and the time
	asked       *driver.Step
	entries     []*entry // for each command, its new entry or nil
}

// fill runs the steps on the server, and keeps the replies to the missed ones.
func (c *Cache) fill(ctx context.Context, t *table, missed, others []*driver.Step) error {
	for _, s := range missed {
		clear(s.Replies)
	}
	at := now()
	if at < instant(c.paused.Load()) || at-instant(c.heard.Load()) > maxSilence {
		return c.Source.Do(ctx, append(others, missed...))
	}
	fetches, opened := prepare(t, missed, at)
	published := false
	defer func() {
		for i := 0; i < len(opened) && !published; i++ {
			t.release(opened[i])
		}
	}()
	if !c.watch(ctx, t, opened) {
		return c.Source.Do(ctx, append(others, missed...))
	}

	for i := range fetches {
		others = append(others, &fetches[i].Step)
	}
	sent := now()
	if err := c.Source.Do(ctx, others); err != nil {
		return err
	}
	published = true
	var again []*driver.Step
	for i := range fetches {
		f := &fetches[i]
		f.finish(t, c.reads.Add(1), sent)
		if f.Err != nil && !errors.Is(f.Err, driver.ErrUnavailable) {
			f.asked.Err = nil // the cause may be a command that was added
			again = append(again, f.asked)
		}
	}
	if len(again) == 0 {
		return nil
	}
	return c.Source.Do(ctx, again)
}

// prepare returns a fetch for each step, and the entries that they will fill.
func prepare(t *table, steps []*driver.Step, at instant) (fetches []fetch, opened []*entry) {
	fetches = make([]fetch, len(steps))
	for i, s := range steps {
		f := &fetches[i]
		f.asked, f.entries = s, make([]*entry, len(s.Commands))
		f.Step = driver.Step{Commands: slices.Clone(s.Commands), Size: s.Size}
		for j := range s.Commands {
			f.Commands[j].Flags &^= driver.Quiet
			if len(opened) == maxFill || t.find(ask(&s.Commands[j]), at) != nil {
				continue
			}
			e := t.open(&s.Commands[j])
			f.entries[j], opened = e, append(opened, e)
			for _, key := range e.keys {
				f.Commands, f.Size = append(f.Commands, driver.Command{Op: driver.Deadline, Key: key}), f.Size+len(key)
			}
		}
		if len(f.Commands) > len(s.Commands) {
			f.Commands = append(f.Commands, driver.Command{Op: driver.Time, Key: s.Commands[0].Key})
		}
		f.Replies = make([]driver.Reply, len(f.Commands))
	}
	return fetches, opened
}

// finish hands the outcome to the step that was asked, and settles the entries.
func (f *fetch) finish(t *table, read uint64, sent instant) {
	if f.asked.Err = f.Err; f.Err == nil {
		copy(f.asked.Replies, f.Replies)
	} else if failure, ok := errors.AsType[*driver.Failure](f.Err); ok && failure.Index >= len(f.entries) {
		f.asked.Err = failure.Err // the step that was asked has no such command
	}
	received, added := now(), f.Replies[len(f.entries):]
	for i, e := range f.entries {
		switch cmd, reply := &f.Commands[i], &f.Replies[i]; {
		case e != nil && f.Err != nil:
			t.release(e)
		case e != nil:
			e.received, e.expires = received, sent+maxAge
			for _, deadline := range added[:len(e.keys)] {
				if deadline.Int >= 0 {
					// Counted from before the server read its clock, so never too late.
					left := time.UnixMilli(deadline.Int).Sub(time.UnixMicro(added[len(added)-1].Int))
					e.expires = min(e.expires, sent+min(left, maxAge))
				}
			}
			added = added[len(e.keys):]
			e.latestRead.Store(read)
			t.publish(e, reply)
		case f.Err == nil:
			if held := t.find(ask(cmd), received); held != nil && cmd.SameReply(new(held.reply.unpack(nil)), reply) {
				held.latestRead.Store(read)
			}
		}
	}
}

// watch has the server report on the entries' keys, and tells whether it will.
func (c *Cache) watch(caller context.Context, t *table, entries []*entry) bool {
	ctx, cancel := context.WithTimeout(caller, maxSilence)
	defer cancel()
	var (
		next    atomic.Int64
		failed  atomic.Bool
		workers sync.WaitGroup
	)
	work := func() {
		for i := int(next.Add(1)); i <= len(entries) && !failed.Load(); i = int(next.Add(1)) {
			if err := c.watchOne(ctx, t, entries[i-1]); err != nil {
				failed.Store(true)
				general := ctx.Err() != nil || errors.Is(err, driver.ErrUnavailable) || errors.Is(err, errors.ErrUnsupported)
				if general && caller.Err() == nil { // spare the next callers the attempt
					c.paused.Store(int64(now() + maxSilence))
				}
			}
		}
	}
	for range min(len(entries), maxWatching) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
	return !failed.Load()
}

func (c *Cache) watchOne(ctx context.Context, t *table, e *entry) error {
	for _, key := range e.keys {
		cancel, err := c.Watch(ctx, key, func() { t.drop(e) })
		if err != nil {
			return err
		}
		t.attach(e, cancel)
	}
	return nil
}
