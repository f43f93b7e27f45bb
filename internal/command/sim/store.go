package sim

import (
	"context"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/ratelimit"
)

// A store joins the clients' shared steps. It answers at once, and never fails. Each
// client is a key, which here stands for a process, so keys are not kept apart.
type store struct {
	now      func() time.Time
	limiters map[string]*sharedLimiter
	breakers map[string]*sharedBreaker
}

func newStore(now func() time.Time) *store {
	return &store{now, map[string]*sharedLimiter{}, map[string]*sharedBreaker{}}
}

func (s *store) Limiter(name string) driver.Limiter {
	if s.limiters[name] == nil {
		s.limiters[name] = &sharedLimiter{store: s}
	}
	return s.limiters[name]
}

func (s *store) Breakers(name string) driver.Breakers {
	if s.breakers[name] == nil {
		s.breakers[name] = &sharedBreaker{store: s}
	}
	return s.breakers[name]
}

type sharedLimiter struct {
	*store
	all *ratelimit.Limiter
}

func (l *sharedLimiter) Reserve(_ context.Context, r driver.Reservation) driver.Turn {
	if l.all == nil {
		l.all, _ = ratelimit.New(r.Rate)
	}
	d := l.all.Reserve(l.now(), r.Cost, r.MaxWait)
	return driver.Turn{Decision: d, Cancel: func() { l.all.Cancel(l.now(), d) }}
}

type sharedBreaker struct {
	*store
	all *breaker.Breaker
}

func (b *sharedBreaker) Join(_ string, local *breaker.Breaker) driver.Circuit {
	return circuit{b, local}
}

func (b *sharedBreaker) State(_ string, now time.Time) breaker.State {
	if b.all == nil {
		return breaker.Closed
	}
	return b.all.State(now)
}

// A circuit counts in its client's own breaker while the fleet's is closed, and
// otherwise leaves everything to the fleet's.
type circuit struct {
	*sharedBreaker
	local *breaker.Breaker
}

func (c circuit) Allow(_ context.Context, cfg breaker.Config) (a driver.Admission) {
	if c.all == nil {
		c.all, _ = breaker.New(cfg)
	}
	if c.State(c.now()) == breaker.Closed {
		a.Permit, _ = c.local.Allow(c.now())
		return a
	}
	c.local.Reset()
	a.Permit, _ = c.all.Allow(c.now())
	return a
}

func (c circuit) Record(a driver.Admission, cfg breaker.Config, outcome breaker.Outcome, took time.Duration) breaker.Change {
	if now := c.now(); a.IsProbe() {
		c.all.Record(now, a.Permit, outcome, took)
	} else if c.local.Record(now, a.Permit, outcome, took).Happened() {
		if c.local.Reset(); c.State(now) == breaker.Closed {
			c.all.Follow(now, now.Add(cfg.Wait))
		}
	}
	return breaker.Change{}
}

func (c circuit) State(now time.Time) breaker.State { return c.all.State(now) }
func (c circuit) Reset()                            { c.all.Reset() }
