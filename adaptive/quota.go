package adaptive

import "time"

// A quota is what the other side last said that it has left.
type quota struct {
	told    uint64 // the turn whose answer said so
	allowed uint64 // the last turn that it covers
	resets  time.Time

	size   uint64        // the most that it has had left
	period time.Duration // the longest that it has had until its reset

	// Some quotas come back at their reset, and some little by little until then. A probe tells which.
	probeAt time.Time
	probe   uint64
	strict  bool // one was throttled
}

// Quota reports what the answer to a call said of the other side's quota: how many more calls
// it allows, and how long it is until it is whole again.
func (r *Rate) Quota(now time.Time, t Turn, remaining int, reset time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	q, left := &r.quota, uint64(max(remaining, 0))
	if t.ID < q.told || reset <= 0 {
		return
	}
	q.told, q.allowed, q.resets = t.ID, t.ID+left, now.Add(reset)
	q.size, q.period = max(q.size, left+1), max(q.period, reset)
	q.probeAt = now.Add(reset / 20)
}

// due returns when the quota lets the next call start, after so many turns.
func (q *quota) due(now time.Time, taken uint64) time.Time {
	switch {
	case taken < q.allowed || !now.Before(q.resets):
		return time.Time{}
	case q.strict || q.probeAt.After(q.resets):
		return q.resets
	}
	return q.probeAt
}

func (q *quota) take(now time.Time, turn uint64) {
	switch {
	case q.size == 0:
	case now.Sub(q.resets) > q.period: // it has said nothing for a whole period
		*q = quota{strict: q.strict}
	case !now.Before(q.resets): // the calls that waited must not all go at once
		q.told, q.allowed, q.resets = turn, turn+q.size-1, now.Add(q.period)
		q.probeAt = now.Add(q.period / 20)
	case turn > q.allowed:
		q.probe, q.probeAt = turn, now.Add(q.period/20)
	}
}

func (q *quota) throttled(turn uint64) { q.strict = q.strict || turn == q.probe }
