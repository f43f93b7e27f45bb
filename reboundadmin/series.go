package reboundadmin

import (
	"sync/atomic"
	"time"
)

const (
	tickLength   = 5 * time.Second
	historyTicks = 60
	// Each of these counts the current tick too, which has only begun.
	keptTicks   = historyTicks + 1
	minuteTicks = 13
	recentTicks = 3
)

// A tick is a stretch of time, numbered from 1 since the Admin was made.
type tick uint32

func tickAt(age time.Duration) tick { return tick(age/tickLength) + 1 }

// A measure is something that is counted.
type measure uint8

const (
	calls measure = iota
	failedCalls
	attempts
	failedAttempts
	retries
	refusals
	shadowRefusals
	shadowWaits
	injections
	measures
)

// A counter has its tick in the high half and its count in the low, so that it is started afresh with no lock.
type counter struct{ atomic.Uint64 }

func (c *counter) add(now tick) {
	for {
		old := c.Load()
		if tick(old>>32) >= now {
			c.Add(1)
			return
		}
		if c.CompareAndSwap(old, uint64(now)<<32|1) {
			return
		}
	}
}

func (c *counter) at(t tick) int {
	if value := c.Load(); tick(value>>32) == t {
		return int(uint32(value))
	}
	return 0
}

// A series is the last minutes of a policy or of one key. It keeps nothing of the key but hashes.
type series struct {
	id        uint64
	key, host string
	born      time.Duration // as the Admin's age

	lastSeen, lastTrouble    atomic.Uint32 // ticks
	lastFailure, lastRefusal atomic.Uint32 // causes
	ticks                    [keptTicks][measures]counter
}

// A tally is what one event adds to a series.
type tally struct {
	measure measure
	failed  bool // it also counts under the next measure
	cause   cause
}

func (t tally) isTrouble() bool { return t.failed || t.measure >= retries }

func (s *series) add(now tick, t tally) {
	counters := &s.ticks[now%keptTicks]
	counters[t.measure].add(now)
	set(&s.lastSeen, uint32(now))
	if t.failed {
		counters[t.measure+1].add(now)
	}
	if t.isTrouble() {
		set(&s.lastTrouble, uint32(now))
	}
	if t.measure == refusals {
		set(&s.lastRefusal, uint32(t.cause))
	} else if t.cause != 0 {
		set(&s.lastFailure, uint32(t.cause))
	}
}

// set writes only what has changed, so that cores can share the value's cache line.
func set(v *atomic.Uint32, to uint32) {
	if v.Load() != to {
		v.Store(to)
	}
}

// counts are the sums of a series over some ticks.
type counts [measures]int

// sum adds up so many ticks, ending with the one given.
func (s *series) sum(last tick, ticks int) (sum counts) {
	for t := last; t > 0 && int(last-t) < ticks; t-- {
		for m := range sum {
			sum[m] += s.ticks[t%keptTicks][m].at(t)
		}
	}
	return sum
}

// rates returns the last minute's figures, and the history.
func (s *series) rates(age time.Duration) *Rates {
	now := tickAt(age)
	seconds := max(min((minuteTicks-1)*tickLength+age%tickLength, age-s.born), time.Second).Seconds()
	sum := s.sum(now, minuteTicks)
	perSecond := func(m measure) float64 { return float64(sum[m]) / seconds }
	r := &Rates{
		Calls: perSecond(calls), FailedCalls: perSecond(failedCalls), Attempts: perSecond(attempts), FailedAttempts: perSecond(failedAttempts),
		Retries: perSecond(retries), Refusals: perSecond(refusals), ShadowRefusals: perSecond(shadowRefusals),
		ShadowWaits: perSecond(shadowWaits), Injections: perSecond(injections),
		LastFailure: cause(s.lastFailure.Load()).String(), LastRefusal: cause(s.lastRefusal.Load()).String(),
		History: make([][3]int, historyTicks),
	}
	for back := range min(now, historyTicks) {
		one := s.sum(now-1-back, 1)
		r.History[historyTicks-1-back] = [3]int{max(one[attempts]-one[failedAttempts], 0), one[failedAttempts], one[refusals]}
	}
	return r
}
