package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/internal/seeded"
	"github.com/tyke-kv/tyke/internal/testbackend"
)

// Differential gives the same random steps to a real Redis and to the backend,
// and checks that results, errors and the final state agree. A failure shrinks to
// a short sequence. TYKE_SOAK=1 or -rapid.checks makes it longer.
func Differential(t *testing.T, backend testbackend.Backend) {
	sequences := 60
	if os.Getenv("TYKE_SOAK") != "" {
		sequences = 5000
	}
	redis, ours := testbackend.Redis.New(t), backend.New(t)
	sides := [2]side{{t.Context(), redis.Open(t), redis.Prefix}, {t.Context(), ours.Open(t), ours.Prefix}}
	round := 0
	seeded.Check(t, sequences, func(r *rapid.T) {
		round++
		g := newGenerator(r, round)
		agree := func(what string, step func(side) []outcome) {
			if diff := disagreement(step(sides[0]), step(sides[1])); diff != "" {
				r.Fatalf("%s differs (-Redis +%s):\n%.3000s", what, backend.Name, diff)
			}
		}
		r.Repeat(map[string]func(*rapid.T){"step": func(*rapid.T) { agree("the outcome", g.step()) }})
		agree("the final state", func(s side) (state []outcome) {
			for _, read := range g.everything() {
				state = append(state, s.run(tyke.Atomic, read)...)
			}
			return state
		})
	})
}

func disagreement(a, b []outcome) string {
	if cmp.Equal(a, b, cmpopts.EquateEmpty()) {
		return ""
	}
	return cmp.Diff(a, b, cmpopts.EquateEmpty())
}

// An outcome is a result or an error, in a form that backends must agree on.
type outcome struct {
	Value any
	Err   string
}

// A move is a generated operation.
type move struct {
	op tyke.Op

	// into returns the operation with an Into, and the means to fetch its result.
	into func() (tyke.Op, func() any)

	// read runs the operation, if it is a query.
	read func(context.Context, tyke.Reader) (any, error)
}

func acting(op tyke.Op) move {
	return move{op: op, into: func() (tyke.Op, func() any) { return op, func() any { return nil } }}
}

func writing[V any](c tyke.Command[V]) move {
	return move{op: c, into: func() (tyke.Op, func() any) {
		var v V
		return c.Into(&v), func() any { return v }
	}}
}

func reading[V any](q tyke.Query[V]) move {
	return move{
		op: q,
		into: func() (tyke.Op, func() any) {
			var v V
			return q.Into(&v), func() any { return v }
		},
		read: func(ctx context.Context, r tyke.Reader) (any, error) { return q.Do(ctx, r) },
	}
}

// A side is one of the two backends.
type side struct {
	ctx    context.Context
	db     *tyke.DB
	prefix string
}

// failure reduces an error to its causes and the first key that it names.
func (s side) failure(err error) outcome {
	if err == nil {
		return outcome{}
	}
	var causes []string
	for _, cause := range []error{
		tyke.ErrNotFound, tyke.ErrCheckFailed, tyke.ErrWrongType, tyke.ErrOverflow, tyke.ErrInvalid, tyke.ErrTooLarge, tyke.ErrReadAfterWrite,
	} {
		if errors.Is(err, cause) {
			causes = append(causes, cause.Error())
		}
	}
	if _, ok := errors.AsType[*tyke.DecodeError](err); ok {
		causes = append(causes, "decode")
	}
	if causes == nil { // unexpected, and never alike on both sides
		return outcome{Err: s.prefix + ": " + err.Error()}
	}
	return outcome{Err: fmt.Sprint(causes, " at ", strings.TrimPrefix(blamed(err), s.prefix))}
}

// bind returns the moves' operations, and the means to fetch their results.
func bind(moves []move) ([]tyke.Op, func() []outcome) {
	ops, fetchers := make([]tyke.Op, len(moves)), make([]func() any, len(moves))
	for i, m := range moves {
		ops[i], fetchers[i] = m.into()
	}
	return ops, func() []outcome {
		return upTo(len(moves), func(i int) outcome { return outcome{Value: fetchers[i]()} })
	}
}

// run runs the moves as one batch, and returns their results and then its error.
func (s side) run(batch func(...tyke.Op) tyke.Action, moves ...move) []outcome {
	ops, results := bind(moves)
	failure := s.failure(batch(ops...).Do(s.ctx, s.db))
	return append(results(), failure)
}

// A plot is a step with a transaction in it, and a write from outside that comes
// between the transaction's reads and its commit.
type plot struct{ before, reads, outside, writes []move }

// transact runs a plot. The transaction repeats its reads within the commit, and
// they must give what the read phase saw: the logic that both backends share could
// otherwise be wrong on both.
func (s side) transact(r *rapid.T, p plot) (log []outcome) {
	before, resultsBefore := bind(p.before)
	repeated, repeatedResults := bind(p.reads)
	writes, results := bind(p.writes)
	var seen []outcome
	err := tyke.Atomic(tyke.Atomic(before...), tyke.Transact(func(ctx context.Context, reader tyke.Reader) (tyke.Op, error) {
		seen = nil
		for _, m := range p.reads {
			v, err := m.read(ctx, reader)
			if err != nil && !errors.Is(err, tyke.ErrNotFound) {
				return nil, err
			}
			seen = append(seen, outcome{Value: v})
		}
		if log == nil {
			log = s.run(tyke.Pipeline, p.outside...)
		}
		return tyke.Atomic(slices.Concat(repeated, writes)...), nil
	})).Do(s.ctx, s.db)
	if err == nil {
		if diff := disagreement(seen, repeatedResults()); diff != "" {
			r.Fatalf("a transaction committed on reads that did not hold (-read phase +commit):\n%.3000s", diff)
		}
	}
	return slices.Concat(log, seen, resultsBefore(), results(), []outcome{s.failure(err)})
}

// step draws one step, which can then run on either side.
func (g *generator) step() func(side) []outcome {
	g.oddOwner = pick(g, "owner of the odd key", g.shapes...)
	switch pick(g, "step", "alone", "Atomic", "Atomic", "Pipeline", "Transact") {
	case "alone":
		m := g.move()
		return func(s side) []outcome {
			op, result := m.into()
			failure := s.failure(run(s.ctx, s.db, op))
			return []outcome{{Value: result()}, failure}
		}
	case "Atomic":
		moves := g.moves(2, 6)
		return func(s side) []outcome { return s.run(tyke.Atomic, moves...) }
	case "Pipeline":
		moves := g.moves(2, 6)
		return func(s side) []outcome { return s.run(tyke.Pipeline, moves...) }
	}
	p := plot{before: g.moves(0, 2), reads: g.reads(), outside: g.moves(0, 3), writes: g.moves(0, 2)}
	return func(s side) []outcome { return s.transact(g.T, p) }
}

// hours reads a TTL to the hour, since two servers never run a step at one instant.
func hours(shape expiring) move {
	return reading(tyke.Transform(shape.TTL(), func(d time.Duration) (time.Duration, error) { return d.Round(time.Hour), nil }))
}
