package engine

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/seam"
)

const (
	// retryCost is the time in which one retry comes back. The budget counts in
	// time, so that ten successes at 10% make exactly one retry.
	retryCost = 10 * time.Second
	// firstProbe is how soon an empty budget lets one retry see whether the trouble is over.
	firstProbe = 100 * time.Millisecond
)

// A budget is a bucket of retries that a RETRY step's calls share, or of a HEDGE step's hedges.
// A nil budget is no limit.
//
// It bounds the retries that fail, and must not hold back those that would succeed. So one that
// succeeds is paid back, and an empty budget lets retries go on credit, to be paid for if they fail:
// one for each success since the last failure, and single ones, ever further apart, to find a recovery.
type budget struct {
	_     seam.Incomparable
	short atomic.Bool // spent > 0, so that a healthy call takes no lock

	mu     sync.Mutex
	spent  time.Duration
	asOf   time.Time
	size   time.Duration
	reward time.Duration

	credit   int
	probeAt  time.Time
	probeGap time.Duration // zero until it has been found empty
}

// A payment is how a retry was paid for.
type payment uint8

const (
	unpaid payment = iota
	prepaid
	onCredit
)

// configure applies a step's settings, and leaves the budget as spent as it was,
// in proportion.
func (b *budget) configure(settings builtin.BudgetSettings, now time.Time) {
	b.mu.Lock()
	b.refill(now)
	size := time.Duration(settings.Reserve) * retryCost
	if b.spent > 0 && size != b.size {
		b.spent = time.Duration(float64(b.spent) / float64(b.size) * float64(size))
	}
	b.size, b.reward = size, time.Duration(math.Round(settings.Budget*float64(retryCost)))
	b.mu.Unlock()
}

// earn credits a successful call.
func (b *budget) earn() {
	if b != nil && b.short.Load() {
		b.addReward()
	}
}

func (b *budget) addReward() {
	b.mu.Lock()
	b.credit++
	b.refund(b.reward)
	b.mu.Unlock()
}

//go:noinline
func (b *budget) refund(amount time.Duration) {
	b.spent = max(b.spent-amount, 0)
	b.short.Store(b.spent > 0)
	if b.spent <= b.size/2 {
		b.probeGap = 0
	}
}

// take is for a hedge, which is paid for whatever comes of it.
func (b *budget) take(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.prepay(now)
}

func (b *budget) prepay(now time.Time) bool {
	b.refill(now)
	if b.spent+retryCost > b.size {
		return false
	}
	b.spent += retryCost
	b.short.Store(true)
	return true
}

// pay is for a retry. If it cannot be paid for, pay says how long it may be until one can.
func (b *budget) pay(now time.Time) (_ payment, refill time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.prepay(now):
		return prepaid, 0
	case b.spent+retryCost > 2*b.size: // it is as deep in debt as it may go
	case b.credit > 0:
		b.credit--
		return onCredit, 0
	case b.probeGap == 0:
		b.probeGap, b.probeAt = firstProbe, now.Add(firstProbe)
	case b.probeGap < retryCost && !now.Before(b.probeAt):
		b.probeGap *= 2
		b.probeAt = now.Add(b.probeGap)
		return onCredit, 0
	}
	return unpaid, b.spent + retryCost - b.size
}

// noteFailure ends the credit that successes have earned.
func (b *budget) noteFailure() {
	if b != nil && b.short.Load() {
		b.mu.Lock()
		b.credit = 0
		b.mu.Unlock()
	}
}

// settle closes the account of a retry.
func (b *budget) settle(paid payment, out outcome) {
	if paid != unpaid {
		b.settlePaid(paid, out)
	}
}

func (b *budget) settlePaid(paid payment, out outcome) {
	b.mu.Lock()
	answered := !out.failed() || out.trouble == driver.Nobody
	switch {
	case answered && paid == prepaid, out.stage == refused && paid == prepaid:
		b.refund(retryCost)
	case !answered && out.stage != refused && paid == onCredit:
		b.spent = min(b.spent+retryCost, 2*b.size)
	}
	if answered {
		b.credit++ // with the one that the success earns, the retries in flight can double
		b.probeGap = 0
	}
	b.mu.Unlock()
}

func (b *budget) full(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refill(now)
	return b.spent == 0
}

func (b *budget) refill(now time.Time) {
	if passed := now.Sub(b.asOf); b.spent == 0 || passed > 0 {
		b.refund(min(max(passed, 0), b.spent))
		b.asOf = now
	}
}
