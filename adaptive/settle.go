package adaptive

import (
	"math"
	"time"
)

// Settle corrects the cost of a turn that was not throttled, and returns the turn as it now stands. A higher cost puts off the
// next turn. A lower one brings it forward, but to no sooner than now.
func (r *Rate) Settle(now time.Time, t Turn, actual int) Turn {
	at := r.lock(now)
	defer r.mu.Unlock()
	more, rate := float64(max(actual, 0)-t.Cost), r.rate(at)
	if !math.IsInf(rate, 1) {
		// Only what moves the next turn is counted, so that the rate is found in the units in which it is spent.
		more = min(max(more, min(at-r.next, 0)*rate), forgetAfter*rate)
		r.next = max(r.next, at) + more/rate
	}
	passed := r.cycle.passed
	r.count(at, more)
	if t.ID < r.cycle.first { // it left before the last cut
		r.cycle.passed = passed
	}
	return Turn{t.ID, max(t.Cost+int(min(more, math.MaxInt32)), 0)}
}
