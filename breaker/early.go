package breaker

import "time"

// An open breaker loses calls from the time that the service is back until its next probe. Under Config.EarlyProbes
// it also probes during its wait, as often as these three bounds allow.
const (
	// earlyRefusals is how many calls are refused before each early probe. So a breaker with little traffic sends none.
	earlyRefusals = 10
	// earlyGap is the least time before an early probe.
	earlyGap = 100 * time.Millisecond
	// earlyShare divides the length of the outage so far, to give a longer gap. So the breaker prolongs
	// an outage by about 5% at most, and probes a service that stays dead ever more rarely.
	earlyShare = 20
)

// planEarlyProbe sets the soonest time for an early probe, in an open phase that is not yet in use. A breaker that
// opens within Wait of closing is still in the same outage. So a service that is well only while it is spared gets ever longer rests.
func (b *Breaker) planEarlyProbe(open *phase, now time.Time) *phase {
	if from := b.phase.Load(); from.state == Closed && now.Sub(from.until) > b.cfg.Wait {
		b.openedAt = now
	}
	open.earlyAt = open.until
	if gap := max(earlyGap, now.Sub(b.openedAt)/earlyShare); b.cfg.EarlyProbes && gap < open.until.Sub(now) {
		open.earlyAt = now.Add(gap)
	}
	b.refusalsLeft.Store(earlyRefusals)
	return open
}

// CountRefusal is for a call that TryAllow turned down, and counts it towards the next early probe. It returns the time
// before which Allow would refuse the call too, and so need not be asked. That is the zero time if it is not known.
func (b *Breaker) CountRefusal(p Permit) time.Time {
	switch open := p.refusedBy; {
	case open == nil || open.state != Open:
		return time.Time{}
	case b.refusalsLeft.Load() > 0:
		b.refusalsLeft.Add(-1)
		return open.until
	default:
		return open.earlyAt
	}
}

// refuses reports whether an open breaker is still in its wait, with no early probe due.
func (b *Breaker) refuses(open *phase, now time.Time) bool {
	return now.Before(b.CountRefusal(Permit{refusedBy: open}))
}

// probeEarly admits a probe to an open breaker, unless HalfOpen of them are still running.
func (b *Breaker) probeEarly(current *phase, now time.Time) Permit {
	b.phase.Store(b.planEarlyProbe(current.as(Open), now))
	if len(b.probes) >= b.cfg.HalfOpen {
		return Permit{refusedBy: current}
	}
	return b.startProbe(now)
}

// as returns a phase that is like this one but for its state.
//
//go:noinline
func (p *phase) as(state State) *phase {
	next := *p
	next.state, next.early = state, false
	return &next
}
