// Package backoff works out how long to wait before each retry.
//
// A [Schedule] is a plain value: it reads no clock and never sleeps. Ask it for
// one wait with [Schedule.Wait], for the range of a wait with [Schedule.Bounds],
// or for one wait after another with [Schedule.Start].
package backoff

import (
	"errors"
	"math"
	"time"
)

// None is the Initial of a Schedule with no wait at all, since zero means the default.
const None = -1

const (
	defaultInitial = time.Second
	defaultMax     = time.Minute
	defaultFactor  = 2
)

// Growth is how the wait changes from one retry to the next.
type Growth uint8

// The wait before retry n, counted from 1, before the cap and jitter.
const (
	Fixed       Growth = iota // Initial
	Linear                    // Initial × n
	Exponential               // Initial × Multiplier^(n-1)
)

// A Schedule describes the waits between attempts. The zero value waits one
// second each time.
type Schedule struct {
	// Initial is the wait before the first retry: one second if zero, nothing if None.
	Initial time.Duration
	// Growth is Fixed by default, or Exponential if Multiplier is set.
	Growth Growth
	// Multiplier is what Exponential multiplies by: at least 1, and 2 if zero.
	Multiplier float64
	// Max is a hard cap that jitter never crosses: if zero, a minute or Initial,
	// whichever is longer.
	Max time.Duration
	// Jitter spreads clients out. The zero value is no jitter.
	Jitter Jitter
}

// Validate reports settings that are out of range or contradict each other.
// The other methods accept any Schedule and stay between zero and the cap.
func (s Schedule) Validate() error {
	switch {
	case s.Initial < 0 && s.Initial != None:
		return errors.New("backoff: Initial is negative; use backoff.None for no wait")
	case s.Max < 0:
		return errors.New("backoff: Max is negative")
	case s.Growth > Exponential:
		return errors.New("backoff: Growth is not Fixed, Linear or Exponential")
	case s.Multiplier != 0 && !(s.Multiplier >= 1):
		return errors.New("backoff: Multiplier is below 1")
	case s.Multiplier != 0 && s.Growth == Linear:
		return errors.New("backoff: Linear growth takes no Multiplier")
	case s.Jitter.Kind == DecorrelatedJitter && (s.Growth != Fixed || s.Multiplier != 0):
		return errors.New("backoff: decorrelated jitter grows by itself and takes no Growth or Multiplier")
	}
	return s.Jitter.validate()
}

// Wait returns the wait before retry n, counted from 1. The draw, uniform in
// [0, 1), places it within the jitter's range. Only decorrelated jitter reads
// last, the wait before this one.
func (s Schedule) Wait(n int, last time.Duration, draw float64) time.Duration {
	initial, limit := s.limits()
	if s.Jitter.Kind == DecorrelatedJitter {
		if n <= 1 {
			last = initial
		}
		top := 3 * float64(max(last, initial))
		return capped(float64(initial)+draw*(top-float64(initial)), limit)
	}
	lo, hi := s.Jitter.spread(s.plain(n, initial, limit), limit)
	if lo == hi {
		return lo
	}
	return lo + capped(draw*float64(hi-lo), hi-lo)
}

// Bounds returns the shortest and the longest wait that retry n can have.
func (s Schedule) Bounds(n int) (lo, hi time.Duration) {
	initial, limit := s.limits()
	if s.Jitter.Kind == DecorrelatedJitter {
		return min(initial, limit), capped(float64(initial)*power(3, max(n, 1)), limit)
	}
	return s.Jitter.spread(s.plain(n, initial, limit), limit)
}

func (s *Schedule) limits() (initial, limit time.Duration) {
	initial, limit = max(s.Initial, 0), s.Max
	if s.Initial == 0 {
		initial = defaultInitial
	}
	if limit <= 0 {
		limit = max(defaultMax, initial)
	}
	return initial, limit
}

// plain is the wait before jitter. It grows in floating point, where a large n
// ends in infinity and not in a negative duration.
func (s *Schedule) plain(n int, initial, limit time.Duration) time.Duration {
	switch {
	case n <= 1 || initial == 0:
	case s.Growth == Linear:
		return capped(float64(initial)*float64(n), limit)
	case s.Multiplier >= 1:
		return capped(float64(initial)*power(s.Multiplier, n-1), limit)
	case s.Growth == Exponential:
		return capped(float64(initial)*power(defaultFactor, n-1), limit)
	}
	return min(initial, limit)
}

// power gives the same bits on every platform, which math.Pow does not promise.
func power(base float64, exponent int) float64 {
	result := 1.0
	for ; exponent > 0; exponent >>= 1 {
		if exponent&1 == 1 {
			result *= base
		}
		base *= base
	}
	return result
}

// capped rounds ns to a duration in [0, limit]. NaN gives zero.
func capped(ns float64, limit time.Duration) time.Duration {
	switch {
	case ns >= float64(limit):
		return limit
	case ns > 0:
		return min(time.Duration(math.Round(ns)), limit)
	}
	return 0
}
