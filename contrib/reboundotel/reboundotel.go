// Package reboundotel turns a policy's events into OpenTelemetry metrics and span
// events.
//
// Every label comes from a fixed set, apart from the policy's name. Keys, hosts and
// the text of errors are never recorded: they have no bound, and can hold secrets.
package reboundotel

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/rebound-go/rebound"
)

// Telemetry holds the instruments. One serves any number of policies.
type Telemetry struct {
	meter    metric.Meter
	counters map[rebound.EventKind]metric.Int64Counter
	duration metric.Float64Histogram
	breakers metric.Int64ObservableGauge
	gauges   [len(gaugeKinds)]metric.Float64ObservableGauge
	labelled sync.Map     // from labels to their *labelSet
	sets     atomic.Int32 // how many it has
}

// New makes the instruments. A nil provider means the global one.
func New(provider metric.MeterProvider) (*Telemetry, error) {
	if provider == nil {
		provider = otel.GetMeterProvider()
	}
	t := &Telemetry{meter: provider.Meter("github.com/rebound-go/rebound/contrib/reboundotel"), counters: map[rebound.EventKind]metric.Int64Counter{}}
	var errs [3]error
	for _, c := range []struct {
		kind       rebound.EventKind
		name, help string
	}{
		{rebound.EventCall, "calls", "Calls that ended."},
		{rebound.EventAttempt, "attempts", "Attempts that ended."},
		{rebound.EventRetry, "retries", "Waits before another attempt."},
		{rebound.EventRefusal, "refusals", "Attempts that a step refused."},
		{rebound.EventHedge, "hedges", "Further attempts that HEDGE started."},
		{rebound.EventFallback, "fallbacks", "Fallbacks that ran."},
		{rebound.EventFault, "faults", "Attempts that a FAULT failed or slowed."},
		{rebound.EventWait, "waits", "Waits that a shadowed step spared a call."},
	} {
		counter, err := t.meter.Int64Counter("rebound."+c.name, metric.WithUnit("{"+c.kind.String()+"}"), metric.WithDescription(c.help))
		t.counters[c.kind], errs[0] = counter, errors.Join(errs[0], err)
	}
	t.duration, errs[1] = t.meter.Float64Histogram("rebound.call.duration", metric.WithUnit("s"), metric.WithDescription("How long calls took, waits included."),
		metric.WithExplicitBucketBoundaries(0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60))
	t.breakers, errs[2] = t.meter.Int64ObservableGauge("rebound.breakers", metric.WithUnit("{breaker}"), metric.WithDescription("Breakers in each state."))
	if err := errors.Join(errors.Join(errs[:]...), t.makeGauges()); err != nil {
		return nil, err
	}
	return t, nil
}

// Option makes a policy report here. Name the policy too, with rebound.WithName.
func (t *Telemetry) Option() rebound.Option { return rebound.WithObserver(t.observe) }

func (t *Telemetry) observe(ctx context.Context, e rebound.Event) {
	set := t.setOf(labelsOf(&e))
	if counter := t.counters[e.Kind]; counter != nil {
		counter.Add(ctx, 1, set.add...)
	}
	if e.Kind == rebound.EventCall {
		t.duration.Record(ctx, e.Duration.Seconds(), set.record...)
	}
	addSpanEvent(ctx, &e, set.attrs)
}

// maxSets bounds the label sets that are kept, since policies may come and go under names of their own.
const maxSets = 4096

// setOf makes each set once, since that costs more than a measurement.
func (t *Telemetry) setOf(l labels) *labelSet {
	if set, known := t.labelled.Load(l); known {
		return set.(*labelSet)
	}
	if t.sets.Add(1) > maxSets { // those in use soon come back
		t.sets.Store(0)
		t.labelled.Clear()
	}
	set := l.set()
	t.labelled.Store(l, set)
	return set
}
