package adaptive

import (
	"cmp"
	"math"
	"sync"
	"time"
)

const (
	// strayShare is the share of calls that may be throttled, with no wait, and not be taken for a quota.
	strayShare = 0.02
	// strays is how many more than that share it takes.
	strays = 3
	// cycleCalls is the fewest calls in which the rate climbs back to the last ceiling.
	cycleCalls = 80
	// longestCycle bounds the time that it takes.
	longestCycle = 30 * time.Second
	// forgetAfter is how long it takes, with no throttling, to limit nothing again.
	forgetAfter = 10 * time.Minute
	// slack is how far calls may run ahead of their turns, since timers wake late.
	slack = 5 * time.Millisecond
)

// A Rate finds how fast the other side lets calls come, from the calls that it throttles and the quota that it reports.
// It limits nothing until then. The zero value is ready to use.
//
// What passed between two throttlings, over the time between them, is the ceiling. The rate starts a little under that, lingers near it,
// and then climbs ever faster, so it is seldom throttled and still finds a quota that has grown.
type Rate struct {
	mu    sync.Mutex
	max   float64   // a second, or zero
	taken uint64    // how many turns there have been
	next  time.Time // when the next one is due

	ceiling   float64 // a second, or zero while nothing is limited
	guessed   bool    // it rests on the first throttling alone, and is not worth lingering near
	cycle     cycle
	throttled float64 // lately, beyond the stray share
	paused    time.Time
	blackout  blackout

	recent [2]history // of a second or two, and of a minute or two
	quota  quota
}

// A cycle runs from one throttling to the next.
type cycle struct {
	began  time.Time // when its pause ended
	length time.Duration
	first  uint64  // turn
	passed float64 // the cost that was not throttled
}

// A blackout is a stretch in which every call is throttled, as in the rest of a fixed window. Single calls then look for its end.
type blackout struct {
	began time.Time // zero if there is none
	gap   time.Duration
	probe uint64 // the latest such call, until it is throttled
}

// A Turn is one call's permission to start.
type Turn struct {
	ID   uint64 // never zero for a call that may start
	Cost int
}

// SetMax bounds the rate, in calls a second. Zero is no bound.
func (r *Rate) SetMax(perSecond float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.max = perSecond
}

// Limit returns the rate in calls a second, which is infinite while nothing is limited.
func (r *Rate) Limit(now time.Time) float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.rate(now)
}

// AtRest reports whether a new Rate would do just as well.
func (r *Rate) AtRest(now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rate(now)
	return r.ceiling == 0 && !r.due(now).After(now) && !now.Before(r.quota.resets) && !now.Before(r.next)
}

func (r *Rate) rate(now time.Time) float64 {
	if r.ceiling > 0 && now.Sub(r.cycle.began) > forgetAfter+time.Duration(cycleCalls/r.ceiling*float64(time.Second)) {
		r.ceiling, r.blackout = 0, blackout{}
	}
	rate := math.Inf(1)
	if r.ceiling > 0 {
		past := r.progress(now) - 1
		rate = r.ceiling * (1 + 0.06*math.Pow(past, 3) + 0.06*math.Pow(max(past, 0), 5))
		if r.guessed { // it doubles in each pause's length, if calls come that fast
			byCalls, byTime := float64(r.taken+1-r.cycle.first)/7, 10*float64(now.Sub(r.cycle.began))/float64(r.cycle.length)
			rate = r.ceiling * math.Exp2(max(min(byCalls, byTime, 30), 0))
		}
	}
	if r.max > 0 {
		rate = min(rate, r.max)
	}
	return rate
}

// progress is one when the rate is back at the ceiling. That takes both calls and time.
func (r *Rate) progress(now time.Time) float64 {
	return max(min(float64(r.taken+1-r.cycle.first)/cycleCalls, float64(now.Sub(r.cycle.began))/float64(r.cycle.length)), 0)
}

// due returns when the next call may start.
func (r *Rate) due(now time.Time) time.Time {
	ahead := slack
	if r.ceiling == 0 { // max alone allows a burst, as a token bucket does
		ahead = time.Second - time.Duration(float64(time.Second)/max(r.max, 1))
	}
	return latest(r.next.Add(-ahead), r.paused, r.quota.due(now, r.taken))
}

func latest(first time.Time, others ...time.Time) time.Time {
	for _, t := range others {
		if t.After(first) {
			first = t
		}
	}
	return first
}

// Wait returns about how long a call would wait, behind others of the given cost in all.
func (r *Rate) Wait(now time.Time, ahead int) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return max(r.due(now).Sub(now), 0) + seconds(float64(ahead)/r.rate(now))
}

func seconds(n float64) time.Duration { return time.Duration(min(n, 1e9) * float64(time.Second)) }

// Take gives a call its turn, or says how long to wait before asking again.
func (r *Rate) Take(now time.Time, cost int) (Turn, time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	rate := r.rate(now)
	if wait := r.due(now).Sub(now); wait > 0 {
		return Turn{}, wait
	}
	r.taken++
	r.next = latest(r.next, now).Add(seconds(float64(cost) / rate))
	r.count(now, float64(cost))
	r.quota.take(now, r.taken)
	r.throttled = max(r.throttled-strayShare, 0)
	switch b := &r.blackout; {
	case b.began.IsZero():
	case b.probe == 0:
		b.probe, r.paused = r.taken, now.Add(b.gap)
	default: // the last probe has not been throttled
		*b = blackout{}
	}
	return Turn{r.taken, cost}, 0
}

func (r *Rate) count(now time.Time, cost float64) {
	r.cycle.passed += cost
	r.recent[0].add(now, cost, time.Second)
	r.recent[1].add(now, cost, time.Minute)
}

// Throttled reports that the other side turned a call away. It took the given time, and asked for the given wait, which may be zero.
func (r *Rate) Throttled(now time.Time, t Turn, took, wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.paused = latest(r.paused, now.Add(wait))
	r.quota.throttled(t.ID)
	r.count(now, -float64(t.Cost))
	r.throttled = min(r.throttled+1, strays)
	switch {
	case t.ID < r.cycle.first: // it left before the last cut
		r.cycle.passed += float64(t.Cost)
	case wait == 0 && (t.ID == r.cycle.first || t.ID == r.blackout.probe):
		r.blackout = blackout{began: cmp.Or(r.blackout.began, now)}
		r.blackout.gap = max(now.Sub(r.blackout.began)/2, 2*took, seconds(1/r.rate(now)))
		r.paused, r.cycle.first = latest(r.paused, now.Add(r.blackout.gap)), r.taken+1
	case wait > 0 || r.throttled > strays-0.5:
		r.cut(now, took, wait)
	}
}

// cut sets a new ceiling, and begins a cycle.
func (r *Rate) cut(now time.Time, took, wait time.Duration) {
	resumes, rate := now.Add(wait), r.rate(now)
	// The rate may have climbed far past what callers ask for.
	rate = min(rate, 2*max(r.recent[0].rate(now), r.recent[1].rate(now), r.ceiling))
	average := r.cycle.passed / max(resumes.Sub(r.cycle.began).Seconds(), 1e-6)
	switch {
	case r.ceiling == 0:
		r.ceiling = max(r.recent[0].rate(resumes), r.recent[1].rate(resumes), 1/max(wait.Seconds(), 1))
		r.guessed = true
	case r.guessed:
		r.ceiling, r.guessed = max(min(average, rate), rate/2), false
	case r.progress(now) > 0.5 && (wait > 0 || r.progress(now) > 3): // it has held nearly this rate for a good while
		held := r.cycle.passed / now.Sub(r.cycle.began).Seconds()
		r.ceiling = rate * min(max(math.Sqrt(held/rate), 0.82), 1)
	case wait > 0: // the pause makes the average too low, and the climb back is slow
		r.ceiling = max(min(average, rate), 0.75*rate)
	default:
		r.ceiling = max(min(average, rate), rate/2)
	}
	length := max(min(10*wait, longestCycle), 20*took, time.Second)
	r.cycle = cycle{began: resumes, length: length, first: r.taken + 1}
	r.next, r.blackout = now.Add(seconds(1/r.ceiling)), blackout{}
	r.throttled = strays - 1
}

// A history is the cost that passed in the present stretch of time, and in the one before.
type history struct {
	began [2]time.Time
	cost  [2]float64
}

func (h *history) add(now time.Time, cost float64, stretch time.Duration) {
	switch age := now.Sub(h.began[0]); {
	case cost < 0:
	case age >= 2*stretch:
		*h = history{began: [2]time.Time{now, now}}
	case age >= stretch:
		*h = history{[2]time.Time{now, h.began[0]}, [2]float64{0, h.cost[0]}}
	}
	h.cost[0] += cost
}

func (h *history) rate(until time.Time) float64 {
	return (h.cost[0] + h.cost[1]) / max(until.Sub(h.began[1]).Seconds(), 1)
}
