package ratelimit

import (
	"cmp"
	"errors"
	"time"
)

// Algorithm is how a limiter spreads its rate over time.
type Algorithm uint8

// The algorithms.
const (
	// TokenBucket passes a burst, and then the rate.
	TokenBucket Algorithm = iota
	// LeakyBucket spaces calls evenly, and never passes a burst.
	LeakyBucket
	// FixedWindow counts calls, and starts again at each multiple of the period
	// since 1970. Twice the limit can pass around that moment.
	FixedWindow
	// SlidingWindow never passes more than the limit in any period. It remembers
	// the time of each call in the last one, at 16 bytes a call.
	SlidingWindow
)

var algorithmNames = [...]string{"token", "leaky", "fixed", "sliding"}

func (a Algorithm) String() string {
	if int(a) >= len(algorithmNames) {
		return "unknown"
	}
	return algorithmNames[a]
}

// Limits on the settings.
const (
	MaxLimit        = 1_000_000_000
	MaxSlidingLimit = 10_000_000

	// horizon bounds every stretch of time, so that sums of them fit in an int64.
	horizon = int64(20 * 365 * 24 * time.Hour)
)

// Config holds a limiter's settings.
type Config struct {
	Algorithm Algorithm
	// Limit calls may pass in each Per. It is required.
	Limit int
	// Per is one second by default.
	Per time.Duration
	// Burst is how many calls a TokenBucket passes at once, and how many may queue
	// in a LeakyBucket. It is Limit by default, and always for the windows.
	Burst int
	// MaxKeys is how many keys a [Keyed] keeps apart: 100,000 by default.
	MaxKeys int
}

// rule is a Config that has been checked, with what follows from it.
type rule struct {
	Config
	limit, per, burst int64
	one, capacity     instant // the time that one call, and a whole burst, take at the rate
}

// Validate reports settings that New would refuse.
func (c Config) Validate() error {
	_, err := c.rule()
	return err
}

func (c Config) rule() (rule, error) {
	c.Per, c.Burst, c.MaxKeys = cmp.Or(c.Per, time.Second), cmp.Or(c.Burst, c.Limit), cmp.Or(c.MaxKeys, 100_000)
	var problem string
	switch {
	case c.Algorithm > SlidingWindow:
		problem = "unknown Algorithm"
	case c.Limit < 1:
		problem = "Limit must be at least 1"
	case c.Per < 0 || c.Burst < 0 || c.MaxKeys < 0:
		problem = "Per, Burst and MaxKeys must not be negative"
	case c.Limit > MaxLimit || c.Burst > MaxLimit || c.Algorithm == SlidingWindow && c.Limit > MaxSlidingLimit:
		problem = "Limit or Burst is past MaxLimit, or for a sliding window MaxSlidingLimit"
	case c.Algorithm >= FixedWindow && c.Burst != c.Limit:
		problem = "a window has no Burst apart from its Limit"
	case float64(c.Per)*max(1, float64(c.Burst)/float64(c.Limit)) > float64(horizon):
		problem = "Per, or the time that a Burst takes at this rate, is over 20 years"
	default:
		r := rule{Config: c, limit: int64(c.Limit), per: int64(c.Per), burst: int64(c.Burst)}
		r.one, r.capacity = r.cost(1), r.cost(r.burst)
		return r, nil
	}
	return rule{}, errors.New("ratelimit: " + problem)
}
