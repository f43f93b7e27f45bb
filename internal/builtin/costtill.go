package builtin

import (
	"context"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/ratelimit"
)

// A till is a gate's turns, for charges that can be corrected.
type till interface {
	// charge is reserve. If the call is admitted, it also returns the function that sets its true cost.
	charge(ctx context.Context, call driver.Call, now time.Time, cost int, patience time.Duration) (booking, func(actual int))
	// delay is ratelimit's Delay, or zero if that is not known here.
	delay(call driver.Call, now time.Time, ahead, cost int) time.Duration
}

// tillOf returns nil for a store that cannot correct a charge.
func tillOf(t turns, call driver.Call) till {
	switch t := t.(type) {
	case ownTurns:
		return ownTill(t)
	case *clientTurns:
		if clientOf(call) == "" {
			return ownTill(t.pooled)
		}
		return clientTill{t}
	case *sharedTurns:
		if settler, ok := t.limiter.(driver.Settler); ok {
			return sharedTill{t, settler}
		}
	}
	return nil
}

type ownTill ownTurns

func (o ownTill) charge(_ context.Context, _ driver.Call, now time.Time, cost int, patience time.Duration) (booking, func(int)) {
	d, made := o.limiter.Charge(now, cost, patience)
	return ownTurns(o).booked(d), o.corrects(made)
}

func (o ownTill) corrects(made *ratelimit.Charge) func(int) {
	if made == nil {
		return nil
	}
	return func(actual int) { made.Settle(o.world.Now(), actual) }
}

func (o ownTill) delay(_ driver.Call, now time.Time, ahead, cost int) time.Duration {
	return o.limiter.Delay(now, ahead, cost)
}

type clientTill struct{ turns *clientTurns }

func (c clientTill) charge(_ context.Context, call driver.Call, now time.Time, cost int, patience time.Duration) (booking, func(int)) {
	c.turns.makeRoom(call.MaxKeys)
	d, made := c.turns.each.Charge(call.Server.Client, now, cost, patience)
	return c.turns.booked(d), ownTill(c.turns.pooled).corrects(made)
}

func (c clientTill) delay(call driver.Call, now time.Time, ahead, cost int) time.Duration {
	return c.turns.each.Delay(call.Server.Client, now, ahead, cost)
}

type sharedTill struct {
	turns   *sharedTurns
	settler driver.Settler
}

func (s sharedTill) charge(ctx context.Context, call driver.Call, now time.Time, cost int, patience time.Duration) (booking, func(int)) {
	turn, correct := s.settler.Charge(ctx, s.turns.reservation(call, cost, patience))
	return s.turns.booked(ctx, now, &turn), correct
}

func (sharedTill) delay(driver.Call, time.Time, int, int) time.Duration { return 0 }
