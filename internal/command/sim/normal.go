package sim

import (
	"math"
	"time"
)

// A comparison is one policy's run, and its run without the faults.
type comparison struct {
	*Scenario
	policy    entrant
	run, calm *Outage
}

// A measure is something that trouble makes larger.
type measure struct {
	// of gives its value in a second of either run. It is told the same second of the calm one.
	of func(s, calm *Second) float64
	// tolerance is the excess that does not matter, however long it lasts.
	tolerance func(calm *Second) float64
	// rounding is the excess that comes of a call's falling on the other side of a second.
	rounding float64
}

var (
	lostCalls = measure{
		of:        func(s, _ *Second) float64 { return float64(s.failed) },
		tolerance: func(calm *Second) float64 { return 0.01 * float64(calm.Offered) },
	}
	missingGoodput = measure{
		of:        func(s, _ *Second) float64 { return float64(s.Offered - s.Goodput) },
		tolerance: lostCalls.tolerance,
		rounding:  1,
	}
	extraAttempts = measure{
		of:        func(s, calm *Second) float64 { return float64(s.Sent - calm.Offered) },
		tolerance: func(calm *Second) float64 { return 0.02 * float64(calm.Sent) },
	}
	extraAtLastTier = measure{
		of:        func(s, calm *Second) float64 { return float64(s.Reached - calm.Offered) },
		tolerance: func(calm *Second) float64 { return 0.02 * float64(calm.Reached) },
	}
)

// extraLatency goes by logarithms, so that it is in proportion, and no one slow call outweighs the rest.
func (c *comparison) extraLatency() measure {
	var slowness, calls float64
	for _, s := range c.calm.Series {
		slowness, calls = slowness+s.slowness, calls+float64(s.Goodput)
	}
	usual := slowness / max(calls, 1)
	return measure{
		of:        func(s, _ *Second) float64 { return s.slowness - usual*float64(s.Goodput) },
		tolerance: func(calm *Second) float64 { return math.Log(1.1) * float64(calm.Goodput) },
	}
}

// harmedUntil returns the second from which callers fare as they do without the faults.
func (c *comparison) harmedUntil() int {
	return max(c.settled(lostCalls), c.settled(missingGoodput), c.settled(c.extraLatency()))
}

// loadedUntil returns the second from which as many attempts are made as without the faults, at both ends of the chain.
func (c *comparison) loadedUntil() int {
	return max(c.settled(extraAttempts), c.settled(extraAtLastTier))
}

// normalAt returns the second from which goodput, attempts and latency are all as they are
// without the faults, or nil.
func (c *comparison) normalAt() *int {
	at := max(c.harmedUntil(), c.loadedUntil())
	if total(c.run.Series[at:]).Offered == 0 { // no call is left to show it
		return nil
	}
	for _, f := range c.Faults {
		if f.end() >= c.Duration && time.Duration(at)*time.Second > f.At { // it does harm, and is not over
			return nil
		}
	}
	return &at
}

// settled returns the second from which a measure is as it is without the faults. That is the
// length of the run if it never is.
//
// Trouble is sought where there is cause to: from each fault, and from the last stretch whose
// excess is more than noise. It is then followed for as long as it lasts, however slight.
func (c *comparison) settled(m measure) (at int) {
	seconds := len(c.run.Series)
	usual, excess := make([]float64, seconds), make([]float64, seconds)
	for i := range seconds {
		calm := &c.calm.Series[i]
		usual[i] = m.of(calm, calm)
		excess[i] = m.of(&c.run.Series[i], calm) - usual[i] - m.tolerance(calm)
	}
	for _, f := range c.Faults {
		at = max(at, endOfExcess(excess, int(f.At/time.Second), int(f.end()/time.Second), m.rounding))
	}
	allowed := c.noise(usual, m.rounding)
	totals := sums(excess)
	from, length := lastStretchOver(totals, allowed)
	if length == 0 {
		return at
	}
	end := max(at, endOfExcess(excess, from, from, 0))
	if left := seconds - end; left < length && totals.over(end, left) >= 0 { // too little is left to tell so slight an excess from noise
		return seconds
	}
	// A bad spell that passes, long after all was well again, is chance and not the faults' doing.
	wellFrom := max(at, int(c.faultsEnd()/time.Second))
	if wellUntil := wellFrom + int(2*c.watch()/time.Second); c.random() && wellUntil < from {
		if _, length := lastStretchOver(totals[wellFrom:wellUntil+1], allowed); length == 0 {
			return at
		}
	}
	return end
}

// endOfExcess returns where an excess ends that begins in the seconds from first to last, or 0
// if none comes to more than least. A second that is better than usual counts double against
// it, so that noise does not carry it on.
func endOfExcess(excess []float64, first, last int, least float64) (end int) {
	const longestLull = 15 // seconds, after which an excess is no part of the one before
	total, most := 0.0, least+1e-9
	for i := first; i < len(excess) && i <= max(last, end)+longestLull; i++ {
		total += excess[i] + min(excess[i], 0)
		if total > most {
			end, most = i+1, total
		}
		if i <= last && total < 0 {
			total, most = 0, least+1e-9
		}
	}
	return end
}

// running holds the sum of the values before each second.
type running []float64

func sums(values []float64) running {
	r := make(running, len(values)+1)
	for i, v := range values {
		r[i+1] = r[i] + v
	}
	return r
}

func (r running) over(from, length int) float64 { return r[from+length] - r[from] }

// lastStretchOver returns the last stretch whose sum is past what is allowed for 1, 2, 4 and
// so on seconds. Its length is 0 if there is none.
func lastStretchOver(excess running, allowed []float64) (from, length int) {
	for from = len(excess) - 2; from >= 0; from-- {
		for i, most := range allowed {
			if length = 1 << i; from+length < len(excess) && excess.over(from, length) > most {
				return from, length
			}
		}
	}
	return 0, 0
}

// noise returns the excess that chance explains over 1, 2, 4 and so on seconds. It is measured
// on the calm run, since a busy queue wanders far more than its count of calls would suggest.
func (c *comparison) noise(usual []float64, rounding float64) (allowed []float64) {
	const (
		deviations      = 6 // of one run, which is over four of the difference between two
		rareEvents      = 4 // that the calm run may have been too short to meet
		fewestStretches = 8
	)
	least := rounding + 1e-6
	if c.random() {
		least += rareEvents
	}
	totals, seconds, spread := sums(usual), len(usual), 0.0
	for length := 1; length <= seconds; length *= 2 {
		if length*fewestStretches > seconds {
			spread *= math.Sqrt2
			allowed = append(allowed, least+spread)
			continue
		}
		mean, count := totals.over(0, seconds)*float64(length)/float64(seconds), seconds-length+1
		var squares, worst float64
		for from := range count {
			deviation := totals.over(from, length) - mean
			squares, worst = squares+deviation*deviation, max(worst, math.Abs(deviation))
		}
		spread = max(spread, deviations*math.Sqrt(squares/float64(count)), 2*worst)
		allowed = append(allowed, least+spread)
	}
	return allowed
}
