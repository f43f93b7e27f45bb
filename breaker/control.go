package breaker

import "time"

// State returns the state that a call at the given time would meet.
func (b *Breaker) State(now time.Time) State {
	current := b.phase.Load()
	if current.probing(now) {
		return HalfOpen
	}
	return current.state
}

// Counts are what a breaker has seen.
type Counts struct {
	Calls, Failures int       // in its window, which is empty unless it is closed
	ReopensAt       time.Time // when its wait ends; zero unless it is open
}

// Counts changes nothing.
func (b *Breaker) Counts(now time.Time) (c Counts) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch current := b.phase.Load(); {
	case current.state == Closed:
		t := b.window.total(now, b.started.Load())
		c.Calls, c.Failures = t.calls, t.failures
	case current.state == Open && now.Before(current.until):
		c.ReopensAt = current.until
	}
	return c
}

// Used reports whether it has ever admitted a call that counts.
func (b *Breaker) Used() bool { return b.started.Load() > 0 }

// InBlip reports whether the breaker is refusing calls for what may be a blip. It is if calls were succeeding less than
// Wait before it opened, and at most one probe has failed since. It also is while the probes run that follow an early probe's success.
// It never is under a wait that does not grow.
func (b *Breaker) InBlip() bool {
	current := b.phase.Load()
	return current.blip || current.early
}

// AtRest reports whether a new breaker would do as well, forcing apart. That is so if it has
// seen no failure for a minute or its TimeWindow, or has gone unprobed for ten minutes.
func (b *Breaker) AtRest(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if current := b.phase.Load(); current.state == Open || current.state == HalfOpen {
		return now.Sub(current.until) > forgetAfter
	}
	return !b.window.failedSince(now, time.Minute)
}

// ForceOpen refuses every call until Reset or ForceClosed.
func (b *Breaker) ForceOpen() Change { return b.set(ForcedOpen) }

// ForceClosed admits every call, and counts none, until Reset or ForceOpen.
func (b *Breaker) ForceClosed() Change { return b.set(ForcedClosed) }

// Reset closes the breaker, forgets what it has counted, and ends any forcing.
func (b *Breaker) Reset() Change { return b.set(Closed) }

func (b *Breaker) set(to State) Change {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.enter(&phase{state: to})
}

// Follow takes over another breaker's verdict: open until the given time, or closed if
// that is zero. A breaker that is forced, or that agrees already, stays as it is.
func (b *Breaker) Follow(now, until time.Time) Change {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch current := b.phase.Load(); {
	case current.state >= ForcedOpen, until.IsZero() && current.state == Closed:
		return Change{}
	case until.IsZero():
		return b.enter(&phase{state: Closed, until: now})
	case current.probing(now) && !now.Before(until):
		return Change{}
	default:
		blip := (current.blip || b.justBeganToFail(now)) && until.Sub(now) <= b.cfg.Wait
		return b.enter(b.planEarlyProbe(&phase{state: Open, blip: blip, until: until, failedProbes: current.failedProbes}, now))
	}
}

// Update changes the settings and keeps the state. An open breaker stays open
// until the new Wait has passed since it opened. Counted calls carry over, and
// are judged by the new settings when the next failure is recorded. On an error
// nothing changes.
func (b *Breaker) Update(now time.Time, cfg Config) error {
	if err := cfg.resolve(); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	old := b.cfg
	b.cfg = cfg
	if current := b.phase.Load(); current.state == Open {
		next := current.as(Open)
		next.until = next.until.Add(cfg.WaitAfter(next.failedProbes) - old.WaitAfter(next.failedProbes))
		b.phase.Store(b.planEarlyProbe(next, now))
	}
	if cfg.Window != old.Window || cfg.TimeWindow != old.TimeWindow {
		b.window = carryOver(now, b.window, &cfg, b.started.Load())
	}
	// Leave room for the probe that closes it.
	b.passed = min(b.passed, cfg.HalfOpen-1)
	b.timed.Store(cfg.SlowCall > 0)
	b.settle()
	return nil
}
