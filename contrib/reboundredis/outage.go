package reboundredis

import (
	"maps"
	"time"

	"github.com/rebound-go/rebound/internal/fleet"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/ratelimit"
)

// withoutServer decides a request here. The caller holds the lock.
func (l *limiter) withoutServer(u *usage, now time.Time, r request) fleet.Turn {
	switch l.mode {
	case AllowAll:
		return fleet.Turn{Decision: ratelimit.Decision{OK: true}}
	case RefuseAll:
		return fleet.Turn{Decision: ratelimit.Decision{Err: ratelimit.ErrLimited, RetryAfter: recheck}}
	default:
		s := l.shareOf(u, now, r.rate)
		d := s.reserve(r.key, now, r.cost, r.maxWait)
		return fleet.Turn{Decision: d, Cancel: func() { s.Cancel(time.Now(), d) }}
	}
}

// A share is one replica's part of a limit, for the keys that a given number of replicas use.
type share struct {
	*ratelimit.Keyed
	whole  ratelimit.Config
	burst  int
	usedAt time.Time
}

// shareOf returns the share for a key. The caller holds the lock.
func (l *limiter) shareOf(u *usage, now time.Time, whole ratelimit.Config) *share {
	s := l.shares[u.replicas]
	if s == nil || s.whole != whole {
		part := divide(whole, u.replicas)
		if s == nil {
			maps.DeleteFunc(l.shares, func(_ int, old *share) bool { return now.Sub(old.usedAt) > minMemory && old.Full(now) })
			keyed, _ := ratelimit.NewKeyed(part)
			s = &share{Keyed: keyed}
			l.shares[u.replicas] = s
		}
		s.whole, s.burst = whole, part.Burst
		_ = s.Update(now, part)
	}
	s.usedAt = now
	return s
}

// divide returns one nth of a rate. The counts are rounded up, and the period is stretched to match.
func divide(rate ratelimit.Config, n int) ratelimit.Config {
	const longest = float64(10 * 365 * 24 * time.Hour) // within what ratelimit accepts
	part := rate
	part.Limit, part.Burst = (rate.Limit+n-1)/n, (rate.Burst+n-1)/n
	if rate.Algorithm == ratelimit.LeakyBucket { // whose burst is only the length of its queue
		part.Burst = rate.Burst
	}
	stretched := float64(rate.Per) * (float64(part.Limit) * float64(n) / float64(rate.Limit))
	part.Per = max(time.Duration(min(stretched, longest/max(1, float64(part.Burst)/float64(part.Limit)))), 1)
	return part
}

// reserve also admits a cost that fits the whole limit but not this share. It needs all of the
// share's burst, and later calls wait for the rest to be earned.
func (s *share) reserve(key string, now time.Time, cost int, maxWait time.Duration) ratelimit.Decision {
	d := s.Reserve(key, now, min(cost, s.burst), maxWait)
	for rest := cost - s.burst; d.OK && rest > 0; rest -= s.burst {
		s.Reserve(key, now, min(rest, s.burst), seam.Forever)
	}
	return d
}
