package adaptive

// When many clients share a service, no one's cut shortens its queue, and each one's rise gains it more of the service. A search
// by experiment would take the others' queue for the base, and climb until all calls time out. So a client that has
// reason to think itself one of many stops experimenting. It yields, as the others do on the same signs, and keeps the base that
// it had. Then it steers its limit until calls cost a little more than that, which any number of clients can do at once.

const (
	// smallKnee is a share of the service under which a client's own experiments show too little.
	smallKnee = 2.5
	// deepCut is what the calls in flight are divided by when the service may be about to collapse.
	deepCut = 8
	// slow is a cost, in bases, that neither headroom nor clients at their lowest limits explain.
	slow = 2.3
	// patience is the time in flight, in bases, for which a client yields before it blames the service. So
	// the smaller it is, the longer it gives the others to yield too.
	patience = 100
	// In a trial all clients double their limits, at a round number of the clock. One whose calls cost no more for that is not
	// one of many after all. These are 69 s, 8.6 s and 2.1 s.
	trialEvery, earlyTrialEvery, trialLength = 1 << 36, 1 << 33, 1 << 31
	// earlyTrials is how many come sooner when the trouble may have been a mere outage.
	earlyTrials = 3
)

// A share is what a search keeps only while it yields or shares.
type share struct {
	_        incomparable
	from     float64 // the calls in flight before it yielded, or the limit that steering is drawn back to
	doubted  float64 // the base that it set aside when it yielded, or zero
	surged   bool    // it yielded to a surge, and not only to calls that were abandoned
	timedOut bool    // calls have been abandoned since it yielded

	trial  float64 // the cost before the trial that is under way, or zero
	early  int     // trials that are still to come sooner
	passed bool    // the last one found no queue
}

func (s *search) small() bool { return s.usual*s.base < smallKnee }

// leaving reports whether callers have lately left some more calls than they usually do.
func (s *search) leaving(calls float64) bool { return s.lost > calls+30*s.abandoned }

// pay is told of each call that ends, and of the time that all calls have spent in flight since the last. That time is charged, and a
// success earns what it should have cost. The balance is a calm search's debt, and moves a sharing one's limit.
func (s *search) pay(area float64, served bool, spread float64) {
	charged, earned := area/s.base, 0.0
	if served {
		s.lost, earned = 0.95*s.lost, headroom+0.1*spread
		s.answered = s.answered || s.phase != yielding
	} else {
		s.lost++
	}
	switch {
	case s.base == 0:
	case s.phase == calm:
		s.debt = max(s.debt+charged-surprise*earned, 0)
	case s.phase == sharing && s.trial == 0:
		earned *= 1.3 - 0.3*s.limit/s.from // so a base that is a little wrong does not take the limit far
		gain := min(0.02+0.003*s.limit, 0.1)
		usual := min(s.usual*min(s.flat, 2*s.base), smallKnee) // a small client keeps what its usual rate needs
		s.limit = max(s.limit+gain*(earned-charged), 0.6*s.from, usual)
	}
}

// alarm has a small client yield, without waiting for a round, if its calls pile up while they come much faster than usual, or are
// abandoned. It is given the unpaid time, and the time between the last few calls' starts.
func (s *search) alarm(area, inFlight, gap, spread float64) bool {
	if s.phase != calm || s.usual == 0 || s.debt+area/s.base < inFlight+5*spread || !s.small() || s.most*s.base > 2*smallKnee {
		return false
	}
	knee := s.usual * s.base
	surging := 2.3*s.usual*gap < 1 && inFlight >= 4+2*knee
	if !surging && (inFlight < 3 || !s.leaving(1.7)) {
		return false
	}
	s.yield(inFlight, 0)
	s.surged, s.limit = surging, max(headroom*knee, 1)
	return true
}

// outbid reports whether calls are slow even by a base that has risen under load. A few clients of one service raise their
// bases in turn, as each takes the others' queue for slower calls and climbs. Only a yield tells the one from the other.
func (s *search) outbid(m *reading) bool {
	return m.pressed && s.outgrew(s.sureBase) && m.cost > surprise*s.base
}

// outgrew reports whether the base is well above an earlier one. A client that usually has under a call in flight has too little to yield to learn why.
func (s *search) outgrew(base float64) bool {
	return s.usual*s.calmBase > 0.75 && s.base > surprise*base
}

// yield cuts the limit deep, but not under a knee, and leaves it there until the queue has gone. It sets aside a base that may hold that queue.
func (s *search) yield(inFlight, knee float64) {
	s.enter(yielding)
	if s.outgrew(s.calmBase) {
		s.base, s.doubted = s.calmBase, s.base
	}
	s.from, s.limit = inFlight, max(inFlight/deepCut, knee, 1)
	if s.base == 0 {
		s.limit = 1
	}
}

func (s *search) whileYielding(m *reading) bool {
	stillSlow := s.base > 0 && m.cost > slow*s.base || s.doubted > 0 && m.cost > 0.7*s.doubted
	many := s.small() || s.doubted > 0 || float64(m.now-s.yieldedAt) < 600*s.base // an outage seldom comes twice so soon
	s.timedOut = s.timedOut || s.leaving(0.5)
	switch {
	case m.turns < 2, many && !stillSlow && m.noise > 0.2, stillSlow && m.turns*m.inFlight*m.stay < patience*s.base:
		return false
	case stillSlow && !s.timedOut, !s.answered: // calls are slower, or the service was down from the start
		m.cost *= 1 + m.noise/2
		s.sureBase = m.cost
		s.resume(m, s.from)
		return true
	case stillSlow && (s.last.cost == 0 || m.cost < 0.65*s.last.cost): // the queue may yet be draining
		s.last, s.limit = *m, max(s.limit/2, s.usual*s.base)
		return true
	case stillSlow, s.base == 0, many && m.cost*(1+2*m.noise) < s.base:
		s.base, s.baseDoubt, s.abandoned = m.cost, m.noise*m.noise, m.abandoned
	}
	usual := headroom * s.usual
	if s.doubted > 0 && stillSlow { // the others have yet to yield, so its usual rate would take far too many calls
		usual = 2 * m.rate
	}
	s.yieldedAt, s.limit = m.now, max(m.rate, usual)*s.base
	if !many {
		s.enter(calm)
		return true
	}
	surged := s.surged
	s.enter(sharing)
	if s.flat = m.cost; !surged {
		s.early = earlyTrials
	}
	s.awaitTrial(m)
	return true
}

func (s *search) awaitTrial(m *reading) {
	every := int64(trialEvery)
	if s.early > 0 {
		every = earlyTrialEvery
	}
	s.limit = max(s.limit, 1)
	s.from, s.trial, s.probeAt = s.limit, 0, m.now-m.now%every+every
}

// trialIsDue needs no round to be judged, since clients must begin together.
func (s *search) trialIsDue(m *reading) bool {
	return s.phase == sharing && s.trial == 0 && m.now >= s.probeAt
}

func (s *search) whileSharing(m *reading) bool {
	switch {
	case m.inFlight < 0.5*float64(s.slots()) && m.turns >= 8:
		s.limit = max(s.limit, firstLimit)
		s.enter(calm)
	case s.trial > 0:
		return s.whileOnTrial(m)
	case s.trialIsDue(m):
		s.from, s.trial, s.limit = s.limit, s.flat, 2*float64(s.slots())
	case max(m.cost/(1+2*m.noise), s.flat) > slow*s.base:
		s.yield(m.inFlight, m.rate*s.base)
		s.timedOut = s.small()
	case m.noise > 0.2 || m.turns < 4:
		return false
	case s.limit > 1.3*s.from+1 && max(m.cost, s.flat) < 1.1*s.base:
		s.climb(m)
	default:
		s.flat += (m.cost - s.flat) / 3
	}
	return true
}

// whileOnTrial wants an early trial passed twice, since the others may have had their last.
func (s *search) whileOnTrial(m *reading) bool {
	if m.now < s.probeAt+trialLength {
		return false
	}
	passed := m.cost*(1+m.noise) < 1.25*s.trial
	if passed && (s.passed || s.early <= 0) {
		s.resume(m, s.limit)
		return true
	}
	s.limit, s.passed = s.from, passed
	s.early--
	s.awaitTrial(m)
	return true
}
