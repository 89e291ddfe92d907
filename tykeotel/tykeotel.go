// Package tykeotel reports Tyke's operations and counters to OpenTelemetry, and
// carries trace context with jobs.
//
// It is a module of its own, so that only its users depend on OpenTelemetry.
package tykeotel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/jobs"
)

const scope = "github.com/tyke-kv/tyke/tykeotel"

// Config says where telemetry goes. The zero Config uses OpenTelemetry's globals.
type Config struct {
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider

	// Attributes are added to every span and measurement, to tell DBs apart.
	Attributes []attribute.KeyValue
}

func (c Config) meter() metric.Meter {
	if c.MeterProvider == nil {
		c.MeterProvider = otel.GetMeterProvider()
	}
	return c.MeterProvider.Meter(scope)
}

// Trace is the option that gives each operation a client span, and records it in
// the histogram db.client.operation.duration.
func Trace(c Config) tyke.Option {
	if c.TracerProvider == nil {
		c.TracerProvider = otel.GetTracerProvider()
	}
	durations, err := c.meter().Float64Histogram("db.client.operation.duration",
		metric.WithUnit("s"), metric.WithDescription("Duration of database client operations."),
		metric.WithExplicitBucketBoundaries(0.00001, 0.0001, 0.00025, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10))
	if err != nil {
		otel.Handle(err)
	}
	common := append([]attribute.KeyValue{attribute.String("db.system.name", "tyke")}, c.Attributes...)
	return tyke.Trace(tracer{c.TracerProvider.Tracer(scope), durations, common})
}

type tracer struct {
	spans     trace.Tracer
	durations metric.Float64Histogram
	common    []attribute.KeyValue
}

func (t tracer) Trace(ctx context.Context, e tyke.Event) {
	name := e.Operation
	attrs := append([]attribute.KeyValue{attribute.String("db.operation.name", e.Operation)}, t.common...)
	if len(e.Patterns) > 0 {
		name += " " + e.Patterns[0]
		attrs = append(attrs, attribute.String("db.collection.name", e.Patterns[0]))
	}
	if e.Failed {
		attrs = append(attrs, attribute.String("error.type", e.Kind))
	}
	ctx, span := t.spans.Start(ctx, name, trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(e.Start), trace.WithAttributes(attrs...))
	if span.IsRecording() {
		describe(span, e)
	}
	span.End(trace.WithTimestamp(e.Start.Add(e.Duration)))
	if t.durations != nil {
		t.durations.Record(ctx, e.Duration.Seconds(), metric.WithAttributes(attrs...))
	}
}

// describe adds what varies too much for a metric.
func describe(span trace.Span, e tyke.Event) {
	span.SetAttributes(attribute.StringSlice("tyke.patterns", e.Patterns))
	if len(e.Keys) > 0 {
		span.SetAttributes(attribute.StringSlice("tyke.keys", e.Keys))
	}
	if e.Retries > 0 {
		span.SetAttributes(attribute.Int("tyke.retries", e.Retries))
	}
	if e.Failed {
		span.SetStatus(codes.Error, e.Err.Error())
	} else if e.Err != nil {
		span.SetAttributes(attribute.String("tyke.answer", e.Kind))
	}
}

var counters = []struct {
	name, description string
	of                func(*tyke.Stats) uint64
}{
	{"tyke.operations", "Operations run.", func(s *tyke.Stats) uint64 { return s.Operations }},
	{"tyke.failures", "Operations that failed.", func(s *tyke.Stats) uint64 { return s.Failures }},
	{"tyke.unknown_outcomes", "Writes whose outcome is unknown.", func(s *tyke.Stats) uint64 { return s.Unknown }},
	{"tyke.retries", "Reruns of transactions.", func(s *tyke.Stats) uint64 { return s.Retries }},
	{"tyke.loads", "Calls of GetOrLoad's function.", func(s *tyke.Stats) uint64 { return s.Loads }},
	{"tyke.cache.hits", "Steps answered from memory.", func(s *tyke.Stats) uint64 { return s.CacheHits }},
	{"tyke.cache.misses", "Cached steps that went to the server.", func(s *tyke.Stats) uint64 { return s.CacheMisses }},
	{"tyke.cache.evictions", "Replies dropped for lack of room.", func(s *tyke.Stats) uint64 { return s.CacheEvictions }},
}

// Observe reports a DB's [tyke.Stats] as metrics, until the result is unregistered.
func Observe(db *tyke.DB, c Config) (metric.Registration, error) {
	meter := c.meter()
	size, failure := meter.Int64ObservableUpDownCounter("tyke.cache.size", metric.WithUnit("By"), metric.WithDescription("Estimated size of the cache."))
	all := []metric.Observable{size}
	totals := make([]metric.Int64ObservableCounter, len(counters))
	for i, counter := range counters {
		total, err := meter.Int64ObservableCounter(counter.name, metric.WithDescription(counter.description))
		totals[i], all, failure = total, append(all, total), errors.Join(failure, err)
	}
	if failure != nil {
		return nil, failure
	}
	attrs := metric.WithAttributes(c.Attributes...)
	return meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		stats := db.Stats()
		o.ObserveInt64(size, int64(stats.CacheBytes), attrs)
		for i, counter := range counters {
			o.ObserveInt64(totals[i], int64(counter.of(&stats)), attrs)
		}
		return nil
	}, all...)
}

// Propagator makes a job's handler continue the trace of its Enqueue. Given nil,
// it uses whichever propagator is the global one when a job is enqueued or run.
func Propagator(p propagation.TextMapPropagator) jobs.Propagator { return propagator{p} }

type propagator struct{ given propagation.TextMapPropagator }

func (p propagator) current() propagation.TextMapPropagator {
	if p.given == nil {
		return otel.GetTextMapPropagator()
	}
	return p.given
}

func (p propagator) Inject(ctx context.Context, carrier map[string]string) {
	p.current().Inject(ctx, propagation.MapCarrier(carrier))
}

func (p propagator) Extract(ctx context.Context, carrier map[string]string) context.Context {
	return p.current().Extract(ctx, propagation.MapCarrier(carrier))
}
