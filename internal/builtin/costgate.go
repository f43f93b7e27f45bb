package builtin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/attempt"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/ratelimit"
)

// lead is how near a turn must be for a call to book it. Booking the last moments keeps a late timer from costing any of the rate.
const lead = 20 * time.Millisecond

// enter implements cashier for a call that has a cost.
func (b *bill) enter(ctx context.Context, gate driver.Gate, call driver.Call) (ticket driver.Ticket, notice driver.Notice, err error) {
	g, ok := gate.(*limitGate)
	if !ok {
		return b.enterAuto(ctx, gate.(*autoLimit), call)
	}
	c := &charge{estimate: 1}
	if !g.perCall {
		c.bill, c.estimate = b, b.estimate
	}
	if !g.perCall && clientOf(call) == "" { // one client's calls must not set the others' prices
		c.ceiling = g.rate.Burst
	}
	till, fits := tillOf(g.turns, call), c.estimate >= 0 && c.estimate <= g.rate.Burst
	if till == nil && fits {
		return handBack(ctx, g, call, c.estimate)
	}
	if c.purse = purseIn(&g.purse, g.site.World); !call.Repeat {
		b.begin(c.purse)
	}
	if fits {
		ticket, notice, err = apply(ctx, g, till, call, c)
	} else {
		err = tooLarge(g, c.estimate)
	}
	if c.bill != nil {
		b.add(c, call.Repeat, err)
	}
	return ticket, notice, err
}

// enter implements cashier for a call that has no cost, at a LIMIT where others have had. If it booked its turn, it would overtake them.
func (p *purse) enter(ctx context.Context, gate driver.Gate, call driver.Call) (driver.Ticket, driver.Notice, error) {
	if g, ok := gate.(*limitGate); ok {
		if till := tillOf(g.turns, call); till != nil {
			return apply(ctx, g, till, call, &charge{purse: p, estimate: 1})
		}
	}
	return handBack(ctx, gate, call, 1)
}

// handBack has a gate charge a cost by itself.
func handBack(ctx context.Context, gate driver.Gate, call driver.Call, cost int) (driver.Ticket, driver.Notice, error) {
	return gate.Enter(&attempt.Cost{Context: ctx, Bill: cost}, call)
}

func tooLarge(g *limitGate, cost int) error {
	why := fmt.Errorf("%w: the cost is %d, and the burst of %s is %d", ratelimit.ErrTooLarge, cost, g.site.Step.String(), g.rate.Burst)
	return g.refusal(time.Time{}, why, true)
}

// A counter is where calls ask for their turns.
type counter struct {
	gate *limitGate
	till till
	call driver.Call
}

func (c counter) shared() bool {
	_, is := c.till.(sharedTill)
	return is
}

// A payer is a call on its way into a LIMIT that has a purse.
type payer struct {
	counter
	*charge
	rank   rank
	latest time.Time // that its turn may be

	// These are from the latest answer.
	turn booking
	due  time.Time

	notice driver.Notice
	waited bool
	quoted bool // the line has had a quote from it
	called bool // it is near enough to the front to ask
}

// apply is a LIMIT's Enter.
func apply(ctx context.Context, g *limitGate, t till, call driver.Call, c *charge) (driver.Ticket, driver.Notice, error) {
	world := g.site.World
	began := world.Now()
	patience := g.need.patience(ctx, began, g.maxWait)
	if g.rate.Algorithm == ratelimit.LeakyBucket { // whose burst is the length of its queue
		patience = min(patience, timeFor(g.rate, g.rate.Burst))
	}
	c.line = lineKey{call.Key, clientOf(call)}
	a := payer{counter: counter{g, t, call}, charge: c, rank: rankOf(ctx, call), latest: began.Add(patience)}
	a.seekTurn(ctx, began)
	err := a.takeTurn(ctx)
	ticket := driver.Ticket{State: c.leave, Waited: a.turn.took}
	if a.waited {
		ticket.Waited = world.Now().Sub(began)
	}
	return ticket, a.notice, err
}

// seekTurn asks at once if nobody is ahead, and otherwise from a place in the line.
func (a *payer) seekTurn(ctx context.Context, now time.Time) {
	p := a.purse
	p.mu.Lock()
	defer p.mu.Unlock()
	cost := p.firstPrice(a.charge, now)
	if a.gate.site.Step.Shadow {
		a.ask(ctx, a.counter, now, cost, seam.Forever)
		return
	}
	if l := p.lines[a.line]; l == nil || l.ahead(a.rank) == 0 || cost == 0 {
		a.ask(ctx, a.counter, now, cost, lead)
		if a.answered() || !a.latest.After(now) {
			return
		}
		if a.soonest().After(a.latest) && cost == p.price(a.charge) && !a.hopeful(now) {
			return
		}
	}
	a.queue(ctx)
}

// hopeful reports whether a newcomer should wait although its turn seems too far off.
func (a *payer) hopeful(now time.Time) bool {
	p := a.purse
	unsure := p.running > 0 || p.samples > 0 && p.lines[a.line] != nil // of the calls under way, or of those that wait
	return unsure && a.latest.After(now) && p.mayRefund(a.gate, now)
}

func (p *purse) mayRefund(g *limitGate, now time.Time) bool { return !g.perCall && p.onTrial(now) }

// ask asks for a turn within the given time. The caller holds the lock, which it gives up meanwhile.
func (a *payer) ask(ctx context.Context, at counter, now time.Time, cost int, within time.Duration) {
	p := a.purse
	p.running++
	p.mu.Unlock()
	defer func() {
		if p.mu.Lock(); !a.turn.OK {
			p.running--
		}
	}()
	turn, correct := at.till.charge(ctx, at.call, now, cost, max(min(within, a.latest.Sub(now)), 0))
	a.turn, a.amount, a.correct, a.notice = turn, cost, correct, both(a.notice, turn.notice)
	a.due = now.Add(turn.took + max(turn.Delay, turn.RetryAfter))
}

// soonest is the earliest that the turn may be, since a store counts its wait from some moment of the round trip.
func (a *payer) soonest() time.Time { return a.due.Add(-a.turn.took) }

// answered reports whether there is no use in asking again.
func (a *payer) answered() bool { return !errors.Is(a.turn.Err, ratelimit.ErrLimited) }

// takeTurn waits for what is left until the turn, or returns the refusal.
func (a *payer) takeTurn(ctx context.Context) error {
	g, world := a.gate, a.purse.world
	switch {
	case errors.Is(a.turn.Err, ratelimit.ErrTooLarge): // an update has just lowered the burst
		return tooLarge(g, a.amount)
	case !a.turn.OK:
		return g.refusal(a.due, nil, false)
	case a.turn.Delay > 0 && g.site.Step.Shadow:
		a.notice = both(a.notice, wouldWait(g.site.Step, a.turn.Delay))
		return nil
	}
	if a.turn.Delay > 0 {
		a.waited = true
		if world.Wait(ctx, world.Until(a.due), nil) != nil {
			a.withdraw(func(int) { a.turn.cancel() })
			return g.refusal(a.due, nil, false)
		}
	}
	if a.waited && g.need.exceedsTimeLeft(ctx, world) {
		a.withdraw(a.correct)
		return g.refusal(time.Time{}, errNoTime, false)
	}
	return nil
}

// withdraw gives back a turn that will not be used.
func (a *payer) withdraw(correct func(int)) {
	p := a.purse
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running--
	a.correct = correct
	p.settle(a.charge, 0)
}

// timeFor returns how long a rate takes to earn a cost.
func timeFor(rate ratelimit.Config, cost int) time.Duration {
	const century = float64(100 * 365 * 24 * time.Hour)
	return time.Duration(min(math.Ceil(float64(cost)*float64(rate.Per)/float64(rate.Limit)), century))
}
