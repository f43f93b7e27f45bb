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
)

// A search moves the limit, a round at a time.
type search struct {
	bounds Bounds
	limit  float64 // zero at first

	base      float64 // zero if it is not known
	baseDoubt float64 // its variance, as a share
	abandoned float64 // the share of calls that are abandoned even so
	// floor is an earlier base that was much lower. The rise may be other clients' queue, which no cut of
	// this one's alone would shorten. So the next probe, which all clients make together, goes down towards it.
	floor   float64
	doubted bool // one has

	steady  float64 // the rate while it holds, smoothed
	anchor  float64 // that rate when more or less was last tried
	probeAt time.Time
	trusted float64 // the latest limit that served well, to go back to after a hang
	hung    bool    // calls were abandoned wholesale, and no base has been measured since

	// ceiling is a cost that stays well clear of the time at which callers were once seen to leave, or zero. Clients
	// that share a service each gain by a higher limit, and would otherwise queue there until all their calls are abandoned.
	ceiling float64
	strikes int // rounds in a row that were over it at the lowest limit

	phase phase
	move
}

// A move is what a search keeps only during one phase.
type move struct {
	last    reading // of the round before the latest step
	steps   int
	flat    float64 // the cost that a climb expects while calls do not queue
	best    pool    // the rate that has held through a descent
	idle    int     // rounds in a row that were not pressed
	roomy   int     // rounds in a row that were pressed, and had no queueing
	untried bool    // no more than the present limit has been tried on this base
}

func (s *search) slots() int {
	return min(max(int(cmp.Or(s.limit, firstLimit)+0.5), s.lowest()), cmp.Or(s.bounds.Max, DefaultMax))
}

func (s *search) lowest() int { return max(s.bounds.Min, 1) }

func (s *search) enter(p phase) {
	if s.phase != p {
		s.phase, s.move = p, move{}
	}
	if p == calm {
		s.probeAt = time.Time{}
	}
}

// next reports whether the round is over, and if so makes the next move.
func (s *search) next(now time.Time, m reading) bool {
	switch {
	case s.hung && m.abandoned == 0 && s.trusted > 0 && m.cost() < 2*s.base:
		s.limit, s.hung, s.trusted = max(s.trusted/2, s.limit), false, 0
		s.enter(calm)
		return true
	case !m.brief:
		return false
	case m.rate == 0 && !m.pressed && m.stay < 2*s.base: // callers that leave so soon say nothing of load
		return true
	case m.rate == 0, m.abandoned > (1+s.abandoned)/2 && m.cost() > 4*s.base && s.slots() > s.lowest():
		s.hung = true
		if safe := 0.35 * m.stay; m.rate == 0 && s.ceiling == 0 && cmp.Or(s.floor, s.base) < safe/2 {
			s.ceiling = safe
		}
		s.descend(m, m.inFlight/2)
		return true
	case s.ceiling > 0 && m.pressed && m.cost() > s.ceiling:
		s.giveWay(m)
		return true
	case m.pressed && s.idle == 0 && s.phase != calm && s.phase != stretching && !s.probeAt.IsZero() && !now.Before(s.probeAt):
		s.probeOnTime(m)
		return true
	}
	s.strikes = 0
	switch s.phase {
	case calm:
		return s.whileCalm(now, m)
	case climbing:
		return s.whileClimbing(m)
	case descending:
		return s.whileDescending(now, m)
	case stretching:
		return s.whileStretching(m)
	default:
		return s.whileHolding(m)
	}
}

// giveWay lowers the limit whatever that gains. If even the lowest does not bring the cost down, the ceiling was wrong.
func (s *search) giveWay(m reading) {
	if s.slots() == s.lowest() {
		if s.strikes++; s.strikes == 8 {
			s.ceiling, s.strikes = 0, 0
		}
	}
	s.limit = max(math.Floor(0.7*m.inFlight), 1)
	s.base = min(cmp.Or(s.base, s.ceiling), s.ceiling/2)
	s.steady, s.anchor = s.limit/m.cost(), 0
	s.phase, s.move = holding, move{}
}

func (s *search) whileCalm(now time.Time, m reading) bool {
	switch {
	case s.base > 0 && m.cost() > surprise*s.base && (m.pressed || m.abandoned > s.abandoned+0.2+2*m.noise):
		if m.turns < 6 && m.cost() < 4*s.base { // a queue may come and go by chance
			return false
		}
		s.probe(m, s.base)
		if math.Abs(m.rate/s.steady-1) < 2*m.noise { // it is the same knee as last time
			s.limit, s.anchor = s.target(s.steady, m), s.steady
			s.enter(holding)
			s.scheduleProbe(now, m)
		}
		return true
	case m.pressed && (s.base == 0 || m.cost()*(1+m.noise) < surprise*s.base || m.full):
		s.climb(m)
		return true
	case !m.full:
		return false
	case s.base == 0:
		s.base, s.baseDoubt, s.abandoned = m.cost(), 0.01, m.abandoned
	case m.cost() < s.base/surprise:
		s.base = m.cost()
	case m.cost() < s.base: // more may be the start of a queue, which the limit must not follow
		s.base += (m.cost() - s.base) / 3
	}
	s.limit = max(float64(s.slots()), 2*m.rate*s.base+2)
	s.trusted = s.limit
	return true
}

func (s *search) climb(from reading) {
	s.enter(climbing)
	s.flat = cmp.Or(s.flat, from.cost())
	s.flat = min(1.15*s.flat, (s.flat+from.cost())/2) // long calls take a while to build up
	s.last, s.limit = from, 2*float64(s.slots())
	s.steps++
}

func (s *search) whileClimbing(m reading) bool {
	grown := m.inFlight / s.last.inFlight
	queueing := m.cost() / s.flat / math.Sqrt(max(grown, 1.2)) // above one, the cost grew more than the rate did
	switch {
	case !m.pressed:
		if s.base == 0 {
			s.base, s.baseDoubt, s.abandoned = max(s.flat, m.cost()), 0.1, m.abandoned
		}
		s.enter(calm)
	case queueing > 1+m.noise, m.full && (queueing > 1 || grown < 1.1): // the last is at its upper bound
		if s.base > 0 {
			s.probe(m, min(s.base, s.flat))
		} else {
			s.descend(m, m.inFlight/2)
		}
	case !m.full && (queueing > 1-m.noise/2 || grown < 1.1):
		return false
	default:
		if s.base > 0 {
			s.measureBase(s.last)
		}
		s.climb(m)
	}
	return true
}

// probe goes a little under the knee that a base implies.
func (s *search) probe(from reading, base float64) {
	s.descend(from, min(max(probeDepth*from.rate*base, 0.4*from.inFlight), 0.7*from.inFlight))
}

func (s *search) probeOnTime(m reading) {
	if s.phase == holding {
		m.rate, m.noise = s.steady, 0.04
	}
	s.probeAt, s.doubted = time.Time{}, s.floor > 0
	if s.phase != descending {
		base := s.base
		if s.doubted {
			base = max(s.floor, base/2.5)
		}
		s.probe(m, base)
	}
}

func (s *search) descend(from reading, to float64) {
	s.enter(descending)
	s.last = from
	s.best.add(from)
	s.limit = max(min(math.Round(to), float64(s.slots()-1)), 1)
}

func (s *search) whileDescending(now time.Time, m reading) bool {
	held, cut := m.rate/s.best.rate, m.inFlight/s.last.inFlight
	slower := s.base > 0 && m.cost() > surprise*s.base || s.base == 0 && s.best.rounds == 1 && m.cost() > s.last.cost()
	fell := held*(1+2*m.noise) < holds
	switch {
	case m.pressed && s.slots() > s.lowest() && (held > holds*(1+3*m.noise) || m.full && held > holds):
		s.descend(m, 0.65*m.inFlight)
	case m.pressed && slower && held > 0.72+m.noise && s.slots() > s.lowest():
		s.descend(m, 0.5*m.inFlight)
	case m.pressed && slower && (m.turns >= 8 && held < holds || cut < 0.55 && m.cost() > math.Sqrt(cut)*s.last.cost()*(1+m.noise)):
		// The cut cost its share of the rate, and calls are still slow. So they themselves have grown slower.
		s.floor = cmp.Or(s.floor, s.base)
		s.measureBase(m)
		s.limit = max(s.last.inFlight, s.best.rate*s.base)
		m.rate, m.inFlight = s.limit/m.cost(), s.limit
		s.climb(m)
	case !m.full && (!fell || m.noise > 0.1):
		return false
	default:
		s.settle(now, m)
	}
	return true
}

// settle takes a round that had no queueing for the base.
func (s *search) settle(now time.Time, m reading) {
	before := s.base
	s.measureBase(m)
	if s.last.cost() < m.cost()*(1+m.noise) { // there was no queueing before the cut either
		s.measureBase(s.last)
	}
	if s.floor == 0 {
		s.floor = before
	}
	if s.base < surprise*s.floor || s.doubted {
		s.floor, s.doubted = 0, false
	}
	s.steady = max(s.best.rate, m.rate)
	s.anchor = s.steady
	s.limit, s.abandoned, s.hung = s.target(s.steady, m), m.abandoned, false
	s.enter(holding)
	s.untried = true
	s.scheduleProbe(now, m)
}

// measureBase joins a round's cost with the base, by how sure each is. One that it cannot be joined with is replaced.
func (s *search) measureBase(m reading) {
	doubt, noise := 1.5*s.baseDoubt, m.noise*m.noise
	if math.Abs(math.Log(m.cost()/s.base)) > 2.5*math.Sqrt(doubt+noise) {
		s.base, s.baseDoubt = m.cost(), noise
		return
	}
	share := doubt / (doubt + noise)
	s.base, s.baseDoubt = s.base+share*(m.cost()-s.base), share*noise
}

// scheduleProbe picks a round number of the clock. So clients of one service lower their limits together, and none takes
// the others' queue for its base.
func (s *search) scheduleProbe(now time.Time, m reading) {
	every := max(probeEvery, 30*m.turns) * s.base
	if s.floor > 0 {
		every = probeEvery / 2 * s.floor
	}
	period := time.Duration(1) << bits.Len64(uint64(min(max(every, float64(time.Second)), float64(time.Hour))))
	s.probeAt = now.Add(period - time.Duration(now.UnixNano())%period)
}

// target is the limit for a rate. It is higher the less sure the measurements are.
func (s *search) target(rate float64, m reading) float64 {
	knee := rate * s.base
	return knee*(headroom+min(m.noise, 0.15)/2) + math.Sqrt(knee)*m.spread/6
}

func (s *search) whileHolding(m reading) bool {
	cost, canFall := m.cost()/s.base, s.slots() > s.lowest()
	switch {
	case !m.pressed && !m.full:
		return false
	case !m.pressed:
		s.limit *= 1.1
		if s.idle++; s.idle >= 3 {
			s.enter(calm)
		}
		return true
	case canFall && (cost > surprise*(1+4*m.noise) || m.full && cost > surprise*(1+m.noise)):
		s.probe(m, s.base) // either the service can do less, or its calls take longer than they did
	case m.noise < 0.1 && cost*(1+3*m.noise) < 1.1 || m.full && cost < 1.05:
		s.follow(m, 2)
		if s.roomy++; s.roomy >= 2 {
			s.enter(stretching)
			s.last, s.limit = m, 2*s.limit
		}
	case !m.full:
		return false
	case s.untried, s.steady < (1-max(0.05, 2*m.noise))*s.anchor: // the second may be a spiral, on a base that is too low
		s.enter(stretching)
		s.last, s.limit = m, stretch*float64(s.slots())
	default:
		s.follow(m, 4)
		s.trusted, s.roomy = s.limit, 0
	}
	s.idle = 0
	return true
}

// follow moves the steady rate, and the limit with it, a part of the way to a round's.
func (s *search) follow(m reading, parts float64) {
	if m.noise < 0.03 {
		parts = 1
	}
	s.steady += (m.rate - s.steady) / parts
	s.limit = s.target(s.steady, m)
}

func (s *search) whileStretching(m reading) bool {
	if !m.full && m.noise > 0.07 || m.turns < 2 {
		return false
	}
	before := s.last
	gain, grown := 2*m.rate/(before.rate+s.steady), m.inFlight/before.inFlight
	switch {
	case !m.pressed && m.cost() < surprise*s.base:
		s.enter(calm)
		return true
	case gain > 1.05+m.noise+before.noise/2: // so the round before had no queueing
		s.measureBase(before)
		s.steady = m.rate
		if gain > math.Pow(grown, 0.7) {
			s.climb(m)
			return true
		}
	}
	s.limit, s.anchor = s.target(s.steady, m), s.steady
	s.enter(holding)
	s.untried = gain > 1.08
	return true
}
