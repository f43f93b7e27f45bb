package adaptive

import "time"

// A quota is what the other side last said that it has left.
type quota struct {
	_       incomparable
	told    uint64 // the turn whose answer said so
	allowed uint64 // the last turn that it covers
	resets  float64

	size   uint64  // the most that it has had left
	period float64 // the longest that it has had until its reset

	// Some quotas come back at their reset, and some little by little until then. A probe tells which.
	probeAt float64
	probe   uint64
	strict  bool // one was throttled
}

// Quota reports what the answer to a call said of the other side's quota: how many more calls
// it allows, and how long it is until it is whole again.
func (r *Rate) Quota(now time.Time, t Turn, remaining int, reset time.Duration) {
	at, until := r.lock(now), reset.Seconds()
	defer r.mu.Unlock()
	q, left := &r.quota, uint64(max(remaining, 0))
	if t.ID < q.told || reset <= 0 {
		return
	}
	q.told, q.allowed, q.resets = t.ID, t.ID+left, at+until
	q.size, q.period = max(q.size, left+1), max(q.period, until)
	q.probeAt = at + until/20
}

// due returns when the quota lets the next call start, after so many turns.
func (q *quota) due(at float64, taken uint64) float64 {
	switch {
	case taken < q.allowed || at >= q.resets:
		return 0
	case q.strict || q.probeAt > q.resets:
		return q.resets
	}
	return q.probeAt
}

func (q *quota) take(at float64, turn uint64) {
	switch {
	case q.size == 0:
	case at-q.resets > q.period: // it has said nothing for a whole period
		*q = quota{strict: q.strict}
	case at >= q.resets && q.size == 1: // it has never said how many it allows
	case at >= q.resets: // the calls that waited must not all go at once
		q.told, q.allowed, q.resets = turn, turn+q.size-1, at+q.period
		q.probeAt = at + q.period/20
	case turn > q.allowed:
		q.probe, q.probeAt = turn, at+q.period/20
	}
}

func (q *quota) throttled(turn uint64) { q.strict = q.strict || turn == q.probe }
