package builtin

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/ratelimit"
)

// A limitGate has a call wait for its turn.
type limitGate struct {
	_       seam.Incomparable
	site    Site
	rate    ratelimit.Config
	maxWait time.Duration
	perCall bool
	*waits
	turns turns
}

// waits is what a LIMIT knows of the calls that have to wait.
type waits struct {
	_      seam.Incomparable
	need   need
	claims atomic.Pointer[claims] // nil until one has
	purse  atomic.Value           // a cashier, once a call has had a cost
}

// turns is where a limitGate books them: in the key's own limiter, among a server's clients, or in a store.
type turns interface {
	reserve(ctx context.Context, call driver.Call, now time.Time, cost int, patience time.Duration) booking
	atRest(now time.Time) bool
}

type booking struct {
	ratelimit.Decision
	cancel func()        // gives back a turn that has a Delay
	took   time.Duration // to ask a store
	notice driver.Notice
}

type ownTurns struct {
	limiter *ratelimit.Limiter
	world   *seam.World
}

func (o ownTurns) reserve(_ context.Context, _ driver.Call, now time.Time, cost int, patience time.Duration) booking {
	return o.booked(o.limiter.Reserve(now, cost, patience))
}

func (o ownTurns) booked(d ratelimit.Decision) (b booking) {
	if b.Decision = d; d.Delay > 0 {
		b.cancel = func() { o.limiter.Cancel(o.world.Now(), d) }
	}
	return b
}

func (o ownTurns) atRest(now time.Time) bool { return o.limiter.Full(now) }

func (g *limitGate) Enter(ctx context.Context, call driver.Call) (driver.Ticket, driver.Notice, error) {
	cashier, cost := cashierOf(ctx, &g.purse)
	if cashier != nil {
		return cashier.enter(ctx, g, call)
	}
	now := g.site.World.Now()
	patience := g.need.patience(ctx, now, g.maxWait)
	turn := g.turns.reserve(ctx, call, now, cost, patience)
	ticket := driver.Ticket{Waited: turn.took}
	switch {
	case turn.OK && turn.Delay == 0:
		return ticket, turn.notice, nil
	case turn.OK && g.site.Step.Shadow:
		return ticket, both(turn.notice, wouldWait(g.site.Step, turn.Delay)), nil
	case !turn.OK && (g.claims.Load() == nil || g.site.Step.Shadow):
		return ticket, turn.notice, g.refusal(now.Add(turn.took+turn.RetryAfter), nil, false)
	}
	like := claimant{waiter: waiter{cost: cost}, latest: now.Add(patience), client: clientOf(call)}
	if turn.OK {
		like.claim = claim{now.Add(turn.took + turn.Delay), turn.cancel}
	}
	world, retryAt := g.site.World, now.Add(turn.took+max(turn.Delay, turn.RetryAfter))
	if g.claims.Load() == nil {
		g.claims.CompareAndSwap(nil, &claims{})
	}
	w := g.claims.Load().join(world, rankOf(ctx, call), like)
	if w == nil {
		return ticket, turn.notice, g.refusal(retryAt, nil, false)
	}
	came := g.claims.Load().await(ctx, world, w)
	ticket.Waited = world.Now().Sub(now)
	switch {
	case !came:
		return ticket, turn.notice, g.refusal(retryAt, nil, false)
	case g.need.exceedsTimeLeft(ctx, world):
		return ticket, turn.notice, g.refusal(time.Time{}, errNoTime, false)
	}
	return ticket, turn.notice, nil
}

// clientOf returns the client of a server that a call is limited as, or "" for none.
func clientOf(call driver.Call) string {
	if call.Server == nil || call.Server.Pooled {
		return ""
	}
	return call.Server.Client
}

func (g *limitGate) refusal(retryAt time.Time, why error, final bool) error {
	return fault.Refusal(fault.ErrRateLimited, retryAt, fault.RefusalDetail{Why: why, Final: final, Limit: g.rate.Limit, Per: g.rate.Per})
}

func (g *limitGate) Leave(ticket driver.Ticket, failure *driver.Outcome, latency time.Duration) driver.Notice {
	if ticket.Waited > 0 {
		g.need.note(g.site.World.Now(), failure, latency)
	}
	leaveCashier(ticket.State, failure)
	return nil
}

// LeavesEarly implements driver.EarlyLeaver. A call with a cost stays, since a stream's true cost comes at its end.
func (*limitGate) LeavesEarly(ticket driver.Ticket, _ bool) bool { return ticket.State == nil }

func (g *limitGate) AtRest(now time.Time) bool { return g.turns.atRest(now) }
