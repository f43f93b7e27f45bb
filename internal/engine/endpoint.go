package engine

import (
	"errors"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/fault"
)

const (
	// An endpoint is unhealthy once its recent failures weigh this much: five in a row, or fewer if they leave writes in doubt,
	// since no retry makes up for those. Each success takes a tenth off, so one failure in ten is seldom enough.
	avoidAt, weightOfDoubt, fading = 5, 4, 0.9
	// An unhealthy endpoint is tried again after half as long as it has been failing, within these bounds.
	soonestTrial, latestTrial = 100 * time.Millisecond, 10 * time.Second
	// longestQuiet bounds how long one answer that asks for a wait keeps other calls away.
	longestQuiet = time.Minute
)

// An endpoint is the health of one of a group's. Unlike a breaker it refuses nothing: calls
// still go to an unhealthy endpoint if they have no better one.
type endpoint struct {
	inFlight     int
	failures     float64 // their weight
	failingSince time.Time
	failedAt     time.Time // the latest failure that made it unhealthy
	workedAt     time.Time // when its latest success began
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

// answered notes that an answer has begun well. It may yet break, so the failures still count. An attempt
// that was already under way when the endpoint became unhealthy shows no recovery.
func (e *endpoint) answered(began time.Time) {
	if !began.Before(e.failedAt) {
		e.trialAt = time.Time{}
	}
}

// end notes how an attempt ended. The failure is nil for a success.
func (e *endpoint) end(began, now time.Time, failure *driver.Outcome) {
	e.inFlight--
	switch {
	case failure == nil || failure.Trouble == driver.Nobody:
		e.answered(began)
		e.failures, e.workedAt = e.failures*fading, began
		if e.failures < 0.5 {
			e.failures = 0
		}
	case errors.Is(failure.Err, fault.ErrInjected): // other policies may share the endpoint, and are in no rehearsal
	case failure.Trouble != driver.Ours:
		if e.failures == 0 {
			e.failingSince = began
		}
		weight := 1.0
		if failure.Effect == driver.Unknown {
			weight = weightOfDoubt
		}
		if e.failures = min(e.failures+weight, avoidAt); e.failures == avoidAt {
			e.failedAt = now
			e.putOffTrial(now)
		}
		// A single 503 that asks for a wait may be one instance's, behind a balancer.
		if until := now.Add(min(failure.Wait, longestQuiet)); failure.Trouble == driver.Throttling && until.After(e.quietUntil) {
			e.quietUntil = until
		}
	}
}
