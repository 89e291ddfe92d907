package tyke_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/tyke-kv/tyke"
)

type eventLog []tyke.Event

func (l *eventLog) Trace(_ context.Context, e tyke.Event) { *l = append(*l, e) }

func TestTracing(t *testing.T) {
	var events eventLog
	var logged bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug}))
	ctx, db, s := demo(tyke.Trace(&events), tyke.Logger(logger), tyke.Prefix("secret"))
	defer db.Close()
	n := tyke.Key1[string, tyke.Number[int8]](s, "n:<id>")("secret")
	text := tyke.Key1[string, tyke.Value[string]](s, "text:<id>", tyke.Loadable())("secret")
	asNumber := tyke.Key1[string, tyke.Value[int]](tyke.NewSchema("app"), "{text:<id>}")("secret")
	ids := tyke.Key[tyke.Sequence](s, "ids")

	// The first run is overtaken by a write from outside the read phase.
	runs := 0
	contested := tyke.Transact(func(phase context.Context, r tyke.Reader) (tyke.Op, error) {
		_, err := n.Get().Do(phase, r)
		if runs++; runs == 1 {
			//tykevet:ignore a rival's write
			err = n.Set(1).Do(ctx, db)
		}
		return text.Set("secret"), err
	})
	_, _ = text.Get().Do(ctx, db)
	_ = text.Set("secret").Do(ctx, db)
	_, _ = asNumber.Get().Do(ctx, db)
	_ = contested.Do(ctx, db)
	_ = tyke.Atomic(n.Incr(127), n.Incr(1)).Do(ctx, db)
	_ = tyke.Pipeline(text.MustNotExist(), n.Incr(127)).Do(ctx, db)
	_ = text.MustEqual("other secret").Do(ctx, db)
	_ = tyke.Transact(func(context.Context, tyke.Reader) (tyke.Op, error) { return nil, errors.New("secret") }).Do(ctx, db)
	_, _ = tyke.Each([]int{1, 2}, func(int) tyke.Query[int8] { return n.Get() }).Do(ctx, db)
	_, _ = ids.Next().Do(ctx, db)

	var got strings.Builder
	for _, e := range events {
		fmt.Fprintf(&got, "%s %v %d %s %v\n", e.Operation, e.Patterns, e.Retries, e.Kind, e.Failed)
		if e.Start.IsZero() || e.Duration < 0 || (e.Err == nil) != (e.Kind == "") {
			t.Errorf("%+v", e)
		}
	}
	want := `Get [app:{text:<id>}] 0 not_found false
Set [app:{text:<id>}] 0  false
Get [app:{text:<id>}] 0 decode true
Set [app:n:<id>] 0  false
Transaction [app:n:<id> app:{text:<id>}] 1  false
Atomic [app:n:<id>] 0 overflow true
Pipeline [app:{text:<id>} app:n:<id>] 0 overflow true
Atomic [app:{text:<id>}] 0 check_failed false
Transaction [] 0 other true
Gather [app:n:<id>] 0  false
Incr [app:ids] 0  false
`
	if got.String() != want {
		t.Errorf("the events are\n%s\nwant\n%s", &got, want)
	}
	if all := fmt.Sprintf("%+v\n%s", events, &logged); strings.Contains(all, "secret") {
		t.Errorf("a parameter or a value got out:\n%s", all)
	}
	if log := logged.String(); strings.Count(log, "level=WARN") != 4 || strings.Count(log, "level=DEBUG") != 7 {
		t.Errorf("the log is\n%s", log)
	}
	if stats := db.Stats(); stats != (tyke.Stats{Operations: 11, Failures: 4, Retries: 1}) {
		t.Errorf("the counters are %+v", stats)
	}
}

func TestAChecksOwnErrorIsNoFailure(t *testing.T) {
	var events eventLog
	ctx, db, s := demo(tyke.Trace(&events))
	defer db.Close()
	stock, soldOut := tyke.Key[tyke.Number[int]](s, "stock"), errors.New("sold out")
	inStock := stock.AtLeast(1).Else(soldOut)
	for i, op := range []tyke.Action{inStock, tyke.Atomic(inStock, stock.Decr(1)), tyke.Pipeline(inStock, stock.Get())} {
		if err := op.Do(ctx, db); !errors.Is(err, soldOut) || events[i].Failed || events[i].Kind != "check_failed" || db.Stats().Failures > 0 {
			t.Errorf("%v, %+v, %+v", err, events[i], db.Stats())
		}
	}
	if _ = tyke.Pipeline(inStock, stock.Expire(0)).Do(ctx, db); db.Stats().Failures != 1 {
		t.Errorf("a failure beside the check gave %+v", db.Stats())
	}
}

func TestTraceKeys(t *testing.T) {
	var events eventLog
	ctx, db, s := demo(tyke.Trace(&events), tyke.TraceKeys())
	defer db.Close()
	name := tyke.Key1[int, tyke.Value[string]](s, "name:<id>")
	_, err := tyke.Each(make([]int, 100), func(int) tyke.Query[string] { return name(len(events)).Get() }).Do(ctx, db)
	if e := events[0]; fmt.Sprint(e.Keys) != "[app:name:0]" || e.Err.Error() != err.Error() {
		t.Errorf("%+v", e)
	}
	for _, option := range []tyke.Option{tyke.Trace(nil), tyke.Logger(nil)} {
		if _, err := tyke.Open(ctx, "mem:", option); !errors.Is(err, tyke.ErrInvalid) {
			t.Errorf("a nil tracer gives %v", err)
		}
	}
}
