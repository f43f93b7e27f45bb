// Package reboundotel turns a policy's events into OpenTelemetry metrics and span
// events.
//
// Every label comes from a fixed set, apart from the policy's name. Keys, hosts and
// the text of errors are never recorded: they have no bound, and can hold secrets.
package reboundotel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

// Telemetry holds the instruments. One serves any number of policies.
type Telemetry struct {
	meter    metric.Meter
	counters map[rebound.EventKind]metric.Int64Counter
	duration metric.Float64Histogram
	breakers metric.Int64ObservableGauge
}

// New makes the instruments. A nil provider means the global one.
func New(provider metric.MeterProvider) (*Telemetry, error) {
	if provider == nil {
		provider = otel.GetMeterProvider()
	}
	t := &Telemetry{meter: provider.Meter("github.com/rebound-go/rebound/contrib/reboundotel"), counters: map[rebound.EventKind]metric.Int64Counter{}}
	var errs [8]error
	for i, c := range []struct {
		kind       rebound.EventKind
		name, help string
	}{
		{rebound.EventCall, "calls", "Calls that ended."},
		{rebound.EventAttempt, "attempts", "Attempts that ended."},
		{rebound.EventRetry, "retries", "Waits before another attempt."},
		{rebound.EventRefusal, "refusals", "Attempts that a step refused."},
		{rebound.EventHedge, "hedges", "Further attempts that HEDGE started."},
		{rebound.EventFallback, "fallbacks", "Fallbacks that ran."},
	} {
		t.counters[c.kind], errs[i] = t.meter.Int64Counter("rebound."+c.name, metric.WithUnit("{"+c.kind.String()+"}"), metric.WithDescription(c.help))
	}
	t.duration, errs[6] = t.meter.Float64Histogram("rebound.call.duration", metric.WithUnit("s"), metric.WithDescription("How long calls took, waits included."),
		metric.WithExplicitBucketBoundaries(0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60))
	t.breakers, errs[7] = t.meter.Int64ObservableGauge("rebound.breakers", metric.WithUnit("{breaker}"), metric.WithDescription("Breakers in each state."))
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	return t, nil
}

// Option makes a policy report here. Name the policy too, with rebound.WithName.
func (t *Telemetry) Option() rebound.Option { return rebound.WithObserver(t.observe) }

func (t *Telemetry) observe(ctx context.Context, e rebound.Event) {
	labels := labelsOf(&e)
	if counter := t.counters[e.Kind]; counter != nil {
		set := metric.WithAttributeSet(attribute.NewSet(labels...))
		if counter.Add(ctx, 1, set); e.Kind == rebound.EventCall {
			t.duration.Record(ctx, e.Duration.Seconds(), set)
		}
	}
	addSpanEvent(ctx, &e, labels)
}

// WatchBreakers reports how many of a policy's breakers, over all its keys, are in
// each state. It does so until the registration is undone.
func (t *Telemetry) WatchBreakers(p *rebound.Policy) (metric.Registration, error) {
	return t.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		var counts [breaker.ForcedClosed + 1]int64
		for _, b := range p.Breakers() {
			counts[b.State]++
		}
		for state, n := range counts {
			o.ObserveInt64(t.breakers, n, metric.WithAttributes(policyKey.String(p.Name()), stateKey.String(snake(breaker.State(state)))))
		}
		return nil
	}, t.breakers)
}
