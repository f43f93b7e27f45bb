package ratelimit

import "time"

// state is all that a bucket or a fixed window remembers. Its zero value is at rest.
type state instant

// An account is one key's use of the rate. Times are nanoseconds, never negative.
type account struct {
	state
	*extra // nil unless it is needed, which keeps most keys small
}

type extra struct {
	log callLog
	queue
	tab any // a *tab once there has been a Charge, and linked on demand
}

// take is the one decision behind Allow, Take, Reserve and Wait.
func (r *rule) take(a *account, now, n, maxWait int64) (d Decision) {
	if n < 0 || n > r.burst {
		return Decision{Err: ErrTooLarge, Remaining: r.remaining(a, now)}
	}
	if n == 0 {
		return Decision{OK: true, Remaining: r.remaining(a, now)}
	}
	if a.extra != nil {
		if a.forgetPast(now); maxWait > 0 {
			if b, share := a.rebook(now, n, maxWait, r.Algorithm != LeakyBucket); b != nil {
				return Decision{OK: true, Delay: time.Duration(b.turn - now), booking: b, share: share}
			}
		}
	}
	turn, next := r.turn(a, now, n)
	wait := turn - now
	if wait > min(maxWait, horizon) || r.Algorithm == LeakyBucket && wait > roundedUp(r.capacity, instant{}) {
		return Decision{Err: ErrLimited, RetryAfter: time.Duration(wait), Remaining: r.remaining(a, now)}
	}
	if wait > 0 {
		if a.extra == nil {
			a.extra = &extra{}
		}
		d.Delay, d.booking, d.share = time.Duration(wait), a.book(turn, n, a.state), n
	}
	if a.state = next; r.Algorithm == SlidingWindow {
		a.log.add(turn, n)
	}
	d.OK, d.Remaining = true, r.remaining(a, now)
	return d
}

// allow is take for one call that will not wait, without the details.
func (r *rule) allow(a *account, now int64) bool {
	if r.Algorithm > LeakyBucket || a.extra != nil {
		return r.take(a, now, 1, 0).OK
	}
	turn, next := r.bucketTurn(a.state, now, 1)
	if turn == now {
		a.state = next
	}
	return turn == now
}

func (r *rule) turn(a *account, now, n int64) (int64, state) {
	switch r.Algorithm {
	case FixedWindow:
		return r.fixedTurn(a.state, now, n)
	case SlidingWindow:
		if a.extra == nil {
			a.extra = &extra{}
		}
		return r.slidingTurn(&a.log, now, n), state{}
	default:
		return r.bucketTurn(a.state, now, n)
	}
}

// size is how many calls can pass at once.
func (r *rule) size() int64 {
	if r.Algorithm == LeakyBucket {
		return 1
	}
	return r.burst
}

// used returns how many calls count against the rate now. Past size, they are queued.
func (r *rule) used(a *account, now int64) int64 {
	switch {
	case r.Algorithm <= LeakyBucket:
		return r.owed(a.state, now)
	case r.Algorithm == FixedWindow && now-a.ns < r.per:
		return a.part + (a.ns-(now-now%r.per))/r.per*r.limit
	case r.Algorithm == SlidingWindow && a.extra != nil:
		a.log.expire(now - r.per)
		return a.log.total() - a.log.expired
	}
	return 0
}

func (r *rule) remaining(a *account, now int64) int {
	if a.extra != nil && a.waiting(now) {
		return 0
	}
	return int(max(r.size()-r.used(a, now), 0))
}

// carryOver returns an account under the next rule that is as spent as this one,
// in proportion. If calls are waiting it takes over after the last of them, so the two
// rates never run side by side.
func (r *rule) carryOver(a *account, now int64, next *rule) (out account) {
	if a.extra != nil && a.waiting(now) {
		now = a.bookings[len(a.bookings)-1].turn
	}
	used := r.used(a, now)
	if used == 0 {
		return out
	}
	if a.extra != nil {
		if t, ok := a.tab.(*tab); ok {
			t.carriedAt = now
		}
	}
	scaled := func(used int64) int64 {
		within := min(used, r.size())
		return (within*next.size()+r.size()-1)/r.size() + used - within
	}
	calls := min(scaled(used), next.burst+int64(min(float64(horizon)/float64(next.per)*float64(next.limit), MaxLimit)))
	switch next.Algorithm {
	case FixedWindow:
		full := (calls - 1) / next.limit
		out.state = state{now - now%next.per + full*next.per, calls - full*next.limit}
	case SlidingWindow:
		if out.extra = (&extra{}); r.Algorithm != SlidingWindow {
			out.log.add(now, calls)
			break
		}
		for _, e := range a.log.entries {
			out.log.entries = append(out.log.entries, logEntry{e.at, scaled(e.total - a.log.expired)})
		}
	default:
		out.state = state(next.add(instant{ns: now}, next.cost(calls)))
	}
	return out
}
