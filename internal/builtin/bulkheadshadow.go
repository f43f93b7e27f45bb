package builtin

import (
	"time"

	"github.com/rebound-go/rebound/driver"
)

// limit returns how many calls may run now. The caller holds the lock.
func (g *bulkhead) limit() int {
	if g.auto != nil {
		return g.auto.Limit()
	}
	return g.settings.Slots
}

// passInShadow is for a call that has found no slot. Those that run beyond the limit stand for the
// queue. It is given the lock, and releases it.
func (g *bulkhead) passInShadow() (driver.Ticket, driver.Notice, error) {
	defer g.mu.Unlock()
	queued := max(g.running-g.limit(), 0)
	var wait time.Duration
	if g.auto != nil {
		wait = g.auto.Latency() * time.Duration(queued+1) / time.Duration(max(g.limit(), 1))
	}
	if queued >= g.settings.Queue || wait > g.maxWait || g.settings.Brief && wait > g.burstWait() {
		return driver.Ticket{}, nil, refuseFull
	}
	g.running++
	return driver.Ticket{}, wouldWait(g.step, wait), nil
}
