package reboundredis

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rebound-go/rebound/internal/fleet"
	"github.com/rebound-go/rebound/ratelimit"
)

// generation is how many keys are remembered before the least recent are forgotten.
const generation = 50_000

// A limiter is the shared limits of one name.
type limiter struct {
	*store
	prefix string
	lane   *lane[request, verdict]

	mu            sync.Mutex
	recent, older map[string]*usage // by hashed key
	shares        map[int]*share    // by the number of replicas
}

// A usage is what this replica knows of one key.
type usage struct {
	replicas int
	notedAt  time.Time
	memory   time.Duration // how long the server counts this replica after that
	vacant   []vacancy
}

// A vacancy is a turn whose caller left. The server has counted it, so the next caller here takes it.
type vacancy struct {
	at   time.Time
	cost int
}

func newLimiter(s *store, name string) *limiter {
	prefix := prefix("limit", name)
	l := &limiter{store: s, prefix: prefix, recent: map[string]*usage{}, shares: map[int]*share{}}
	l.lane = newLane(s.timeout, func(ctx context.Context, batch []request) ([]verdict, error) {
		return decide(ctx, s.client, prefix, batch, s.id)
	})
	repeat(l, noteEvery, nil, (*limiter).recount)
	return l
}

func (l *limiter) Reserve(ctx context.Context, r fleet.Request) fleet.Turn {
	if r.Cost < 0 || r.Cost > r.Rate.Burst {
		return fleet.Turn{Decision: ratelimit.Decision{Err: ratelimit.ErrTooLarge}}
	}
	ask, now := request{account: account{r.Rate, hashOf(r.Key)}, cost: r.Cost, maxWait: r.MaxWait}, time.Now()
	l.mu.Lock()
	u := l.usageOf(ask.key)
	at, reused := u.reuse(now, r)
	if ask.note = !reused && now.Sub(u.notedAt) >= noteEvery; ask.note {
		u.notedAt, u.memory = now, memoryOf(r.Rate)
	}
	l.mu.Unlock()
	if reused {
		turn := l.granted(u, now, at.Sub(now), r.Cost)
		turn.Down = l.lane.trouble()
		return turn
	}

	v, err := l.lane.ask(ctx, ask)
	now = time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err != nil && ctx.Err() != nil:
		return fleet.Turn{}
	case err != nil:
		u.notedAt = now.Add(-noteEvery) // so the next call notes it
		turn := l.withoutServer(u, now, ask)
		turn.Down = err
		return turn
	}
	if u.replicas = v.replicas; !v.ok {
		return fleet.Turn{Decision: ratelimit.Decision{Err: ratelimit.ErrLimited, RetryAfter: v.wait}}
	}
	// The share is kept as spent as it would be, so that an outage does not start with a fresh burst.
	if l.mode == LocalShare {
		l.shareOf(u, now, r.Rate).reserve(ask.key, now, r.Cost, v.wait)
	}
	return l.granted(u, now, v.wait, r.Cost)
}

func (l *limiter) granted(u *usage, now time.Time, delay time.Duration, cost int) fleet.Turn {
	turn := fleet.Turn{Decision: ratelimit.Decision{OK: true, Delay: delay}}
	if delay > 0 {
		turn.Cancel = func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			left := vacancy{now.Add(delay), cost}
			i, _ := slices.BinarySearchFunc(u.vacant, left, func(a, b vacancy) int { return a.at.Compare(b.at) })
			u.vacant = slices.Insert(u.vacant, i, left)
		}
	}
	return turn
}

// reuse takes the earliest vacant turn that suits.
func (u *usage) reuse(now time.Time, r fleet.Request) (at time.Time, ok bool) {
	if r.Cost == 0 {
		return now, true
	}
	for len(u.vacant) > 0 && !u.vacant[0].at.After(now) {
		u.vacant = u.vacant[1:]
	}
	for i, v := range u.vacant {
		if v.at.Sub(now) > r.MaxWait {
			break
		}
		if v.cost >= r.Cost {
			if u.vacant[i].cost -= r.Cost; u.vacant[i].cost == 0 || r.Rate.Algorithm == ratelimit.LeakyBucket {
				copy(u.vacant[1:], u.vacant[:i])
				u.vacant = u.vacant[1:]
			}
			return v.at, true
		}
	}
	return at, false
}

// usageOf finds or makes a key's usage. The caller holds the lock.
func (l *limiter) usageOf(key string) *usage {
	u := l.recent[key]
	if u != nil {
		return u
	}
	if u = l.older[key]; u == nil {
		u = &usage{replicas: l.replicas}
	}
	if len(l.recent) >= generation {
		l.older, l.recent = l.recent, map[string]*usage{}
	}
	l.recent[key] = u
	return u
}
