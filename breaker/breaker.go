// Package breaker is a circuit breaker that reads no clock, starts no goroutine
// and calls no hook. Time is an argument, and each method returns the change of
// state that it caused.
//
// Ask [Breaker.Allow] before a call and tell [Breaker.Record] afterwards. For a
// breaker that wraps a function, use the CB step of package rebound.
package breaker

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// minProbeLease is the least time that a probe keeps its slot.
const minProbeLease = time.Minute

// A Breaker stops calls to something that keeps failing. It is safe for
// concurrent use.
type Breaker struct {
	spell atomic.Pointer[spell]
	// settled is true while one more success would change nothing.
	settled atomic.Bool
	timed   atomic.Bool // SlowCall is set

	mu        sync.Mutex
	cfg       Config
	window    window
	changes   uint64
	probes    []probe // in flight and holding a slot, oldest first
	lastProbe uint64
	passed    int // probes that succeeded in this spell
}

// A spell is one stay in a state. It never changes, so it is read without the
// lock, and its address tells a current result from a late one.
type spell struct {
	state State
	until time.Time // when Open ends
}

type probe struct {
	id      uint64
	started time.Time
}

// A Permit is the answer to Allow. If it is OK, pass it to Record exactly once.
type Permit struct {
	spell *spell
	probe uint64
}

// OK reports whether the call may go ahead.
func (p Permit) OK() bool {
	return p.probe != 0 || p.spell != nil && (p.spell.state == Closed || p.spell.state == ForcedClosed)
}

// IsProbe reports whether the call is one of a half-open breaker's probes.
func (p Permit) IsProbe() bool { return p.probe != 0 }

// RetryAt returns when the breaker that refused this call starts to admit
// probes. It is the zero time if that is not known.
func (p Permit) RetryAt() time.Time {
	if p.spell == nil {
		return time.Time{}
	}
	return p.spell.until
}

// New returns a closed breaker.
func New(cfg Config) (*Breaker, error) {
	cfg, err := cfg.resolved()
	if err != nil {
		return nil, err
	}
	b := &Breaker{cfg: cfg, window: newWindow(&cfg)}
	b.spell.Store(&spell{})
	b.timed.Store(cfg.SlowCall > 0)
	return b, nil
}

// Allow decides whether a call may start at the given time.
func (b *Breaker) Allow(now time.Time) (Permit, Change) {
	if s := b.spell.Load(); !s.probing(now) {
		return Permit{spell: s}, Change{}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	var change Change
	if s := b.spell.Load(); !s.probing(now) {
		return Permit{spell: s}, change
	} else if s.state == Open {
		change = b.enter(HalfOpen, now)
	}
	// A probe that hangs must not keep the breaker half-open for ever.
	lease := max(b.cfg.Wait, minProbeLease)
	for len(b.probes) > 0 && now.Sub(b.probes[0].started) >= lease {
		b.probes = b.probes[1:]
	}
	permit := Permit{spell: b.spell.Load()}
	if b.passed+len(b.probes) < b.cfg.HalfOpen {
		b.lastProbe++
		permit.probe = b.lastProbe
		b.probes = append(b.probes, probe{permit.probe, now})
	}
	return permit, change
}

func (s *spell) probing(now time.Time) bool {
	return s.state == HalfOpen || s.state == Open && !now.Before(s.until)
}

// Record counts a call that ended at the given time and took the given time. A
// result from an earlier state is dropped.
func (b *Breaker) Record(now time.Time, p Permit, outcome Outcome, took time.Duration) Change {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p.spell != b.spell.Load() || !p.OK() {
		return Change{}
	}
	if outcome == Success && b.cfg.SlowCall > 0 && took > b.cfg.SlowCall {
		outcome = Failure
	}
	if p.probe != 0 {
		return b.recordProbe(now, p.probe, outcome)
	}
	if p.spell.state == ForcedClosed || outcome == Neither {
		return Change{}
	}
	if b.trips(b.window.add(now, outcome == Failure)) {
		return b.enter(Open, now)
	}
	b.settled.Store(b.window.clean())
	return Change{}
}

func (b *Breaker) recordProbe(now time.Time, id uint64, outcome Outcome) Change {
	if i := slices.IndexFunc(b.probes, func(p probe) bool { return p.id == id }); i >= 0 {
		b.probes = append(b.probes[:i], b.probes[i+1:]...)
	}
	switch outcome {
	case Failure:
		return b.enter(Open, now)
	case Success:
		if b.passed++; b.passed >= b.cfg.HalfOpen {
			return b.enter(Closed, now)
		}
	case Neither:
	}
	return Change{}
}

func (b *Breaker) trips(t tally) bool {
	return t.calls >= b.cfg.MinCalls && float64(t.failures)/float64(t.calls) >= b.cfg.FailureRate
}

// TryAllow is Allow for callers who would rather not read the clock. It succeeds
// when the answer is yes at any time, and Record will not need the call's
// duration. Otherwise call Allow, unless the permit's RetryAt is still to come.
func (b *Breaker) TryAllow() (Permit, bool) {
	s := b.spell.Load()
	return Permit{spell: s}, s.state == Closed && !b.timed.Load()
}

// TrySuccess records a success under a permit from TryAllow if that can be done
// without the time. If it returns false, call Record.
func (b *Breaker) TrySuccess(p Permit) bool {
	return b.settled.Load() || b.countSuccess(p)
}

func (b *Breaker) countSuccess(p Permit) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p.spell != b.spell.Load() {
		return true
	}
	w, counted := b.window.(*countWindow)
	// Even a success opens the breaker when it is the call that reaches MinCalls.
	if !counted || p.spell.state != Closed || b.trips(tally{min(w.calls+1, w.size), w.failures}) {
		return false
	}
	if w.add(time.Time{}, false); w.clean() {
		b.settled.Store(true)
	}
	return true
}

// enter starts a new spell with nothing counted.
func (b *Breaker) enter(to State, now time.Time) Change {
	next := &spell{state: to}
	if to == Open {
		next.until = now.Add(b.cfg.Wait)
	}
	b.settled.Store(false)
	b.window, b.probes, b.passed = newWindow(&b.cfg), nil, 0
	from := b.spell.Swap(next).state
	if from == to {
		return Change{}
	}
	b.changes++
	return Change{From: from, To: to, Seq: b.changes}
}
