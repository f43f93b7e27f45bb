package sim

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// leastWatch is how long a state must last before it is taken to be lasting.
	leastWatch = 30 * time.Second
	// fewestCalls must arrive in the last quarter of that time, to show the state at all.
	fewestCalls = 10
	// lookAhead is how far past the faults a run is taken again, when its own end settles nothing.
	lookAhead = 5 * time.Minute
	// lookAheadCalls keeps that run quick.
	lookAheadCalls = 250_000
)

// judge runs a policy, and gives its result with a verdict. More runs may go into that, and only into that.
func (t trial) judge() *Outage {
	c := t.compare()
	o := c.run
	switch {
	case o.CutShort:
		o.Verdict = c.cutShort()
		return o
	case c.overloaded() && t.staysOverloaded(c), t.pilesUp(c):
		o.Verdict = c.neverKeepsUp()
		return o
	}
	longer := c
	if at := c.normalAt(); at == nil || t.Faults != nil && t.Duration-time.Duration(*at)*time.Second < leastWatch {
		// Its last seconds may be only a lull, or too few to judge by.
		longer = t.extend(c)
	}
	later := longer.normalAt()
	if later != nil && *later < len(o.Series) && o.Calls > 0 {
		o.NormalAtS = later
	}
	switch {
	case o.NormalAtS != nil:
		o.Verdict = c.normal()
	case later == nil && longer.stuck():
		o.Verdict = longer.never()
	default:
		o.Verdict = c.unfinished(later)
	}
	return o
}

// compare runs the policy with the faults, and then without them.
func (t trial) compare() *comparison {
	if t.Faults == nil {
		run := t.outage(t.arrivals())
		return &comparison{t.Scenario, t.policy, run, run}
	}
	faulty, calm, faultless := t.part(0.5), t.part(0.5), *t.Scenario
	faultless.Faults = nil
	calm.Scenario, calm.calm, calm.mostFailed = &faultless, true, 0
	calm.spent = new(atomic.Uint64) // how far a needless run gets is up to the scheduler
	var needless context.CancelFunc
	calm.wanted, needless = context.WithCancel(t.wanted)
	defer needless()
	c := &comparison{Scenario: t.Scenario, policy: t.policy}
	var running sync.WaitGroup
	running.Go(func() { c.calm = calm.outage(t.withoutSurges(t.arrivals())) })
	if c.run = faulty.outage(t.arrivals()); c.run.CutShort {
		needless()
	}
	if running.Wait(); c.calm.CutShort && !c.run.CutShort {
		c.run.CutShort, c.run.stopped = true, c.calm.stopped+" in its run without the faults"
	}
	return c
}

// extend returns the comparison over a longer run, or c itself if that is needless or too much work.
func (t trial) extend(c *comparison) *comparison {
	longer := *t.Scenario
	affordable := min(lookAheadCalls/t.Load.Rate.PerSecond()/float64(t.Tiers), maxDuration.Seconds())
	longer.Duration = min(t.faultsEnd()+max(lookAhead, 2*c.watch()), time.Duration(affordable)*time.Second).Truncate(time.Second)
	if longer.Duration <= t.Duration || t.faultsEnd() >= longer.Duration || longer.Size() > 2*lookAheadCalls {
		return c
	}
	t = t.part(0)
	t.Scenario = &longer
	t.work = min(t.work, lookAheadCalls*eventsPerCall)
	if extended := t.compare(); !extended.run.CutShort {
		return extended
	}
	return c
}

// watch is how long the policy must be watched before it is known that no wait of its own will change things.
func (c *comparison) watch() time.Duration {
	watch := leastWatch
	for _, step := range slices.Concat(c.policy.Steps, c.policy.guard) {
		for _, key := range step.Kind.Keys {
			watch = max(watch, 2*step.Value(key.Name).Duration)
		}
	}
	return watch
}

// overloaded reports whether a backlog grows without end even without the faults. Then there is no normal to return to.
func (c *comparison) overloaded() bool {
	load, capacity, seconds := c.Load.Rate.PerSecond(), c.Server.Capacity.PerSecond(), c.calm.Series
	if kept := float64(c.calm.Succeeded) / float64(c.calm.Calls); load > capacity && kept > (1+capacity/load)/2 {
		return true // more was taken on than can be served, and not shed
	}
	half, rest := seconds[len(seconds)/2:], seconds[len(seconds)*3/4:]
	grows := func(backlog func(*Second) int) bool {
		start, middle, end := backlog(&half[0]), backlog(&rest[0]), backlog(&rest[len(rest)-1])
		return float64(min(middle-start, end-middle)) > c.chanceIn(total(rest).Offered)
	}
	return c.demand(half) > c.capacityAfter(half) && grows(func(s *Second) int { return s.queued }) || grows(func(s *Second) int { return s.held })
}

// staysOverloaded tells a backlog that would go on growing, or spill, from one that a short run saw settling in.
func (t trial) staysOverloaded(c *comparison) bool {
	if c.Duration >= c.watch() {
		return true
	}
	longer := t.extend(c)
	return longer.overloaded() || longer.calm.lost() > mostLost
}

// pilesUp finds a backlog in the policy that grows too slowly to stand out from the noise of this run.
func (t trial) pilesUp(c *comparison) bool {
	held := c.calm.Series[len(c.calm.Series)-1].held
	if float64(held) <= max(2*c.Load.Rate.PerSecond(), fewestCalls) {
		return false
	}
	longer := t.extend(c).calm
	middle, end := longer.Series[len(longer.Series)/2].held, longer.Series[len(longer.Series)-1].held
	grows := end > 2*held && 4*end > 5*middle
	spills := end > held && c.calm.lost() == 0 && longer.lost() > 0.01
	return grows || spills
}

// stuck reports whether a run that is not normal at its end has stopped getting better.
func (c *comparison) stuck() bool {
	quiet := c.Duration - c.faultsEnd()
	if quiet < c.watch() {
		return false
	}
	end, quarter := len(c.run.Series), int(quiet/time.Second)/4
	earlier, last := c.run.Series[end-2*quarter:end-quarter], c.run.Series[end-quarter:]
	before, after, calm := total(earlier), total(last), total(c.calm.Series[end-quarter:])
	if after.Offered < fewestCalls {
		return false
	}
	if after.queued > 2*calm.queued+quarter && c.demand(c.run.Series[end-2*quarter:]) < c.capacityAfter(last) {
		return false // the server gains on its queue, if too slowly to see
	}
	if calmBefore := total(c.calm.Series[end-2*quarter : end-quarter]); calm.held > 2*quarter && 20*calm.held > 21*calmBefore.held {
		return false // the run without faults has not settled, and may yet come to meet this one
	}
	chance := c.chanceIn(after.Sent)
	shrank := func(from, to int) bool { return float64(from-to)/float64(quarter) > chance }
	eased := func(from, to int) bool { return float64(from-to) > chance+0.05*float64(max(from, 0)) }
	return !shrank(before.queued, after.queued) && !shrank(before.held, after.held) &&
		!eased(before.failed, after.failed) && !eased(before.Sent-before.Offered, after.Sent-after.Offered) &&
		!eased(before.Reached-before.Offered, after.Reached-after.Offered)
}

// capacityAfter is what the server can serve once some seconds have passed, which is less if it is crowded then.
func (c *comparison) capacityAfter(seconds []Second) float64 {
	return c.Server.capacityWith(seconds[len(seconds)-1].queued)
}

// demand is the requests in a second that the scenario's load puts on the server, past its guard, clear of the chance in arrivals.
func (c *comparison) demand(seconds []Second) float64 {
	sum := total(seconds)
	return c.Load.Rate.PerSecond() * (float64(sum.Reached-sum.shed) / float64(max(sum.Offered, 1)))
}

// chanceIn is how far a count of calls may stray for no reason.
func (s *Scenario) chanceIn(calls int) float64 {
	if s.random() {
		return 1 + 3*math.Sqrt(float64(calls))
	}
	return 1
}

// total adds up the counts of some seconds.
func total(seconds []Second) (sum Second) {
	for _, s := range seconds {
		sum.Offered += s.Offered
		sum.Sent += s.Sent
		sum.Reached += s.Reached
		sum.shed += s.shed
		sum.Goodput += s.Goodput
		sum.failed += s.failed
		sum.queued += s.queued
		sum.held += s.held
	}
	return sum
}
