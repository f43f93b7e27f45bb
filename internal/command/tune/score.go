package tune

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/sim"
	"github.com/rebound-go/rebound/internal/spec"
)

// What a line may not do, however many calls it would keep.
const (
	// mostPeak is the requests for each call that the service may get, in the busiest ten seconds of each.
	// It is what the default preset's four attempts would come to, with room for chance.
	mostPeak = 4.2
	// mostHarm is the points of calls that it may lose when nothing is wrong, past those lost with no policy.
	mostHarm = 0.1
)

// What all else is worth, in points of calls kept. The sums are small, so they only part lines that keep about as many.
const (
	perDoubledLoad = 0.08
	perPeak        = 0.03
	perDoubledMean = 0.015
	perDoubledP99  = 0.03
	// mostP99Doublings keeps a line from gaining a far lower p99 by losing the slowest calls.
	mostP99Doublings = 6
	perStep          = 0.006
	perKey           = 0.0015
	perAttempt       = 0.0002
	perForever       = 0.03
	// perEarlyDeadline keeps a line from giving up before its callers do, for no gain.
	perEarlyDeadline = 0.005
	// perFixedSize favours auto, since a number is right only while the service stays as it is.
	perFixedSize = 0.02
)

// A score is how a line fared over some runs. In each figure less is better, and the first that differs decides.
type score struct {
	unsafe float64 // how far it floods or harms the service
	missed float64 // how far it is from expect
	tight  float64 // and from meeting that with room to spare, which other seeds will need
	cost   float64 // lost, and the worth of its load, latency and length
	lost   float64 // in points, as a mean over the runs
}

// hopeless is the score of a line that was not worth running to its end.
var hopeless = score{unsafe: math.Inf(1), cost: math.Inf(1)}

func (s score) compare(other score) int {
	return cmp.Or(cmp.Compare(s.unsafe, other.unsafe), cmp.Compare(s.missed, other.missed), cmp.Compare(s.tight, other.tight), cmp.Compare(s.cost, other.cost))
}

func (s score) beats(other score) bool { return s.compare(other) < 0 }

// mostLost is the points that a line may lose and still beat s.
func (s score) mostLost() float64 {
	if s.unsafe > 0 || s.missed > 0 || s.tight > 0 {
		return math.Inf(1)
	}
	return s.cost
}

// A course is the runs on which lines are scored.
type course struct {
	*tuner
	runs []*sim.Scenario
	// calm has each situation without its faults, and calmLost what a line may lose there, in points.
	calm     []*sim.Scenario
	calmLost []float64
}

// The seeds of the search and of the final are far from any that a person would write, and so from those of the report.
const searchSeeds, finalSeeds = 1 << 40, 1 << 41

// newCourse runs each situation on so many seeds, or on more until they come to so many calls.
func (t *tuner) newCourse(seedOffset uint64, seeds int, calls float64) *course {
	const mostSeeds, mostContests = 6, 5
	c := &course{tuner: t}
	var size float64
	shortened := make([]sim.Scenario, len(t.situations))
	for i, s := range t.situations {
		if shortened[i] = *s.Scenario; s.Contention != nil {
			shortened[i].Contention = new(*s.Contention)
			shortened[i].Contention.Runs = min(s.Contention.Runs, mostContests)
		}
		size += shortened[i].Size()
	}
	for n := range uint64(min(max(seeds, int(calls/size)), mostSeeds)) {
		for _, s := range shortened {
			c.runs = append(c.runs, reseeded(&s, seedOffset+n))
		}
	}
	for _, s := range c.runs[:len(shortened)] {
		c.calm = append(c.calm, withoutFaults(s))
	}
	c.calmLost = make([]float64, len(c.calm))
	each(len(c.calm), func(i int) { c.calmLost[i] = lost(t.lab.Measure(t.ctx, c.calm[i], noPolicy, sim.Probe{})) + mostHarm })
	return c
}

var noPolicy, _ = builtin.Parse("RETRY(1)")

func reseeded(s *sim.Scenario, by uint64) *sim.Scenario {
	s = new(*s)
	s.Seed += by
	return s
}

func withoutFaults(s *sim.Scenario) *sim.Scenario {
	s = new(*s)
	s.Faults, s.Expect = nil, nil
	return s
}

// lost is in points.
func lost(f sim.Figures) float64 { return 100 * (f.Calls - f.Succeeded) / max(f.Calls, 1) }

// score runs a line until it is clear that it cannot beat a rival. It also returns the work that this took.
func (c *course) score(steps spec.Policy, rival score) (s score, work uint64) {
	defer c.progress.count()
	count := float64(len(c.runs))
	s.cost = lengthCost(steps)
	if slices.ContainsFunc(c.runs, func(run *sim.Scenario) bool { return steps[0].Deadline < run.Load.Patience }) {
		s.cost += perEarlyDeadline
	}
	for _, run := range c.runs {
		allowed := (rival.mostLost() - s.cost) * count
		if allowed <= 0 || c.ctx.Err() != nil {
			return hopeless, work
		}
		f := c.lab.Measure(c.ctx, run, steps, sim.Probe{MostLost: min(allowed/100, 2), Quick: true})
		if work += f.Work; f.CutShort {
			return hopeless, work
		}
		s.lost += lost(f) / count
		s.cost += (lost(f) + loadCost(f) + latencyCost(run, f)) / count
		s.unsafe = max(s.unsafe, f.Peak-mostPeak)
		if run.Expect != nil {
			s.missed += distance(run.Expect, f)
			s.tight += distance(tightened(run.Expect, steps), f)
		}
	}
	if !s.beats(rival) {
		return s, work
	}
	harm, more := c.harm(steps)
	s.unsafe += harm
	return s, work + more
}

// harm returns the points past what is allowed that a line loses when nothing is wrong.
func (c *course) harm(steps spec.Policy) (harm float64, work uint64) {
	for i, calm := range c.calm {
		f := c.lab.Measure(c.ctx, calm, steps, sim.Probe{Quick: true})
		if work += f.Work; f.CutShort {
			return math.Inf(1), work
		}
		harm += max(lost(f)-c.calmLost[i], 0)
	}
	return harm, work
}

func distance(e *sim.Expect, f sim.Figures) (sum float64) {
	for _, miss := range e.Misses(f) {
		sum += miss.Distance
	}
	return sum
}

// tightened leaves room in the figures that a search for the most calls would push to their edge. A p99 that
// the line's DEADLINE assures needs none.
func tightened(e *sim.Expect, steps spec.Policy) *sim.Expect {
	const room = 0.9
	tight := &sim.Expect{P50: time.Duration(room * float64(e.P50)), AttemptsPerCall: min(e.AttemptsPerCall, 1+room*(e.AttemptsPerCall-1))}
	if steps[0].Deadline > e.P99 {
		tight.P99 = time.Duration(room * float64(e.P99))
	}
	return tight
}

// loadCost gives no credit for sending less than one request a call, which only losing calls can do.
func loadCost(f sim.Figures) float64 {
	return perDoubledLoad*math.Log2(max(f.Reached/max(f.Calls, 1), 1)) + perPeak*max(f.Peak-1, 0)
}

func latencyCost(s *sim.Scenario, f sim.Figures) float64 {
	if f.MeanMs == nil {
		return 0
	}
	idleMs := max(s.IdleLatency(0.5).Seconds()*1000, 1)
	doublings := func(ms float64) float64 { return math.Log2(max(ms/idleMs, 1)) }
	return perDoubledMean*doublings(*f.MeanMs) + perDoubledP99*min(doublings(*f.P99Ms), mostP99Doublings)
}

func lengthCost(steps spec.Policy) (cost float64) {
	for _, s := range steps {
		cost += perStep + perKey*float64(len(s.Args))
		if count := builtin.RetryOf(s).Attempts; count == builtin.Forever {
			cost += perForever
		} else {
			cost += perAttempt * float64(count)
		}
		if hasFixedSize(s) {
			cost += perFixedSize
		}
	}
	return cost
}
