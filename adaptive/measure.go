package adaptive

import (
	"math"
	"time"
)

// incomparable as a struct's first field spares every program the code that would compare two of them.
type incomparable [0]func()

// firstGeneration is how long a generation lasts before any latency is known.
const firstGeneration = 100 * time.Millisecond

// A census counts the calls in flight by when they began. It stops counting one that has outlived
// all its generations, since that is a stream, and says nothing of load.
type census struct {
	_           incomparable
	counted     int
	generations [4]generation // the youngest first
}

type generation struct {
	began time.Duration
	calls int
}

func (c *census) add() {
	c.counted++
	c.generations[0].calls++
}

// remove reports whether the call was still counted.
func (c *census) remove(began time.Duration) bool {
	for i := range c.generations {
		if g := &c.generations[i]; began >= g.began {
			g.calls--
			c.counted--
			return true
		}
	}
	return false
}

// age begins a generation if one is due. No call may have begun at this very time.
func (c *census) age(before, now, length time.Duration) {
	if now == before || now-c.generations[0].began < length {
		return
	}
	c.counted -= c.generations[len(c.generations)-1].calls
	copy(c.generations[1:], c.generations[:])
	c.generations[0] = generation{began: now}
}

// latency is what recent calls took, in nanoseconds.
type latency struct {
	_         incomparable
	calls     int
	lastShort float64 // when a call last ended that was no stream
	typical   float64 // with the few that took far longer cut down

	sum, squares float64 // of the calls in this batch
	variation    float64 // over many batches
}

// batch is how many calls give one measure of their spread. So a change in their level spoils only one.
const batch = 64

// add notes a call's latency. Streams are not typical, unless nothing else ends, when they are what calls now take.
func (l *latency) add(at, took float64, stream bool) {
	took = max(took, 1)
	if l.calls++; l.calls > 4 {
		took = min(took, 32*l.typical)
	}
	l.sum, l.squares = l.sum+took, l.squares+took*took
	if l.calls%batch == 0 {
		variation, memory := batch*l.squares/(l.sum*l.sum)-1, 5
		if variation < l.variation { // a queue makes latencies alike, and leaves the rate as noisy as it was
			memory = 48
		}
		l.variation += (min(variation, 10) - l.variation) / float64(min(l.calls/batch, memory))
		l.sum, l.squares = 0, 0
	}
	if !stream {
		l.lastShort = at
	} else if at-l.lastShort < took/2 && l.calls > 4 {
		return
	}
	if l.calls > 4 {
		took = min(took, 8*l.typical)
	}
	l.typical += (took - l.typical) / float64(min(l.calls, 32))
}

// spread returns the squared coefficient of variation, but no less than an exponential's.
func (l *latency) spread() float64 { return max(0.85*l.variation, 1) }

// paused reports whether a call sat through a good while in which none ended. The service has then paused, which says
// nothing of what it can do. If it had workers to spare, the first call to end may have begun a little way into that.
func (l *latency) paused(at, took float64, others int, spare bool) bool {
	silence := at - l.lastShort
	satThrough := took >= silence || spare && took >= 0.75*silence
	return l.calls > 32 && satThrough && silence > l.typical*l.spread()*(2+16/float64(others+1))
}

func (l *latency) generation() time.Duration {
	return max(time.Duration(8*l.typical), firstGeneration)
}

// A round is a stretch of time under one limit.
type round struct {
	_       incomparable
	skip    int  // how many calls must end before it begins, so that a change of limit has taken effect
	pressed bool // it began with a call that found no room

	began         time.Duration
	area          float64 // calls in flight, times nanoseconds
	ended, served int
}

// add notes the end of a call, and reports whether it counted.
func (r *round) add(at time.Duration, outcome Outcome, overLimit bool) bool {
	if r.skip > 0 {
		if !overLimit {
			r.skip--
		}
		r.began, r.area = at, 0
		return false
	}
	r.ended++
	if outcome == Served {
		r.served++
	}
	return true
}

func (r *round) inFlight(at time.Duration) float64 { return r.area / float64(max(at-r.began, 1)) }

// pressedShare is how full the limit must be, on average, to be what holds calls back.
const pressedShare = 0.9

// A reading is what a round has measured so far.
type reading struct {
	_   incomparable
	now int64 // in Unix nanoseconds
	// cost is the time in flight that it takes to get one success. Without failures that is the mean latency, by Little's law.
	cost      float64
	inFlight  float64 // on average
	rate      float64 // of successes, in a nanosecond
	noise     float64 // the standard error of the rate, as a share of it
	abandoned float64 // the share of calls
	spread    float64 // of latencies; see latency.spread
	stay      float64 // how long a call was in flight, on average
	turns     float64 // how many latencies it has lasted
	pressed   bool
	brief     bool // it is enough to show a large change
	full      bool // it is enough to show a small one
}

func (r *round) reading(at time.Duration, spread float64, limit int) reading {
	ended, inFlight := float64(r.ended), r.inFlight(at)
	turns := ended / max(inFlight, 1)
	m := reading{
		inFlight:  inFlight,
		rate:      float64(r.served) / float64(at-r.began),
		noise:     math.Sqrt(spread / float64(max(r.served, 1))),
		abandoned: 1 - float64(r.served)/ended,
		spread:    spread,
		stay:      r.area / ended,
		turns:     turns,
		pressed:   inFlight >= pressedShare*float64(limit),
	}
	m.cost = m.inFlight / m.rate
	m.brief = turns >= 1 && ended >= 16*spread || turns >= 8*spread || r.served == 0 && r.ended >= 8
	m.full = turns >= 2*(1+spread) && m.noise <= 0.055 || turns >= 16*(1+spread)
	return m
}

// A pool is the rate over several rounds, in which the surer and the later count for more.
type pool struct {
	_            incomparable
	rate, weight float64
	rounds       int
}

func (p *pool) add(m *reading) {
	weight := 1 / (m.noise*m.noise + 0.001)
	p.rounds++
	p.weight = p.weight/2 + weight
	p.rate += (m.rate - p.rate) * weight / p.weight
}
