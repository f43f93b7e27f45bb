package ratelimit

import "math/bits"

// Both buckets keep one number: the time at which all that has been taken will
// have been earned (the generic cell rate algorithm).

// An instant is a time, exactly: nanoseconds, and a fraction of one in parts of
// the limit. So three a second is right to the last call, for ever.
type instant struct{ ns, part int64 }

// cost returns the time that n calls take at the rate.
func (r *rule) cost(n int64) instant {
	hi, lo := bits.Mul64(uint64(n), uint64(r.per))
	ns, part := bits.Div64(hi, lo, uint64(r.limit))
	return instant{int64(ns), int64(part)}
}

func (r *rule) add(a, b instant) instant {
	if sum := a.part + b.part; sum < r.limit {
		return instant{a.ns + b.ns, sum}
	}
	return instant{a.ns + b.ns + 1, a.part + b.part - r.limit}
}

// roundedUp returns a - b, in whole nanoseconds.
func roundedUp(a, b instant) int64 {
	if a.part > b.part {
		return a.ns - b.ns + 1
	}
	return a.ns - b.ns
}

// bucketTurn returns when n calls may go, and the state once they have.
func (r *rule) bucketTurn(s state, now, n int64) (turn int64, next state) {
	start, cost := instant(s), r.one
	if start.ns < now {
		start = instant{ns: now}
	}
	if n != 1 {
		cost = r.cost(n)
	}
	end := r.add(start, cost)
	if r.Algorithm == LeakyBucket {
		return roundedUp(start, instant{}), state(end)
	}
	return max(now, roundedUp(end, r.capacity)), state(end)
}

// owed returns how many calls have been taken and not yet earned, rounded up.
func (r *rule) owed(s state, now int64) int64 {
	if s.ns < now {
		return 0
	}
	hi, lo := bits.Mul64(uint64(s.ns-now), uint64(r.limit))
	lo, carry := bits.Add64(lo, uint64(s.part+r.per-1), 0)
	calls, _ := bits.Div64(hi+carry, lo, uint64(r.per))
	return int64(calls)
}
