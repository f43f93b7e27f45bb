package builtin

import (
	"maps"
	"math"
	"slices"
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
	worst, refused, _ := s.clients.survey(now)
	s.inspectAs(Worse(s.whole.State(key, now), worst), into, step, now)
	into.Breakers[len(into.Breakers)-1].RefusedClients = refused
}

// Glance returns what a breaker's State and AtRest do, without holding up a server's calls while it looks at each client.
func Glance(b BreakerGate, key string, now time.Time) (state breaker.State, atRest bool) {
	s, onServer := b.(*serverBreaker)
	if !onServer {
		return b.State(key, now), b.AtRest(now)
	}
	worst, _, atRest := s.clients.survey(now)
	return Worse(s.whole.State(key, now), worst), atRest && s.breakerGate.AtRest(now)
}

// survey returns the worst state among the clients that still call, how many of those are not closed, and whether all are at rest.
func (c *clientBreakers) survey(now time.Time) (worst breaker.State, refused int, atRest bool) {
	c.mu.Lock() // which every call takes, so it is held only for the copy
	all := slices.AppendSeq(make([]*localBreaker, 0, len(c.all)), maps.Values(c.all))
	c.mu.Unlock()
	atRest = true
	for _, own := range all {
		if own.breaker.AtRest(now) {
			continue
		}
		atRest = false
		if state := own.breaker.State(now); state != breaker.Closed {
			worst = Worse(worst, state)
			refused++
		}
	}
	return worst, refused, atRest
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
