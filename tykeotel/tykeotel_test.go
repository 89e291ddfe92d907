package tykeotel_test

import (
	"context"
	"fmt"
	"log"
	"maps"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/jobs"
	"github.com/tyke-kv/tyke/tykeotel"
)

var (
	app    = tyke.NewSchema("app")
	visits = tyke.Key1[string, tyke.Number[int8]](app, "visits:<user>")
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx, recorder := context.Background(), tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)))

	db, err := tyke.Open(ctx, "mem:", tykeotel.Trace(tykeotel.Config{}))
	check(err)
	defer db.Close()

	counters, err := tykeotel.Observe(db, tykeotel.Config{})
	check(err)
	defer func() { check(counters.Unregister()) }()

	_, err = visits("ada").Incr(1).Do(ctx, db)
	fmt.Println(recorder.Ended()[0].Name(), err)
	// Output: Incr app:visits:<user> <nil>
}

func TestSpansAndMetrics(t *testing.T) {
	recorder, reader := tracetest.NewSpanRecorder(), sdkmetric.NewManualReader()
	config := tykeotel.Config{
		TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)),
		MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)),
		Attributes:     []attribute.KeyValue{attribute.String("role", "main")},
	}
	db, err := tyke.Open(t.Context(), "mem:", tykeotel.Trace(config))
	check(err)
	defer db.Close()
	_, err = tykeotel.Observe(db, config)
	check(err)

	ctx, parent := config.TracerProvider.Tracer("test").Start(t.Context(), "request")
	began := time.Now()
	_, _ = visits("secret").Incr(100).Do(ctx, db)
	_, _ = visits("secret").Incr(100).Do(ctx, db)
	_ = visits("secret").MustNotExist().Do(ctx, db)

	spans := recorder.Ended()
	for i, want := range []struct {
		name, attribute string
		status          codes.Code
	}{
		{"Incr app:visits:<user>", "role=main", codes.Unset},
		{"Incr app:visits:<user>", "error.type=overflow", codes.Error},
		{"Atomic app:visits:<user>", "tyke.answer=check_failed", codes.Unset},
	} {
		span, set := spans[i], attribute.NewSet(spans[i].Attributes()...)
		text := set.Encoded(attribute.DefaultEncoder()) + " " + span.Status().Description
		if span.Name() != want.name || span.Status().Code != want.status || !strings.Contains(text, want.attribute) || strings.Contains(text, "secret") {
			t.Errorf("span %d is %q, %v, with %s", i, span.Name(), span.Status(), text)
		}
		if !span.Parent().Equal(parent.SpanContext()) || span.StartTime().Before(began) || span.EndTime().Before(span.StartTime()) {
			t.Errorf("span %d is not within the request", i)
		}
	}

	var data metricdata.ResourceMetrics
	check(reader.Collect(ctx, &data))
	got := map[string]int64{}
	for _, m := range data.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			got[m.Name] = data.DataPoints[0].Value
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				got[m.Name] += int64(point.Count)
			}
		}
	}
	want := map[string]int64{
		"db.client.operation.duration": 3, "tyke.operations": 3, "tyke.failures": 1, "tyke.unknown_outcomes": 0, "tyke.retries": 0,
		"tyke.loads": 0, "tyke.cache.hits": 0, "tyke.cache.misses": 0, "tyke.cache.evictions": 0, "tyke.cache.size": 0,
	}
	if !maps.Equal(got, want) {
		t.Errorf("the metrics are %v; want %v", got, want)
	}
}

type reporter struct{}

func (reporter) TraceID(ctx context.Context, _ int) (string, error) {
	return trace.SpanContextFromContext(ctx).TraceID().String(), nil
}

func ExamplePropagator() {
	otel.SetTextMapPropagator(propagation.TraceContext{})
	db, err := tyke.Open(context.Background(), "mem:")
	check(err)
	defer db.Close()

	traced := jobs.Propagate(tykeotel.Propagator(nil))
	reports := tyke.Key[jobs.Queue[reporter]](tyke.NewSchema("app"), "reports", traced)

	traceID := jobs.Define(reports, "trace-id", reporter.TraceID)
	working, stop := context.WithCancel(context.Background())
	defer stop()
	go func() { _ = reports.Work(working, db, reporter{}) }()

	ctx, span := sdktrace.NewTracerProvider().Tracer("example").Start(context.Background(), "request")
	id, err := traceID.Call(ctx, db, 0)
	fmt.Println(id == span.SpanContext().TraceID().String(), err)
	// Output: true <nil>
}
