package ratelimit

import (
	"slices"
	"sync"
	"time"
)

const (
	// MaxDebt is the most that one [Charge] can come to, in bursts, or in limits if that is more. It bounds
	// the time for which one absurd figure can stop every call.
	MaxDebt = 100

	// maxParts is how many of a charge's parts can still be given back.
	maxParts = MaxDebt + 28
)

// A Charge is a turn whose cost can be corrected. It is safe for concurrent use.
type Charge struct {
	owner accounts
	key   uint64

	mu    sync.Mutex
	made  int64
	cost  int64
	parts []part // oldest first
}

// accounts is a Limiter or a Keyed.
type accounts interface {
	// visit calls f with the lock held.
	visit(key uint64, now time.Time, f func(r *rule, a *account, now int64))
}

// overflowKey stands for the account that a Keyed's keys share while it has no room. No hash is zero.
const overflowKey = 0

// Charge is Reserve for a cost that is an estimate. The Charge is nil if the calls are refused. A turn
// that is cancelled must not be settled too.
func (l *Limiter) Charge(now time.Time, n int, maxWait time.Duration) (d Decision, c *Charge) {
	l.visit(0, now, func(r *rule, a *account, now int64) { d, c = r.charge(a, now, n, maxWait) })
	if c != nil {
		c.owner = l
	}
	return d, c
}

// Charge is [Limiter.Charge] for a key.
func (k *Keyed) Charge(key string, now time.Time, n int, maxWait time.Duration) (d Decision, c *Charge) {
	hash := k.hash(key)
	k.visit(hash, now, func(r *rule, a *account, now int64) {
		d, c = r.charge(a, now, n, maxWait)
		d.key, d.Overflow = hash, k.states.find(hash).hash == 0
	})
	if d.Overflow {
		hash = overflowKey
	}
	if c != nil {
		c.owner, c.key = k, hash
	}
	return d, c
}

// Delay returns the least time that a cost of n would wait, if others that cost ahead in all went first. It takes nothing.
func (l *Limiter) Delay(now time.Time, ahead, n int) (wait time.Duration) {
	l.visit(0, now, func(r *rule, a *account, now int64) { wait = r.delay(a, now, int64(ahead), int64(n)) })
	return wait
}

// Delay is [Limiter.Delay] for a key.
func (k *Keyed) Delay(key string, now time.Time, ahead, n int) (wait time.Duration) {
	k.visit(k.hash(key), now, func(r *rule, a *account, now int64) { wait = r.delay(a, now, int64(ahead), int64(n)) })
	return wait
}

func (l *Limiter) visit(_ uint64, now time.Time, f func(*rule, *account, int64)) {
	at := l.clock.at(now)
	l.mu.Lock()
	defer l.mu.Unlock()
	f(&l.rule, &l.account, l.clock.advance(at))
}

func (k *Keyed) visit(key uint64, now time.Time, f func(*rule, *account, int64)) {
	at := k.clock.at(now)
	k.mu.Lock()
	defer k.mu.Unlock()
	at = k.clock.advance(at)
	if key == overflowKey {
		f(&k.rule, &k.overflow, at)
		return
	}
	a, s := k.load(key, at)
	f(&k.rule, &a, at)
	k.store(s, a)
}

// Cost returns the estimate, or what the charge was last settled at.
func (c *Charge) Cost() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return int(c.cost)
}

// Settle sets what the calls really cost. A later Settle replaces it, and a negative cost is ignored.
//
// What they cost beyond the estimate is taken now, and later calls wait until it has been earned, even if it is more
// than the burst. What they cost less is given back for as long as it still counts: a bucket that has refilled
// since, or a window that has passed, gives no second quota. After an Update it is given back in proportion.
// Turns that have been reserved do not move.
func (c *Charge) Settle(now time.Time, actual int) {
	if actual < 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.owner.visit(c.key, now, func(r *rule, a *account, now int64) {
		t := r.openTab(a, now)
		more := min(int64(actual), max(c.cost, MaxDebt*max(r.limit, r.burst))) - c.cost
		if more != 0 && a.waiting(now) { // to undo a booking would undo this too, so one that nobody can cancel goes last
			a.book(a.bookings[len(a.bookings)-1].turn, 1, a.state)
		}
		if more > 0 {
			c.parts = r.owe(a, now, t.offset(c.made, more), c.parts)
			c.parts = slices.Delete(c.parts, 0, max(len(c.parts)-maxParts, 0))
		} else {
			c.giveBack(r, a, now, -more)
		}
		c.cost += more
		t.left = a.ns
	})
}

// giveBack refunds the latest parts first.
func (c *Charge) giveBack(r *rule, a *account, now, n int64) {
	for n > 0 && len(c.parts) > 0 {
		p := &c.parts[len(c.parts)-1]
		share := min(n, p.n)
		if late := share - r.refund(a, now, p, share); p.tab == tabOf(a) {
			p.tab.keep(now, late, r.burst)
		}
		n -= share
		if p.n -= share; p.n == 0 {
			c.parts = c.parts[:len(c.parts)-1]
		}
	}
}

func (r *rule) charge(a *account, now int64, n int, maxWait time.Duration) (Decision, *Charge) {
	r.openTab(a, now)
	d := r.take(a, now, int64(n), int64(max(maxWait, 0)))
	if !d.OK {
		return d, nil
	}
	c := &Charge{made: now, cost: int64(n)}
	if n > 0 {
		c.parts = []part{r.newPart(a, now+int64(d.Delay), int64(n))}
	}
	return d, c
}

func (r *rule) delay(a *account, now, ahead, n int64) time.Duration {
	total := r.withinHorizon(max(ahead, 0) + max(n, 0))
	var turn int64
	switch periods := (total - 1) / r.limit; {
	case n <= 0:
	case r.Algorithm == TokenBucket:
		turn, _ = r.bucketTurn(a.state, now, total)
	case r.Algorithm == LeakyBucket:
		_, next := r.bucketTurn(a.state, now, r.withinHorizon(max(ahead, 0)))
		turn = roundedUp(instant(next), instant{})
	case r.Algorithm == FixedWindow:
		turn = r.windowOf(now) + (r.used(a, now)+total-1)/r.limit*r.per
	default:
		turn, _ = r.turn(a, now, total-periods*r.limit)
		turn += periods * r.per
	}
	return time.Duration(max(turn-now, 0))
}

// withinHorizon bounds a number of calls by what the rate earns in 20 years.
func (r *rule) withinHorizon(n int64) int64 {
	return min(n, int64(min(float64(horizon)/float64(r.per)*float64(r.limit), 1<<60)))
}

func (r *rule) windowOf(at int64) int64 { return at - at%r.per }
