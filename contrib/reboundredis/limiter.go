package reboundredis

import (
	"context"
	"sync"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/ratelimit"
)

// A limiter is the shared limits of one name.
type limiter struct {
	*store
	server *limitClient
	lane   *lane[request, verdict]
	upkeep upkeep
	health health
	wake   chan struct{} // starts a round of upkeep

	mu            sync.Mutex
	recent, older map[stateID]*usage
	members       headcount            // of the whole name
	spent         map[string]time.Time // from the latest census
	owing         map[*usage]struct{}  // those with a ledger or corrections
	ledgers       int64                // how many ledgers and corrections there have been
	down          error                // why calls are decided here, if they are
	backAt        time.Time            // since when the server has answered again, during an outage
}

func newLimiter(s *store, name string) *limiter {
	server := newLimitClient(s.client, prefix("limit", name), s.id)
	l := &limiter{store: s, server: server, recent: map[stateID]*usage{}, owing: map[*usage]struct{}{}, wake: make(chan struct{}, 1)}
	l.lane = newLane(s.timeout, 0, func(ctx context.Context, batch []request) ([]verdict, error) {
		return server.decideWithin(ctx, batch, s.timeout)
	})
	l.upkeep = newUpkeep(server, s.timeout)
	repeat(l, upkeepEvery, l.wake, (*limiter).keepUp)
	return l
}

func (l *limiter) Reserve(ctx context.Context, r driver.Reservation) driver.Turn {
	return l.reserve(ctx, r, nil)
}

// reserve fills in the charge, if it is given one.
func (l *limiter) reserve(ctx context.Context, r driver.Reservation, c *charge) driver.Turn {
	if r.Cost < 0 || r.Cost > r.Rate.Burst {
		return driver.Turn{Decision: ratelimit.Decision{Err: ratelimit.ErrTooLarge}}
	}
	ask := request{account: account{r.Rate, hashOf(r.Key)}, cost: r.Cost, maxWait: r.MaxWait}
	u, turn, decided := l.decideHere(&ask, r, c)
	if decided {
		return turn
	}
	v, err := l.lane.ask(ctx, ask)
	if err != nil && ctx.Err() != nil {
		return driver.Turn{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.lose(err)
		return l.withHealth(l.withoutServer(u, time.Now(), ask, c))
	}
	l.learn(u, r.Rate, v.statement)
	if !v.ok {
		return l.withHealth(refused(v.wait))
	}
	if c != nil {
		c.grantedBy(v)
	}
	return l.withHealth(l.granted(u, time.Now(), v.wait, r.Cost))
}

// decideHere answers a request that is not to go to the server, and prepares one that is.
func (l *limiter) decideHere(ask *request, r driver.Reservation, c *charge) (u *usage, turn driver.Turn, decided bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	u = l.usageOf(ask.id())
	u.account, u.usedAt = ask.account, now
	if c != nil {
		c.usage = u
	}
	if at, ok := u.reuse(now, r); ok {
		return u, l.withHealth(l.granted(u, now, at.Sub(now), r.Cost)), true
	}
	if l.down != nil {
		return u, l.withHealth(l.withoutServer(u, now, *ask, c)), true
	}
	l.prepare(ask, u, now)
	return u, turn, false
}

// withHealth adds to a turn what is wrong with the server. The caller holds the lock.
func (l *limiter) withHealth(turn driver.Turn) driver.Turn {
	turn.Down, turn.Notice = l.down, l.health.takeNotice()
	if turn.Down == nil {
		turn.Down = l.health.trouble()
	}
	return turn
}
