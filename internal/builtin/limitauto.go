package builtin

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/adaptive"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
)

// An autoLimit is the gate of LIMIT(auto). Its rate changes while calls wait, so they cannot book their
// turns. They stand in a queue, and the first of them watches the clock.
type autoLimit struct {
	_     seam.Incomparable
	world *seam.World
	rate  adaptive.Rate
	need  need
	purse atomic.Value

	mu      sync.Mutex
	step    *spec.Step
	maxWait time.Duration
	perCall bool
	waiting *queue // nil until a call has had to wait
}

func (g *autoLimit) configure(l *LimitSettings, step *spec.Step) *autoLimit {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.step, g.maxWait, g.perCall = step, l.MaxWait, l.PerCall
	g.rate.SetMax(l.Max)
	g.wakeFirst()
	return g
}

func (g *autoLimit) Enter(ctx context.Context, call driver.Call) (driver.Ticket, driver.Notice, error) {
	cashier, cost := cashierOf(ctx, &g.purse)
	if cashier != nil {
		return cashier.enter(ctx, g, call)
	}
	began := g.world.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.waiting == nil || g.waiting.length == 0 {
		if turn, wait := g.rate.Take(began, cost); wait == 0 {
			return driver.Ticket{ID: turn.ID}, nil, nil
		}
	}
	if g.waiting == nil {
		g.waiting = &queue{}
	}
	r, patience := rankOf(ctx, call), g.need.patience(ctx, began, g.maxWait)
	for wait := g.rate.Wait(began, g.waiting.ahead(r)); wait > patience; wait = g.rate.Wait(began, g.waiting.ahead(r)) {
		repeat := g.waiting.weakest(r, r.level())
		if repeat == nil || g.rate.Wait(began, 0) > patience {
			return driver.Ticket{}, nil, &fault.RejectedError{Err: fault.ErrRateLimited, RetryAt: began.Add(wait)}
		}
		g.waiting.remove(repeat)
		g.world.Notify(repeat.signal)
	}
	if g.step.Shadow { // it takes no turn, and so teaches the rate nothing
		return driver.Ticket{}, wouldWait(g.step, g.rate.Wait(began, 0)), nil
	}
	ticket, err := g.await(ctx, g.waiting.add(r, cost), began.Add(patience))
	ticket.Waited = g.world.Now().Sub(began)
	return ticket, nil, err
}

// await keeps a call in the queue until its turn. The caller holds the lock, which it gives up meanwhile.
func (g *autoLimit) await(ctx context.Context, w *waiter, until time.Time) (driver.Ticket, error) {
	defer func() {
		g.waiting.remove(w)
		g.wakeFirst()
	}()
	for {
		now := g.world.Now()
		sleep, due := until.Sub(now), g.rate.Wait(now, 0)
		if g.waiting.first() == w && ctx.Err() == nil {
			turn, wait := g.rate.Take(now, w.cost)
			if wait == 0 {
				return driver.Ticket{ID: turn.ID}, nil
			}
			sleep = min(sleep, wait)
		}
		if w.place == nil || ctx.Err() != nil || sleep <= 0 || now.Add(due).After(until) {
			return driver.Ticket{}, &fault.RejectedError{Err: fault.ErrRateLimited, RetryAt: now.Add(due)}
		}
		g.mu.Unlock()
		_ = g.world.Wait(ctx, sleep, w.signal)
		g.mu.Lock()
	}
}

func (g *autoLimit) wakeFirst() {
	if g.waiting != nil && g.waiting.length > 0 {
		g.world.Notify(g.waiting.first().signal)
	}
}

func (g *autoLimit) Leave(ticket driver.Ticket, failure *driver.Outcome, latency time.Duration) driver.Notice {
	if ticket.Waited > 0 {
		g.need.note(g.world.Now(), failure, latency)
	}
	cost := leaveCashier(ticket.State, failure)
	if failure != nil && failure.Trouble == driver.Throttling && ticket.ID != 0 {
		g.rate.Throttled(g.world.Now(), adaptive.Turn{ID: ticket.ID, Cost: cost}, latency, min(failure.Wait, longestPause))
	}
	return nil
}

// longestPause bounds the harm of one answer that asks for an absurd wait.
const longestPause = time.Hour

// ReadQuota implements driver.QuotaReader.
func (g *autoLimit) ReadQuota(ticket driver.Ticket, quota driver.Quota) {
	if ticket.ID == 0 {
		return
	}
	g.rate.Quota(g.world.Now(), adaptive.Turn{ID: ticket.ID}, quota.Remaining, min(quota.Reset, longestPause))
	g.mu.Lock()
	defer g.mu.Unlock()
	g.wakeFirst()
}

func (*autoLimit) LeavesEarly(driver.Ticket, bool) bool { return true }

func (g *autoLimit) AtRest(now time.Time) bool { return g.rate.AtRest(now) }
