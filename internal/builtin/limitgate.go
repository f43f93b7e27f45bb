package builtin

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/ratelimit"
)

// A limitGate has a call wait for its turn.
type limitGate struct {
	site    Site
	rate    ratelimit.Config
	maxWait time.Duration
	*waits
	turns turns
}

// waits is what a LIMIT knows of the calls that have to wait.
type waits struct {
	need   need
	claims atomic.Pointer[claims] // nil until one has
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

func (o ownTurns) reserve(_ context.Context, _ driver.Call, now time.Time, cost int, patience time.Duration) (b booking) {
	b.Decision = o.limiter.Reserve(now, cost, patience)
	if b.Delay > 0 {
		booked := b.Decision
		b.cancel = func() { o.limiter.Cancel(o.world.Now(), booked) }
	}
	return b
}

func (o ownTurns) atRest(now time.Time) bool { return o.limiter.Full(now) }

func (g *limitGate) Enter(ctx context.Context, call driver.Call) (driver.Ticket, driver.Notice, error) {
	cost, now := costOf(ctx), g.site.World.Now()
	patience := g.need.patience(ctx, now, g.maxWait)
	turn := g.turns.reserve(ctx, call, now, cost, patience)
	ticket := driver.Ticket{Waited: turn.took}
	switch {
	case turn.OK && turn.Delay == 0:
		return ticket, turn.notice, nil
	case errors.Is(turn.Err, ratelimit.ErrTooLarge):
		why := fmt.Errorf("%w: the cost is %d, and the burst of %s is %d", ratelimit.ErrTooLarge, cost, g.site.Step.String(), g.rate.Burst)
		return ticket, turn.notice, g.refusal(time.Time{}, why, true)
	case !turn.OK && g.claims.Load() == nil:
		return ticket, turn.notice, g.refusal(now.Add(turn.took+turn.RetryAfter), nil, false)
	}
	like := claimant{waiter: waiter{cost: cost}, latest: now.Add(patience)}
	if turn.OK {
		like.claim = claim{now.Add(turn.took + turn.Delay), turn.cancel}
	}
	if call.Server != nil && !call.Server.Pooled {
		like.client = call.Server.Client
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

func (g *limitGate) refusal(retryAt time.Time, why error, final bool) error {
	return fault.Refusal(fault.ErrRateLimited, retryAt, fault.RefusalDetail{Why: why, Final: final, Limit: g.rate.Limit, Per: g.rate.Per})
}

func (g *limitGate) Leave(ticket driver.Ticket, failure *driver.Outcome, latency time.Duration) driver.Notice {
	if ticket.Waited > 0 {
		g.need.note(g.site.World.Now(), failure, latency)
	}
	return nil
}

func (*limitGate) LeavesEarly(driver.Ticket, bool) bool { return true }

func (g *limitGate) AtRest(now time.Time) bool { return g.turns.atRest(now) }
