package engine

import (
	"time"

	"github.com/rebound-go/rebound/driver"
)

const (
	// failuresToAvoid is how many failures in a row make an endpoint unhealthy. Fewer could be chance.
	failuresToAvoid = 5
	// An unhealthy endpoint is tried again after half as long as it has been failing, within these bounds.
	soonestTrial, latestTrial = 100 * time.Millisecond, 10 * time.Second
	// longestQuiet bounds how long one answer that asks for a wait keeps other calls away.
	longestQuiet = time.Minute
)

// An endpoint is the health of one of a group's. Unlike a breaker it refuses nothing: calls
// still go to an unhealthy endpoint if they have no better one.
type endpoint struct {
	inFlight     int
	failures     int // in a row
	failingSince time.Time
	trialAt      time.Time // when a call is to see if it has recovered; zero while it is healthy
	quietUntil   time.Time // it asked for a wait
}

func (e *endpoint) avoided(now time.Time) bool {
	return now.Before(e.trialAt) || now.Before(e.quietUntil)
}

// begin notes an attempt. If that is a trial, other calls keep away meanwhile.
func (e *endpoint) begin(now time.Time) {
	e.inFlight++
	if !e.trialAt.IsZero() && !now.Before(e.trialAt) {
		e.putOffTrial(now)
	}
}

func (e *endpoint) putOffTrial(now time.Time) {
	e.trialAt = now.Add(min(max(now.Sub(e.failingSince)/2, soonestTrial), latestTrial))
}

// answered notes that an answer has begun well. It may yet break, so the failures still count.
func (e *endpoint) answered() { e.trialAt = time.Time{} }

// end notes how an attempt ended.
func (e *endpoint) end(began, now time.Time, trouble driver.Trouble, asked time.Duration) {
	e.inFlight--
	switch trouble {
	case driver.Ours:
	case driver.Nobody:
		e.failures, e.trialAt = 0, time.Time{}
	default:
		if e.failures == 0 {
			e.failingSince = began
		}
		e.failures++
		if e.failures >= failuresToAvoid {
			e.putOffTrial(now)
		}
		// A single 503 that asks for a wait may be one instance's, behind a balancer.
		if until := now.Add(min(asked, longestQuiet)); trouble == driver.Throttling && until.After(e.quietUntil) {
			e.quietUntil = until
		}
	}
}
