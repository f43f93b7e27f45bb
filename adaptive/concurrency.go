package adaptive

import (
	"math"
	"sync"
	"time"
)

// DefaultMax is the highest limit unless Bounds say otherwise.
const DefaultMax = 100_000

// Bounds are the lowest and the highest limit. Zero means 1 and DefaultMax.
type Bounds struct{ Min, Max int }

// A Concurrency limits the calls in flight to a little more than the service can work on at once. The
// zero value is ready to use.
//
// It needs no capacity and no latency, and does nothing while calls stay under its limit. Once they press against it,
// it experiments: it doubles the limit for as long as that raises the rate of successes, and halves it for as
// long as that costs none. See search.go. A client that seems to be one of many does otherwise: see sharing.go.
type Concurrency struct {
	mu      sync.Mutex
	origin  time.Time     // of the durations below
	latest  time.Duration // that it has been told
	unpaid  float64       // the time in flight, over all calls, that the search has yet to be told of
	started time.Duration // when the last call did
	gap     float64       // between the starts of the last few

	census  census
	latency latency
	round   round
	search  search
}

// A Permit is one call's place.
type Permit struct {
	ID uint64 // never zero for a call that was admitted
}

// OK reports whether the call was admitted.
func (p Permit) OK() bool { return p.ID != 0 }

// Outcome is how a call ended.
type Outcome uint8

// The outcomes.
const (
	Served    Outcome = iota // it was answered, well or with a clear no
	Abandoned                // it ran out of time, or its caller left
	Failed                   // any other way, which says nothing of load
)

// SetBounds applies new bounds, and keeps what has been learnt.
func (c *Concurrency) SetBounds(b Bounds) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.search.bounds = b
}

// Limit returns how many calls may be in flight now.
func (c *Concurrency) Limit() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.search.slots()
}

// Latency returns about how long recent calls took, or zero before the first has ended.
func (c *Concurrency) Latency() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Duration(c.latency.typical)
}

// Acquire admits a call if there is room. A call that is admitted must be released.
func (c *Concurrency) Acquire(now time.Time) Permit {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := c.advance(now)
	if !c.round.pressed && c.search.alarm(c.unpaid, float64(c.census.counted), c.gap, c.latency.spread()) {
		c.begin(at, c.census.counted)
	}
	if c.census.counted >= c.search.slots() && !c.makeRoom(at) {
		return Permit{}
	}
	c.census.add()
	c.gap += (min(float64(at-c.started), 4/c.search.usual) - c.gap) / 8 // a long silence must not hide the surge after it
	c.started = at
	return Permit{uint64(at) + 1}
}

// Release ends a call.
func (c *Concurrency) Release(now time.Time, p Permit, outcome Outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at, began := c.advance(now), time.Duration(p.ID-1)
	counted := c.census.remove(began)
	if outcome == Failed {
		c.unpaid = 0
		return
	}
	recovered := c.search.phase == yielding && c.round.served == 0 && c.round.ended >= 2
	spare := c.search.phase == calm && !c.search.small()
	if outcome == Served && (recovered || c.latency.paused(float64(at), float64(at-began), c.census.counted, spare)) {
		c.round, c.unpaid = round{began: at, skip: c.census.counted}, 0
	}
	c.search.pay(c.unpaid, outcome == Served, c.latency.spread())
	c.unpaid = 0
	c.latency.add(float64(at), float64(at-began), !counted)
	if c.round.add(at, outcome, c.census.counted > c.search.slots()) && c.round.ended%4 == 0 {
		c.judge(now, at)
	}
}

// advance brings the clock, and all that depends on it, up to date.
func (c *Concurrency) advance(now time.Time) time.Duration {
	if c.origin.IsZero() {
		c.origin = now
	}
	at := max(now.Sub(c.origin), c.latest)
	area := float64(c.census.counted) * float64(at-c.latest)
	c.round.area += area
	c.unpaid += area
	c.census.age(c.latest, at, c.latency.generation())
	c.latest = at
	return at
}

// makeRoom is for a call that finds the limit reached. It reports whether there is room after all.
func (c *Concurrency) makeRoom(at time.Duration) bool {
	s := &c.search
	switch {
	case c.latency.typical == 0 && at-c.round.began >= firstGeneration && s.slots() < mostBlind:
		// No call has ended yet, so these are slow ones or streams, and nothing speaks of overload.
		s.limit = float64(2 * s.slots())
		c.round = round{began: at}
	case s.phase == calm && !c.round.pressed && c.round.inFlight(at) < pressedShare*float64(s.slots()):
		c.round = round{began: at, pressed: true} // a burst must not be averaged with the quiet before it
	}
	return c.census.counted < s.slots()
}

// judge ends the round, if it has seen enough for the search's next move.
func (c *Concurrency) judge(now time.Time, at time.Duration) {
	if at == c.round.began {
		return
	}
	before := c.search.slots()
	m := c.round.reading(at, c.latency.spread(), before)
	m.now = now.UnixNano()
	if c.search.next(&m) {
		c.begin(at, before)
	}
}

// begin starts a round, which first waits for the change from an earlier limit to take effect.
func (c *Concurrency) begin(at time.Duration, before int) {
	c.round = round{began: at}
	switch after := c.search.slots(); {
	case c.search.phase == calm:
	case float64(after) > 1.2*float64(before):
		c.round.skip = after / 2
	case float64(after) < 0.8*float64(before): // the long calls take a while to thin out
		c.round.skip = int(math.Ceil(float64(after) * (1 + c.latency.spread()) / 2))
	}
}
