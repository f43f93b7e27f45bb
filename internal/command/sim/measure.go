package sim

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/internal/spec"
)

// Figures are what one run came to: what Expect judges, and what a search compares.
type Figures struct {
	Calls, Succeeded  float64
	Attempts, Reached float64 // that the clients made, and that came to the last tier
	// Peak is the requests to the last tier in their busiest ten seconds, over the calls in theirs.
	Peak                 float64
	MeanMs, P50Ms, P99Ms *float64
	NormalAtS            *int
	CutShort             bool
	Work                 uint64 // the events that it took, which time is roughly in proportion to
}

// A Probe says how far Measure is to go.
type Probe struct {
	// MostLost, unless it is zero, is the share of the calls whose loss cuts the run short.
	MostLost float64
	// Quick allows less work, and no longer run to settle when it is normal.
	Quick bool
}

// quickEventsPerCall is the work that a quick probe allows: some fifty attempts a call.
const quickEventsPerCall = 500

// Measure runs steps under the scenario and its first guard. It finds when they are normal only if that is expected.
func (l *Lab) Measure(ctx context.Context, s *Scenario, steps spec.Policy, probe Probe) Figures {
	t := trial{Scenario: s, policy: entrant{Policy{Steps: steps}, s.guards()[0].Steps}, lab: l, wanted: ctx, spent: new(atomic.Uint64), work: MaxCalls * eventsPerCall}
	if probe.Quick {
		t.work = uint64(max(s.Size(), 1000) * quickEventsPerCall)
	}
	if probe.MostLost > 0 {
		t.mostFailed = int(probe.MostLost*s.callers()) + 1
	}
	var f Figures
	switch {
	case s.Contention != nil:
		f = t.contend().figures(s.Contention)
	case s.Expect == nil || s.Expect.NormalBy == nil:
		f = t.outage(t.arrivals()).figures()
	case probe.Quick:
		c := t.compare()
		if f = c.run.figures(); !f.CutShort {
			f.NormalAtS = c.normalAt()
		}
	default:
		f = t.judge().figures()
	}
	f.Work = t.spent.Load()
	return f
}

// callers is about how many calls the clients make.
func (s *Scenario) callers() float64 {
	if c := s.Contention; c != nil {
		return float64(c.Clients * c.Runs)
	}
	return s.Size() / float64(s.Tiers)
}

// noteFailure is told of each call that fails.
func (t *trial) noteFailure() {
	if t.failed++; t.failed == t.mostFailed {
		t.stop("it lost too many calls")
	}
}

func (o *Outage) figures() Figures {
	const stretch = 10
	var offered, reached int
	for i := range o.Series {
		sum := total(o.Series[i:min(i+stretch, len(o.Series))])
		offered, reached = max(offered, sum.Offered), max(reached, sum.Reached)
	}
	return Figures{
		Calls: float64(o.Calls), Succeeded: float64(o.Succeeded), Attempts: float64(o.Attempts), Reached: float64(o.Reached),
		Peak:   float64(reached) / float64(max(offered, 1)),
		MeanMs: o.MeanMs, P50Ms: o.P50Ms, P99Ms: o.P99Ms, NormalAtS: o.NormalAtS, CutShort: o.CutShort,
	}
}

// figures has the time until the last client is done as every latency.
func (c *Contest) figures(of *Contention) Figures {
	return Figures{
		Calls: float64(of.Clients), Succeeded: c.Succeeded, Attempts: c.Attempts, Reached: c.Attempts, Peak: 1,
		MeanMs: &c.CompletedMs, P50Ms: &c.CompletedMs, P99Ms: &c.CompletedMs, CutShort: c.CutShort,
	}
}

// IdleLatency returns the time within which a share of the attempts end, when nothing is wrong and nothing waits.
func (s *Scenario) IdleLatency(share float64) time.Duration {
	deviate := normalDeviate(share)
	if c := s.Contention; c != nil {
		return 4*c.Latency + time.Duration(2*deviate*float64(c.Deviation))
	}
	if l := s.Server.Latency; l != nil {
		return time.Duration(l.at(deviate))
	}
	work := 1.0
	switch sigma := s.Server.Sigma; s.Server.Service {
	case "exponential":
		work = -math.Log(1 - share)
	case "lognormal":
		work = math.Exp(sigma*deviate - sigma*sigma/2)
	}
	return time.Duration(min(work*s.Server.AtOnce()/s.Server.Capacity.PerSecond()*1e9, longestService))
}

func normalDeviate(share float64) float64 { return math.Sqrt2 * math.Erfinv(2*share-1) }
