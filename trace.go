package tyke

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// A Tracer is told of each operation that a [DB] has run.
type Tracer interface {
	// Trace is called on the operation's goroutine and with its context, just
	// before Do returns. It must be quick, and safe for concurrent use.
	Trace(ctx context.Context, e Event)
}

// An Event describes one call of Do. Without [TraceKeys], nothing in it comes
// from a value or a key's parameter.
type Event struct {
	// Operation is the name of a lone command, such as "Get" or "HIncr", or else
	// "Gather", "Atomic", "Transaction" or "Pipeline".
	Operation string

	// Patterns holds the first 16 declared patterns that were used, such as
	// "app:user:<id>", in order and without repeats.
	Patterns []string

	// Keys holds the first 16 keys in the same way, but only with [TraceKeys].
	Keys []string

	Start    time.Time
	Duration time.Duration
	Retries  int // how often a transaction's function ran again

	// Kind classifies Err in a fixed word, such as "not_found" or "unavailable".
	// It is "other" for an error of the caller's or the server's, and "" for none.
	Kind string

	// Err stands for the error that Do returned, whose text names keys and may
	// quote values. It is the bare cause, such as [ErrNotFound], or else tells
	// only the error's type. With [TraceKeys], it is the error itself.
	Err error

	// Failed is set for any error but [ErrNotFound], [ErrExists] and
	// [ErrCheckFailed], which are answers. So is what Else gives for the last.
	Failed bool
}

// Trace reports each operation to t. It can be given more than once.
func Trace(t Tracer) Option {
	return Option{func(c *config) {
		if c.tracing.tracers = append(c.tracing.tracers, t); t == nil {
			c.err = errors.New("the tracer is nil")
		}
	}}
}

// TraceKeys lets events and logs hold key names and whole errors. Those contain
// the keys' parameters, and an error may quote a member or a stored value.
func TraceKeys() Option { return Option{func(c *config) { c.tracing.keys = true }} }

// Logger writes each operation's [Event] to logger: at the level Warn if it failed,
// and otherwise at Debug.
func Logger(logger *slog.Logger) Option {
	if logger == nil {
		return Trace(nil)
	}
	return Trace(logTracer{logger})
}

type logTracer struct{ *slog.Logger }

func (l logTracer) Trace(ctx context.Context, e Event) {
	level := slog.LevelDebug
	if e.Failed {
		level = slog.LevelWarn
	}
	if !l.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{slog.String("operation", e.Operation), slog.Any("patterns", e.Patterns), slog.Duration("duration", e.Duration)}
	if len(e.Keys) > 0 {
		attrs = append(attrs, slog.Any("keys", e.Keys))
	}
	if e.Retries > 0 {
		attrs = append(attrs, slog.Int("retries", e.Retries))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.Any("error", e.Err))
	}
	l.LogAttrs(ctx, level, "tyke", attrs...)
}

type tracing struct {
	tracers []Tracer
	keys    bool
}

// A trace gathers an operation's event, also from the steps of its read phases
// and its pipeline.
type trace struct {
	*tracing
	mu    sync.Mutex
	event Event
	last  *part // whose pattern was noted last
}

func (t *tracing) begin() *trace { return &trace{tracing: t, event: Event{Start: time.Now()}} }

func (t *trace) note(at *place, key string) {
	const most = 16
	add := func(list *[]string, text string) {
		if len(*list) < most && !slices.Contains(*list, text) {
			*list = append(*list, text)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if d := at.decl; d != t.last && d.declaration != nil {
		t.last = d
		add(&t.event.Patterns, d.pattern.String()+d.suffix)
	}
	if t.keys {
		add(&t.event.Keys, key)
	}
}

func (t *trace) emit(s *step, err error) {
	t.mu.Lock()
	e := t.event
	t.mu.Unlock()
	e.Operation, e.Duration, e.Retries, e.Failed = s.operation(), time.Since(e.Start), s.reruns, !s.declined && failed(err)
	if err != nil {
		if e.Kind, e.Err = classify(err); s.declined {
			e.Kind, e.Err = classify(ErrCheckFailed)
		}
		if t.keys {
			e.Err = err
		}
	}
	for _, tracer := range t.tracers {
		tracer.Trace(s.ctx, e)
	}
}

// operation names what the step has run.
func (s *step) operation() string {
	switch {
	case s.title != "":
		return s.title
	case len(s.Commands)-s.implied == 1 && len(s.Checks) == 0:
		return s.Commands[0].Op.String()
	case len(s.Checks) > 0 || s.Writes():
		return "Atomic"
	}
	return "Gather"
}

// causes lists what an error may wrap, the most telling first.
var causes = []struct {
	kind string
	err  error
}{
	{"outcome_unknown", ErrOutcomeUnknown}, {"partial", ErrPartial},
	{"closed", ErrClosed}, {"unavailable", ErrUnavailable}, {"full", ErrFull},
	{"read_only", ErrReadOnly}, {"corrupt", ErrCorrupt},
	{"canceled", context.Canceled}, {"timeout", context.DeadlineExceeded},
	{"wrong_type", ErrWrongType}, {"overflow", ErrOverflow}, {"invalid", ErrInvalid},
	{"too_large", ErrTooLarge}, {"conflict", ErrConflict}, {"cross_slot", ErrCrossSlot},
	{"cross_instance", ErrCrossInstance}, {"no_route", ErrNoRoute}, {"read_after_write", ErrReadAfterWrite},
	{"read_phase", ErrReadPhase}, {"unsupported", errors.ErrUnsupported},
	{"exists", ErrExists}, {"check_failed", ErrCheckFailed}, {"not_found", ErrNotFound},
}

var errUndecodable = errors.New("stored data is not of the declared type")

// classify returns an error's kind, and a stand-in that holds none of its text.
func classify(err error) (kind string, bare error) {
	err = withoutApplied(err)
	if batch, ok := err.(batchError); ok { //nolint:errorlint // as in onlyMisses
		if failures := slices.DeleteFunc(slices.Clone(batch), func(err error) bool { return !failed(err) }); len(failures) > 0 {
			err = failures.orNil()
		}
	}
	for _, cause := range causes {
		if errors.Is(err, cause.err) {
			return cause.kind, cause.err
		}
	}
	if errors.As(err, new(*DecodeError)) {
		return "decode", errUndecodable
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return "other", fmt.Errorf("an error of the type %T", err)
}
