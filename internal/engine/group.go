package engine

import (
	"context"
	"sync"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/spec"
)

// A group is a policy over several endpoints. All of it is linked on demand.
type group struct {
	policy *Policy
	*pool
}

// A pool is the endpoints themselves.
type pool struct {
	spread bool

	mu        sync.Mutex // also guards every trip
	endpoints []endpoint
	turn      int // where spreading starts to look, so that equals take turns
}

// Group implements driver.Engine.
func (p *Policy) Group(endpoints int, spread bool) driver.Group {
	return &group{p, &pool{spread: spread, endpoints: make([]endpoint, endpoints)}}
}

// Under implements driver.Group.
func (g *group) Under(e driver.Engine) driver.Group { return &group{e.(*Policy), g.pool} }

// Call implements driver.Group.
func (g *group) Call(ctx context.Context, r driver.Router, request any, mode driver.Mode) (answer any, interrupted bool, err error) {
	if err := ctx.Err(); err != nil {
		return nil, true, err
	}
	var c call
	c.begin(g.policy)
	t := newTrip(g, r, acquirerFor(mode))
	c.extras, c.adapter, c.request = t, r, request
	c.server, c.ownTimeout = mode.Server, mode.OwnTimeout
	c.takeKey(mode)
	if c.keyed() {
		state := c.acquire(c.holder.family, c.key, c.holder.MaxKeys)
		defer state.release()
		c.plan = c.planOf(ctx, state)
	}
	c.plan, c.acquire = c.plan.split().shared, nil
	answer, interrupted, err = c.completeJob(ctx)
	if c.strays == nil { // no hedge that lost is still on its way
		trips.give(t)
	}
	return answer, interrupted, err
}

// parts are a plan as a group runs it.
type parts struct {
	shared *plan // the steps that span endpoints, and then the routing
	gates  *node // what an attempt passes at this key's endpoint
}

// routing is the step of the node that chooses an endpoint.
var routing spec.Step

// split returns the plan's parts, which have the same state as the plan.
func (p *plan) split() *parts {
	if made, ok := p.parts.Load().(*parts); ok {
		return made
	}
	def := *p.definition
	def.grouped, def.gated = true, true // an endpoint's health goes by whose trouble a failure was
	made := &parts{shared: &plan{definition: &def, owner: p.owner}}
	shared, gates := &made.shared.first, &made.gates
	for n := p.first; n != nil; n = n.next {
		copied := new(*n)
		copied.plan, copied.next = made.shared, nil
		if n.gate != nil {
			*gates, gates = copied, &copied.next
		} else {
			*shared, shared = copied, &copied.next
		}
	}
	*shared = &node{plan: made.shared, step: &routing}
	p.parts.CompareAndSwap(nil, made)
	return p.parts.Load().(*parts)
}
