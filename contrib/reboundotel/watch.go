package reboundotel

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/metric"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

// WatchBreakers reports how many of a policy's breakers, over all its keys, are in each state.
// Shadowed ones have series of their own. It does so until the registration is undone.
func (t *Telemetry) WatchBreakers(p *rebound.Policy) (metric.Registration, error) {
	return t.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		type tally [breaker.ForcedClosed + 1]int64
		tallies := map[bool]tally{false: {}}
		for _, key := range p.Snapshot() {
			for _, b := range key.Breakers {
				counts := tallies[b.Shadow]
				counts[b.State]++
				tallies[b.Shadow] = counts
			}
		}
		for shadow, counts := range tallies {
			for state, n := range counts {
				labels := withShadow(shadow, policyKey.String(p.Name()), stateKey.String(snake(breaker.State(state))))
				o.ObserveInt64(t.breakers, n, metric.WithAttributes(labels...))
			}
		}
		return nil
	}, t.breakers)
}

type gauge int

const (
	bulkheadLimit gauge = iota
	bulkheadRunning
	bulkheadWaiting
	limiterRate
	limiterWaiting
	budgetLeft
)

var gaugeKinds = [...]struct{ name, unit, help string }{
	bulkheadLimit:   {"bulkhead.limit", "{call}", "How many calls may run at once."},
	bulkheadRunning: {"bulkhead.running", "{call}", "Calls that hold a slot."},
	bulkheadWaiting: {"bulkhead.waiting", "{call}", "Calls that wait for a slot."},
	limiterRate:     {"limiter.rate", "{call}/s", "The rate allowed, or zero while nothing is limited."},
	limiterWaiting:  {"limiter.waiting", "{call}", "Calls that wait for their turn."},
	budgetLeft:      {"budget.left", "{attempt}", "Retries or hedges that the emptiest budget can pay for."},
}

func (t *Telemetry) makeGauges() error {
	var errs [len(gaugeKinds)]error
	for i, g := range gaugeKinds {
		t.gauges[i], errs[i] = t.meter.Float64ObservableGauge("rebound."+g.name, metric.WithUnit(g.unit), metric.WithDescription(g.help))
	}
	return errors.Join(errs[:]...)
}

// WatchLimits reports the state of a policy's bulkheads, limiters and budgets, with a series for each
// step and none for a key. It does so until the registration is undone.
func (t *Telemetry) WatchLimits(p *rebound.Policy) (metric.Registration, error) {
	instruments := make([]metric.Observable, len(t.gauges))
	for i, g := range t.gauges {
		instruments[i] = g
	}
	return t.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		all, keys := readings{}, p.Snapshot()
		for i := range keys {
			// Once calls go under keys, as a client's do, the policy's own limits stand unused.
			all.add(&keys[i], i > 0 || len(keys) == 1)
		}
		for s, value := range all {
			o.ObserveFloat64(t.gauges[s.gauge], value, metric.WithAttributes(withShadow(s.shadow, policyKey.String(p.Name()), stepKey.String(s.step))...))
		}
		return nil
	}, instruments...)
}

type series struct {
	gauge  gauge
	step   string
	shadow bool
}

type readings map[series]float64

// add takes in one key's state.
func (r readings) add(key *rebound.Snapshot, withLimits bool) {
	names := stepNames{}
	for _, b := range key.Bulkheads {
		step := names.next(b.Step)
		r[series{bulkheadRunning, step, b.Shadow}] += float64(b.Running)
		r[series{bulkheadWaiting, step, b.Shadow}] += float64(b.Waiting)
		if withLimits {
			r[series{bulkheadLimit, step, b.Shadow}] += float64(b.Limit)
		}
	}
	for _, l := range key.Limiters {
		step := names.next(l.Step)
		r[series{limiterWaiting, step, l.Shadow}] += float64(l.Waiting)
		if withLimits {
			r[series{limiterRate, step, l.Shadow}] += l.Rate
		}
	}
	for _, b := range key.Budgets {
		s := series{budgetLeft, names.next(b.Step), false}
		if least, seen := r[s]; !seen || b.Left < least {
			r[s] = b.Left
		}
	}
}

// stepNames names a key's steps by kind, as limit, limit_2 and so on. Their text would make new series at each update.
type stepNames map[string]int

func (n stepNames) next(step string) string {
	kind, _, _ := strings.Cut(strings.ToLower(step), "(")
	if n[kind]++; n[kind] > 1 {
		return kind + "_" + strconv.Itoa(n[kind])
	}
	return kind
}
