package adaptive

import (
	"cmp"
	"math"
	"math/bits"
	"time"
)

// The rate of successes rises with the calls in flight, up to a knee. Past it, calls only queue, or get in each
// other's way. The knee is the highest rate times the base, which is a call's cost when it does not queue. The rate is plain
// to see under overload. The base is not, so it is measured by lowering the limit until the rate falls too.

const (
	firstLimit = 20
	// mostBlind is how far the limit may grow before any call has ended.
	mostBlind = 1000
	// headroom is the limit under overload, in knees.
	headroom = 1.2
	// probeDepth is the limit while the base is measured again, in knees.
	probeDepth = 0.75
	// probeEvery is the fewest bases that pass between two such probes.
	probeEvery = 400
	// surprise is a cost, in bases, that headroom and noise do not explain.
	surprise = 1.7
	// stretch is how much more is tried, in case the base is too low.
	stretch = 1.4
	// slowCall is a cost at which a full round is too long to wait for, and twice as much may outlast the callers.
	slowCall = float64(200 * time.Millisecond)
	// holds is the share of the rate that must remain, for a cut to have cost nothing.
	holds = 0.88
)

type phase uint8

const (
	calm       phase = iota // calls stay under the limit
	climbing                // the limit doubles while the rate rises
	descending              // it falls while the rate holds
	holding                 // it stays just past the knee
	stretching              // it tries a little more, in case the base was measured too low
	yielding                // it has been cut deep, as other clients' may have been
	sharing                 // it is steered by the cost alone
)

// A search moves the limit, a round at a time.
type search struct {
	bounds Bounds
	limit  float64 // zero at first

	base      float64 // zero if it is not known
	baseDoubt float64 // its variance, as a share
	abandoned float64 // the share of calls that are abandoned even so
	calmBase  float64 // the base when it was last calm, and so held no other client's queue; zero if it never was
	sureBase  float64 // that base, or a higher one that a yield has since borne out

	steady  float64 // the rate while it holds, smoothed
	anchor  float64 // that rate when more or less was last tried
	probeAt int64   // in Unix nanoseconds, or zero
	usual   float64 // the latest rate that was served well, to go back to after a hang
	most    float64 // the highest rate that a cut has lately held, which one of many does not get
	lost    float64 // about how many of the last twenty calls were abandoned

	yieldedAt int64 // when a queue last drained, in Unix nanoseconds
	answered  bool  // a call has succeeded, other than while it yielded

	phase phase
	move
}

// A move is what a search keeps only during one phase.
type move struct {
	_       incomparable
	last    reading // of the round before the latest step
	flat    float64 // the cost that a climb expects while calls do not queue, or that sharing has lately had
	best    pool    // the rate that has held through a descent
	held    int     // rounds since more was last tried
	idle    int     // rounds in a row that were not pressed
	roomy   int     // rounds in a row that were pressed, and had no queueing
	untried bool    // no more than the present limit has been tried on this base
	debt    float64 // the time in flight while calm, in bases, that successes have not paid for
	share
}

//go:noinline
func (s *search) slots() int {
	return min(max(int(cmp.Or(s.limit, firstLimit)+0.5), s.lowest()), cmp.Or(s.bounds.Max, DefaultMax))
}

func (s *search) lowest() int { return max(s.bounds.Min, 1) }

//go:noinline
func (s *search) enter(p phase) {
	if s.phase != p {
		s.phase, s.move = p, move{}
	}
	if p == calm || p == yielding {
		s.probeAt = 0
	}
}

// next reports whether the round is over, and if so makes the next move.
func (s *search) next(m *reading) bool {
	switch {
	case !m.brief && !s.trialIsDue(m):
		return false
	case m.rate == 0 && !m.pressed && m.inFlight < firstLimit && m.stay < 2*s.base: // callers that leave so soon say nothing of load
		return true
	case m.brief && (m.rate == 0 || m.abandoned > (1+s.abandoned)/2 && m.cost > 4*s.base && s.slots() > s.lowest()):
		s.yield(min(m.inFlight, float64(s.slots())), 0)
		s.timedOut = true
		return true
	case s.phase == yielding:
		return s.whileYielding(m)
	case s.phase == sharing:
		return s.whileSharing(m)
	case s.outbid(m) && (s.phase == holding || s.phase != calm && s.usual*s.calmBase < smallKnee): // a larger client's own steps explain it
		s.yield(m.inFlight, 0)
		return true
	case m.pressed && s.idle == 0 && s.phase != calm && s.phase != stretching && s.probeAt != 0 && m.now >= s.probeAt:
		s.probeOnTime(m)
		return true
	}
	switch s.phase {
	case calm:
		return s.whileCalm(m)
	case climbing:
		return s.whileClimbing(m)
	case descending:
		return s.whileDescending(m)
	case stretching:
		return s.whileStretching(m)
	default:
		return s.whileHolding(m)
	}
}

// resume takes it that calls themselves have grown slower, and climbs on from the limit before the cuts.
func (s *search) resume(m *reading, limit float64) {
	s.measureBase(m)
	s.limit = max(limit, s.best.rate*s.base)
	m.rate, m.inFlight = s.limit/m.cost, s.limit
	s.climb(m)
}

func (s *search) climb(from *reading) {
	first := s.limit == 0
	s.enter(climbing)
	s.flat = cmp.Or(s.flat, from.cost)
	s.flat = min(1.15*s.flat, (s.flat+from.cost)/2) // long calls take a while to build up
	s.last, s.limit = *from, 2*float64(s.slots())
	if first && from.cost > slowCall {
		s.limit = 1.4 * firstLimit
	}
}

// probe goes a little under the knee that a base implies.
func (s *search) probe(from *reading, base float64) {
	s.descend(from, min(max((probeDepth+0.04*(from.spread-1))*from.rate*base, 0.4*from.inFlight), 0.7*from.inFlight))
}

func (s *search) probeOnTime(m *reading) {
	if s.phase == holding {
		m.rate, m.cost, m.noise = s.steady, m.inFlight/s.steady, 0.04
	}
	if s.probeAt = 0; s.phase != descending {
		s.probe(m, s.base)
	}
}

func (s *search) descend(from *reading, to float64) {
	s.enter(descending)
	s.last = *from
	s.best.add(from)
	s.most = max(s.most, s.best.rate)
	s.limit = max(min(math.Round(to), float64(s.slots()-1)), 1)
}

// settle takes a round that had no queueing for the base.
func (s *search) settle(m *reading) {
	s.measureBase(m)
	if s.last.cost < m.cost*(1+m.noise) { // there was no queueing before the cut either
		s.measureBase(&s.last)
	}
	s.steady = max(s.best.rate, m.rate)
	s.anchor = s.steady
	s.limit, s.abandoned = s.target(s.steady, m), m.abandoned
	s.enter(holding)
	s.untried = true
	s.scheduleProbe(m)
}

// measureBase joins a round's cost with the base, by how sure each is. One that it cannot be joined with is replaced.
func (s *search) measureBase(m *reading) {
	doubt, noise := 1.5*s.baseDoubt, m.noise*m.noise
	if math.Abs(m.cost-s.base) > 2.5*math.Sqrt((doubt+noise)*m.cost*s.base) {
		s.base, s.baseDoubt = m.cost, noise
		return
	}
	share := doubt / (doubt + noise)
	s.base, s.baseDoubt = s.base+share*(m.cost-s.base), share*noise
}

// scheduleProbe picks a round number of the clock. So clients of one service lower their limits together, and none takes
// the others' queue for its base.
func (s *search) scheduleProbe(m *reading) {
	every := max(probeEvery, 30*m.turns) * s.base
	period := int64(1) << bits.Len64(uint64(min(max(every, float64(time.Second)), float64(time.Hour))))
	s.probeAt = m.now - m.now%period + period
}

// target is the limit for a rate. It is higher the less sure the measurements are.
func (s *search) target(rate float64, m *reading) float64 {
	knee := rate * s.base
	return knee*(headroom+min(m.noise, 0.15)/2) + math.Sqrt(knee)*m.spread/5
}

// follow moves the steady rate, and the limit with it, a part of the way to a round's.
func (s *search) follow(m *reading, parts float64) {
	if m.noise < 0.03 {
		parts = 1
	}
	s.steady += (m.rate - s.steady) / parts
	s.limit = s.target(s.steady, m)
}
