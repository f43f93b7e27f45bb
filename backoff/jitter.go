package backoff

import (
	"errors"
	"time"
)

// JitterKind names a way to randomise a wait.
type JitterKind uint8

// With e as the wait before jitter:
const (
	NoJitter           JitterKind = iota // e
	ProportionalJitter                   // e plus up to Fraction × e
	AbsoluteJitter                       // e plus up to Amount
	FullJitter                           // uniform in [0, e]
	EqualJitter                          // uniform in [e/2, e]
	DecorrelatedJitter                   // uniform in [Initial, 3 × the last wait], then capped
)

// Jitter says how a wait is randomised. Make one with [Proportional],
// [Absolute], [Full], [Equal] or [Decorrelated].
type Jitter struct {
	Kind     JitterKind
	Fraction float64       // for ProportionalJitter, from 0 to 1
	Amount   time.Duration // for AbsoluteJitter
}

// Proportional adds up to the given fraction of the wait: 0.2 adds up to 20%.
func Proportional(fraction float64) Jitter {
	return Jitter{Kind: ProportionalJitter, Fraction: fraction}
}

// Absolute adds up to the given amount to the wait.
func Absolute(amount time.Duration) Jitter { return Jitter{Kind: AbsoluteJitter, Amount: amount} }

// Full picks any wait from zero up to the schedule's. It spreads clients most.
func Full() Jitter { return Jitter{Kind: FullJitter} }

// Equal keeps half of the wait and randomises the other half.
func Equal() Jitter { return Jitter{Kind: EqualJitter} }

// Decorrelated picks each wait from Initial up to three times the last one.
func Decorrelated() Jitter { return Jitter{Kind: DecorrelatedJitter} }

func (j *Jitter) validate() error {
	switch {
	case j.Kind > DecorrelatedJitter:
		return errors.New("backoff: unknown kind of jitter")
	case !(j.Fraction >= 0 && j.Fraction <= 1):
		return errors.New("backoff: the jitter's Fraction is not from 0 to 1; 20% is 0.2")
	case j.Amount < 0:
		return errors.New("backoff: the jitter's Amount is negative")
	case j.Fraction != 0 && j.Kind != ProportionalJitter, j.Amount != 0 && j.Kind != AbsoluteJitter:
		return errors.New("backoff: the jitter's Kind does not use the Fraction or Amount given")
	}
	return nil
}

// spread returns the range around the plain wait e. Added jitter that would
// cross the limit slides down to end there: clipping it would send every client
// back at the same instant.
func (j *Jitter) spread(e, limit time.Duration) (lo, hi time.Duration) {
	var width time.Duration
	switch j.Kind {
	case FullJitter:
		return 0, e
	case EqualJitter:
		return e / 2, e
	case ProportionalJitter:
		width = capped(j.Fraction*float64(e), limit)
	case AbsoluteJitter:
		width = min(max(j.Amount, 0), limit)
	default:
	}
	lo = min(e, limit-width)
	return lo, lo + width
}
