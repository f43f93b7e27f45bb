package breaker

import "time"

// State returns the state that a call at the given time would meet.
func (b *Breaker) State(now time.Time) State {
	s := b.spell.Load()
	if s.probing(now) {
		return HalfOpen
	}
	return s.state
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
	return b.enter(to, time.Time{})
}

// Follow takes over another breaker's verdict: open until the given time, or closed if
// that is zero. A breaker that is forced, or that agrees already, stays as it is.
func (b *Breaker) Follow(now, until time.Time) Change {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch s := b.spell.Load(); {
	case s.state >= ForcedOpen, until.IsZero() && s.state == Closed:
		return Change{}
	case until.IsZero():
		return b.enter(Closed, now)
	case s.probing(now) && !now.Before(until):
		return Change{}
	}
	return b.enter(Open, until.Add(-b.cfg.Wait))
}

// Update changes the settings and keeps the state. An open breaker stays open
// until the new Wait has passed since it opened. Counted calls carry over, and
// are judged by the new settings when the next call is recorded. On an error
// nothing changes.
func (b *Breaker) Update(now time.Time, cfg Config) error {
	cfg, err := cfg.resolved()
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if s := b.spell.Load(); s.state == Open {
		b.spell.Store(&spell{state: Open, until: s.until.Add(cfg.Wait - b.cfg.Wait)})
	}
	if cfg.Window != b.cfg.Window || cfg.TimeWindow != b.cfg.TimeWindow {
		b.settled.Store(false)
		b.window = carryOver(now, b.window, newWindow(&cfg))
	}
	// Leave room for the probe that closes it.
	b.passed = min(b.passed, cfg.HalfOpen-1)
	b.timed.Store(cfg.SlowCall > 0)
	b.cfg = cfg
	return nil
}
