package breaker

import (
	"cmp"
	"errors"
	"time"
)

// Limits on the settings that take memory.
const (
	MaxWindow   = 1_000_000 // calls
	MaxHalfOpen = 10_000    // probes
)

// Config holds a breaker's settings. Zero values are the defaults.
type Config struct {
	// FailureRate is the share of failures that opens the breaker: above 0 and
	// at most 1. The default is 0.5.
	FailureRate float64
	// MinCalls is how many calls the window must hold before it can open. The
	// default is 5.
	MinCalls int
	// Window is how many calls are judged together, in the order of their starts. The default
	// is 100, or MinCalls if that is more. Above 128, it is rounded up by under 1%. Failures
	// are forgotten once there has been none for ten minutes.
	Window int
	// TimeWindow, in place of Window, judges the calls that ended in the latest
	// stretch of time. Calls leave it in ten steps, so it reaches back between
	// 90% and 100% of this duration.
	TimeWindow time.Duration
	// Wait is how long the breaker stays open at first. The default is 1 second.
	Wait time.Duration
	// MaxWait is how far that time grows. Each failed probe after the first doubles it. The default
	// is Wait if that is set, so that it does not grow, and otherwise 10 seconds.
	MaxWait time.Duration
	// EarlyProbes lets a busy breaker probe during its wait. Each such probe follows at least 10 refusals, and a gap of
	// 100 ms or a twentieth of the outage so far, whichever is longer. One that fails changes nothing. One that succeeds
	// makes the breaker half-open, and if a probe then fails, the wait goes on as before. It is always on if Wait is not set.
	EarlyProbes bool
	// HalfOpen is how many probes must succeed to close it. The default is 3.
	HalfOpen int
	// SlowCall, if set, makes a success that took longer count as a failure.
	SlowCall time.Duration
	// Initial is the state of a new breaker: Closed, ForcedOpen or ForcedClosed. Update ignores it.
	Initial State
}

// WaitAfter returns how long the breaker stays open once the given number of probes have failed in a row.
// After a failed probe that is as long as all its waits so far, so that it never outlasts the trouble by more than the trouble's length.
func (c Config) WaitAfter(failedProbes int) time.Duration {
	wait, longest := c.waits()
	for ; failedProbes > 1 && wait < longest; failedProbes-- {
		wait += min(wait, longest-wait)
	}
	return wait
}

func (c *Config) waits() (first, longest time.Duration) {
	switch {
	case c.MaxWait == 0 && c.Wait == 0:
		return time.Second, 10 * time.Second
	case c.MaxWait == 0:
		return c.Wait, c.Wait
	case c.Wait == 0:
		return min(time.Second, c.MaxWait), c.MaxWait
	}
	return c.Wait, c.MaxWait
}

// resolve checks the settings and fills in the defaults.
func (c *Config) resolve() error {
	c.FailureRate = cmp.Or(c.FailureRate, 0.5)
	c.MinCalls = cmp.Or(c.MinCalls, 5)
	c.EarlyProbes = c.EarlyProbes || c.Wait == 0
	c.Wait, c.MaxWait = c.waits()
	c.HalfOpen = cmp.Or(c.HalfOpen, 3)
	if c.TimeWindow == 0 && c.Window == 0 {
		c.Window = max(100, c.MinCalls)
	}
	var problem string
	switch {
	case !(c.FailureRate > 0 && c.FailureRate <= 1):
		problem = "FailureRate must be above 0 and at most 1; 50% is 0.5"
	case c.MinCalls < 0 || c.Window < 0 || c.HalfOpen < 0:
		problem = "MinCalls, Window and HalfOpen must not be negative"
	case c.TimeWindow < 0 || c.Wait < 0 || c.SlowCall < 0:
		problem = "TimeWindow, Wait and SlowCall must not be negative"
	case c.Initial != Closed && c.Initial != ForcedOpen && c.Initial != ForcedClosed:
		problem = "Initial must be Closed or forced"
	case c.MaxWait < c.Wait:
		problem = "MaxWait is shorter than Wait"
	case c.Window > MaxWindow || c.HalfOpen > MaxHalfOpen:
		problem = "Window or HalfOpen is past its limit, MaxWindow or MaxHalfOpen"
	case c.Window != 0 && c.TimeWindow != 0:
		problem = "give Window or TimeWindow, not both"
	case c.Window != 0 && c.Window < c.MinCalls:
		problem = "Window holds fewer calls than MinCalls, so the breaker could never open"
	default:
		return nil
	}
	return errors.New("breaker: " + problem)
}
