package adaptive

import (
	"cmp"
	"math"
	"sync"
	"time"
)

// Times here are seconds, and rates are in a second.
const (
	// strayShare is the share of calls that may be throttled, with no wait, and not be taken for a quota.
	strayShare = 0.02
	// strays is how many more than that share it takes.
	strays = 3
	// cycleCalls is the fewest calls in which the rate climbs back to the last ceiling.
	cycleCalls = 80
	// longestCycle bounds the time that it takes.
	longestCycle = 30
	// forgetAfter is how long it takes, with no throttling, to limit nothing again.
	forgetAfter = 600
	// slack is how far calls may run ahead of their turns, since timers wake late.
	slack = 0.005
)

// A Rate finds how fast the other side lets calls come, from the calls that it throttles and the quota that it reports.
// It limits nothing until then. The zero value is ready to use.
//
// What passed between two throttlings, over the time between them, is the ceiling. The rate starts a little under that, lingers near it,
// and then climbs ever faster, so it is seldom throttled and still finds a quota that has grown.
type Rate struct {
	mu     sync.Mutex
	origin time.Time
	max    float64 // or zero
	taken  uint64  // how many turns there have been
	next   float64 // when the next one is due

	ceiling   float64 // zero while nothing is limited
	guessed   bool    // it rests on the first throttling alone, and is not worth lingering near
	cycle     cycle
	throttled float64 // lately, beyond the stray share
	paused    float64 // until
	blackout  blackout

	lastSecond, lastMinute history
	quota                  quota
}

// A cycle runs from one throttling to the next.
type cycle struct {
	_      incomparable
	began  float64 // when its pause ended
	length float64 // until the rate is back at the ceiling
	first  uint64  // turn
	passed float64 // the cost that was not throttled
}

// A blackout is a stretch in which every call is throttled, as in the rest of a fixed window. Single calls then look for its end.
type blackout struct {
	began, gap float64 // zero if there is none
	probe      uint64  // the latest such call, until it is throttled
}

// A Turn is one call's permission to start.
type Turn struct {
	ID   uint64 // never zero for a call that may start
	Cost int
}

// lock takes the lock, and returns the time on a clock by which zero is long ago.
func (r *Rate) lock(now time.Time) float64 {
	r.mu.Lock()
	if r.origin.IsZero() {
		r.origin = now
	}
	return 1000 + now.Sub(r.origin).Seconds()
}

func duration(seconds float64) time.Duration {
	return time.Duration(min(max(seconds, 0), 1e9)*1e9 + 0.5)
}

// SetMax bounds the rate, in calls a second. Zero is no bound.
func (r *Rate) SetMax(perSecond float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.max = perSecond
}

// Limit returns the rate in calls a second, which is infinite while nothing is limited.
func (r *Rate) Limit(now time.Time) float64 {
	at := r.lock(now)
	defer r.mu.Unlock()
	return r.rate(at)
}

// AtRest reports whether a new Rate would do just as well.
func (r *Rate) AtRest(now time.Time) bool {
	at := r.lock(now)
	defer r.mu.Unlock()
	r.forget(at)
	return r.ceiling == 0 && at >= max(r.next, r.paused, r.quota.resets)
}

func (r *Rate) forget(at float64) {
	if r.ceiling > 0 && at-r.cycle.began > forgetAfter+cycleCalls/r.ceiling {
		r.ceiling, r.blackout = 0, blackout{}
	}
}

func (r *Rate) rate(at float64) float64 {
	r.forget(at)
	rate := math.Inf(1)
	switch {
	case r.ceiling == 0:
	case r.guessed: // it doubles in each pause's length, if calls come that fast
		whole, part := math.Modf(min(r.progress(at, 7, r.cycle.length/10), 30))
		rate = r.ceiling * float64(int(1)<<int(whole)) * (1 + part)
	default:
		past := r.progress(at, cycleCalls, r.cycle.length) - 1
		rate = r.ceiling * (1 + 0.06*past*past*past*(1+past*max(past, 0)))
	}
	return min(rate, cmp.Or(r.max, rate))
}

// progress is one when the cycle has had both so many calls and so long.
func (r *Rate) progress(at, calls, length float64) float64 {
	return max(min(float64(r.taken+1-r.cycle.first)/calls, (at-r.cycle.began)/length), 0)
}

// due returns when the next call may start.
func (r *Rate) due(at float64) float64 {
	ahead := slack
	if r.ceiling == 0 { // max alone allows a burst, as a token bucket does
		ahead = 1 - 1/max(r.max, 1)
	}
	return max(r.next-ahead, r.paused, r.quota.due(at, r.taken), at)
}

// Wait returns about how long a call would wait, behind others of the given cost in all.
func (r *Rate) Wait(now time.Time, ahead int) time.Duration {
	at := r.lock(now)
	defer r.mu.Unlock()
	return duration(float64(ahead)/r.rate(at) + r.due(at) - at)
}

// Take gives a call its turn, or says how long to wait before asking again.
func (r *Rate) Take(now time.Time, cost int) (Turn, time.Duration) {
	at := r.lock(now)
	defer r.mu.Unlock()
	rate := r.rate(at)
	if wait := duration(r.due(at) - at); wait > 0 {
		return Turn{}, wait
	}
	cost = max(cost, 0)
	r.taken++
	r.next = max(r.next, at) + float64(cost)/rate
	r.count(at, float64(cost))
	r.quota.take(at, r.taken)
	r.throttled = max(r.throttled-strayShare, 0)
	switch b := &r.blackout; {
	case b.began == 0:
	case b.probe == 0:
		b.probe, r.paused = r.taken, at+b.gap
	default: // the last probe has not been throttled
		*b = blackout{}
	}
	return Turn{r.taken, cost}, 0
}

func (r *Rate) count(at, cost float64) {
	r.cycle.passed += cost
	r.lastSecond.add(at, cost, 1)
	r.lastMinute.add(at, cost, 60)
}

// Throttled reports that the other side turned a call away. It took the given time, and asked for the given wait, which may be zero.
func (r *Rate) Throttled(now time.Time, t Turn, took, wait time.Duration) {
	at := r.lock(now)
	defer r.mu.Unlock()
	r.paused = max(r.paused, at+wait.Seconds())
	r.quota.throttled(t.ID)
	r.count(at, -float64(t.Cost))
	r.throttled = min(r.throttled+1, strays)
	switch {
	case t.ID < r.cycle.first: // it left before the last cut
		r.cycle.passed += float64(t.Cost)
	case wait == 0 && (t.ID == r.cycle.first || t.ID == r.blackout.probe):
		began := cmp.Or(r.blackout.began, at)
		r.blackout = blackout{began: began, gap: max((at-began)/2, 2*took.Seconds(), 1/r.rate(at))}
		r.paused, r.cycle.first = max(r.paused, at+r.blackout.gap), r.taken+1
	case wait > 0 || r.throttled > strays-0.5:
		r.cut(at, took.Seconds(), wait.Seconds())
	}
}

// cut sets a new ceiling, and begins a cycle.
func (r *Rate) cut(at, took, wait float64) {
	// The rate may have climbed far past what callers ask for.
	rate := min(r.rate(at), 2*max(r.recent(at), r.ceiling))
	average := min(r.cycle.passed/max(at+wait-r.cycle.began, 1e-6), rate)
	switch progress := r.progress(at, cycleCalls, r.cycle.length); {
	case r.ceiling == 0:
		r.ceiling, r.guessed = max(r.recent(at+wait), 1/max(wait, 1)), true
	case r.guessed:
		r.ceiling, r.guessed = max(average, rate/2), false
	case progress > 0.5 && (wait > 0 || progress > 3): // it has held nearly this rate for a good while
		held := max(r.cycle.passed, 0) / (at - r.cycle.began)
		r.ceiling = rate * min(max(math.Sqrt(held/rate), 0.82), 1)
	case wait > 0: // the pause makes the average too low, and the climb back is slow
		r.ceiling = max(average, 0.75*rate)
	default:
		r.ceiling = max(average, rate/2)
	}
	r.cycle = cycle{began: at + wait, length: max(min(10*wait, longestCycle), 20*took, 1), first: r.taken + 1}
	r.next, r.blackout = at+1/r.ceiling, blackout{}
	r.throttled = strays - 1
}

// recent returns the rate at which calls have lately passed, counting the time until the given one.
func (r *Rate) recent(until float64) float64 {
	return max(r.lastSecond.rate(until), r.lastMinute.rate(until))
}

// A history is the cost that passed in the present stretch of time, and in the one before.
type history struct{ began, cost, beganBefore, costBefore float64 }

func (h *history) add(at, cost, stretch float64) {
	switch age := at - h.began; {
	case cost < 0:
	case age >= 2*stretch:
		*h = history{began: at, beganBefore: at}
	case age >= stretch:
		*h = history{began: at, beganBefore: h.began, costBefore: h.cost}
	}
	h.cost += cost
}

func (h *history) rate(until float64) float64 {
	return (h.cost + h.costBefore) / max(until-h.beganBefore, 1)
}
