package builtin

import (
	"context"

	"github.com/rebound-go/rebound/adaptive"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/ratelimit"
)

// An autoCharge is a charge at a LIMIT(auto). The purse's lock guards it.
type autoCharge struct {
	charge
	gate      *autoLimit
	turn      adaptive.Turn
	throttled bool // the rate has then taken its cost back
}

// enterAuto leaves the waiting to the gate, whose calls book no turns.
func (b *bill) enterAuto(ctx context.Context, g *autoLimit, call driver.Call) (driver.Ticket, driver.Notice, error) {
	g.mu.Lock()
	perCall := g.perCall
	g.mu.Unlock()
	if perCall {
		return handBack(ctx, g, call, 1)
	}
	p := purseIn(&g.purse, g.world)
	c := &autoCharge{charge: charge{purse: p, bill: b, estimate: max(b.estimate, 0), ceiling: ratelimit.MaxLimit}, gate: g}
	if !call.Repeat {
		b.begin(p)
	}
	p.mu.Lock()
	c.amount, c.correct = p.firstPrice(&c.charge, g.world.Now()), c.settle
	p.running++
	p.mu.Unlock()
	ticket, notice, err := handBack(ctx, g, call, c.amount)
	c.turn, ticket.State = adaptive.Turn{ID: ticket.ID, Cost: c.amount}, c.leaveAuto
	if b.add(&c.charge, call.Repeat, err); err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.running--
	}
	return ticket, notice, err
}

func (c *autoCharge) settle(actual int) {
	if c.throttled {
		return
	}
	g := c.gate
	c.turn = g.rate.Settle(g.world.Now(), c.turn, actual)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.wakeFirst()
}

func (c *autoCharge) leaveAuto(failure *driver.Outcome) (cost int) {
	c.leave(failure)
	c.purse.mu.Lock()
	defer c.purse.mu.Unlock()
	c.throttled = failure != nil && failure.Trouble == driver.Throttling
	return c.turn.Cost
}
