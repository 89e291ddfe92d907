package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tyke-kv/tyke/internal/driver"
	"github.com/tyke-kv/tyke/store"
)

// A txn is the engine's side of one View or Update. It is reused, with its
// buffers, so that a simple step allocates only what it stores.
type txn struct {
	engine *Engine
	view   func(store.Tx) error // the methods, bound once
	update func(store.Tx) (store.Batch, error)
	uses   int

	// The work: steps, or else a chore of the engine's own.
	steps   []*driver.Step
	chore   func()
	entries []*entry
	names   []string          // of the entries
	byName  map[string]*entry // once they are too many to search
	writing bool              // it is an Update
	once    bool              // the View allows one Read

	// One attempt at it.
	tx       store.Tx
	err      error // the first of the store; later reads find nothing
	reads    int
	micros   int64     // the store's clock, or 0 before it is asked
	sampled  time.Time // when it was asked, if the store is shared
	lead     int64     // how many microseconds the latest step's time is ahead of it
	spans    []store.Span
	wishes   []wish
	edits    []edit      // of the entry that is being flushed
	rows     []store.Row // of the page that is being rewritten, or to overwrite
	body     []byte      // that is being packed
	done     []bool      // which of the rows were overwritten
	batch    store.Batch
	messages []driver.Message
	schedule bool // the reclaimer has new work

	// The step that is running.
	call     call
	saved    []savepoint
	stepTime int64
	observed driver.Reply // a check's reply
}

// errMoreReads ends an attempt that promised the store a single Read.
var errMoreReads = errors.New("a second read is needed")

func newTxn(e *Engine) *txn {
	t := &txn{engine: e}
	t.view, t.update = t.attempt, t.attemptWrite
	t.call.txn = t
	return t
}

// begin returns a txn with no work, to be released after use.
func (e *Engine) begin() *txn {
	t, _ := e.txns.Get().(*txn)
	t.steps, t.chore, t.byName, t.once, t.writing = nil, nil, nil, false, false
	t.entries, t.names = t.entries[:0], t.names[:0]
	return t
}

// release pools the txn, but not forever, since its buffers pin old data.
func (t *txn) release() {
	const maxUses = 4096
	if t.uses++; t.uses < maxUses {
		t.engine.txns.Put(t)
	}
}

// maintain commits what chore does to the named entries. It may call it again.
func (e *Engine) maintain(ctx context.Context, names []string, chore func(*txn)) error {
	t := e.begin()
	defer t.release()
	for _, name := range names {
		t.named(name)
	}
	t.chore = func() { chore(t) }
	return t.commit(ctx)
}

func (t *txn) runSteps(ctx context.Context, steps []*driver.Step, write bool) error {
	t.steps = steps
	for _, step := range steps {
		for key := range step.Keys {
			t.entry(key)
		}
		if t.engine.peers != nil {
			t.nameChannels(step)
		}
	}
	if write {
		return t.commit(ctx)
	}
	t.once = t.engine.kind == store.Remote
	err := t.engine.store.View(ctx, t.once, t.view)
	if t.once && errors.Is(err, errMoreReads) {
		t.once = false
		err = t.engine.store.View(ctx, false, t.view)
	}
	if err != nil || t.engine.kind == store.Volatile {
		return t.engine.translate(err)
	}
	return t.confirmExpiry(ctx)
}

// confirmExpiry follows a View. A write from before a deadline may have been
// committing meanwhile, so a key counts as expired only under its lock. If one
// has changed by then, the steps run again under all their locks.
func (t *txn) confirmExpiry(ctx context.Context) error {
	var names []string
	for _, e := range t.entries {
		if e.lapsed != 0 {
			names = append(names, e.name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	ctx, release := t.engine.bind(ctx)
	defer release()
	var changed bool
	err := t.engine.maintain(ctx, names, func(locked *txn) {
		changed = slices.ContainsFunc(locked.entries, func(e *entry) bool { return e.lapsed != t.named(e.name).lapsed })
	})
	if err != nil || !changed {
		return err
	}
	t.once = false
	return t.commit(ctx)
}

func (t *txn) commit(ctx context.Context) error {
	e := t.engine
	t.writing = true
	if err := e.store.Update(ctx, t.names, t.update); err != nil {
		return e.translate(err)
	}
	if t.chore == nil {
		e.hub.wakeModified(t.entries)
	}
	for _, m := range t.messages {
		e.hub.deliver(m)
	}
	if t.chore == nil && len(t.batch.Writes) > 1 {
		e.reclaimer.written.Add(int64(len(t.batch.Writes)))
	}
	if t.schedule {
		signal(e.reclaimer.scheduled)
	}
	return nil
}

func (t *txn) attempt(tx store.Tx) error {
	t.tx, t.err, t.reads, t.micros, t.schedule = tx, nil, 0, 0, false
	t.batch.Writes, t.batch.Notices, t.messages = t.batch.Writes[:0], t.batch.Notices[:0], t.messages[:0]
	t.load()
	if t.chore != nil && t.err == nil {
		t.chore()
	}
	for i := 0; i < len(t.steps) && t.err == nil; i++ {
		t.runStep(t.steps[i])
	}
	return t.err
}

func (t *txn) attemptWrite(tx store.Tx) (store.Batch, error) {
	if err := t.attempt(tx); err != nil {
		return store.Batch{}, err
	}
	if t.engine.kind == store.Remote {
		t.expectFlush(t.chore == nil)
	}
	for _, e := range t.entries {
		if e.modified {
			e.flush()
		}
	}
	if len(t.batch.Writes) > 1 {
		slices.SortFunc(t.batch.Writes, func(a, b store.Write) int { return strings.Compare(a.Key, b.Key) })
	}
	if t.engine.peers != nil {
		t.notify()
		t.awaitClock()
	}
	return t.batch, t.err
}

// entry returns a key's entry. All are asked for once before they are loaded.
func (t *txn) entry(key string) *entry {
	name := nameOf(key)
	e := t.named(name)
	if name != key {
		e.hashedKey = key
	}
	return e
}

func (t *txn) named(name string) *entry {
	const searched = 8
	if t.byName == nil {
		if i := slices.Index(t.names, name); i >= 0 {
			return t.entries[i]
		}
	} else if e := t.byName[name]; e != nil {
		return e
	}

	n := len(t.entries)
	t.entries, t.names = slices.Grow(t.entries, 1)[:n+1], append(t.names, name)
	if t.entries[n] == nil {
		t.entries[n] = &entry{txn: t}
	}
	e := t.entries[n]
	e.name, e.hashedKey = name, ""
	if n == searched {
		t.byName = make(map[string]*entry, len(t.steps))
		for _, e := range t.entries {
			t.byName[e.name] = e
		}
	} else if n > searched {
		t.byName[name] = e
	}
	return e
}

// load reads every head, and on a remote store what the steps will need too.
func (t *txn) load() {
	remote := t.engine.kind == store.Remote
	t.forgetWishes()
	for _, e := range t.entries {
		e.state, e.saved = state{}, false
		t.ask(store.Span{Start: e.name})
	}
	t.saved = t.saved[:0]
	var ahead foresight
	if remote {
		ahead = t.foresee()
	}
	if !t.read() {
		return
	}
	var damaged []*entry
	for i, e := range t.entries {
		if !e.load(t.spans[i].Rows) {
			damaged = append(damaged, e)
		}
	}
	if remote {
		t.grantWishes()
		ahead.complete()
	}
	for _, e := range damaged {
		e.salvage()
	}
}

// ask adds a span to the next read.
func (t *txn) ask(span store.Span) {
	n := len(t.spans)
	t.spans = slices.Grow(t.spans, 1)[:n+1]
	span.Rows = t.spans[n].Rows[:0]
	t.spans[n] = span
}

func (t *txn) read() (ok bool) {
	if t.reads++; t.once && t.reads > 1 {
		t.fail(errMoreReads)
	}
	if t.err == nil {
		t.err = t.tx.Read(t.spans)
	}
	return t.err == nil
}

// readSpan reads one span, whose rows are valid until the next read.
func (t *txn) readSpan(span store.Span) []store.Row {
	t.spans = t.spans[:0]
	if t.ask(span); !t.read() {
		return nil
	}
	return t.spans[0].Rows
}

func (t *txn) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

func corrupt(name string) error { return fmt.Errorf("%w: key %q", store.ErrCorrupt, name) }

func (t *txn) write(key, value string) {
	t.batch.Writes = append(t.batch.Writes, store.Write{Key: key, Value: value})
}

func (t *txn) erase(key string) {
	t.batch.Writes = append(t.batch.Writes, store.Write{Key: key, Delete: true})
}

func (t *txn) clock() int64 {
	if t.micros == 0 {
		t.micros = t.tx.Now().UnixMicro()
		if t.lead = 0; t.engine.peers != nil {
			t.sampled = time.Now()
		}
	}
	return t.micros
}

// awaitClock keeps the locks until the store's clock has passed the times that
// the steps were given, so that another process gives out later ones.
func (t *txn) awaitClock() {
	if t.micros != 0 && t.lead > 0 {
		time.Sleep(time.Duration(min(t.lead, maxSteps)+1)*time.Microsecond - time.Since(t.sampled))
	}
}

// millis returns the time by which deadlines are set and judged.
func (t *txn) millis() int64 { return t.clock() / 1000 }

// now returns the running step's own microsecond, later than any step's before.
func (t *txn) now() int64 {
	for t.stepTime == 0 {
		last := t.engine.lastMicro.Load()
		if next := max(t.clock(), last+1); t.engine.lastMicro.CompareAndSwap(last, next) {
			t.stepTime, t.lead = next, next-t.micros
		}
	}
	return t.stepTime
}
