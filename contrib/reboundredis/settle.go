package reboundredis

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/ratelimit"
)

const (
	// maxCorrections is how many a key keeps for the server. Refunds may fill only half, so that debts find room.
	maxCorrections = 16_384
	// correctionsAtOnce is how many of them one script applies.
	correctionsAtOnce = 512
)

var errRefuseAll = errors.New("reboundredis: the server is out of reach, and the outage mode is RefuseAll")

// A charge is what one call was charged. The limiter's lock guards it.
type charge struct {
	usage *usage
	rate  ratelimit.Config
	cost  int
	extra int // how much of that came after the turn

	// If the server granted it, these are when, its turn, and when that stops counting, on the server's clock.
	made, turn, ends int64

	// If it was granted alone, these say where it was counted.
	ledger  *ledger
	localAt time.Time
	shared  spending
}

// A correction is a change to a charge that the server has yet to confirm.
type correction struct {
	number     int64
	amount     int // negative for a refund
	turn, ends int64
	undoes     int // how much of a refund takes back an extra cost
	madeAt     time.Time
}

// corrections are a key's, oldest first. Their numbers only rise, so the server can tell which it has applied, however often they are sent.
type corrections struct {
	id      string
	pending []correction
}

func (c corrections) last() int64 {
	if len(c.pending) == 0 {
		return 0
	}
	return c.pending[len(c.pending)-1].number
}

// Charge implements driver.Settler.
func (l *limiter) Charge(ctx context.Context, r driver.Reservation) (driver.Turn, func(int)) {
	c := &charge{rate: r.Rate, cost: r.Cost}
	turn := l.reserve(ctx, r, c)
	if !turn.OK {
		return turn, nil
	}
	return turn, func(actual int) { l.settle(c, actual) }
}

// grantedBy notes the server's verdict.
func (c *charge) grantedBy(v verdict) {
	c.made, c.turn = v.at, v.at+micros(v.wait)
	switch per := micros(c.rate.Per); c.rate.Algorithm {
	case ratelimit.FixedWindow:
		c.ends = c.turn - c.turn%per + per
	case ratelimit.SlidingWindow:
		c.ends = c.turn + per
	case ratelimit.TokenBucket, ratelimit.LeakyBucket:
		c.ends = v.at + v.last
	}
}

// grantedAlone notes a turn that has just been put in the key's ledger. The charge may be nil.
func (c *charge) grantedAlone(turn time.Time, spent spending) {
	if c != nil {
		c.ledger, c.localAt, c.shared = c.usage.ledger, turn, spent
	}
}

// settle never waits for the server. A correction goes with the key's next call, or before that in the background.
func (l *limiter) settle(c *charge, actual int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	u, now := c.usage, time.Now()
	more := min(actual, ratelimit.MaxDebt*max(c.rate.Limit, c.rate.Burst)) - c.cost
	if actual < 0 || more == 0 {
		return
	}
	undoes := min(max(-more, 0), c.extra)
	c.cost, c.extra = c.cost+more, max(c.extra+more, 0)
	if c.ledger != nil && u.share != nil {
		c.shared = u.share.correct(now, c.shared, more)
	}
	switch {
	case c.ledger != nil && c.ledger == u.ledger && more < 0:
		u.ledger.refund(now, c.localAt, -more)
	case c.ledger != nil && c.ledger == u.ledger:
		l.owe(u, l.replicasOf(u), now, now, request{account: u.account, cost: more})
	case more > 0:
		if isBucket(c.rate) && c.ends != 0 {
			c.ends += micros(timeOf(c.rate, float64(more)))
		}
		l.correct(c, correction{amount: more, madeAt: now})
	case c.ends != 0 && c.made >= u.refilledAt:
		if c.rate.Algorithm == ratelimit.TokenBucket { // an update keeps a bucket as spent as it was, in proportion
			more = int(float64(more) * float64(sizeOf(u.rate)) / float64(sizeOf(c.rate)))
		}
		l.correct(c, correction{amount: more, turn: c.turn, ends: c.ends, undoes: undoes, madeAt: now})
	}
}

// correct keeps a correction for the server. The caller holds the lock.
func (l *limiter) correct(c *charge, fix correction) {
	u := c.usage
	if u.share != nil && c.ledger == nil {
		u.applyToShare(fix, fix.madeAt)
	}
	if n := len(u.corrections.pending); n >= maxCorrections || fix.amount < 0 && n >= maxCorrections/2 {
		return
	}
	l.ledgers++
	if fix.number = l.ledgers; u.corrections.id == "" {
		u.corrections.id = l.id + strconv.FormatInt(l.ledgers, 36)
	}
	u.corrections.pending = append(u.corrections.pending, fix)
	l.noteOwing(u)
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// applyToShare has a share follow a correction to what the server had granted.
func (u *usage) applyToShare(fix correction, now time.Time) {
	switch serverNow := u.known.at + micros(now.Sub(u.learntAt)); {
	case fix.amount > 0:
		u.share.correct(now, nil, fix.amount)
	case fix.ends > serverNow:
		u.share.inherited = u.share.correct(now, u.share.inherited, fix.amount)
	}
}

// dueCorrections returns those to send. It drops any that are older than the server's receipt could be.
func (u *usage) dueCorrections(now time.Time) corrections {
	u.dropCorrections(func(fix correction) bool { return now.Sub(fix.madeAt) >= memoryOf(u.rate) })
	due := u.corrections
	due.pending = slices.Clip(due.pending[:min(len(due.pending), correctionsAtOnce)])
	return due
}

// dropCorrections drops the oldest for as long as they are done. Requests may still be reading them.
func (u *usage) dropCorrections(done func(correction) bool) {
	for len(u.corrections.pending) > 0 && done(u.corrections.pending[0]) {
		u.corrections.pending = u.corrections.pending[1:]
	}
	if len(u.corrections.pending) == 0 {
		u.corrections.pending = nil
	}
}
