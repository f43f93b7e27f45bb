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

// probeLease is the longest that a probe keeps its slot, unless the wait is longer.
const probeLease = time.Minute

// A Breaker stops calls to something that keeps failing. It is safe for
// concurrent use.
//
// It numbers calls as they start, and judges failures against all the calls that started
// beside them. So failures that merely finish first do not open it.
type Breaker struct {
	phase   atomic.Pointer[phase]
	started atomic.Uint64 // the number of the latest call
	// settled is true while it is closed, and a success need not be recorded. Some of those leave their number in sampled.
	settled atomic.Bool
	sampled atomic.Uint64
	timed   atomic.Bool // SlowCall is set

	mu      sync.Mutex
	cfg     Config
	window  window
	changes uint64
	probes  []probe // in flight and holding a slot, oldest first
	passed  int     // probes that succeeded in this phase

	failingSince time.Time // the first failure since the latest success, or zero

	openedAt     time.Time    // when the outage began; see planEarlyProbe
	refusalsLeft atomic.Int32 // before the next early probe
}

// A phase is one stay in a state. It never changes, so it is read without the lock.
type phase struct {
	_            [0]func() // so that no code is made to compare it
	state        State
	blip         bool      // see InBlip
	early        bool      // it is half-open because an early probe succeeded
	until        time.Time // when the wait ends or was to end; if it is closed, when probes closed it
	earlyAt      time.Time // the soonest time for an early probe, which is until if there is to be none
	failedProbes int       // how often it has opened again since it was last closed
	before       uint64    // calls up to this number began in an earlier phase
}

type probe struct {
	id      uint64
	started time.Time
}

// A Permit is the answer to Allow. If it is OK, pass it to Record exactly once.
type Permit struct {
	// ID is not zero if the call was admitted. It is all that Record needs of the permit.
	ID uint64

	refusedBy *phase
}

// probeBit is set in the ID of a probe. The other bits are the call's number.
const probeBit = 1 << 63

// OK reports whether the call may go ahead.
func (p Permit) OK() bool { return p.ID != 0 }

// Sampled reports whether a success is to be recorded even under a permit from AllowQuietly.
func (p Permit) Sampled() bool { return p.ID%sampleEvery == 0 }

// IsProbe reports whether the call is one of a half-open breaker's probes, or an open one's early probe.
func (p Permit) IsProbe() bool { return p.ID&probeBit != 0 }

// RetryAt returns when the breaker that refused this call ends its wait. An early
// probe may end it sooner. It is the zero time if that is not known.
func (p Permit) RetryAt() time.Time {
	if p.refusedBy == nil || p.refusedBy.state != Open {
		return time.Time{}
	}
	return p.refusedBy.until
}

// New returns a closed breaker.
func New(cfg Config) (*Breaker, error) {
	if err := cfg.resolve(); err != nil {
		return nil, err
	}
	b := &Breaker{cfg: cfg}
	b.phase.Store(&phase{state: cfg.Initial})
	b.timed.Store(cfg.SlowCall > 0)
	b.window = newWindow(&cfg, 0)
	b.settle()
	return b, nil
}

// Allow decides whether a call may start at the given time.
func (b *Breaker) Allow(now time.Time) (Permit, Change) {
	if current := b.phase.Load(); current.state != HalfOpen && (current.state != Open || b.refuses(current, now)) {
		return b.decide(current), Change{}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	current := b.phase.Load()
	var change Change
	switch {
	case current.state == HalfOpen:
	case current.state != Open || b.refuses(current, now):
		return b.decide(current), Change{}
	case now.Before(current.until):
		return b.probeEarly(current, now), Change{}
	default:
		change = b.enter(current.as(HalfOpen))
	}
	for len(b.probes) > 0 && now.Sub(b.probes[0].started) >= b.lease(b.probes[0].started.Sub(current.until)) {
		b.probes = b.probes[1:]
	}
	if b.passed+len(b.probes) >= b.cfg.HalfOpen {
		return Permit{}, change
	}
	return b.startProbe(now), change
}

//go:noinline
func (b *Breaker) startProbe(now time.Time) Permit {
	id := b.started.Add(1) | probeBit
	b.probes = append(b.probes, probe{id, now})
	return Permit{ID: id}
}

// lease returns how long a probe keeps its slot, if it began the given time after the breaker's wait. One that hangs must
// not keep the breaker half-open for ever, nor for long unless the wait is fixed.
func (b *Breaker) lease(after time.Duration) time.Duration {
	if b.cfg.MaxWait == b.cfg.Wait {
		after = probeLease
	}
	return max(b.cfg.Wait, min(after, probeLease))
}

// decide serves a phase that takes no probes.
func (b *Breaker) decide(current *phase) Permit {
	if current.state == Closed || current.state == ForcedClosed {
		return Permit{ID: b.started.Add(1)}
	}
	return Permit{refusedBy: current}
}

func (p *phase) probing(now time.Time) bool {
	return p.state == HalfOpen || p.state == Open && !now.Before(p.until)
}

// TryAllow is Allow for callers who would rather not read the clock. It succeeds
// when the answer is yes at any time, and Record will not need the call's
// duration. Otherwise call Allow, unless the time that CountRefusal returns is still to come.
func (b *Breaker) TryAllow() (Permit, bool) {
	current := b.phase.Load()
	if current.state != Closed || b.timed.Load() {
		return Permit{refusedBy: current}, false
	}
	return Permit{ID: b.started.Add(1)}, true
}

// AllowQuietly is the cheapest way to admit a call, and works while the breaker is closed and holds no
// failure. A success under its permit need be recorded only if the permit is Sampled. If the permit is not OK, call TryAllow or Allow.
func (b *Breaker) AllowQuietly() Permit {
	if !b.settled.Load() {
		return Permit{}
	}
	return Permit{ID: b.started.Add(1)}
}

// Record counts a call that ended at the given time and took the given time. A
// result from an earlier state is dropped.
func (b *Breaker) Record(now time.Time, p Permit, outcome Outcome, took time.Duration) Change {
	b.mu.Lock()
	defer b.mu.Unlock()
	current, number := b.phase.Load(), p.ID&^probeBit
	if outcome == Success && b.cfg.SlowCall > 0 && took > b.cfg.SlowCall {
		outcome = Failure
	}
	switch {
	case number <= current.before:
	case p.IsProbe():
		return b.recordProbe(now, p.ID, outcome)
	case current.state == Closed:
		if judged, opens := b.count(now, number, outcome); opens {
			return b.open(now, 0, judged.failures < judged.calls && b.justBeganToFail(now))
		}
	}
	return Change{}
}

// count adds a call to the window, and reports whether the breaker is to open.
func (b *Breaker) count(now time.Time, number uint64, outcome Outcome) (judged tally, opens bool) {
	switch outcome {
	case Success:
		b.failingSince = time.Time{}
		b.window.succeed(now, number, &b.started)
		// The call that brings the window up to MinCalls has it judged, unless its failures are already old.
		if b.window.calls(b.started.Load()) == b.cfg.MinCalls && b.window.failedSince(now, b.cfg.Wait) {
			judged = b.window.total(now, b.started.Load())
		}
	case Neither:
		b.window.ignore(now, number, &b.started)
	case Failure:
		if b.failingSince.IsZero() {
			b.failingSince = now
		}
		judged = b.window.fail(now, number, &b.started)
	}
	b.settle()
	return judged, judged.calls >= b.cfg.MinCalls && float64(judged.failures)/float64(judged.calls) >= b.cfg.FailureRate &&
		(outcome == Success || !b.window.recovered(b.sampled.Load(), b.cfg.FailureRate))
}

// justBeganToFail reports whether the breaker's own choice of wait is longer than the trouble has been so far.
func (b *Breaker) justBeganToFail(now time.Time) bool {
	return b.cfg.MaxWait > b.cfg.Wait && now.Sub(b.failingSince) < b.cfg.Wait
}

func (b *Breaker) recordProbe(now time.Time, id uint64, outcome Outcome) Change {
	if i := slices.IndexFunc(b.probes, func(p probe) bool { return p.id == id }); i >= 0 {
		b.probes = b.probes[:i+copy(b.probes[i:], b.probes[i+1:])]
	}
	switch current := b.phase.Load(); {
	case current.state == Open && outcome == Success && b.cfg.EarlyProbes:
		next := current.as(HalfOpen)
		next.early = true
		return b.enter(next)
	case current.state == Open: // an early probe that fails changes nothing
	case outcome == Failure && now.Before(current.until): // nor does a success that proves to be a lone one
		return b.enter(b.planEarlyProbe(current.as(Open), now))
	case outcome == Failure:
		return b.open(now, current.failedProbes+1, current.blip && current.failedProbes == 0)
	case outcome == Success:
		b.passed++
		if b.passed >= b.cfg.HalfOpen {
			return b.enter(&phase{state: Closed, until: now})
		}
	}
	return Change{}
}

// sampleEvery is how many successes of a settled breaker go by for each that it notes.
const sampleEvery = 32

// TrySuccess records a success under a permit from TryAllow if that can be done
// without the time. If it returns false, call Record.
func (b *Breaker) TrySuccess(p Permit) bool {
	if !b.settled.Load() {
		return b.countSuccess(p)
	}
	if p.Sampled() && p.ID > b.sampled.Load() {
		b.sampled.Store(p.ID)
	}
	return true
}

func (b *Breaker) countSuccess(p Permit) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if current := b.phase.Load(); p.ID <= current.before || current.state != Closed {
		return true
	}
	if b.cfg.TimeWindow > 0 || b.window.calls(b.started.Load()) == b.cfg.MinCalls {
		return false
	}
	b.count(time.Time{}, p.ID, Success)
	return true
}

func (b *Breaker) open(now time.Time, failedProbes int, blip bool) Change {
	return b.enter(b.planEarlyProbe(&phase{state: Open, blip: blip, until: now.Add(b.cfg.WaitAfter(failedProbes)), failedProbes: failedProbes}, now))
}

// enter starts a new phase with nothing counted.
func (b *Breaker) enter(next *phase) Change {
	next.before = b.started.Load()
	b.window, b.probes, b.passed, b.failingSince = newWindow(&b.cfg, next.before), nil, 0, time.Time{}
	b.settled.Store(false)
	from := b.phase.Swap(next).state
	b.settle()
	if from == next.state {
		return Change{}
	}
	b.changes++
	return Change{From: from, To: next.state, Seq: b.changes}
}

// settle brings the flag of that name up to date.
func (b *Breaker) settle() {
	settled := b.window.settled() && b.phase.Load().state == Closed && b.cfg.SlowCall == 0
	if settled != b.settled.Load() {
		b.settled.Store(settled)
	}
}
