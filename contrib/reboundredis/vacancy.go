package reboundredis

import (
	"slices"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/ratelimit"
)

// A vacancy is a turn whose caller left. It has been counted, so the next caller here takes it.
type vacancy struct {
	at   time.Time
	cost int
}

// granted returns a turn that leaves a vacancy if it is cancelled.
func (l *limiter) granted(u *usage, now time.Time, delay time.Duration, cost int) driver.Turn {
	turn := driver.Turn{Decision: ratelimit.Decision{OK: true, Delay: delay}}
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
func (u *usage) reuse(now time.Time, r driver.Reservation) (at time.Time, ok bool) {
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
