package adaptive

import (
	"math"
)

// Each of these judges a round in one phase of a search, as next does.

func (s *search) whileCalm(m *reading) bool {
	switch {
	case s.base > 0 && m.cost > surprise*s.base && (m.pressed || m.abandoned > s.abandoned+0.2+2*m.noise):
		if m.turns < 6 && m.cost < 4*s.base { // a queue may come and go by chance
			return false
		}
		s.probe(m, s.base)
		if math.Abs(m.rate/s.steady-1) < 2*m.noise { // it is the same knee as last time
			s.limit, s.anchor = s.target(s.steady, m), s.steady
			s.enter(holding)
			s.scheduleProbe(m)
		}
		return true
	case m.pressed && (s.base == 0 || m.cost*(1+m.noise) < surprise*s.base || m.full):
		s.climb(m)
		return true
	case !m.full:
		return false
	case s.base == 0:
		s.base, s.baseDoubt, s.abandoned = m.cost, 0.01, m.abandoned
	case (m.noise > 0.1 || m.spread > 2) && m.cost < s.base*(1+2*m.noise): // noisy rounds, taken only when low, would drag it down
		s.base += (m.cost - s.base) / 6
	case m.cost < s.base/surprise:
		s.base = m.cost
	case m.cost < s.base: // more may be the start of a queue, which the limit must not follow
		s.base += (m.cost - s.base) / 3
	}
	s.limit = max(float64(s.slots()), 2*m.rate*s.base+2)
	if m.cost < surprise*s.base {
		s.usual, s.most = (s.usual+m.rate)/2, 0.98*s.most
		s.calmBase, s.sureBase = s.base, s.base
	}
	return true
}

func (s *search) whileClimbing(m *reading) bool {
	grown := m.inFlight / s.last.inFlight
	queueing := m.cost / s.flat / math.Sqrt(max(grown, 1.2)) // above one, the cost grew more than the rate did
	switch {
	case !m.pressed:
		if s.base == 0 {
			s.base, s.baseDoubt, s.abandoned = max(s.flat, m.cost), 0.1, m.abandoned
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
			s.measureBase(&s.last)
		}
		s.climb(m)
	}
	return true
}

func (s *search) whileDescending(m *reading) bool {
	held, cut := m.rate/s.best.rate, m.inFlight/s.last.inFlight
	slower := s.base > 0 && m.cost > surprise*s.base || s.base == 0 && s.best.rounds == 1 && m.cost > s.last.cost
	// With no base, the limit may be far too high. Slow calls make a full round too long to wait for.
	hurried := s.base == 0 && (m.turns >= 6 || m.cost > slowCall)
	fell := held*(1+2*m.noise) < holds
	switch {
	case m.pressed && s.slots() > s.lowest() && (held > holds*(1+3*m.noise) || m.full && held > holds || hurried && held > 0.95):
		s.descend(m, 0.65*m.inFlight)
	case m.pressed && slower && held > 0.72+m.noise && s.slots() > s.lowest():
		s.descend(m, 0.5*m.inFlight)
	case m.pressed && slower && (m.turns >= 8*m.spread && held < holds || cut < 0.55 && m.cost > math.Sqrt(cut)*s.last.cost*(1+m.noise)):
		// The cut cost its share of the rate, and calls are still slow.
		if s.outbid(m) || s.small() && m.abandoned > s.abandoned+0.2 { // a climb from here could only bring a collapse
			s.yield(s.last.inFlight, 0)
		} else {
			s.resume(m, s.last.inFlight)
		}
	case !m.full && (!fell || m.noise > 0.085+0.015*m.spread):
		return false
	default:
		s.settle(m)
	}
	return true
}

func (s *search) whileHolding(m *reading) bool {
	cost, canFall := m.cost/s.base, s.slots() > s.lowest()
	tooHigh := max(surprise, 1.3*s.target(s.steady, m)/(s.steady*s.base)) // a small limit has more headroom
	switch {
	case !m.pressed && !m.full:
		return false
	case !m.pressed:
		s.limit *= 1.1
		if s.idle++; s.idle >= 3 {
			s.enter(calm)
		}
		return true
	case canFall && (cost > tooHigh*(1+4*m.noise) || m.full && cost > tooHigh*(1+m.noise)):
		s.probe(m, s.base) // either the service can do less, or its calls take longer than they did
	case m.noise < 0.1 && cost*(1+3*m.noise) < 1.1 || m.full && cost < 1.05:
		s.follow(m, 2)
		if s.roomy++; s.roomy >= 2 {
			s.enter(stretching)
			s.last, s.limit = *m, 2*s.limit
		}
	case !m.full:
		return false
	case s.untried, s.held >= 32, !canFall && cost > tooHigh, s.steady < (1-max(0.05, 2*m.noise))*s.anchor: // each may mean that the base is too low
		s.enter(stretching)
		s.last, s.limit = *m, max(stretch*float64(s.slots()), float64(s.slots()+1))
	default:
		s.follow(m, 4)
		s.held++
		s.usual, s.roomy = s.steady, 0
	}
	s.idle = 0
	return true
}

func (s *search) whileStretching(m *reading) bool {
	if !m.full && m.noise > 0.07 || m.turns < 2 {
		return false
	}
	before := &s.last
	gain, grown := 2*m.rate/(before.rate+s.steady), m.inFlight/before.inFlight
	switch {
	case !m.pressed && m.cost < surprise*s.base:
		s.enter(calm)
		return true
	case gain > 1.05+m.noise+before.noise/2: // so the round before had no queueing
		s.measureBase(before)
		s.steady = m.rate
		if gain > 0.35+0.65*grown {
			s.climb(m)
			return true
		}
	}
	s.limit, s.anchor = s.target(s.steady, m), s.steady
	s.enter(holding)
	s.untried = gain > 1.08
	return true
}
