package reboundredis

import (
	"strconv"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/ratelimit"
)

// rejoinAfter is how long the server must have answered before calls go to it again. The other
// replicas need that time to be charged, or this one would be given what they have spent.
const rejoinAfter = 600 * time.Millisecond

// withoutServer decides a request here, and fills in the charge if there is one. The caller holds the lock.
func (l *limiter) withoutServer(u *usage, now time.Time, r request, c *charge) driver.Turn {
	u.notedAt = time.Time{} // so the next request notes it
	switch l.mode {
	case RefuseAll:
		turn := refused(recheck)
		if c != nil { // or it would be asked again
			turn.Err = errRefuseAll
		}
		return turn
	case AllowAll:
		l.owe(u, l.replicasOf(u), now, now, r)
		c.grantedAlone(now, nil)
		return l.granted(u, now, 0, r.cost)
	default:
		if u.share == nil {
			u.share = newShare(l.standingOf(u, now), l.replicasOf(u), now)
			for _, fix := range u.corrections.pending {
				u.applyToShare(fix, now)
			}
		}
		d, spent := u.share.reserve(now, r)
		if !d.OK {
			return driver.Turn{Decision: d}
		}
		l.owe(u, u.share.replicas, now, now.Add(d.Delay), r)
		c.grantedAlone(now.Add(d.Delay), spent)
		return l.granted(u, now, d.Delay, r.cost)
	}
}

func refused(retryAfter time.Duration) driver.Turn {
	return driver.Turn{Decision: ratelimit.Decision{Err: ratelimit.ErrLimited, RetryAfter: retryAfter}}
}

// owe records a call that the server is to be charged for. The caller holds the lock.
func (l *limiter) owe(u *usage, replicas int, now, turn time.Time, r request) {
	if u.ledger == nil {
		l.ledgers++
		u.ledger = &ledger{id: l.id + strconv.FormatInt(l.ledgers, 36), earnedAt: l.standingOf(u, now).until}
	}
	u.ledger.add(r.rate, replicas, now, turn, r.cost)
	l.noteOwing(u)
}

// noteOwing has upkeep tell the server of a key's ledger and corrections. The caller holds the lock.
func (l *limiter) noteOwing(u *usage) {
	if len(l.owing) < 2*generation { // any more are charged with their next call
		l.owing[u] = struct{}{}
	}
}

// lose begins an outage, or prolongs it. The caller holds the lock.
func (l *limiter) lose(err error) { l.down, l.backAt = err, time.Time{} }

// regain notes that the server has answered, and ends an outage in due time. The caller holds the lock.
func (l *limiter) regain(now time.Time) {
	switch {
	case l.down == nil:
	case l.backAt.IsZero():
		l.backAt = now
	case now.Sub(l.backAt) >= rejoinAfter:
		l.down = nil
	}
}
