package builtin

import (
	"math"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
)

// An Inspector is a gate that can show its state.
type Inspector interface {
	// Inspect adds the gate's state to a snapshot, under the step's text. It changes nothing. The key is as a Store takes it.
	Inspect(into *driver.Snapshot, step, key string, now time.Time)
}

func (g *breakerGate) Inspect(into *driver.Snapshot, step, key string, now time.Time) {
	g.inspectAs(g.State(key, now), into, step, now)
}

func (g *breakerGate) inspectAs(state breaker.State, into *driver.Snapshot, step string, now time.Time) {
	counts := g.local.breaker.Counts(now)
	into.Breakers = append(into.Breakers, driver.BreakerSnapshot{
		Step: step, Shadow: g.site.Step.Shadow, State: state, Calls: counts.Calls, Failures: counts.Failures, ReopensAt: counts.ReopensAt,
	})
}

func (s *sharedBreaker) Inspect(into *driver.Snapshot, step, key string, now time.Time) {
	s.inspectAs(s.State(key, now), into, step, now)
}

func (s *serverBreaker) Inspect(into *driver.Snapshot, step, key string, now time.Time) {
	s.inspectAs(s.State(key, now), into, step, now)
	added := &into.Breakers[len(into.Breakers)-1]
	s.clients.each(func(own *localBreaker) {
		if own.breaker.State(now) != breaker.Closed && !own.breaker.AtRest(now) {
			added.RefusedClients++
		}
	})
}

func (g *limitGate) Inspect(into *driver.Snapshot, step, _ string, now time.Time) {
	limiter := driver.LimiterSnapshot{Step: step, Shadow: g.site.Step.Shadow, Rate: float64(g.rate.Limit) / g.rate.Per.Seconds(), Remaining: -1}
	if own, ok := g.turns.(ownTurns); ok {
		limiter.Remaining = own.limiter.Take(now, 0).Remaining
	}
	if claims := g.claims.Load(); claims != nil {
		claims.mu.Lock()
		limiter.Waiting = claims.length
		claims.mu.Unlock()
	}
	if kept, ok := g.purse.Load().(*purse); ok {
		kept.mu.Lock()
		for _, l := range kept.lines {
			limiter.Waiting += l.length
		}
		kept.mu.Unlock()
	}
	into.Limiters = append(into.Limiters, limiter)
}

func (g *autoLimit) Inspect(into *driver.Snapshot, step, _ string, now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	limiter := driver.LimiterSnapshot{Step: step, Shadow: g.step.Shadow, Remaining: -1}
	if rate := g.rate.Limit(now); !math.IsInf(rate, 1) {
		limiter.Rate = rate
	}
	if g.waiting != nil {
		limiter.Waiting = g.waiting.length
	}
	into.Limiters = append(into.Limiters, limiter)
}

func (g *bulkhead) Inspect(into *driver.Snapshot, step, _ string, _ time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	state := driver.BulkheadSnapshot{Step: step, Shadow: g.step.Shadow, Limit: g.limit(), Running: g.running}
	if g.waiting != nil {
		state.Waiting = g.waiting.length
	}
	into.Bulkheads = append(into.Bulkheads, state)
}
